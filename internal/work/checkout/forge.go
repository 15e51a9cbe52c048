package checkout

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"reeve/internal/platform/git"
)

// What follows is for a checkout of one repository whose branch goes to a forge, history and all.

// theirs returns the latest commit that other people have given that branch, or "".
func (c *Checkout) theirs(r record) string {
	if c.plan.Upstream == "" {
		return ""
	}
	return cmp.Or(r.Joined, c.plan.Start)
}

// Join merges into the files a commit that someone has pushed on top of the work. Conflicts are
// as for Absorb. If it has more of the target than the plan's Base, that moves along.
func (c *Checkout) Join(ctx context.Context, commit string) (plan Plan, conflicts []string, err error) {
	r, err := c.loadSettled(ctx)
	if err == nil && r.Joined != commit {
		if err = c.plotJoin(ctx, &r, commit); err == nil {
			r, err = c.loadSettled(ctx)
		}
	}
	if err != nil {
		return Plan{}, nil, fmt.Errorf("merge %.10s into the checkout: %w", commit, err)
	}
	return c.Plan(), r.Conflicts, nil
}

func (c *Checkout) plotJoin(ctx context.Context, r *record, commit string) error {
	t, err := c.target(ctx, c.plan.Target)
	if err != nil {
		return err
	}
	tree, err := c.snapshotPrivate(ctx)
	if err = cmp.Or(err, c.store.Refresh(ctx, t.Source, commit)); err != nil {
		return err
	}
	head := c.head(*r)
	shared, errShared := c.store.MergeBase(ctx, head, commit)
	base, err := c.store.MergeBase(ctx, t.Tip, commit)
	if err = cmp.Or(errShared, err); err != nil {
		return err
	}
	merged, errMerge := t.Apply(ctx, shared, tree, commit)
	newer, err := c.store.Holds(ctx, base, c.plan.Base)
	if err = cmp.Or(errMerge, err); err != nil {
		return err
	}
	next := &absorption{From: tree, To: merged.Tree, Earlier: append(r.Absorbed.earlier(), head, commit)}
	if err := c.spareSubmodules(ctx, next); err != nil {
		return err
	}
	if shared == head && r.Absorbed == nil {
		r.Intended = Delivery{cmp.Or(r.Delivered.Branch, c.plan.Branch), commit}
	}
	if r.Absorbed, r.Joined, r.Conflicts = next, commit, merged.Conflicts; newer {
		c.plan.Base = base
	}
	return c.amend(r)
}

// Unstack has the next Absorb leave behind the work that this was built on, whose final form the target has.
func (c *Checkout) Unstack() error {
	r, err := c.load()
	if c.plan.After = nil; err != nil {
		return err
	}
	return c.amend(&r)
}

// Given returns the files that the work was given: base, with what the forge's own people have changed on its branch.
func (c *Checkout) Given(ctx context.Context, base string) (string, error) {
	if c.plan.Upstream == "" || c.plan.Fork || c.parts != nil {
		return base, nil
	}
	r, err := c.recorded()
	if err != nil || c.theirs(r) == "" {
		return base, err
	}
	shared, err := c.store.MergeBase(ctx, c.plan.Base, c.theirs(r))
	if err != nil {
		return "", err
	}
	merged, err := Target{Store: c.store}.Apply(ctx, shared, c.theirs(r), base)
	return merged.Tree, err
}

// publishable returns the parents for a commit, less any history that the forge must not be
// given. Its changes stay, as they are in that commit's tree.
func (c *Checkout) publishable(ctx context.Context, r record, secrets Secrets, parents []string) (fit []string, err error) {
	if c.plan.Upstream == "" {
		return parents, nil
	}
	public := slices.DeleteFunc([]string{c.plan.Base, c.theirs(r), c.plan.Published}, func(commit string) bool { return commit == "" })
	var kept []string
	for _, parent := range parents {
		last, err := c.lastFit(ctx, secrets, public, parent)
		if fit = append(fit, last); err != nil {
			return nil, err
		}
		for _, commit := range public {
			if held, err := c.store.Holds(ctx, parent, commit); err != nil {
				return nil, err
			} else if held && last != parent {
				kept = append(kept, commit)
			}
		}
	}
	if len(kept) == 0 && r.Joined == "" {
		return fit, nil
	}
	return c.tips(ctx, append(fit, kept...))
}

// lastFit goes back from a commit until all that is not public yet is fit to be.
func (c *Checkout) lastFit(ctx context.Context, secrets Secrets, public []string, commit string) (string, error) {
	for {
		unfit, err := c.isUnfit(ctx, secrets, public, commit)
		if err != nil || !unfit {
			return commit, err
		}
		read, err := c.store.Read(ctx, commit)
		if err != nil || len(read.Parents) == 0 {
			return c.plan.Base, err
		}
		commit = read.Parents[0]
	}
}

// isUnfit reports a history that would publish a secret, or a message that a forge would act on.
func (c *Checkout) isUnfit(ctx context.Context, secrets Secrets, public []string, tip string) (leaks bool, err error) {
	var unpublished []string
	leaks = true
	for i, known := range public {
		lacked, errLacked := c.store.Between(ctx, known, tip, maxScreened)
		if i == 0 {
			unpublished = lacked
		}
		unpublished = slices.DeleteFunc(unpublished, func(commit string) bool { return !slices.Contains(lacked, commit) })
		if leaks {
			leaks, err = c.mayLeak(ctx, secrets, known, tip)
		}
		if err = cmp.Or(errLacked, err); err != nil || len(unpublished) == 0 {
			return false, err
		}
	}
	for _, commit := range unpublished {
		if read, err := c.store.Read(ctx, commit); err != nil || git.Inert(read.Message) != read.Message {
			return true, err
		}
	}
	return leaks, nil
}

// tips leaves out the commits that others among them build on.
func (c *Checkout) tips(ctx context.Context, commits []string) (tips []string, err error) {
	holds := func(tip, commit string) bool {
		held, errHeld := c.store.Holds(ctx, tip, commit)
		err = cmp.Or(err, errHeld)
		return held
	}
	for _, commit := range commits {
		if !slices.ContainsFunc(tips, func(tip string) bool { return holds(tip, commit) }) {
			tips = append(slices.DeleteFunc(tips, func(tip string) bool { return holds(commit, tip) }), commit)
		}
	}
	return tips, err
}
