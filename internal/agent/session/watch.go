package session

import (
	"context"
	"time"

	"reeve/internal/platform/store"
)

// Watch returns a context that ends when, after a seq, anyone in any process asks
// for the session's work to be cancelled or interrupts it.
func (r *Runner) Watch(ctx context.Context, after int64) (_ context.Context, stop func()) {
	ctx, cancel := context.WithCancelCause(ctx)
	interrupt := func(d Delivery) {
		if d != Interrupt {
			return
		}
		// The lock keeps a turn from taking the message between the look and the cancel.
		r.mu.Lock()
		defer r.mu.Unlock()
		if waiting, err := CountInbox(r.Read(ctx), r.ID, Interrupt); err != nil || waiting > 0 {
			cancel(&Halt{Aborted, "interrupted by a message"})
		}
	}
	obey := store.Each(
		store.On(func(c CancelRequested) { cancel(&Halt{Aborted, "cancelled by " + c.By}) }),
		store.On(func(m MessageQueued) { interrupt(m.Delivery) }),
		store.On(func(m MessageEdited) { interrupt(m.Delivery) }),
	)
	// What was asked already holds before any work begins. Work that can't be
	// stopped must not go on.
	after, err := r.Replay(ctx, after, obey)
	if err != nil {
		cancel(&Halt{Failed, err.Error()})
	}
	done := make(chan struct{})
	go func() {
		defer close(done)
		cancel(&Halt{Failed, r.Follow(ctx, after, obey).Error()})
	}()
	return ctx, func() {
		cancel(nil)
		<-done
	}
}

// Follow hands over the events after a seq as they come, until ctx ends or handle fails.
func (r *Runner) Follow(ctx context.Context, after int64, handle store.Handler) error {
	return r.store.Follow(ctx, r.ID, after, false, handle)
}

// Quiet is how long ago the session last recorded or streamed anything.
func (r *Runner) Quiet() time.Duration { return time.Since(r.taken) - time.Duration(r.active.Load()) }

func (r *Runner) stir() { r.active.Store(int64(time.Since(r.taken))) }
