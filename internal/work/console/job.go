package console

import (
	"cmp"
	"context"
	"errors"
	"net"
	"time"

	"reeve/internal/guard/preview"
	"reeve/internal/guard/sandbox"
	"reeve/internal/platform/fspath"
	"reeve/internal/platform/hint"
	"reeve/internal/platform/store"
	"reeve/internal/platform/text"
	"reeve/internal/work/board"
	"reeve/internal/work/checkout"
	"reeve/internal/work/dispatch"
	"reeve/internal/work/worker"
)

// lookEvery is how often a command's output is stored, and a reason to stop it looked for.
const lookEvery = 200 * time.Millisecond

const orphaned = "stopped, as the Reeve that ran it ended"

// A stop is why a command did not end by itself.
type stop string

func (s stop) Error() string { return string(s) }

// A job is an order under way.
type job struct {
	Order
	// script is as it was given, where the command has it masked.
	script   string
	files    *checkout.Checkout
	box      *sandbox.Sandbox
	previews *preview.Host
	// lease is the checkout's, while the job has it, and before its tree when it took it.
	lease  *store.Lease
	before string
	// site is nil unless it is a dev server that runs.
	site *preview.Site
}

// see takes the job to its end. One whose end can't be stored is left for Recover.
func (j *job) see(life context.Context) {
	ctx, end := context.WithCancelCause(life)
	var exit sandbox.Exit
	done := make(chan error)
	started := make(chan *sandbox.Process, 1)
	go func() {
		var err error
		exit, err = j.run(ctx, started)
		done <- err
	}()
	tick := time.NewTicker(lookEvery)
	defer tick.Stop()
	var p *sandbox.Process
	for {
		select {
		case p = <-started:
			j.openSite()
		case <-tick.C:
			if err := j.look(life, p); err != nil {
				end(err)
			}
		case err := <-done:
			end(nil)
			if j.site != nil {
				j.site.Close()
			}
			_ = j.finish(context.WithoutCancel(life), exit, err)
			return
		}
	}
}

// run returns once all of the command's processes are gone.
func (j *job) run(ctx context.Context, started chan<- *sandbox.Process) (exit sandbox.Exit, err error) {
	command := sandbox.Command{Script: j.script, Dir: j.Task.Checkout.Dir}
	if j.lease != nil {
		if err = j.Depot.Take(ctx, j.files, j.lease.Write); err == nil {
			err = j.Prepare(ctx)
		}
		if err == nil && !j.Command.Server {
			j.before, err = j.files.Snapshot(ctx)
		}
	}
	if j.Command.Server {
		j.release(ctx)
	} else {
		command.Timeout = j.Limit
	}
	if err != nil {
		return exit, cmp.Or(context.Cause(ctx), err)
	}
	p, err := j.box.Start(ctx, command)
	if err != nil {
		return exit, errors.Join(err, j.box.Close())
	}
	started <- p
	var cause error
	select {
	case <-p.Done():
	case <-ctx.Done():
		cause = context.Cause(ctx)
		p.Stop()
	}
	errClose := j.box.Close()
	if exit, err = p.Wait(); exit.TimedOut {
		cause = stop("timed out after " + j.Limit.String())
	}
	return exit, cmp.Or(cause, err, errClose)
}

func (j *job) dial(ctx context.Context) (net.Conn, error) { return j.box.Dial(ctx, j.Task.Port()) }

func (j *job) openSite() {
	if j.Command.Server {
		j.site = j.previews.Open(j.Task.ID, j.dial)
	}
}

// look stores what is new, and returns why the command must stop, if it must. p is nil
// while the checkout is made ready.
func (j *job) look(ctx context.Context, p *sandbox.Process) error {
	r := j.Store.Read(ctx)
	c, errCommand := find(r, j.Task.ID, j.Command.Number)
	t, errTask := board.Find(r, j.Task.ID)
	// Whoever holds the checkout is waited for by all that would need it.
	yields := c.Server || c.ReadOnly
	switch {
	case errCommand != nil || errTask != nil:
		return cmp.Or(errCommand, errTask)
	case c.Reason != "":
		return stop(c.Reason)
	case p == nil:
		return nil
	case yields && (isLanding(t) || t.Landing != nil):
		return stop("stopped, as the task went on to land")
	case yields && (t.Archived || !fspath.IsDir(t.Checkout.Root)):
		return stop("stopped, as the task was put away")
	case c.Server && j.site.Idle() > j.Limit:
		return stop("stopped after " + j.Limit.String() + " with no request")
	}
	return j.report(ctx, p.Take(), c.Server && !c.Ready && j.answers(ctx))
}

func (j *job) answers(ctx context.Context) bool {
	conn, err := j.dial(ctx)
	return err == nil && conn.Close() == nil
}

func (j *job) report(ctx context.Context, out sandbox.Output, ready bool) error {
	piece, missed := j.printed(out)
	if piece == "" && !ready {
		return nil
	}
	printed := Printed{Number: j.Command.Number}
	err := j.Store.Write(context.WithoutCancel(ctx), func(tx *store.Tx) error {
		return update(tx, j.Task.ID, j.Command.Number, func(c *Command) error {
			err := c.print(tx, piece, missed)
			if printed.Size = c.Size; err != nil || !ready {
				return err
			}
			c.Ready = true
			return tx.Append(c.Task, Serving(*c))
		})
	})
	j.Store.Signal(j.Task.ID, printed)
	return err
}

// printed returns the end of some output, with the sandbox's notes, and how much came before that.
func (j *job) printed(out sandbox.Output) (piece string, missed int64) {
	piece = text.Tail(string(out.Bytes()), MaxOutput)
	if missed = out.Size() - int64(len(piece)); j.Refusals != nil {
		piece += text.Clean(j.Refusals())
	}
	return piece, missed
}

// finish records the end, and in the same transaction has changed files proved again. So no
// worker finds the checkout free and the task verified, with other files than were proved.
func (j *job) finish(ctx context.Context, exit sandbox.Exit, cause error) error {
	defer j.release(ctx)
	after := j.filesLeft(ctx)
	if after != "" {
		cause = cmp.Or(j.Depot.Keep(ctx, j.files, j.lease.Write, nil), cause)
	}
	piece, missed := j.printed(exit.Output)
	return j.Store.Write(ctx, func(tx *store.Tx) error {
		return update(tx, j.Task.ID, j.Command.Number, func(c *Command) error {
			err := c.print(tx, piece, missed)
			if c.end(tx, exit.Code, cause); err == nil && after != "" {
				c.Changed, err = j.reprove(tx, after)
			}
			return cmp.Or(err, tx.Append(c.Task, Ended(*c)))
		})
	})
}

func (c *Command) end(tx *store.Tx, code int, cause error) {
	c.Ended, c.holder, c.Reason = tx.Now, "", ""
	why, stopped := errors.AsType[stop](cause)
	switch {
	case stopped:
		c.State, c.Reason = Stopped, string(why)
	case cause != nil:
		c.State, c.Reason = Failed, tx.Mask(text.Line(hint.Sentences(cause)))
	case code == 0:
		c.State, c.ExitCode = Passed, &code
	default:
		c.State, c.ExitCode = Failed, &code
	}
}

// filesLeft returns the checkout's tree, or "" if that is in other hands or can't be told.
// An agent's checks then cover it, and in any case a landing looks for itself.
func (j *job) filesLeft(ctx context.Context) string {
	t, err := board.Find(j.Store.Read(ctx), j.Task.ID)
	if err == nil && j.lease == nil && !j.Command.ReadOnly && !isLanding(t) && t.Landing == nil {
		j.lease, _ = j.Store.Acquire(ctx, dispatch.Lease(t.Card))
	}
	// Beside a dev server, another node may have gone on with the checkout.
	if j.lease == nil || j.Depot.Gather(ctx, j.files) != nil || !fspath.IsDir(j.Task.Checkout.Root) {
		return ""
	}
	tree, _ := j.files.Snapshot(ctx)
	return tree
}

// reprove has a task's checks run again, if its files are not what they were or what was proved.
// A task that is stopped or archived stays so, and they run once a person brings it back.
func (j *job) reprove(tx *store.Tx, tree string) (changed bool, err error) {
	_, err = board.Change(tx, j.Task.ID, func(t *board.Task) error {
		unproved := t.Proof != nil && t.Proof.Tree != tree && t.Head().Kind != board.Turn
		switch changed = j.before != "" && j.before != tree || j.before == "" && unproved; {
		case !changed && !unproved, t.Landing != nil, t.Reverted != nil, t.Intent != nil:
		case t.Stop == nil && !t.Archived:
			return t.Recheck()
		case unproved:
			// To recheck would take a turn that stopped short for complete, and set the task going.
			t.Reprove()
		}
		return nil
	})
	return changed, cmp.Or(err, worker.Stir(tx))
}

func (j *job) release(ctx context.Context) {
	if j.lease != nil {
		j.lease.Release(context.WithoutCancel(ctx))
		j.lease = nil
	}
}
