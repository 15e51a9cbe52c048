//go:build e2e

package e2e

import (
	"bytes"
	"io"
	"net"
	"net/url"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/jackc/pgx/v5"

	"reeve/internal/platform/store"
)

type remark struct{ Text string }

func (remark) EventType() string { return "remark" }

// writeThrough makes three writes, calls mishap just before the second is committed, and wants each kept once.
func writeThrough(t *testing.T, databaseURL string, mishap func()) {
	s, err := store.OpenPostgres(t.Context(), t.TempDir(), store.Postgres{URL: databaseURL})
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
			address, err := url.Parse(startDatabase(t).URL)
			must(t, err)
			listener, err := net.Listen("tcp", "127.0.0.1:0")
			must(t, err)
			r := &commitCutter{target: address.Host, arrives: arrives}
			r.running.Go(func() { r.serve(listener) })
			defer r.running.Wait()
			defer func() { must(t, listener.Close()) }()
			address.Host = listener.Addr().String()
			if writeThrough(t, address.String(), func() { r.armed.Store(true) }); r.armed.Load() {
				t.Error("no commit was cut")
			}
		})
	}
}

// A commitCutter stands before a database. Once armed, it hangs up on the next client that commits.
type commitCutter struct {
	target  string
	arrives bool
	armed   atomic.Bool
	running sync.WaitGroup
}

func (r *commitCutter) serve(listener net.Listener) {
	for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
		r.running.Go(func() { r.relay(client) })
	}
}

func (r *commitCutter) relay(client net.Conn) {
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
