// Package fspath says where a path really leads and what it lies in. The rules,
// the sandbox and the file tools all ask here, so that they can't disagree. It also has the one way
// in which Reeve replaces a file of its own, and the one way in which it makes a temp folder.
package fspath

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

const (
	// MaxLength is the length in bytes of the longest path that the kernel takes.
	MaxLength = 4096
	maxLinks  = 40
)

// Within reports whether a clean path is folder or lies in it.
func Within(path, folder string) bool {
	rest, ok := strings.CutPrefix(path, folder)
	return ok && folder != "" && (rest == "" || rest[0] == '/' || folder == "/")
}

// Real follows the links in an absolute path, which need not exist: a dangling
// link leads to the file that writing to it would create. Links that loop stay.
func Real(path string) string { return RealFrom("/", path) }

// RealFrom is Real that saves looking at known, a real folder that path may
// start with.
func RealFrom(known, path string) string {
	if len(path) > MaxLength {
		return filepath.Clean(path)
	}
	if !Within(path, known) {
		known = "/"
	}
	resolved, rest := known, strings.TrimPrefix(path, known)
	// Nothing beneath what is missing is a link.
	missing := ""
	for links := 0; rest != ""; {
		var name string
		name, rest, _ = strings.Cut(rest, "/")
		next := filepath.Join(resolved, name)
		if name == "" || name == "." || name == ".." || links == maxLinks || Within(next, missing) {
			resolved = next
		} else if target, err := os.Readlink(next); err != nil {
			if resolved = next; errors.Is(err, fs.ErrNotExist) {
				missing = next
			}
		} else if links, rest = links+1, target+"/"+rest; filepath.IsAbs(target) {
			resolved = "/"
		}
	}
	return resolved
}

// Exists reports whether there is anything at path, be it a broken link.
func Exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// IsDir reports whether path leads to a folder.
func IsDir(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

// Size returns the bytes of the files under a path, as far as they can be read.
func Size(path string) (bytes int64) {
	_ = filepath.WalkDir(path, func(_ string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			if info, err := entry.Info(); err == nil {
				bytes += info.Size()
			}
		}
		return nil
	})
	return bytes
}
