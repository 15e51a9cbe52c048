// Package replica keeps a folder in step with a copy of it on another machine. Each side
// sends what has changed since it last sent or took a path. The original has the last word:
// it takes only what it admits, never by way of a link, and never over a change of its own.
package replica

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"strings"
	"syscall"
	"time"
)

const (
	// MaxEntries bounds the files, links and folders of a tree.
	MaxEntries = 1_000_000
	// MaxBytes bounds what one exchange carries.
	MaxBytes = 16 << 30
	maxPath  = 4096
	// partPrefix starts the name of a file that is still arriving.
	partPrefix = ".reeve-part-"
	// coarsestClock is how long after a file's change another can get the same time.
	coarsestClock = 2 * time.Second
)

// A Tree is one side's folder, with what the other side is known to have of it.
type Tree struct {
	// Dir is a real path.
	Dir string
	// Copy is set on the side that gives way.
	Copy bool
	// KnownOnly keeps what is new on this side to itself.
	KnownOnly bool
	// Shows and Admits say which paths, given in full, may be sent and changed. Nil is all.
	Shows  func(path string) bool
	Admits func(path string, mode fs.FileMode) bool
	// Outward and Inward, if set, rewrite the paths in links and in git's lists of alternates.
	Outward, Inward func(string) string

	known map[string]state
}

// A state is what both sides had at a path, and how that looked here.
type state struct {
	mode  fs.FileMode
	sum   [sha256.Size]byte
	stamp stamp
	// settled is set if any later change must alter the stamp.
	settled bool
}

// disputed is a state that no file has, so that the path is sent again, or its absence.
func disputed() state { return state{mode: fs.ModeIrregular} }

func (s state) same(other state) bool { return s.mode == other.mode && s.sum == other.sum }

type stamp struct {
	inode         uint64
	size, changed int64
}

// A sighting is what is needed of a path's fs.FileInfo, which is too large to hold a million of.
type sighting struct {
	mode     fs.FileMode
	stamp    stamp
	modified int64
}

func sightingOf(info fs.FileInfo) sighting {
	stat := info.Sys().(*syscall.Stat_t)
	return sighting{plain(info.Mode()), stamp{stat.Ino, info.Size(), changedAt(stat)}, info.ModTime().UnixNano()}
}

func (s sighting) state() state {
	return state{mode: s.mode, stamp: s.stamp, settled: time.Since(time.Unix(0, s.stamp.changed)) > coarsestClock}
}

// plain keeps of a mode what is carried. A folder always stays open to its owner.
func plain(mode fs.FileMode) fs.FileMode {
	switch mode.Type() {
	case 0:
		return mode.Perm() | 0o400
	case fs.ModeDir:
		return fs.ModeDir | mode.Perm() | 0o700
	case fs.ModeSymlink:
		return fs.ModeSymlink
	}
	return fs.ModeIrregular
}

// A change is one path's news. A file's content follows it. Names are bytes, because JSON
// would mend invalid UTF-8 in a string.
type change struct {
	// Path is empty after the last.
	Path     []byte      `json:",omitempty"`
	Gone     bool        `json:",omitempty"`
	Mode     fs.FileMode `json:",omitempty"`
	Modified int64       `json:",omitempty"`
	Target   []byte      `json:",omitempty"`
	// Sum stands in for the content, in a list.
	Sum []byte `json:",omitempty"`
}

func (t *Tree) open() (*os.Root, error) {
	if t.known == nil {
		t.known = map[string]state{}
	}
	return os.OpenRoot(t.Dir)
}

func (t *Tree) note(name string, s state) error {
	if t.known[name] = s; len(t.known) > MaxEntries {
		return t.errTooMany()
	}
	return nil
}

func (t *Tree) errTooMany() error {
	return fmt.Errorf("%s has more than the limit of %d files", t.Dir, MaxEntries)
}

func errTooLarge() error {
	return fmt.Errorf("the changes are larger than the limit of %d GiB", MaxBytes>>30)
}

// current returns the state of what was seen. It reads only what may have changed.
func (t *Tree) current(root *os.Root, name string, seen sighting) (state, error) {
	now, was := seen.state(), t.known[name]
	if was.settled && was.stamp == now.stamp && was.mode == now.mode {
		return was, nil
	}
	content, err := t.content(root, name, now.mode)
	if err != nil {
		return now, err
	}
	defer func() { _ = content.Close() }()
	hash := sha256.New()
	_, err = io.Copy(hash, content)
	hash.Sum(now.sum[:0])
	return now, err
}

// content opens a file's bytes or a link's target, as the other side has them.
func (t *Tree) content(root *os.Root, name string, mode fs.FileMode) (io.ReadCloser, error) {
	var words string
	switch {
	case mode == fs.ModeSymlink:
		target, err := root.Readlink(name)
		if words = target; err != nil {
			return nil, err
		}
	case mode.IsRegular():
		f, err := openRegular(root, name)
		if err != nil || !isAlternates(name) {
			return f, err
		}
		defer func() { _ = f.Close() }()
		list, err := io.ReadAll(io.LimitReader(f, 16*maxPath))
		if words = string(list); err != nil {
			return nil, err
		}
	}
	if t.Outward != nil {
		words = t.Outward(words)
	}
	return io.NopCloser(strings.NewReader(words)), nil
}

// openRegular refuses whatever has taken a file's place, since a link may lead to one that is not shown.
func openRegular(root *os.Root, name string) (io.ReadCloser, error) {
	f, err := root.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	opened, errOpened := f.Stat()
	named, errNamed := root.Lstat(name)
	if errOpened != nil || errNamed != nil || !opened.Mode().IsRegular() || !os.SameFile(opened, named) {
		return nil, errors.Join(fs.ErrNotExist, f.Close())
	}
	return f, nil
}

func isAlternates(name string) bool { return strings.HasSuffix(name, "/objects/info/alternates") }

func inGit(name string) bool { return strings.Contains("/"+strings.ToLower(name), "/.git/") }

func isAbsent(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR)
}

// nameOf returns a change's path, if it is one beneath the tree in its only spelling.
func nameOf(c change) (string, error) {
	name := string(c.Path)
	if len(name) > maxPath || name != path.Clean(name) || name == "." || name[0] == '/' || strings.HasPrefix(name+"/", "../") || strings.ContainsRune(name, 0) {
		return "", fmt.Errorf("the other side named %.200q, which is no path in the folder", name)
	}
	if !c.Gone && (c.Mode != plain(c.Mode) || c.Mode == fs.ModeIrregular) {
		return "", fmt.Errorf("the other side gave %.200q the mode %v", name, c.Mode)
	}
	return name, nil
}
