package tie

import (
	"fmt"

	"reeve/internal/platform/store"
	"reeve/internal/work/board"
	"reeve/internal/work/service"
)

// report tells the task's source how it stands. Each thing is said once, as each has a key.
func (l *look) report(tx *store.Tx) error {
	t, hasPull := l.task, l.Pull != nil && l.Pull.Key != ""
	if l.Source != nil && t.Fixed && !t.Flow.OnlyReads() {
		if err := l.say(tx, *l.Source, "taken", fmt.Sprintf("Reeve has taken this up, as its task %s.", t.ID)); err != nil {
			return err
		}
	}
	if t.Stop != nil && t.State != board.Cancelled && t.State.GaveUp() {
		to := l.Source
		if hasPull {
			to = &service.Link{Place: l.Upstream.Place, Ref: l.ref()}
		}
		if to == nil {
			return nil
		}
		return l.say(tx, *to, fmt.Sprint("stopped ", t.Result), fmt.Sprintf("Reeve's task %s is %s, and waits for a person.\n\n%s", t.ID, t.State, service.Shown(t.Reason)))
	}
	if l.Source == nil {
		return nil
	}
	switch {
	case l.Source.Pull && l.Pull != nil && l.Pull.State != Open:
		// Its own thread shows a merge or a close.
	case t.State == board.Cancelled:
		return l.say(tx, *l.Source, "cancelled", fmt.Sprintf("Reeve has stopped work on this.\n\n%s", service.Shown(t.Reason)))
	case t.Landing != nil && hasPull:
		return l.say(tx, *l.Source, "landed", l.Pull.URL+" has been merged.")
	case t.Landing != nil:
		return l.say(tx, *l.Source, "landed", fmt.Sprintf("The work of Reeve's task %s has landed.", t.ID))
	case hasPull && !l.Pull.Adopted:
		return l.say(tx, *l.Source, "offered", "Reeve has opened a pull request for this: "+l.Pull.URL)
	case t.State.Succeeded() && len(t.Agenda) == 0 && (l.Pull == nil || l.held != ""):
		return l.say(tx, *l.Source, fmt.Sprint("ended ", t.Evidence()), l.conclusion())
	}
	return nil
}

func (l *look) conclusion() string {
	switch t := l.task; {
	case t.Flow.OnlyReads():
		return fmt.Sprintf("Reeve's task %s has read this (%s). What follows is a model's opinion.\n\n%s", t.ID, t.Workflow, service.Shown(l.result.Answer))
	case t.State == board.Verified:
		return fmt.Sprintf("Reeve's task %s is verified: %s. Its work has not been pushed. %s", t.ID, l.passed(), l.answer())
	default:
		return fmt.Sprintf("Reeve's task %s is done, but no check proves it. Its work has not been pushed. %s", t.ID, l.answer())
	}
}

func (l *look) say(tx *store.Tx, to service.Link, purpose, words string) error {
	_, err := l.post(tx, purpose, "Comment on "+to.String(), service.Errand{Do: service.Comment, Place: to.Place, On: to.Ref, Body: words})
	return err
}
