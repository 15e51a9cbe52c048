package attention_test

import (
	"errors"
	"testing"

	"reeve/internal/agent/session"
	"reeve/internal/platform/store"
	"reeve/internal/platform/store/storetest"
	"reeve/internal/work/attention"
	"reeve/internal/work/verify"
)

func TestAFailureShowsUntilItsSessionHasAResultOrGoes(t *testing.T) {
	s, err := storetest.Open(t, t.TempDir(), attention.Fold)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = s.Close() }()
	ends := func(o session.Outcome) func(*store.Tx) error {
		return func(tx *store.Tx) error { return tx.Append("s", verify.RunEnded{Outcome: o}) }
	}
	does := func(statement string) func(*store.Tx) error {
		return func(tx *store.Tx) error { return tx.Exec(statement + ` WHERE tenant = $1`) }
	}
	for i, step := range []struct {
		change   func(*store.Tx) error
		failures int
	}{
		{func(tx *store.Tx) error { return session.Create(tx, "s", session.Created{}) }, 0},
		{ends(session.Aborted), 0},
		{ends(session.Interrupted), 0},
		{ends(session.NeedsPerson), 0},
		{ends(session.Failed), 1},
		{ends(session.Aborted), 1},
		{ends(session.Verified), 0},
		{ends(session.Limit), 1},
		{does(`UPDATE sessions SET shelf = 'trash'`), 0},
		{does(`UPDATE sessions SET shelf = 'active'`), 1},
		{does(`DELETE FROM sessions`), 0},
	} {
		errWrite := s.Write(t.Context(), step.change)
		items, errList := attention.List(s.Read(t.Context()), attention.Failure, false, store.Place{}, 10)
		counts, errCount := attention.Unread(s.Read(t.Context()))
		if err := errors.Join(errWrite, errList, errCount); err != nil || len(items) != step.failures || counts.Failure != step.failures {
			t.Fatalf("step %d: %+v, %+v, %v", i, items, counts, err)
		}
	}
}
