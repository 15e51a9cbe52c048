package store

import (
	"database/sql"
	"fmt"
	"testing"
)

func TestStatementRunsAgainAfterItFails(t *testing.T) {
	s := open(t, t.TempDir())
	insert := func(id string) func(*Tx) error {
		return func(tx *Tx) error { return tx.Exec(`INSERT INTO streams VALUES ($1, $2, 0, '')`, id) }
	}
	write(t, s, insert("a"))
	if err := s.Write(t.Context(), insert("a")); err == nil {
		t.Fatal("a key was inserted twice")
	}
	write(t, s, insert("b"))
}

func TestQueriesWorkBeyondThoseKeptPrepared(t *testing.T) {
	s := open(t, t.TempDir())
	for round := range 2 {
		for i := range 2 * maxStatements {
			query := fmt.Sprintf(`SELECT %d + $2 WHERE $1 <> ''`, i)
			if got, err := One(s.Read(t.Context()), Column[int], query, round); err != nil || got != i+round {
				t.Fatalf("%s with %d: got %d, %v", query, round, got, err)
			}
		}
	}
}

func TestKeptQuerySeesLaterWrites(t *testing.T) {
	s := open(t, t.TempDir())
	for want := 1; want <= 3; want++ {
		write(t, s, func(tx *Tx) error { return tx.Append("s", note{Text: "x"}) })
		if events, err := s.Read(t.Context()).Events("s", 0, want); err != nil || len(events) != want {
			t.Fatalf("got %d events and %v, want %d", len(events), err, want)
		}
	}
}

// A server makes the tables of its jobs while it already answers.
func TestASearchWorksWhileTablesAreBeingMade(t *testing.T) {
	s := open(t, t.TempDir())
	if s.Shared() {
		t.Skip("the index is SQLite's")
	}
	// A connection opens the index at its first search.
	s.reader.SetMaxIdleConns(0)
	made := make(chan error, 1)
	go func() {
		made <- s.Migrating(func(db *sql.DB) (err error) {
			for i := 0; i < 200 && err == nil; i++ {
				_, err = db.Exec(fmt.Sprintf(`CREATE TABLE t%d (a)`, i))
			}
			return err
		})
	}()
	for len(made) == 0 {
		if _, err := All(s.Read(t.Context()), Column[int], `SELECT rowid FROM passage_text WHERE passage_text MATCH $1`); err != nil {
			t.Error(err)
		}
	}
	if err := <-made; err != nil {
		t.Fatal(err)
	}
}
