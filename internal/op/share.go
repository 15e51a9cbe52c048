package op

import (
	"cmp"
	"context"
	"errors"
	"path/filepath"
	"time"

	"reeve/internal/agent/session"
	"reeve/internal/guard/secret"
	"reeve/internal/platform/fspath"
	"reeve/internal/platform/hint"
	"reeve/internal/platform/store"
	"reeve/internal/work/board"
	"reeve/internal/work/checkout"
	"reeve/internal/work/depot"
	"reeve/internal/work/dispatch"
)

const (
	// A node of a cluster shares what has changed in its home every shareEvery, and clears stale checkouts away every sweepDepotEvery.
	shareEvery, sweepDepotEvery = time.Second, time.Minute

	movedNotice = "[Reeve] The machine that you worked on was lost, and you are now on another. The files are as they were when your last finished turn " +
		"ended. Every change to them since then is gone, whatever your calls' results say: look at the files, and make those changes again."
)

func (n *Node) depot() depot.Depot { return depot.Depot{Store: n.Store, Home: n.Home, Log: n.Log} }

// CheckUnshared refuses a home whose data is in a shared database, lest work go into a SQLite one that nobody looks at.
func (n *Node) CheckUnshared() error {
	if mark := filepath.Join(n.Home.Data, depot.Dir); fspath.Exists(mark) {
		return hint.With(hint.Invalidf("this home's data is in PostgreSQL, and REEVE_DATABASE_URL is not set"), "Set it. To use SQLite here instead, delete %s.", mark)
	}
	return nil
}

// GatherHome gives a node that is starting the settings that the others have, and them its own.
func (n *Node) GatherHome(ctx context.Context) error {
	return cmp.Or(n.gatherHome(ctx), n.offerHome(ctx))
}

// offerHome is keepHome for files that nobody has just asked to change, where it is no fault that another node's stand.
func (n *Node) offerHome(ctx context.Context) error {
	if err := n.keepHome(ctx); !errors.Is(err, hint.Conflict) {
		return err
	}
	return nil
}

// gatherHome comes before anything reads the settings, so that a change made through one node holds on all at once.
func (n *Node) gatherHome(ctx context.Context) error {
	if n.Store == nil || !n.Store.Shared() {
		return nil
	}
	version, err := n.depot().GatherHome(ctx, n.homeSeen.Load())
	if n.homeSeen.Store(version); err != nil || fspath.Exists(n.Home.Data+"/placeholder.key") {
		return err
	}
	// Of nodes that start together, all must come to mask by one key before any of them does.
	_, err = new(secret.Maskers).New(n.Home.Data, nil)
	return cmp.Or(err, n.offerHome(ctx))
}

func (n *Node) keepHome(ctx context.Context) error {
	if n.Store == nil || !n.Store.Shared() {
		return nil
	}
	return n.depot().KeepHome(context.WithoutCancel(ctx))
}

// share keeps a working node's files in step with the others', also those that agents and editors have changed.
func (n *Node) share(ctx context.Context) {
	var trouble string
	for shares, sweeps := time.Tick(shareEvery), time.Tick(sweepDepotEvery); n.Store.Shared(); {
		var err error
		select {
		case <-ctx.Done():
			return
		case <-shares:
			err = cmp.Or(n.gatherHome(ctx), n.keepHome(ctx))
		case <-sweeps:
			err = n.depot().Sweep(ctx)
		}
		if err != nil && err.Error() != trouble && ctx.Err() == nil {
			trouble = err.Error()
			n.Log.Error("this node's files could not be kept in step with the others'", "error", err)
		}
	}
}

// gatherTask lets this node read a task's work, wherever that was done.
func (n *Node) gatherTask(ctx context.Context, t board.Task) error {
	return dispatch.Gather(ctx, n.depot(), t)
}

// addSharing stores a private checkout's files before each turn's end and the run's are recorded.
func (o outfitter) addSharing(_ context.Context, k *kit) error {
	if !o.Store.Shared() || !o.run.Checkout.Private || o.in.trial != nil {
		return nil
	}
	k.aids.Keep = func(ctx context.Context, named any) error { return o.depot().Keep(ctx, o.files, o.runner.Write, named) }
	k.around = append(k.around, func(inner session.Driver) session.Driver { return keeping{inner, k.aids.Keep} })
	return nil
}

type keeping struct {
	session.Driver
	keep func(context.Context, any) error
}

func (k keeping) Turn(ctx context.Context, in session.Input, host session.Host) (string, error) {
	answer, err := k.Driver.Turn(ctx, in, host)
	return answer, cmp.Or(err, k.keep(ctx, nil))
}

// takeFiles fetches a run's checkout, and tells an agent whose turn was cut short with its machine what it has lost.
func (l *launch) takeFiles(ctx context.Context, runner *session.Runner, files *checkout.Checkout) error {
	if !l.Store.Shared() || !files.Plan().Private || l.in.trial != nil {
		return nil
	}
	if err := l.depot().Take(ctx, files, runner.Write); err != nil || !l.progress.Interrupted() || fspath.IsDir(files.Plan().Root) {
		return err
	}
	_, began, errBegan := store.Last[session.TurnStarted](runner.Read(ctx), runner.ID)
	ended, at, err := store.Last[session.TurnEnded](runner.Read(ctx), runner.ID)
	if err = cmp.Or(errBegan, err); err != nil || began == 0 || at > began && (ended.Outcome != session.Interrupted || l.progress.Ended != nil) {
		return err
	}
	return runner.Write(ctx, func(tx *store.Tx) error {
		_, err := session.Post(tx, runner.ID, session.UserMessage{Source: session.FromRewind, Text: movedNotice})
		return err
	})
}
