package checkout

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"

	"reeve/internal/platform/git"
)

// A Version is a task's files at some time, and the base that they were built on.
// Each is a tree or a commit for every repository, joined.
type Version struct {
	Base string `json:"base"`
	Tree string `json:"tree"`
}

// A View looks at a checkout that another process may be working in, or whose folder
// is gone. It needs no lease: it has stores of its own, and writes only objects.
type View struct {
	files *Checkout
	site  *site
}

// OpenView returns a view of the checkout that plan describes. The caller closes it.
func OpenView(ctx context.Context, dataDir string, plan Plan) (*View, error) {
	c := Open(dataDir, plan.ID, plan)
	site, err := claimSite(filepath.Join(c.dataDir, copiesDir), plan.ID+".view")
	if err != nil {
		return nil, fmt.Errorf("look at the checkout: %w", err)
	}
	for n, part := range c.Parts() {
		if dir := site.path(fmt.Sprint(n)); part.store.Exists() {
			part.store, err = part.store.Beside(dir)
		} else {
			part.store.Dir = dir
			err = part.ensureStore(ctx)
		}
		if err != nil {
			return nil, errors.Join(fmt.Errorf("look at the checkout: %w", err), site.release())
		}
	}
	return &View{c, site}, nil
}

// Close removes the view's stores.
func (v *View) Close() error { return v.site.release() }

// Latest returns the work that has been delivered, or with live the files as they are
// at this moment, if they are there. It is zero if the checkout has no record.
func (v *View) Latest(ctx context.Context, live bool) (Version, error) {
	var bases, trees []string
	for n, part := range v.files.Parts() {
		r, err := part.recorded()
		if err != nil || n == 0 && r.Start == "" && r.Amended == nil {
			return Version{}, err
		}
		tree, err := part.latest(ctx, r, live)
		if err != nil {
			return Version{}, err
		}
		bases, trees = append(bases, part.plan.Base), append(trees, tree)
	}
	return Version{Join(bases), Join(trees)}, nil
}

func (c *Checkout) latest(ctx context.Context, r record, live bool) (string, error) {
	merging := r.Absorbed != nil && r.Absorbed.From != ""
	switch {
	case live && r.Carried != "":
		return r.Carried, nil
	case live && c.isReady(r) && !merging:
		return c.workTree(ctx, r)
	case r.Absorbed != nil:
		return r.Absorbed.To, nil
	}
	return c.store.TreeOf(ctx, c.head(r))
}

// First returns the files that a plan's checkout begins with.
func (p Plan) First() Version {
	starts := []string{cmp.Or(p.Start, p.Base)}
	for _, other := range p.Also {
		starts = append(starts, cmp.Or(other.Start, other.Base))
	}
	return Version{p.Bases(), Join(starts)}
}

// Apply returns the tree work, with what changed between two others. Where they
// conflict it has markers, as the checkout has after Absorb.
func (v *View) Apply(ctx context.Context, work, from, to string) (string, error) {
	if from == to {
		return work, nil
	}
	var results []string
	err := v.files.each(func(part *Checkout, _ string, trees []string) (err error) {
		for i := range trees {
			if trees[i], err = part.store.TreeOf(ctx, trees[i]); err != nil {
				return err
			}
		}
		merged, err := part.store.Merge(ctx, trees[0], trees[1], trees[2])
		results = append(results, merged.Tree)
		return err
	}, from, work, to)
	return Join(results), err
}

// Changes is the Checkout's.
func (v *View) Changes(ctx context.Context, from, to string) ([]git.Change, error) {
	return v.files.Changes(ctx, from, to)
}

// WritePatch writes the diff between two trees: of some paths, or of all if none is given.
func (v *View) WritePatch(ctx context.Context, w io.Writer, from, to string, paths []string, form git.PatchForm) error {
	return v.files.each(func(part *Checkout, prefix string, trees []string) error {
		own := unprefixed(prefix, paths)
		if len(own) == 0 && len(paths) > 0 {
			return nil
		}
		return part.store.WritePatch(ctx, w, trees[0], trees[1], prefix, own, form)
	}, from, to)
}

// ReadFile returns a file of a tree. It reports false if there is none of at most limit bytes.
func (v *View) ReadFile(ctx context.Context, tree, path string, limit int) (content string, ok bool, err error) {
	err = v.files.each(func(part *Checkout, prefix string, trees []string) (err error) {
		if own := unprefixed(prefix, []string{path}); len(own) > 0 {
			content, ok, err = part.store.ReadFile(ctx, trees[0], own[0], limit)
		}
		return err
	}, tree)
	return content, ok, err
}
