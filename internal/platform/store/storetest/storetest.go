// Package storetest lets one test run on either database.
package storetest

import (
	"testing"

	"reeve/internal/platform/store"
	"reeve/internal/platform/store/pgtest"
)

// Open opens the store of a test's home: on PostgreSQL if pgtest names one, and else on SQLite.
func Open(tb testing.TB, home string, folds ...store.Fold) (*store.Store, error) {
	tb.Helper()
	if url := pgtest.URL(tb, home); url != "" {
		return store.OpenPostgres(tb.Context(), home, store.Postgres{URL: url}, folds...)
	}
	return store.Open(tb.Context(), home, folds...)
}
