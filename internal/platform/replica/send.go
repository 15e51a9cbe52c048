package replica

import (
	"bufio"
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"reeve/internal/platform/mux"
)

const pieceSize = 60 << 10

// A survey is the tree as it is.
type survey struct {
	// order has each folder before what is in it.
	order []string
	found map[string]fs.FileInfo
	// closed are the folders that could not be listed. Nothing in them counts as gone.
	closed []string
}

func (t *Tree) survey(root *os.Root) (survey, error) {
	s := survey{found: make(map[string]fs.FileInfo, len(t.known))}
	err := t.walk(root, ".", &s)
	return s, err
}

func (t *Tree) walk(root *os.Root, dir string, s *survey) error {
	folder, err := root.Open(dir)
	var entries []fs.FileInfo
	if err == nil {
		entries, err = folder.Readdir(0)
		_ = folder.Close()
	}
	if err != nil && dir == "." {
		return err
	} else if err != nil {
		s.closed = append(s.closed, dir+"/")
		return nil
	}
	for _, info := range entries {
		name := path.Join(dir, info.Name())
		if _, known := t.known[name]; t.KnownOnly && !known || plain(info.Mode()) == fs.ModeIrregular ||
			strings.HasPrefix(info.Name(), partPrefix) || t.Shows != nil && !t.Shows(filepath.Join(t.Dir, name)) {
			continue
		}
		if s.order, s.found[name] = append(s.order, name), info; len(s.order) > MaxEntries {
			return fmt.Errorf("%s has more than the limit of %d files", t.Dir, MaxEntries)
		}
		if info.IsDir() {
			if err := t.walk(root, name, s); err != nil {
				return err
			}
		}
	}
	return nil
}

// gone lists what the other side must remove, the contents of a folder before it.
func (t *Tree) gone(s survey) (names []string) {
	for name, was := range t.known {
		info, there := s.found[name]
		if there && info.Mode().Type() == was.mode.Type() || slices.ContainsFunc(s.closed, func(dir string) bool { return strings.HasPrefix(name, dir) }) {
			continue
		}
		names = append(names, name)
	}
	slices.Sort(names)
	slices.Reverse(names)
	return names
}

// Send writes what has changed here, for the other side's Take.
func (t *Tree) Send(to io.Writer) error {
	root, err := t.open()
	if err != nil {
		return err
	}
	defer func() { _ = root.Close() }()
	s, err := t.survey(root)
	if err != nil {
		return err
	}
	w, buf := bufio.NewWriterSize(to, pieceSize), make([]byte, 4+pieceSize)
	for _, name := range t.gone(s) {
		if delete(t.known, name); mux.Send(w, change{Path: []byte(name), Gone: true}) != nil {
			return w.Flush()
		}
	}
	for _, name := range s.order {
		if was, known := t.known[name]; known {
			if now, err := t.current(root, name, s.found[name]); err == nil && now.same(was) {
				t.known[name] = now
				continue
			}
		}
		if err := t.sendOne(w, root, name, s.found[name], buf); err != nil {
			return fmt.Errorf("%s: %w", filepath.Join(t.Dir, name), err)
		}
	}
	return cmp.Or(mux.Send(w, change{}), w.Flush())
}

func (t *Tree) sendOne(w io.Writer, root *os.Root, name string, info fs.FileInfo, buf []byte) error {
	now := stateOf(info)
	content, err := t.content(root, name, now.mode)
	if isAbsent(err) || errors.Is(err, fs.ErrPermission) {
		return nil // The next exchange tells what has become of it.
	} else if err != nil {
		return err
	}
	defer func() { _ = content.Close() }()
	hash, c := sha256.New(), change{Path: []byte(name), Mode: now.mode, Modified: info.ModTime().UnixNano()}
	summed := io.TeeReader(content, hash)
	if now.mode == fs.ModeSymlink {
		c.Target, _ = io.ReadAll(summed) // It is in memory.
	}
	if err = mux.Send(w, c); err == nil && now.mode.IsRegular() {
		err = sendPieces(w, summed, buf)
	}
	hash.Sum(now.sum[:0])
	return cmp.Or(err, t.note(name, now))
}

// sendPieces writes content whose length may change as it is read: each piece after its length, and then an empty one.
func sendPieces(w io.Writer, content io.Reader, buf []byte) error {
	for {
		n, err := content.Read(buf[4:])
		if err != nil && !errors.Is(err, io.EOF) {
			return err
		}
		binary.BigEndian.PutUint32(buf, uint32(n))
		if _, err := w.Write(buf[:4+n]); err != nil || n == 0 {
			return err
		}
	}
}

// List writes what a copy holds from earlier work, for the original's Learn. Whatever the
// list could not tell of is removed.
func (t *Tree) List(to io.Writer) error {
	Unlock(t.Dir, func(path string, entry fs.DirEntry) {
		if plain(entry.Type()) == fs.ModeIrregular || strings.HasPrefix(entry.Name(), partPrefix) {
			_ = os.RemoveAll(path) // Failing that, it stays unseen.
		}
	})
	root, err := t.open()
	if err != nil {
		return err
	}
	defer func() { _ = root.Close() }()
	s, err := (&Tree{Dir: t.Dir}).survey(root)
	for i := 0; i < len(s.order) && err == nil; i++ {
		now, unread := t.current(root, s.order[i], s.found[s.order[i]])
		if t.known[s.order[i]] = now; unread != nil {
			delete(t.known, s.order[i])
			err = root.RemoveAll(s.order[i])
		}
	}
	w := bufio.NewWriterSize(to, pieceSize)
	for name, now := range t.known {
		err = cmp.Or(err, mux.Send(w, change{Path: []byte(name), Mode: now.mode, Sum: now.sum[:]}))
	}
	if err != nil {
		return err
	}
	return cmp.Or(mux.Send(w, change{}), w.Flush())
}

// Learn reads a copy's List, so that Send carries only what differs. It must come before Take.
func (t *Tree) Learn(r io.Reader) error {
	t.known = map[string]state{}
	return each(r, func(name string, c change) error {
		s := state{mode: c.Mode}
		copy(s.sum[:], c.Sum)
		return t.note(name, s)
	})
}

// Unlock opens every folder in dir to its owner, and calls visit with each entry.
func Unlock(dir string, visit func(string, fs.DirEntry)) {
	_ = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, _ error) error {
		if entry == nil {
			return nil
		}
		if visit(path, entry); entry.IsDir() {
			if info, err := entry.Info(); err == nil && info.Mode()&0o700 != 0o700 {
				_ = os.Chmod(path, info.Mode()|0o700) // What needs it open fails in its turn.
			}
		}
		return nil
	})
}
