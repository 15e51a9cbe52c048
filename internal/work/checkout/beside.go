package checkout

import (
	"context"
	"errors"
	"os"
	"path/filepath"

	"reeve/internal/platform/fspath"
	"reeve/internal/platform/git"
)

// StoreBeside makes a store at dir that shares its objects with all checkouts of the repository at root.
func StoreBeside(ctx context.Context, dataDir, dir, root string) (git.Source, git.Store, error) {
	store := git.Store{Dir: dir}
	source, err := git.OpenSource(ctx, root)
	if err != nil {
		return source, store, err
	}
	return source, store, store.Create(ctx, source, filepath.Join(fspath.Real(dataDir), mirrorsDir))
}

// Erase deletes all that is kept for a checkout whose repository was made for it alone: its folder,
// its record, and the mirrors of the stores that StoreBeside has made at storeDirs.
func Erase(dataDir, id string, storeDirs ...string) error {
	c := Open(dataDir, id, Plan{})
	err := errors.Join(c.Delete(), removeTree(c.Folder()+draftSuffix), removeTree(c.dir))
	for _, storeDir := range storeDirs {
		if objects, errLink := os.Readlink(filepath.Join(storeDir, "objects")); errLink == nil && filepath.Dir(filepath.Dir(objects)) == c.mirrors() {
			err = errors.Join(err, removeTree(filepath.Dir(objects)))
		}
	}
	return err
}

// RemoveTree removes a folder, even if it holds read-only ones.
func RemoveTree(dir string) error { return removeTree(dir) }

// Stock lets trees be read and grafted in a checkout that has not been made.
func (c *Checkout) Stock(ctx context.Context) error { return c.ensureStore(ctx) }
