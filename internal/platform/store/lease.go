package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"reeve/internal/platform/fspath"
)

// ErrLeaseLost is returned by a write under a lease that has passed to another.
var ErrLeaseLost = errors.New("another process has taken over")

// A Lease is the sole right to something, and its writes are refused once it has
// passed to another. On SQLite its holder is alive for as long as it holds a file lock, so a
// killed process is replaced at once and a sleeping one is not. Locks are taken, probed and
// removed only inside write transactions, which keeps those steps from racing. On PostgreSQL
// it is alive for as long as its node is: see cluster.
type Lease struct {
	// TakenOver is set if the last holder died with the lease in hand.
	TakenOver bool

	store *Store
	name  string
	epoch int64
	since int64
	lock  *os.File // on SQLite
}

// HeldError names the live holder of a lease.
type HeldError struct {
	Holder string
	Since  time.Time
}

func (e *HeldError) Error() string {
	return fmt.Sprintf("in use by %s since %s", e.Holder, e.Since.Local().Format(time.DateTime))
}

// Acquire takes a lease, or returns a *HeldError at once.
func (s *Store) Acquire(ctx context.Context, name string) (*Lease, error) {
	l := &Lease{store: s, name: name}
	node, claim := "", l.claimFile
	if s.cluster != nil {
		if err := s.cluster.enrol(); err != nil {
			return nil, s.explain(err)
		}
		// Many workers may try for one lease, and need not all wait for the writer.
		if h, err := s.holderOf(s.Read(ctx), name); err != nil || h.alive {
			return nil, cmp.Or[error](err, &h.HeldError)
		}
		node, claim = s.cluster.id, l.claimRow
	}
	err := s.Write(ctx, func(tx *Tx) (err error) {
		if err := claim(tx); err != nil {
			return err
		}
		l.since = tx.Now.UnixMicro()
		l.epoch, err = One(tx.Reader, Column[int64], `INSERT INTO leases (tenant, name, epoch, holder, since, node) VALUES ($1, $2, 1, $3, $4, $5)
			ON CONFLICT (tenant, name) DO UPDATE SET epoch = leases.epoch + 1, holder = $3, since = $4, node = $5 RETURNING epoch`,
			name, processName(), l.since, node)
		return err
	})
	if err != nil {
		// A claim that may have been made would hold the lease, with nobody to give it back.
		if l.letGo(); s.cluster != nil && l.epoch > 0 {
			s.cluster.releaseLater(l)
		}
		return nil, err
	}
	return l, nil
}

func processName() string {
	host, _ := os.Hostname()
	return fmt.Sprintf("process %d on %s", os.Getpid(), host)
}

func (l *Lease) claimFile(tx *Tx) (err error) {
	l.TakenOver = fspath.Exists(l.store.lockPath(l.name))
	l.lock, err = l.store.tryLock(tx, l.name)
	return err
}

func (l *Lease) letGo() {
	if unlock(l.lock); l.store.cluster != nil {
		l.store.cluster.own.CompareAndDelete(l.store.lockPath(l.name), l)
	}
}

// Held reports whether a lease has a live holder.
func (s *Store) Held(ctx context.Context, name string) (bool, error) {
	if s.cluster != nil {
		holder, err := s.holderOf(s.Read(ctx), name)
		return holder.alive, err
	} else if !fspath.Exists(s.lockPath(name)) {
		return false, nil
	}
	err := s.Write(ctx, func(tx *Tx) error {
		if !fspath.Exists(s.lockPath(name)) {
			return nil
		}
		lock, err := s.tryLock(tx, name)
		unlock(lock)
		return err
	})
	if _, held := errors.AsType[*HeldError](err); held {
		return true, nil
	}
	return false, err
}

// Write is Store.Write, refused if the lease has passed to another.
func (l *Lease) Write(ctx context.Context, change func(*Tx) error) error {
	return Leases{l}.Write(ctx, change)
}

// Leases are one or more of one store's.
type Leases []*Lease

// Write is Store.Write, refused if any of the leases has passed to another.
func (ls Leases) Write(ctx context.Context, change func(*Tx) error) error {
	return ls[0].store.Write(ctx, func(tx *Tx) error {
		for _, l := range ls {
			epoch, err := Optional(One(tx.Reader, Column[int64], `SELECT epoch FROM leases WHERE tenant = $1 AND name = $2`, l.name))
			if err != nil {
				return err
			} else if epoch != l.epoch {
				return ErrLeaseLost
			}
		}
		return change(tx)
	})
}

// Release gives the lease up. If that can't be recorded, the next
// holder merely takes over as it would after a crash.
func (l *Lease) Release(ctx context.Context) {
	err := l.Write(ctx, func(tx *Tx) error {
		if l.lock != nil {
			return os.Remove(l.lock.Name())
		}
		return tx.Exec(`UPDATE leases SET node = '' WHERE tenant = $1 AND name = $2`, l.name)
	})
	if l.letGo(); l.lock == nil && err != nil && !errors.Is(err, ErrLeaseLost) {
		l.store.cluster.releaseLater(l)
	}
}

// Locked names the leases that have not been released, whose holder may be alive or dead.
func (s *Store) Locked() (names []string, err error) {
	if s.cluster != nil {
		return All(s.Read(context.Background()), Column[string], `SELECT name FROM leases WHERE tenant = $1 AND node <> ''`)
	}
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
func (s *Store) Retire(tx *Tx, name string) (err error) {
	l := &Lease{store: s, name: name}
	defer l.letGo()
	if s.cluster != nil {
		err = l.claimRow(tx)
	} else if err = l.claimFile(tx); err == nil {
		err = os.Remove(l.lock.Name())
	}
	if err != nil {
		return err
	}
	return tx.Exec(`DELETE FROM leases WHERE tenant = $1 AND name = $2`, name)
}

func (s *Store) tryLock(tx *Tx, name string) (*os.File, error) {
	lock, err := os.OpenFile(s.lockPath(name), os.O_CREATE|os.O_RDWR, 0o600)
	if err != nil {
		return nil, err
	}
	if err = flock(lock, syscall.LOCK_EX|syscall.LOCK_NB); err == nil {
		return lock, nil
	}
	_ = lock.Close()
	if !errors.Is(err, syscall.EWOULDBLOCK) {
		return nil, fmt.Errorf("lock %s: %w", lock.Name(), err)
	}
	held, err := One(tx.Reader, scanHolder, `SELECT holder, since FROM leases WHERE tenant = $1 AND name = $2`, name)
	if err != nil {
		return nil, err
	}
	return nil, held
}

func scanHolder(row Row) (*HeldError, error) {
	var holder string
	var since int64
	err := row.Scan(&holder, &since)
	return &HeldError{holder, Time(since)}, err
}

func (s *Store) lockPath(name string) string {
	return filepath.Join(s.locks, url.PathEscape(s.tenant+"."+name))
}

func flock(f *os.File, how int) error {
	for {
		if err := syscall.Flock(int(f.Fd()), how); !errors.Is(err, syscall.EINTR) {
			return err
		}
	}
}

// unlock does not rely on closing alone, because a child that is being started
// shares the file for a moment.
func unlock(lock *os.File) {
	if lock != nil {
		_ = flock(lock, syscall.LOCK_UN)
		_ = lock.Close()
	}
}
