package verify

import (
	"context"
	"encoding/json"
	"errors"
	"slices"

	"reeve/internal/platform/store"
)

func (p *prover) examiner() Examiner { return Examiner{p.Runner, p.agent.Gate, p.checkout, p.Started} }

// base is what a private checkout's branch is measured against. The checkout
// knows of a merge that a kill kept out of the run's plan.
func (p *prover) base() string { return p.checkout.Plan().Bases() }

// needsBaseline reports whether there is none, or a task's is of another base or other checks.
func (p *prover) needsBaseline() bool {
	if p.baseline == nil {
		return p.Started.Checkout.Private && !p.Started.Reading || p.Started.Proves()
	}
	return p.Started.Task != "" && (p.baseline.Tree != p.base() || !slices.Equal(p.baseline.Checks, p.Started.Checks))
}

// checkClean runs a private checkout's round on clean copies. It returns what
// speaks against the attempt, other than a check that failed.
func (p *prover) checkClean(ctx context.Context, s sitting) (*Objection, error) {
	if s.attempt == 0 {
		return nil, p.takeBaseline(ctx, s)
	}
	if objection, err := p.unresolved(ctx, s.tree); objection != nil || err != nil {
		return objection, err
	}
	if objection, err := p.tampering(ctx, s.tree); objection != nil || err != nil || len(s.checks) == 0 {
		return objection, err
	}
	all, err := p.examiner().sitTwice(ctx, s, func(seen Evidence) store.Payload { return CheckRepeated{s.attempt, seen} })
	passed := !slices.ContainsFunc(all, func(seen Evidence) bool { return !seen.Passed })
	switch {
	case err != nil:
		return brokenSetup(err, "on a clean copy of the work")
	case p.Started.WantRed:
		return p.notRed(ctx, s.tree, passed)
	case p.Started.RedGreen && passed:
		return p.notRedBefore(ctx, s.tree)
	}
	return nil, nil
}

// brokenSetup turns a failure of set-up, which passed before the work, into an objection.
func brokenSetup(err error, where string) (*Objection, error) {
	if failed, ok := errors.AsType[setupError](err); ok {
		return &Objection{failed.Error() + " " + where, failed.Excerpt}, nil
	}
	return nil, err
}

// A taskBaseline is kept with a task's checkout, so that its later sessions need not take it again.
type taskBaseline struct {
	Tree     string     `json:"tree"`
	Checks   []string   `json:"checks"`
	Evidence []Evidence `json:"evidence"`
}

func (p *prover) takeBaseline(ctx context.Context, s sitting) error {
	if len(s.checks) == 0 {
		return nil
	}
	if p.Started.Task == "" {
		s.isBase = !p.begun
		_, err := p.examiner().sit(ctx, s)
		return err
	}
	data, err := p.checkout.Baseline()
	if err != nil {
		return err
	}
	var kept taskBaseline
	if json.Unmarshal(data, &kept) == nil && kept.Tree == s.tree && slices.Equal(kept.Checks, s.checks) {
		var events []store.Payload
		for _, seen := range kept.Evidence {
			events = append(events, s.finished(seen))
		}
		return p.Record(ctx, events...)
	}
	s.isBase, kept = true, taskBaseline{Tree: s.tree, Checks: s.checks}
	if kept.Evidence, err = p.examiner().sit(ctx, s); err != nil {
		return err
	}
	for i := range kept.Evidence {
		// The blob lasts only as long as this session.
		kept.Evidence[i].OutputBlob = ""
	}
	if data, err = json.Marshal(kept); err != nil {
		return err
	}
	return p.checkout.KeepBaseline(data)
}

// unresolved objects to a tree that still holds the markers of a merge.
func (p *prover) unresolved(ctx context.Context, tree string) (*Objection, error) {
	paths, err := p.checkout.Unresolved(ctx, tree)
	if err != nil || len(paths) == 0 {
		return nil, err
	}
	return &Objection{"conflict markers are left in " + some(paths), "Settle each conflict so that both sides' changes work, and remove the markers."}, nil
}
