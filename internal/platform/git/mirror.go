package git

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// A mirror is a folder of git objects that holds all of one source's, and all
// that Reeve makes from them. Files are only ever added to it, each in one
// step and under the hash of its content, so processes share it with no lock,
// and neither a kill nor the person's `git gc` can take anything from it.

const (
	maxAlternateDepth = 5 // git's own bound
	maxMirrorPasses   = 5
)

// Name is the same for all worktrees of a repository, and fit to name a folder.
func (s Source) Name() string { return filepath.Base(filepath.Dir(s.mirrorIn(""))) }

// mirrorIn returns the source's mirror among those in dir.
func (s Source) mirrorIn(dir string) string {
	origin := s.root
	if s.IsRepository() && !s.shadowed {
		origin = s.common
	}
	sum := sha256.Sum256([]byte(s.format + origin))
	return filepath.Join(dir, fmt.Sprintf("%x", sum[:8]), "objects")
}

// whole lists the last few commits that a mirror is known to have with all their
// history. That their own objects are there says less, as a pass can be cut short.
func whole(mirror string) []string {
	return strings.Fields(readText(filepath.Join(filepath.Dir(mirror), "whole")))
}

// noteWhole adds to that list. A note that is lost costs one more pass.
func noteWhole(mirror string, commits ...string) error {
	const few = 128
	all := slices.Concat(commits, whole(mirror))
	return replaceFile(filepath.Join(filepath.Dir(mirror), "whole"), []byte(strings.Join(all[:min(len(all), few)], "\n")), 0o600)
}

// mirrorUpTo is mirrorTo, unless the mirror is known to have some commits of the source.
func (s Source) mirrorUpTo(ctx context.Context, mirror string, commits []string) error {
	known := whole(mirror)
	if !slices.ContainsFunc(commits, func(commit string) bool { return commit != "" && !slices.Contains(known, commit) }) {
		return nil
	}
	if err := s.mirrorTo(ctx, mirror); err != nil {
		return err
	}
	return noteWhole(mirror, commits...)
}

// mirrorTo adds the objects that the mirror lacks.
func (s Source) mirrorTo(ctx context.Context, mirror string) (err error) {
	if !s.IsRepository() || s.shadowed {
		return nil
	}
	// A file that vanishes was repacked meanwhile, and the next pass finds its pack.
	for range maxMirrorPasses {
		if err = mirrorObjects(ctx, filepath.Join(s.common, "objects"), mirror, maxAlternateDepth); !errors.Is(err, fs.ErrNotExist) {
			break
		}
	}
	if err != nil {
		return fmt.Errorf("mirror %s: %w", s.root, err)
	}
	return nil
}

func mirrorObjects(ctx context.Context, from, to string, depth int) error {
	folders, err := os.ReadDir(from)
	if err != nil {
		return err
	}
	// In the order of their names, packs come last, so they hold any loose
	// object that was packed during the walk.
	for _, folder := range folders {
		if name := folder.Name(); len(name) == 2 || name == "pack" {
			if err := errors.Join(ctx.Err(), mirrorFolder(filepath.Join(from, name), filepath.Join(to, name))); err != nil {
				return err
			}
		}
	}
	for line := range strings.SplitSeq(readText(filepath.Join(from, "info", "alternates")), "\n") {
		alternate := resolve(from, line)
		if _, err := os.Stat(alternate); line == "" || err != nil || depth == 0 {
			continue
		}
		if err := mirrorObjects(ctx, alternate, to, depth-1); err != nil {
			return err
		}
	}
	return nil
}

func mirrorFolder(from, to string) error {
	files, err := os.ReadDir(from)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(to, 0o700); err != nil {
		return err
	}
	for _, file := range files {
		var names []string
		if pack, ok := strings.CutSuffix(file.Name(), ".idx"); ok && pack[0] != '.' && !strings.HasPrefix(pack, "tmp_") {
			// Git takes a pack to be there once its index is.
			names = []string{pack + ".pack", pack + ".idx"}
			if _, err := os.Stat(filepath.Join(from, names[0])); err != nil {
				continue
			}
		} else if isID(filepath.Base(from) + file.Name()) {
			names = []string{file.Name()}
		}
		for _, name := range names {
			if err := share(filepath.Join(from, name), filepath.Join(to, name)); err != nil {
				return err
			}
		}
	}
	return nil
}

// share links a file, or copies it where that can't be done.
func share(from, to string) error {
	if _, err := os.Lstat(to); err == nil {
		return nil
	}
	if info, err := os.Lstat(from); err == nil && info.Mode().IsRegular() && os.Link(from, to) == nil {
		return nil
	}
	return copyFile(from, to)
}
