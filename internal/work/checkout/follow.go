package checkout

import (
	"cmp"
	"context"
	"fmt"

	"reeve/internal/platform/hint"
)

// OpenBranch makes the branch of a checkout that is ready, even if it has no work yet, so that
// other tasks can land on it. It returns that branch of each repository as an origin.
func (c *Checkout) OpenBranch(ctx context.Context) (origins []Origin, err error) {
	for _, part := range c.Parts() {
		r, err := part.loadSettled(ctx)
		if err == nil && r.Delivered.Commit == "" {
			err = part.openBranch(ctx, &r)
		}
		if err != nil {
			return nil, fmt.Errorf("make the branch: %w", err)
		}
		origins = append(origins, Origin{Path: part.plan.Source, Base: r.Delivered.Branch, Fork: part.plan.Fork})
	}
	return origins, nil
}

func (c *Checkout) openBranch(ctx context.Context, r *record) error {
	source, err := c.repository(ctx)
	if err != nil {
		return err
	}
	return c.publish(ctx, r, source, Delivery{c.plan.Branch, c.head(*r)})
}

// loadSettled is loadReady, and finishes what a kill cut short.
func (c *Checkout) loadSettled(ctx context.Context) (record, error) {
	r, err := c.loadReady()
	if err == nil {
		err = c.finishAbsorbing(ctx, &r)
	}
	if err == nil {
		err = c.finishDelivery(ctx, &r)
	}
	return r, err
}

// Follow brings what has landed on the checkout's own branch into its files, as work that
// it has delivered. Changes that it has not delivered stay, or are a *ConflictError. Opened
// is what OpenBranch returned, which a checkout that was restored from a backup has forgotten.
func (c *Checkout) Follow(ctx context.Context, opened []Origin) error {
	for i, part := range c.Parts()[:min(len(c.Parts()), len(opened))] {
		if err := part.follow(ctx, opened[i].Base); err != nil {
			return fmt.Errorf("bring the branch into the checkout: %w", err)
		}
	}
	return nil
}

func (c *Checkout) follow(ctx context.Context, opened string) error {
	r, err := c.loadSettled(ctx)
	if err != nil {
		return err
	}
	t, err := c.Branch(ctx, cmp.Or(r.Delivered.Branch, opened))
	if err == nil && t.Parked != "" {
		err = hint.With(fmt.Errorf("some of the work is on %s, and not on %s", t.Side, t.Name), "Merge the first into the second, and delete it.")
	}
	if err != nil || t.At == r.Delivered.Commit {
		return err
	}
	r.Intended = Delivery{t.Name, t.At}
	return c.exchange(ctx, r, t, cmp.Or(r.Delivered.Commit, c.head(r)))
}

// Take puts the work of another branch in the files, in the place of the commit that was
// taken before, if any, and returns that branch's commit. Changes made since then stay,
// or are a *ConflictError.
func (c *Checkout) Take(ctx context.Context, before, branch string) (string, error) {
	r, err := c.loadSettled(ctx)
	if err != nil {
		return "", err
	}
	t, err := c.Branch(ctx, branch)
	if err == nil {
		err = c.exchange(ctx, r, t, cmp.Or(before, r.Delivered.Commit, c.head(r)))
	}
	if err != nil {
		return "", fmt.Errorf("take the work of %s: %w", branch, err)
	}
	return t.At, nil
}

// exchange brings the files from one commit to where a branch is.
func (c *Checkout) exchange(ctx context.Context, r record, t Target, from string) error {
	tree, err := c.snapshotPrivate(ctx)
	if err != nil {
		return err
	}
	merged, err := t.Apply(ctx, from, tree, t.At)
	if err != nil {
		return err
	} else if len(merged.Conflicts) > 0 {
		return hint.With(&ConflictError{merged.Conflicts}, "Save or undo the edits in %s.", c.plan.Root)
	}
	r.Absorbed = &absorption{From: tree, To: merged.Tree, Earlier: r.Absorbed.earlier()}
	if err := cmp.Or(c.spareSubmodules(ctx, r.Absorbed), ctx.Err()); err != nil {
		return err
	}
	if err := c.save(r); err != nil {
		return err
	}
	_, err = c.loadSettled(ctx)
	return err
}
