package verify

import (
	"context"
	"errors"
	"slices"

	"reeve/internal/platform/git"
	"reeve/internal/platform/store"
)

// maxChanges is how many changed files an event lists.
const maxChanges = 1000

// judge checks the agent's work. A person's own files can't be put back after
// checks that rewrite them, as formatters do, so what they leave is checked too.
func (p *prover) judge(ctx context.Context) error {
	if err := p.check(ctx, p.attemptToJudge()); err != nil || p.turnedDown() {
		return err
	}
	rewritten, err := p.rewritten(ctx, p.judged.Tree, p.left)
	if err != nil || len(rewritten) == 0 {
		return err
	}
	// What an earlier round left lying about is nobody's work.
	sinceStart, err := p.checkout.Changes(ctx, p.baseline.Tree, p.judged.Tree)
	for _, c := range sinceStart {
		if c.Status == git.Added && !slices.Contains(p.work.Changes, c) {
			delete(rewritten, c.Path)
		}
	}
	if err != nil || len(rewritten) == 0 {
		return err
	}
	return p.check(ctx, p.attemptToJudge())
}

// rewritten returns the files of one tree that another changes or lacks.
func (p *prover) rewritten(ctx context.Context, from, to string) (map[string]bool, error) {
	if from == to {
		return nil, nil
	}
	changes, err := p.checkout.Changes(ctx, from, to)
	paths := map[string]bool{}
	for _, c := range changes {
		if c.Status != git.Added {
			paths[c.Path] = true
		}
	}
	return paths, err
}

// check runs one round of checks: on the files as they are, or for a private
// checkout on a clean copy of their tree.
func (p *prover) check(ctx context.Context, attempt int) (err error) {
	s := sitting{checks: p.Started.Checks, attempt: attempt, finished: func(seen Evidence) store.Payload { return CheckFinished{attempt, seen} }}
	var work Work
	if attempt == 0 && p.Started.Task != "" {
		s.tree = p.base()
	} else if s.tree, work, err = p.snapshot(ctx); err != nil {
		return err
	}
	if err := p.record(ctx, ChecksStarted{attempt, s.tree, s.checks, work}); err != nil {
		return err
	}
	var objection *Objection
	if p.Started.Checkout.Private {
		objection, err = p.checkClean(ctx, s)
	} else {
		err = p.checkInPlace(ctx, s)
	}
	return errors.Join(err, p.endRound(context.WithoutCancel(ctx), err == nil, objection))
}

func (p *prover) checkInPlace(ctx context.Context, s sitting) (err error) {
	box := p.agent.Gate.Sandbox(ctx, p.Runner, false)
	for i := 0; i < len(s.checks) && err == nil; i++ {
		_, err = p.examiner().runCheck(ctx, box, p.Started.Checkout.Dir, s, i)
	}
	return errors.Join(err, box.Close())
}

// endRound notes what the checks left among a person's own files, so that it
// never passes for the agent's work.
func (p *prover) endRound(ctx context.Context, complete bool, objection *Objection) (err error) {
	ended := ChecksEnded{p.open.Attempt, complete, p.open.Tree, objection}
	if len(p.open.Checks) > 0 && !p.Started.Checkout.Private {
		if ended.LeftTree, err = p.checkout.Snapshot(ctx); err != nil {
			return err
		}
	}
	return p.record(ctx, ended)
}

// snapshot returns the tree of the files, and what the agent has changed since
// the baseline.
func (p *prover) snapshot(ctx context.Context) (tree string, work Work, err error) {
	// A job that is still running could change the files under the checks.
	if err := p.EndJobs(); err != nil {
		return "", work, err
	}
	if tree, err = p.checkout.Snapshot(ctx); err != nil || p.baseline == nil || tree == p.baseline.Tree {
		return tree, work, err
	}
	if tree, err = p.protect(ctx, tree); err != nil {
		return "", work, err
	}
	changes, err := p.checkout.Changes(ctx, p.baseline.Tree, tree)
	if err == nil && !p.Started.Checkout.Private && p.left != p.baseline.Tree {
		changes, err = p.withoutLitter(ctx, changes, tree)
	}
	return tree, Work{changes[:min(len(changes), maxChanges)], len(changes)}, err
}

// withoutLitter drops the changes that only the checks or the person made.
func (p *prover) withoutLitter(ctx context.Context, changes []git.Change, tree string) ([]git.Change, error) {
	recent, err := p.checkout.Changes(ctx, p.left, tree)
	agents := map[string]bool{}
	for _, c := range slices.Concat(recent, p.work.Changes) {
		agents[c.Path] = true
	}
	return slices.DeleteFunc(changes, func(c git.Change) bool { return !agents[c.Path] }), err
}
