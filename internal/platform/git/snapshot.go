package git

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"reeve/internal/platform/hint"
)

const (
	scratchIndex = "scratch"
	maxNewFiles  = 200_000
	maxRacy      = 100 // files that cost less to read again than a git does to start
	maxNesting   = 16  // of repositories inside each other
)

// Snapshot returns the tree that committing every change in the work tree
// would give, except that paths in skip stay as the store's index has them.
//
// It does not use `git add`, which runs git inside each nested repository, on
// that one's own config, and which never lets go of a file that became ignored.
func (s Store) Snapshot(ctx context.Context, skip map[string]bool) (string, error) {
	if _, err := os.Stat(s.WorkTree); err != nil {
		return "", err
	}
	wanted, err := s.wanted(ctx)
	if err != nil {
		return "", err
	}
	fresh, err := s.freshness(ctx)
	if err != nil {
		return "", err
	}
	direct, reread, err := s.reconcile(wanted, fresh, skip)
	if err != nil {
		return "", unreadable(err)
	}
	if len(reread) > len(fresh)+maxNewFiles {
		return "", hint.With(fmt.Errorf("%s holds more than %d new files", s.WorkTree, maxNewFiles),
			"Work in a smaller folder, or list what is not source in .gitignore.")
	}
	if len(direct)+len(reread) == 0 {
		if index, ok := s.readIndex("index"); ok && index.tree != "" && index.racy <= maxRacy {
			return index.tree, nil
		}
	}
	if err := s.Put(ctx, direct); err != nil {
		return "", err
	}
	// Git distrusts files that are as new as the index, and reads them each
	// time until the index is written again.
	err = s.work().give(ctx, reread, "update-index", "-z", "--add", "--remove", "--replace", "--force-write-index", "--stdin")
	if err != nil {
		return "", unreadable(err)
	}
	return s.WriteTree(ctx)
}

func unreadable(err error) error {
	if strings.Contains(strings.ToLower(err.Error()), "permission denied") {
		return hint.With(err, "Make it readable, or list it in .gitignore.")
	}
	return err
}

// wanted returns the paths that belong in a snapshot if they exist: those that
// the work tree's own repository tracks, and the others that are not ignored.
func (s Store) wanted(ctx context.Context) (map[string]Entry, error) {
	tracked, err := s.tracked(ctx)
	if err != nil {
		return nil, err
	}
	// The second is what the sandbox has refused and set aside, which is no work.
	options := []string{"--exclude-standard", "--exclude=*.refused-??????"}
	for _, path := range s.Hidden {
		options = append(options, "--exclude="+pattern(path))
	}
	others, err := s.others(ctx, options...)
	wanted := make(map[string]Entry, len(tracked)+len(others))
	for _, e := range tracked {
		wanted[e.Path] = e
	}
	for _, path := range others {
		wanted[path] = Entry{}
	}
	return wanted, err
}

// tracked makes the scratch index a copy of the work tree's own, and lists it.
// Where that is damaged, or gone from a repository that Reeve made, the store's
// stands in, so that tracked files that are also ignored stay.
func (s Store) tracked(ctx context.Context) ([]Entry, error) {
	err := s.copyIndex(scratchIndex)
	if err == nil {
		if tracked, err := s.entriesOf(ctx, scratchIndex); !refused(err) {
			return tracked, err
		}
	}
	if errors.Is(err, fs.ErrNotExist) && !s.isCloned() {
		return nil, removeIfThere(s.path(scratchIndex))
	}
	if err := s.resetScratch(); err != nil {
		return nil, err
	}
	return s.entriesOf(ctx, scratchIndex)
}

// Untracked lists every file that the store's index lacks, ignored or not.
func (s Store) Untracked(ctx context.Context) ([]string, error) {
	if err := s.resetScratch(); err != nil {
		return nil, err
	}
	return s.others(ctx)
}

// others lists the files that the scratch index lacks. It enters nested
// repositories: a link to a commit that nobody else has would lose their files.
func (s Store) others(ctx context.Context, options ...string) ([]string, error) {
	for range maxNesting {
		paths, err := s.scratch().list(ctx, append([]string{"ls-files", "-z", "--others"}, options...)...)
		nested := slices.DeleteFunc(slices.Clone(paths), func(path string) bool { return !strings.HasSuffix(path, "/") })
		if err != nil || len(nested) == 0 {
			return paths, err
		}
		// Git walks into any folder that has an entry in the index.
		empty, err := s.bare().output(ctx, "hash-object", "--stdin")
		if err != nil {
			return nil, err
		}
		placeholders := make([]Entry, len(nested))
		for i, dir := range nested {
			placeholders[i] = Entry{dir + empty, "100644", empty}
		}
		if err := put(ctx, s.scratch(), placeholders); err != nil {
			return nil, err
		}
	}
	return nil, fmt.Errorf("%s holds repositories nested more than %d deep", s.WorkTree, maxNesting)
}

func (s Store) scratch() runner { return s.work().with("GIT_INDEX_FILE=" + s.path(scratchIndex)) }

func (s Store) resetScratch() error {
	return errors.Join(removeIfThere(s.path(scratchIndex)), ignoreAbsent(copyFile(s.path("index"), s.path(scratchIndex))))
}

// freshness says, for each path in the store's index, whether its file is
// known to be unchanged.
func (s Store) freshness(ctx context.Context) (map[string]bool, error) {
	indexed, err := s.Entries(ctx)
	if err != nil {
		return nil, err
	}
	stale, err := s.work().list(ctx, "diff-files", "-z", "--name-only", "--ignore-submodules=dirty")
	fresh := make(map[string]bool, len(indexed))
	for _, e := range indexed {
		fresh[e.Path] = true
	}
	for _, path := range stale {
		fresh[path] = false
	}
	return fresh, err
}

// reconcile returns what brings the index up to date: entries to set or remove
// directly, and paths to read again.
func (s Store) reconcile(wanted map[string]Entry, fresh, skip map[string]bool) (direct []Entry, reread []string, err error) {
	for path := range fresh {
		if _, ok := wanted[path]; !ok && !skip[path] {
			direct = append(direct, Entry{Path: path})
		}
	}
	known := map[string]fs.FileMode{".": fs.ModeDir}
	for path, entry := range wanted {
		if fresh[path] || skip[path] || !filepath.IsLocal(path) {
			continue
		}
		kind, err := s.kindAt(path, known)
		_, indexed := fresh[path]
		switch {
		case err != nil:
			return nil, nil, err
		case kind.IsRegular() || kind == fs.ModeSymlink:
			reread = append(reread, path)
		case kind.IsDir() && entry.IsSubmodule():
			direct, reread = append(direct, entry), append(reread, path)
		case indexed:
			direct = append(direct, Entry{Path: path})
		}
	}
	slices.Sort(reread)
	return direct, reread, nil
}

// kindAt returns the type of the file at path, or ModeIrregular if there is
// none as git sees it, which follows no link on the way.
func (s Store) kindAt(path string, known map[string]fs.FileMode) (fs.FileMode, error) {
	if kind, ok := known[path]; ok {
		return kind, nil
	}
	if parent, err := s.kindAt(filepath.Dir(path), known); err != nil || !parent.IsDir() {
		return fs.ModeIrregular, err
	}
	info, err := os.Lstat(filepath.Join(s.WorkTree, path))
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
		return fs.ModeIrregular, nil
	} else if err != nil {
		return 0, err
	}
	known[path] = info.Mode().Type()
	return known[path], nil
}
