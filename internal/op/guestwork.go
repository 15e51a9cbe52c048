package op

import (
	"context"
	"errors"
	"sync"
	"time"

	"reeve/internal/guard/access"
	"reeve/internal/platform/config"
	"reeve/internal/platform/jobs"
	"reeve/internal/work/worker"
)

// guestWorkers runs Work for each tenant that is not suspended, beside the server's own.
type guestWorkers struct {
	host *Node
	// ctx ends when the server begins to drain.
	ctx     context.Context
	mu      sync.Mutex
	stops   map[string]context.CancelFunc
	running sync.WaitGroup
}

// follow reconciles at each of the host's sweeps, so that what any process changes holds within a second.
func (w *guestWorkers) follow(pool *worker.Pool) {
	if offer := pool.Offer; !w.host.isGuest() {
		pool.Offer = func(ctx context.Context, start worker.Start) error {
			return errors.Join(offer(ctx, start), w.reconcile())
		}
	}
}

func (w *guestWorkers) reconcile() error {
	tenants, errs := access.Tenants(w.host.tenantDirectory().Read(w.ctx))
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, t := range tenants {
		g, err := w.host.guest(t)
		switch stop := w.stops[t.Name]; {
		case err != nil:
			errs = errors.Join(errs, err)
		case t.Suspended && stop != nil:
			stop()
		case !t.Suspended && stop == nil:
			w.start(g)
		}
	}
	return errs
}

func (w *guestWorkers) start(g *Node) {
	ctx, stop := context.WithCancel(w.ctx)
	w.stops[g.TenantName()] = stop
	w.running.Go(func() {
		defer stop()
		g.Work(g.Context(ctx))
		if g.Connect != nil {
			g.Connect(config.Settings{})
		}
		w.mu.Lock()
		defer w.mu.Unlock()
		// A node works only once.
		w.host.guestsMu.Lock()
		defer w.host.guestsMu.Unlock()
		delete(w.host.guests, g.TenantName())
		delete(w.stops, g.TenantName())
	})
}

// hourly is a job that one process runs for each tenant in turn. Its failure is only logged.
func hourly[J jobs.Job](n *Node, what string, do func(*Node, context.Context) error) jobs.Handler {
	return jobs.Every(time.Hour, func(ctx context.Context, _ J) error {
		for _, each := range n.nodes() {
			if each.Suspended() {
				continue
			}
			if err := do(each, each.Context(ctx)); err != nil && ctx.Err() == nil {
				each.Log.ErrorContext(ctx, what+" failed, and will be tried again in an hour", "error", err)
			}
		}
		return nil
	})
}

// fairShare gives a guest's pool its part of the host's places.
func (n *Node) fairShare(l worker.Limits) worker.Limits {
	if n.isGuest() {
		t := n.terms.Load()
		l.Weight, l.Most, l.Lent = t.Weight, t.MaxTurns, t.Providers
	}
	return l
}
