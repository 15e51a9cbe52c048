package store

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"

	"reeve/internal/platform/hint"
	"reeve/internal/platform/store/pgtest"
)

type note struct {
	Text string `json:"text"`
	Blob string `json:"blob,omitempty"`
}

func (note) EventType() string { return "note" }
func (n note) Blobs() []string { return []string{n.Blob} }

func openEither(t *testing.T, dir string) (*Store, error) {
	if url := pgtest.URL(t, dir); url != "" {
		return OpenPostgres(t.Context(), dir, Postgres{URL: url})
	}
	return Open(t.Context(), dir)
}

func open(t *testing.T, dir string) *Store {
	t.Helper()
	s, err := openEither(t, dir)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = s.Close() })
	return s
}

func write(t *testing.T, s *Store, change func(*Tx) error) {
	t.Helper()
	if err := s.Write(t.Context(), change); err != nil {
		t.Fatal(err)
	}
}

func TestVerifyFindsTheFirstDamage(t *testing.T) {
	for damage, want := range map[string]string{
		`UPDATE events SET data = data WHERE tenant = $1`:                     "<nil>",
		`UPDATE events SET data = '{"text":"x"}' WHERE tenant = $1 AND seq=1`: "event 1 does not match its hash",
		`UPDATE events SET type = 'other' WHERE tenant = $1 AND seq = 2`:      "event 2 does not match its hash",
		`UPDATE events SET time = time + 1 WHERE tenant = $1 AND seq = 3`:     "event 3 does not match its hash",
		`UPDATE events SET blobs = '' WHERE tenant = $1`:                      "event 2 does not match its hash",
		`UPDATE streams SET hash = 'x' WHERE tenant = $1`:                     "event 3 does not match its hash",
		`DELETE FROM events WHERE tenant = $1 AND seq = 2`:                    "event 2 is missing",
		`DELETE FROM events WHERE tenant = $1 AND seq = 3`:                    "event 3 is missing",
		`DELETE FROM blobs WHERE tenant = $1`:                                 "event 2 names a blob that is missing",
		`UPDATE blobs SET data = 'other' WHERE tenant = $1`:                   "event 2 names a blob that was changed",
	} {
		s := open(t, t.TempDir())
		write(t, s, func(tx *Tx) error {
			blob, err := tx.PutBlob([]byte("large output"))
			return errors.Join(err, tx.Append("s", note{Text: "a"}, note{"b", blob}, note{Text: "c"}), tx.Exec(damage))
		})
		if _, _, err := s.Read(t.Context()).Verify("s"); fmt.Sprint(err) != want {
			t.Errorf("after %s: got %v, want %s", damage, err, want)
		}
	}
}

func TestStoresThatOpenTogetherShareOneChain(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "odd ?#% name")
	const writers, each = 6, 50
	var group errgroup.Group
	for range writers {
		group.Go(func() error {
			s, err := openEither(t, dir)
			if err != nil {
				return err
			}
			for range each {
				err = errors.Join(err, s.Write(t.Context(), func(tx *Tx) error { return tx.Append("s", note{}) }))
			}
			return errors.Join(err, s.Close())
		})
	}
	if err := group.Wait(); err != nil {
		t.Fatal(err)
	}
	if n, _, err := open(t, dir).Read(t.Context()).Verify("s"); n != writers*each || err != nil {
		t.Errorf("%d events, %v", n, err)
	}
}

func TestAFailedWriteLeavesNothing(t *testing.T) {
	s := open(t, t.TempDir())
	refused := errors.New("refused")
	err := s.Write(t.Context(), func(tx *Tx) error { return errors.Join(tx.Append("s", note{}), refused) })
	if seq, _ := s.Read(t.Context()).Head("s"); !errors.Is(err, refused) || seq != 0 {
		t.Errorf("head %d, %v", seq, err)
	}
}

func TestALiveHolderIsNamedAndADeadOneIsReplaced(t *testing.T) {
	dir, ctx := t.TempDir(), t.Context()
	first, second := open(t, dir), open(t, dir)
	old, err := first.Acquire(ctx, "s")
	if err != nil || old.TakenOver {
		t.Fatal(old, err)
	}
	if _, err := second.Acquire(ctx, "s"); err == nil || !strings.Contains(err.Error(), fmt.Sprint("process ", os.Getpid())) {
		t.Fatalf("second holder: %v", err)
	}
	if held, err := second.Held(ctx, "s"); !held || err != nil {
		t.Errorf("held = %v, %v", held, err)
	}

	die(t, old)
	if held, err := second.Held(ctx, "s"); held || err != nil {
		t.Errorf("held after death = %v, %v", held, err)
	}
	heir, err := second.Acquire(ctx, "s")
	if err != nil || !heir.TakenOver {
		t.Fatal(heir, err)
	}
	if err := old.Write(ctx, func(tx *Tx) error { return tx.Append("s", note{}) }); !errors.Is(err, ErrLeaseLost) {
		t.Errorf("the old holder wrote: %v", err)
	}

	heir.Release(ctx)
	if next, err := open(t, dir).Acquire(ctx, "s"); err != nil || next.TakenOver {
		t.Errorf("after a release: %+v, %v", next, err)
	}
}

// die does to a lease what the end of its process would.
func die(t *testing.T, l *Lease) {
	c := l.store.cluster
	if l.letGo(); c == nil {
		return
	}
	c.stop()
	c.workers.Wait()
	// The server takes a moment to notice.
	write(t, l.store, func(tx *Tx) error {
		return tx.Exec(`SELECT pg_advisory_xact_lock(lock) FROM nodes WHERE $1 <> '' AND id = $2`, c.id)
	})
}

func TestAHomeFromANewerVersionIsRefused(t *testing.T) {
	dir := t.TempDir()
	write(t, open(t, dir), func(tx *Tx) error {
		return tx.Exec(`INSERT INTO schema_versions (version_id, is_applied) SELECT 999, TRUE WHERE $1 <> ''`)
	})
	if _, err := openEither(t, dir); err == nil || !strings.Contains(hint.Of(err), "Upgrade Reeve") {
		t.Errorf("got %v", err)
	}
}

func TestADamagedFileIsNamedAndLeftAlone(t *testing.T) {
	path := filepath.Join(t.TempDir(), "reeve.db")
	junk := strings.Repeat("not a database ", 100)
	if err := os.WriteFile(path, []byte(junk), 0o600); err != nil {
		t.Fatal(err)
	}
	_, err := Open(t.Context(), filepath.Dir(path))
	if err == nil || !strings.Contains(err.Error(), path) || !strings.Contains(hint.Of(err), "damaged") {
		t.Errorf("got %v", err)
	}
	if after, _ := os.ReadFile(path); string(after) != junk {
		t.Error("the file was changed")
	}
}

func TestAKeyIsClaimedOnce(t *testing.T) {
	s := open(t, t.TempDir())
	for _, made := range []string{"first", "second"} {
		write(t, s, func(tx *Tx) error {
			claimed, err := tx.Claim("run", "key", Request{"print", made})
			if claimed != (made == "first") {
				t.Errorf("%s claim: %v", made, claimed)
			}
			return err
		})
	}
	if q, err := s.Read(t.Context()).Request("run", "key"); q.Made != "first" || err != nil {
		t.Errorf("got %+v, %v", q, err)
	}
}
