// Package pgtest gives each test a PostgreSQL schema of its own, if
// REEVE_TEST_POSTGRES has the URL of a database in which schemas may be made.
package pgtest

import (
	"context"
	"crypto/sha256"
	"fmt"
	"net/url"
	"os"
	"sync"
	"testing"

	"github.com/jackc/pgx/v5"
)

// Variable names the server.
const Variable = "REEVE_TEST_POSTGRES"

// made has the schemas that have been made, since a test may open one home many times.
var made sync.Map

// URL returns that of the database of a test's home, which lasts as long as the test. It is "" for SQLite.
func URL(tb testing.TB, home string) string {
	tb.Helper()
	server := os.Getenv(Variable)
	if server == "" {
		return ""
	}
	u, err := url.Parse(server)
	if err != nil {
		tb.Fatal(err)
	}
	schema := fmt.Sprintf("test_%.8x", sha256.Sum256([]byte(home)))
	create, _ := made.LoadOrStore(schema, sync.OnceFunc(func() {
		run(tb, server, "CREATE SCHEMA "+schema)
		tb.Cleanup(func() { run(tb, server, "DROP SCHEMA "+schema+" CASCADE") })
	}))
	create.(func())()
	query := u.Query()
	query.Set("search_path", schema)
	u.RawQuery = query.Encode()
	return u.String()
}

func run(tb testing.TB, server, statement string) {
	conn, err := pgx.Connect(context.Background(), server)
	if err == nil {
		defer func() { _ = conn.Close(context.Background()) }()
		_, err = conn.Exec(context.Background(), statement)
	}
	if err != nil {
		tb.Errorf("%s: %v", statement, err)
	}
}

// OnlySQLite skips a test of what only SQLite has: its file and its locks, a restore, or an unconfined agent's
// use of the command line, as no agent is given a database's URL.
func OnlySQLite(tb testing.TB) {
	if os.Getenv(Variable) != "" {
		tb.Skip("it is about SQLite")
	}
}
