package board

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"reeve/internal/agent/ask"
	"reeve/internal/agent/session"
	"reeve/internal/platform/store"
	"reeve/internal/platform/text"
	"reeve/internal/work/audit"
)

// approval returns the ask for an item, which it opens if need be.
func (t *Task) approval(tx *store.Tx, callID, question, reason string) (ask.Ask, error) {
	return t.ask(tx, ask.Question{CallID: callID, Summary: question, Reason: reason})
}

func (t *Task) ask(tx *store.Tx, q ask.Question) (ask.Ask, error) {
	if err := t.EnsureSession(tx); err != nil {
		return ask.Ask{}, err
	}
	q.Kind, q.Task, q.Tool, q.Workspace = ask.Approval, t.ID, string(ask.Approval), t.Repositories[0].Path
	q.Summary = fmt.Sprintf("%s %s: %s", t.ID, t.Title, q.Summary)
	a, _, err := ask.Open(tx, t.Session, q)
	return a, err
}

// awaitApproval waits for a person. A yes also lets pass the flags that the ask shows.
func (t *Task) awaitApproval(tx *store.Tx, item Item) (*rest, error) {
	if t.Study != "" {
		t.replace()
		return nil, nil
	}
	flags := t.Flags()
	question, reason := cmp.Or(item.Arg, "Go on?"), "waits for approval in "+t.Step
	if len(flags) > 0 {
		question, reason = cmp.Or(item.Arg, "Accept this flagged change?"), "flagged: "+describeFlags(flags)
	}
	// An answer is for the files that the person was shown.
	a, err := t.approval(tx, fmt.Sprint("approval ", item.ID, " ", t.Result.Seq, " ", t.Objections), question, reason)
	if err == nil && a.Decision != "" {
		err = t.noteReview(tx, a.Decision == ask.Allow, a.By)
	}
	switch {
	case err != nil:
		return nil, err
	case a.Decision == "":
		return &rest{
			state: Waiting, reason: text.Shorten(reason, 300), ask: a.ID,
			hint: fmt.Sprintf("See it with `reeve task diff %s`. Then `reeve task approve %[1]s`, or `reeve task reject %[1]s TEXT`.", t.ID),
		}, nil
	case a.Decision == ask.Allow:
		for _, f := range flags {
			t.Accepted = append(t.Accepted, f.Key())
		}
		if item.Accepts != "" {
			t.Accepted = append(t.Accepted, item.Accepts)
		}
		if t.replace(); item.Cause == byLanding {
			t.wish().ByPerson = true
		}
		t.Moves = 0
		return nil, nil
	}
	// If the task comes here again, it asks again.
	t.Agenda[0].ID = t.item("", "", "").ID
	if t.Moves = 0; a.Text == "" {
		t.Stop = &Stop{State: Unverified, Outcome: session.Unverified, Reason: "turned down by " + a.By, Hint: fmt.Sprintf("Say what to change with: reeve task message %s TEXT", t.ID)}
		return nil, nil
	}
	_, err = t.Tell(tx, session.UserMessage{Source: session.FromPerson, By: a.By, Text: a.Text})
	return nil, err
}

func describeFlags(flags []audit.Flag) string {
	var all []string
	for _, f := range flags {
		all = append(all, text.Line(f.String()))
	}
	return strings.Join(all, "; ")
}

func withdraw(tx *store.Tx, id string) error {
	_, err := ask.Settle(tx, id, ask.Withdrawal())
	if errors.Is(err, ask.ErrSettled) || errors.Is(err, store.ErrNotFound) {
		return nil
	}
	return err
}
