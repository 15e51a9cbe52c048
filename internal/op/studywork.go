package op

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"reeve/internal/agent/session"
	"reeve/internal/guard/access"
	"reeve/internal/platform/hint"
	"reeve/internal/platform/store"
	"reeve/internal/work/eval"
	"reeve/internal/work/optimize"
	"reeve/internal/work/study"
	"reeve/internal/work/worker"
)

// A sitting is a spell on a study, for as long as it holds the lease. It offers a pool the study's jobs and
// tasks, and once those are done a look for more. Nothing of it waits for anything but a place for its own turn.
type sitting struct {
	spell
	study.Standing
	lease *store.Lease
	// working ends when the study is cancelled or out of time, and undo ends all that start began.
	working context.Context
	undo    func()

	mu sync.Mutex
	// next is what the last look found and the pool has yet to get, and inHand what it has, by the names that it knows.
	next    study.Batch
	inHand  map[string]study.Job
	offered int
	err     error
}

// takeStudy leases a study, with a store that masks the secrets of its workspace.
func (n *Node) takeStudy(ctx context.Context, id string) (*sitting, error) {
	created, _, err := store.Last[study.Created](n.Store.Read(ctx), id)
	if err != nil {
		return nil, err
	}
	masker, err := n.maskerAt(ctx, created.Dir)
	if err != nil {
		return nil, err
	}
	s := &sitting{inHand: map[string]study.Job{}}
	s.lease, err = n.Store.Masking(masker).Acquire(ctx, id)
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

// start opens the spell. The listener gets the events of the study and of its sessions, after a position in the feed.
func (s *sitting) start(ctx context.Context, n *Node, pool *worker.Pool, listener store.Handler, after int64) error {
	tab, err := study.Tab(n.Store.Read(ctx), s.Enlisted)
	if err = cmp.Or(err, s.Record(ctx, study.Began{})); err != nil {
		return err
	}
	s.spell = n.newSpell(pool, s.Caps, true)
	s.d.Scope.Study = s.ID
	s.hands.shared.Carry(tab.Usage, tab.Known)
	ctx, _, end := s.begin(context.WithoutCancel(ctx), "Reeve works on "+s.ID, time.Duration(s.DurationMS)*time.Millisecond)
	ctx, cancel := context.WithCancelCause(ctx)
	cancelled := store.On(func(c study.CancelRequested) {
		cancel(&session.Halt{Outcome: session.Aborted, Reason: "cancelled by " + c.By})
	})
	unfollow := s.follow(ctx, after, studyOf, func(owner string, e store.Event) {
		if owner == s.ID {
			_ = store.Each(cancelled, listener)(e) // A damaged event must not stop the work.
		}
	})
	s.working, s.undo = ctx, func() {
		unfollow()
		cancel(nil)
		end()
	}
	return nil
}

// studyOf names the study that a stream is, or works for.
func studyOf(r store.Reader, stream string) (string, error) {
	if study.IsID(stream) {
		return stream, nil
	}
	created, _, err := store.Last[session.Created](r, stream)
	return created.Study, err
}

// halted returns why no more is to be started, if a cap or a person has said so.
func (s *sitting) halted() *session.Halt {
	halt, _ := errors.AsType[*session.Halt](context.Cause(s.working))
	return cmp.Or(halt, s.d.Halted())
}

// over reports whether the spell has nothing in hand, and will start no more.
func (s *sitting) over(context.Context) (bool, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.inHand) == 0 && (s.err != nil || s.halted() != nil), nil
}

func (s *sitting) offer(ctx context.Context, start worker.Start) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.err != nil || s.halted() != nil {
		return nil
	}
	hand := func(job study.Job) bool {
		s.offered++
		name := fmt.Sprint(s.ID, "/", s.offered)
		if start(name, false) {
			s.inHand[name] = job
		}
		return s.inHand[name] != nil
	}
	for len(s.next.Jobs) > 0 && len(s.inHand) < s.next.AtOnce && hand(s.next.Jobs[0]) {
		s.next.Jobs = s.next.Jobs[1:]
	}
	errTasks := s.d.Dispatch(ctx, func(id string) bool {
		return hand(func(ctx context.Context) error { return s.d.Run(ctx, id, shiftOf(ctx)) })
	})
	idle, err := s.d.Idle(ctx)
	if idle && len(s.inHand)+len(s.next.Jobs) == 0 {
		hand(s.look)
	}
	return errors.Join(errTasks, err)
}

func (s *sitting) look(ctx context.Context) error {
	method := map[study.Kind]study.Method{study.Evaluation: eval.Next, study.Optimisation: optimize.Next}[study.KindOf(s.ID)]
	next, err := method(ctx, study.Lab{ID: s.ID, Data: s.Home.Data, Store: s.Store, Hands: s})
	s.mu.Lock()
	defer s.mu.Unlock()
	s.next = next
	return err
}

// shiftKey gives a job the shift that it runs in.
type shiftKey struct{}

func shiftOf(ctx context.Context) *worker.Shift { return ctx.Value(shiftKey{}).(*worker.Shift) }

func (s *sitting) run(ctx context.Context, name string, shift *worker.Shift) (bool, error) {
	// A run that is interrupted goes on later, where one that reaches a cap of its own is over.
	defer context.AfterFunc(s.working, func() { shift.Interrupt(context.Cause(s.working).Error()) })()
	s.mu.Lock()
	job := s.inHand[name]
	s.mu.Unlock()
	err := errors.New("a part of it crashed; the log says why")
	defer func() {
		defer s.pool.Nudge()
		s.mu.Lock()
		defer s.mu.Unlock()
		// What a drain or a stall has cut short is found again by the next look.
		if delete(s.inHand, name); ctx.Err() == nil || study.IsNoStart(err) {
			s.err = cmp.Or(s.err, err)
		}
	}()
	err = job(context.WithValue(ctx, shiftKey{}, shift))
	return false, nil
}

// finish records how the spell has ended, which is as stoppedAs if its pool has stopped first.
func (s *sitting) finish(ctx context.Context, stoppedAs session.Outcome) error {
	defer s.undo()
	ended := study.Ended{Outcome: stoppedAs, Reason: "it was stopped"}
	ofRun, _ := errors.AsType[*session.Halt](s.err)
	if verdict, final := errors.AsType[*study.Verdict](s.err); final {
		ended = study.Ended{Outcome: verdict.Outcome, Reason: verdict.Reason, Hint: hint.Of(s.err), Final: true}
	} else if halt := cmp.Or(s.halted(), ofRun); halt != nil {
		ended.Outcome, ended.Reason = halt.Outcome, halt.Reason
	} else if s.err != nil {
		ended = study.Ended{Outcome: session.Failed, Reason: s.err.Error(), Hint: hint.Of(s.err)}
	}
	return s.Record(ctx, ended)
}

// maxStudyDeaths is how often in a row a server may die in a study before it gives that up.
const maxStudyDeaths = 25

// servedStudies offers a server's pool the studies that are left to it, one at a time so that none upsets another's measurements.
type servedStudies struct {
	*Node
	pool    *worker.Pool
	current atomic.Pointer[sitting]
}

func (v *servedStudies) offer(ctx context.Context, start worker.Start) error {
	if s := v.current.Load(); s != nil {
		if over, _ := s.over(ctx); !over {
			return s.offer(ctx, start)
		}
		v.close(ctx)
	}
	due, err := study.Due(v.Store.Read(ctx))
	for _, id := range due {
		if err = errors.Join(err, v.take(ctx, id)); v.current.Load() != nil {
			return errors.Join(err, v.current.Load().offer(ctx, start))
		}
	}
	return err
}

func (v *servedStudies) take(ctx context.Context, id string) error {
	head, errHead := v.Store.Read(ctx).Head(store.AllStreams)
	if held, err := v.Store.Held(ctx, id); held || cmp.Or(errHead, err) != nil {
		return cmp.Or(errHead, err)
	}
	s, err := v.takeStudy(ctx, id)
	switch {
	case err != nil:
		return err
	case !s.Served:
	case s.Unended >= maxStudyDeaths:
		err = s.Record(ctx, study.Ended{Outcome: session.Failed, Reason: fmt.Sprintf("gave up: Reeve died %d times while it worked on this", s.Unended)})
	default:
		if err = s.start(ctx, v.Node, v.pool, store.Each(), head); err == nil {
			v.current.Store(s)
			return nil
		}
	}
	s.lease.Release(ctx)
	return err
}

func (v *servedStudies) run(ctx context.Context, name string, shift *worker.Shift) (bool, error) {
	// Whoever started a study was allowed all that it does.
	return v.current.Load().run(access.With(ctx, access.Owner("the server")), name, shift)
}

// close ends the spell under way, if any. The pool must have none of its jobs.
func (v *servedStudies) close(ctx context.Context) {
	if s := v.current.Swap(nil); s != nil {
		defer s.lease.Release(ctx)
		if err := s.finish(ctx, session.Interrupted); err != nil {
			v.Log.Error("the end of a study could not be recorded", "id", s.ID, "error", err)
		}
	}
}
