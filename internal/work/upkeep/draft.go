package upkeep

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"reeve/internal/platform/fspath"
	"reeve/internal/platform/hint"
)

const draftPrefix = ".draft-"

// A draft is a folder of the home in which a backup is made or unpacked. It is
// locked for as long as its process lives.
type draft struct {
	dir  string
	lock *os.File
}

func newDraft(parent string) (d draft, err error) {
	if d.dir, err = os.MkdirTemp(parent, draftPrefix); err != nil {
		return d, err
	}
	if d.lock, err = lockDraft(d.dir); err != nil {
		d.discard()
	}
	return d, err
}

func lockDraft(dir string) (*os.File, error) {
	lock, err := os.Open(dir)
	if err != nil {
		return nil, err
	}
	if err := syscall.Flock(int(lock.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); err != nil {
		return nil, errors.Join(err, lock.Close())
	}
	return lock, nil
}

// discard leaves what it can't remove to AbandonedDrafts.
func (d draft) discard() {
	_ = os.RemoveAll(d.dir)
	_ = d.lock.Close()
}

// AbandonedDrafts lists the folders in dir that a killed backup or restore has left.
func AbandonedDrafts(dir string) (paths []string, err error) {
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		// A new one may be about to be locked.
		if info, err := entry.Info(); err != nil || !entry.IsDir() || !strings.HasPrefix(entry.Name(), draftPrefix) || time.Since(info.ModTime()) < time.Minute {
			continue
		}
		if lock, err := lockDraft(filepath.Join(dir, entry.Name())); err == nil {
			paths, _ = append(paths, lock.Name()), lock.Close()
		}
	}
	return paths, err
}

// Save makes a private file that is whole or absent, whatever happens, and returns
// its size. It replaces one that is there only if told to.
func Save(path string, replace bool, write func(io.Writer) error) (size int64, err error) {
	taken := hint.With(hint.Conflict.Refusef("%s is there already", path), "Choose another name, or add --force to replace it.")
	switch info, err := os.Lstat(path); {
	case err == nil && !info.Mode().IsRegular():
		return 0, hint.With(hint.Invalidf("%s is not a plain file", path), "Choose another name.")
	case err == nil && !replace:
		return 0, taken
	}
	f, err := os.CreateTemp(filepath.Dir(path), ".reeve-partial-")
	if err != nil {
		return 0, hint.With(hint.Invalid(err), "Name a file in a folder that you can write.")
	}
	defer func() { _ = os.Remove(f.Name()) }()
	if err = write(f); err == nil {
		size, err = f.Seek(0, io.SeekCurrent)
	}
	if err := errors.Join(err, f.Sync(), f.Close()); err != nil {
		return 0, err
	}
	// Unlike a rename, a link replaces nothing. Not every file system has them.
	if replace || os.Link(f.Name(), path) != nil {
		if !replace && fspath.Exists(path) {
			return 0, taken
		}
		err = os.Rename(f.Name(), path)
	}
	return size, errors.Join(err, fspath.SyncDir(filepath.Dir(path)))
}

func ignoreAbsent(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}
