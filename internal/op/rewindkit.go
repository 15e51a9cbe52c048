package op

import (
	"context"
	"errors"

	"reeve/internal/platform/store"
	"reeve/internal/work/checkout"
	"reeve/internal/work/console"
	"reeve/internal/work/fork"
	"reeve/internal/work/rewind"
)

// addSnapshots has each turn's changes to the files recorded, for a rewind.
func (o outfitter) addSnapshots(ctx context.Context, k *kit) (err error) {
	plan := o.run.Checkout
	// What a subagent does to its parent's files is in the parent's turn.
	if o.lineage != nil && !plan.Private {
		if recorder := o.lineage.parent.recorder; recorder != nil {
			k.around = append(k.around, recorder.Guest(o.client != nil))
		}
		return nil
	}
	recorder := &rewind.Recorder{Files: o.snapshots(plan), Runner: o.runner, Gated: o.client != nil}
	if plan.Private {
		var forked fork.Forked
		forked, _, err = store.Last[fork.Forked](o.runner.Read(ctx), o.session.ID)
		recorder.Seed, recorder.Secluded = forked.Files, o.secluded
	}
	o.recorder, k.around = recorder, append(k.around, recorder.Around)
	k.closers = append(k.closers, func() error { return recorder.Close(ctx, o.run.Proves() && !plan.Private) })
	return err
}

// secluded reports whether no person is in a private checkout. Their commands take turns with the
// agent, but an editor that they have opened may stay, and a dev server writes when it likes.
func (o outfitter) secluded(r store.Reader) (bool, error) {
	if o.task == nil {
		return true, nil
	}
	_, opened, errOpened := store.Last[checkoutOpened](r, o.task.Owner())
	served, err := console.IsServed(r, o.task.Owner())
	return opened == 0 && !served, errors.Join(errOpened, err)
}

func (l *launch) snapshots(plan checkout.Plan) *rewind.Files {
	return rewind.Open(l.Home.Data, l.session.ID, plan, l.Home.Config)
}
