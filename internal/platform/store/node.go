package store

import (
	"context"
	"encoding/json"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
)

const (
	// now and boot are the database's clock, and the start of its server.
	now, boot = `(extract(epoch FROM clock_timestamp()) * 1e6)::bigint`, `(extract(epoch FROM pg_postmaster_start_time()) * 1e6)::bigint`
	// alive holds for a node n that has renewed its row lately, and whose connection has not closed. So one that is killed is
	// replaced at once, and one that is frozen or cut off after a while. A restart of the server closes all, and gives each a whole life to come back.
	alive = `coalesce(CASE WHEN n.boot = ` + boot + ` THEN n.renewed + n.life > ` + now + ` AND NOT pg_try_advisory_xact_lock_shared(n.lock)
		ELSE greatest(n.renewed, ` + boot + `) + n.life > ` + now + ` END, FALSE)`
	// A row that has not been renewed for forgetAfter is deleted.
	forgetAfter = 24 * time.Hour
)

// A cluster is this process's part in a database that others share. It is a node from
// the first time that it takes a lease or follows the feed, and one renewal keeps all its leases.
type cluster struct {
	*database
	config        *pgx.ConnConfig
	id            string
	where, schema string
	life          time.Duration

	ctx     context.Context
	stop    context.CancelFunc
	workers sync.WaitGroup
	joining sync.Once
	// enrolled is closed once the node has a row, and status is what that says of it.
	enrolled chan struct{}
	status   atomic.Pointer[func() any]
	// own has the leases in this process's hands, by their paths, and unreleased those that it could not give back.
	own, unreleased sync.Map
	hasWritten      atomic.Bool
	outbox          outbox
	heard           chan news
}

func newCluster(d *database, config *pgx.ConnConfig, life time.Duration) *cluster {
	c := &cluster{database: d, config: config, id: NewID(), life: life, enrolled: make(chan struct{}), heard: make(chan news, maxBacklog)}
	c.where = fmt.Sprintf("the database %s at %s:%d", config.Database, config.Host, config.Port)
	c.ctx, c.stop = context.WithCancel(context.Background())
	return c
}

func (c *cluster) join() {
	c.joining.Do(func() {
		c.workers.Go(c.pass)
		c.workers.Go(func() {
			for c.attend(); c.ctx.Err() == nil; c.attend() {
				select {
				case <-c.ctx.Done():
				case <-time.After(min(c.life/10, 200*time.Millisecond)):
				}
			}
		})
	})
}

// enrol waits until the others can tell that this node is alive.
func (c *cluster) enrol() error {
	c.join()
	select {
	case <-c.enrolled:
		return nil
	case <-c.ctx.Done():
		return c.ctx.Err()
	case <-time.After(patience):
		return lostError{fmt.Errorf("this node could not register within %s", patience)}
	}
}

// attend listens and renews on one connection, for as long as that lasts.
func (c *cluster) attend() {
	conn, err := pgx.ConnectConfig(c.ctx, c.config)
	if err != nil {
		return
	}
	defer func() { _ = conn.Close(context.Background()) }()
	key := c.lockKey("node " + c.id)
	// If the server still takes an earlier connection for open, that holds the lock, to the same effect.
	if _, err = conn.Exec(c.ctx, fmt.Sprintf(`LISTEN %s; SET synchronous_commit = off; SELECT pg_try_advisory_lock(%d)`, c.channel(), key)); err != nil {
		return
	}
	for renewed := (time.Time{}); err == nil; {
		if time.Since(renewed) >= c.life/4 {
			renewed, err = time.Now(), c.renew(conn, key)
			continue
		}
		waiting, cancel := context.WithDeadline(c.ctx, renewed.Add(c.life/4))
		notice, errWait := conn.WaitForNotification(waiting)
		if cancel(); errWait == nil {
			c.hear(notice.Payload)
		} else if c.ctx.Err() != nil || conn.IsClosed() {
			err = errWait
		}
	}
}

func (c *cluster) renew(conn *pgx.Conn, key int64) error {
	status := []byte("null")
	if describe := c.status.Load(); describe != nil {
		status, _ = json.Marshal((*describe)())
	}
	ctx, cancel := context.WithTimeout(c.ctx, c.life)
	defer cancel()
	// The lock is tried again, since another's look at it may have been in the way.
	_, err := conn.Exec(ctx, `INSERT INTO nodes (tenant, id, name, started, renewed, life, boot, lock, status)
		SELECT $1, $2, $3, `+now+`, `+now+`, $4, `+boot+`, $5::bigint, $6 FROM pg_try_advisory_lock($5::bigint)
		ON CONFLICT (tenant, id) DO UPDATE SET renewed = excluded.renewed, boot = excluded.boot, status = excluded.status`,
		Directory, c.id, processName(), c.life.Microseconds(), key, status)
	if err != nil {
		return err
	}
	select {
	case <-c.enrolled:
	default:
		close(c.enrolled)
		_, err = conn.Exec(ctx, `DELETE FROM nodes WHERE tenant = $1 AND renewed < `+now+` - $2`, Directory, forgetAfter.Microseconds())
	}
	c.unreleased.Range(func(lease, _ any) bool {
		l := lease.(*Lease)
		// The epoch of a claim that was not made goes to the next.
		if _, err = conn.Exec(ctx, `UPDATE leases SET node = 'gone' WHERE tenant = $1 AND name = $2 AND epoch = $3 AND node = $4 AND since = $5`,
			l.store.tenant, l.name, l.epoch, c.id, l.since); err == nil {
			c.unreleased.Delete(l)
		}
		return err == nil
	})
	return err
}

// releaseLater keeps a lease from being held for as long as this node lives.
func (c *cluster) releaseLater(l *Lease) { c.unreleased.Store(l, true) }

func (c *cluster) leave() {
	c.outbox.flush(c)
	c.stop()
	c.workers.Wait()
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	select {
	case <-c.enrolled:
		// A row that stays is only listed as gone.
		_, _ = c.writer.ExecContext(ctx, `DELETE FROM nodes WHERE tenant = $1 AND id = $2`, Directory, c.id)
	default:
	}
	c.dropReceipts(ctx)
}

type holder struct {
	HeldError
	node  string
	alive bool
}

// holderOf goes by this process's own word for a lease of its own, which is right even while it can't renew.
func (s *Store) holderOf(r Reader, name string) (holder, error) {
	h, err := Optional(One(r, func(row Row) (h holder, err error) {
		var since int64
		err = row.Scan(&h.Holder, &since, &h.node, &h.alive)
		h.Since = Time(since)
		return h, err
	}, `SELECT l.holder, l.since, l.node, `+alive+` FROM leases l LEFT JOIN nodes n ON n.tenant = $3 AND n.id = l.node WHERE l.tenant = $1 AND l.name = $2`, name, Directory))
	if _, here := s.cluster.own.Load(s.lockPath(name)); h.node == s.cluster.id {
		h.alive = here
	}
	return h, err
}

// claimRow refuses also while an earlier holder in this process has yet to notice its loss, as the two would share files.
func (l *Lease) claimRow(tx *Tx) error {
	l.letGo()
	h, err := l.store.holderOf(tx.Reader, l.name)
	if err != nil {
		return err
	}
	if l.TakenOver = h.node != ""; h.alive {
		return &h.HeldError
	} else if _, here := l.store.cluster.own.LoadOrStore(l.store.lockPath(l.name), l); here {
		return &HeldError{processName(), h.Since}
	}
	return nil
}

// HeldElsewhere names the leases that other live nodes hold. On SQLite it names none.
func (s *Store) HeldElsewhere(ctx context.Context) (map[string]bool, error) {
	if s.cluster == nil {
		return nil, nil
	}
	names, err := All(s.Read(ctx), Column[string], `SELECT name FROM leases WHERE tenant = $1 AND node <> ''
		AND node IN (SELECT n.id FROM nodes n WHERE n.tenant = $2 AND n.id <> $3 AND `+alive+`)`, Directory, s.cluster.id)
	held := make(map[string]bool, len(names))
	for _, name := range names {
		held[name] = true
	}
	return held, err
}

// A Node is a process that has said what it does.
type Node struct {
	ID, Name         string
	Started, Renewed time.Time
	Alive            bool
	Status           json.RawMessage
}

// Describe has each renewal tell the others what describe returns, which must be quick. On SQLite it does nothing.
func (d *database) Describe(describe func() any) {
	if d.cluster != nil {
		d.cluster.status.Store(&describe)
		d.cluster.join()
	}
}

// Nodes lists those that describe themselves, the oldest first.
func (d *database) Nodes(ctx context.Context, limit int) ([]Node, error) {
	if d.cluster == nil {
		return nil, nil
	}
	return All(d.ForTenant(Directory).Read(ctx), func(row Row) (n Node, err error) {
		var started, renewed int64
		err = row.Scan(&n.ID, &n.Name, &started, &renewed, &n.Alive, (*[]byte)(&n.Status))
		n.Started, n.Renewed = Time(started), Time(renewed)
		return n, err
	}, `SELECT id, name, started, renewed, `+alive+`, status FROM nodes n WHERE tenant = $1 AND status <> 'null' ORDER BY started LIMIT $2`, limit)
}

// NodeID is this process's among the Nodes, or "" on SQLite.
func (d *database) NodeID() string {
	if d.cluster == nil {
		return ""
	}
	return d.cluster.id
}
