package board

import (
	"cmp"
	"strings"

	"reeve/internal/platform/store"
)

// Change is the only way to alter a task. It applies change, which may be nil, takes
// the task as far as the store alone allows, and tells the tasks that depend on it.
func Change(tx *store.Tx, id string, change func(*Task) error) (Task, error) {
	t, err := Find(tx.Reader, id)
	if err != nil {
		return t, err
	}
	before := t
	if change != nil {
		if err := change(&t); err != nil {
			return t, err
		}
	}
	if err := t.commit(tx, before); err != nil {
		return t, err
	}
	// Telling the others may have come back round to it.
	return Find(tx.Reader, id)
}

func (t *Task) commit(tx *store.Tx, before Task) error {
	if err := t.advance(tx); err != nil {
		return err
	}
	isNews := t.standing() != before.standing()
	if isNews || t.Revision != before.Revision {
		t.Updated = tx.Now
	}
	if err := t.save(tx); err != nil {
		return err
	}
	if isNews {
		if err := tx.Append(t.ID, t.standing()); err != nil {
			return err
		}
	}
	if before.occupies() && (!t.occupies() || t.Step != before.Step) {
		if err := admitNext(tx, t, before.Step); err != nil {
			return err
		}
	}
	if t.State != before.State || t.Archived != before.Archived || t.Fixed != before.Fixed {
		if err := cmp.Or(t.tellDependents(tx), t.tellParent(tx, before)); err != nil {
			return err
		}
	}
	return t.tellGoal(tx, before)
}

// tellGoal passes news between a goal and its tasks, or a task and its ways. A new task is no news.
func (t *Task) tellGoal(tx *store.Tx, before Task) (err error) {
	switch {
	case before.ID == "":
	case t.Pursuit != nil, t.Contest != nil:
		err = t.lead(tx, before)
	case t.OnGoalBranch() && before.Due.IsZero() && !t.Due.IsZero():
		_, err = Change(tx, t.Goal, func(g *Task) error { return g.heed(tx) })
	case t.Within() != "" && (t.State != before.State || t.Lane != before.Lane || t.Ask != before.Ask || t.Archived != before.Archived || t.hasDelivered() != before.hasDelivered()):
		_, err = Change(tx, t.Within(), nil)
	}
	return err
}

// admitNext lets in the first task that waits for a place in a step.
func admitNext(tx *store.Tx, left *Task, step string) error {
	id, err := store.Optional(store.One(tx.Reader, store.Column[string], `SELECT id FROM tasks
		WHERE tenant = $1 AND workspace = $2 AND workflow = $3 AND queued_for = $4 AND queued_for <> '' ORDER BY priority, number LIMIT 1`,
		left.Workspace, left.Workflow, strings.ToLower(step)))
	if err != nil || id == "" {
		return err
	}
	admitted, err := Change(tx, id, nil)
	// One that only passed through has left its place free again.
	if err == nil && !strings.EqualFold(admitted.QueuedFor, step) {
		return admitNext(tx, left, step)
	}
	return err
}

func (t *Task) tellDependents(tx *store.Tx) error {
	ids, errDependents := Dependents(tx.Reader, t.ID)
	sharers, err := t.sharers(tx.Reader)
	for _, s := range sharers {
		ids = append(ids, s.ID)
	}
	for err = cmp.Or(err, errDependents); len(ids) > 0 && err == nil; ids = ids[1:] {
		_, err = Change(tx, ids[0], nil)
	}
	return err
}

// sharers returns the tasks that work in this one's checkout.
func (t *Task) sharers(r store.Reader) (sharers []Task, err error) {
	if t.Shares != "" {
		return nil, nil
	}
	for parents := []string{t.ID}; len(parents) > 0; parents = parents[1:] {
		subtasks, err := Subtasks(r, parents[0])
		if err != nil {
			return nil, err
		}
		for _, s := range subtasks {
			if s.Shares == t.ID {
				sharers, parents = append(sharers, s), append(parents, s.ID)
			}
		}
	}
	return sharers, nil
}

func (t *Task) tellParent(tx *store.Tx, before Task) error {
	hasEnded := t.isOver() && !before.isOver()
	if t.Shares != "" {
		_, err := Change(tx, t.Shares, func(owner *Task) error {
			if !hasEnded {
				return nil
			}
			// The branch may have moved on from what its owner proved.
			return owner.reproveAfter(tx.Reader, t.Result)
		})
		if err != nil {
			return err
		}
	}
	if t.Parent == "" || !hasEnded {
		return nil
	}
	_, err := Change(tx, t.Parent, func(parent *Task) error { return parent.noteEnd(tx.Reader, t) })
	return err
}
