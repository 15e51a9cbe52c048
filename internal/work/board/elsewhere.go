package board

import (
	"cmp"
	"slices"

	"reeve/internal/agent/session"
	"reeve/internal/platform/hint"
	"reeve/internal/platform/store"
	"reeve/internal/work/workflow"
)

// What follows is for a task whose work lands at a forge, by a pull request.

// Tracks reports whether the task starts from a forge's branch, and so never lands on a local one.
func (c Card) Tracks() bool { return c.Repositories[0].Tracks() }

// Track has a task land at a forge from now on, which a remote-tracking branch follows.
func (t *Task) Track(upstream string) error {
	switch {
	case len(t.Repositories) > 1, t.Shares != "", t.Serves():
		return hint.Conflict.Refusef("a pull request is for a task with one repository and a branch of its own, which %s is not", t.ID)
	case t.Wish != nil:
		return hint.With(hint.Conflict.Refusef("%s is to land on %s", t.ID, t.Repositories[0].Base), "Let it, and push that branch; or first cancel and retry it.")
	}
	if t.Repositories[0].Upstream = upstream; t.Fixed {
		t.Checkout.Upstream = upstream
	}
	return t.takesWork()
}

// Withheld says why the task's work is not ready to leave this machine, or is "".
func (t *Task) Withheld(r store.Reader) (string, error) {
	if !t.State.Succeeded() || t.Proof == nil || t.Stop != nil || len(t.Agenda) > 0 {
		return "waits until the task is proved", nil
	}
	ahead, dropped, err := t.landsAfter(r)
	switch {
	case len(ahead) > 0:
		return "waits for the landing of " + describeAll(ahead), err
	case dropped != "":
		return "its branch has the unfinished work of " + dropped, err
	}
	return "", err
}

// MayRework refuses for a task that has no agent to take feedback.
func (t *Task) MayRework() error {
	if t.Pursuit != nil && t.CurrentStep().Does(workflow.RunPlan) {
		return hint.Conflict.Refusef("the goal %s has no agent of its own", t.ID)
	}
	return t.takesWork()
}

// Rework sends the agent what has come of its pull request, after merging the base in if
// that is asked for. All such rounds together have the caps of one run.
func (t *Task) Rework(tx *store.Tx, from, report string, absorb bool) error {
	t.Moves, t.Delegation.Prods = 0, max(t.Delegation.Prods, 1)
	if _, err := t.Tell(tx, session.UserMessage{Source: session.FromAgent, By: from, Text: report}); err != nil || !absorb {
		return err
	}
	t.Proof = nil
	t.first(t.item(Absorb, "", ""))
	return nil
}

// Join has the task merge a commit that someone has pushed to its pull request, or with none
// its base, and prove the result. That is within the caps of its rounds.
func (t *Task) Join(commit string) error {
	t.Moves, t.Delegation.Prods = 0, max(t.Delegation.Prods, 1)
	t.first(t.item(Join, commit, ""))
	return t.takesWork()
}

// MergedAt ends a task whose pull request has been merged, with all its proved work or not.
func (t *Task) MergedAt(tx *store.Tx, url string, whole bool) error {
	if err := t.stopTurns(tx, "the merge of "+url); err != nil {
		return err
	}
	t.Landing = &Landing{Time: tx.Now, Elsewhere: url, Note: "by " + url}
	if !whole {
		t.Landing.Note += ", at another commit than that of its proved work, which stays on " + t.Branch
	}
	steps := append([]workflow.Step{t.CurrentStep()}, t.Flow.Steps...)
	last := steps[max(slices.IndexFunc(steps, func(s workflow.Step) bool { return len(s.OnLanded) > 0 }), 0)]
	t.Stop, t.Step = nil, cmp.Or(last.Name, t.Step)
	t.Agenda = append(t.items(last.OnLanded, ""), t.item(Clear, "", ""))
	return tx.Append(t.ID, t.Landing)
}

// HasWorkFor reports whether another task has to start from this one's branch to have its work.
func (t *Task) HasWorkFor(other Card) bool {
	return t.Branch != "" && (t.State != Landed || t.Landing != nil && t.Landing.Elsewhere != "" && !other.Tracks())
}
