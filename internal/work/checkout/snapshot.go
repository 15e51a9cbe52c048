package checkout

import (
	"context"
	"fmt"

	"reeve/internal/platform/git"
)

// Snapshot returns the git tree of the files as they would be committed, less
// what copying and set-up did. Its objects go to Reeve's own store.
func (c *Checkout) Snapshot(ctx context.Context) (string, error) {
	if c.parts != nil {
		return c.snapshotAll(ctx)
	}
	take := c.snapshotInPlace
	if c.plan.Private {
		take = c.snapshotPrivate
	}
	tree, err := take(ctx)
	if err != nil {
		return "", fmt.Errorf("take a snapshot: %w", err)
	}
	return tree, nil
}

func (c *Checkout) snapshotInPlace(ctx context.Context) (string, error) {
	if err := c.ensureStore(ctx); err != nil {
		return "", err
	}
	if err := c.store.Unlock(); err != nil {
		return "", err
	}
	return c.store.Snapshot(ctx, nil)
}

func (c *Checkout) snapshotPrivate(ctx context.Context) (string, error) {
	r, err := c.loadReady()
	if err != nil {
		return "", err
	}
	if err := c.finishAbsorbing(ctx, &r); err != nil {
		return "", err
	}
	return c.workTree(ctx, r)
}

// workTree returns the tree of a ready checkout's files, less what copying and set-up did.
func (c *Checkout) workTree(ctx context.Context, r record) (string, error) {
	foreign, err := c.foreign()
	if err != nil {
		return "", err
	}
	tree, err := c.store.Snapshot(ctx, foreign)
	if err != nil {
		return "", err
	}
	return c.withoutSetup(ctx, r, tree)
}

// withoutSetup takes back set-up's changes to the tracked files that the agent
// has not changed further. The store's index holds tree.
func (c *Checkout) withoutSetup(ctx context.Context, r record, tree string) (string, error) {
	bySetup, err := c.differences(ctx, r.Start, r.Ready)
	if err != nil || len(bySetup) == 0 {
		return tree, err
	}
	byAgent, err := c.differences(ctx, r.Ready, tree)
	if err != nil {
		return "", err
	}
	var originals []git.Entry
	for path, d := range bySetup {
		if _, further := byAgent[path]; !further {
			originals = append(originals, d.From)
		}
	}
	if err := c.store.Put(ctx, originals); err != nil {
		return "", err
	}
	return c.store.WriteTree(ctx)
}

// differences compares two trees, by path.
func (c *Checkout) differences(ctx context.Context, from, to string) (map[string]git.Difference, error) {
	all, err := c.store.Differences(ctx, from, to)
	byPath := make(map[string]git.Difference, len(all))
	for _, d := range all {
		byPath[d.To.Path] = d
	}
	return byPath, err
}

// Paths lists the files of a snapshot, from its root.
func (c *Checkout) Paths(ctx context.Context, tree string) (all []string, err error) {
	err = c.each(func(part *Checkout, prefix string, trees []string) error {
		paths, err := part.store.Paths(ctx, trees[0])
		all = append(all, prefixed(prefix, paths)...)
		return err
	}, tree)
	return all, err
}

// Changes lists the files that differ between two snapshots, in the order of
// their repositories and paths. The plan's Bases may stand for either.
func (c *Checkout) Changes(ctx context.Context, from, to string) (all []git.Change, err error) {
	err = c.each(func(part *Checkout, prefix string, trees []string) error {
		changes, err := part.store.Changes(ctx, trees[0], trees[1])
		for _, change := range changes {
			change.Path = prefix + change.Path
			all = append(all, change)
		}
		return err
	}, from, to)
	return all, err
}

// Patch returns the first limit bytes of the diff between two snapshots: of
// some paths, or of all if none is given.
func (c *Checkout) Patch(ctx context.Context, from, to string, paths []string, limit int) (all string, err error) {
	err = c.each(func(part *Checkout, prefix string, trees []string) error {
		own := unprefixed(prefix, paths)
		if len(own) == 0 && len(paths) > 0 {
			return nil
		}
		patch, err := part.store.Patch(ctx, trees[0], trees[1], prefix, own, limit-len(all))
		all += patch
		return err
	}, from, to)
	return all, err
}
