package store

import (
	"context"
	"database/sql"

	"reeve/internal/platform/hint"
)

// A receipt is a row that each transaction on PostgreSQL writes, by which its process can tell whether a commit
// that got no answer was made. pg_xact_status can't: after a crash, a lost transaction's id goes to another.
type receipt struct {
	tenant string
	// serial counts the process's transactions for the tenant, of which one is open at a time.
	serial int64
}

// takeTurn waits until no other transaction writes for a tenant, as SQLite's BEGIN IMMEDIATE does, and writes the receipt.
// Each later statement then sees all that those have written, and positions are in the order of the commits.
func (c *cluster) takeTurn(tx *sql.Tx, r receipt) error {
	c.hasWritten.Store(true)
	_, err := tx.Exec(`INSERT INTO receipts (tenant, node, serial, made) SELECT $1, $2, $3, `+now+` FROM pg_advisory_xact_lock($4)
		ON CONFLICT (tenant, node) DO UPDATE SET serial = excluded.serial, made = excluded.made`, r.tenant, c.id, r.serial, c.lockKey("tenant "+r.tenant))
	return err
}

// outcome returns nil if a commit was made before its connection was lost.
func (c *cluster) outcome(r receipt, lost error) error {
	var last int64
	err := c.persist(func() error {
		// Unlike a read, a write to the row waits for the transaction's end, if that is still to come.
		return c.reader.QueryRow(`INSERT INTO receipts (tenant, node, serial, made) VALUES ($1, $2, 0, `+now+`)
			ON CONFLICT (tenant, node) DO UPDATE SET made = excluded.made RETURNING serial`, r.tenant, c.id).Scan(&last)
	})
	switch {
	case err != nil:
		return hint.Unavailable.Refusef("%s was lost during a write, which may have been made: %s", c.where, lost.Error())
	case last != r.serial:
		return lost
	}
	return nil
}

// dropReceipts deletes this process's, and those that killed ones have left. What stays does no harm.
func (c *cluster) dropReceipts(ctx context.Context) {
	if c.hasWritten.Load() {
		_, _ = c.writer.ExecContext(ctx, `DELETE FROM receipts WHERE node = $1 OR made < `+now+` - $2`, c.id, forgetAfter.Microseconds())
	}
}
