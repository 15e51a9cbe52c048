package attention

import (
	"cmp"
	"fmt"

	"reeve/internal/agent/session"
	"reeve/internal/platform/store"
	"reeve/internal/work/board"
	"reeve/internal/work/workflow"
)

// followTask brings a task's result in line with how it stands. One that says nothing
// new keeps its id, its time and its read state.
func followTask(tx *store.Tx, id string) error {
	t, err := board.Find(tx.Reader, id)
	// While a reviewer reads the work, the work is as it was.
	if err != nil || t.Head().Reading && t.Stop == nil && !t.Archived {
		return err
	}
	item, slot := standing(t), resultSlot(id)
	if item.Kind == "" {
		return vacate(tx, slot)
	}
	item.Task, item.State = id, t.State
	had, err := store.Optional(store.One(tx.Reader, scan, selectItems+`AND slot = $2`, slot))
	if err != nil || had.State == item.State && had.Summary == summarise(item.Summary) {
		return err
	}
	return put(tx, slot, item)
}

// standing returns the item for a task. It has no kind if the task goes on by itself,
// has been dealt with, or has an ask or another task to speak for it.
func standing(t board.Task) Item {
	switch {
	case t.Archived, t.Serves(), t.State == board.Cancelled, t.Ask != "", !t.Due.IsZero():
		return Item{}
	case t.Stop != nil:
		byPerson := t.Stop.Outcome == session.Aborted || t.State == board.Unverified && t.Head().Kind == workflow.Approval
		return Item{Kind: Failure, Outcome: t.Stop.Outcome, Summary: t.Reason, Read: byPerson}
	case t.Landing != nil:
		return landed(t)
	case len(t.Agenda) > 0:
		return Item{}
	case t.State == board.Waiting:
		return Item{Kind: Finished, Outcome: session.NeedsPerson, Summary: t.Reason}
	case t.State.Succeeded() && t.Shares == "" && t.Proof != nil:
		return Item{Kind: Finished, Outcome: outcomeOf(t), Summary: cmp.Or(t.Proof.Answer, "Its work is ready to review.")}
	}
	return Item{}
}

func landed(t board.Task) Item {
	switch l := t.Landing; {
	case l.Note != "" && l.Failed:
		return Item{Kind: Failure, Outcome: session.Failed, Summary: l.Note}
	case l.Note != "":
		return Item{Kind: Finished, Outcome: outcomeOf(t), Summary: fmt.Sprintf("Landed %s.", l.Note)}
	case l.ByPerson:
		return Item{}
	}
	return Item{Kind: Finished, Outcome: outcomeOf(t), Summary: fmt.Sprintf("Landed on %s.", cmp.Or(t.Repositories[0].Base, t.Repositories[0].Path))}
}

func outcomeOf(t board.Task) session.Outcome {
	if !t.Checked() {
		return session.Completed
	}
	return session.Verified
}
