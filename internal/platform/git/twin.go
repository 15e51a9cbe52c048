package git

import (
	"context"
	"errors"
	"os"
	"slices"
)

// Twin makes a second store at dir, for another work tree. It shares this one's
// objects and settings, has an index of its own, and starts no process.
func (s Store) Twin(dir, workTree string) (Store, error) {
	twin := Store{Dir: dir, WorkTree: workTree}
	mirror, err := os.Readlink(s.path("objects"))
	if err != nil {
		return twin, err
	}
	err = errors.Join(
		os.MkdirAll(twin.path("refs"), 0o700),
		os.Symlink(mirror, twin.path("objects")),
		os.WriteFile(twin.path("HEAD"), []byte("ref: refs/heads/none\n"), 0o600),
	)
	for _, name := range []string{"config", "conventions", "info", "tags", "shallow"} {
		if _, absent := os.Lstat(s.path(name)); absent == nil {
			err = errors.Join(err, os.Symlink(s.path(name), twin.path(name)))
		}
	}
	return twin, err
}

// Rewritten lists the indexed files that have been changed or removed.
func (s Store) Rewritten(ctx context.Context) ([]string, error) {
	return s.work().list(ctx, "diff-files", "-z", "--name-only", "--ignore-submodules=all")
}

// Rewind writes the files that Rewritten lists as the index has them, but for some.
func (s Store) Rewind(ctx context.Context, except []string) error {
	paths, err := s.Rewritten(ctx)
	paths = slices.DeleteFunc(paths, func(path string) bool { return slices.Contains(except, path) })
	if err != nil || len(paths) == 0 {
		return err
	}
	return s.work().give(ctx, paths, "checkout-index", "-z", "--force", "--index", "--stdin")
}

// Graft returns a tree or commit with entries set in it, or removed from it.
func (s Store) Graft(ctx context.Context, tree string, entries []Entry) (string, error) {
	if err := errors.Join(checkIDs(tree), s.Unlock(), removeIfThere(s.path(scratchIndex))); err != nil {
		return "", err
	}
	// Git wants a work tree for this, though it reads none.
	git := s.bare().with("GIT_INDEX_FILE="+s.path(scratchIndex), "GIT_WORK_TREE="+s.Dir)
	if err := git.run(ctx, "read-tree", tree); err != nil {
		return "", err
	}
	if err := put(ctx, git, entries); err != nil {
		return "", err
	}
	return git.output(ctx, "write-tree", "--missing-ok")
}
