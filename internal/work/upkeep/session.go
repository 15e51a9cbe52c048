package upkeep

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"reeve/internal/agent/cell"
	"reeve/internal/agent/search"
	"reeve/internal/agent/session"
	"reeve/internal/platform/store"
	"reeve/internal/work/depot"
	"reeve/internal/work/rewind"
)

// selectExpired finds the sessions that have lain in the trash, or without a
// message or an open ask, since before $2.
const selectExpired = `SELECT id FROM (
	SELECT id FROM sessions WHERE tenant = $1 AND used AND shelf = 'trash' AND updated < $2 UNION ALL
	SELECT id FROM sessions WHERE tenant = $1 AND NOT used AND updated < $2 AND task = ''
		AND id NOT IN (SELECT session FROM asks WHERE tenant = $1 AND decision = '')) AS expired `

func (p Pruner) sessions(ctx context.Context) (deleted int, err error) {
	cutoff := p.before(p.Retention.Trash)
	for after := ""; ; {
		ids, err := store.All(p.Store.Read(ctx), store.Column[string], selectExpired+`WHERE id > $3 ORDER BY id LIMIT $4 + 0`, cutoff, after, batch)
		if err != nil {
			return deleted, err
		}
		for _, after = range ids {
			gone, err := p.expire(ctx, after, cutoff)
			if err = errors.Join(err, ctx.Err()); err != nil {
				return deleted, err
			}
			if gone {
				deleted++
			}
		}
		if len(ids) < batch {
			break
		}
	}
	if p.DryRun {
		return deleted, nil
	}
	return deleted, Sweep(ctx, p.Store, p.Data)
}

// expire deletes a session, unless it is in use or has been brought back meanwhile.
func (p Pruner) expire(ctx context.Context, id string, cutoff int64) (bool, error) {
	if p.DryRun {
		held, err := p.Store.Held(ctx, id)
		return !held, err
	}
	err := p.Store.Write(ctx, func(tx *store.Tx) error {
		if _, err := store.One(tx.Reader, store.Column[string], selectExpired+`WHERE id = $3`, cutoff, id); err != nil {
			return err
		}
		return Delete(p.Store, tx, id)
	})
	if _, held := errors.AsType[*store.HeldError](err); held || errors.Is(err, store.ErrNotFound) {
		return false, nil
	}
	return err == nil, err
}

// Delete deletes a session, or returns a *store.HeldError. What it spent stays
// counted. Its ledger, which may be long, and its files are left to Sweep.
func Delete(s *store.Store, tx *store.Tx, id string) error {
	if err := s.Retire(tx, id); err != nil {
		return err
	}
	for _, statement := range []string{
		`DELETE FROM inbox WHERE tenant = $1 AND session = $2`,
		`DELETE FROM asks WHERE tenant = $1 AND session = $2`,
		`DELETE FROM firing_work WHERE tenant = $1 AND stream IN ($2, 'was ' || $2)`,
		`DELETE FROM grants WHERE tenant = $1 AND owner = $2`,
		`DELETE FROM requests WHERE tenant = $1 AND scope IN ('verify ' || $2, 'message send ' || $2, 'session fork ' || $2)`,
		// A run's key made "ID RUN".
		`DELETE FROM requests WHERE tenant = $1 AND made >= $2 AND made < $2 || '!'`,
		// Its children were in no list, and follow it in time.
		`UPDATE sessions SET shelf = 'trash' WHERE tenant = $1 AND parent = $2 AND parent <> ''`,
		`DELETE FROM sessions WHERE tenant = $1 AND id = $2`,
		`INSERT INTO remains (tenant, session) VALUES ($1, $2)`,
	} {
		if err := tx.Exec(statement, id); err != nil {
			return err
		}
	}
	return depot.Drop(tx, id)
}

// Sweep removes what deleted sessions have left, in the store and under data.
func Sweep(ctx context.Context, s *store.Store, data string) error {
	for {
		id, err := store.Optional(store.One(s.Read(ctx), store.Column[string], `SELECT session FROM remains WHERE tenant = $1 LIMIT 1`))
		if err != nil || id == "" {
			return cmp.Or(err, rewind.Sweep(data))
		}
		if err := sweep(ctx, s, data, id); err != nil {
			return fmt.Errorf("delete session %s: %w", id, err)
		}
	}
}

func sweep(ctx context.Context, s *store.Store, data, id string) error {
	if err := inBatches(ctx, s, func(tx *store.Tx) (int, error) { return search.Forget(tx, id, batch) }); err != nil {
		return err
	}
	err := inBatches(ctx, s, func(tx *store.Tx) (int, error) {
		return deleteRows(tx, `DELETE FROM events WHERE tenant = $1 AND stream = $2
			AND seq IN (SELECT seq FROM events WHERE tenant = $1 AND stream = $2 LIMIT $3 + 0)`, id, batch)
	})
	if err != nil {
		return err
	}
	// The id may come from a backup, and must lead nowhere else.
	if filepath.IsLocal(id) && filepath.Base(id) == id && id != "." {
		if err := errors.Join(os.RemoveAll(filepath.Join(data, session.AttachmentsDir(id))), os.RemoveAll(filepath.Join(data, cell.HomesDir(id))),
			rewind.Forget(data, id)); err != nil {
			return err
		}
	}
	return s.Write(ctx, func(tx *store.Tx) error {
		return errors.Join(tx.Exec(`DELETE FROM streams WHERE tenant = $1 AND id = $2`, id), tx.Exec(`DELETE FROM remains WHERE tenant = $1 AND session = $2`, id))
	})
}

// EachSession hands over the id of every session, on any shelf.
func EachSession(ctx context.Context, s *store.Store, handle func(id string) error) error {
	for after := ""; ; {
		ids, err := store.All(s.Read(ctx), store.Column[string], `SELECT id FROM sessions WHERE tenant = $1 AND id > $2 ORDER BY id LIMIT $3 + 0`, after, batch)
		for i := 0; i < len(ids) && err == nil; i++ {
			after, err = ids[i], errors.Join(handle(ids[i]), ctx.Err())
		}
		if err != nil || len(ids) < batch {
			return err
		}
	}
}
