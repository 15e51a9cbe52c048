package checkout

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"strings"
)

// A task may have several repositories. A tree or a base of its checkout is
// then one id for each, joined, and paths in all but the first read ../name/path.

const joint = "+"

// Join makes one tree or base of those of each repository.
func Join(ids []string) string { return strings.Join(ids, joint) }

// Parts returns a checkout for each repository, the first one first.
func (c *Checkout) Parts() []*Checkout {
	if c.parts == nil {
		return []*Checkout{c}
	}
	return c.parts
}

// Plan returns the plan, with any change that this Checkout has made or met.
func (c *Checkout) Plan() Plan {
	plan := c.Parts()[0].plan
	for _, part := range c.Parts()[1:] {
		plan.Also = append(plan.Also, part.plan)
	}
	return plan
}

// Split returns each repository's part of a tree. One that was added after the
// tree was made is taken to be at its base.
func (c *Checkout) Split(tree string) ([]string, error) {
	ids, parts := strings.Split(tree, joint), c.Parts()
	if len(ids) > len(parts) {
		return nil, fmt.Errorf("%q is not a tree of this checkout", tree)
	}
	for _, added := range parts[len(ids):] {
		ids = append(ids, added.plan.Base)
	}
	return ids, nil
}

// Prefix returns what comes before the paths of the nth repository.
func (c *Checkout) Prefix(n int) string {
	if n == 0 {
		return ""
	}
	return "../" + filepath.Base(c.parts[n].plan.Root) + "/"
}

// each calls do for every repository, with its prefix and its part of each tree.
func (c *Checkout) each(do func(part *Checkout, prefix string, trees []string) error, trees ...string) error {
	own := make([][]string, len(c.Parts()))
	for _, tree := range trees {
		ids, err := c.Split(tree)
		if err != nil {
			return err
		}
		for n, id := range ids {
			own[n] = append(own[n], id)
		}
	}
	for n, part := range c.Parts() {
		if err := do(part, c.Prefix(n), own[n]); err != nil {
			return err
		}
	}
	return nil
}

// collect gathers the paths that list gives for every repository.
func (c *Checkout) collect(list func(part *Checkout, trees []string) ([]string, error), trees ...string) (all []string, err error) {
	err = c.each(func(part *Checkout, prefix string, trees []string) error {
		paths, err := list(part, trees)
		all = append(all, prefixed(prefix, paths)...)
		return err
	}, trees...)
	return all, err
}

func prefixed(prefix string, paths []string) (all []string) {
	for _, path := range paths {
		all = append(all, prefix+path)
	}
	return all
}

// unprefixed returns the paths that lie in one repository, from its root.
func unprefixed(prefix string, paths []string) (own []string) {
	for _, path := range paths {
		if rest, ok := strings.CutPrefix(path, prefix); ok && !strings.HasPrefix(rest, "../") {
			own = append(own, rest)
		}
	}
	return own
}

// prepareAll fills every folder before set-up runs, once and in the first. Each
// repository notes what set-up did to it, so the calls nest.
func (c *Checkout) prepareAll(ctx context.Context, patterns []string, setup func(context.Context) error) (all Prepared, err error) {
	needed := false // It is not run again for a repository that is added later.
	var from func(n int) error
	from = func(n int) error {
		if n == len(c.parts) {
			if setup == nil || !needed {
				return nil
			}
			return setup(ctx)
		}
		prefix, nested := c.Prefix(n), false
		p, err := c.parts[n].Prepare(ctx, unprefixed(prefix, patterns), func(context.Context) error {
			nested, needed, all.Made = true, needed || n == 0, true
			return from(n + 1)
		})
		all.Remade, all.Copied, all.Filters = all.Remade || p.Remade, all.Copied+p.Copied, append(all.Filters, p.Filters...)
		all.Missing, all.Submodules = append(all.Missing, prefixed(prefix, p.Missing)...), append(all.Submodules, prefixed(prefix, p.Submodules)...)
		if err != nil || nested {
			return err
		}
		return from(n + 1)
	}
	err = from(0)
	all.Made = all.Made && err == nil
	return all, err
}

func (c *Checkout) snapshotAll(ctx context.Context) (string, error) {
	var trees []string
	for _, part := range c.parts {
		tree, err := part.Snapshot(ctx)
		if err != nil {
			return "", err
		}
		trees = append(trees, tree)
	}
	return Join(trees), nil
}

// deliverAll gives a branch to each repository that has changed. It returns the
// first one's name, and the joined commits, with the base for one that has not.
func (c *Checkout) deliverAll(ctx context.Context, tree, message string, secrets Secrets) (all Delivery, err error) {
	var commits []string
	err = c.each(func(part *Checkout, _ string, trees []string) error {
		if trees[0] == part.plan.Base {
			commits = append(commits, part.plan.Base)
			return nil
		}
		d, err := part.Deliver(ctx, trees[0], message, secrets)
		all.Branch, commits = cmp.Or(all.Branch, d.Branch), append(commits, cmp.Or(d.Commit, part.plan.Base))
		return err
	}, tree)
	if all.Branch != "" {
		all.Commit = Join(commits)
	}
	return all, err
}
