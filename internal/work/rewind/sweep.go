package rewind

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"reeve/internal/platform/fspath"
)

// sweepDue is a file that is there from when a session lets go of its snapshots until they are deleted.
const sweepDue = "sweep"

// Share lets another session keep a snapshot, such as a fork that may outlive its parent.
func Share(data, sessionID, tree string) error {
	o := objectsIn(data)
	return o.locked(syscall.LOCK_SH, func() error { return o.hold(sessionID, tree) })
}

// Forget lets go of a deleted session's snapshots, for Sweep.
func Forget(data, sessionID string) error {
	dir := objectsIn(data).dir
	roots := filepath.Join(dir, rootsDir, filepath.Base(sessionID))
	if !fspath.Exists(roots) {
		return nil
	}
	return os.Rename(roots, filepath.Join(dir, sweepDue))
}

// Sweep deletes what only forgotten sessions had. Snapshots wait for it.
func Sweep(data string) error {
	o := objectsIn(data)
	due := filepath.Join(o.dir, sweepDue)
	if !fspath.Exists(due) {
		return nil
	}
	return o.locked(syscall.LOCK_EX, func() error {
		needed, err := o.needed()
		if err != nil {
			return err
		}
		// The caches go first, since they would vouch for what is gone.
		if err := os.RemoveAll(filepath.Join(o.dir, cachesDir)); err != nil {
			return err
		}
		err = filepath.WalkDir(filepath.Join(o.dir, objectsDir), func(path string, e fs.DirEntry, err error) error {
			if err != nil || e.IsDir() || needed[e.Name()] {
				return err
			}
			return os.Remove(path)
		})
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		return os.RemoveAll(due)
	})
}

// needed returns the ids of all that some session holds.
func (o objects) needed() (map[string]bool, error) {
	needed, listed := map[string]bool{}, map[string]bool{}
	var mark func(id string) error
	mark = func(id string) error {
		if listed[id] {
			return nil
		}
		needed[id], listed[id] = true, true
		entries, err := o.list(id)
		if errors.Is(err, errLost) {
			return nil
		}
		for _, v := range entries {
			needed[v.ID], err = true, errors.Join(err, mark(v.listing()))
		}
		return err
	}
	sessions, err := os.ReadDir(filepath.Join(o.dir, rootsDir))
	for i := 0; i < len(sessions) && err == nil; i++ {
		var roots []byte
		roots, err = os.ReadFile(filepath.Join(o.dir, rootsDir, sessions[i].Name()))
		for id := range strings.FieldsSeq(string(roots)) {
			err = errors.Join(err, mark(id))
		}
	}
	return needed, err
}
