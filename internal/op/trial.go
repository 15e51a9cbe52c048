package op

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"reeve/internal/agent/gate"
	"reeve/internal/agent/session"
	"reeve/internal/platform/config"
	"reeve/internal/platform/fspath"
	"reeve/internal/platform/hint"
	"reeve/internal/platform/store"
	"reeve/internal/work/study"
	"reeve/internal/work/verify"
)

// A trial is what a study asks of one of its sessions.
type trial struct {
	study.Trial
	// home is the person's folder, whose settings hold.
	home   string
	shared *session.Shared
}

// ownSite returns the site whose settings hold for the launch.
func (l *launch) ownSite(ctx context.Context) (site, error) {
	t := l.in.trial
	if t == nil {
		return l.site(ctx, l.session.Dir)
	}
	w, err := l.site(ctx, t.home)
	s := &w.settings
	// The study alone says what the work is held to.
	if s.Verify, s.Offer.Verify, s.RedGreen = nil, nil, false; t.Seal != nil {
		s.Protect, s.MCPServers, s.WebSearch.Engine, s.Memory = nil, nil, "", config.Memory{}
	}
	return w, err
}

// seal returns that of the trial that the launch is, or works for.
func (l *launch) seal() *study.Seal {
	switch {
	case l.in.trial != nil:
		return l.in.trial.Seal
	case l.lineage != nil:
		return l.lineage.parent.seal()
	}
	return nil
}

// bindTrial holds a gate to its study's budget, and to its seal.
func (l *launch) bindTrial(g *gate.Gate) {
	if l.in.trial != nil {
		g.Budget.Shared = l.in.trial.shared
	}
	if seal := l.seal(); seal != nil {
		g.Policy.Private, g.Bounds.Cache = slices.Concat(g.Policy.Private, seal.Hide), seal.Cache
		for _, path := range seal.Hide {
			g.Bounds.Hide = append(g.Bounds.Hide, fspath.EscapeGlob(path))
		}
	}
}

// Record implements study.Hands.
func (s *spell) Record(ctx context.Context, events ...store.Payload) error {
	return s.lease.Write(ctx, func(tx *store.Tx) error { return tx.Append(s.ID, events...) })
}

// Enlist implements study.Hands.
func (s *spell) Enlist(ctx context.Context, t study.Trial, events ...store.Payload) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return s.lease.Write(ctx, func(tx *store.Tx) error {
		created := session.Created{Workspace: s.Workspace, Dir: t.Dir, Title: session.Title(tx.Mask(t.Title)), Agent: config.BuiltinAgent, Study: s.ID}
		return cmp.Or(session.Create(tx, t.Session, created), tx.Append(s.ID, append(events, study.Enlisted{Session: t.Session})...))
	})
}

func (s *spell) input(t study.Trial) (in RunInput, err error) {
	in = RunInput{Session: t.Session, trial: &trial{t, s.Dir, s.shared}}
	err = json.Unmarshal(t.Options, &in.Options)
	in.Verify, in.Protect = t.Checks, t.Protect
	if t.Mode != "" && !config.LooserMode(t.Mode, in.Mode) {
		in.Mode = t.Mode
	}
	return in, err
}

// Run implements study.Hands.
func (s *spell) Run(ctx context.Context, t study.Trial, prompt string) (verify.RunEnded, error) {
	in, err := s.input(t)
	if err != nil {
		return verify.RunEnded{}, err
	}
	in.Prompt, in.RequestID = prompt, fmt.Sprint("trial ", t.Session, " ", t.Turn)
	// The study has its entry in the audit log already.
	result, err := s.runOnce(context.WithValue(ctx, callKey{}, &call{audited: true}), in)
	if err != nil {
		return result.RunEnded, err
	}
	found, err := session.Find(s.Store.Read(ctx), t.Session)
	why := hint.With(errors.New(result.Reason), "%s", result.Hint)
	switch {
	case err != nil:
	case result.Outcome == session.Failed && result.Resumable():
		err = why
	case result.Resumable():
		err = &session.Halt{Outcome: result.Outcome, Reason: result.Reason}
	case result.Outcome == session.Failed && result.Usage.Calls == 0 && (found.Turns > 0 || result.BadUsage):
		err = study.NoStart{Why: fmt.Errorf("%s could not start: %w", found.Agent, why)}
	}
	return result.RunEnded, err
}

// Examine implements study.Hands.
func (s *spell) Examine(ctx context.Context, t study.Trial, checks []string, use func(verify.Examiner) error) (err error) {
	l := &launch{Node: s.Node}
	if l.in, err = s.input(t); err != nil {
		return err
	}
	if l.session, err = session.Find(s.Store.Read(ctx), t.Session); err != nil {
		return err
	}
	return l.examine(ctx, checks, use)
}
