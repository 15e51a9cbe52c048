package op

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"reeve/internal/agent/session"
	"reeve/internal/guard/access"
	"reeve/internal/platform/awake"
	"reeve/internal/platform/hint"
	"reeve/internal/platform/store"
	"reeve/internal/work/eval"
	"reeve/internal/work/optimize"
	"reeve/internal/work/study"
)

// A spell is one process's work on a study, for as long as it holds the lease.
type spell struct {
	*Node
	study.Standing
	lease  *store.Lease
	shared *session.Shared
	// spent is set once the budget has turned a call down.
	spent atomic.Pointer[session.Halt]
}

// takeStudy leases a study, with a store that masks the secrets of its workspace.
func (n *Node) takeStudy(ctx context.Context, id string) (*spell, error) {
	created, _, err := store.Last[study.Created](n.Store.Read(ctx), id)
	if err != nil {
		return nil, err
	}
	// Its runs say what is wrong with the settings.
	w, _ := n.site(ctx, created.Dir)
	keys, err := n.secrets(ctx, w.settings)
	if keys.masker == nil {
		return nil, err
	}
	s := &spell{Node: n}
	s.lease, err = n.Store.Masking(keys.masker).Acquire(ctx, id)
	if _, held := errors.AsType[*store.HeldError](err); held {
		return nil, hint.With(hint.Conflict.Mark(fmt.Errorf("%s is %w", id, err)), "Wait for it, or: reeve %s cancel %s", study.KindOf(id).Command(), id)
	} else if err != nil {
		return nil, err
	}
	if s.Standing, err = study.Read(n.Store.Read(ctx), id, store.Each()); err != nil {
		s.lease.Release(ctx)
		return nil, err
	}
	return s, nil
}

// work takes the study as far as it can go, and records how that ended. The listener, if any, gets
// its events after a seq, and those of its sessions. If ctx ends, the spell has the outcome stoppedAs.
func (s *spell) work(ctx context.Context, stoppedAs session.Outcome, listener store.Handler, after int64) error {
	_, letSleep := awake.Keep("Reeve works on " + s.ID)
	defer letSleep()
	s.shared = &session.Shared{Budget: session.NewBudget(s.Caps), Spent: func(h *session.Halt) { s.spent.Store(h) }}
	if err := s.Charge(s.Store.Read(ctx), s.shared.Budget); err != nil {
		return err
	}
	// A run that is interrupted goes on later, where one that reaches a cap of its own is over.
	working, cancel := context.WithCancelCause(context.WithoutCancel(ctx))
	var stopped atomic.Pointer[session.Halt]
	stop := func(outcome session.Outcome, reason string) {
		stopped.CompareAndSwap(nil, &session.Halt{Outcome: outcome, Reason: reason})
		cancel(&session.Halt{Outcome: session.Interrupted, Reason: reason})
	}
	defer cancel(nil)
	defer context.AfterFunc(ctx, func() { stop(stoppedAs, "it was stopped") })()
	limit := time.Duration(s.Caps.TimeoutMS) * time.Millisecond
	defer time.AfterFunc(limit-time.Duration(s.DurationMS)*time.Millisecond, func() {
		stop(session.Limit, fmt.Sprintf("the time cap of %s was reached", limit))
	}).Stop()
	defer s.follow(ctx, listener, after, func(c study.CancelRequested) { stop(session.Aborted, "cancelled by "+c.By) })()

	if err := s.Record(ctx, study.Began{}); err != nil {
		return err
	}
	err := runnerOf(study.KindOf(s.ID))(working, study.Lab{ID: s.ID, Data: s.Home.Data, Store: s.Store, Hands: s})
	return s.Record(ctx, ending(err, cmp.Or(stopped.Load(), s.spent.Load())))
}

func runnerOf(kind study.Kind) func(context.Context, study.Lab) error {
	if kind == study.Optimisation {
		return optimize.Run
	}
	return eval.Run
}

// ending says how a spell ended that returned err, after it was perhaps stopped.
func ending(err error, stopped *session.Halt) study.Ended {
	verdict, final := errors.AsType[*study.Verdict](err)
	switch halt, halted := errors.AsType[*session.Halt](err); {
	case err == nil:
		return study.Ended{Outcome: session.Completed, Final: true}
	case final:
		return study.Ended{Outcome: verdict.Outcome, Reason: verdict.Reason, Hint: hint.Of(err), Final: true}
	case stopped != nil:
		return study.Ended{Outcome: stopped.Outcome, Reason: stopped.Reason}
	case halted:
		return study.Ended{Outcome: halt.Outcome, Reason: halt.Reason}
	}
	return study.Ended{Outcome: session.Failed, Reason: err.Error(), Hint: hint.Of(err)}
}

// follow passes on the study's events from a position in the feed, and watches for a cancel.
func (s *spell) follow(ctx context.Context, listener store.Handler, after int64, cancelled func(study.CancelRequested)) (stop func()) {
	own := map[string]bool{s.ID: true}
	for _, id := range s.Sessions {
		own[id] = true
	}
	handle := store.Handler(func(e store.Event) error {
		if e.Stream == s.ID {
			// A damaged event must not stop the work.
			_ = store.Each(store.On(func(e study.Enlisted) { own[e.Session] = true }), store.On(cancelled))(e)
		}
		if listener != nil && own[e.Stream] {
			_ = listener(e)
		}
		return nil
	})
	following, end := context.WithCancelCause(context.WithoutCancel(ctx))
	var follower sync.WaitGroup
	// The work goes on unwatched if the feed fails, and its result is read from the store.
	follower.Go(func() { _ = s.Store.Follow(following, store.AllStreams, after, false, handle) })
	return func() {
		end(store.ErrLastCall)
		follower.Wait()
	}
}

// serveStudies works on the studies that are left to a server, one at a time so that none upsets
// another's measurements, until ctx ends. The function that it returns waits for that.
func (n *Node) serveStudies(ctx context.Context) (wait func()) {
	// Whoever started a study was allowed all that it does.
	ctx, stop := context.WithCancel(access.With(ctx, access.Owner("the server")))
	news := make(chan struct{}, 1)
	var workers sync.WaitGroup
	head, _ := n.Store.Read(ctx).Head(store.AllStreams) // From the start, it only takes longer.
	workers.Go(func() {
		defer close(news)
		_ = n.Store.Follow(ctx, store.AllStreams, head, false, func(e store.Event) error {
			if e.Type == (study.Requested{}).EventType() && len(news) == 0 {
				news <- struct{}{}
			}
			return nil
		})
	})
	workers.Go(func() {
		for more := true; more; _, more = <-news {
			ids, err := study.Wanted(n.Store.Read(ctx), MaxPage)
			for _, id := range ids {
				err = errors.Join(err, n.serveStudy(ctx, id))
			}
			if err != nil && ctx.Err() == nil {
				n.Log.Error("a study could not be worked on", "ids", strings.Join(ids, " "), "error", err)
			}
		}
	})
	return func() {
		stop()
		workers.Wait()
	}
}

// maxStudyDeaths is how often in a row a server may die in a study before it gives that up.
const maxStudyDeaths = 25

func (n *Node) serveStudy(ctx context.Context, id string) error {
	head, err := n.Store.Read(ctx).Head(store.AllStreams)
	if err := cmp.Or(ctx.Err(), err); err != nil {
		return err
	}
	s, err := n.takeStudy(ctx, id)
	if _, held := errors.AsType[*store.HeldError](err); held {
		return nil
	} else if err != nil {
		return err
	}
	defer s.lease.Release(ctx)
	switch {
	case !s.Served:
		return nil
	case s.Unended >= maxStudyDeaths:
		return s.Record(ctx, study.Ended{Outcome: session.Failed, Reason: fmt.Sprintf("gave up: Reeve died %d times while it worked on this", s.Unended)})
	}
	return s.work(ctx, session.Interrupted, nil, head)
}
