package remote

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"strconv"
	"time"

	"reeve/internal/op"
	"reeve/internal/platform/hint"
	"reeve/internal/platform/store"
	"reeve/internal/surface/api"
)

const (
	// A feed waits from firstWait to longestWait between tries, for up to patience.
	firstWait, longestWait, patience = 50 * time.Millisecond, 2 * time.Second, time.Minute
	// A connection that misses three heartbeats is taken for dead.
	silence = 3 * api.Heartbeat
)

// A follower reads one feed, over as many connections as that takes.
type follower struct {
	client  *Client
	request *http.Request
	stream  string
	cursor  int64
	body    io.Reader
	hangUp  context.CancelFunc
}

// feed connects at once, so that a refusal is the operation's own error.
func (c *Client) feed(r *http.Request) (op.Feed, error) {
	r.Header.Set("Accept", api.MediaStream)
	f := &follower{client: c, request: r}
	header, err := f.connect(r.Context())
	if err != nil {
		return op.Feed{}, err
	}
	f.stream = header.Get(api.HeaderStream)
	if f.cursor, err = strconv.ParseInt(header.Get(api.HeaderAfter), 10, 64); err != nil {
		f.hangUp()
		return op.Feed{}, hint.With(fmt.Errorf("%s answered with no stream", c.server), checkServer)
	}
	return op.Feed{Stream: f.stream, After: f.cursor, Follow: f.follow}, nil
}

func (f *follower) connect(ctx context.Context) (http.Header, error) {
	attempt, cancel := context.WithCancel(ctx)
	defer time.AfterFunc(silence, cancel).Stop()
	answer, err := f.client.send(f.request.Clone(attempt))
	if err != nil {
		if attempt.Err() != nil && ctx.Err() == nil {
			err = f.client.unreachable(errors.New("it does not answer"))
		}
		cancel()
		return nil, err
	}
	f.body, f.hangUp = watched{answer.Body, cancel}, func() {
		cancel()
		_ = answer.Body.Close()
	}
	return answer.Header, nil
}

// watched gives up on a read that takes too long.
type watched struct {
	io.Reader
	giveUp func()
}

func (w watched) Read(p []byte) (int, error) {
	defer time.AfterFunc(silence, w.giveUp).Stop()
	return w.Reader.Read(p)
}

func (f *follower) follow(ctx context.Context, handle store.Handler) error {
	for empty := 0; ; {
		began, from := time.Now(), f.cursor
		if err := f.read(ctx, handle); err != nil {
			return err
		}
		// A stream that keeps ending at once, with nothing, is stuck on something.
		if empty++; f.cursor > from || time.Since(began) > longestWait {
			empty = 0
		} else if time.Duration(empty)*firstWait > longestWait {
			return hint.With(fmt.Errorf("the server at %s keeps ending the stream", f.client.server), "Its log says why.")
		}
		if err := f.reconnect(ctx); err != nil {
			return err
		}
	}
}

// read hands over the events of one connection, and returns nil when that is lost.
func (f *follower) read(ctx context.Context, handle store.Handler) error {
	defer f.hangUp()
	defer context.AfterFunc(ctx, f.hangUp)()
	lines := bufio.NewScanner(f.body)
	lines.Buffer(nil, maxAnswer)
	var data []byte
	for lines.Scan() && ctx.Err() == nil {
		if more, ok := bytes.CutPrefix(lines.Bytes(), []byte("data:")); ok {
			data = bytes.Clone(more)
		}
		// Only the empty line after an event says that all of it has come.
		if len(lines.Bytes()) > 0 || data == nil {
			continue
		}
		if err := f.deliver(data, handle); err != nil {
			return err
		}
		data = nil
	}
	if errors.Is(lines.Err(), bufio.ErrTooLong) {
		return fmt.Errorf("%s sent an event of over %d MiB", f.client.server, maxAnswer>>20)
	}
	return ctx.Err()
}

func (f *follower) deliver(data []byte, handle store.Handler) error {
	var e store.Event
	if err := json.Unmarshal(data, &e); err != nil {
		return hint.With(fmt.Errorf("an event from %s can't be read: %w", f.client.server, err), checkServer)
	}
	if e.Seq > 0 {
		f.cursor = e.Cursor(f.stream)
	}
	return handle(e)
}

func (f *follower) reconnect(ctx context.Context) error {
	f.request.Header.Set(api.HeaderLastEvent, strconv.FormatInt(f.cursor, 10))
	deadline := time.Now().Add(patience)
	for wait := firstWait; ; wait = min(2*wait, longestWait) {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(wait/2 + rand.N(wait/2)):
		}
		_, err := f.connect(ctx)
		if passing := errors.Is(err, hint.Unavailable) || errors.Is(err, hint.TooMany); !passing || time.Now().After(deadline) {
			return err
		}
	}
}
