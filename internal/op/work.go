package op

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"time"

	"reeve/internal/guard/access"
	"reeve/internal/platform/config"
	"reeve/internal/platform/store"
	"reeve/internal/work/board"
	"reeve/internal/work/console"
	"reeve/internal/work/dispatch"
	"reeve/internal/work/study"
	"reeve/internal/work/worker"
)

// workersLease is held by a server, so that commands can tell if one runs.
const workersLease = "workers"

// Work runs the sessions that are due until ctx ends, and returns once it has drained.
// It does so for every tenant too.
func (n *Node) Work(ctx context.Context) {
	ctx = access.Itself(ctx)
	guests := &guestWorkers{host: n, ctx: ctx, stops: map[string]context.CancelFunc{}}
	defer guests.running.Wait()
	defer n.Console.Close()
	defer n.sweepAtStart(ctx)()
	defer n.followTaskHooks(ctx)()
	defer n.followReflections(ctx, nil)()
	if err := console.Recover(ctx, n.Store, n.depot()); err != nil {
		n.Log.Error("commands that a crash cut short could not be settled", "error", err)
	}
	if err := n.pauseGoals(ctx); err != nil {
		n.Log.Error("the goals under way could not be paused", "error", err)
	}
	pool := n.newPool()
	d := n.newDispatcher(pool, hands{node: n})
	n.pool.Store(pool)
	studies := &servedStudies{Node: n, pool: pool}
	defer studies.close(ctx)
	var pause *store.Lease
	defer func() { n.announcePause(ctx, pause, false) }()
	if pool.Jobs = n.upkeepJobs(); n.isGuest() {
		pool.Join(n.host.pool.Load())
	}
	pool.Offer = func(ctx context.Context, start worker.Start) error {
		defer func() { pause = n.announcePause(ctx, pause, d.Halted() != nil) }()
		return errors.Join(offerTasks(ctx, d, start), worker.DueSessions(n.Store.Read(ctx), start), studies.offer(ctx, start))
	}
	pool.Run = func(ctx context.Context, id string, shift *worker.Shift) (bool, error) {
		if board.IsID(id) {
			return false, d.Run(ctx, id, shift)
		} else if study.IsID(id) {
			return studies.run(ctx, id, shift)
		}
		return n.serve(ctx, id, shift)
	}
	beside := n.joinCluster(pool)
	guests.follow(pool)
	n.addDuties(pool, n.newsDuty(ctx), n.automationDuty(ctx), n.tieDuty(board.Scope{}), n.outboxDuty())
	var announcing sync.WaitGroup
	defer announcing.Wait()
	announcing.Go(func() { n.announceWorkers(ctx) })
	announcing.Go(func() { beside(ctx) })
	pool.Work(ctx)
}

// announceWorkers holds workersLease until ctx ends, from as soon as no other server
// does. Any number can work: each session has a lease of its own.
func (n *Node) announceWorkers(ctx context.Context) {
	for tick := time.Tick(time.Second); ctx.Err() == nil; {
		if lease, err := n.Store.Acquire(ctx, workersLease); err == nil {
			<-ctx.Done()
			lease.Release(ctx)
		}
		select {
		case <-ctx.Done():
		case <-tick:
		}
	}
}

// Turns counts those that this node's workers run, and those that wait for a place.
func (n *Node) Turns() (running, waiting int) {
	if pool := n.pool.Load(); pool != nil {
		return pool.Turns()
	}
	return 0, 0
}

// hasWorkers reports whether any process takes up sessions that are due.
func (n *Node) hasWorkers(ctx context.Context) (bool, error) {
	if n = n.hostOrSelf(); n.pool.Load() != nil {
		return true, nil
	}
	return n.Store.Held(ctx, workersLease)
}

func (n *Node) newPool() *worker.Pool {
	return worker.New(worker.Config{Store: n.Store, Log: n.Log, Run: n.serve, Settings: func() worker.Settings {
		s := n.usableSettings()
		limits := worker.Limits{Overall: cmp.Or(n.Role.Capacity, s.Server.MaxTurnsAtOnce), ByProvider: map[string]int{}}
		for name, p := range s.Providers {
			limits.ByProvider[name] = p.MaxTurnsAtOnce
		}
		return worker.Settings{Limits: n.fairShare(limits), StallTimeout: s.Server.StallTimeout, DrainTimeout: s.Server.DrainTimeout}
	}})
}

// usableSettings are the user's, or the defaults while those are broken.
func (n *Node) usableSettings() config.Settings {
	s, err := n.userSettings()
	if err != nil {
		return config.Merge()
	}
	return s
}

func (n *Node) newDispatcher(pool *worker.Pool, h hands) *dispatch.Dispatcher {
	return &dispatch.Dispatcher{
		Store: n.Store, Depot: n.depot(), Log: n.Log, Hands: h, Nudge: pool.Nudge,
		Parallel: func() int { return cmp.Or(n.Role.Capacity, n.usableSettings().Board.Parallel) },
	}
}

func offerTasks(ctx context.Context, d *dispatch.Dispatcher, start worker.Start) error {
	return d.Dispatch(ctx, func(id string) bool { return start(id, true) })
}

// pausedLease is held by a server whose board is paused, so that every process can say so.
const pausedLease = "board paused"

// announcePause takes or gives up that lease, and returns it while it is held.
func (n *Node) announcePause(ctx context.Context, lease *store.Lease, paused bool) *store.Lease {
	if paused && lease == nil {
		lease, _ = n.Store.Acquire(ctx, pausedLease) // Another server may be saying the same.
	} else if !paused && lease != nil {
		lease.Release(ctx)
		return nil
	}
	return lease
}
