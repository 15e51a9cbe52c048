package store

import (
	"cmp"
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"hash/fnv"
	"io"
	"math/rand/v2"
	"net"
	"reflect"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/stdlib"

	"reeve/internal/platform/hint"
)

const (
	// UsualLife is how long a node that has gone silent keeps its leases.
	UsualLife = 15 * time.Second
	// A node has at most so many connections for reading, and for writing, and one to listen on.
	clusterReaders, clusterWriters = 6, 5
	// patience is how long a statement is tried again while the database can't be reached.
	patience = time.Minute
)

// Postgres says how to reach a database that several machines share.
type Postgres struct {
	URL string
	// Life, unless 0, takes the place of UsualLife.
	Life time.Duration
	// Objects, if set, holds the large blobs.
	Objects Objects
}

// OpenPostgres is Open for that. The folder holds only what is this machine's own.
func OpenPostgres(ctx context.Context, dir string, p Postgres, folds ...Fold) (*Store, error) {
	config, err := pgx.ParseConfig(p.URL)
	if err != nil || !strings.HasPrefix(p.URL, "postgres") {
		// The parser's own words may hold the password.
		return nil, hint.With(hint.Invalidf("the database's URL can't be read"), "Give one such as postgres://user:password@host:5432/reeve.")
	}
	d, err := newDatabase(dir, folds)
	if err != nil {
		return nil, err
	}
	c := newCluster(d, config, cmp.Or(p.Life, UsualLife))
	// A node that freezes in a transaction would keep all others from writing.
	config.RuntimeParams["idle_in_transaction_session_timeout"] = strconv.FormatInt(c.life.Milliseconds(), 10)
	config.RuntimeParams["application_name"] = cmp.Or(config.RuntimeParams["application_name"], "reeve")
	config.ConnectTimeout = cmp.Or(config.ConnectTimeout, 10*time.Second)
	dial := config.DialFunc
	config.DialFunc = func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := dial(ctx, network, address)
		limitSilence(conn, c.life)
		return conn, err
	}
	d.cluster, d.objects, d.reader, d.writer = c, p.Objects, pool(config, clusterReaders), pool(config, clusterWriters)
	if err = d.reader.QueryRowContext(ctx, `SELECT coalesce(current_schema(), '')`).Scan(&c.schema); err == nil {
		err = d.migrate(ctx)
	}
	if err != nil {
		return nil, errors.Join(d.explain(err), d.Close())
	}
	return d.ForTenant(LocalTenant), nil
}

func pool(config *pgx.ConnConfig, size int) *sql.DB {
	db := stdlib.OpenDB(*config)
	db.SetMaxOpenConns(size)
	db.SetMaxIdleConns(size)
	db.SetConnMaxIdleTime(time.Minute)
	return db
}

// fitForPostgres mends the text that SQLite would keep and PostgreSQL refuses.
func fitForPostgres(args []any) {
	for i, arg := range args {
		if v := reflect.ValueOf(arg); v.Kind() == reflect.String && (strings.Contains(v.String(), "\x00") || !utf8.ValidString(v.String())) {
			args[i] = strings.ReplaceAll(strings.ToValidUTF8(v.String(), "\uFFFD"), "\x00", "\uFFFD")
		}
	}
}

// lockKey names an advisory lock. Those are the whole database's, whose other schemas may be other homes.
func (c *cluster) lockKey(name string) int64 {
	h := fnv.New64a()
	_, _ = io.WriteString(h, "reeve\n"+c.schema+"\n"+name)
	return int64(h.Sum64())
}

// alone runs work while no other process does.
func (c *cluster) alone(work func() error) error {
	ctx := context.Background()
	conn, err := pgx.ConnectConfig(ctx, c.config)
	if err != nil {
		return err
	}
	defer func() { _ = conn.Close(ctx) }()
	// A statement that waited for the lock would in turn hold up the making of an index.
	for {
		var ours bool
		if err := conn.QueryRow(ctx, `SELECT pg_try_advisory_lock($1)`, c.lockKey("alone")).Scan(&ours); err != nil {
			return err
		} else if ours {
			return work()
		}
		time.Sleep(50 * time.Millisecond)
	}
}

// A lostError is what a change returned in a transaction whose connection was lost.
type lostError struct{ error }

func (e lostError) Unwrap() error { return e.error }

// isLost reports an error that says nothing of the statement, only that the server could not be reached.
func isLost(err error) bool {
	if err == nil {
		return false
	} else if _, ok := errors.AsType[lostError](err); ok {
		return true
	} else if refusal, ok := errors.AsType[*pgconn.PgError](err); ok {
		// It is stopping, starting or full, or has ended a transaction that stood still.
		return strings.HasPrefix(refusal.Code, "08") || strings.HasPrefix(refusal.Code, "57P0") || refusal.Code == "53300" || refusal.Code == "25P03"
	}
	_, connecting := errors.AsType[*pgconn.ConnectError](err)
	_, network := errors.AsType[*net.OpError](err)
	return connecting || network || pgconn.SafeToRetry(err) || errors.Is(err, driver.ErrBadConn) || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, pgconn.ErrConnClosed)
}

// persist tries something again for as long as the database may be restarting. With no cluster it tries once.
func (c *cluster) persist(try func() error) error {
	var deadline time.Time
	for wait := 20 * time.Millisecond; ; wait = min(2*wait, time.Second) {
		err := try()
		if c == nil || !isLost(err) {
			return err
		}
		if deadline = cmp.Or(deadline, time.Now().Add(patience)); time.Now().After(deadline) {
			return err
		}
		select {
		case <-c.ctx.Done():
			return err
		case <-time.After(wait/2 + rand.N(wait/2)):
		}
	}
}

func (c *cluster) explain(err error) error {
	refusal, refused := errors.AsType[*pgconn.PgError](err)
	switch {
	case isLost(err):
		return hint.With(hint.Unavailable.Mark(fmt.Errorf("%s can't be reached: %w", c.where, err)), "Check that it runs, and REEVE_DATABASE_URL. All that was recorded is safe.")
	case !refused:
		return err
	case refusal.Code == "53100":
		return hint.With(hint.NoRoom.Mark(fmt.Errorf("%s: %w", c.where, err)), "Give the database's disk more room. All that was recorded is safe.")
	case strings.HasPrefix(refusal.Code, "28"), refusal.Code == "3D000", refusal.Code == "3F000", refusal.Code == "42501":
		return hint.With(fmt.Errorf("%s: %w", c.where, refusal), "Check REEVE_DATABASE_URL. The database must exist, and its user must be able to make tables in it.")
	}
	return fmt.Errorf("%s: %w", c.where, err)
}
