package op

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"reeve/internal/platform/store"
	"reeve/internal/work/worker"
)

// A duty is work of the pool's that needs no agent. What is due stands in the store alone.
type duty struct {
	// noun begins the ids that the pool knows it by.
	noun string
	due  func(r store.Reader, now time.Time) ([]string, error)
	do   func(ctx context.Context, id string) error
}

// addDuties has a pool do these beside its other work. It returns whether none is due.
func (n *Node) addDuties(pool *worker.Pool, duties ...duty) (done func(context.Context) (bool, error)) {
	offer, run := pool.Offer, pool.Run
	each := func(ctx context.Context, start worker.Start) (errs error) {
		for _, d := range duties {
			ids, err := d.due(n.Store.Read(ctx), time.Now())
			for _, id := range ids {
				start(d.noun+" "+id, false)
			}
			errs = errors.Join(errs, err)
		}
		return errs
	}
	pool.Offer = func(ctx context.Context, start worker.Start) error {
		return errors.Join(offer(ctx, start), each(ctx, start))
	}
	pool.IsLight = func(id string) bool {
		return slices.ContainsFunc(duties, func(d duty) bool { return strings.HasPrefix(id, d.noun+" ") })
	}
	pool.Run = func(ctx context.Context, id string, shift *worker.Shift) (bool, error) {
		for _, d := range duties {
			if own, ok := strings.CutPrefix(id, d.noun+" "); ok {
				return false, n.doDuty(ctx, pool, d, own)
			}
		}
		return run(ctx, id, shift)
	}
	return func(ctx context.Context) (bool, error) {
		idle := true
		err := each(ctx, func(string, bool) bool { idle = false; return false })
		return idle, err
	}
}

// doDuty has the pool look again at once if the duty has recorded anything, which may have made more due.
func (n *Node) doDuty(ctx context.Context, pool *worker.Pool, d duty, id string) error {
	before, errBefore := n.Store.Read(ctx).Head(store.AllStreams)
	err := d.do(ctx, id)
	if after, _ := n.Store.Read(ctx).Head(store.AllStreams); err == nil && after != before {
		pool.Nudge()
	}
	return errors.Join(errBefore, err)
}
