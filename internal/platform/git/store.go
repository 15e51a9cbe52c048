package git

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

// A Store is a git directory of Reeve's own, with a private index, laid over a
// work tree. Its objects are in the source's mirror. One process uses it at a time.
type Store struct {
	Dir      string
	WorkTree string
	// Hidden lists paths in the work tree that are treated as ignored.
	Hidden []string
}

// Exists reports whether the store has been made.
func (s Store) Exists() bool {
	_, err := os.Stat(s.path("HEAD"))
	return err == nil
}

// Create makes the store, or makes it anew, and brings the source's mirror in
// the folder mirrors up to date. If the work tree is the source's own, the
// store starts from what the person's index knows, and so need not read every file.
// If commits are given, the store needs no more than those, and the tags.
func (s Store) Create(ctx context.Context, source Source, mirrors string, commits ...string) error {
	inPlace, mirror := s.WorkTree == source.root, source.mirrorIn(mirrors)
	if err := errors.Join(removeIfThere(s.path("HEAD")), os.RemoveAll(s.Dir)); err != nil {
		return err
	}
	config := formatSection(source.format) + storeConfig
	if !inPlace {
		config += source.lfs()
	}
	err := errors.Join(
		os.MkdirAll(s.path("refs"), 0o700),
		os.MkdirAll(s.path("info"), 0o700),
		os.MkdirAll(filepath.Join(mirror, "pack"), 0o700),
		os.Symlink(mirror, s.path("objects")),
		os.WriteFile(s.path("conventions"), []byte(formatSection(source.format)+"[core]\n"+source.conventions(inPlace)), 0o600),
		os.WriteFile(s.path("config"), []byte(config), 0o600),
	)
	if err == nil && source.IsRepository() {
		err = s.takeFrom(ctx, source, inPlace)
	}
	// The objects come last, so that they hold all that the rest refers to.
	if err == nil && len(commits) == 0 {
		err = source.mirrorTo(ctx, mirror)
	} else if err == nil {
		// One name stands for all the tags, and for where a shallow history ends.
		rest := sha256.Sum256([]byte(readText(s.path("tags")) + readText(s.path("shallow"))))
		err = source.mirrorUpTo(ctx, mirror, append(commits, fmt.Sprintf("%x", rest)))
	}
	if err == nil {
		err = os.WriteFile(s.path("HEAD.new"), []byte("ref: refs/heads/none\n"), 0o600)
	}
	if err != nil {
		return err
	}
	return os.Rename(s.path("HEAD.new"), s.path("HEAD"))
}

// Refresh sees to it that the store has some commits of the source, with their history.
func (s Store) Refresh(ctx context.Context, source Source, commits ...string) error {
	mirror, err := os.Readlink(s.path("objects"))
	if err != nil {
		return err
	}
	if shallow := readText(filepath.Join(source.common, "shallow")); shallow != readText(s.path("shallow")) {
		if err := errors.Join(source.mirrorTo(ctx, mirror), removeIfThere(s.path("shallow"))); err != nil || shallow == "" {
			return err
		}
		return replaceFile(s.path("shallow"), []byte(shallow+"\n"), 0o600)
	}
	return source.mirrorUpTo(ctx, mirror, commits)
}

const storeConfig = `[include]
	path = conventions
[core]
	bare = true
	safecrlf = false
	splitIndex = false
	untrackedCache = false
	commitGraph = false
[checkout]
	workers = 0
`

func formatSection(format string) string {
	if format == "sha1" {
		return "[core]\n\trepositoryformatversion = 0\n"
	}
	return "[core]\n\trepositoryformatversion = 1\n[extensions]\n\tobjectformat = " + format + "\n"
}

// takeFrom notes what a repository has beside its objects.
func (s Store) takeFrom(ctx context.Context, source Source, inPlace bool) error {
	for _, name := range []string{"info/exclude", "info/attributes"} {
		if err := os.Symlink(filepath.Join(source.common, name), s.path(name)); err != nil {
			return err
		}
	}
	if inPlace {
		return ignoreAbsent(s.copyIndex("index"))
	}
	attributes, _ := source.convention("attributesfile")
	if err := os.Symlink(cmp.Or(attributes, os.DevNull), s.path("attributes")); err != nil {
		return err
	}
	// Builds often take their version from `git describe`.
	tags, err := source.tags(ctx)
	if err == nil && tags != "" {
		err = os.WriteFile(s.path("tags"), []byte(tags+"\n"), 0o600)
	}
	return errors.Join(err, ignoreAbsent(copyFile(filepath.Join(source.common, "shallow"), s.path("shallow"))))
}

// copyIndex copies the index of the work tree's own repository into the store.
func (s Store) copyIndex(name string) error {
	dir := gitDirOf(s.WorkTree)
	if dir == "" {
		return os.ErrNotExist
	}
	if err := copyFile(filepath.Join(dir, "index"), s.path(name)); err != nil {
		return err
	}
	files, err := os.ReadDir(dir)
	for _, file := range files {
		if strings.HasPrefix(file.Name(), "sharedindex.") {
			err = errors.Join(err, ignoreAbsent(copyFile(filepath.Join(dir, file.Name()), s.path(file.Name()))))
		}
	}
	return err
}

// Unlock removes the lock files that a killed process left in the store.
func (s Store) Unlock() error {
	return errors.Join(removeIfThere(s.path("index.lock")), removeIfThere(s.path(scratchIndex+".lock")))
}

func (s Store) path(name string) string { return filepath.Join(s.Dir, name) }

// bare runs git on the store alone. With the person's own settings out of
// reach too, no filter but LFS is defined for an attributes file to call on.
func (s Store) bare() runner {
	env := environment(func(name string) bool { return strings.HasPrefix(name, "GIT_") || name == "XDG_CONFIG_HOME" })
	return runner{s.Dir, env}.with("GIT_DIR="+s.Dir, "HOME="+s.Dir, "GIT_CONFIG_NOSYSTEM=1")
}

// work runs git on the store and its work tree.
func (s Store) work() runner {
	git := s.bare().with("GIT_WORK_TREE=" + s.WorkTree)
	git.dir = s.WorkTree
	return git
}

func checkIDs(ids ...string) error {
	for _, id := range ids {
		if !isID(id) {
			return fmt.Errorf("%q is not the id of a git object", id)
		}
	}
	return nil
}
