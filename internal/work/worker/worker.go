// Package worker runs the sessions that are due, within limits. Whether one is
// due stands in the store alone, so a pool that is killed leaves nothing to hand
// over: the next one finds the same work.
package worker

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"time"

	"reeve/internal/agent/session"
	"reeve/internal/guard/access"
	"reeve/internal/platform/jobs"
	"reeve/internal/platform/store"
)

const (
	// sweepEvery is how often the pool looks for stalled turns, and for due
	// sessions that no job has woken.
	sweepEvery = time.Second
	// maxHeld is how many sessions run or stand in line. The rest wait in the store.
	maxHeld = 20_000
	// tidyings is how often an idle pool gives memory back: clients take a moment to
	// leave, and pools and stacks go only at a second collection.
	tidyings = 3
)

type wakeUp struct {
	Tenant  string `json:"tenant,omitempty"`
	Session string `json:"session"`
}

func (wakeUp) Kind() string { return "wake" }

// Wake makes a session due, and has a pool told once tx is committed.
func Wake(tx *store.Tx, id string) error {
	if err := session.SetDue(tx, id, tx.Now); err != nil {
		return err
	}
	return jobs.Enqueue(tx, wakeUp{tx.Tenant(), id})
}

// Stir has a pool look for due tasks once tx is committed.
func Stir(tx *store.Tx) error { return jobs.Enqueue(tx, wakeUp{Tenant: tx.Tenant()}) }

// Settings are what a pool goes by.
type Settings struct {
	Limits
	StallTimeout, DrainTimeout time.Duration
}

// A Pool runs sessions, and the tasks that run theirs.
type Pool struct {
	Config

	slots *slots
	// host is set for a tenant's pool, which has joined it. guests are those that are at work.
	host   *Pool
	guests sync.Map
	// work is the context of the runs, while the pool takes wake-ups.
	work     context.Context
	draining atomic.Bool
	running  sync.WaitGroup
	nudges   chan struct{}
	mu       sync.Mutex
	held     map[string]*holding
	// restless counts the sweeps after the last run that still give memory back.
	restless int
}

// New returns a pool that has yet to be set to work.
func New(c Config) *Pool {
	return &Pool{Config: c, slots: newSlots(), nudges: make(chan struct{}, 1), held: map[string]*holding{}}
}

// Join has a pool that is not yet at work share another's places, and be woken by its jobs.
func (p *Pool) Join(host *Pool) { p.host, p.slots = host, host.slots }

// tenant is what the slots know the pool by.
func (p *Pool) tenant() string {
	if p.host == nil {
		return ""
	}
	return p.Store.Tenant()
}

// wake passes a job on to its tenant's pool. If that is not at work yet, a sweep starts it.
func (p *Pool) wake(_ context.Context, w wakeUp) error {
	if guest, ok := p.guests.Load(w.Tenant); ok {
		p = guest.(*Pool)
	}
	if w.Session == "" || cmp.Or(w.Tenant, store.LocalTenant) != p.Store.Tenant() {
		p.Nudge()
	} else {
		p.start(p.work, w.Session, true)
	}
	return nil
}

// A Start has the pool run a session or a task, and reports whether it has room. For
// one that it runs already it does nothing, unless it is to run anew afterwards.
type Start func(id string, anew bool) bool

// DueSessions starts the sessions that are due.
func DueSessions(r store.Reader, start Start) error {
	due, err := session.Due(r, time.Now(), maxHeld)
	for _, id := range due {
		start(id, false)
	}
	return err
}

// A Config is what a pool works with.
type Config struct {
	Store *store.Store
	Log   *slog.Logger
	// Settings returns the settings as they are at the moment.
	Settings func() Settings
	// Offer is called at each sweep, to start what is due.
	Offer func(context.Context, Start) error
	// Run takes a due session through one run, and reports whether it has more to
	// do at once. After an error the session is tried again at the next sweep.
	Run func(ctx context.Context, id string, s *Shift) (more bool, err error)
	// IsLight, if set, reports work that leaves no memory worth giving back.
	IsLight func(id string) bool
	// Jobs are the other kinds of job that the pool takes.
	Jobs []jobs.Handler
	// StoppedAs is the outcome of the runs that the end of WorkOff's context cuts short.
	StoppedAs session.Outcome
}

type holding struct {
	shift *Shift
	// woken is set by a wake-up that the run under way may have missed.
	woken bool
}

// Work runs sessions until ctx ends. It then starts no more, gives those that run
// time to finish, and interrupts the rest, which stay due.
func (p *Pool) Work(ctx context.Context) {
	work, interrupt := context.WithCancelCause(access.Itself(context.WithoutCancel(ctx)))
	defer interrupt(nil)
	if p.work = work; p.host != nil {
		p.host.guests.Store(p.tenant(), p)
		defer p.host.guests.Delete(p.tenant())
	}
	var stopped <-chan struct{}
	for tick := time.Tick(sweepEvery); ctx.Err() == nil; {
		// Until the queue starts, as it can't on a full disk, the sweep finds all work.
		if stopped == nil && p.host == nil {
			var err error
			if stopped, err = jobs.Start(ctx, p.Store, p.Log, append(p.Jobs, jobs.Handle(p.wake))...); err != nil && ctx.Err() == nil {
				p.Log.Error("the job queue can't be started, and will be tried again", "error", err)
			}
		}
		p.sweep(work)
		p.await(ctx, tick)
	}
	// Under the lock, so that a late wake-up adds nothing to what is waited for.
	p.mu.Lock()
	p.draining.Store(true)
	p.mu.Unlock()
	p.each((*Shift).endIfWaiting)
	deadline := time.AfterFunc(p.Settings().DrainTimeout, func() { interrupt(stopping()) })
	defer deadline.Stop()
	if stopped != nil {
		<-stopped
	}
	p.running.Wait()
}

// WorkOff runs what Offer starts until over says so, or ctx ends. It takes no jobs.
func (p *Pool) WorkOff(ctx context.Context, over func(context.Context) (bool, error)) error {
	work, interrupt := context.WithCancelCause(access.Itself(context.WithoutCancel(ctx)))
	defer p.running.Wait()
	defer interrupt(nil)
	for tick := time.Tick(sweepEvery); ctx.Err() == nil; p.await(ctx, tick) {
		p.sweep(work)
		if isOver, err := over(ctx); err != nil || isOver {
			p.running.Wait()
			return err
		}
	}
	p.draining.Store(true)
	_, reason := session.Ending(ctx, ctx.Err())
	interrupt(&session.Halt{Outcome: p.StoppedAs, Reason: reason})
	return context.Cause(ctx)
}

func (p *Pool) await(ctx context.Context, tick <-chan time.Time) {
	select {
	case <-ctx.Done():
	case <-tick:
	case <-p.nudges:
	}
}

// Nudge has the pool look for work at once.
func (p *Pool) Nudge() {
	select {
	case p.nudges <- struct{}{}:
	default:
	}
}

// Draining reports whether the pool has been told to stop.
func (p *Pool) Draining() bool { return p.draining.Load() }

// Turns counts those that run, and those that stand in line for a place.
func (p *Pool) Turns() (running, waiting int) { return p.slots.count() }

func (p *Pool) sweep(ctx context.Context) {
	settings := p.Settings()
	p.slots.setLimits(p.tenant(), settings.Limits)
	p.each(func(s *Shift) { s.endIfStalled(settings.StallTimeout) })
	if err := p.Offer(ctx, func(id string, anew bool) bool { return p.start(ctx, id, anew) }); err != nil {
		p.Log.Error("the work that is due can't be listed", "error", err)
	}
	if p.hasFallenIdle() {
		debug.FreeOSMemory()
	}
}

func (p *Pool) hasFallenIdle() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.restless == 0 || len(p.held) > 0 {
		return false
	}
	p.restless--
	return true
}

func (p *Pool) each(do func(*Shift)) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, h := range p.held {
		if h.shift != nil {
			do(h.shift)
		}
	}
}

func (p *Pool) start(ctx context.Context, id string, woken bool) (accepted bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if h := p.held[id]; h != nil {
		h.woken = h.woken || woken
	} else if len(p.held) < maxHeld && !p.Draining() {
		if p.held[id] = new(holding); p.IsLight == nil || !p.IsLight(id) {
			p.restless = tidyings
		}
		p.running.Go(func() { p.serve(ctx, id) })
	}
	return p.held[id] != nil
}

func (p *Pool) serve(work context.Context, id string) {
	for more := true; ; {
		ctx, end := context.WithCancelCause(work)
		shift := &Shift{pool: p, ctx: ctx, end: end}
		if !p.next(id, shift, more) {
			end(nil)
			return
		}
		var err error
		if more, err = p.run(ctx, id, shift); err != nil && ctx.Err() == nil {
			p.Log.Error("a session can't be run, and will be tried again", "session", id, "error", err)
		}
		shift.leave()
		end(nil)
	}
}

// next begins another shift for a session, or lets go of it.
func (p *Pool) next(id string, shift *Shift, more bool) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.Draining() || shift.ctx.Err() != nil || !more && !p.held[id].woken {
		delete(p.held, id)
		return false
	}
	*p.held[id] = holding{shift: shift}
	return true
}

// run keeps one session's panic from the others. To the session it is a crash.
func (p *Pool) run(ctx context.Context, id string, shift *Shift) (more bool, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			more, err = false, fmt.Errorf("panic: %v\n%s", cause, debug.Stack())
		}
	}()
	return p.Run(ctx, id, shift)
}
