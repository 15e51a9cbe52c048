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
	box := p.NewSandbox()
	defer func() { err = errors.Join(err, box.Close()) }()
	for _, script := range p.Started.Checks {
		command := sandbox.Command{Script: script, Dir: p.Started.Checkout.Dir, Timeout: milliseconds(p.Started.CheckTimeoutMS)}
		_, err := p.witness(ctx, box, command, func(e Evidence) store.Payload {
			e.Tree = tree
			return CheckFinished{attempt, e}
		})
		if err != nil {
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

// withoutLitter drops the changes that only the checks made.
func (p *prover) withoutLitter(ctx context.Context, changes []git.Change, tree string) ([]git.Change, error) {
	recent, err := p.checkout.Changes(ctx, p.left, tree)
	agents := map[string]bool{}
	for _, c := range slices.Concat(recent, p.work.Changes) {
		agents[c.Path] = true
	}
	return slices.DeleteFunc(changes, func(c git.Change) bool { return !agents[c.Path] }), err
}
