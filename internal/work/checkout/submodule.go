package checkout

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strconv"

	"reeve/internal/platform/git"
)

// A submodule is one that a private checkout has filled.
type submodule struct {
	// Path is "" once it has been replaced.
	Path string `json:"path"`
	// Ready is its tree as set-up left it.
	Ready string `json:"ready,omitempty"`
}

func (c *Checkout) submoduleStore(n int, workTree string) git.Store {
	return git.Store{Dir: filepath.Join(c.dir, "submodules", strconv.Itoa(n)), WorkTree: workTree}
}

// fillSubmodule fills dir from the person's own copy of the submodule at path,
// with no network, if that copy has the commit.
func (c *Checkout) fillSubmodule(ctx context.Context, r *record, dir, path, commit string, user git.Identity) error {
	theirs := filepath.Join(c.plan.Source, path)
	if root, _ := git.Root(theirs); root == theirs {
		source, err := git.OpenSource(ctx, theirs)
		if err != nil {
			return err
		}
		if found, err := source.Resolve(ctx, commit); err != nil {
			return err
		} else if found != "" {
			store := c.submoduleStore(len(r.Submodules), dir)
			r.Submodules = append(r.Submodules, submodule{Path: path})
			if err := store.Create(ctx, source, c.mirrors()); err != nil {
				return err
			}
			return c.fill(ctx, r, store, path, Delivery{Commit: commit}, user)
		}
	}
	r.Prepared.Submodules = append(r.Prepared.Submodules, path)
	return nil
}

// replaceSubmodule fills a submodule afresh, where a merge has moved, added or removed it.
func (c *Checkout) replaceSubmodule(ctx context.Context, r *record, root *os.Root, d git.Difference) error {
	path := d.To.Path
	if err := root.RemoveAll(path); err != nil {
		return err
	}
	for n, s := range r.Submodules {
		if within(s.Path, []string{path}) {
			r.Submodules[n] = submodule{}
		}
	}
	if !d.To.IsSubmodule() {
		return nil
	}
	source, err := c.open(ctx)
	if err := errors.Join(err, root.MkdirAll(path, 0o777)); err != nil {
		return err
	}
	user, _ := source.Identities()
	first := len(r.Submodules)
	if err := c.fillSubmodule(ctx, r, filepath.Join(c.plan.Root, path), path, d.To.ID, user); err != nil {
		return err
	}
	return c.noteSubmodules(ctx, r, first)
}

// noteSubmodules records the files of the submodules from the nth on.
func (c *Checkout) noteSubmodules(ctx context.Context, r *record, n int) (err error) {
	for ; n < len(r.Submodules); n++ {
		if r.Submodules[n].Ready, err = c.submoduleTree(ctx, n, r.Submodules[n]); err != nil {
			return err
		}
	}
	return nil
}

// submoduleTree returns a submodule's snapshot, or "" if its folder is gone.
func (c *Checkout) submoduleTree(ctx context.Context, n int, s submodule) (string, error) {
	store := c.submoduleStore(n, filepath.Join(c.plan.Root, s.Path))
	if _, err := os.Stat(store.WorkTree); os.IsNotExist(err) || s.Path == "" {
		return "", nil
	}
	if err := store.Unlock(); err != nil {
		return "", err
	}
	foreign, err := c.foreign()
	if err != nil {
		return "", err
	}
	skip := map[string]bool{}
	for path := range foreign {
		if within(path, []string{s.Path}) && path != s.Path {
			skip[path[len(s.Path)+1:]] = true
		}
	}
	return store.Snapshot(ctx, skip)
}

// EditedSubmodules lists the submodules of a private checkout whose files have
// changed since set-up. A branch can't carry those edits, so checks that passed
// in the checkout may fail on the branch.
func (c *Checkout) EditedSubmodules(ctx context.Context) ([]string, error) {
	return c.collect(func(part *Checkout, _ []string) ([]string, error) { return part.editedSubmodules(ctx) })
}

func (c *Checkout) editedSubmodules(ctx context.Context) ([]string, error) {
	r, err := c.load()
	if err != nil {
		return nil, err
	}
	var edited []string
	for n, s := range r.Submodules {
		tree, err := c.submoduleTree(ctx, n, s)
		if err != nil {
			return nil, err
		}
		if tree != "" && tree != s.Ready {
			edited = append(edited, s.Path)
		}
	}
	return edited, nil
}
