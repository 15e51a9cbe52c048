package op

import (
	"context"
	"sync"
	"time"

	"reeve/internal/agent/session"
	"reeve/internal/platform/awake"
	"reeve/internal/platform/store"
	"reeve/internal/work/board"
	"reeve/internal/work/dispatch"
	"reeve/internal/work/worker"
)

// A spell is one process's work under one set of caps: a night on the board, or a go at a study.
// Once its budget has turned a call down, its dispatcher is halted.
type spell struct {
	*Node
	pool  *worker.Pool
	hands hands
	d     *dispatch.Dispatcher
}

func (n *Node) newSpell(pool *worker.Pool, caps session.Caps, refusesAsks bool) spell {
	h := hands{node: n, shared: &session.Shared{Budget: session.NewBudget(caps)}, refuses: refusesAsks}
	d := n.newDispatcher(pool, h)
	h.shared.Spent = d.Halt
	return spell{n, pool, h, d}
}

// begin starts the clock, with some time used already, and keeps the machine awake if it can.
// The context ends, with a *session.Halt, when time is up.
func (s spell) begin(ctx context.Context, purpose string, used time.Duration) (_ context.Context, isAwake bool, end func()) {
	ctx, stop := s.hands.shared.Start(ctx, used)
	if purpose == "" {
		return ctx, false, stop
	}
	isAwake, letSleep := awake.Keep(purpose)
	return ctx, isAwake, func() {
		stop()
		letSleep()
	}
}

// follow passes on the events after a position in the feed, each with what ownerOf says of its stream, unless that is "".
// It has the pool look again whenever a task has changed, which another process may have done.
func (s spell) follow(ctx context.Context, after int64, ownerOf func(store.Reader, string) (string, error), tell func(owner string, e store.Event)) (stop func()) {
	following, end := context.WithCancelCause(context.WithoutCancel(ctx))
	owners, r := map[string]string{}, s.Store.Read(context.WithoutCancel(ctx))
	handle := func(e store.Event) error {
		owner, err := remembered(&owners, e.Stream, func() (string, error) { return ownerOf(r, e.Stream) })
		if owner != "" {
			tell(owner, e)
		}
		if e.Type == (board.Changed{}).EventType() {
			s.pool.Nudge()
		}
		return err
	}
	var follower sync.WaitGroup
	// The work goes on unwatched if the feed fails, and its result is read from the store.
	follower.Go(func() { _ = s.Store.Follow(following, store.AllStreams, after, false, handle) })
	return func() {
		end(store.ErrLastCall)
		follower.Wait()
	}
}
