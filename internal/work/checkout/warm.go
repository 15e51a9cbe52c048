package checkout

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"reeve/internal/platform/fspath"
)

// The seed is the build cache that checks of the base itself have left. Later
// copies start from a copy of it, so no code of an agent's ever writes it.
const (
	seedDir = "seed"
	maxSeed = 4 << 30 // bytes
)

// Warm fills the copy's cache from the checkout's seed, if it has one.
func (cp *Copy) Warm(ctx context.Context) error {
	seed := filepath.Join(cp.of.dir, seedDir)
	if !fspath.IsDir(seed) {
		return nil
	}
	err := filepath.WalkDir(seed, func(path string, entry fs.DirEntry, err error) error {
		if err = errors.Join(err, ctx.Err()); err != nil {
			return err
		}
		return duplicate(path, cp.Cache+path[len(seed):], entry)
	})
	if err != nil && ctx.Err() == nil {
		// Half a cache can break a build, and none only slows it.
		err = removeTree(cp.Cache)
	}
	return err
}

// KeepCache makes the copy's cache the seed. It is for a copy of the base alone,
// once its sandbox is closed.
func (cp *Copy) KeepCache() error {
	if size := openUp(cp.Cache); size == 0 || size > maxSeed {
		return nil
	}
	// The old one is moved to where the copy's removal takes it, so a seed is always whole.
	seed := filepath.Join(cp.of.dir, seedDir)
	err := os.Rename(seed, cp.site.path(seedDir))
	if err == nil || errors.Is(err, fs.ErrNotExist) {
		err = os.Rename(cp.Cache, seed)
	}
	if err != nil {
		return fmt.Errorf("keep the build cache: %w", err)
	}
	return nil
}

// duplicate copies a folder's name, a link or a regular file. A hard link would let writes through.
func duplicate(from, to string, entry fs.DirEntry) error {
	info, err := entry.Info()
	switch {
	case err != nil:
		return err
	case info.IsDir():
		return os.Mkdir(to, info.Mode().Perm())
	case info.Mode().Type() == fs.ModeSymlink:
		target, err := os.Readlink(from)
		if err != nil {
			return err
		}
		return os.Symlink(target, to)
	case !info.Mode().IsRegular():
		return nil
	}
	src, err := os.Open(from)
	if err != nil {
		return err
	}
	defer func() { _ = src.Close() }()
	dst, err := os.OpenFile(to, os.O_WRONLY|os.O_CREATE|os.O_EXCL, info.Mode().Perm())
	if err != nil {
		return err
	}
	_, err = io.Copy(dst, src)
	return errors.Join(err, dst.Close(), os.Chtimes(to, info.ModTime(), info.ModTime()))
}
