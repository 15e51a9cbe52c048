// Package dispatch starts the tasks that are ready, by priority and within a limit,
// and does the items of their agendas that need a worker. What is due stands in the
// store alone, so a dispatcher that is killed leaves nothing to hand over.
package dispatch

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"
	"unicode"

	"reeve/internal/agent/session"
	"reeve/internal/platform/store"
	"reeve/internal/work/board"
	"reeve/internal/work/depot"
	"reeve/internal/work/land"
	"reeve/internal/work/verify"
	"reeve/internal/work/worker"
)

const (
	// maxAlike is how many like failures in a row pause the work.
	maxAlike = 3
	// backOff is how long a task is passed over that another process has, or that
	// could not be stored.
	backOff = time.Second
	// batch bounds the tasks that one look reads beyond those that it can start.
	batch = 64
)

// Hands do what needs settings, secrets and agents.
type Hands interface {
	// Masked returns the store, masking what a task's workspace keeps secret.
	Masked(ctx context.Context, t board.Task) (*store.Store, error)
	Terms(ctx context.Context, t board.Task) (Terms, error)
	// Turn takes the session of the task's first item through one run, and reports
	// whether it could.
	Turn(ctx context.Context, t board.Task, shift *worker.Shift) (ran bool, err error)
	// Examine lends an examiner with these checks, which records in the task's session.
	Examine(ctx context.Context, t board.Task, checks []string, use func(verify.Examiner) error) error
	// Doubt says why the task's agent could not run these commands unasked, or is "".
	Doubt(ctx context.Context, t board.Task, commands []string) (string, error)
	// Patch returns the start of a task's diff, with secrets masked.
	Patch(ctx context.Context, id string, most int) (string, error)
	// Fetch brings the forge's branch that the task starts from up to date.
	Fetch(ctx context.Context, t board.Task) error
	// Vacate ends what people have running in the task's checkout, and waits for that.
	Vacate(ctx context.Context, t board.Task) error
}

// Terms are what a workspace's settings say of its tasks.
type Terms struct {
	Checks   []string
	Strategy land.Strategy
	// Rounds is how often a landing that fails goes back to the agent.
	Rounds int
}

// A Dispatcher works one board.
type Dispatcher struct {
	Store *store.Store
	Depot depot.Depot
	Log   *slog.Logger
	Hands Hands
	Scope board.Scope
	// Wish is how tasks land, if the scope says that they do.
	Wish board.Wish
	// Parallel is how many tasks are worked on at once. Landings come beside them.
	Parallel func() int
	// Nudge has Dispatch called soon.
	Nudge func()
	// Busy, if set, is told whenever a task is passed over as another process has its checkout.
	Busy func(id string, why error)

	mu      sync.Mutex
	inHand  map[string]board.Ticket
	resting map[string]time.Time
	halt    *session.Halt
	// alike lists the latest tasks to end, if all failed in the way that likeness names.
	alike    []string
	likeness string
	// pausedBy lists the tasks whose failures are the halt, which ends once one is seen to.
	pausedBy []string
}

// Dispatch starts what is ready. For each id that start accepts, Run must be called.
func (d *Dispatcher) Dispatch(ctx context.Context, start func(id string) bool) error {
	if err := errors.Join(d.wishToLand(ctx), d.archiveExpired(ctx), d.resumeIfSeenTo(ctx)); err != nil {
		return err
	}
	parallel := d.Parallel()
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.inHand == nil {
		d.inHand, d.resting = map[string]board.Ticket{}, map[string]time.Time{}
	}
	now := time.Now()
	maps.DeleteFunc(d.resting, func(_ string, until time.Time) bool { return now.After(until) })
	pass := slices.Concat(slices.Collect(maps.Keys(d.inHand)), slices.Collect(maps.Keys(d.resting)))
	work, landings, err := board.Ready(d.Store.Read(ctx), d.Scope, now, parallel+len(pass)+batch)
	room := d.room(parallel, landings)
	for _, t := range slices.Concat(landings, work) {
		if slices.Contains(pass, t.ID) || t.Lane == "" && room <= 0 || d.clashes(t) || !start(t.ID) {
			continue
		}
		if d.inHand[t.ID] = t; t.Lane == "" {
			room--
		}
	}
	return err
}

// room says how many more tasks may be worked on. A land queue that is longer than
// that limit takes from it, down to one: more work would only start from an older target,
// and conflict more often.
func (d *Dispatcher) room(parallel int, landings []board.Ticket) int {
	if d.halt != nil {
		return 0
	}
	room := parallel
	for _, t := range landings {
		room = max(room-max(t.Behind-parallel, 0), 1)
	}
	for _, held := range d.inHand {
		if held.Lane == "" {
			room--
		}
	}
	return room
}

// clashes reports whether a task in hand has the same checkout, or lands on the same target.
func (d *Dispatcher) clashes(wanted board.Ticket) bool {
	for _, held := range d.inHand {
		if held.Owner == wanted.Owner || held.Lane != "" && held.Lane == wanted.Lane {
			return true
		}
	}
	return false
}

func (d *Dispatcher) wishToLand(ctx context.Context) error {
	if !d.Scope.Landing {
		return nil
	}
	return d.changeAll(ctx, func(r store.Reader) ([]string, error) { return board.Landable(r, d.Scope, batch) },
		func(t *board.Task) error { return t.Land(d.Wish) })
}

func (d *Dispatcher) archiveExpired(ctx context.Context) error {
	return d.changeAll(ctx, func(r store.Reader) ([]string, error) { return board.Expired(r, time.Now(), batch) },
		func(t *board.Task) error { return t.Archive(true) })
}

// changeAll changes the tasks that pick finds, and writes only if there are any.
func (d *Dispatcher) changeAll(ctx context.Context, pick func(store.Reader) ([]string, error), change func(*board.Task) error) error {
	if ids, err := pick(d.Store.Read(ctx)); err != nil || len(ids) == 0 {
		return err
	}
	return d.Store.Write(ctx, func(tx *store.Tx) error {
		ids, err := pick(tx.Reader)
		for i := 0; i < len(ids) && err == nil; i++ {
			_, err = board.Change(tx, ids[i], change)
		}
		return err
	})
}

// Idle reports whether nothing is in hand, and nothing will come due by itself.
func (d *Dispatcher) Idle(ctx context.Context) (bool, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if len(d.inHand) > 0 {
		return false, nil
	}
	r := d.Store.Read(ctx)
	work, landings, err := board.Ready(r, d.Scope, time.Now().AddDate(100, 0, 0), 1)
	// With the store out of order, even landings would be tried for ever.
	if broken := d.halt != nil && len(d.resting) > 0; err != nil || broken {
		return broken, err
	}
	if due := len(landings) > 0 || len(work) > 0 && d.halt == nil; due || !d.Scope.Landing {
		return !due, nil
	}
	landable, err := board.Landable(r, d.Scope, 1)
	return len(landable) == 0, err
}

// Halt starts no more agents and commands. What is proved still lands.
func (d *Dispatcher) Halt(why *session.Halt) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.halt == nil {
		d.halt = why
	}
}

// Halted returns why no more work is started, or nil.
func (d *Dispatcher) Halted() *session.Halt {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.halt
}

// resumeIfSeenTo ends a pause once a task that caused it is retried, cancelled or archived.
func (d *Dispatcher) resumeIfSeenTo(ctx context.Context) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, id := range d.pausedBy {
		t, err := board.Find(d.Store.Read(ctx), id)
		if err != nil {
			return err
		}
		if t.Archived || t.State != board.Failed && t.State != board.Unverified {
			d.halt, d.alike, d.pausedBy = nil, nil, nil
		}
	}
	return nil
}

// tally pauses the work once tasks keep failing in the same way, since the cause is
// then hardly theirs, and each further one costs money.
func (d *Dispatcher) tally(t board.Task, outcome session.Outcome, reason string, failing []string) {
	// What names the task itself is no difference.
	general := strings.NewReplacer(t.Checkout.ID, "", t.Session, "").Replace(reason)
	likeness := strings.Map(func(r rune) rune {
		if unicode.IsDigit(r) {
			return -1
		}
		return r
	}, general) + strings.Join(failing, "\n")
	d.mu.Lock()
	defer d.mu.Unlock()
	if likeness != d.likeness {
		d.likeness, d.alike = likeness, nil
	}
	if d.alike = append(d.alike, t.ID); reason == "" {
		d.alike = nil
	}
	if len(d.alike) == maxAlike && d.halt == nil {
		d.halt = &session.Halt{Outcome: outcome, Reason: fmt.Sprintf("paused, as %s failed in the same way: %s", strings.Join(d.alike, ", "), reason)}
		if t.Stop != nil {
			d.pausedBy = d.alike
		}
		d.Log.Warn("no more tasks are started until one of these is retried, cancelled or archived", "why", d.halt.Reason)
	}
}

func (d *Dispatcher) release(id string, rest bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if delete(d.inHand, id); rest {
		d.resting[id] = time.Now().Add(backOff)
	}
	d.Nudge()
}
