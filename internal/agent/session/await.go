package session

import (
	"cmp"
	"context"
	"errors"

	"reeve/internal/platform/store"
)

var errQueued = errors.New("a message is queued")

func (h host) Aside(purpose string) Meter { return Meter{h.Runner, h.Budget, purpose} }

func (h host) Await(ctx context.Context, bell <-chan struct{}) error {
	resume := h.gate.Idle()
	if err := cmp.Or(h.awaitMessage(ctx, bell), resume()); err != nil {
		return err
	}
	t := intaker{Runner: h.Runner, intake: h.intake}
	return t.take(ctx, "", func(tx *store.Tx) error {
		// One that interrupts is for the next turn, and is about to cancel this one.
		_, errSteer := t.deliver(tx, Steer)
		_, err := t.deliver(tx, FollowUp)
		return cmp.Or(ctx.Err(), errSteer, err)
	})
}

func (h host) awaitMessage(ctx context.Context, bell <-chan struct{}) error {
	// The head is read first, so that a message is in the inbox or after it.
	head, errHead := h.Read(ctx).Head(h.ID)
	waiting, err := CountInbox(h.Read(ctx), h.ID, "")
	if err = cmp.Or(errHead, err); err != nil || waiting > 0 {
		return err
	}
	following, stop := context.WithCancel(ctx)
	defer stop()
	queued := make(chan struct{})
	go func() {
		defer close(queued)
		err = h.Follow(following, head, store.Try(func(store.Event, MessageQueued) error { return errQueued }))
	}()
	select {
	case <-bell:
		stop()
		<-queued
	case <-queued:
	}
	if errors.Is(err, errQueued) || following.Err() != nil {
		err = nil
	}
	return cmp.Or(context.Cause(ctx), err)
}
