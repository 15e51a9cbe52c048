package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"strings"

	"reeve/internal/platform/hint"
)

// copyBatch is how many rows, and copyBytes how many bytes, one statement inserts at most.
const copyBatch, copyBytes = 200, 4 << 20

// notCopied reports a table whose rows are only of use where they are, or are made again from others.
func notCopied(table string) bool {
	return strings.HasPrefix(table, "river_") || strings.HasPrefix(table, "sqlite_") || strings.HasPrefix(table, "passage_text_") || strings.HasPrefix(table, "memory_words") ||
		slices.Contains([]string{versionTable, "nodes", "receipts", "memory_files", "memory_passages", "shelved", "shelved_blobs"}, table)
}

// CopyTo copies every tenant's rows, as they are at one moment, from one kind of database to
// an empty one of the other kind, all or nothing. It returns how many. The words of
// PostgreSQL's search index are left to whoever owns that.
func (s *Store) CopyTo(ctx context.Context, target *Store) (rows int64, err error) {
	lite := s
	if s.Shared() == target.Shared() {
		return 0, errors.New("a copy is from SQLite to PostgreSQL, or back")
	} else if s.Shared() {
		lite = target
	}
	// In the order of their making, a table comes after those that it refers to.
	tables, err := All(lite.Read(ctx), Column[string], `SELECT name FROM sqlite_schema WHERE type = 'table' AND $1 <> '' ORDER BY rowid`)
	if err != nil {
		return 0, err
	}
	from, err := s.reader.BeginTx(ctx, map[bool]*sql.TxOptions{true: {Isolation: sql.LevelRepeatableRead, ReadOnly: true}}[s.Shared()])
	if err != nil {
		return 0, s.explain(err)
	}
	defer func() { _ = from.Rollback() }()
	err = target.Write(ctx, func(tx *Tx) (err error) {
		if rows = 0; s.Shared() {
			_, err = from.ExecContext(ctx, `SET LOCAL idle_in_transaction_session_timeout = 0`)
		} else {
			_, err = tx.tx.ExecContext(ctx, `SET LOCAL idle_in_transaction_session_timeout = 0`)
		}
		for _, table := range slices.DeleteFunc(slices.Clone(tables), notCopied) {
			c := copying{ctx: ctx, from: from, source: s, to: tx, table: table}
			if err == nil {
				err = c.all()
			}
			rows += c.copied
		}
		if err == nil && tx.Shared() {
			_, err = tx.tx.ExecContext(ctx, `SELECT setval(pg_get_serial_sequence('passages', 'id'), max(id)) FROM passages`)
		}
		return err
	})
	return rows, err
}

type copying struct {
	ctx    context.Context
	from   *sql.Tx
	source *Store
	to     *Tx
	table  string

	columns, types []string
	batch          []any
	bytes          int
	copied         int64
}

func (c *copying) all() error {
	if err := c.lookAtTarget(); err != nil {
		return err
	}
	query := fmt.Sprintf(`SELECT "%s" FROM %s`, strings.Join(c.columns, `", "`), c.table)
	if c.table == "blobs" && c.source.Shared() {
		// The others hold the nodes' files, which are not masked and have no place in a backup.
		query += ` b WHERE EXISTS (SELECT 1 FROM blob_uses u WHERE u.tenant = b.tenant AND u.hash = b.hash)`
	}
	rows, err := c.from.QueryContext(c.ctx, query)
	if err != nil {
		return err
	}
	defer func() { _ = rows.Close() }()
	for rows.Next() {
		values, places := make([]any, len(c.columns)), make([]any, len(c.columns))
		for i := range values {
			places[i] = &values[i]
		}
		if err := errors.Join(rows.Scan(places...), c.add(values)); err != nil {
			return fmt.Errorf("copy %s: %w", c.table, err)
		}
	}
	return errors.Join(rows.Err(), c.flush())
}

func (c *copying) lookAtTarget() error {
	what := "*"
	if c.table == "passage_text" {
		what = "rowid, body"
	}
	rows, err := c.to.tx.QueryContext(c.ctx, fmt.Sprintf(`SELECT %s FROM %s LIMIT 1`, what, c.table))
	if err != nil {
		return err
	}
	defer func() { _ = rows.Close() }()
	columns, err := rows.ColumnTypes()
	for _, column := range columns {
		c.columns, c.types = append(c.columns, column.Name()), append(c.types, column.DatabaseTypeName())
	}
	if rows.Next() {
		return hint.With(hint.Conflict.Refusef("the database is in use already: it has rows in %s", c.table), "Give an empty one. Nothing was changed.")
	}
	return errors.Join(err, rows.Err())
}

// add fits a row to the types of the target, which SQLite does not hold its values to.
func (c *copying) add(values []any) (err error) {
	for i, value := range values {
		switch v := value.(type) {
		case int64:
			if strings.HasPrefix(c.types[i], "BOOL") {
				values[i] = v != 0
			}
		case string:
			if c.bytes += len(v); c.types[i] == "BYTEA" {
				values[i] = []byte(v)
			}
		case []byte:
			if c.bytes += len(v); c.types[i] != "BYTEA" {
				values[i] = string(v)
			} else if v == nil {
				values[i] = []byte{}
			}
		}
	}
	switch c.table {
	case "blobs":
		err = c.moveContent(values)
	case "leases":
		values[slices.Index(c.columns, "node")] = ""
	}
	if c.batch, c.copied = append(c.batch, values...), c.copied+1; err == nil && (len(c.batch) >= copyBatch*len(c.columns) || c.bytes > copyBytes) {
		err = c.flush()
	}
	return err
}

// moveContent takes a blob's content out of the source's object store, and puts it in the target's.
func (c *copying) moveContent(row []any) (err error) {
	column := func(name string) *any { return &row[slices.Index(c.columns, name)] }
	data, _ := (*column("data")).([]byte)
	if place := (*column("place")).(string); place != "" {
		data, err = c.source.Read(c.ctx).object(place)
		*column("data"), *column("place"), c.bytes = data, "", c.bytes+len(data)
	}
	if owner := c.to.Reader; err == nil && owner.objects != nil && len(data) > maxInRow {
		owner.tenant, *column("data") = (*column("tenant")).(string), []byte{}
		*column("place"), err = owner.stage((*column("hash")).(string), data)
	}
	return err
}

func (c *copying) flush() error {
	if len(c.batch) == 0 {
		return nil
	}
	var statement strings.Builder
	fmt.Fprintf(&statement, `INSERT INTO %s ("%s") VALUES `, c.table, strings.Join(c.columns, `", "`))
	for i := range c.batch {
		switch {
		case i == 0:
			statement.WriteString("(")
		case i%len(c.columns) == 0:
			statement.WriteString("), (")
		default:
			statement.WriteString(", ")
		}
		fmt.Fprint(&statement, "$", i+1)
	}
	if c.to.Shared() {
		fitForPostgres(c.batch)
	}
	_, err := c.to.tx.ExecContext(c.ctx, statement.String()+")", c.batch...)
	c.batch, c.bytes = nil, 0
	return err
}

// EachStream calls visit with every stream of every tenant.
func (d *database) EachStream(ctx context.Context, visit func(tenant, stream string) error) error {
	for after := [2]string{}; ; {
		some, err := All(d.ForTenant(LocalTenant).Read(ctx), func(row Row) (s [2]string, err error) {
			err = row.Scan(&s[0], &s[1])
			return s, err
		}, `SELECT tenant, id FROM streams WHERE $1 <> '' AND (tenant, id) > ($2, $3) ORDER BY tenant, id LIMIT 200`, after[0], after[1])
		for i := 0; i < len(some) && err == nil; i++ {
			after, err = some[i], visit(some[i][0], some[i][1])
		}
		if err != nil || len(some) == 0 {
			return err
		}
	}
}
