package verify

import (
	"context"
	"errors"
	"slices"

	"reeve/internal/guard/sandbox"
	"reeve/internal/platform/git"
	"reeve/internal/platform/store"
)

// maxChanges is how many changed files an event lists.
const maxChanges = 1000

// judge checks the agent's work. A person's own files can't be put back after
// checks that rewrite them, as formatters do, so what they leave is checked too.
func (p *prover) judge(ctx context.Context) error {
	if err := p.check(ctx, p.attemptToJudge()); err != nil || len(p.judged.failures()) > 0 {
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

// restore undoes a check that rewrote files of a private checkout, so that the
// next one too runs on the tree that its evidence names. What a check only
// adds, as a build does, stays for the next.
func (p *prover) restore(ctx context.Context, tree string) error {
	now, err := p.checkout.Snapshot(ctx)
	if err != nil {
		return err
	}
	if rewritten, err := p.rewritten(ctx, tree, now); err != nil || len(rewritten) == 0 {
		return err
	}
	return p.checkout.Tidy(ctx, tree)
}

// check runs one round of checks on the files as they are.
func (p *prover) check(ctx context.Context, attempt int) error {
	tree, work, err := p.snapshot(ctx)
	if err != nil {
		return err
	}
	if err := p.record(ctx, ChecksStarted{attempt, tree, p.Started.Checks, work}); err != nil {
		return err
	}
	err = p.runChecks(ctx, attempt, tree)
	return errors.Join(err, p.endRound(context.WithoutCancel(ctx), err == nil))
}

func (p *prover) runChecks(ctx context.Context, attempt int, tree string) (err error) {
	box := p.agent.Gate.Sandbox(ctx, p.Runner, false)
	defer func() { err = errors.Join(err, box.Close()) }()
	for i, script := range p.Started.Checks {
		if i > 0 && p.Started.Checkout.Private {
			if err := p.restore(ctx, tree); err != nil {
				return err
			}
		}
		command := sandbox.Command{Script: script, Dir: p.Started.Checkout.Dir, Timeout: milliseconds(p.Started.CheckTimeoutMS)}
		endSpan := traceCheck(ctx, attempt, i)
		evidence, err := p.witness(ctx, box, command, func(e Evidence) store.Payload {
			e.Tree = tree
			return CheckFinished{attempt, e}
		})
		if endSpan(evidence, err); err != nil {
			return err
		}
	}
	return nil
}

// endRound notes what the checks left behind, so that it never passes for the
// agent's work, and clears it out of a private checkout.
func (p *prover) endRound(ctx context.Context, complete bool) (err error) {
	ended := ChecksEnded{Attempt: p.open.Attempt, Complete: complete, LeftTree: p.open.Tree}
	if len(p.open.Checks) > 0 {
		if ended.LeftTree, err = p.checkout.Snapshot(ctx); err != nil {
			return err
		}
	}
	if ended.LeftTree != p.open.Tree {
		if err := p.checkout.Tidy(ctx, p.open.Tree); err != nil {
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
