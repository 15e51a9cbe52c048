package store

import (
	"context"
	"database/sql"
	"errors"
	"sync"
	"sync/atomic"
)

// maxGroup is how many writes share one commit at most. Between groups, other
// processes get their turn.
const maxGroup = 64

var errPanicked = errors.New("a write in the same transaction panicked")

// A committer lets writes that wait for one another share a transaction, and so
// one sync of the disk. Each still succeeds or fails by itself.
type committer struct {
	db *sql.DB
	// committed is called for each group, in order, once that is on disk.
	committed func([]Event)

	waiting atomic.Int64
	mu      sync.Mutex
	open    *group
}

type group struct {
	tx     *sql.Tx
	writes int
	events []Event
	done   chan struct{}
	err    error
}

func (c *committer) write(change func(*sql.Tx) ([]Event, error)) error {
	g, err := c.join(change)
	if g == nil {
		return err
	}
	// Even a refusal waits, as it may rest on a write that never reaches the disk.
	if <-g.done; g.err != nil {
		return g.err
	}
	return err
}

// join makes a change in the open group. The last to join commits it.
func (c *committer) join(change func(*sql.Tx) ([]Event, error)) (g *group, err error) {
	c.waiting.Add(1)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.waiting.Add(-1)
	if c.open == nil {
		tx, err := c.db.BeginTx(context.Background(), nil)
		if err != nil {
			return nil, err
		}
		c.open = &group{tx: tx, done: make(chan struct{})}
	}
	g, c.open.err = c.open, errPanicked
	defer func() {
		if g.writes++; g.err != nil || g.writes == maxGroup || c.waiting.Load() == 0 {
			c.close(g)
		}
	}()
	err, g.err = g.apply(change)
	return g, err
}

// apply returns the change's own error, and one that spoils the whole group.
func (g *group) apply(change func(*sql.Tx) ([]Event, error)) (own, spoiled error) {
	// The first needs no savepoint: if it fails, there is nothing else to keep.
	if g.writes > 0 {
		if _, err := g.tx.Exec("SAVEPOINT write"); err != nil {
			return nil, err
		}
	}
	events, err := change(g.tx)
	switch {
	case g.writes == 0 && err != nil:
		return err, err
	case err != nil:
		// After some faults, such as a full disk, SQLite has undone the whole transaction.
		if _, lost := g.tx.Exec("ROLLBACK TO write"); lost != nil {
			return err, err
		}
	default:
		g.events = append(g.events, events...)
	}
	if g.writes > 0 {
		_, spoiled = g.tx.Exec("RELEASE write")
	}
	return err, spoiled
}

func (c *committer) close(g *group) {
	defer close(g.done)
	if c.open = nil; g.err != nil {
		_ = g.tx.Rollback()
	} else if g.err = g.tx.Commit(); g.err == nil {
		c.committed(g.events)
	}
}
