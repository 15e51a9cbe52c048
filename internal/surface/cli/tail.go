package cli

import (
	"context"
	"sync"

	"reeve/internal/agent/session"
	"reeve/internal/op"
	"reeve/internal/platform/model"
	"reeve/internal/platform/store"
)

// A tail brings a session's events and a person's lines to one loop, so that
// whatever reacts to them needs no locks.
type tail struct {
	events chan store.Event
	// broken gives the error that ended the events.
	broken chan error
	// lines is nil if nobody types, and is closed when they close the terminal's input.
	lines chan string

	cancel  context.CancelFunc
	readers sync.WaitGroup
}

// startTail follows a session from after an event, until stop is called.
func startTail(ctx context.Context, n *op.Node, sessionID string, after int64, typing bool) *tail {
	t := &tail{events: make(chan store.Event), broken: make(chan error, 1)}
	ctx, t.cancel = context.WithCancel(ctx)
	t.readers.Go(func() {
		in := op.FollowInput{SessionID: op.SessionID{ID: sessionID}, EventFilter: op.EventFilter{After: after}}
		feed, err := op.FollowEvents().Call(ctx, n, in)
		if err == nil {
			err = feed.Follow(ctx, func(e store.Event) error { return hand(ctx, t.events, e) })
		}
		t.broken <- err
	})
	if typing {
		lines := make(chan string)
		t.lines = lines
		t.readers.Go(func() {
			defer close(lines)
			for {
				if line, err := readLine(ctx); err != nil || hand(ctx, lines, line) != nil {
					return
				}
			}
		})
	}
	return t
}

func (t *tail) stop() {
	t.cancel()
	t.readers.Wait()
}

func hand[T any](ctx context.Context, to chan<- T, value T) error {
	select {
	case to <- value:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// tell passes what a feed brought to a listener, as a run in this process would.
func tell(l session.Listener, e store.Event) {
	if e.Seq > 0 {
		l.Event(e)
	} else if d, ok := payload[session.Delta](e); ok {
		l.Delta(model.Delta{Kind: d.Kind, Text: d.Text})
	}
}

// payload returns what an event holds, if it is a P that can be read.
func payload[P store.Payload](e store.Event) (p P, ok bool) {
	_ = store.On(func(got P) { p, ok = got, true })(e)
	return p, ok
}
