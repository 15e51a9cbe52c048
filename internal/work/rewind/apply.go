package rewind

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"slices"
	"syscall"
)

const (
	// draftName is that of a file being written, before it takes its place.
	draftName   = ".reeve-rewind.tmp"
	usualFolder = fs.ModeDir | 0o755
)

// Size counts the paths that the plan writes.
func (p *Plan) Size() int { return len(p.moves) }

// Save puts on the disk all that the plan overwrites and all that it writes, and
// returns the name for its event.
func (p *Plan) Save() (id string, err error) {
	h := p.h
	err = h.locked(syscall.LOCK_SH, func() error {
		var entries []byte
		needed := map[string]bool{}
		for _, name := range p.paths() {
			m := p.moves[name]
			entries, needed[m.from.ID], needed[m.to.ID] = appendEntry(entries, name, m.to), true, true
			if content, isNew := p.merged[m.to.ID]; isNew {
				if _, err := h.put([]byte(content)); err != nil {
					return err
				}
			}
		}
		if id, err = h.put(entries); err != nil {
			return err
		}
		for listed := range h.listings {
			needed[listed] = true
		}
		needed[id] = true
		delete(needed, "")
		for object := range needed {
			if err := h.secure(object); err != nil {
				return err
			}
		}
		return h.hold(h.session, id)
	})
	return id, err
}

// Apply changes the files, each in one step. It stops at one that has changed since the plan was made.
func (p *Plan) Apply() error {
	tree, err := p.h.openTree()
	if err != nil {
		return err
	}
	defer func() { _ = tree.Close() }()
	paths := p.paths()
	for _, name := range slices.Backward(paths) {
		if m := p.moves[name]; !m.from.absent() && (m.to.absent() || m.from.Mode.IsDir() != m.to.Mode.IsDir()) {
			if err := tree.remove(name, m.from); err != nil {
				return fmt.Errorf("remove %q: %w", name, err)
			}
			p.moves[name] = move{to: m.to}
		}
	}
	for _, name := range paths {
		content, err := p.content(p.moves[name].to)
		if err == nil {
			err = tree.write(name, p.moves[name], content)
		}
		if err != nil {
			return fmt.Errorf("write %q: %w", name, err)
		}
	}
	// Last, since a folder's mode may forbid writing in it.
	for _, name := range slices.Backward(paths) {
		if to := p.moves[name].to; to.Mode.IsDir() {
			err = errors.Join(err, tree.Chmod(tree.name(name), to.Mode.Perm()))
		}
	}
	return err
}

var errMoved = errors.New("it was changed during the rewind")

// holds makes sure that a path still has what a snapshot saw there.
func (t workTree) holds(name string, v version) error {
	info, err := t.Lstat(t.name(name))
	switch {
	case v.absent() && errors.Is(err, fs.ErrNotExist):
		return nil
	case err != nil:
		return err
	case v.absent() || info.Mode().Type() != v.Mode.Type():
		return errMoved
	case v.Mode.IsDir():
		return nil
	}
	content, err := t.read(name, v.Mode)
	if err == nil && idOf(content) != v.ID {
		err = errMoved
	}
	return err
}

func (t workTree) remove(name string, was version) error {
	if err := t.holds(name, was); err != nil {
		return err
	}
	return t.Remove(t.name(name))
}

func (t workTree) write(name string, m move, content string) (err error) {
	switch {
	case m.to.absent(), m.to.Mode.IsDir() && m.from.Mode.IsDir():
		return nil
	case m.to.Mode.IsDir():
		return t.Mkdir(t.name(name), 0o700)
	}
	draft := t.name(path.Join(path.Dir(name), draftName))
	_ = t.Remove(draft) // A rewind that was killed may have left one.
	if m.to.Mode == fs.ModeSymlink {
		err = t.Symlink(content, draft)
	} else {
		err = t.create(draft, content, m.to.Mode)
	}
	if err = cmp.Or(err, t.holds(name, m.from)); err != nil {
		_ = t.Remove(draft) // It may never have been made.
		return err
	}
	return t.Rename(draft, t.name(name))
}

func (t workTree) create(name, content string, mode fs.FileMode) error {
	f, err := t.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = f.WriteString(content)
	return errors.Join(err, f.Chmod(mode), f.Sync(), f.Close())
}

// namesIn lists a folder as it is, with what snapshots leave out.
func (f *Files) namesIn(dir string) (names []string, err error) {
	entries, err := os.ReadDir(f.Whole(dir))
	for _, e := range entries {
		names = append(names, e.Name())
	}
	return names, err
}

// become makes the files what a snapshot of another copy of them holds.
func (f *Files) become(ctx context.Context, tree string) (err error) {
	h := &History{Files: f, listings: map[string]listing{}}
	if h.now.Tree, err = f.Snapshot(ctx); err != nil {
		return err
	}
	p := h.newPlan()
	err = f.compare(h.now.Tree, tree, "", func(name string, from, to version) {
		// A fork has a task's first repository alone.
		if from.Mode != leftOut && to.Mode != leftOut && !within(name, besideMark) {
			p.set(name, from, to)
		}
	})
	if err = cmp.Or(err, p.fit(), p.Refusal()); err != nil {
		return err
	}
	return p.Apply()
}
