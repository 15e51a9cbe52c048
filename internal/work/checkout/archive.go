package checkout

import (
	"archive/tar"
	"compress/gzip"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
)

// savedDir is the folder of the data folder for archives. Reeve never deletes one.
const savedDir = "saved"

// archive writes files and folders that lie in top to a new .tar.gz, and returns its
// path once that is on disk. With no paths it makes none.
func archive(ctx context.Context, dataDir, top string, paths []string) (_ string, err error) {
	if len(paths) == 0 {
		return "", nil
	}
	dir := filepath.Join(dataDir, savedDir)
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return "", err
	}
	file, err := os.CreateTemp(dir, filepath.Base(top)+"-*.tar.gz")
	if err != nil {
		return "", err
	}
	packed := gzip.NewWriter(file)
	w := tar.NewWriter(packed)
	for i := 0; i < len(paths) && err == nil; i++ {
		err = filepath.WalkDir(filepath.Clean(paths[i]), func(path string, entry fs.DirEntry, err error) error {
			if err = errors.Join(err, ctx.Err()); err != nil {
				return err
			}
			return addFile(w, path, path[len(filepath.Dir(top))+1:], entry)
		})
	}
	if err = errors.Join(err, w.Close(), packed.Close(), file.Sync(), file.Close()); err != nil {
		return "", errors.Join(err, os.Remove(file.Name()))
	}
	return file.Name(), nil
}

// addFile follows no link, and passes over sockets, pipes and devices.
func addFile(w *tar.Writer, path, name string, entry fs.DirEntry) error {
	info, err := entry.Info()
	if err != nil || info.Mode().Type()&^(fs.ModeDir|fs.ModeSymlink) != 0 {
		return err
	}
	target, _ := os.Readlink(path) // Only a link has one.
	header, err := tar.FileInfoHeader(info, target)
	if err != nil {
		return err
	}
	header.Name = name
	if err := w.WriteHeader(header); err != nil || !info.Mode().IsRegular() {
		return err
	}
	content, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NOFOLLOW, 0)
	if err != nil {
		return err
	}
	_, err = io.Copy(w, content)
	return errors.Join(err, content.Close())
}
