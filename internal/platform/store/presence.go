package store

import (
	"errors"
	"os"
	"path/filepath"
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

// enter waits for any Exclude to end.
func (d *database) enter() (err error) {
	if d.presence, err = os.Open(d.locks); err != nil {
		return err
	}
	if err = flock(d.presence, syscall.LOCK_SH); err != nil {
		unlock(d.presence)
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
		return inUse(dir)
	case err != nil:
		return err
	}
	return replace()
}

// Alone refuses if another process has the store open.
func (d *database) Alone() error {
	err := flock(d.presence, syscall.LOCK_EX|syscall.LOCK_NB)
	shared := flock(d.presence, syscall.LOCK_SH)
	if errors.Is(err, syscall.EWOULDBLOCK) {
		return inUse(d.home)
	}
	return errors.Join(err, shared)
}

func inUse(dir string) error {
	return hint.With(hint.Conflict.Refusef("another process is using %s", dir), "Stop `reeve serve` and every other reeve command there, and try again.")
}
