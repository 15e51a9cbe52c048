package git

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"reeve/internal/platform/fspath"
)

// maxText bounds git's own text files, the largest of which is packed-refs.
const maxText = 64 << 20

// openRegular opens a file without waiting on what may be a FIFO.
func openRegular(path string) (*os.File, fs.FileInfo, error) {
	f, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, nil, err
	}
	info, err := f.Stat()
	if err != nil || !info.Mode().IsRegular() {
		return nil, nil, errors.Join(fmt.Errorf("%s is not a regular file", path), f.Close())
	}
	return f, info, nil
}

// readText returns one of git's optional files, or "" if it can't be read.
func readText(path string) string {
	f, _, err := openRegular(path)
	if err != nil {
		return ""
	}
	defer func() { _ = f.Close() }()
	data, _ := io.ReadAll(io.LimitReader(f, maxText))
	return strings.TrimRight(string(data), "\r\n")
}

// copyFile puts a copy of from at to, whole or not at all. It keeps the time of
// the last change, by which git knows which entries of an index to distrust.
func copyFile(from, to string) error {
	src, info, err := openRegular(from)
	if err != nil {
		return err
	}
	defer func() { _ = src.Close() }()
	dst, err := os.CreateTemp(filepath.Dir(to), "tmp_")
	if err != nil {
		return err
	}
	_, err = io.CopyN(dst, src, info.Size())
	if err = errors.Join(err, dst.Close(), os.Chtimes(dst.Name(), time.Time{}, info.ModTime())); err != nil {
		return errors.Join(err, os.Remove(dst.Name()))
	}
	return os.Rename(dst.Name(), to)
}

func removeIfThere(path string) error { return ignoreAbsent(os.Remove(path)) }

func ignoreAbsent(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

// quoted writes s as git reads it in a config file or a list of alternates.
func quoted(s string) string {
	return `"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`).Replace(s) + `"`
}

// pattern returns the ignore rule that matches one path and no other.
func pattern(path string) string {
	return "/" + strings.NewReplacer(`\`, `\\`, "*", `\*`, "?", `\?`, "[", `\[`, " ", `\ `, "\n", "?", "\r", "?").Replace(path)
}

func isID(s string) bool {
	return (len(s) == 40 || len(s) == 64) && strings.Trim(s, "0123456789abcdef") == ""
}

// replaceFile does not wait for the disk, as git does not for its loose objects.
func replaceFile(path string, data []byte, mode fs.FileMode) error {
	return fspath.ReplaceUnsynced(path, mode, bytes.NewReader(data))
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}
