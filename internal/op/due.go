package op

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"reeve/internal/agent/ask"
	"reeve/internal/agent/session"
	"reeve/internal/platform/config"
	"reeve/internal/platform/hint"
	"reeve/internal/platform/store"
	"reeve/internal/work/verify"
	"reeve/internal/work/worker"
)

// A turn is given up once Reeve has died in it this often: with no call brought to
// its end in between, or at all.
const maxFruitlessDeaths, maxDeaths = 5, 25

// serve takes a due session through one run.
func (n *Node) serve(ctx context.Context, id string, shift *worker.Shift) (more bool, err error) {
	return n.serveSession(ctx, id, shift, nil)
}

// serveSession is serve for a session that may be a task's, and then runs only for that.
func (n *Node) serveSession(ctx context.Context, id string, shift *worker.Shift, task *assignment) (more bool, err error) {
	s, due, err := n.dueSession(ctx, id)
	if !due || s.Task != "" && task == nil || s.Parent != "" {
		return false, err
	}
	if c, err := chosen(n.Store.Read(ctx), id, true); len(c.Needs) > 0 && task == nil && n.notHere(c.Needs) != nil {
		return false, err
	}
	if err := shift.Begin((&launch{Node: n, session: s, task: task}).provider(ctx)); err != nil {
		return false, err
	}
	// It may have stood in line for long.
	if s, due, err = n.dueSession(ctx, id); !due {
		return false, err
	}
	l := &launch{Node: n, session: s, shift: shift, task: task}
	unfit := l.look(ctx)
	if l.keys.masker == nil {
		return false, unfit
	}
	runner, err := session.Take(ctx, n.Store, id, l.keys.masker, nil)
	if _, held := errors.AsType[*store.HeldError](err); held {
		return false, nil
	} else if err != nil {
		return false, err
	}
	defer func() { err = errors.Join(err, runner.Release(ctx)) }()

	// Only a server comes back by itself. Whoever runs `reeve work` again means it to go on.
	if task == nil || task.shared == nil {
		unfit = cmp.Or(deadly(ctx, runner), unfit)
	}
	if unfit = cmp.Or(unfit, scriptCutShort(runner.Read(ctx), id)); unfit == nil {
		err = l.carryOn(ctx, runner)
	}
	if hint.IsInvalid(err) && ctx.Err() == nil {
		unfit = err
	}
	switch {
	case errors.Is(err, errNothingToDo):
		return false, nil
	case unfit != nil:
		return true, runner.Write(ctx, func(tx *store.Tx) error { return abandon(tx, id, unfit) })
	}
	return err == nil, err
}

// deadly returns an error for a turn that Reeve keeps dying in. One that only waits
// for a person is not to blame.
func deadly(ctx context.Context, runner *session.Runner) error {
	died := runner.Recovered
	if died.Fruitless < maxFruitlessDeaths && died.Times < maxDeaths {
		return nil
	}
	if asks, err := ask.ListOpen(runner.Read(ctx), runner.ID, store.Place{}, 1); err == nil && len(asks) > 0 {
		return nil
	}
	return hint.With(fmt.Errorf("gave up: Reeve died %d times while it ran this turn", died.Times),
		"Look in the server's log and the session's last events for the cause. Then send a message, or: reeve session resume %s", runner.ID)
}

func (n *Node) dueSession(ctx context.Context, id string) (s session.Session, due bool, err error) {
	s, err = store.Optional(session.Find(n.Store.Read(ctx), id))
	return s, !s.Due.IsZero() && !s.Due.After(time.Now()), err
}

// provider names the one that a session's next run will call. If that can't be told,
// the run itself says why.
func (l *launch) provider(ctx context.Context) string {
	l.ws, _ = l.ownSite(ctx)
	if err := l.choose(ctx, true); err != nil {
		return ""
	}
	if l.pin.Driver != config.BuiltinAgent {
		return ""
	}
	name := l.model()
	if name == "" && l.look(ctx) == nil {
		if client, err := l.connect(ctx); err == nil {
			name = client.Name()
		}
	}
	return provider(name)
}

// errNothingToDo means that what a session was due for has gone.
var errNothingToDo = errors.New("there is nothing to do")

// carryOn runs what the session is due for: the run that was cut short, or else the
// messages that wait.
func (l *launch) carryOn(ctx context.Context, runner *session.Runner) error {
	if err := l.readInbox(runner.Read(ctx)); err != nil {
		return err
	}
	if !l.prompted && l.over(0) {
		return errors.Join(runner.Write(ctx, func(tx *store.Tx) error { return reviewDue(tx, runner.ID) }), errNothingToDo)
	}
	_, err := l.startTraced(ctx, runner)
	return err
}

// readInbox finds where the session stands, and whether it has new words to go by.
func (l *launch) readInbox(r store.Reader) error {
	if err := l.progress.CatchUp(r, l.session.ID); err != nil {
		return err
	}
	inbox, err := session.Inbox(r, l.session.ID)
	if err != nil {
		return err
	}
	for i := 0; i < len(inbox) && !l.prompted && !l.progress.Interrupted(); i++ {
		l.prompt, l.prompted = inbox[i].Text, inbox[i].Source.Prompts()
	}
	l.relayed = l.prompted && !slices.ContainsFunc(inbox, func(q session.Queued) bool { return q.Source == session.FromPerson && q.Delivery != session.Steer })
	return nil
}

// abandon ends work that can't be run. Messages that never got their turn enter the
// ledger, so that they neither get lost nor start the same failure again.
func abandon(tx *store.Tx, sessionID string, why error) error {
	stands, err := standingOf(tx.Reader, sessionID)
	if err != nil {
		return err
	}
	ended := unstarted(session.Failed, why.Error())
	if ended.Hint = hint.Of(why); stands.open() {
		ended.Run = stands.run.Run
	} else if _, err := session.Deliver(tx, sessionID, ""); err != nil {
		return err
	}
	if err := ask.WithdrawAll(tx, sessionID); err != nil {
		return err
	}
	return tx.Append(sessionID, ended)
}

// unstarted is the result of work that ended before its run began.
func unstarted(outcome session.Outcome, reason string) verify.RunEnded {
	return verify.RunEnded{Outcome: outcome, Reason: reason, Usage: session.NoUsage(), Checks: []verify.Result{}}
}
