package api_test

import (
	"context"
	"encoding/json"
	"io"
	"net"
	"net/http"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"reeve/internal/op"
	"reeve/internal/platform/store"
	"reeve/internal/surface/api"
)

func feedOf(follow func(context.Context, store.Handler) error) op.Operation {
	return offer("GET /x", func(none) (op.Feed, error) { return op.Feed{Stream: "s", Follow: follow}, nil })
}

func TestAStreamHasEventsSignalsAndHeartbeats(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newServer(api.Options{}, feedOf(func(ctx context.Context, handle store.Handler) error {
			_ = handle(store.Event{Stream: "s", Seq: 3, Position: 9, Type: "said", Data: json.RawMessage("{\"a\":\"<\u2028>\"}")})
			_ = handle(store.Event{Stream: "s", Position: 9, Type: "delta", Data: json.RawMessage(`1`)})
			<-ctx.Done()
			return ctx.Err()
		}))
		time.AfterFunc(2*api.Heartbeat+time.Second, s.EndStreams)
		got := send(s, newRequest("GET /x", nil)).Body.String()
		want := "id: 3\n" + `data: {"session":"s","seq":3,"type":"said","time":"0001-01-01T00:00:00Z","data":{"a":"<` + "\u2028" + `>"},"hash":"","position":9}` +
			"\n\nevent: delta\n" + `data: {"session":"s","seq":0,"type":"delta","time":"0001-01-01T00:00:00Z","data":1,"hash":"","position":9}` +
			"\n\n: heartbeat\n\n: heartbeat\n\n"
		if got != want {
			t.Errorf("got\n%s\nwant\n%s", got, want)
		}
		if late := send(s, newRequest("GET /x", nil)); late.Code != 503 {
			t.Errorf("a stream after the end: %d", late.Code)
		}
	})
}

// oneConn is a listener in memory, on which time can be faked.
type oneConn chan net.Conn

func (l oneConn) Accept() (net.Conn, error) {
	if conn, ok := <-l; ok {
		return conn, nil
	}
	return nil, net.ErrClosed
}
func (oneConn) Close() error   { return nil }
func (oneConn) Addr() net.Addr { return &net.TCPAddr{} }

func connect(s *api.Server, request string) net.Conn {
	client, server := net.Pipe()
	listener := make(oneConn, 1)
	listener <- server
	close(listener)
	_ = http.Serve(listener, s)
	_, _ = io.WriteString(client, strings.Replace(request, "\r\n", " HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer secret\r\n", 1))
	return client
}

func TestAClientThatStopsReadingIsDropped(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dropped := make(chan struct{})
		client := connect(newServer(api.Options{}, feedOf(func(ctx context.Context, _ store.Handler) error {
			<-ctx.Done()
			close(dropped)
			return ctx.Err()
		})), "GET /x\r\n\r\n")
		defer func() { _ = client.Close() }()
		if _, err := client.Read(make([]byte, 4096)); err != nil {
			t.Fatalf("the headers did not come at once: %v", err)
		}
		select {
		case <-dropped:
		case <-time.After(time.Hour):
			t.Error("the stream is still held")
		}
	})
}

func TestAClientThatStopsSendingIsDropped(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client := connect(newServer(api.Options{}, offer("POST /x", func(none) (none, error) { return none{}, nil })), "POST /x\r\nContent-Length: 9\r\n\r\n{")
		if answer, _ := io.ReadAll(client); !strings.Contains(string(answer), "could not be read") {
			t.Errorf("the answer is %s", answer)
		}
	})
}

func TestLargeBodiesWaitForRoom(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newServer(api.Options{}, offer("POST /x", drain))
		slow, finish := io.Pipe()
		var uploads sync.WaitGroup
		for range 2 {
			uploads.Go(func() { send(s, newRequest("POST /x", slow)) })
		}
		synctest.Wait()
		large := func() int { return send(s, newRequest("POST /x", strings.NewReader(strings.Repeat("x", 1<<20)))).Code }
		small, crowded := send(s, newRequest("POST /x", strings.NewReader("x"))).Code, large()
		_ = finish.Close()
		uploads.Wait()
		if later := large(); small != 200 || crowded != 429 || later != 200 {
			t.Errorf("small %d, large %d, and large later %d", small, crowded, later)
		}
	})
}
