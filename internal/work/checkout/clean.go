package checkout

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"reeve/internal/platform/fspath"
	"reeve/internal/platform/git"
)

// A Copy is a tree laid out afresh, with the person's copied files and nothing
// that an agent has left anywhere else.
type Copy struct {
	// Root and Dir stand for the plan's, and Also for the roots of its other repositories.
	Root, Dir string
	Also      []string
	// Cache is an empty folder for build caches, which goes with the copy.
	Cache string

	of    *Checkout
	site  *site
	twins []*Checkout
	// prepared lists, for each twin, the tracked files that copying and set-up changed.
	prepared [][]string
}

// CleanCopy lays a tree, or the base, out in a new folder, with a .git and submodules,
// and copies in the person's files that match patterns. The checkout itself
// need not exist. The caller removes the copy; after a kill, the next one does.
func (c *Checkout) CleanCopy(ctx context.Context, tree string, patterns []string) (*Copy, error) {
	site, err := claimSite(filepath.Join(c.dataDir, copiesDir), filepath.Base(c.dir))
	if err != nil {
		return nil, fmt.Errorf("make a clean copy: %w", err)
	}
	cp := &Copy{Cache: site.path("cache"), of: c, site: site}
	err = c.each(func(part *Checkout, prefix string, trees []string) error {
		twin, err := part.twin(ctx, site)
		if err != nil {
			return err
		}
		cp.twins, cp.Also = append(cp.twins, twin), append(cp.Also, twin.plan.Root)
		return part.layOut(ctx, twin, trees[0], unprefixed(prefix, patterns))
	}, tree)
	if err != nil {
		return nil, errors.Join(fmt.Errorf("make a clean copy: %w", err), cp.Remove())
	}
	cp.Root, cp.Dir, cp.Also = cp.Also[0], cp.twins[0].plan.Dir, cp.Also[1:]
	return cp, nil
}

// twin returns an empty checkout of the same repository, in site. Its folder has
// the same name, which builds and sibling repositories may go by.
func (c *Checkout) twin(ctx context.Context, site *site) (*Checkout, error) {
	if err := c.ensureStore(ctx); err != nil {
		return nil, err
	}
	name := filepath.Base(c.plan.Root)
	twin := &Checkout{plan: c.plan, dataDir: c.dataDir, dir: site.path("own", name)}
	twin.plan.Root = site.path("files", name)
	twin.plan.Dir = filepath.Join(twin.plan.Root, strings.TrimPrefix(c.plan.Dir, c.plan.Root))
	var err error
	twin.store, err = c.store.Twin(filepath.Join(twin.dir, "git"), twin.plan.Root)
	return twin, errors.Join(err, os.MkdirAll(twin.plan.Root, 0o700))
}

// layOut fills twin with tree, which its HEAD has as a commit on top of the work so far.
func (c *Checkout) layOut(ctx context.Context, twin *Checkout, tree string, patterns []string) error {
	r, err := c.recorded()
	if err != nil {
		return err
	}
	reeve, at := git.Identity{Name: "Reeve", Email: "reeve@localhost"}, Delivery{Branch: c.plan.Branch, Commit: tree}
	if tree != c.plan.Base {
		now := reeve.At(time.Now())
		commit := git.Commit{Tree: tree, Parents: []string{c.head(r)}, Author: now, Committer: now, Message: "The work being checked"}
		if at.Commit, err = c.store.Write(commit); err != nil {
			return err
		}
	}
	if err := twin.fill(ctx, &record{}, twin.store, "", at, reeve); err != nil {
		return err
	}
	if err := c.copyAfresh(ctx, twin, tree, patterns, r.Ready != ""); err != nil {
		return err
	}
	if fspath.Real(twin.plan.Dir) != twin.plan.Dir {
		return fmt.Errorf("the work has made a link of %s, where the checks run", filepath.Base(twin.plan.Dir))
	}
	return os.MkdirAll(twin.plan.Dir, 0o777)
}

// copyAfresh copies the person's files to twin. A tracked file that a pattern
// happens to cover stays as tree has it, unless the checkout too got a copy in its place.
func (c *Checkout) copyAfresh(ctx context.Context, twin *Checkout, tree string, patterns []string, prepared bool) (err error) {
	if len(patterns) == 0 {
		return nil
	}
	cp := copier{own: ownPaths(c.plan.Source, c.dataDir), found: map[string]os.FileMode{}}
	if cp.from, err = os.OpenRoot(c.plan.Source); err != nil {
		return err
	}
	defer func() { _ = cp.from.Close() }()
	if cp.to, err = os.OpenRoot(twin.plan.Root); err != nil {
		return err
	}
	defer func() { _ = cp.to.Close() }()
	for _, pattern := range patterns {
		if err := cp.find(ctx, pattern); err != nil {
			return err
		}
	}
	changed, err := c.differences(ctx, c.plan.Base, tree)
	if err != nil {
		return err
	}
	foreign, err := c.foreign()
	if err != nil {
		return err
	}
	for _, path := range slices.Sorted(maps.Keys(cp.found)) {
		_, isWork := changed[path]
		if !isWork && (foreign[path] || !prepared || !fspath.Exists(filepath.Join(twin.plan.Root, path))) {
			if err := errors.Join(ctx.Err(), cp.copy(path)); err != nil {
				return err
			}
		}
	}
	return nil
}

// Borrowed lists the folders that the copy reads git objects from.
func (cp *Copy) Borrowed() (mirrors []string) {
	for _, twin := range cp.twins {
		mirrors = append(mirrors, twin.Borrowed()...)
	}
	return mirrors
}

// Settle notes the files as set-up has left them, for Rewind.
func (cp *Copy) Settle(ctx context.Context) (err error) {
	cp.prepared = make([][]string, len(cp.twins))
	for i, twin := range cp.twins {
		if cp.prepared[i], err = twin.store.Rewritten(ctx); err != nil {
			return err
		}
	}
	return nil
}

// Rewind undoes what a check did to the tree's files since Settle, so that the
// next one too runs on that tree. What a check adds, as a build does, stays.
func (cp *Copy) Rewind(ctx context.Context) error {
	for i, twin := range cp.twins {
		if err := twin.store.Rewind(ctx, cp.prepared[i]); err != nil {
			return err
		}
	}
	return nil
}

// Remove deletes the copy and its cache.
func (cp *Copy) Remove() error { return cp.site.release() }
