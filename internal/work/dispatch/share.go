package dispatch

import (
	"cmp"
	"context"

	"reeve/internal/platform/store"
	"reeve/internal/work/board"
	"reeve/internal/work/checkout"
	"reeve/internal/work/depot"
)

// Gather brings a node up to date with a task's repositories and its checkout.
func Gather(ctx context.Context, d depot.Depot, t board.Task) error {
	if !d.Store.Shared() {
		return nil
	}
	// A task with no checkout yet is planned from the clones.
	for _, o := range t.Repositories {
		if err := d.GatherClone(ctx, o.URL); err != nil {
			return err
		}
	}
	plan, err := t.Plan(d.Store.Read(ctx))
	if err != nil {
		return err
	}
	return d.Gather(ctx, checkout.Open(d.Home.Data, t.ID, plan))
}

// catchUp does so before an item, also for the tasks whose work that may build on.
func (h *hand) catchUp(ctx context.Context) error {
	if !h.Store.Shared() {
		return nil
	}
	r := h.Store.Read(ctx)
	related, err := h.Dependencies(r)
	if kind := h.Head().Kind; err == nil && (kind == board.Gather || kind == board.Compare || kind == board.Take) {
		err = board.Each(r, board.Filter{Parent: h.ID}, func(t board.Task) error {
			related = append(related, t)
			return nil
		})
	}
	for _, t := range append(related, h.Task) {
		if err == nil {
			err = Gather(ctx, h.Depot, t)
		}
	}
	return err
}

// keep comes before anything is recorded that names what an item has made.
func (h *hand) keep(ctx context.Context, named any) error {
	if !h.Store.Shared() || !h.Fixed {
		return nil
	}
	plan, err := h.Plan(h.Store.Read(ctx))
	return cmp.Or(err, h.Depot.Keep(ctx, checkout.Open(h.Depot.Home.Data, h.ID, plan), h.lease.Write, named))
}

// shareLanding is fenced by the queues. A node that was frozen may have lost those and kept its task, and would
// then put its own target in place of one that others have landed on meanwhile.
func (h *hand) shareLanding(ctx context.Context, files *checkout.Checkout, queues store.Leases) error {
	if !h.Store.Shared() || len(queues) == 0 {
		return nil
	} else if err := h.Depot.KeepTargets(ctx, files, queues.Write); err != nil {
		return err
	}
	// Nothing was written if the others' target has already replaced this node's, and the landing with it.
	return queues.Write(context.WithoutCancel(ctx), func(*store.Tx) error { return nil })
}
