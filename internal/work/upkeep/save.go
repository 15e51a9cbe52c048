package upkeep

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"reeve/internal/platform/fspath"
	"reeve/internal/platform/hint"
)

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
