// Package store keeps Reeve's state: connections, transactions, migrations,
// hash-linked events and their feed, blobs and leases. Feature packages bring their own
// queries.
//
// A write that has returned is on disk, and any number of processes can share
// one store.
package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"time"

	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"

	"reeve/internal/platform/hint"
)

// ErrNotFound is returned for a row, event or blob that does not exist.
var ErrNotFound = hint.NotFound.Mark(errors.New("not found"))

const (
	// localTenant owns everything in a home that one person uses.
	localTenant = "local"
	maxReaders  = 4
	// busyTimeout is how many milliseconds a write waits for other processes.
	busyTimeout = "30000"
	// cacheKiB is each connection's cache of pages. The system's own holds the rest.
	cacheKiB = "512"
)

// A Store is one tenant's view of a database.
type Store struct {
	path           string
	locks          string
	tenant         string
	masker         Masker
	folds          []Fold
	writer, reader *sql.DB
	commits        *committer
	feed           *feed
	presence       *os.File
}

// Open opens the SQLite database in dir, making or migrating it as needed.
// Every event that is appended passes through the folds.
func Open(ctx context.Context, dir string, folds ...Fold) (*Store, error) {
	s := &Store{path: filepath.Join(dir, File), locks: filepath.Join(dir, locksDir), tenant: localTenant, masker: unmasked{}, folds: folds}
	if err := os.MkdirAll(s.locks, 0o700); err != nil {
		return nil, err
	}
	if err := s.enter(); err != nil {
		return nil, err
	}
	s.writer = s.connect(1, "_txlock=immediate&_pragma=synchronous(FULL)&_pragma=foreign_keys(1)")
	s.reader = s.connect(maxReaders, "_pragma=query_only(1)")
	// Each keeps a cache of pages, which an idle server should not hold.
	s.reader.SetConnMaxIdleTime(2 * time.Second)
	s.feed = &feed{read: s.Read(ctx), bells: &bells{dir: filepath.Join(dir, bellsDir), owner: NewID()}, followers: map[string]map[*follower]bool{}}
	s.commits = &committer{db: s.writer, committed: s.feed.publish}
	if err := s.migrate(ctx); err != nil {
		return nil, errors.Join(s.explain(err), s.Close())
	}
	return s, nil
}

// createPrivate makes the database's file, because SQLite would let others read
// it. An existing one is not opened: closing it would drop this process's locks.
func createPrivate(path string) error {
	f, err := os.OpenFile(path, os.O_CREATE|os.O_EXCL, 0o600)
	if errors.Is(err, os.ErrExist) {
		return nil
	}
	if err != nil {
		return err
	}
	return f.Close()
}

func (s *Store) connect(connections int, options string) *sql.DB {
	source := url.URL{Scheme: "file", Path: s.path, RawQuery: "_busy_timeout=" + busyTimeout + "&_pragma=cache_size(-" + cacheKiB + ")&" + options}
	db := sql.OpenDB(connector(source.String()))
	db.SetMaxOpenConns(connections)
	db.SetMaxIdleConns(connections)
	return db
}

// Close releases the connections. Nothing depends on its being called.
func (s *Store) Close() error {
	defer unlock(s.presence)
	return errors.Join(s.reader.Close(), s.writer.Close())
}

// Check reads the whole database, and returns the first damage that it finds.
func (s *Store) Check(ctx context.Context) error {
	verdict, err := s.Verdict(ctx, "PRAGMA quick_check(1)")
	if err != nil || verdict == "ok" {
		return err
	}
	return hint.With(fmt.Errorf("%s: %s", s.path, verdict), damagedAdvice)
}

const damagedAdvice = "The file is damaged. Restore it from a backup, or move it away to start afresh."

// explain names the database in its own errors, and says what to do about them.
func (s *Store) explain(err error) error {
	cause, ok := errors.AsType[*sqlite.Error](err)
	if !ok {
		return err
	}
	err = fmt.Errorf("%s: %w", s.path, err)
	switch cause.Code() & 0xff {
	case sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR:
		return hint.With(hint.NoRoom.Mark(err), "Check that the disk has room. All that was recorded is safe, and the work can go on from there.")
	case sqlite3.SQLITE_BUSY:
		return hint.With(hint.Unavailable.Mark(err), "Another program keeps the database locked. Close it and try again.")
	case sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB:
		return hint.With(err, damagedAdvice)
	case sqlite3.SQLITE_CANTOPEN, sqlite3.SQLITE_READONLY:
		return hint.With(err, "Check who owns the file and its folder, or set REEVE_HOME to another folder.")
	}
	return err
}
