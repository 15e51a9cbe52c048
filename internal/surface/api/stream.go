package api

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"sync"
	"time"

	"reeve/internal/op"
	"reeve/internal/platform/hint"
	"reeve/internal/platform/store"
)

// What a stream is asked for by, resumed by, and described by.
const (
	MediaStream     = "text/event-stream"
	HeaderLastEvent = "Last-Event-ID"
	// HeaderStream and HeaderAfter carry a Feed's Stream and After.
	HeaderStream = "Reeve-Stream"
	HeaderAfter  = "Reeve-After"
)

// Heartbeat is the longest that a stream stays silent.
const Heartbeat = 15 * time.Second

const (
	maxStreams = 4096
	// recheckEvery is how often a credential is checked while it has streams. Any
	// process may revoke it, and time may end it.
	recheckEvery = time.Second
)

// Stream sends a feed as server-sent events. It costs no goroutine of its own.
func (s *Server) Stream(w http.ResponseWriter, r *http.Request, feed op.Feed) error {
	ctx, end := context.WithCancelCause(r.Context())
	defer end(nil)
	proof := s.credentialOf(r)
	leave, err := s.streams.join(proof, end, func() bool {
		_, err := s.identify(context.Background(), proof)
		return !errors.Is(err, hint.Unauthenticated)
	})
	if err != nil {
		return err
	}
	defer leave()
	h := w.Header()
	h.Set("Content-Type", MediaStream)
	h.Set("X-Accel-Buffering", "no") // Or nginx holds events back.
	h.Set(HeaderStream, feed.Stream)
	h.Set(HeaderAfter, strconv.FormatInt(feed.After, 10))
	w.WriteHeader(http.StatusOK)
	if r.Method == http.MethodHead {
		return nil
	}
	out := newSender(w, func() { end(nil) })
	defer out.stop()
	out.send(nil)
	err = feed.Follow(ctx, func(e store.Event) error {
		frame, err := frameOf(e, feed.Stream)
		if err == nil {
			out.send(frame)
		}
		return err
	})
	if ctx.Err() != nil {
		return nil
	}
	return err
}

// frameOf gives only a ledger's events an id, so that a client resumes after the last of those.
func frameOf(e store.Event, stream string) ([]byte, error) {
	var b bytes.Buffer
	if e.Seq == 0 {
		fmt.Fprintf(&b, "event: %s\ndata: ", e.Type)
	} else {
		fmt.Fprintf(&b, "id: %d\ndata: ", e.Cursor(stream))
	}
	err := encode(&b, e)
	return append(b.Bytes(), '\n'), err
}

// A sender writes frames, and a comment whenever there has been none for a while.
type sender struct {
	mu   sync.Mutex
	w    http.ResponseWriter // nil once stopped
	beat *time.Timer
	// lost is called when the client takes no more.
	lost func()
}

func newSender(w http.ResponseWriter, lost func()) *sender {
	s := &sender{w: w, lost: lost}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.beat = time.AfterFunc(Heartbeat, func() { s.send([]byte(": heartbeat\n\n")) })
	return s
}

func (s *sender) send(frame []byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.w == nil {
		return
	}
	if _, err := s.w.Write(frame); err != nil || http.NewResponseController(s.w).Flush() != nil {
		s.lost()
	}
	s.beat.Reset(Heartbeat)
}

func (s *sender) stop() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.w = nil
	s.beat.Stop()
}

// streams knows the open streams by their credentials, so that however many one
// has, it is checked once.
type streams struct {
	mu      sync.Mutex
	holders map[credential]*holder
	count   int
	closed  bool
}

type holder struct {
	ends    map[*context.CancelCauseFunc]bool
	recheck *time.Timer
}

// join has end called once the credential no longer holds, or the server stops.
func (s *streams) join(c credential, end context.CancelCauseFunc, holds func() bool) (leave func(), err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case s.closed:
		return nil, errStopping()
	case s.count == maxStreams:
		return nil, hint.With(hint.TooMany.Refusef("%d streams are open already", maxStreams), "One stream of /v1/events can follow many sessions.")
	case s.holders == nil:
		s.holders = map[credential]*holder{}
	}
	h := s.holders[c]
	if h == nil {
		h = &holder{ends: map[*context.CancelCauseFunc]bool{}}
		h.recheck = time.AfterFunc(recheckEvery, func() { s.rechecked(h, holds()) })
		s.holders[c] = h
	}
	h.ends[&end] = true
	s.count++
	return func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.count--
		if delete(h.ends, &end); len(h.ends) == 0 {
			h.recheck.Stop()
			delete(s.holders, c)
		}
	}, nil
}

func (s *streams) rechecked(h *holder, holds bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !holds {
		h.endAll(nil)
	}
	if len(h.ends) > 0 {
		h.recheck.Reset(recheckEvery)
	}
}

func (s *streams) close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.closed = true
	for _, h := range s.holders {
		h.endAll(store.ErrLastCall)
	}
}

func (h *holder) endAll(cause error) {
	for end := range h.ends {
		(*end)(cause)
	}
}
