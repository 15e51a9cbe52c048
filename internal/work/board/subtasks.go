package board

import (
	"slices"

	"reeve/internal/platform/store"
	"reeve/internal/work/workflow"
)

func (t *Task) isOver() bool { return t.State.Ended() || t.Archived }

// follows reports whether a subtask waits for its own parent, which then can't wait for it.
func (t *Task) follows() bool { return slices.Contains(t.After, t.Parent) }

// pendingSubtasks returns those that a step's on_children_completed waits for.
func (t *Task) pendingSubtasks(r store.Reader) ([]Task, error) {
	subtasks, err := Subtasks(r, t.ID)
	return slices.DeleteFunc(subtasks, func(s Task) bool { return s.isOver() || s.follows() }), err
}

// noteEnd takes the news that a subtask is over.
func (t *Task) noteEnd(r store.Reader, subtask *Task) error {
	pending, err := t.pendingSubtasks(r)
	if err != nil || len(pending) > 0 || subtask.follows() {
		return err
	}
	t.SubtasksEnded = true
	if len(t.CurrentStep().OnChildrenCompleted) > 0 {
		t.drop(func(i Item) bool { return i.Kind == workflow.Land && t.Intent == nil })
	}
	return nil
}

// awaitSubtasks is for a task at rest. In a step that acts on its subtasks' end, it waits
// for that, and then acts, even if they ended before it came there.
func (t *Task) awaitSubtasks(r store.Reader) (*rest, error) {
	actions := t.CurrentStep().OnChildrenCompleted
	if len(actions) == 0 || t.Landing != nil {
		return nil, nil
	}
	pending, err := t.pendingSubtasks(r)
	if err != nil || len(pending) > 0 {
		return &rest{state: Blocked, reason: "waits for its subtasks: " + describeAll(pending)}, err
	}
	if t.SubtasksEnded {
		t.SubtasksEnded, t.Agenda = false, t.items(actions, "")
	}
	return nil, nil
}
