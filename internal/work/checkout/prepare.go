package checkout

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"reeve/internal/platform/fspath"
	"reeve/internal/platform/git"
	"reeve/internal/platform/hint"
)

// draftSuffix marks a folder that is still being filled.
const draftSuffix = ".partial"

// Prepared says what a private checkout was given, and what it lacks.
type Prepared struct {
	// Made is true for the call that finished making the checkout ready.
	Made bool `json:"-"`
	// Remade is true if its folder had been deleted, and was filled again.
	Remade bool `json:"remade,omitempty"`
	// Copied counts the files that were copied in.
	Copied int `json:"copied,omitempty"`
	// Missing lists what was to be copied, but is no file inside the repository.
	Missing []string `json:"missing,omitempty"`
	// Submodules lists those left empty, as the person has not checked them out.
	Submodules []string `json:"submodules,omitempty"`
	// Filters names the git filters, such as lfs, that files ask for in vain.
	Filters []string `json:"filters,omitempty"`
}

// Notes returns a sentence for each thing that the person should be told.
func (p Prepared) Notes() []string {
	var notes []string
	if p.Remade {
		notes = append(notes, "The checkout had been deleted, and was made again from its last commit.")
	}
	if len(p.Missing) > 0 {
		notes = append(notes, "Not copied, as missing or outside the repository: "+strings.Join(p.Missing, ", ")+".")
	}
	if len(p.Submodules) > 0 {
		notes = append(notes, "Submodules left empty, as they are not checked out here: "+strings.Join(p.Submodules, ", ")+".")
	}
	for _, filter := range p.Filters {
		if filter == "lfs" {
			notes = append(notes, "Git LFS files are pointers in the checkout. For their content, install git-lfs and run `git lfs pull` in your repository.")
		} else {
			notes = append(notes, fmt.Sprintf("The git filter %q is not run: its files are checked out, and committed, as they are.", filter))
		}
	}
	return notes
}

// Prepare makes a private checkout ready: it fills the folder, copies in the
// files that match patterns, and calls setup, if that is not nil, until it has
// passed once. A checkout that is ready is left as it is. In place there is
// nothing to do.
func (c *Checkout) Prepare(ctx context.Context, patterns []string, setup func(context.Context) error) (Prepared, error) {
	if !c.plan.Private {
		return Prepared{}, nil
	}
	if c.parts != nil {
		return c.prepareAll(ctx, patterns, setup)
	}
	r, err := c.load()
	if err != nil {
		return Prepared{}, err
	}
	made, err := c.ensureFolder(ctx, &r, len(patterns) == 0 && setup == nil)
	if err != nil {
		return Prepared{}, fmt.Errorf("make the checkout: %w", err)
	}
	if r.Ready == "" {
		if err := c.makeReady(ctx, &r, patterns, setup); err != nil {
			return r.Prepared, err
		}
		made = true
	}
	r.Prepared.Made = made
	if err := c.finishDelivery(ctx, &r); err != nil {
		return r.Prepared, err
	}
	if err := c.finishAbsorbing(ctx, &r); err != nil {
		return r.Prepared, err
	}
	if err := c.carry(ctx, &r); err != nil {
		return r.Prepared, err
	}
	return r.Prepared, os.MkdirAll(c.plan.Dir, 0o777)
}

// ensureFolder makes the folder if it is absent, and reports whether it did.
func (c *Checkout) ensureFolder(ctx context.Context, r *record, bare bool) (made bool, err error) {
	// Removal succeeds only if the folder is empty, and so as good as deleted.
	if err := os.Remove(c.plan.Root); err == nil || errors.Is(err, fs.ErrNotExist) {
		return true, c.makeFolder(ctx, r, bare)
	}
	if r.Start == "" || !c.store.Exists() {
		return false, hint.With(fmt.Errorf("%s is there, but its record in %s is gone", c.plan.Root, c.dir),
			"Take what you need from the folder, delete it, and run again.")
	}
	return false, c.store.UnlockClone()
}

// makeFolder builds the checkout under another name, so that a folder at Root
// is always whole, and is never to be overwritten. A bare one, with nothing to
// copy or set up, is ready at once.
func (c *Checkout) makeFolder(ctx context.Context, r *record, bare bool) error {
	if err := c.ensureStore(ctx); err != nil {
		return err
	}
	source, err := c.open(ctx)
	if err != nil {
		return err
	}
	user, _ := source.Identities()
	draft := c.store
	draft.WorkTree = c.plan.Root + draftSuffix
	last := cmp.Or(r.Intended, Delivery{cmp.Or(r.Delivered.Branch, c.plan.Branch), c.head(*r)})
	r.Ready, r.Submodules, r.Prepared = "", nil, Prepared{Remade: r.Ready != "" && !fspath.Exists(draft.WorkTree) || r.Prepared.Remade}
	if r.Start, err = c.store.TreeOf(ctx, last.Commit); err != nil {
		return err
	}
	if r.Absorbed != nil {
		r.Absorbed.From = r.Start
	}
	if err := errors.Join(os.RemoveAll(draft.WorkTree), os.MkdirAll(draft.WorkTree, 0o700)); err != nil {
		return err
	}
	if err := c.fill(ctx, r, draft, "", last, user); err != nil {
		return err
	}
	if r.Prepared.Filters, err = draft.Filters(ctx); err != nil {
		return err
	}
	if bare && len(r.Submodules) == 0 {
		r.Ready = r.Start
	}
	if err := errors.Join(c.saveForeign(nil), c.save(*r)); err != nil {
		return err
	}
	return os.Rename(draft.WorkTree, c.plan.Root)
}

// fill checks a commit out in the store's work tree, which is at path in the checkout.
func (c *Checkout) fill(ctx context.Context, r *record, store git.Store, path string, at Delivery, user git.Identity) error {
	if err := store.Fill(ctx, at.Commit); err != nil {
		return err
	}
	if err := store.Clone(at.Branch, at.Commit, user); err != nil {
		return err
	}
	entries, err := store.Entries(ctx)
	if err != nil {
		return err
	}
	for _, e := range entries {
		if e.IsSubmodule() {
			if err := c.fillSubmodule(ctx, r, filepath.Join(store.WorkTree, e.Path), filepath.Join(path, e.Path), e.ID, user); err != nil {
				return err
			}
		}
	}
	return nil
}

// makeReady copies and sets up, and notes what the two did to the files.
func (c *Checkout) makeReady(ctx context.Context, r *record, patterns []string, setup func(context.Context) error) (err error) {
	if r.Prepared.Copied, r.Prepared.Missing, err = c.copyIn(ctx, patterns); err != nil {
		return fmt.Errorf("copy files into the checkout: %w", err)
	}
	if err := os.MkdirAll(c.plan.Dir, 0o777); err != nil {
		return err
	}
	if setup != nil {
		if err := setup(ctx); err != nil {
			return err
		}
	}
	added, err := c.store.Untracked(ctx)
	if err != nil {
		return err
	}
	foreign, err := c.addForeign(added)
	if err != nil {
		return err
	}
	if err := c.store.ExcludeUntracked(ctx); err != nil {
		return err
	}
	if err := c.noteSubmodules(ctx, r, 0); err != nil {
		return err
	}
	if r.Ready, err = c.store.Snapshot(ctx, foreign); err != nil {
		return err
	}
	return c.save(*r)
}
