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
	// With a cluster, it is for one tenant.
	cluster *cluster

	waiting atomic.Int64
	mu      sync.Mutex
	open    *group
	// receipt is that of the latest group.
	receipt receipt
}

// A change returns what to do once it is committed.
type change func(*sql.Tx) (committed func(), err error)

type group struct {
	tx     *sql.Tx
	writes int
	// committed are called in order, once the group is on disk.
	committed []func()
	done      chan struct{}
	err       error
}

func (c *committer) write(do change) error {
	g, err := c.join(do)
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
func (c *committer) join(do change) (g *group, err error) {
	c.waiting.Add(1)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.waiting.Add(-1)
	if c.open == nil {
		if c.open, err = c.begin(); err != nil {
			return nil, err
		}
	}
	g, c.open.err = c.open, errPanicked
	defer func() {
		if g.writes++; g.err != nil || g.writes == maxGroup || c.waiting.Load() == 0 {
			c.close(g)
		}
	}()
	err, g.err = g.apply(do)
	return g, err
}

func (c *committer) begin() (g *group, err error) {
	g = &group{done: make(chan struct{})}
	if g.tx, err = c.db.BeginTx(context.Background(), nil); err == nil && c.cluster != nil {
		c.receipt.serial++
		if err = c.cluster.takeTurn(g.tx, c.receipt); err != nil {
			_ = g.tx.Rollback()
		}
	}
	if err != nil {
		return nil, err
	}
	return g, nil
}

// apply returns the change's own error, and one that spoils the whole group.
func (g *group) apply(do change) (own, spoiled error) {
	// The first needs no savepoint: if it fails, there is nothing else to keep.
	if g.writes > 0 {
		if _, err := g.tx.Exec("SAVEPOINT write"); err != nil {
			return nil, err
		}
	}
	committed, err := do(g.tx)
	switch {
	case g.writes == 0 && err != nil:
		return err, err
	case err != nil:
		// After some faults, such as a full disk, SQLite has undone the whole transaction.
		if _, lost := g.tx.Exec("ROLLBACK TO write"); lost != nil {
			return err, err
		}
	default:
		g.committed = append(g.committed, committed)
	}
	if g.writes > 0 {
		_, spoiled = g.tx.Exec("RELEASE write")
	}
	return err, spoiled
}

func (c *committer) close(g *group) {
	defer close(g.done)
	if c.open = nil; g.err != nil {
		// A change may have put the loss of its connection in words of its own.
		if err := g.tx.Rollback(); c.cluster != nil && isLost(err) {
			g.err = lostError{g.err}
		}
		return
	}
	if g.err = g.tx.Commit(); c.cluster != nil && isLost(g.err) {
		g.err = c.cluster.outcome(c.receipt, g.err)
	}
	for i := 0; i < len(g.committed) && g.err == nil; i++ {
		g.committed[i]()
	}
}
