package store

import (
	"context"
	"database/sql/driver"
	"errors"
	"fmt"

	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"
)

const (
	// maxStatements bounds the statements that one connection keeps prepared.
	maxStatements = 512
	// maxSchemaChanges is how many one query outlasts, as in SQLite's own retries.
	maxSchemaChanges = 50
)

// A connector opens connections that prepare each query once, since parsing a
// small query takes longer than running it. database/sql can't do that for the
// writer: preparing takes a connection, and a transaction holds the only one.
type connector string

func (connector) Driver() driver.Driver { return &sqlite.Driver{} }

func (source connector) Connect(context.Context) (driver.Conn, error) {
	opened, err := source.Driver().Open(string(source))
	if err != nil {
		return nil, err
	}
	conn, ok := opened.(driverConn)
	if !ok {
		return nil, errors.Join(fmt.Errorf("%T lacks a method that the store needs", opened), opened.Close())
	}
	return &connection{conn, map[string]statement{}}, nil
}

type driverConn interface {
	driver.Conn
	driver.ConnBeginTx
	driver.ConnPrepareContext
	driver.ExecerContext
	driver.QueryerContext
	driver.SessionResetter
	driver.Validator
}

type statement interface {
	driver.Stmt
	driver.StmtExecContext
	driver.StmtQueryContext
}

// A connection is used by one goroutine at a time. A statement is free again
// when its query is next run, because All reads the rows to their end.
type connection struct {
	driverConn
	statements map[string]statement
}

// prepared returns nil for a query that is not kept. Run as it is, that query
// reports any fault itself.
func (c *connection) prepared(ctx context.Context, query string) statement {
	if s, ok := c.statements[query]; ok || len(c.statements) == maxStatements {
		return s
	}
	made, err := c.PrepareContext(ctx, query)
	if err != nil {
		return nil
	}
	s, ok := made.(statement)
	if !ok {
		_ = made.Close()
		return nil
	}
	c.statements[query] = s
	return s
}

func (c *connection) ExecContext(ctx context.Context, query string, args []driver.NamedValue) (driver.Result, error) {
	if s := c.prepared(ctx, query); s != nil {
		return s.ExecContext(ctx, args)
	}
	return c.driverConn.ExecContext(ctx, query, args)
}

// QueryContext tries again if another connection changes the schema under the query. SQLite does that
// itself, but only once when it is opening a search index.
func (c *connection) QueryContext(ctx context.Context, query string, args []driver.NamedValue) (rows driver.Rows, err error) {
	for range maxSchemaChanges {
		rows, err = c.query(ctx, query, args)
		if cause, ok := errors.AsType[*sqlite.Error](err); !ok || cause.Code() != sqlite3.SQLITE_SCHEMA {
			break
		}
	}
	return rows, err
}

func (c *connection) query(ctx context.Context, query string, args []driver.NamedValue) (driver.Rows, error) {
	if s := c.prepared(ctx, query); s != nil {
		return s.QueryContext(ctx, args)
	}
	return c.driverConn.QueryContext(ctx, query, args)
}

func (c *connection) Close() (err error) {
	for _, s := range c.statements {
		err = errors.Join(err, s.Close())
	}
	return errors.Join(err, c.driverConn.Close())
}
