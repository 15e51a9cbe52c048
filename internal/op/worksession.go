package op

import (
	"cmp"
	"context"
	"sync"

	"reeve/internal/agent/ask"
	"reeve/internal/agent/session"
	"reeve/internal/guard/access"
	"reeve/internal/platform/store"
	"reeve/internal/work/verify"
	"reeve/internal/work/worker"
)

// WorkSessionInput names the session to work through.
type WorkSessionInput struct {
	SessionID
	// Until, if set, keeps the worker there for more messages until it is closed. The
	// agent's program then need not start again for each.
	Until <-chan struct{} `json:"-"`
}

// WorkSession does what a server would do for one session, where none runs.
func WorkSession() Op[WorkSessionInput, SessionDetail] {
	return define((*Node).workSession, Spec{Name: "session work", Summary: "Work through what waits in a session, with no server", Scope: access.Run})
}

func (n *Node) workSession(ctx context.Context, in WorkSessionInput) (d SessionDetail, err error) {
	s, err := session.Find(n.Store.Read(ctx), in.ID)
	if err := cmp.Or(err, unassigned(s)); err != nil {
		return d, err
	}
	pool := n.newPool()
	pool.StoppedAs = session.Aborted
	pool.Offer = func(_ context.Context, start worker.Start) error {
		start(s.ID, true)
		return nil
	}
	stirred, stop, err := n.whenStirred(ctx, s.ID, pool.Nudge)
	if err != nil {
		return d, err
	}
	defer stop()
	for until := in.Until; ; {
		err := pool.WorkOff(ctx, func(ctx context.Context) (bool, error) {
			now, err := session.Find(n.Store.Read(ctx), s.ID)
			return now.Due.IsZero(), err
		})
		if err != nil {
			return d, err
		} else if until == nil {
			return n.showSession(ctx, SessionID{s.ID})
		}
		select {
		case <-stirred:
		case <-until:
			until = nil
		case <-ctx.Done():
			return d, context.Cause(ctx)
		}
	}
}

// whenStirred calls nudge, and yields, after each event that may change whether a session is due.
func (n *Node) whenStirred(ctx context.Context, id string, nudge func()) (_ <-chan struct{}, stop func(), err error) {
	n.Store.Listen()
	head, err := n.Store.Read(ctx).Head(id)
	if err != nil {
		return nil, nil, err
	}
	stirred := make(chan struct{}, 1)
	stir := func() {
		nudge()
		select {
		case stirred <- struct{}{}:
		default:
		}
	}
	handle := store.Each(
		store.On(func(session.MessageQueued) { stir() }), store.On(func(session.ResumeRequested) { stir() }),
		store.On(func(ask.Settled) { stir() }), store.On(func(verify.RunEnded) { stir() }),
	)
	ctx, cancel := context.WithCancel(ctx)
	var follower sync.WaitGroup
	// If the feed fails, the pool's sweeps still see the work through.
	follower.Go(func() { _ = n.Store.Follow(ctx, id, head, false, handle) })
	return stirred, func() {
		cancel()
		follower.Wait()
	}, nil
}
