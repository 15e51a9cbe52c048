// Package console runs a person's own commands in a task's checkout, in the sandbox of
// its checks. Each is on the task's timeline before it starts, its output can be read
// from any process as it comes, and none outlives the process that runs it.
//
// A command that may write holds the checkout's lease, as an agent does, and files that
// it changes are proved again. A dev server holds nothing, so that it delays no work.
package console

import (
	"cmp"
	"context"
	"errors"
	"strconv"
	"sync"
	"time"

	"reeve/internal/guard/preview"
	"reeve/internal/guard/sandbox"
	"reeve/internal/platform/fspath"
	"reeve/internal/platform/hint"
	"reeve/internal/platform/store"
	"reeve/internal/work/board"
	"reeve/internal/work/checkout"
	"reeve/internal/work/depot"
	"reeve/internal/work/dispatch"
)

// maxRunning bounds the commands and dev servers of one process.
const maxRunning = 16

// A Console runs the commands of one process. Its zero value is ready.
type Console struct {
	// Previews lets browsers reach the dev servers, by their tasks' ids.
	Previews preview.Host

	mu sync.Mutex
	// lease tells other processes that this one lives.
	lease  *store.Lease
	holder string
	store  *store.Store
	ends   map[*job]context.CancelCauseFunc
	closed bool
	jobs   sync.WaitGroup
}

// An Order is a command to run, and the means to run it.
type Order struct {
	// Command has its Script, By and Server.
	Command Command
	// Task owns the checkout, and Depot has the home that it is in.
	Task  board.Task
	Depot depot.Depot
	// Limit is how long a command may run, or a dev server may go with no request.
	Limit time.Duration
	// Store masks the task's secrets.
	Store *store.Store
	// Prepare makes the checkout ready if it is not. It is called under the checkout's lease.
	Prepare func(context.Context) error
	Sandbox func(readOnly bool) *sandbox.Sandbox
	// Refusals returns a note on the hosts that were refused since it was last called.
	Refusals func() string
	// Record commits what add does, and returns what that has returned: this time, or
	// when the same request came before.
	Record func(add func(*store.Tx) (string, error)) (string, error)
}

// Start records a command and sets it going. It goes on whatever becomes of ctx.
func (c *Console) Start(ctx context.Context, o Order) (Command, error) {
	if err := Recover(ctx, o.Store, o.Depot); err != nil {
		return Command{}, err
	}
	j := &job{Order: o, script: o.Command.Script, previews: &c.Previews, files: checkout.Open(o.Depot.Home.Data, o.Task.ID, o.Task.Checkout)}
	life, unfit := c.enrol(ctx, j)
	if unfit == nil {
		unfit = j.claim(ctx)
	}
	made, err := o.Record(func(tx *store.Tx) (_ string, err error) {
		if err = cmp.Or(unfit, j.checkAlone(tx.Reader), j.checkStill(tx.Reader)); err == nil {
			j.Command, err = add(tx, j.Command)
		}
		return strconv.FormatInt(j.Command.Number, 10), err
	})
	if err == nil && j.Command.Number > 0 {
		started := j.Command
		go func() { // Close waits for it, by the count that enrol has raised.
			defer c.dismiss(j)
			j.see(life)
		}()
		return started, nil
	}
	j.release(ctx)
	c.dismiss(j)
	number, _ := strconv.ParseInt(made, 10, 64)
	if err != nil {
		return Command{}, err
	}
	return Find(ctx, o.Store, o.Task.ID, number)
}

// enrol returns the context that a job lives in.
func (c *Console) enrol(ctx context.Context, j *job) (life context.Context, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case c.closed:
		return nil, hint.Unavailable.Mark(errors.New("the server is stopping"))
	case len(c.ends) == maxRunning:
		return nil, hint.With(hint.TooMany.Refusef("%d commands and dev servers are running already", maxRunning), "Stop one with: reeve task stop ID NUMBER")
	case c.lease == nil:
		c.store, c.holder, c.ends = j.Store, "console "+store.NewID(), map[*job]context.CancelCauseFunc{}
		if c.lease, err = c.store.Acquire(ctx, c.holder); err != nil {
			return nil, err
		}
	}
	life, c.ends[j] = context.WithCancelCause(context.WithoutCancel(ctx))
	j.Command.Task, j.Command.holder = j.Task.ID, c.holder
	c.jobs.Add(1)
	return life, nil
}

func (c *Console) dismiss(j *job) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if end, ok := c.ends[j]; ok {
		end(nil)
		delete(c.ends, j)
		c.jobs.Done()
	}
}

// Close stops every command, waits for that, and refuses new ones.
func (c *Console) Close() {
	c.mu.Lock()
	lease := c.lease
	c.closed, c.lease = true, nil
	for _, end := range c.ends {
		end(stop(orphaned))
	}
	c.mu.Unlock()
	c.jobs.Wait()
	c.Previews.Close()
	if ctx := context.Background(); lease != nil {
		lease.Release(ctx)
		_ = c.store.Write(ctx, func(tx *store.Tx) error { return c.store.Retire(tx, c.holder) }) // A row that stays does no harm.
	}
}

// claim takes the checkout if it is free, and else settles for less.
func (j *job) claim(ctx context.Context) (err error) {
	t := j.Task
	switch {
	case t.Landing != nil:
		return hint.With(hint.Conflict.Refusef("%s has landed, so it has no checkout to run in", t.ID), "Its work is on its target. Run the command there.")
	case t.Archived:
		return hint.With(hint.Conflict.Refusef("%s is archived", t.ID), "Bring it back with: reeve task restore %s", t.ID)
	case isLanding(t):
		return hint.With(hint.Conflict.Refusef("%s is landing", t.ID), "Wait for that to end.")
	}
	if !j.Command.Server || !fspath.IsDir(t.Checkout.Dir) {
		err = j.take(ctx)
	}
	_, held := errors.AsType[*store.HeldError](err)
	j.Command.ReadOnly = held && !j.Command.Server
	switch j.box = j.Sandbox(j.Command.ReadOnly); {
	case !held:
		return err
	case !fspath.IsDir(t.Checkout.Dir):
		return hint.With(hint.Conflict.Refusef("the checkout of %s is being made", t.ID), "Try again in a moment.")
	case j.Command.ReadOnly && j.box.Level() == string(sandbox.None):
		return hint.With(hint.Conflict.Refusef("the checkout of %s is in use, and with no sandbox a command can't be kept from writing it", t.ID),
			"Wait for its agent or your other command to end.")
	}
	return nil
}

// take gets the checkout's lease. A holder lets go just after it has recorded its end, so one
// that seems to have nothing left to do is waited for.
func (j *job) take(ctx context.Context) error {
	const patience, pause = 2 * time.Second, 20 * time.Millisecond
	others, err := store.One(j.Store.Read(ctx), store.Column[int], `SELECT count(*) FROM commands WHERE tenant = $1 AND task = $2 AND NOT server AND holder <> ''`, j.Task.ID)
	if err != nil {
		return err
	}
	for until := time.Now().Add(patience); ; time.Sleep(pause) {
		j.lease, err = j.Store.Acquire(ctx, dispatch.Lease(j.Task.Card))
		if _, held := errors.AsType[*store.HeldError](err); !held || others > 0 || !j.Task.Due.IsZero() || time.Now().After(until) {
			return err
		}
	}
}

func isLanding(t board.Task) bool { return t.Lane != "" || t.Intent != nil }

// checkAlone refuses a second dev server, as a checkout has one port for them.
func (j *job) checkAlone(r store.Reader) error {
	other, err := store.Optional(store.One(r, scanCommand, selectCommands+`AND task = $2 AND server AND holder <> ''`, j.Task.ID))
	if err != nil || !j.Command.Server || other.Number == 0 {
		return err
	}
	return hint.With(hint.Conflict.Refusef("%s has a dev server already", j.Task.ID),
		"Open it with `reeve task preview %s`, or stop it with `reeve task stop %[1]s %d`.", j.Task.ID, other.Number)
}

// IsServed reports whether a dev server runs in a task's checkout.
func IsServed(r store.Reader, task string) (bool, error) {
	n, err := store.One(r, store.Column[int], `SELECT count(*) FROM commands WHERE tenant = $1 AND task = $2 AND server AND holder <> ''`, task)
	return n > 0, err
}

// checkStill refuses a checkout that is being merged into, as a sandbox would undo a part of that.
func (j *job) checkStill(r store.Reader) error {
	t, err := board.Find(r, j.Task.ID)
	if head := t.Head(); err == nil && t.Stop == nil && head.ID == t.InHand && (head.Kind == board.Absorb || head.Kind == board.Join || head.Kind == board.Retarget) {
		return hint.With(hint.Conflict.Refusef("the checkout of %s is being merged into", t.ID), "Try again in a moment.")
	}
	return err
}

// Recover records the end of the commands whose process was killed, and has what they
// changed proved again.
func Recover(ctx context.Context, s *store.Store, d depot.Depot) error {
	running, err := store.All(s.Read(ctx), scanCommand, selectCommands+`AND holder <> ''`)
	for _, c := range running {
		held, errHeld := s.Held(ctx, c.holder)
		t, errTask := board.Find(s.Read(ctx), c.Task)
		if err = cmp.Or(err, errHeld, errTask); err == nil && !held {
			j := &job{Order: Order{Command: c, Task: t, Store: s, Depot: d}, files: checkout.Open(d.Home.Data, t.ID, t.Checkout)}
			err = j.finish(ctx, sandbox.Exit{}, stop(orphaned))
		}
	}
	return err
}
