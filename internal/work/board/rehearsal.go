package board

import (
	"cmp"

	"reeve/internal/platform/hint"
	"reeve/internal/platform/store"
)

// A rehearsal is a task that a study has added, to see what a workflow makes of it. It goes
// as any other does, except that it is in no list and fills no step, that its approvals count
// as given, and that it ends where it would land. Only its study's dispatcher takes it.

// Unfinished says why a rehearsal that is at rest did not get as far as its workflow leads, or is "".
func (t *Task) Unfinished() string {
	atEnd := t.State == Waiting && len(t.Agenda) == 0 && (!t.CurrentStep().Signal || t.Signal != nil)
	if t.Stop == nil && (t.State.Succeeded() || atEnd) {
		return ""
	}
	return cmp.Or(t.Reason, string(t.State))
}

// RefuseRehearsal keeps people's hands off a task that is being measured.
func (t *Task) RefuseRehearsal() error {
	if t.Study == "" {
		return nil
	}
	return hint.With(hint.Conflict.Refusef("%s is a rehearsal of a workflow, for %s", t.ID, t.Study), "See that with: reeve optimize show %s", t.Study)
}

// Strike puts a rehearsal away for good, with any ask that it has.
func (t *Task) Strike(tx *store.Tx) (err error) {
	if !t.isOver() {
		err = t.Cancel(tx, t.Study)
	}
	t.Archived = true
	return err
}
