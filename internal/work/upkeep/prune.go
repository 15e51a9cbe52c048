// Package upkeep keeps a home in order over the years: it deletes what has had its
// time, and makes and restores backups.
//
// All of it can be killed at any point, and none of it holds up a running server
// for long. No chain stops verifying by it, and no checkout or branch is touched.
package upkeep

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"reeve/internal/platform/config"
	"reeve/internal/platform/store"
)

const (
	// Grace is how long a blob that nothing needs is kept, for a message to attach it.
	Grace = 24 * time.Hour
	// KeyLife is how long an idempotency key holds, unless it goes with its session.
	KeyLife = 30 * 24 * time.Hour
	// batch is how many small rows one transaction deletes.
	batch = 500
)

// Pruned counts what was deleted, or in a dry run what would be.
type Pruned struct {
	DryRun   bool `json:"dry_run"`
	Sessions int  `json:"sessions"`
	// Blobs were named by nothing, and Emptied have kept their names.
	Blobs   int   `json:"blobs"`
	Emptied int   `json:"emptied_blobs"`
	Bytes   int64 `json:"blob_bytes"`
	Grants  int   `json:"grants"`
	Keys    int   `json:"keys"`
	Audit   int   `json:"audit_entries"`
	// Records are old firings and letters.
	Records int `json:"records"`
}

// A Pruner applies retention to one home.
type Pruner struct {
	Store *store.Store
	// Data is the home's data folder.
	Data      string
	Retention config.Retention
	Now       time.Time
	DryRun    bool
}

// Prune deletes all that has had its time. With nothing to do it writes nothing.
func (p Pruner) Prune(ctx context.Context) (done Pruned, err error) {
	done.DryRun = p.DryRun
	if done.Sessions, err = p.sessions(ctx); err != nil {
		return done, err
	}
	if err := p.blobs(ctx, &done); err != nil {
		return done, err
	}
	if done.Grants, err = p.rows(ctx, "grants", "owner, rule", "expires > 0 AND expires < $2", p.Now.UnixMicro()); err != nil {
		return done, err
	}
	if done.Keys, err = p.rows(ctx, "requests", "scope, id", "scope <> 'run' AND scope NOT LIKE 'verify %' AND created < $2", p.before(KeyLife)); err != nil {
		return done, err
	}
	if done.Records, err = p.records(ctx); err != nil {
		return done, err
	}
	// The latest entry stays, so that no id is given twice.
	done.Audit, err = p.rows(ctx, "audit", "id", "time < $2 AND id < (SELECT max(id) FROM audit WHERE tenant = $1)", p.before(p.Retention.Audit))
	return done, err
}

// records deletes the firings that can't come again, and the letters that have gone and that no task relies on.
func (p Pruner) records(ctx context.Context) (int, error) {
	const lettersLife = 90 * 24 * time.Hour
	firings, errFirings := p.rows(ctx, "firings", "id", "expires > 0 AND expires < $2", p.Now.UnixMicro())
	letters, err := p.rows(ctx, "outbox", "id", "task = '' AND state IN ('sent', 'dropped') AND updated < $2", p.before(lettersLife))
	return firings + letters, cmp.Or(errFirings, err)
}

// before returns the time that lies an age back, in microseconds. An age of 0 is
// for ever, and nothing is older than that.
func (p Pruner) before(age time.Duration) int64 {
	if age == 0 {
		return 0
	}
	return p.Now.Add(-age).UnixMicro()
}

// rows deletes those of a table that meet a condition, in which $2 is a time.
func (p Pruner) rows(ctx context.Context, table, key, condition string, cutoff int64) (int, error) {
	from := fmt.Sprintf("FROM %s WHERE tenant = $1 AND %s", table, condition)
	count, err := store.One(p.Store.Read(ctx), store.Column[int], "SELECT count(*) "+from, cutoff)
	if err != nil || count == 0 || p.DryRun {
		return count, err
	}
	return count, inBatches(ctx, p.Store, func(tx *store.Tx) (int, error) {
		return deleteRows(tx, fmt.Sprintf("DELETE FROM %s WHERE tenant = $1 AND (%s) IN (SELECT %[2]s %s LIMIT %d)", table, key, from, batch), cutoff)
	})
}

// inBatches repeats a transaction until it deletes less than a batch.
func inBatches(ctx context.Context, s *store.Store, some func(*store.Tx) (int, error)) (err error) {
	for deleted := batch; deleted == batch && err == nil; {
		if err = ctx.Err(); err == nil {
			err = s.Write(ctx, func(tx *store.Tx) (err error) {
				deleted, err = some(tx)
				return err
			})
		}
	}
	return err
}

func deleteRows(tx *store.Tx, statement string, args ...any) (int, error) {
	deleted, err := store.All(tx.Reader, store.Column[int], statement+" RETURNING 1", args...)
	return len(deleted), err
}
