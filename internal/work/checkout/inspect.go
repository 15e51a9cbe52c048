package checkout

import (
	"context"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"reeve/internal/platform/git"
)

// What is read of changed files, in bytes.
const (
	maxEditSize  = 4 << 20
	maxEditsSize = 128 << 20
)

// An Edit is a file that differs between two trees, with the text of each side.
type Edit struct {
	git.Difference
	// Path is from the plan's Root.
	Path     string
	Old, New string
	// Unread is set if a side is too large to be read.
	Unread bool
}

// A pair is one repository's part of two trees.
type pair struct {
	*Checkout
	from        string
	differences []git.Difference
	// prefix leads from the first repository to this one.
	prefix string
}

// pairs compares two trees in each repository, and keeps the paths that are wanted.
func (c *Checkout) pairs(ctx context.Context, from, to string, wanted func(path string) bool) (pairs []pair, err error) {
	err = c.each(func(part *Checkout, prefix string, trees []string) error {
		all, err := part.store.Differences(ctx, trees[0], trees[1])
		all = slices.DeleteFunc(all, func(d git.Difference) bool { return !wanted(prefix + d.To.Path) })
		pairs = append(pairs, pair{part, trees[0], all, prefix})
		return err
	}, from, to)
	if err != nil {
		return nil, err
	}
	return pairs, nil
}

// Edits returns the wanted files that differ between two trees.
func (c *Checkout) Edits(ctx context.Context, from, to string, wanted func(path string) bool) (edits []Edit, err error) {
	pairs, err := c.pairs(ctx, from, to, wanted)
	for _, p := range pairs {
		var ids []string
		for _, d := range p.differences {
			for _, side := range []git.Entry{d.From, d.To} {
				if !side.Absent() && !side.IsSubmodule() {
					ids = append(ids, side.ID)
				}
			}
		}
		blobs, err := p.store.Blobs(ctx, ids, maxEditSize, maxEditsSize)
		if err != nil {
			return nil, err
		}
		unread := func(side git.Entry) bool {
			_, read := blobs[side.ID]
			return !read && !side.Absent() && !side.IsSubmodule()
		}
		for _, d := range p.differences {
			edits = append(edits, Edit{d, p.prefix + d.To.Path, blobs[d.From.ID], blobs[d.To.ID], unread(d.From) || unread(d.To)})
		}
	}
	return edits, err
}

// Graft returns the tree onto, with the wanted files as the tree from has them.
// It lists those that this changes.
func (c *Checkout) Graft(ctx context.Context, onto, from string, wanted func(path string) bool) (tree string, paths []string, err error) {
	return c.graft(ctx, onto, from, wanted, func(pair, []git.Entry) error { return nil })
}

// PutBack is Graft for the checkout's own snapshot, and changes its files to match.
// From then on, the agent's commits are not kept if they touch one of those.
func (c *Checkout) PutBack(ctx context.Context, snapshot, from string, wanted func(path string) bool) (tree string, paths []string, err error) {
	return c.graft(ctx, snapshot, from, wanted, func(p pair, entries []git.Entry) error {
		var own []string
		for _, e := range entries {
			own = append(own, e.Path)
		}
		if _, err := p.addListed(putBackFile, own); err != nil {
			return err
		}
		return p.overwrite(ctx, entries)
	})
}

func (c *Checkout) graft(ctx context.Context, onto, from string, wanted func(string) bool, also func(pair, []git.Entry) error) (string, []string, error) {
	pairs, err := c.pairs(ctx, onto, from, wanted)
	var trees, paths []string
	for _, p := range pairs {
		var entries []git.Entry
		for _, d := range p.differences {
			entries, paths = append(entries, d.To), append(paths, p.prefix+d.To.Path)
		}
		if len(entries) > 0 {
			if p.from, err = p.store.Graft(ctx, p.from, entries); err != nil {
				return "", nil, err
			}
			if err := also(p, entries); err != nil {
				return "", nil, err
			}
		}
		trees = append(trees, p.from)
	}
	return Join(trees), paths, err
}

// overwrite makes the checkout's files hold entries.
func (c *Checkout) overwrite(ctx context.Context, entries []git.Entry) error {
	root, err := os.OpenRoot(c.plan.Root)
	if err != nil {
		return err
	}
	defer func() { _ = root.Close() }()
	for _, e := range entries {
		if e.Absent() {
			_ = root.Remove(e.Path) // One that stays is still not in the tree.
		}
	}
	entries = slices.DeleteFunc(slices.Clone(entries), func(e git.Entry) bool { return e.Absent() || e.IsSubmodule() })
	if len(entries) == 0 {
		return nil
	}
	return c.store.Restore(ctx, entries)
}

// Strays lists the files that have been written since the checkout was made
// ready and that no snapshot holds: those that are copied in, made by set-up or ignored.
func (c *Checkout) Strays(ctx context.Context) ([]string, error) {
	return c.collect(func(part *Checkout, _ []string) ([]string, error) { return part.strays(ctx) })
}

func (c *Checkout) strays(ctx context.Context) (strays []string, err error) {
	ready, err := os.Stat(filepath.Join(c.dir, foreignFile))
	if err != nil {
		return nil, err
	}
	foreign, err := c.foreign()
	if err != nil {
		return nil, err
	}
	ignored, err := c.store.Untracked(ctx)
	ignored = slices.DeleteFunc(ignored, func(path string) bool { return foreign[path] })
	for _, path := range slices.Concat(slices.Sorted(maps.Keys(foreign)), ignored) {
		if info, err := os.Lstat(filepath.Join(c.plan.Root, path)); err == nil && info.ModTime().After(ready.ModTime()) {
			strays = append(strays, path)
		}
	}
	return strays, err
}

// baselineFile holds what the checks said of the base, for every session of a task.
const baselineFile = "baseline.json"

// Baseline returns what KeepBaseline was last given, or nil.
func (c *Checkout) Baseline() ([]byte, error) { return c.read(baselineFile) }

// KeepBaseline stores a record of the checks before the work, out of any agent's reach.
func (c *Checkout) KeepBaseline(data []byte) error { return c.write(baselineFile, data) }
