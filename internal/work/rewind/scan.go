package rewind

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"

	"reeve/internal/agent/tool"
	"reeve/internal/platform/text"
)

const (
	// maxFile is the size of the largest file in a snapshot.
	maxFile = 8 << 20
	// maxDepth is how many folders deep a snapshot goes.
	maxDepth = 100
	// scanners is how many folders are read at once, beside the first.
	scanners = 4
)

// limits bound a whole snapshot.
type limits struct{ entries, bytes int64 }

// A plain folder may be anything, such as a home, and so gets less room.
var repositoryLimits, folderLimits = limits{250_000, 2 << 30}, limits{25_000, 256 << 20}

// A node is an entry of a snapshot, with what tells whether it has changed.
type node struct {
	Name    string
	Version version
	// Stamp is zero for a file that is to be read again.
	Stamp stamp
	// Kids are sorted by name.
	Kids []node
}

type stamp struct {
	Size, Modified, Changed int64
	Inode                   uint64
}

func (n *node) kid(name string) *node {
	if i, ok := slices.BinarySearchFunc(n.Kids, name, func(k node, name string) int { return strings.Compare(k.Name, name) }); ok {
		return &n.Kids[i]
	}
	return &nothing
}

var nothing node

// unread reports a folder that has not been carried over from the last snapshot.
func (n *node) unread() bool { return n.Version.Mode.IsDir() && n.Version.ID == "" }

// carryOver gives a folder the entries that a scan has passed, as they last were.
func (n *node) carryOver(last *node, passed func(name string) bool) {
	for _, kid := range last.Kids {
		if passed(kid.Name) && !strings.HasPrefix(kid.Name, besideMark) {
			n.Kids = append(n.Kids, kid)
		}
	}
	n.sortKids()
}

func (n *node) sortKids() {
	slices.SortFunc(n.Kids, func(a, b node) int { return strings.Compare(a.Name, b.Name) })
}

// A scan looks at the names and dates of files, and reads none. What has changed gets no ID.
type scan struct {
	ctx   context.Context
	group errgroup.Group
	began time.Time
	limits
	// wanted reports a path that is taken though git ignores it.
	wanted func(path string) bool
	// own reports a path that is Reeve's.
	own func(path string) bool
	// only, if set, has all the paths to look at, with their folders. It is in lower case,
	// which some file systems can't tell from upper.
	only map[string]bool

	seenEntries, seenBytes atomic.Int64
}

// ignoring is git's view of a folder. It is worked out only if the folder has something new.
type ignoring func() (rules tool.Ignore, ignored bool)

func (around ignoring) within(path string) ignoring {
	return sync.OnceValues(func() (tool.Ignore, bool) {
		rules, ignored := around()
		return rules.Within(path), ignored || rules.Ignores(path, true)
	})
}

func (s *scan) root(path string, into, last *node) error {
	dir, err := os.Open(path)
	if err != nil {
		return err
	}
	into.Version.Mode = fs.ModeDir
	top := ignoring(func() (tool.Ignore, bool) { return tool.Ignore{}, false })
	return s.folder(dir, into, last, top.within(path), maxDepth)
}

// folder fills in a folder's entries, and closes it.
func (s *scan) folder(dir *os.File, into, last *node, git ignoring, depth int) error {
	defer func() { _ = dir.Close() }()
	names, err := dir.Readdirnames(int(s.entries) + 1)
	if err := s.count(int64(len(names)), 0); err != nil {
		return err
	}
	if err != nil && !errors.Is(err, io.EOF) {
		into.Version.Mode = leftOut
		return nil
	}
	slices.Sort(names)
	fd, size := int(dir.Fd()), int64(0)
	into.Kids = make([]node, 0, len(names))
	// A folder that the last snapshot lacks is read whole.
	narrow := s.only != nil && last.Version.listing() != ""
	passed := func(name string) bool { return narrow && !s.only[strings.ToLower(dir.Name()+"/"+name)] }
	for _, name := range names {
		if name == draftName || strings.EqualFold(name, ".git") || passed(name) {
			continue
		}
		if n, there := s.entry(fd, dir.Name(), name, last.kid(name), git); there {
			into.Kids, size = append(into.Kids, n), size+n.Stamp.Size
		}
	}
	if err := s.count(0, size); err != nil {
		return err
	}
	if narrow {
		into.carryOver(last, passed)
	}
	for i := range into.Kids {
		if kid := &into.Kids[i]; kid.unread() {
			if err := s.enter(fd, dir.Name()+"/"+kid.Name, kid, last.kid(kid.Name), git, depth); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *scan) enter(parent int, path string, into, last *node, git ignoring, depth int) error {
	if depth == 0 || s.own(path) {
		into.Version.Mode = leftOut
		return nil
	}
	fd, err := unix.Openat(parent, into.Name, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	if err != nil {
		into.Version.Mode = leftOut
		return nil //nolint:nilerr // The snapshot says that it lacks the folder.
	}
	read := func() error { return s.folder(os.NewFile(uintptr(fd), path), into, last, git.within(path), depth-1) }
	if s.group.TryGo(read) {
		return nil
	}
	return read()
}

func (s *scan) entry(fd int, dir, name string, last *node, git ignoring) (n node, there bool) {
	var st unix.Stat_t
	err := unix.Fstatat(fd, name, &st, unix.AT_SYMLINK_NOFOLLOW)
	n = node{Name: name, Version: version{Mode: modeOf(&st)}}
	if err != nil {
		return n, !errors.Is(err, fs.ErrNotExist)
	}
	// What a snapshot has had stays, so that a new ignore rule hides no change.
	if last.Version.ID == "" && n.Version.Mode != leftOut {
		path := dir + "/" + name
		if rules, ignored := git(); (ignored || rules.Ignores(path, n.Version.Mode.IsDir())) && !s.wanted(path) {
			n.Version.Mode = leftOut
		}
	}
	if n.Version.Mode != leftOut && !n.Version.Mode.IsDir() {
		n.Stamp = stamp{st.Size, st.Mtim.Nano(), st.Ctim.Nano(), st.Ino}
		if n.Stamp == last.Stamp && n.Version.Mode == last.Version.Mode {
			n.Version = last.Version
		}
	}
	return n, true
}

func modeOf(st *unix.Stat_t) fs.FileMode {
	switch perm := fs.FileMode(st.Mode) & fs.ModePerm; {
	case st.Mode&unix.S_IFMT == unix.S_IFDIR:
		return fs.ModeDir | perm
	case st.Mode&unix.S_IFMT == unix.S_IFLNK:
		return fs.ModeSymlink
	case st.Mode&unix.S_IFMT == unix.S_IFREG && st.Size <= maxFile:
		return perm
	}
	return leftOut
}

func (s *scan) count(entries, bytes int64) error {
	switch {
	case s.seenEntries.Add(entries) > s.entries:
		return fmt.Errorf("the folder has more than %d files that git does not ignore", s.entries)
	case s.seenBytes.Add(bytes) > s.bytes:
		return fmt.Errorf("the folder has more than %s in files that git does not ignore", text.Size(s.bytes))
	}
	return s.ctx.Err()
}

// settled reports whether any change after the scan began would show in a file's dates,
// which move in ticks: of a few milliseconds, or on some file systems of two seconds.
func (s *scan) settled(of stamp) bool {
	tick := 50 * time.Millisecond
	if of.Changed%int64(time.Second) == 0 {
		tick = 2 * time.Second
	}
	return of.Changed < s.began.Add(-tick).UnixNano()
}
