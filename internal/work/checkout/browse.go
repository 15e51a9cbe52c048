package checkout

import (
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"reeve/internal/platform/git"
)

// maxRead is how many names of one folder are read.
const maxRead = 100_000

// A Kind says what is at a path.
type Kind string

// The kinds. Special is a FIFO, a socket, a device or a submodule that has no files.
const (
	File    Kind = "file"
	Folder  Kind = "folder"
	Link    Kind = "link"
	Special Kind = "special"
)

// An Entry is one name in a folder.
type Entry struct {
	Name string `json:"name"`
	Kind Kind   `json:"kind" doc:"file, folder, link or special"`
	Size int64  `json:"size"`
}

// A Sight is what is at a path.
type Sight struct {
	Entry
	// Entries are a folder's, in no order.
	Entries []Entry
	// Content is the start of a file, or where a link leads.
	Content []byte
}

// A Browser looks at the files of one repository. It follows no link, and waits for no FIFO.
type Browser interface {
	// Look takes a clean, local path, or "." for the top. It reads at most limit bytes,
	// and returns fs.ErrNotExist if nothing is there.
	Look(ctx context.Context, path string, limit int) (Sight, error)
}

// OnDisk is the Browser of a folder that an agent may be writing.
type OnDisk string

// Look implements Browser.
func (top OnDisk) Look(_ context.Context, path string, limit int) (s Sight, err error) {
	dir, err := os.OpenRoot(string(top))
	if err != nil {
		return s, err
	}
	defer func() { _ = dir.Close() }()
	names := strings.Split(path, "/")
	for _, name := range names[:len(names)-1] {
		inner, err := enter(dir, name)
		if err != nil {
			return s, err
		}
		_ = dir.Close()
		dir = inner
	}
	name := names[len(names)-1]
	info, err := dir.Lstat(name)
	if err != nil {
		return s, err
	}
	switch s.Entry = entryOf(name, info); s.Kind {
	case Special:
		return s, nil
	case Link:
		target, err := dir.Readlink(name)
		s.Content = []byte(target)
		return s, err
	default:
		return s, s.read(dir, info, limit)
	}
}

// enter opens a folder, and no link to one: the rules judge a file by its own path.
func enter(dir *os.Root, name string) (*os.Root, error) {
	named, err := dir.Lstat(name)
	if err != nil || !named.IsDir() {
		return nil, fs.ErrNotExist
	}
	// With the dot, a FIFO that has taken its place is refused and not waited for.
	inner, err := dir.OpenRoot(name + "/.")
	if err != nil {
		return nil, err
	}
	if opened, err := inner.Stat("."); err != nil || !os.SameFile(named, opened) {
		return nil, errors.Join(fs.ErrNotExist, inner.Close())
	}
	return inner, nil
}

func (s *Sight) read(dir *os.Root, named fs.FileInfo, limit int) error {
	f, err := dir.OpenFile(s.Name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return err
	}
	defer func() { _ = f.Close() }()
	if opened, err := f.Stat(); err != nil || !os.SameFile(named, opened) || opened.Mode().Type() != named.Mode().Type() {
		return fs.ErrNotExist
	}
	if s.Kind == File {
		s.Content, err = io.ReadAll(io.LimitReader(f, int64(limit)))
		return err
	}
	infos, err := f.Readdir(maxRead)
	for _, info := range infos {
		s.Entries = append(s.Entries, entryOf(info.Name(), info))
	}
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}

func entryOf(name string, info fs.FileInfo) Entry {
	switch info.Mode().Type() {
	case 0:
		return Entry{name, File, info.Size()}
	case fs.ModeDir:
		return Entry{name, Folder, 0}
	case fs.ModeSymlink:
		return Entry{name, Link, 0}
	}
	return Entry{name, Special, 0}
}

// A Stored is the Browser of a tree in Reeve's own store.
type Stored struct {
	store git.Store
	tree  string
}

// Stored returns the nth repository's part of a tree. It lasts until the view closes.
func (v *View) Stored(tree string, n int) (Stored, error) {
	trees, err := v.files.Split(tree)
	if err != nil {
		return Stored{}, err
	}
	return Stored{v.files.Parts()[n].store, trees[n]}, nil
}

// Paths lists all its files.
func (t Stored) Paths(ctx context.Context) ([]string, error) { return t.store.Paths(ctx, t.tree) }

// Look implements Browser.
func (t Stored) Look(ctx context.Context, path string, limit int) (s Sight, err error) {
	inside := ""
	if s.Entry = (Entry{Name: filepath.Base(path), Kind: Folder}); path != "." {
		found, err := t.store.List(ctx, t.tree, path)
		if err != nil || len(found) != 1 {
			return s, cmp.Or(err, fs.ErrNotExist)
		}
		if s.Entry, inside = storedEntry(found[0]), path+"/"; s.Kind == File || s.Kind == Link {
			s.Content, err = t.store.BlobStart(ctx, found[0].ID, limit)
		}
		if s.Kind != Folder {
			return s, err
		}
	}
	found, err := t.store.List(ctx, t.tree, inside)
	for _, listed := range found[:min(len(found), maxRead)] {
		s.Entries = append(s.Entries, storedEntry(listed))
	}
	return s, err
}

func storedEntry(l git.Listed) Entry {
	switch l.Mode {
	case "040000":
		return Entry{l.Name, Folder, 0}
	case "120000":
		return Entry{l.Name, Link, 0}
	case "160000":
		return Entry{l.Name, Special, 0}
	}
	return Entry{l.Name, File, l.Size}
}
