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
	"path/filepath"
	"slices"
	"strings"

	"reeve/internal/platform/mux"
)

const pieceSize = 60 << 10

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
	news := slices.DeleteFunc(s.order, func(name string) bool { return t.confirm(root, name, s.found[name]) })
	// A copy sends what it can, since its work is nowhere else.
	if !t.Copy && t.overflows(root, news, s.found) {
		return errTooLarge()
	}
	for _, name := range news {
		if err := t.sendOne(w, root, name, s.found[name], buf); err != nil {
			return fmt.Errorf("%s: %w", filepath.Join(t.Dir, name), err)
		}
	}
	return cmp.Or(mux.Send(w, change{}), w.Flush())
}

// confirm reports whether the other side has a path as it is, and if so notes how it looks now.
func (t *Tree) confirm(root *os.Root, name string, seen sighting) bool {
	was, known := t.known[name]
	if !known {
		return false
	}
	now, err := t.current(root, name, seen)
	if err != nil || !now.same(was) {
		return false
	}
	t.known[name] = now
	return true
}

// overflows reports whether the other side would refuse so much.
func (t *Tree) overflows(root *os.Root, names []string, found map[string]sighting) bool {
	exceeds := func(counts func(name string) bool) bool {
		room := int64(MaxBytes)
		return slices.ContainsFunc(names, func(name string) bool {
			if seen := found[name]; seen.mode.IsRegular() && counts(name) {
				room -= seen.stamp.size
			}
			return room < 0
		})
	}
	// What can't be read is not sent. Finding that out is dear, and seldom matters.
	return exceeds(func(string) bool { return true }) && exceeds(func(name string) bool {
		f, err := openRegular(root, name)
		return err == nil && f.Close() == nil
	})
}

func (t *Tree) sendOne(w io.Writer, root *os.Root, name string, seen sighting, buf []byte) error {
	now := seen.state()
	content, err := t.content(root, name, now.mode)
	if isAbsent(err) || errors.Is(err, fs.ErrPermission) {
		return nil // The next exchange tells what has become of it.
	} else if err != nil {
		return err
	}
	defer func() { _ = content.Close() }()
	hash, c := sha256.New(), change{Path: []byte(name), Mode: now.mode, Modified: seen.modified}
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
