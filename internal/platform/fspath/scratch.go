package fspath

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
)

// A scratch folder is told from a person's by its name, which is this and a number, and by its mode.
const (
	scratchPrefix = "reeve-"
	scratchMode   = fs.ModeDir | fs.ModeSticky | 0o700
)

// A Scratch is a private folder for what need not outlive its process. The process holds a
// lock on it, so that one which a kill leaves behind can be known and removed.
type Scratch struct {
	// Dir is its real path.
	Dir  string
	lock *os.File
}

// NewScratch makes one in parent, or for "" in the system's temp folder.
func NewScratch(parent string) (Scratch, error) {
	var err error
	for range 10 {
		s := Scratch{Dir: filepath.Join(Real(cmp.Or(parent, os.TempDir())), fmt.Sprint(scratchPrefix, rand.Uint32()))}
		if err = os.Mkdir(s.Dir, scratchMode); errors.Is(err, fs.ErrExist) {
			continue
		} else if err != nil {
			break
		}
		// Until it is locked, another process may take it for abandoned. Where there are no locks, none can.
		if s.lock, err = lockFolder(s.Dir); !errors.Is(err, syscall.EWOULDBLOCK) && Exists(s.Dir) {
			return s, nil
		}
		err = cmp.Or(err, s.lock.Close(), fs.ErrNotExist)
	}
	return Scratch{}, fmt.Errorf("making a temp folder: %w", err)
}

func lockFolder(dir string) (*os.File, error) {
	lock, err := os.Open(dir)
	if err != nil {
		return nil, err
	}
	if err := syscall.Flock(int(lock.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); err != nil {
		return nil, errors.Join(err, lock.Close())
	}
	return lock, nil
}

// Remove deletes it with all that it holds. It does nothing for the zero Scratch.
func (s Scratch) Remove() error {
	defer func() { _ = s.lock.Close() }()
	if os.RemoveAll(s.Dir) == nil {
		return nil
	}
	// Go's module cache, for one, is made of read-only folders. Whatever fails
	// here fails the removal too.
	_ = filepath.WalkDir(s.Dir, func(path string, entry fs.DirEntry, _ error) error {
		if entry != nil && entry.IsDir() {
			_ = os.Chmod(path, scratchMode)
		}
		return nil
	})
	return os.RemoveAll(s.Dir)
}

// Discard is Remove for those who can leave a failure to the next sweep.
func (s Scratch) Discard() { _ = s.Remove() }

// EachAbandoned visits this user's scratch folders in parent whose processes have ended. Each is locked meanwhile.
func EachAbandoned(parent string, visit func(Scratch) error) error {
	entries, err := os.ReadDir(parent)
	for _, entry := range entries {
		if !isScratch(entry) {
			continue
		}
		dir := filepath.Join(parent, entry.Name())
		if lock, inUse := lockFolder(dir); inUse == nil {
			err = errors.Join(err, visit(Scratch{dir, lock}))
			_ = lock.Close()
		}
	}
	return err
}

// SweepTemp removes what killed processes have left in the system's temp folder.
func SweepTemp() error { return EachAbandoned(os.TempDir(), Scratch.Remove) }

func isScratch(entry fs.DirEntry) bool {
	number, named := strings.CutPrefix(entry.Name(), scratchPrefix)
	if _, err := strconv.ParseUint(number, 10, 32); !named || err != nil {
		return false
	}
	info, err := entry.Info()
	return err == nil && info.Mode()&^fs.ModeSetgid == scratchMode && int(info.Sys().(*syscall.Stat_t).Uid) == os.Geteuid()
}
