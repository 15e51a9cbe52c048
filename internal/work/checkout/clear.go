package checkout

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"reeve/internal/platform/fspath"
	"reeve/internal/platform/git"
)

const (
	// goneSuffix marks a folder that has been saved, and is being deleted.
	goneSuffix = ".gone"
	// maxStrays bounds, in bytes, the ignored files that are saved, the smallest first.
	// Beyond that they are a build's.
	maxStrays = 8 << 20
)

// Saved says where the parts of a checkout are that no branch had.
type Saved struct {
	// Branches have the changes to tracked and new files, one for each repository that had any.
	Branches []string `json:"branches,omitempty"`
	// Archive has the rest: ignored files, edited submodules, stashes and other branches.
	Archive string `json:"archive,omitempty"`
	// Dropped counts the ignored files that were too large for it.
	Dropped int `json:"dropped,omitempty"`
}

// Folder returns the one that holds all of a private checkout's files.
func (c *Checkout) Folder() string { return PrivateRoot(c.dataDir, filepath.Base(c.dir)) }

// Unsaved reports whether the files hold changes that no branch has.
func (c *Checkout) Unsaved(ctx context.Context) (bool, error) {
	for _, part := range c.Parts() {
		if tree, _, err := part.undelivered(ctx); err != nil || tree != "" {
			return true, err
		}
	}
	return false, nil
}

// undelivered returns the tree of the files, unless that is what was last delivered.
func (c *Checkout) undelivered(ctx context.Context) (tree string, r record, err error) {
	if r, err = c.load(); err != nil || r.Ready == "" || !fspath.Exists(c.plan.Root) {
		return "", r, err
	}
	if tree, err = c.Snapshot(ctx); err != nil {
		return "", r, err
	}
	if last, err := c.store.TreeOf(ctx, c.head(r)); err != nil || last == tree {
		return "", r, err
	}
	return tree, r, nil
}

// Save puts all that deleting the folder would lose where one command brings it back.
func (c *Checkout) Save(ctx context.Context, secrets Secrets) (saved Saved, err error) {
	var rest, strays []string
	for _, part := range c.Parts() {
		if !fspath.Exists(part.plan.Root) {
			continue
		}
		branch, whole, ignored, err := part.saveWork(ctx, secrets)
		if ctx.Err() != nil {
			return saved, ctx.Err()
		} else if err != nil {
			// With its repository or its record gone, nothing tells work from the rest.
			whole, ignored = []string{"."}, nil
		}
		if branch != "" {
			saved.Branches = append(saved.Branches, branch)
		}
		rest, strays = append(rest, prefixed(part.plan.Root+"/", whole)...), append(strays, prefixed(part.plan.Root+"/", ignored)...)
	}
	kept := smallest(strays, maxStrays)
	saved.Dropped = len(strays) - len(kept)
	saved.Archive, err = archive(ctx, c.dataDir, c.Folder(), slices.Concat(rest, kept))
	return saved, err
}

// saveWork makes a branch of any undelivered changes, and lists what a branch can't hold.
func (c *Checkout) saveWork(ctx context.Context, secrets Secrets) (branch string, whole, ignored []string, err error) {
	tree, r, err := c.undelivered(ctx)
	if err != nil || r.Ready == "" {
		// Until set-up has passed no agent has been at the files, but a person may have.
		return "", []string{"."}, nil, err
	}
	if tree != "" {
		if branch, err = c.saveAsBranch(ctx, r, tree, secrets); err != nil {
			return "", nil, nil, err
		}
	}
	if whole, err = c.editedSubmodules(ctx); err != nil {
		return "", nil, nil, err
	}
	if c.store.HasOwnCommits(c.head(r)) {
		whole = append(whole, ".git")
	}
	ignored, err = c.strays(ctx)
	return branch, whole, ignored, err
}

func (c *Checkout) saveAsBranch(ctx context.Context, r record, tree string, secrets Secrets) (string, error) {
	source, err := c.repository(ctx)
	if err != nil || c.plan.Folder || c.plan.URL != "" {
		return "", cmp.Or(err, errors.New("the person has no repository to find a branch in"))
	}
	commit, err := c.commit(ctx, r, source, tree, "Unverified: what was left in a checkout\n", secrets)
	if err != nil {
		return "", err
	}
	taken, err := source.Branches(ctx)
	if err = cmp.Or(err, source.Receive(ctx, c.store, commit, c.plan.Base, c.plan.Target, r.Delivered.Branch)); err != nil {
		return "", err
	}
	branch := freeName(c.plan.Branch+"-saved", taken)
	return branch, source.MoveBranch(ctx, branch, "", commit)
}

// smallest returns as many of the files as fit in limit bytes.
func smallest(paths []string, limit int64) []string {
	sizes := map[string]int64{}
	for _, path := range paths {
		if info, err := os.Lstat(path); err == nil {
			sizes[path] = info.Size()
		}
	}
	slices.SortStableFunc(paths, func(a, b string) int { return cmp.Compare(sizes[a], sizes[b]) })
	for i, path := range paths {
		if limit -= sizes[path]; limit < 0 {
			return paths[:i]
		}
	}
	return paths
}

// Delete removes the folder of a checkout that has been saved. Its record stays, so that
// its diff can be shown, its work landed or reverted, and the folder made again.
func (c *Checkout) Delete() error {
	return errors.Join(removeAtOnce(c.Folder()), removeTree(filepath.Join(c.dir, seedDir)))
}

// Withdraw deletes the branch that the work was delivered to, unless the person has taken that up.
func (c *Checkout) Withdraw(ctx context.Context) error {
	r, errRecord := c.recorded()
	source, err := c.repository(ctx)
	if err = cmp.Or(errRecord, err); err != nil || r.Delivered.Commit == "" {
		return err
	}
	if err := source.MoveBranch(ctx, r.Delivered.Branch, r.Delivered.Commit, ""); !errors.Is(err, git.ErrBranchTaken) {
		return err
	}
	return nil
}

// removeAtOnce never leaves half a folder under its name, which would pass for work.
func removeAtOnce(dir string) error {
	if err := removeTree(dir + goneSuffix); err != nil {
		return err
	}
	if err := os.Rename(dir, dir+goneSuffix); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return removeTree(dir + goneSuffix)
}

// IDs lists the checkouts that have a folder or a record in the data folder.
func IDs(dataDir string) (ids []string, err error) {
	for _, dir := range []string{checkoutsDir, snapshotsDir} {
		entries, err := os.ReadDir(filepath.Join(dataDir, dir))
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
		for _, entry := range entries {
			if name := entry.Name(); entry.IsDir() && !strings.HasSuffix(name, goneSuffix) && !strings.HasSuffix(name, draftSuffix) {
				ids = append(ids, name)
			}
		}
	}
	slices.Sort(ids)
	return slices.Compact(ids), nil
}

// DeleteOrphan saves the whole of a checkout that nothing owns, and deletes it with its record.
func DeleteOrphan(ctx context.Context, dataDir, id string) (saved Saved, err error) {
	c := Open(dataDir, id, Plan{})
	if fspath.Exists(c.Folder()) {
		if saved.Archive, err = archive(ctx, c.dataDir, c.Folder(), []string{c.Folder()}); err != nil {
			return saved, fmt.Errorf("save %s: %w", c.Folder(), err)
		}
	}
	return saved, errors.Join(c.Delete(), removeTree(c.Folder()+draftSuffix), removeAtOnce(c.dir))
}

// Sweep removes what killed processes have left half deleted, and their clean copies.
func Sweep(dataDir string) (err error) {
	sweepSites(filepath.Join(dataDir, copiesDir))
	for _, dir := range []string{checkoutsDir, snapshotsDir} {
		entries, _ := os.ReadDir(filepath.Join(dataDir, dir)) // It may not be there yet.
		for _, entry := range entries {
			if strings.HasSuffix(entry.Name(), goneSuffix) {
				err = errors.Join(err, removeTree(filepath.Join(dataDir, dir, entry.Name())))
			}
		}
	}
	return err
}

// Size returns the bytes of the files in a checkout's folder and its record, and when the record last changed.
func Size(dataDir, id string) (bytes int64, changed time.Time) {
	c := Open(dataDir, id, Plan{})
	if info, err := os.Stat(c.dir); err == nil {
		changed = info.ModTime()
	}
	return fspath.Size(c.Folder()) + fspath.Size(c.dir), changed
}
