package store

import (
	"errors"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"reeve/internal/platform/hint"
)

const (
	// File is the database's name in its folder.
	File = "reeve.db"
	// locksDir holds the leases' files. Every open store has a shared lock on the
	// folder itself.
	locksDir = "locks"
)

// enter waits for any Exclude to end, and then makes sure of the database's file.
func (s *Store) enter() (err error) {
	if s.presence, err = os.Open(s.locks); err != nil {
		return err
	}
	if err = flock(s.presence, syscall.LOCK_SH); err == nil {
		err = createPrivate(s.path)
	}
	if err != nil {
		unlock(s.presence)
	}
	return err
}

// Exclude runs replace while no process has the store in dir open. If one has, it
// refuses at once. Those that come meanwhile wait.
func Exclude(dir string, replace func() error) error {
	if err := os.MkdirAll(filepath.Join(dir, locksDir), 0o700); err != nil {
		return err
	}
	lock, err := os.Open(filepath.Join(dir, locksDir))
	if err != nil {
		return err
	}
	defer unlock(lock)
	switch err := flock(lock, syscall.LOCK_EX|syscall.LOCK_NB); {
	case errors.Is(err, syscall.EWOULDBLOCK):
		return hint.With(hint.Conflict.Refusef("another process is using %s", dir), "Stop `reeve serve` and every other reeve command there, and try again.")
	case err != nil:
		return err
	}
	return replace()
}

// Locked names the leases that have a lock file, whose holder may be alive or dead.
func (s *Store) Locked() (names []string, err error) {
	files, err := os.ReadDir(s.locks)
	for _, f := range files {
		unescaped, _ := url.PathUnescape(f.Name()) // What is no lease's file gives "".
		if name, ok := strings.CutPrefix(unescaped, s.tenant+"."); ok {
			names = append(names, name)
		}
	}
	return names, err
}

// Retire forgets the lease on something that tx deletes, or returns a *HeldError.
func (s *Store) Retire(tx *Tx, name string) error {
	lock, err := s.tryLock(tx, name)
	if err != nil {
		return err
	}
	defer unlock(lock)
	return errors.Join(os.Remove(lock.Name()), tx.Exec(`DELETE FROM leases WHERE tenant = $1 AND name = $2`, name))
}
