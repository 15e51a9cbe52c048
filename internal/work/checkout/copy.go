package checkout

import (
	"context"
	"crypto/sha256"
	"errors"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
)

const maxMissing = 20

// A copier brings files from the person's repository to the checkout. Both are
// opened as roots, so that no link leads out of either. One that only finds has no checkout.
type copier struct {
	from, to *os.Root
	own      []string               // Reeve's data, if it lies in the repository
	found    map[string]fs.FileMode // the type that each path is copied as
	missing  []string
}

// copyIn copies the files, folders and globs that patterns name. It returns how
// many files they cover, and what it could not find.
func (c *Checkout) copyIn(ctx context.Context, patterns []string) (count int, missing []string, err error) {
	cp := copier{own: ownPaths(c.plan.Source, c.dataDir), found: map[string]fs.FileMode{}}
	if cp.from, err = os.OpenRoot(c.plan.Source); err != nil {
		return 0, nil, err
	}
	defer func() { _ = cp.from.Close() }()
	if cp.to, err = os.OpenRoot(c.plan.Root); err != nil {
		return 0, nil, err
	}
	defer func() { _ = cp.to.Close() }()

	for _, pattern := range patterns {
		if err := cp.find(ctx, pattern); err != nil {
			return 0, nil, err
		}
	}
	// A tracked file that a listed folder happens to hold is no copy, and the
	// agent's changes to it count.
	paths := slices.DeleteFunc(slices.Sorted(maps.Keys(cp.found)), cp.alreadyThere)
	if _, err := c.addForeign(paths); err != nil {
		return 0, nil, err
	}
	for _, path := range paths {
		if err := errors.Join(ctx.Err(), cp.copy(path)); err != nil {
			return 0, nil, err
		}
	}
	return len(cp.found), cp.missing[:min(len(cp.missing), maxMissing)], nil
}

func (cp *copier) find(ctx context.Context, pattern string) error {
	matches := []string{filepath.Clean(pattern)}
	if _, err := cp.from.Lstat(matches[0]); err != nil {
		// A pattern that is malformed or leaves the repository matches nothing.
		matches, _ = doublestar.Glob(cp.from.FS(), matches[0], doublestar.WithNoFollow())
	}
	if matches = slices.DeleteFunc(matches, cp.barred); len(matches) == 0 {
		cp.missing = append(cp.missing, pattern)
	}
	for _, match := range matches {
		// The walk follows its starting point if that is a link, and no other.
		err := fs.WalkDir(cp.from.FS(), match, func(path string, entry fs.DirEntry, err error) error {
			switch {
			case cp.barred(path) && entry != nil && entry.IsDir():
				return fs.SkipDir
			case cp.barred(path), err == nil && entry.IsDir():
			case err == nil && cp.copyable(path, entry.Type()):
				cp.found[path] = entry.Type()
			default:
				cp.missing = append(cp.missing, path)
			}
			return ctx.Err()
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (cp *copier) barred(path string) bool {
	return within(path, cp.own) || slices.Contains(strings.Split(strings.ToLower(path), "/"), ".git")
}

// copyable reports a regular file, or a link that stays inside the repository,
// whose place in the checkout lies behind no link.
func (cp *copier) copyable(path string, kind fs.FileMode) bool {
	for dir := filepath.Dir(path); cp.to != nil && dir != "."; dir = filepath.Dir(dir) {
		if info, err := cp.to.Lstat(dir); !errors.Is(err, fs.ErrNotExist) && (err != nil || !info.IsDir()) {
			return false
		}
	}
	if kind == fs.ModeSymlink {
		_, err := cp.from.Stat(path)
		return err == nil
	}
	return kind.IsRegular()
}

func (cp *copier) alreadyThere(path string) bool {
	there, err := cp.to.Lstat(path)
	if err != nil || there.Mode().Type() != cp.found[path] {
		return false
	}
	ours := fingerprint(cp.to, path, cp.found[path])
	return ours != "" && ours == fingerprint(cp.from, path, cp.found[path])
}

// fingerprint returns a link's target or a file's hash, or "" if it can't be read.
func fingerprint(root *os.Root, path string, kind fs.FileMode) string {
	if kind == fs.ModeSymlink {
		target, _ := root.Readlink(path)
		return target
	}
	f, err := root.Open(path)
	if err != nil {
		return ""
	}
	defer func() { _ = f.Close() }()
	sum := sha256.New()
	if _, err := io.Copy(sum, f); err != nil {
		return ""
	}
	return string(sum.Sum(nil))
}

func (cp *copier) copy(path string) error {
	if err := errors.Join(cp.to.MkdirAll(filepath.Dir(path), 0o777), cp.to.RemoveAll(path)); err != nil {
		return err
	}
	if cp.found[path] == fs.ModeSymlink {
		target, err := cp.from.Readlink(path)
		if err != nil {
			return err
		}
		return cp.to.Symlink(target, path)
	}
	src, err := cp.from.Open(path)
	if err != nil {
		return err
	}
	defer func() { _ = src.Close() }()
	info, err := src.Stat()
	if err != nil {
		return err
	}
	dst, err := cp.to.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, info.Mode().Perm())
	if err != nil {
		return err
	}
	_, err = io.Copy(dst, src)
	return errors.Join(err, dst.Close())
}
