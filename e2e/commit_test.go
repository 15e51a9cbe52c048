//go:build e2e

package e2e

import (
	"bytes"
	"context"
	"database/sql"
	"errors"
	"io"
	"net"
	"net/url"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"reeve/internal/platform/hint"
	"reeve/internal/platform/store"
)

type remark struct{ Text string }

func (remark) EventType() string { return "remark" }

// writeThrough makes three writes, calls mishap just before the second is committed, and wants each kept once.
func writeThrough(t *testing.T, databaseURL string, mishap func()) {
	s, err := store.OpenPostgres(t.Context(), t.TempDir(), store.Postgres{URL: databaseURL, Life: 3 * time.Second})
	must(t, err)
	defer func() { must(t, s.Close()) }()
	once, written := sync.OnceFunc(mishap), []string{"before", "during", "after"}
	for _, text := range written {
		must(t, s.Write(t.Context(), func(tx *store.Tx) error {
			if text == "during" {
				defer once()
			}
			return tx.Append("stream", remark{text})
		}))
	}
	var kept []string
	_, err = s.Read(t.Context()).Replay("stream", 0, store.On(func(r remark) { kept = append(kept, r.Text) }))
	if must(t, err); !slices.Equal(kept, written) {
		t.Errorf("%q were acknowledged, and %q are kept", written, kept)
	}
}

// PostgreSQL forgets a transaction whose log had not reached the disk, and gives its number to the next one.
func TestAWriteThatACrashUndidIsMadeAgainThoughOthersCommitFirst(t *testing.T) {
	database := startDatabase(t, "wal_writer_delay=10s")
	writeThrough(t, database.URL, func() {
		must(t, database.Crash(t.Context()))
		other, err := pgx.Connect(t.Context(), database.URL)
		must(t, err)
		for range 10 {
			_, err = other.Exec(t.Context(), `SELECT pg_current_xact_id()`)
			must(t, err)
		}
		must(t, other.Close(t.Context()))
	})
}

func TestAWriteWhoseConnectionIsCutAtItsCommitIsKeptOnce(t *testing.T) {
	for name, arrives := range map[string]bool{"the commit arrives": true, "the commit is lost": false} {
		t.Run(name, func(t *testing.T) {
			r, address := startCutter(t, startDatabase(t).URL, arrives)
			if writeThrough(t, address, func() { r.armed.Store(true) }); r.armed.Load() {
				t.Error("no commit was cut")
			}
		})
	}
}

func TestALeaseWhoseClaimIsInDoubtIsGivenBack(t *testing.T) {
	for name, arrives := range map[string]bool{"the commit arrives": true, "the commit is lost": false} {
		t.Run(name, func(t *testing.T) {
			database := startDatabase(t)
			r, address := startCutter(t, database.URL, arrives)
			open := func(url string) *store.Store {
				s, err := store.OpenPostgres(t.Context(), t.TempDir(), store.Postgres{URL: url, Life: 4 * time.Second})
				must(t, err)
				t.Cleanup(func() { must(t, s.Close()) })
				return s
			}
			doubter, other := open(address), open(database.URL)
			// A refusal to show the receipt stands for a database that stays away for longer than a node waits.
			must(t, other.Write(t.Context(), func(tx *store.Tx) error {
				return tx.Lend(func(ctx context.Context, tx *sql.Tx) error {
					_, err := tx.ExecContext(ctx, `ALTER TABLE receipts ADD CHECK (serial > 0)`)
					return err
				})
			}))
			r.armed.Store(true)
			if _, err := doubter.Acquire(t.Context(), "it"); !errors.Is(err, hint.Unavailable) {
				t.Fatalf("the claim ended with %v", err)
			}
			// This claim has the epoch that the lost one would have had.
			if !arrives {
				_, err := other.Acquire(t.Context(), "it")
				must(t, err)
			}
			renewing := make(chan struct{}, 2)
			doubter.Describe(func() any {
				select {
				case renewing <- struct{}{}:
				default:
				}
				return nil
			})
			_, _ = <-renewing, <-renewing
			held, err := other.Held(t.Context(), "it")
			if must(t, err); held == arrives {
				t.Errorf("after a renewal, that it is held is %v", held)
			}
		})
	}
}

// A commitCutter stands before a database. Once armed, it hangs up on the next client that commits.
type commitCutter struct {
	target  string
	arrives bool
	armed   atomic.Bool
	clients sync.Map
	running sync.WaitGroup
}

// startCutter returns one, and the URL that leads through it.
func startCutter(t *testing.T, databaseURL string, arrives bool) (*commitCutter, string) {
	address, err := url.Parse(databaseURL)
	must(t, err)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	r := &commitCutter{target: address.Host, arrives: arrives}
	r.running.Go(func() { r.serve(listener) })
	t.Cleanup(func() {
		must(t, listener.Close())
		for client := range r.clients.Range {
			_ = client.(net.Conn).Close()
		}
		r.running.Wait()
	})
	address.Host = listener.Addr().String()
	return r, address.String()
}

func (r *commitCutter) serve(listener net.Listener) {
	for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
		r.running.Go(func() { r.relay(client) })
	}
}

func (r *commitCutter) relay(client net.Conn) {
	r.clients.Store(client, true)
	defer r.clients.Delete(client)
	defer func() { _ = client.Close() }()
	server, err := net.Dial("tcp", r.target)
	if err != nil {
		return
	}
	defer func() { _ = server.Close() }()
	r.running.Go(func() {
		_, _ = io.Copy(client, server)
		_ = client.Close()
	})
	buffer := make([]byte, 1<<16)
	for n, err := client.Read(buffer); err == nil; n, err = client.Read(buffer) {
		if bytes.HasSuffix(buffer[:n], []byte("commit\x00")) && r.armed.CompareAndSwap(true, false) {
			if _ = client.Close(); !r.arrives {
				return
			}
		}
		_, _ = server.Write(buffer[:n])
	}
}
