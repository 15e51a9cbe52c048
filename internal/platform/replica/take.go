package replica

import (
	"cmp"
	"crypto/rand"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"time"

	"reeve/internal/platform/mux"
)

// ConflictSuffix marks the copy's version of a file that both sides have changed.
const ConflictSuffix = ".conflict-"

// maxTold is how many paths of each kind an Outcome names.
const maxTold = 20

// An Outcome has, in full, the first paths whose change was not taken. The next Send puts the copy right.
type Outcome struct {
	Refused, Conflicts []string
}

// A taking is one call of Take.
type taking struct {
	*Tree
	Outcome
	root *os.Root
	from io.Reader
	room int64
}

// Take reads the other side's Send, and makes its changes here.
func (t *Tree) Take(r io.Reader) (Outcome, error) {
	root, err := t.open()
	if err != nil {
		return Outcome{}, err
	}
	defer func() { _ = root.Close() }()
	k := &taking{Tree: t, root: root, from: r, room: MaxBytes}
	err = each(r, k.take)
	return k.Outcome, err
}

func each(r io.Reader, use func(name string, c change) error) error {
	for range 2 * MaxEntries {
		c, err := mux.Receive[change](r)
		if errors.Is(err, io.EOF) {
			return io.ErrUnexpectedEOF
		} else if err != nil || len(c.Path) == 0 {
			return err
		}
		name, err := nameOf(c)
		if err == nil {
			err = use(name, c)
		}
		if err != nil {
			return err
		}
	}
	return fmt.Errorf("the other side sent more than the limit of %d changes", 2*MaxEntries)
}

func (k *taking) take(name string, c change) error {
	switch reachable := k.isReachable(path.Dir(name)); {
	case !reachable && c.Gone:
		delete(k.known, name)
		return nil
	case !k.admits(name, c):
		k.Refused = k.tell(k.Refused, name)
		return k.decline(name, c)
	case !reachable:
		return k.decline(name, c)
	case c.Gone:
		return k.remove(name)
	}
	if err := k.root.MkdirAll(path.Dir(name), 0o777); err != nil {
		return err
	}
	if c.Mode.IsDir() {
		return k.makeFolder(name, c)
	}
	return k.place(name, c)
}

// isReachable reports whether a folder is one, or can be made, with no link on the way.
func (k *taking) isReachable(dir string) bool {
	if dir == "." {
		return true
	} else if !k.isReachable(path.Dir(dir)) {
		return false
	}
	info, err := os.Lstat(filepath.Join(k.Dir, dir))
	return errors.Is(err, fs.ErrNotExist) || err == nil && info.IsDir()
}

func (k *taking) admits(name string, c change) bool {
	if k.Admits == nil {
		return true
	}
	if c.Gone {
		c.Mode = fs.ModeDir
	}
	// Some file systems ignore letter case.
	lower := strings.ToLower(name)
	return !isAlternates(lower) && (c.Mode != fs.ModeSymlink || !inGit(name)) &&
		k.Admits(filepath.Join(k.Dir, name), c.Mode) && (lower == name || k.Admits(filepath.Join(k.Dir, lower), c.Mode))
}

func (k *taking) tell(paths []string, name string) []string {
	full := filepath.Join(k.Dir, name)
	if n := len(paths); n == maxTold || n > 0 && strings.HasPrefix(full+"/", paths[n-1]+"/") {
		return paths
	}
	return append(paths, full)
}

func (k *taking) decline(name string, c change) error {
	if !c.Gone && c.Mode.IsRegular() {
		if err := k.readPieces(io.Discard); err != nil {
			return err
		}
	}
	return k.note(name, disputed())
}

// look returns what is at a path here, and whether the other side has yet to hear of it.
func (k *taking) look(name string) (now state, news bool, err error) {
	was, known := k.known[name]
	info, err := k.root.Lstat(name)
	if isAbsent(err) {
		return disputed(), known, nil
	} else if err != nil {
		return now, false, err
	}
	now, err = k.current(k.root, name, sightingOf(info))
	return now, err != nil || !known || !now.same(was), nil
}

func (k *taking) remove(name string) error {
	if k.Copy {
		delete(k.known, name)
		return k.root.RemoveAll(name)
	}
	now, news, err := k.look(name)
	// A folder stays if something in it does.
	if err == nil && now != disputed() && (news || k.root.Remove(name) != nil) {
		return k.note(name, disputed())
	}
	delete(k.known, name)
	return err
}

func (k *taking) makeFolder(name string, c change) error {
	info, err := k.root.Lstat(name)
	switch {
	case err != nil:
		err = k.root.Mkdir(name, 0o700)
	case info.IsDir():
	case k.Copy:
		err = cmp.Or(k.root.Remove(name), k.root.Mkdir(name, 0o700))
	default:
		return k.note(name, disputed())
	}
	if err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	return cmp.Or(k.root.Chmod(name, c.Mode.Perm()), k.note(name, state{mode: c.Mode, sum: sha256.Sum256(nil)}))
}

// place puts a file or a link at name, whole or not at all.
func (k *taking) place(name string, c change) error {
	part := path.Join(path.Dir(name), partPrefix+rand.Text()[:10])
	theirs, err := k.receive(part, c)
	if err == nil {
		err = k.settle(part, name, theirs)
	}
	if err != nil {
		_ = k.root.Remove(part) // It may not have been made.
	}
	return err
}

func (k *taking) settle(part, name string, theirs state) error {
	if k.Copy {
		if k.root.Rename(part, name) == nil {
			return k.note(name, theirs)
		}
		return cmp.Or(k.root.RemoveAll(name), k.root.Rename(part, name), k.note(name, theirs))
	}
	ours, news, err := k.look(name)
	switch {
	case err != nil:
		return err
	case ours.same(theirs):
		return cmp.Or(k.root.Remove(part), k.note(name, ours))
	case !news && !ours.mode.IsDir():
		return cmp.Or(k.root.Rename(part, name), k.note(name, theirs))
	// Git would take a stray file for a ref, and its reflogs keep what the copy did.
	case inGit(name):
		return cmp.Or(k.root.Remove(part), k.note(name, disputed()))
	}
	k.Conflicts = k.tell(k.Conflicts, name)
	return cmp.Or(k.root.Rename(part, name+ConflictSuffix+rand.Text()[:6]), k.note(name, disputed()))
}

func (k *taking) receive(part string, c change) (state, error) {
	s := state{mode: c.Mode}
	if c.Mode == fs.ModeSymlink {
		target := string(c.Target)
		if s.sum = sha256.Sum256(c.Target); k.Inward != nil {
			target = k.Inward(target)
		}
		return s, k.root.Symlink(target, part)
	}
	f, err := k.root.OpenFile(part, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return s, err
	}
	hash := sha256.New()
	err = cmp.Or(k.readPieces(io.MultiWriter(f, hash)), f.Chmod(c.Mode), f.Close(), k.root.Chtimes(part, time.Time{}, time.Unix(0, c.Modified)))
	hash.Sum(s.sum[:0])
	return s, err
}

func (k *taking) readPieces(w io.Writer) error {
	for {
		var header [4]byte
		if _, err := io.ReadFull(k.from, header[:]); err != nil {
			return err
		}
		size := int64(binary.BigEndian.Uint32(header[:]))
		if k.room -= size; k.room < 0 {
			return errTooLarge()
		}
		if _, err := io.CopyN(w, k.from, size); err != nil || size == 0 {
			return err
		}
	}
}
