package checkout

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"reeve/internal/platform/fspath"
)

const (
	// copiesDir is the folder of the data folder that holds clean copies.
	copiesDir = "copies"
	// maxClaims bounds the names that one clean copy tries.
	maxClaims = 64
)

// A site is the folder of one clean copy. It is locked while in use, so one
// that is not locked was left by a process that died.
type site struct{ lock *os.File }

// claimSite clears away the dead sites in dir, and makes an empty one. A
// checkout's copies have one path if they can, as build caches go by paths.
func claimSite(dir, id string) (*site, error) {
	sweepSites(dir)
	err := os.MkdirAll(dir, 0o700)
	for n := range maxClaims {
		path := filepath.Join(dir, fmt.Sprint(id, ".", n))
		if err = os.Mkdir(path, 0o700); err != nil {
			continue
		}
		// Another process may take it for a dead one before it is locked.
		var s *site
		if s, err = lockSite(path); err == nil {
			return s, nil
		}
	}
	return nil, err
}

func sweepSites(dir string) {
	left, _ := os.ReadDir(dir) // It may not be there yet.
	for _, entry := range left {
		if dead, err := lockSite(filepath.Join(dir, entry.Name())); err == nil {
			_ = dead.release() // What can't be removed is not used again either.
		}
	}
}

func lockSite(path string) (*site, error) {
	lock, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	if err = syscall.Flock(int(lock.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); err == nil {
		held, errHeld := lock.Stat()
		there, errThere := os.Lstat(path)
		if errHeld == nil && errThere == nil && os.SameFile(held, there) {
			return &site{lock}, nil
		}
		err = fmt.Errorf("%s was removed", path)
	}
	return nil, errors.Join(err, lock.Close())
}

func (s *site) path(names ...string) string {
	return filepath.Join(s.lock.Name(), filepath.Join(names...))
}

func (s *site) release() error { return errors.Join(removeTree(s.lock.Name()), s.lock.Close()) }

// removeTree removes a folder even if it holds read-only ones, as Go's module cache does.
func removeTree(dir string) error {
	if !fspath.Exists(dir) || os.RemoveAll(dir) == nil {
		return nil
	}
	openUp(dir)
	return os.RemoveAll(dir)
}

// openUp makes the folders in dir writable, and returns the size of its files.
func openUp(dir string) (size int64) {
	_ = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return nil //nolint:nilerr // Whatever reads or removes the folder next reports it.
		}
		if info, err := entry.Info(); err == nil && info.Mode().IsRegular() {
			size += info.Size()
		} else if err == nil && info.IsDir() && info.Mode()&0o700 != 0o700 {
			_ = os.Chmod(path, 0o700)
		}
		return nil
	})
	return size
}
