package executor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"reeve/internal/guard/sandbox"
	"reeve/internal/platform/mux"
	"reeve/internal/platform/replica"
)

const (
	// maxSlots is how many sandboxes of one workspace a host can hold at once.
	maxSlots = 256
	// warmTime is how long copies are spared after their last use, and programTime another version of the outpost.
	warmTime, programTime = 24 * time.Hour, 30 * 24 * time.Hour
)

// A store is an outpost's folder. It has a pool for each workspace of each home, and each sandbox
// holds one slot of that. A slot keeps its files, so the next sandbox is sent only what differs.
//
//	programs/VERSION/reeve
//	homes/HOME/POOL.lock
//	homes/HOME/POOL/{cache, SLOT.lock, SLOT/FOLDER}
type store struct {
	dir, pool, slot string
	locks           []*os.File

	copying sync.Mutex
	trees   map[place]*replica.Tree
}

func (s *store) homes() string { return filepath.Join(s.dir, "homes") }
func (s *store) cache() string { return filepath.Join(s.pool, "cache") }

func (s *store) claim(home, pool string) error {
	s.pool = filepath.Join(s.homes(), home, pool)
	if err := os.MkdirAll(filepath.Dir(s.pool), 0o700); err != nil {
		return err
	}
	inUse, err := lock(s.pool+".lock", syscall.LOCK_SH)
	if err != nil {
		return err
	}
	if err := cmp.Or(os.MkdirAll(s.pool, 0o700), os.Chtimes(inUse.Name(), time.Time{}, time.Now())); err != nil {
		return err
	}
	for i := range maxSlots {
		slot := filepath.Join(s.pool, strconv.Itoa(i))
		if held, err := lock(slot+".lock", syscall.LOCK_EX|syscall.LOCK_NB); err == nil {
			s.slot, s.locks = slot, []*os.File{inUse, held}
			// An outpost that was killed with its supervisor may have left commands here.
			return cmp.Or(sandbox.EndAll(context.Background(), slot), os.MkdirAll(slot, 0o700))
		}
	}
	return fmt.Errorf("it already holds the limit of %d sandboxes for this workspace", maxSlots)
}

// lay makes room for the folders, and removes all others.
func (s *store) lay(places []place) error {
	s.copying.Lock()
	defer s.copying.Unlock()
	entries, err := os.ReadDir(s.slot)
	for _, entry := range entries {
		if !entry.IsDir() || !slices.ContainsFunc(places, func(p place) bool { return p.Name == entry.Name() }) {
			err = errors.Join(err, removeAll(filepath.Join(s.slot, entry.Name())))
		}
	}
	trees := map[place]*replica.Tree{}
	for _, p := range places {
		trees[p] = cmp.Or(s.trees[p], &replica.Tree{Dir: filepath.Join(s.slot, p.Name), Copy: true, KnownOnly: p.KnownOnly})
		err = errors.Join(err, os.MkdirAll(trees[p].Dir, 0o700))
	}
	s.trees = trees
	return err
}

func (s *store) exchange(stream *mux.Stream, q request) (err error) {
	s.copying.Lock()
	defer s.copying.Unlock()
	for i := 0; i < len(q.Folders) && err == nil; i++ {
		switch tree := s.trees[q.Folders[i]]; q.Verb {
		case verbList:
			err = tree.List(stream)
		case verbPull:
			err = tree.Send(stream)
		default:
			_, err = tree.Take(stream)
		}
	}
	// In the middle of a list, Reeve would take a reply for its end.
	if err != nil && q.Verb != verbPush {
		_, _ = fmt.Fprintln(os.Stderr, err)
		stream.Close()
	}
	return err
}

// leave deletes the copies that hold an agent's login.
func (s *store) leave() (err error) {
	s.copying.Lock()
	for p, tree := range s.trees {
		if p.Passing {
			err = errors.Join(err, removeAll(tree.Dir))
		}
	}
	closeAll(s.locks...)
	return err
}

// sweep removes the pools of a home that nothing uses, with any command that was left in them.
func (s *store) sweep(home string, how sweep, program string) (swept []string, err error) {
	pools, _ := os.ReadDir(filepath.Join(s.homes(), home)) // A home may have none.
	for _, entry := range pools {
		pool := filepath.Join(s.homes(), home, entry.Name())
		info, unknown := os.Stat(pool + ".lock")
		if !entry.IsDir() || !how.All && unknown == nil && !olderThan(info, warmTime) {
			continue
		}
		held, busy := lock(pool+".lock", syscall.LOCK_EX|syscall.LOCK_NB)
		if busy != nil {
			continue
		}
		if swept = append(swept, pool); !how.DryRun {
			slots, _ := os.ReadDir(pool) // One that can't be listed can't be removed either.
			for _, slot := range slots {
				if name, ok := strings.CutSuffix(slot.Name(), ".lock"); ok {
					err = errors.Join(err, sandbox.EndAll(context.Background(), filepath.Join(pool, name)))
				}
			}
			err = errors.Join(err, removeAll(pool))
		}
		closeAll(held)
	}
	versions, _ := os.ReadDir(filepath.Join(s.dir, "programs")) // A container has none.
	for _, entry := range versions {
		dir := filepath.Join(s.dir, "programs", entry.Name())
		if info, unknown := entry.Info(); unknown == nil && olderThan(info, programTime) && dir != filepath.Dir(program) {
			if swept = append(swept, dir); !how.DryRun {
				err = errors.Join(err, removeAll(dir))
			}
		}
	}
	return swept, err
}

func olderThan(info fs.FileInfo, age time.Duration) bool { return time.Since(info.ModTime()) > age }

// removeAll also removes read-only folders, as Go's module cache has.
func removeAll(path string) error {
	if os.RemoveAll(path) == nil {
		return nil
	}
	replica.Unlock(path, func(string, fs.DirEntry) {})
	return os.RemoveAll(path)
}
