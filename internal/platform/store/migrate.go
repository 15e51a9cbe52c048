package store

import (
	"context"
	"database/sql"
	"embed"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"

	"github.com/pressly/goose/v3"

	"reeve/internal/platform/hint"
)

// Migrations are numbered from 1 with no gaps, so the count is the version.
//
//go:embed migrations/*.sql
var migrations embed.FS

const versionTable = "schema_versions"

func (s *Store) migrate(ctx context.Context) error {
	files, err := migrations.ReadDir("migrations")
	if err != nil {
		return err
	}
	number, _, _ := strings.Cut(files[len(files)-1].Name(), "_")
	want, err := strconv.Atoi(number)
	if err != nil {
		return err
	}
	switch have := s.version(ctx); {
	case have == want:
		return nil
	case have > want:
		err := fmt.Errorf("%s was written by a newer Reeve (format %d; this one reads up to %d)", s.path, have, want)
		return hint.With(err, "Upgrade Reeve, or set REEVE_HOME to another folder. Nothing was changed.")
	}
	return s.Migrating(func(db *sql.DB) error { return upgrade(ctx, db) })
}

// version is 0 if it can't be read: upgrade then makes the table, or meets the
// same fault and reports it. Each connection parses the whole schema, so it asks a
// reader, and a command that only reads never opens the writer.
func (s *Store) version(ctx context.Context) (version int) {
	_ = s.reader.QueryRowContext(ctx, "SELECT max(version_id) FROM "+versionTable).Scan(&version)
	return version
}

// Migrating lends the writer to what makes tables, such as a library with
// migrations of its own. Processes that start together take turns, and the later
// ones find nothing to do.
func (s *Store) Migrating(migrate func(*sql.DB) error) error {
	lock, err := os.OpenFile(filepath.Join(s.locks, ".migrate"), os.O_CREATE|os.O_RDWR, 0o600)
	if err != nil {
		return err
	}
	defer unlock(lock)
	if err := flock(lock, syscall.LOCK_EX); err != nil {
		return err
	}
	return migrate(s.writer)
}

// HasTable reports whether a table has been made.
func (r Reader) HasTable(name string) (bool, error) {
	return One(r, Column[bool], `SELECT count(*) > 0 FROM sqlite_schema WHERE $1 <> '' AND name = $2`, name)
}

func upgrade(ctx context.Context, db *sql.DB) error {
	if _, err := db.ExecContext(ctx, "PRAGMA journal_mode = WAL"); err != nil {
		return err
	}
	files, err := fs.Sub(migrations, "migrations")
	if err != nil {
		return err
	}
	provider, err := goose.NewProvider(goose.DialectSQLite3, db, files,
		goose.WithTableName(versionTable), goose.WithDisableGlobalRegistry(true))
	if err != nil {
		return err
	}
	_, err = provider.Up(ctx)
	return err
}
