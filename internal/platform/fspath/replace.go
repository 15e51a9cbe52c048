package fspath

import (
	"cmp"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
)

// Partial begins the name of a file that is being written, and that a crash may leave behind.
const Partial = ".partial-"

// Replace leaves at path the old content or all of the new, even through a power cut, and whoever else
// is doing the same. It makes the folder, private, if there is none. A link at path is replaced, not followed.
func Replace(path string, mode fs.FileMode, content io.Reader) error {
	if err := replace(path, mode, content, (*os.File).Sync); err != nil {
		return err
	}
	return SyncDir(filepath.Dir(path))
}

// ReplaceUnsynced does not wait for the disk, so it is for what can be made again after a power cut.
func ReplaceUnsynced(path string, mode fs.FileMode, content io.Reader) error {
	return replace(path, mode, content, func(*os.File) error { return nil })
}

func replace(path string, mode fs.FileMode, content io.Reader, sync func(*os.File) error) error {
	dir := filepath.Dir(path)
	f, err := os.CreateTemp(dir, Partial)
	if errors.Is(err, fs.ErrNotExist) {
		if err = os.MkdirAll(dir, 0o700); err == nil {
			f, err = os.CreateTemp(dir, Partial)
		}
	}
	if err != nil {
		return err
	}
	_, err = io.Copy(f, content)
	if err = cmp.Or(err, f.Chmod(mode), sync(f), f.Close()); err == nil {
		err = os.Rename(f.Name(), path)
	}
	if err != nil {
		_ = os.Remove(f.Name())
	}
	return err
}

// SyncDir makes the names in a folder outlast a power cut.
func SyncDir(dir string) error {
	f, err := os.Open(dir)
	if err != nil {
		return err
	}
	return errors.Join(f.Sync(), f.Close())
}
