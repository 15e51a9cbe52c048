// Package rewind takes snapshots of a session's files, tells from them who changed
// what, and takes changes back.
//
// A snapshot holds raw bytes, modes and links, and names what it leaves out. Only its
// name enters the ledger. Nothing is overwritten before it is safely stored, and what
// a person has changed is either kept or named as a conflict.
package rewind

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"

	"reeve/internal/platform/fspath"
	"reeve/internal/platform/hint"
)

// Dir is the folder of the data folder that belongs to this package.
const Dir = "rewind"

// The folders in that one.
const (
	objectsDir = "objects" // by SHA-256: the contents of files, and listings of folders
	rootsDir   = "roots"   // by session: the listings that it needs, one to a line
	cachesDir  = "caches"  // by work tree: its last snapshot, with the dates of its files
)

// objects is the store that all sessions share, so that one content is kept once.
type objects struct{ dir string }

func objectsIn(data string) objects { return objects{filepath.Join(data, Dir)} }

func (o objects) path(id string) string { return filepath.Join(o.dir, objectsDir, id[:1], id) }

func idOf(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:])
}

// put does not wait for the disk. What a power cut has left short is written again.
func (o objects) put(data []byte) (string, error) {
	id := idOf(data)
	if info, err := os.Lstat(o.path(id)); err == nil && info.Size() == int64(len(data)) {
		return id, nil
	}
	return id, fspath.ReplaceUnsynced(o.path(id), 0o600, bytes.NewReader(data))
}

var errLost = errors.New("a snapshot is missing or damaged")

func (o objects) get(id string) ([]byte, error) {
	if _, err := hex.DecodeString(id); err == nil && len(id) == 2*sha256.Size {
		data, err := os.ReadFile(o.path(id))
		if err == nil && idOf(data) == id {
			return data, nil
		} else if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
	}
	return nil, hint.With(hint.NotFound.Mark(fmt.Errorf("%w: %.12s in %s", errLost, id, o.dir)),
		"Backups hold no snapshots. The conversation can still be rewound, with --conversation.")
}

// secure makes sure that an object is whole, and on the disk.
func (o objects) secure(id string) error {
	if _, err := o.get(id); err != nil {
		return err
	}
	return errors.Join(syncPath(o.path(id)), syncPath(filepath.Dir(o.path(id))))
}

func syncPath(path string) error {
	f, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(f.Sync(), f.Close())
}

// locked runs do under a lock of the store: shared to add to it, exclusive to sweep it.
func (o objects) locked(how int, do func() error) error {
	if err := os.MkdirAll(filepath.Join(o.dir, rootsDir), 0o700); err != nil {
		return err
	}
	lock, err := os.Open(o.dir)
	if err != nil {
		return err
	}
	if err = syscall.Flock(int(lock.Fd()), how); err == nil {
		err = do()
	}
	return errors.Join(err, lock.Close())
}

// hold keeps a listing, and all that it names, for as long as a session is there.
func (o objects) hold(sessionID, id string) error {
	f, err := os.OpenFile(filepath.Join(o.dir, rootsDir, filepath.Base(sessionID)), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	_, err = f.WriteString("\n" + id + "\n")
	return errors.Join(err, f.Close())
}

// A version is what stands at a path. The zero one is nothing.
type version struct {
	Mode fs.FileMode
	// ID names the content of a file, the target of a link or the listing of a folder.
	ID string
}

// leftOut is the mode of what is there, but is not in the snapshot.
const leftOut = fs.ModeIrregular

func (v version) absent() bool { return v == version{} }
func (v version) isFile() bool { return v.ID != "" && v.Mode.IsRegular() }

// hasContent reports a file or a link.
func (v version) hasContent() bool { return v.ID != "" && !v.Mode.IsDir() }

// shallow leaves aside what a folder holds.
func (v version) shallow() version {
	if v.Mode.IsDir() {
		v.ID = ""
	}
	return v
}

// A listing has the entries of a folder by name, or those of a plan by path.
type listing map[string]version

func appendEntry(b []byte, name string, v version) []byte {
	b = strconv.AppendUint(b, uint64(v.Mode), 8)
	return append(append(append(append(append(b, ' '), v.ID...), ' '), name...), 0)
}

// list reads a listing. That of no id is empty.
func (o objects) list(id string) (listing, error) {
	if id == "" {
		return listing{}, nil
	}
	data, err := o.get(id)
	if err != nil {
		return nil, err
	}
	return parseListing(string(data))
}

func parseListing(data string) (listing, error) {
	l := listing{}
	for entry := range strings.FieldsFuncSeq(data, func(r rune) bool { return r == 0 }) {
		parts := strings.SplitN(entry, " ", 3)
		mode, err := strconv.ParseUint(parts[0], 8, 32)
		if err != nil || len(parts) < 3 {
			return nil, errLost
		}
		l[parts[2]] = version{fs.FileMode(mode), parts[1]}
	}
	return l, nil
}

// compare visits each path at which two snapshots differ, a folder before what it holds.
// It does not look into what either has left out.
func (o objects) compare(from, to, prefix string, visit func(path string, from, to version)) error {
	if from == to {
		return nil
	}
	before, errBefore := o.list(from)
	after, err := o.list(to)
	if err = errors.Join(errBefore, err); err != nil {
		return err
	}
	for name := range before {
		if _, stays := after[name]; !stays {
			after[name] = version{}
		}
	}
	for name, b := range after {
		a := before[name]
		if a.shallow() != b.shallow() {
			visit(prefix+name, a.shallow(), b.shallow())
		}
		if a.Mode != leftOut && b.Mode != leftOut {
			if err := o.compare(a.listing(), b.listing(), prefix+name+"/", visit); err != nil {
				return err
			}
		}
	}
	return nil
}

func (v version) listing() string {
	if v.Mode.IsDir() {
		return v.ID
	}
	return ""
}

// find returns what a snapshot has at a path. It remembers the listings that it reads in known.
func (o objects) find(tree, path string, known map[string]listing) (v version, err error) {
	for v = (version{fs.ModeDir, tree}); path != "" && v.Mode != leftOut; {
		id := v.listing()
		if known[id] == nil {
			if known[id], err = o.list(id); err != nil {
				return v, err
			}
		}
		rest, beside := strings.CutPrefix(path, besideMark)
		name, rest, _ := strings.Cut(rest, "/")
		if beside {
			name = besideMark + name
		}
		v, path = known[id][name], rest
	}
	return v.shallow(), nil
}
