package store

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"time"
)

// A Reader runs queries. In every query $1 is the tenant, which the store
// supplies, so that none can forget it; the caller's arguments start at $2.
type Reader struct {
	ctx    context.Context
	tenant string
	db     querier
	// cluster is set if the database is PostgreSQL.
	cluster *cluster
	objects Objects
}

type querier interface {
	QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error)
}

// A Tx is a write transaction. Its reads see its own writes.
type Tx struct {
	Reader
	// Now is the time of everything that the transaction records.
	Now      time.Time
	tx       *sql.Tx
	masker   Masker
	folds    []Fold
	dir      string
	appended []Event
	// earlier is the try that this one repeats, whose connection was lost.
	earlier *Tx
	// after is what to do once it is committed.
	after []func()
}

// A Row is one row of a query's answer.
type Row interface {
	Scan(dest ...any) error
}

// Read returns a Reader that sees what has been committed. Like Write, it
// outlasts ctx: cancelled work must still be able to record how it ended.
func (s *Store) Read(ctx context.Context) Reader {
	return Reader{context.WithoutCancel(ctx), s.tenant, s.reader, s.cluster, s.objects}
}

// Shared reports whether the database is PostgreSQL, for the few queries that differ.
func (r Reader) Shared() bool { return r.cluster != nil }

// Tenant names whose rows it reads.
func (r Reader) Tenant() string { return r.tenant }

type actorKey struct{}

// As returns a context whose events name an actor.
func As(ctx context.Context, actor string) context.Context {
	return context.WithValue(ctx, actorKey{}, actor)
}

// Write runs change in a transaction, and returns once that is on disk. If the connection
// to PostgreSQL is lost before that, change is run again, so it must not read or add to what it has left in memory.
func (s *Store) Write(ctx context.Context, change func(*Tx) error) error {
	r := s.Read(ctx)
	var t *Tx
	return s.explain(s.cluster.persist(func() error {
		return s.commits.write(func(tx *sql.Tx) (committed func(), err error) {
			try := func() error {
				t = &Tx{earlier: t, Reader: r, Now: time.Now().UTC().Truncate(time.Microsecond), tx: tx, masker: s.masker, folds: s.folds, dir: s.dir}
				t.db, t.after = tx, []func(){func() { s.feed.publish(t.appended) }}
				return change(t)
			}
			if err = s.cluster.rehearse(tx, try); err == nil {
				err = try()
			}
			return t.committed, err
		})
	}))
}

// Repeats reports whether the transaction is a later try at another, of which nothing was kept.
func (t *Tx) Repeats(other *Tx) bool {
	return t.earlier != nil && (t.earlier == other || t.earlier.Repeats(other))
}

func (t *Tx) committed() {
	for _, do := range t.after {
		do()
	}
}

// Exec runs a statement.
func (t *Tx) Exec(query string, args ...any) error {
	_, err := t.tx.ExecContext(t.ctx, query, t.withTenant(args)...)
	return err
}

// Lend lets a library write its own tables in the transaction.
func (t *Tx) Lend(use func(context.Context, *sql.Tx) error) error { return use(t.ctx, t.tx) }

// All returns every row of a query, which must bound their number itself.
func All[T any](r Reader, scan func(Row) (T, error), query string, args ...any) ([]T, error) {
	all := []T{}
	err := r.rows(query, args, func() { all = all[:0] }, func(row Row) error {
		item, err := scan(row)
		all = append(all, item)
		return err
	})
	if err != nil {
		return nil, err
	}
	return all, nil
}

// rows calls restart before each try. A query in a transaction is tried again with all of that.
func (r Reader) rows(query string, args []any, restart func(), use func(Row) error) error {
	if _, inTx := r.db.(*sql.Tx); inTx || r.cluster == nil {
		return r.eachRow(query, args, use)
	}
	return r.cluster.explain(r.cluster.persist(func() error {
		restart()
		return r.eachRow(query, args, use)
	}))
}

func (r Reader) eachRow(query string, args []any, use func(Row) error) error {
	rows, err := r.db.QueryContext(r.ctx, query, r.withTenant(args)...)
	if err != nil {
		return err
	}
	defer func() { _ = rows.Close() }()
	for rows.Next() {
		if err := use(rows); err != nil {
			return err
		}
	}
	return rows.Err()
}

// One returns the only row of a query, or ErrNotFound.
func One[T any](r Reader, scan func(Row) (T, error), query string, args ...any) (one T, err error) {
	all, err := All(r, scan, query, args...)
	if err != nil {
		return one, err
	}
	if len(all) == 0 {
		return one, ErrNotFound
	}
	return all[0], nil
}

// Column scans a row of one column.
func Column[T any](row Row) (value T, err error) {
	err = row.Scan(&value)
	return value, err
}

// JSON scans a row of one column that holds a value as JSON.
func JSON[T any](row Row) (value T, err error) {
	var data []byte
	if err := row.Scan(&data); err != nil {
		return value, err
	}
	return value, json.Unmarshal(data, &value)
}

// Optional turns ErrNotFound into the zero value.
func Optional[T any](value T, err error) (T, error) {
	if errors.Is(err, ErrNotFound) {
		return value, nil
	}
	return value, err
}

func (r Reader) withTenant(args []any) []any {
	if args = append([]any{r.tenant}, args...); r.cluster != nil {
		fitForPostgres(args)
	}
	return args
}

// Time turns a stored count of microseconds back into a time.
func Time(micros int64) time.Time {
	return time.UnixMicro(micros).UTC()
}
