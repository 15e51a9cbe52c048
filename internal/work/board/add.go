package board

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"reeve/internal/platform/hint"
	"reeve/internal/platform/store"
)

// The bounds of a board's shape.
const (
	MaxAfter    = 100 // tasks that one waits on
	MaxDepth    = 5   // levels of subtasks
	MaxSubtasks = 200 // of one task
)

// Add puts a task on the board, in its workflow's first step, and gives it its id.
func Add(tx *store.Tx, t Task) (Task, error) {
	last, err := store.One(tx.Reader, store.Column[int64], `SELECT coalesce(max(number), 0) FROM tasks WHERE tenant = $1`)
	if err != nil {
		return t, err
	}
	if t.Pursuit != nil {
		err = refuseSecret(tx, "plan", t.Pursuit.Preset)
	}
	if err = cmp.Or(err, checkRoomUnder(tx.Reader, t.Parent)); err != nil {
		return t, err
	}
	t.ID, t.Revision, t.Created, t.Updated = fmt.Sprint(idPrefix, last+1), 1, tx.Now, tx.Now
	t.Workflow, t.Step, t.Priority = t.Flow.Name, t.Flow.First().Name, cmp.Or(t.Priority, Normal)
	if t.Agenda = append(t.Agenda, t.item(enter, t.Step, "")); t.Pursuit != nil {
		t.Goal = t.ID
	}
	after, attachments := t.After, t.Attachments
	t.After, t.Attachments = nil, nil
	if err := cmp.Or(tx.Append(t.ID, Created{t.Workspace, t.Title, t.Parent, t.By, t.Study}), t.Attach(tx, attachments)); err != nil {
		return t, err
	}
	if len(after) > 0 {
		if err := cmp.Or(t.save(tx), t.SetAfter(tx, after)); err != nil {
			return t, err
		}
	}
	if err := t.commit(tx, Task{Card: Card{Updated: tx.Now}}); err != nil {
		return t, err
	}
	return t, nil
}

func checkRoomUnder(r store.Reader, parent string) error {
	if parent == "" {
		return nil
	}
	count, err := store.One(r, store.Column[int], `SELECT count(*) FROM tasks WHERE tenant = $1 AND parent = $2 AND parent <> ''`, parent)
	if err == nil && count >= MaxSubtasks {
		return hint.Invalidf("%s has %d subtasks, which is the most", parent, count)
	}
	for depth, above := 1, (Task{Card: Card{Parent: parent}}); above.Parent != "" && err == nil; depth++ {
		if depth > MaxDepth {
			return hint.Invalidf("subtasks go at most %d levels deep", MaxDepth)
		}
		above, err = Find(r, above.Parent)
	}
	return err
}

// SetAfter says which tasks this one waits on.
func (t *Task) SetAfter(tx *store.Tx, typed []string) error {
	if len(typed) > MaxAfter {
		return hint.Invalidf("a task waits on at most %d others", MaxAfter)
	}
	for _, old := range t.After {
		if err := tx.Exec(`DELETE FROM dependencies WHERE tenant = $1 AND needed = $2 AND task = $3`, old, t.ID); err != nil {
			return err
		}
	}
	t.After = nil
	for _, id := range typed {
		needed, err := Find(tx.Reader, id)
		if err != nil {
			return err
		}
		if needed.Study != t.Study {
			return cmp.Or(needed.RefuseRehearsal(), t.RefuseRehearsal())
		}
		// Any other may be waiting for the goal.
		if t.OnGoalBranch() && (needed.Goal != t.Goal || needed.ID == t.Goal) {
			return hint.Invalidf("the tasks of the goal %s wait only on each other, and not on %s", t.Goal, needed.ID)
		}
		if !slices.Contains(t.After, needed.ID) {
			t.After = append(t.After, needed.ID)
			err = tx.Exec(`INSERT INTO dependencies (tenant, needed, task) VALUES ($1, $2, $3)`, needed.ID, t.ID)
		}
		if err != nil {
			return err
		}
	}
	return t.refuseCycle(tx.Reader)
}

// refuseCycle searches the tasks that wait on t, which for a new one are none.
func (t *Task) refuseCycle(r store.Reader) error {
	waitsOn := map[string]string{}
	for queue := []string{t.ID}; len(queue) > 0; queue = queue[1:] {
		dependents, err := Dependents(r, queue[0])
		if err != nil {
			return err
		}
		for _, id := range dependents {
			if _, seen := waitsOn[id]; !seen {
				waitsOn[id], queue = queue[0], append(queue, id)
			}
		}
		if next, ok := waitsOn[t.ID]; ok {
			path := []string{t.ID, next}
			for next != t.ID {
				next = waitsOn[next]
				path = append(path, next)
			}
			return hint.With(hint.Invalidf("the tasks would wait on each other: %s", strings.Join(path, " → ")), "Take one of these dependencies away.")
		}
	}
	return nil
}
