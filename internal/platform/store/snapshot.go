package store

import (
	"context"
	"errors"
	"os"
	"path/filepath"

	"reeve/internal/platform/hint"
)

// Snapshot copies the database, as it is at one moment, into an empty folder as one of
// SQLite's. No writer waits for it.
func (s *Store) Snapshot(ctx context.Context, dir string) error {
	if s.cluster != nil {
		target, err := Open(ctx, dir)
		if err != nil {
			return err
		}
		_, err = s.CopyTo(ctx, target)
		return errors.Join(err, target.Checkpoint(ctx), target.Close())
	}
	target := filepath.Join(dir, File)
	if err := createPrivate(target); err != nil {
		return err
	}
	// The readers may not write even another file.
	if err := execApart(ctx, s.path(), "VACUUM INTO $1", target); err != nil {
		return err
	}
	return execApart(ctx, target, "PRAGMA journal_mode = WAL")
}

// Checkpoint moves the write-ahead log into the database, and empties it.
func (s *Store) Checkpoint(ctx context.Context) error {
	if s.cluster != nil {
		return nil
	}
	db := connect(s.path(), 1, "_pragma=synchronous(FULL)")
	var busy, logged, moved int
	err := db.QueryRowContext(ctx, "PRAGMA wal_checkpoint(TRUNCATE)").Scan(&busy, &logged, &moved)
	if err == nil && busy != 0 {
		err = hint.With(hint.Unavailable.Mark(errors.New("a reader keeps the write-ahead log in use")), "Try again once it has finished.")
	}
	return s.explain(errors.Join(err, db.Close()))
}

// Verdict runs one of SQLite's checks, on a new connection. One that has searched
// before would check the full-text index as it was then, and find it damaged.
func (s *Store) Verdict(ctx context.Context, check string) (verdict string, err error) {
	db := connect(s.path(), 1, "_pragma=query_only(1)")
	err = db.QueryRowContext(ctx, check).Scan(&verdict)
	return verdict, s.explain(errors.Join(err, db.Close()))
}

// Sizes returns the bytes that SQLite's database and its write-ahead log take.
func (s *Store) Sizes() (database, log int64) {
	size := func(path string) int64 {
		info, err := os.Stat(path)
		if err != nil {
			return 0
		}
		return info.Size()
	}
	return size(s.path()), size(s.path() + "-wal")
}

// execApart runs a long statement on a connection of its own.
func execApart(ctx context.Context, path, statement string, args ...any) error {
	db := connect(path, 1, "_pragma=synchronous(FULL)")
	_, err := db.ExecContext(ctx, statement, args...)
	return explainSQLite(path, errors.Join(err, db.Close()))
}
