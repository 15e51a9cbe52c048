package store

import (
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
