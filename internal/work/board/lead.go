package board

import (
	"slices"

	"reeve/internal/agent/session"
	"reeve/internal/platform/hint"
	"reeve/internal/platform/store"
)

// ChangeOwn changes each task that works for a goal, or each way of a task.
func (t *Task) ChangeOwn(tx *store.Tx, change func(*Task) error) error {
	tasks, err := OfGoal(tx.Reader, t.ID)
	for i := 0; i < len(tasks) && err == nil; i++ {
		_, err = Change(tx, tasks[i].ID, change)
	}
	return err
}

// lead passes on to a goal's tasks, or a task's ways, what has become of it, once that is stored.
// Each tells it in turn, and that must not count as news.
func (t *Task) lead(tx *store.Tx, before Task) error {
	orders := t.ordersToWays
	if t.Pursuit != nil {
		orders = t.ordersToTasks
	}
	obey, isNews := orders(tx, before)
	resumed := t.Resuming && before.Stop != nil
	if !isNews && !resumed {
		return nil
	}
	if err := t.ChangeOwn(tx, obey); err != nil || !resumed {
		return err
	}
	_, err := Change(tx, t.ID, func(t *Task) error {
		t.Resuming = false
		return nil
	})
	return err
}

func (t *Task) ordersToTasks(tx *store.Tx, before Task) (obey func(*Task) error, isNews bool) {
	stopped := t.Stop != nil && (t.Stop.Paused || t.Stop.State == Cancelled) && (before.Stop == nil || t.State != before.State)
	return func(own *Task) error { return own.obey(tx, t, stopped) },
		stopped || t.Revision != before.Revision || len(t.Delegation.Delegates) != len(before.Delegation.Delegates)
}

// obey has a task do as its goal does.
func (t *Task) obey(tx *store.Tx, g *Task, stopped bool) error {
	p, by := g.Pursuit, "its goal "+g.ID
	dropped, over := p.Member(t.ID).Dropped, t.hasDelivered() || t.Stop != nil && !t.Stop.Paused
	// This comes last, as from then on it can't even be cancelled.
	defer func() { t.Part.Dropped = dropped && t.Intent == nil && t.Landing == nil }()
	switch {
	case t.Archived && dropped && !over:
		t.Stop = &Stop{State: Cancelled, Outcome: session.Aborted, Reason: "cancelled by a new plan"}
		return t.stopTurns(tx, "a new plan")
	case t.Intent != nil || t.Archived:
	case !over && (dropped || p.Amended && !t.Fixed):
		return t.Cancel(tx, "a new plan")
	case !over && stopped && !g.Stop.Paused:
		return t.Cancel(tx, by)
	case !over && stopped && t.Stop == nil:
		return t.standStill(tx, by)
	case g.Resuming && !dropped && t.isHalted():
		return t.Retry(tx)
	}
	return nil
}

// isHalted reports whether one of a goal's tasks has stopped through no fault of its own.
func (t *Task) isHalted() bool {
	return t.Stop != nil && t.Intent == nil && !t.Archived && !t.Part.Dropped &&
		(t.Stop.State == Waiting || t.Stop.Outcome == session.Limit || t.Stop.Reason == "cancelled by its goal "+t.Goal)
}

// heed takes the news that a task is at work again on the goal's branch, of which nothing is then proved.
func (t *Task) heed(tx *store.Tx) error {
	if t.Planning() || t.takesWork() != nil {
		return nil
	}
	stop := t.Stop
	err := t.backToTasks(tx, "reeve")
	if stop != nil && stop.Paused {
		t.Stop = stop
	}
	return err
}

// leads reports whether other tasks are at work for this one, on files that it has yet to get.
func (t *Task) leads() bool {
	return slices.ContainsFunc(t.Agenda, func(i Item) bool { return i.Kind == awaitTasks || i.Kind == awaitWays })
}

// RefuseWhileLeading keeps a task from what would leave those that work for it behind.
func (t *Task) RefuseWhileLeading() error {
	if !t.leads() {
		return nil
	}
	return hint.With(hint.Conflict.Refusef("%s has yet to get the work of its tasks, and is checked then", t.ID), "To stop them all: reeve task cancel %s", t.ID)
}

// refuseForGoal keeps a goal, and the tasks of its plan, from a change that only its contract or plan can make.
func (t *Task) refuseForGoal(what string) error {
	if t.Goal == "" {
		return nil
	}
	return hint.With(hint.Conflict.Refusef("%s is part of the goal %s, which settles %s", t.ID, t.Goal, what), "A person can change the goal: reeve goal amend %s", t.Goal)
}
