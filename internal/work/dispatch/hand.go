package dispatch

import (
	"cmp"
	"context"
	"errors"

	"reeve/internal/agent/session"
	"reeve/internal/platform/hint"
	"reeve/internal/platform/store"
	"reeve/internal/work/board"
	"reeve/internal/work/verify"
	"reeve/internal/work/worker"
)

// Lease names the lease on a task's checkout. Whoever works on its files holds it.
func Lease(t board.Card) string { return "task " + t.Owner() }

// commandNotFound is the shell's exit code for that.
const commandNotFound = 127

// errBusy means that another process has something that an item needs.
var errBusy = errors.New("it is in other hands")

// A hand works through one task's agenda, for as long as that stays in one lane.
type hand struct {
	*Dispatcher
	board.Task
	lane  string
	lease *store.Lease
	shift *worker.Shift
}

// An upshot records what came of an item. It is nil if the store has that already.
type upshot func(*store.Tx, *board.Task) error

// Run works on a task that Dispatch has started.
func (d *Dispatcher) Run(ctx context.Context, id string, shift *worker.Shift) (err error) {
	d.mu.Lock()
	h := &hand{Dispatcher: d, lane: d.inHand[id].Lane, shift: shift}
	d.mu.Unlock()
	rest := true
	defer func() { d.release(id, rest) }()

	err = h.run(ctx, id)
	_, held := errors.AsType[*store.HeldError](err)
	if held && d.Busy != nil {
		d.Busy(id, err)
	}
	if held || errors.Is(err, errBusy) {
		return nil
	}
	blameless := errors.Is(err, store.ErrLeaseLost) || d.Store.Shared() && errors.Is(err, hint.Unavailable)
	if rest = err != nil; rest && ctx.Err() == nil && !blameless {
		d.tally(board.Task{Card: board.Card{ID: id}}, session.Failed, err.Error(), nil)
	}
	return err
}

func (h *hand) run(ctx context.Context, id string) (err error) {
	if h.Task, err = board.Find(h.Store.Read(ctx), id); err != nil {
		return err
	}
	masked, err := h.Hands.Masked(ctx, h.Task)
	if err != nil {
		return err
	}
	if h.lease, err = masked.Acquire(ctx, Lease(h.Card)); err != nil {
		return err
	}
	defer h.lease.Release(ctx)

	var last upshot
	var busy error
	for worked := false; ; worked = true {
		if err := h.next(ctx, last, busy == nil && ctx.Err() == nil && (h.lane != "" || h.Halted() == nil)); err != nil {
			return err
		}
		if h.InHand == 0 {
			return cmp.Or(busy, h.report(ctx, worked))
		}
		item := h.Head()
		if last, err = nil, h.catchUp(ctx); err == nil {
			last, err = h.do(ctx, item)
		}
		// A turn keeps its own work.
		if item.Kind != board.Turn && err == nil {
			// If that fails the item is not taken for failed, but done again, as after a crash.
			if err := h.keep(ctx, nil); err != nil {
				return err
			}
		}
		switch {
		case errors.Is(err, errBusy):
			busy = err
		case err != nil && ctx.Err() == nil:
			last = failure(ctx, item, err)
		}
	}
}

// next records the last item's upshot and takes the next item, in one transaction.
func (h *hand) next(ctx context.Context, last upshot, goOn bool) error {
	return h.change(ctx, func(tx *store.Tx, t *board.Task) error {
		if last != nil {
			if err := last(tx, t); err != nil {
				return err
			}
		}
		if t.InHand = 0; !goOn {
			return nil
		}
		return t.Take(tx, h.lane)
	})
}

func (h *hand) change(ctx context.Context, change upshot) error {
	var changed board.Task
	err := h.lease.Write(ctx, func(tx *store.Tx) (err error) {
		changed, err = board.Change(tx, h.ID, func(t *board.Task) error { return change(tx, t) })
		return err
	})
	if err == nil {
		h.Task = changed
	}
	return err
}

func failure(ctx context.Context, item board.Item, err error) upshot {
	outcome, reason := session.Ending(ctx, err)
	return func(_ *store.Tx, t *board.Task) error {
		t.Fail(item, outcome, reason, hint.Of(err))
		return nil
	}
}

// report tells the dispatcher how the task has ended, if it has.
func (h *hand) report(ctx context.Context, worked bool) error {
	switch {
	// A goal or a study answers for its own tasks.
	case !worked, h.Serves():
	case h.State == board.Verified && h.lane == "", h.State == board.Done && h.lane == "":
		h.tally(h.Task, session.Completed, "", nil)
	case h.State == board.Failed, h.State == board.Unverified:
		ended, err := h.Result.Read(h.Store.Read(ctx))
		var failing []string
		for _, c := range cmp.Or(ended, &verify.RunEnded{}).Checks {
			if c.ExitCode == commandNotFound {
				failing = append(failing, "a program is missing")
			} else if !c.Passed {
				failing = append(failing, c.Command)
			}
		}
		h.tally(h.Task, h.Stop.Outcome, h.Reason, failing)
		return err
	}
	return nil
}

// orFail stops the task at an item that was refused, and returns any other error.
func orFail(ctx context.Context, tx *store.Tx, t *board.Task, item board.Item, err error) error {
	if !hint.IsInvalid(err) {
		return err
	}
	return failure(ctx, item, err)(tx, t)
}
