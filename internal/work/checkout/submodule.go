package checkout

import (
	"context"
	"os"
	"path/filepath"
	"strconv"

	"reeve/internal/platform/git"
)

// A submodule is one that a private checkout has filled.
type submodule struct {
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
			if err := store.Create(ctx, source, filepath.Join(c.dataDir, mirrorsDir)); err != nil {
				return err
			}
			return c.fill(ctx, r, store, path, Delivery{Commit: commit}, user)
		}
	}
	r.Prepared.Submodules = append(r.Prepared.Submodules, path)
	return nil
}

func (c *Checkout) noteSubmodules(ctx context.Context, r *record) (err error) {
	for n, s := range r.Submodules {
		if r.Submodules[n].Ready, err = c.submoduleTree(ctx, n, s); err != nil {
			return err
		}
	}
	return nil
}

// submoduleTree returns a submodule's snapshot, or "" if its folder is gone.
func (c *Checkout) submoduleTree(ctx context.Context, n int, s submodule) (string, error) {
	store := c.submoduleStore(n, filepath.Join(c.plan.Root, s.Path))
	if _, err := os.Stat(store.WorkTree); os.IsNotExist(err) {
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
