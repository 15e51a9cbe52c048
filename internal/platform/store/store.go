// Package store keeps Reeve's state: connections, transactions, migrations,
// hash-linked events and their feed, blobs and leases. Feature packages bring their own
// queries, in the SQL that both SQLite and PostgreSQL speak.
//
// A write that has returned is on disk, and any number of processes can share
// one store. A tenant's writes happen one after the other, on either database.
package store

import (
	"context"
	"database/sql"
	"errors"
	"os"
	"path/filepath"
	"sync"

	"reeve/internal/platform/hint"
)

// ErrNotFound is returned for a row, event or blob that does not exist.
var ErrNotFound = hint.NotFound.Mark(errors.New("not found"))

const (
	// LocalTenant owns everything in a home that one person uses.
	LocalTenant = "local"
	// Directory is the tenant of the rows that belong to none.
	Directory = "*"
)

// A Store is one tenant's view of a database.
type Store struct {
	*database
	tenant string
	// dir is the folder of the tenant's files on this machine.
	dir     string
	masker  Masker
	commits *committer
	feed    *feed
}

// A database is what the tenants' views share.
type database struct {
	// home is the data folder. The database's file is there, unless cluster is set.
	home           string
	locks          string
	folds          []Fold
	writer, reader *sql.DB
	presence       *os.File
	cluster        *cluster
	objects        Objects

	mu    sync.Mutex
	views map[string]*Store
}

func newDatabase(dir string, folds []Fold) (*database, error) {
	d := &database{home: dir, locks: filepath.Join(dir, locksDir), folds: folds, views: map[string]*Store{}}
	if err := os.MkdirAll(d.locks, 0o700); err != nil {
		return nil, err
	}
	return d, d.enter()
}

// ForTenant returns a tenant's view of the same database. It masks nothing.
func (d *database) ForTenant(name string) *Store {
	d.mu.Lock()
	defer d.mu.Unlock()
	if s := d.views[name]; s != nil {
		return s
	}
	s := &Store{database: d, tenant: name, dir: d.home, masker: unmasked{}}
	if name != LocalTenant {
		s.dir = filepath.Join(d.home, "tenants", name)
	}
	s.feed = &feed{read: s.Read(context.Background()), cluster: d.cluster, followers: map[string]map[*follower]bool{}}
	s.feed.bells = &bells{dir: filepath.Join(s.dir, bellsDir), owner: NewID()}
	// SQLite has one writer for all.
	if local := d.views[LocalTenant]; d.cluster == nil && local != nil {
		s.commits = local.commits
	} else {
		s.commits = &committer{db: d.writer, cluster: d.cluster, receipt: receipt{tenant: name}}
	}
	d.views[name] = s
	return s
}

// Tenant names whose view this is.
func (s *Store) Tenant() string { return s.tenant }

// Shared reports whether the database is PostgreSQL, which other machines may use too.
func (d *database) Shared() bool { return d.cluster != nil }

// Close releases the connections, of every tenant's view. Nothing depends on its being called.
func (d *database) Close() error {
	defer unlock(d.presence)
	if d.cluster != nil {
		d.cluster.leave()
	}
	return errors.Join(d.reader.Close(), d.writer.Close())
}

// Where says, with no password, where the data is.
func (d *database) Where() string {
	if d.cluster != nil {
		return d.cluster.where
	}
	return d.path()
}

// explain names the database in its own errors, and says what to do about them.
func (d *database) explain(err error) error {
	if d.cluster != nil {
		return d.cluster.explain(err)
	}
	return explainSQLite(d.path(), err)
}
