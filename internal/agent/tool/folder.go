package tool

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// maxFile is the size of the largest file that is held in memory whole, as
	// it must be to be edited, replaced or hashed.
	maxFile = 32 << 20
	// fileTime bounds reading one file, and one search.
	fileTime = 20 * time.Second
)

var (
	errFolder  = errors.New("it is a folder")
	errSpecial = errors.New("it is a pipe, socket or device, not a file")
	errLink    = errors.New("a symbolic link was put in its path after the call was checked; try again")
	errTooBig  = errors.New("it is over 32 MiB, too large for this tool; use bash")
)

// A folder is an open directory. Nothing that is opened through it follows a
// link, so the path that the gate judged is the path that is touched.
type folder int

// openFolder walks down a real path, and with create makes what is missing.
func openFolder(path string, create bool) (folder, error) {
	dir, err := folder(unix.AT_FDCWD).enter("/")
	for name := range strings.SplitSeq(path, "/") {
		if err != nil || name == "" {
			continue
		}
		parent := dir
		if dir, err = parent.enter(name); create && errors.Is(err, unix.ENOENT) {
			if err = unix.Mkdirat(int(parent), name, 0o777); err == nil || errors.Is(err, unix.EEXIST) {
				dir, err = parent.enter(name)
			}
		}
		parent.close()
	}
	return dir, err
}

func (d folder) enter(name string) (folder, error) {
	fd, err := d.openFD(name, traverseOnly|unix.O_DIRECTORY, 0)
	return folder(fd), err
}

func (d folder) close() { _ = unix.Close(int(d)) } // Closing a directory loses nothing.

func (d folder) openFD(name string, flags int, mode uint32) (int, error) {
	for {
		fd, err := unix.Openat(int(d), name, flags|unix.O_NOFOLLOW|unix.O_CLOEXEC, mode)
		switch {
		case errors.Is(err, unix.EINTR):
			continue
		case errors.Is(err, unix.ELOOP), errors.Is(err, unix.ENOTDIR) && d.kind(name) == unix.S_IFLNK:
			return -1, errLink
		}
		return fd, err
	}
}

// kind returns the type of an entry, as an S_IF constant, or 0 if there is none.
func (d folder) kind(name string) uint32 {
	var st unix.Stat_t
	if unix.Fstatat(int(d), name, &st, unix.AT_SYMLINK_NOFOLLOW) != nil {
		return 0
	}
	return uint32(st.Mode) & unix.S_IFMT //nolint:unconvert // It is 16 bits on macOS.
}

// A file is an open regular file, as it was when opened.
type file struct {
	*os.File
	stat unix.Stat_t
}

// open opens a regular file. It looks first, since opening a device can have
// effects of its own, and opening a pipe wakes its writer.
func (d folder) open(name string, flags int) (*file, error) {
	switch d.kind(name) {
	case unix.S_IFDIR:
		return nil, errFolder
	case unix.S_IFIFO, unix.S_IFSOCK, unix.S_IFCHR, unix.S_IFBLK:
		return nil, errSpecial
	}
	return d.openListed(name, flags)
}

// openListed is open for a name that was just seen to be a regular file's.
func (d folder) openListed(name string, flags int) (*file, error) {
	fd, err := d.openFD(name, flags|unix.O_NONBLOCK|unix.O_NOCTTY, 0o666)
	if err != nil {
		return nil, err
	}
	f := &file{File: os.NewFile(uintptr(fd), name)}
	if unix.Fstat(fd, &f.stat) != nil || f.stat.Mode&unix.S_IFMT != unix.S_IFREG {
		f.close()
		return nil, errSpecial
	}
	// Only the few files that can block, under /proc and /sys, take a deadline.
	_ = f.SetReadDeadline(time.Now().Add(fileTime))
	return f, nil
}

// entries lists at most limit of the folder's entries, sorted by name.
func (d folder) entries(limit int) ([]fs.DirEntry, error) {
	fd, err := d.openFD(".", unix.O_RDONLY|unix.O_DIRECTORY, 0)
	if err != nil {
		return nil, err
	}
	f := os.NewFile(uintptr(fd), ".")
	entries, err := f.ReadDir(limit)
	if errors.Is(err, io.EOF) {
		err = nil
	}
	slices.SortFunc(entries, func(a, b fs.DirEntry) int { return strings.Compare(a.Name(), b.Name()) })
	return entries, errors.Join(err, f.Close())
}

// openFile opens the regular file at a real path, to read.
func openFile(path string) (*file, error) {
	dir, err := openFolder(filepath.Dir(path), false)
	if err != nil {
		return nil, err
	}
	defer dir.close()
	return dir.open(filepath.Base(path), unix.O_RDONLY)
}

// close is for a file that was only read, or has been synced.
func (f *file) close() { _ = f.Close() }

// content reads the whole file, unless it is over maxFile.
func (f *file) content() ([]byte, error) {
	if f.stat.Size > maxFile {
		return nil, errTooBig
	}
	buf := bytes.NewBuffer(make([]byte, 0, f.stat.Size+bytes.MinRead))
	if _, err := buf.ReadFrom(io.LimitReader(f, maxFile+1)); err != nil {
		return nil, err
	}
	if buf.Len() > maxFile {
		return nil, errTooBig
	}
	return buf.Bytes(), nil
}

func hash(content []byte) string {
	sum := sha256.Sum256(content)
	return hex.EncodeToString(sum[:16])
}

// sawContent is the State of an agent that knows what a file holds.
func sawContent(path string, content []byte) State {
	return State{Seen: map[string]string{path: hash(content)}}
}
