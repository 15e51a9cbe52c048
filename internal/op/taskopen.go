package op

import (
	"cmp"
	"context"
	"errors"

	"reeve/internal/guard/access"
	"reeve/internal/platform/hint"
	"reeve/internal/platform/store"
	"reeve/internal/work/board"
	"reeve/internal/work/checkout"
	"reeve/internal/work/dispatch"
	"reeve/internal/work/verify"
)

// OpenTaskInput names a task whose checkout a person wants to be in.
type OpenTaskInput struct {
	TaskID
	// Visit is the person's stay in dir, where commands should have these variables too.
	Visit func(dir string, env []string) error `json:"-"`
}

// checkoutOpened is the event of a person's visit to a task's checkout.
type checkoutOpened struct {
	By string `json:"by"`
}

func (checkoutOpened) EventType() string { return "checkout.opened" }

// OpenTask lends a person a task's checkout. No agent works in it meanwhile, and what they
// change is then proved like an agent's work.
func OpenTask() Op[OpenTaskInput, TaskDetail] {
	return define((*Node).openTask, Spec{Name: "task open", Summary: "Open a shell in a task's checkout; what you change is kept", Scope: access.Approve})
}

func (n *Node) openTask(ctx context.Context, in OpenTaskInput) (d TaskDetail, err error) {
	t, err := board.Find(n.Store.Read(ctx), in.ID)
	if err == nil && !t.Fixed {
		err = hint.With(hint.Conflict.Refusef("%s has no checkout yet", t.ID), "It gets one when it starts: reeve work --task %s", t.ID)
	}
	if err != nil {
		return d, err
	}
	lease, err := n.Store.Acquire(ctx, dispatch.Lease(t.Card))
	if _, held := errors.AsType[*store.HeldError](err); held {
		return d, hint.With(hint.Conflict.Refusef("the checkout of %s is %w", t.ID, err), "Wait for it, or first: reeve task cancel %s", t.ID)
	} else if err != nil {
		return d, err
	}
	defer lease.Release(ctx)

	var files *checkout.Checkout
	var before string
	err = hands{node: n}.Examine(ctx, t, nil, func(e verify.Examiner) (err error) {
		if files, err = e.Files, e.Prepare(ctx); err == nil {
			before, err = files.Snapshot(ctx)
		}
		return err
	})
	if err == nil {
		err = n.Store.Write(ctx, func(tx *store.Tx) error { return tx.Append(t.Owner(), checkoutOpened{access.From(ctx).Name}) })
	}
	if err != nil {
		return d, err
	}
	errVisit := in.Visit(files.Plan().Dir, (&assignment{Task: t}).environment(nil))
	// Ctrl-C in the person's shell is not meant for Reeve.
	ctx = context.WithoutCancel(ctx)
	after, err := files.Snapshot(ctx)
	if err != nil {
		return d, err
	}
	d, err = n.changeTask(ctx, t.ID, func(_ *store.Tx, t *board.Task) error {
		if before == after || t.State == board.Landed || t.State == board.Cancelled || t.Archived {
			return nil
		}
		return t.Recheck()
	})
	return d, cmp.Or(err, errVisit)
}
