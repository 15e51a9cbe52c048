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

const (
	maxReaders = 4
	// busyTimeout is how many milliseconds a write waits for other processes.
	busyTimeout = "30000"
	// cacheKiB is each connection's cache of pages. The system's own holds the rest.
	cacheKiB = "512"
)

// Open opens the SQLite database in dir, making or migrating it as needed.
// Every event that is appended passes through the folds.
func Open(ctx context.Context, dir string, folds ...Fold) (*Store, error) {
	d, err := newDatabase(dir, folds)
	if err != nil {
		return nil, err
	}
	d.writer = connect(d.path(), 1, "_txlock=immediate&_pragma=synchronous(FULL)&_pragma=foreign_keys(1)")
	d.reader = connect(d.path(), maxReaders, "_pragma=query_only(1)")
	// Each keeps a cache of pages, which an idle server should not hold.
	d.reader.SetConnMaxIdleTime(2 * time.Second)
	if err = createPrivate(d.path()); err == nil {
		err = d.migrate(ctx)
	}
	if err != nil {
		return nil, errors.Join(d.explain(err), d.Close())
	}
	return d.ForTenant(LocalTenant), nil
}

func (d *database) path() string { return filepath.Join(d.home, File) }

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

func connect(path string, connections int, options string) *sql.DB {
	source := url.URL{Scheme: "file", Path: path, RawQuery: "_busy_timeout=" + busyTimeout + "&_pragma=cache_size(-" + cacheKiB + ")&" + options}
	db := sql.OpenDB(connector(source.String()))
	db.SetMaxOpenConns(connections)
	db.SetMaxIdleConns(connections)
	return db
}

// Check reads the whole database, and returns the first damage that it finds. Of PostgreSQL it
// asks only that it answers.
func (s *Store) Check(ctx context.Context) error {
	if s.cluster != nil {
		return s.explain(s.reader.PingContext(ctx))
	}
	verdict, err := s.Verdict(ctx, "PRAGMA quick_check(1)")
	if err != nil || verdict == "ok" {
		return err
	}
	return hint.With(fmt.Errorf("%s: %s", s.path(), verdict), damagedAdvice)
}

const damagedAdvice = "The file is damaged. Restore it from a backup, or move it away to start afresh."

func explainSQLite(path string, err error) error {
	cause, ok := errors.AsType[*sqlite.Error](err)
	if !ok {
		return err
	}
	err = fmt.Errorf("%s: %w", path, err)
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
