package op

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"time"

	"reeve/internal/agent/hook"
	"reeve/internal/platform/config"
	"reeve/internal/platform/store"
	"reeve/internal/work/board"
)

// lastTaskHooks is how long the hooks that are still due get, once the work is over.
const lastTaskHooks = 30 * time.Second

// A dueHook is something that has happened to a task, and that hooks have yet to hear of.
type dueHook struct {
	task, event, state, step, reason string
	seq                              int64
}

// taskHookFold notes what is due in the transaction of its event, so no crash loses any.
func taskHookFold(tx *store.Tx, e store.Event) error {
	add := func(event string, c board.Changed) error {
		if c.Study != "" {
			return nil
		}
		return tx.Exec(`INSERT INTO due_hooks (tenant, task, seq, created, event, state, step, reason) VALUES ($1, $2, $3, $4, $5, $6, $7, $8)`,
			e.Stream, e.Seq, tx.Now.UnixMicro(), event, c.State, c.Step, c.Reason)
	}
	return store.Each(
		store.Try(func(_ store.Event, c board.Created) error { return add("TaskCreated", board.Changed{Study: c.Study}) }),
		store.Try(func(_ store.Event, c board.Changed) error {
			was, err := store.Optional(store.One(tx.Reader, store.Column[string], `SELECT state FROM hooked_states WHERE tenant = $1 AND task = $2`, e.Stream))
			if err != nil || was == string(c.State) {
				return err
			}
			return cmp.Or(add("TaskChanged", c), tx.Exec(`INSERT INTO hooked_states (tenant, task, state) VALUES ($1, $2, $3)
				ON CONFLICT (tenant, task) DO UPDATE SET state = $3`, e.Stream, c.State))
		}),
	)(e)
}

// followTaskHooks runs those that are due, in order, until stop is called.
func (n *Node) followTaskHooks(ctx context.Context) (stop func()) {
	return n.followTasks(ctx, "the hooks of a task could not be run", n.runTaskHooks)
}

// followTasks calls run at once and whenever a task has changed, and logs its failures.
func (n *Node) followTasks(ctx context.Context, failure string, run func(context.Context) error) (stop func()) {
	ctx, cut := context.WithCancel(context.WithoutCancel(ctx))
	following, unfollow := context.WithCancel(ctx)
	news := make(chan struct{}, 1)
	var workers sync.WaitGroup
	head, _ := n.Store.Read(ctx).Head(store.AllStreams) // From the start, it only takes longer.
	workers.Go(func() {
		defer close(news)
		_ = n.Store.Follow(following, store.AllStreams, head, false, func(e store.Event) error {
			if strings.HasPrefix(e.Type, "task.") && len(news) == 0 {
				news <- struct{}{}
			}
			return nil
		})
	})
	workers.Go(func() {
		for more := true; ; _, more = <-news {
			if err := run(ctx); err != nil && ctx.Err() == nil {
				n.Log.Error(failure, "error", err)
			}
			if !more {
				return
			}
		}
	})
	return func() {
		defer cut()
		defer time.AfterFunc(lastTaskHooks, cut).Stop()
		unfollow()
		workers.Wait()
	}
}

func (n *Node) runTaskHooks(ctx context.Context) error {
	scan := func(row store.Row) (d dueHook, err error) {
		err = row.Scan(&d.task, &d.seq, &d.event, &d.state, &d.step, &d.reason)
		return d, err
	}
	for {
		r := n.Store.Read(ctx)
		// What comes later is judged by the settings as they are then.
		latest, errLatest := store.One(r, store.Column[int64], `SELECT COALESCE(max(created), 0) FROM due_hooks WHERE tenant = $1`)
		d, err := store.Optional(store.One(r, scan, `SELECT task, seq, event, state, step, reason FROM due_hooks WHERE tenant = $1 ORDER BY created, task, seq LIMIT 1`))
		if err = cmp.Or(errLatest, err); err != nil || d.task == "" {
			return err
		}
		var w site
		t, errTask := board.Find(r, d.task)
		if errTask == nil {
			w, _ = n.site(ctx, t.Dir) // Its runs say what is wrong with the settings.
		}
		switch {
		case errTask != nil:
			_, err = n.strike(ctx, d)
		case slices.ContainsFunc(w.settings.Hooks, func(h config.Hook) bool { return h.Event == d.event }):
			err = n.runTaskHook(ctx, w, t, d)
		default:
			err = n.Store.Write(ctx, func(tx *store.Tx) error {
				return tx.Exec(`DELETE FROM due_hooks WHERE tenant = $1 AND event = $2 AND created <= $3
					AND EXISTS (SELECT 1 FROM tasks WHERE tasks.tenant = $1 AND tasks.id = due_hooks.task AND tasks.workspace = $4)`, d.event, latest, t.Workspace)
			})
		}
		if err = cmp.Or(err, ctx.Err()); err != nil {
			return err
		}
	}
}

// strike takes a hook off those that are due, and reports whether it still was.
func (n *Node) strike(ctx context.Context, d dueHook) (was bool, err error) {
	if ctx.Err() != nil {
		return false, ctx.Err()
	}
	err = n.Store.Write(ctx, func(tx *store.Tx) error {
		seq, err := store.Optional(store.One(tx.Reader, store.Column[int64], `DELETE FROM due_hooks WHERE tenant = $1 AND task = $2 AND seq = $3 RETURNING seq`, d.task, d.seq))
		was = seq > 0
		return err
	})
	return was, err
}

// runTaskHook strikes it first, so that it runs in one process only, and is not repeated after a crash.
func (n *Node) runTaskHook(ctx context.Context, w site, t board.Task, d dueHook) error {
	keys, err := n.secrets(ctx, w.settings)
	if err != nil {
		return err
	}
	if mine, err := n.strike(ctx, d); !mine || err != nil {
		return err
	}
	o := hook.Occasion{Event: d.event, Input: taskFields(t)}
	if o.Input["session_id"] = t.Session; d.state != "" {
		o.Names, o.Input["state"], o.Input["step"], o.Input["reason"], o.Input["branch"] = []string{d.state}, d.state, d.step, d.reason, t.Branch
	}
	return n.fireApart(ctx, w, keys, t.ID, func(ctx context.Context, events ...store.Payload) error {
		return n.Store.Masking(keys.masker).Write(ctx, func(tx *store.Tx) error { return tx.Append(t.ID, events...) })
	}, o)
}

// fireApart runs hooks that come outside any turn: in the person's own folder, which they can only read.
func (n *Node) fireApart(ctx context.Context, w site, keys secrets, owner string, record func(context.Context, ...store.Payload) error, o hook.Occasion) error {
	g, _, err := n.gate(ctx, w, RuleOptions{}, w.root)
	if err != nil {
		return err
	}
	g.Spec.Env, g.Spec.Filter = keys.confined, keys.masker.Writer
	r := n.hookRunner(w, keys, g, owner, w.root, true)
	if r == nil {
		return nil
	}
	r.Record = record
	_, err = r.Fire(ctx, o)
	return errors.Join(err, r.Settle(ctx))
}
