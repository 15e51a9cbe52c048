package rewind

import (
	"bytes"
	"cmp"
	"context"
	"encoding/gob"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"reeve/internal/platform/fspath"
	"reeve/internal/platform/git"
	"reeve/internal/work/checkout"
)

// besideMark begins the paths of a task's other repositories.
const besideMark = "../"

// Files are those of one session. The caller calls one method at a time.
type Files struct {
	objects
	session string
	plan    checkout.Plan
	// own are the folders that are Reeve's, and nobody's work.
	own []string
	// pinned has the paths that a tool edits, and tracked those that git tracks, each with its folders.
	pinned  map[string]bool
	tracked func() map[string]bool
	last    *node
	// uncached is set once the cache on disk lacks something.
	uncached bool
}

// Open returns a session's files. Snapshots are kept under data, and take nothing
// from there or from the private folders. It reads and writes nothing.
func Open(data, sessionID string, plan checkout.Plan, private ...string) *Files {
	f := &Files{objects: objectsIn(data), session: sessionID, plan: plan, pinned: map[string]bool{}}
	for _, dir := range append(private, data, f.dir) {
		f.own = append(f.own, fspath.Real(dir))
	}
	f.tracked = sync.OnceValue(func() map[string]bool {
		paths := map[string]bool{}
		for _, part := range append([]checkout.Plan{plan}, plan.Also...) {
			for _, path := range git.Tracked(part.Root) {
				addWithFolders(paths, part.Root+"/"+path)
			}
		}
		return paths
	})
	return f
}

func addWithFolders(set map[string]bool, path string) {
	for ; !set[path]; path = filepath.Dir(path) {
		set[path] = true
	}
}

// Pin has snapshots hold the file at a whole path even if git ignores it.
func (f *Files) Pin(path string) { addWithFolders(f.pinned, path) }

// Snapshot stores the files as they are, for as long as the session is there, and returns their name.
// Given whole paths, it looks only at those, and has all else as in the snapshot before.
func (f *Files) Snapshot(ctx context.Context, only ...string) (tree string, err error) {
	err = f.locked(syscall.LOCK_SH, func() error {
		last := f.last
		if last == nil {
			last, only = f.cached(), nil
		}
		now, err := f.take(ctx, last, only)
		if err != nil {
			return err
		}
		if tree = now.Version.ID; f.last == nil || f.last.Version.ID != tree {
			err = f.hold(f.session, tree)
		}
		if err == nil {
			f.last = now
		}
		return err
	})
	return tree, err
}

// standsAlone reports whether a write to a whole path can change nothing else in a snapshot.
func (f *Files) standsAlone(path string) bool {
	holds := func(part checkout.Plan) bool { return strings.HasPrefix(path, part.Root+"/") }
	if !holds(f.plan) && !slices.ContainsFunc(f.plan.Also, holds) || fspath.Real(path) != path {
		return false
	}
	var st syscall.Stat_t
	err := syscall.Lstat(path, &st)
	return errors.Is(err, fs.ErrNotExist) || err == nil && st.Mode&syscall.S_IFMT == syscall.S_IFREG && st.Nlink == 1
}

func (f *Files) take(ctx context.Context, last *node, only []string) (*node, error) {
	s := &scan{ctx: ctx, began: time.Now(), limits: folderLimits}
	if len(only) > 0 {
		s.only = map[string]bool{}
	}
	for _, path := range only {
		addWithFolders(s.only, strings.ToLower(path))
	}
	s.wanted = func(path string) bool { return f.pinned[path] || f.tracked()[path] }
	s.own = func(path string) bool { return slices.Contains(f.own, path) }
	if f.plan.Private || fspath.Exists(filepath.Join(f.plan.Root, ".git")) {
		s.limits = repositoryLimits
	}
	s.group.SetLimit(scanners)
	now, beside := new(node), make([]node, len(f.plan.Also))
	err := s.root(f.plan.Root, now, last)
	for i := 0; i < len(beside) && err == nil; i++ {
		beside[i].Name = besideMark + filepath.Base(f.plan.Also[i].Root)
		err = s.root(f.plan.Also[i].Root, &beside[i], last.kid(beside[i].Name))
	}
	if errRest := s.group.Wait(); err != nil || errRest != nil {
		return nil, cmp.Or(err, errRest)
	}
	now.Kids = append(now.Kids, beside...)
	now.sortKids()
	tree, err := f.openTree()
	if err != nil {
		return nil, err
	}
	defer func() { _ = tree.Close() }()
	return now, f.store(s, tree, "", now, last)
}

// store gives an ID to all in a folder that lacks one, and then to the folder.
func (f *Files) store(s *scan, tree workTree, prefix string, dir, last *node) (err error) {
	same := last.Version.Mode.IsDir() && len(dir.Kids) == len(last.Kids)
	for i := range dir.Kids {
		switch kid := &dir.Kids[i]; {
		case kid.unread():
			err = f.store(s, tree, prefix+kid.Name+"/", kid, last.kid(kid.Name))
		case kid.Version.ID == "" && kid.Version.Mode != leftOut:
			err = f.storeFile(s, tree, prefix+kid.Name, kid)
		}
		if err != nil {
			return err
		}
		same = same && dir.Kids[i].Name == last.Kids[i].Name && dir.Kids[i].Version == last.Kids[i].Version
	}
	if same {
		dir.Version.ID = last.Version.ID
		return nil
	}
	var entries []byte
	for _, kid := range dir.Kids {
		entries = appendEntry(entries, kid.Name, kid.Version)
	}
	f.uncached = true
	dir.Version.ID, err = f.put(entries)
	return err
}

func (f *Files) storeFile(s *scan, tree workTree, path string, n *node) error {
	content, err := tree.read(path, n.Version.Mode)
	if err != nil || !s.settled(n.Stamp) {
		n.Stamp = stamp{}
	}
	if err != nil {
		n.Version.Mode = leftOut
		return s.ctx.Err()
	}
	f.uncached = true
	n.Version.ID, err = f.put(content)
	return cmp.Or(err, s.ctx.Err())
}

func (f *Files) cachePath() string { return filepath.Join(f.dir, cachesDir, idOf([]byte(f.plan.Root))) }

// cached returns the last snapshot that any session took of these files, or an empty one.
func (f *Files) cached() *node {
	last := new(node)
	data, err := os.ReadFile(f.cachePath())
	if err != nil || gob.NewDecoder(bytes.NewReader(data)).Decode(last) != nil {
		return new(node)
	}
	// After a power cut, the cache may name what never reached the disk.
	if _, err := f.get(last.Version.ID); err != nil {
		return new(node)
	}
	return last
}

// Close spares the next snapshot of these files from reading them all.
func (f *Files) Close() error {
	if !f.uncached || f.last == nil {
		return nil
	}
	var data bytes.Buffer
	if err := gob.NewEncoder(&data).Encode(f.last); err != nil {
		return err
	}
	return f.locked(syscall.LOCK_SH, func() error { return fspath.ReplaceUnsynced(f.cachePath(), 0o600, &data) })
}

// A workTree reaches files by their paths in a snapshot, and nothing outside them.
type workTree struct {
	*os.Root
	// first is the name of the first repository, if there are several.
	first string
}

func (f *Files) openTree() (t workTree, err error) {
	top := f.plan.Root
	if len(f.plan.Also) > 0 {
		top, t.first = filepath.Dir(top), filepath.Base(top)
	}
	t.Root, err = os.OpenRoot(top)
	return t, err
}

func (t workTree) name(path string) string { return filepath.Join(t.first, path) }

// read returns the content of a file, or the target of a link.
func (t workTree) read(path string, mode fs.FileMode) ([]byte, error) {
	if mode == fs.ModeSymlink {
		target, err := t.Readlink(t.name(path))
		return []byte(target), err
	}
	file, err := t.OpenFile(t.name(path), os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	info, err := file.Stat()
	if err != nil || !info.Mode().IsRegular() || info.Size() > maxFile {
		return nil, fs.ErrInvalid
	}
	content := make([]byte, info.Size())
	_, err = io.ReadFull(file, content)
	return content, err
}

// Whole returns the whole path for one in a snapshot.
func (f *Files) Whole(path string) string { return filepath.Join(f.plan.Root, path) }
