package op

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"reeve/internal/agent/ask"
	"reeve/internal/agent/session"
	"reeve/internal/guard/access"
	"reeve/internal/platform/config"
	"reeve/internal/platform/fspath"
	"reeve/internal/platform/hint"
	"reeve/internal/platform/store"
	"reeve/internal/work/board"
	"reeve/internal/work/checkout"
	"reeve/internal/work/dispatch"
	"reeve/internal/work/rewind"
	"reeve/internal/work/verify"
	"reeve/internal/work/worker"
)

// A rewinder looks at a session's past, and carries out one plan for taking some of it back.
type rewinder struct {
	*launch
	where checkout.Plan
	files *rewind.Files
	veil  rewind.Veil

	// history and plan are nil if the files stay as they are.
	history *rewind.History
	plan    *rewind.Plan
	event   session.Rewound
}

func (n *Node) rewinder(ctx context.Context, id string) (_ *rewinder, err error) {
	r := n.Store.Read(ctx)
	w := &rewinder{launch: &launch{Node: n}}
	if w.session, err = session.Find(r, id); err != nil {
		return nil, err
	}
	if w.session.Task != "" {
		t, err := board.Find(r, w.session.Task)
		if err != nil {
			return nil, err
		}
		w.task = &assignment{t, hands{node: n}}
	}
	run, _, err := store.Last[verify.RunStarted](r, w.session.ID)
	if err = cmp.Or(err, w.know(ctx)); err != nil {
		return nil, err
	}
	w.where, w.files = run.Checkout, w.snapshots(run.Checkout)
	if w.where.Private {
		w.keys.masker.Learn(w.checkout().CopiedSecrets(ctx, run.Copy)...)
	}
	shown, err := w.showcaseOf(w.where)
	w.veil = rewind.Veil{Masker: w.keys.masker, Hides: shown.hides}
	return w, err
}

func (w *rewinder) checkout() *checkout.Checkout {
	return checkout.Open(w.Home.Data, w.session.ID, w.where)
}

func (w *rewinder) close() {
	_ = w.files.Close() // A cache that is not saved only costs time.
}

func (w *rewinder) readHistory(ctx context.Context) (err error) {
	if w.where.Root != "" && !fspath.IsDir(w.where.Root) {
		gone := map[bool]string{false: "are gone", true: "are gone, or on another node"}[w.Store.Shared()]
		return hint.With(hint.NotFound.Refusef("the files of session %s %s: %s", w.session.ID, gone, w.where.Root),
			"Its conversation can still be rewound, with --conversation.")
	}
	w.history, err = w.files.History(ctx, w.Store.Read(ctx))
	return err
}

// takeBack has choose make a plan while nothing else can run the session, and carries it out.
func (n *Node) takeBack(ctx context.Context, id string, choose func(*rewinder) error) (out Rewind, err error) {
	w, err := n.rewinder(ctx, id)
	if err != nil {
		return out, err
	}
	defer w.close()
	if err := cmp.Or(notFromWithin(ctx, w.session.ID), untrashed(w.session)); err != nil {
		return out, err
	}
	if w.task != nil {
		lease, err := w.takeCheckout(ctx)
		if err != nil {
			return out, err
		}
		defer lease.Release(ctx)
	}
	runner, err := session.Take(ctx, n.Store, w.session.ID, w.keys.masker, nil)
	if err != nil {
		return out, err
	}
	defer func() { err = errors.Join(err, runner.Release(ctx)) }()
	// On a node whose copy is stale, this leaves no files to change.
	if err := n.depot().Gather(ctx, w.checkout()); err != nil {
		return out, err
	}
	if err := choose(w); err != nil {
		return out, err
	}
	if out, err = w.describe(); err != nil {
		return out, err
	}
	err = w.carryOut(context.WithoutCancel(ctx), runner, &out)
	return out, cmp.Or(err, n.depot().Keep(ctx, w.checkout(), runner.Write, nil))
}

func (w *rewinder) takeCheckout(ctx context.Context) (*store.Lease, error) {
	t := w.task.Task
	if err := cmp.Or(w.notFromWithinTask(ctx, t), t.CanRewind()); err != nil {
		return nil, err
	}
	lease, err := w.Store.Acquire(ctx, dispatch.Lease(t.Card))
	if _, held := errors.AsType[*store.HeldError](err); held {
		err = hint.With(hint.Conflict.Mark(fmt.Errorf("the checkout of %s is %w", t.ID, err)), "Wait until the task is at rest.")
	}
	return lease, err
}

// carryOut saves, then records, and only then writes. Killed at any point, it can be run again or undone.
func (w *rewinder) carryOut(ctx context.Context, runner *session.Runner, out *Rewind) (err error) {
	if w.plan != nil {
		if err := w.plan.Refusal(); err != nil {
			return err
		}
		if w.event.Plan, err = w.plan.Save(); err != nil {
			return err
		}
	}
	// What changes nothing must not take the place of the rewind that an undo is meant for.
	if w.event.Files, w.event.By = out.ChangedFiles, access.From(ctx).Name; w.event.Files == 0 && !w.event.Conversation && w.event.Undoes == 0 {
		return nil
	}
	if err := runner.Write(ctx, func(tx *store.Tx) error { return cmp.Or(w.record(tx, *out), auditCall(ctx, tx)) }); err != nil || w.event.Files == 0 {
		return err
	}
	errApply := w.plan.Apply()
	after := rewind.Taken{Turn: w.history.Now().Turn, By: rewind.Person}
	if after.Tree, err = w.files.Snapshot(ctx); err == nil {
		err = runner.Record(ctx, after)
	}
	if err = cmp.Or(errApply, err); err != nil {
		return hint.With(fmt.Errorf("the rewind stopped part of the way: %w", err),
			"Nothing is lost. Run it again, or take it back with: reeve session rewind %s --undo", w.session.ID)
	}
	if w.where.Private && w.task == nil {
		out.Branch, err = w.deliver(ctx, runner)
	}
	return err
}

func (w *rewinder) record(tx *store.Tx, out Rewind) error {
	id := w.session.ID
	var events []store.Payload
	if w.history != nil && w.history.Now().Tree != "" {
		events = append(events, w.history.Now())
	}
	events = append(events, w.event)
	// A script remembers nothing, and would take the words for its prompt.
	if !w.event.Conversation && w.event.Files > 0 && w.pin.Driver != config.ScriptDriver {
		events = append(events, session.UserMessage{ID: store.NewID(), Source: session.FromRewind, Text: out.tidings(), Delivery: session.FollowUp})
	}
	err := tx.Append(id, events...)
	if err == nil && w.event.Conversation {
		err = cmp.Or(ask.Lapse(tx, id), verify.ForgetTold(tx, id), reviewDue(tx, id))
	}
	if err != nil || w.task == nil {
		return err
	}
	return cmp.Or(board.Rewound(tx, w.session, w.event), worker.Stir(tx))
}

// deliver moves the session's branch on, so that it does not go on offering the old work as proved.
func (w *rewinder) deliver(ctx context.Context, runner *session.Runner) (branch string, err error) {
	files := w.checkout()
	tree, err := files.Snapshot(ctx)
	if err != nil {
		return "", err
	}
	message := fmt.Sprintf("Unverified: take back work on %s\n\n%s\n\nReeve-Outcome: %s\n", w.session.Title, w.event.Summary(), session.Unverified)
	delivery, err := files.Deliver(ctx, tree, runner.Mask(message), runner.Secrets)
	return delivery.Branch, err
}
