package dispatch

import (
	"cmp"
	"context"
	"errors"

	"reeve/internal/platform/config"
	"reeve/internal/platform/store"
	"reeve/internal/work/board"
	"reeve/internal/work/checkout"
	"reeve/internal/work/goal"
	"reeve/internal/work/verify"
)

// takePlan proposes what the planner has answered.
func (h *hand) takePlan(ctx context.Context, item board.Item) (upshot, error) {
	ended, err := h.Result.Read(h.Store.Read(ctx))
	if err != nil || ended == nil {
		return nil, cmp.Or(err, errors.New("the planner's answer is gone"))
	}
	plan, err := goal.Read(ended.Output)
	if err != nil {
		return nil, err
	}
	// What a person has given or approved needs nobody's leave.
	doubt, err := h.Hands.Doubt(ctx, h.Task, goal.Contract{Checks: plan.Commands()}.Beyond(h.Contract()).Checks)
	if err != nil {
		return nil, err
	}
	return func(tx *store.Tx, t *board.Task) error {
		if !t.Holds(item) {
			return nil
		}
		return orFail(ctx, tx, t, item, t.Propose(tx, plan, config.Planner, doubt))
	}, nil
}

// spawn makes a task's branch, and then the tasks that start from it: a goal's, or a contest's ways.
func (h *hand) spawn(ctx context.Context, item board.Item) (upshot, error) {
	var branches []checkout.Origin
	err := h.withFiles(ctx, func(files *checkout.Checkout) (err error) {
		if h.Pursuit != nil {
			err = files.Follow(ctx, h.Pursuit.Branches)
		}
		if err == nil {
			branches, err = files.OpenBranch(ctx)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	return func(tx *store.Tx, t *board.Task) error {
		if !t.Holds(item) {
			return nil
		}
		if t.Contest != nil {
			t.Finish(item)
			return t.Field(tx, branches)
		}
		if err := t.RoomToSpawn(); err != nil {
			return orFail(ctx, tx, t, item, err)
		}
		t.Finish(item)
		return t.Spawn(tx, branches)
	}, nil
}

// gather brings what has landed on a goal's branch into its own files.
func (h *hand) gather(ctx context.Context, item board.Item) (upshot, error) {
	if err := h.Hands.Vacate(ctx, h.Task); err != nil {
		return nil, err
	}
	if err := h.withFiles(ctx, func(files *checkout.Checkout) error { return files.Follow(ctx, h.Pursuit.Branches) }); err != nil {
		return nil, err
	}
	return func(_ *store.Tx, t *board.Task) error {
		t.Finish(item)
		return nil
	}, nil
}

// withFiles calls use with the task's checkout, made ready.
func (h *hand) withFiles(ctx context.Context, use func(*checkout.Checkout) error) error {
	if err := h.change(ctx, func(tx *store.Tx, t *board.Task) error { return t.EnsureSession(tx) }); err != nil {
		return err
	}
	return h.Hands.Examine(ctx, h.Task, nil, func(e verify.Examiner) error {
		if err := e.Prepare(ctx); err != nil {
			return err
		}
		return use(e.Files)
	})
}
