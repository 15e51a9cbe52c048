package board

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"

	"reeve/internal/agent/session"
	"reeve/internal/platform/hint"
	"reeve/internal/platform/store"
	"reeve/internal/platform/text"
	"reeve/internal/work/checkout"
	"reeve/internal/work/workflow"
)

// A Contest has a task tried in several ways at once. Each way is a subtask that starts from
// the task's own branch. The work of the one that is kept is copied into the task's files,
// and proved again there.
type Contest struct {
	Ways []Hand `json:"ways"`
	// First is set if the first to be proved with no flag is kept, and the rest are cancelled.
	First bool `json:"first,omitempty"`
	// Judge, if set, compares the ways that nothing else tells apart, in the task Umpire.
	Judge  *Hand  `json:"judge,omitempty"`
	Umpire string `json:"umpire,omitempty"`
	// Flow is the workflow of the ways, and Rivals are their tasks.
	Flow   workflow.Workflow `json:"flow"`
	Rivals []string          `json:"rivals,omitempty"`
	Kept   Kept              `json:"kept,omitzero"`
	// Taken is the commit whose files the task has, and Answer and Output came with it.
	Taken  string          `json:"taken,omitempty"`
	Answer string          `json:"answer,omitempty"`
	Output json.RawMessage `json:"output,omitempty"`
}

// Kept is the event that says which way a task takes. By is empty if the ranking chose.
type Kept struct {
	Task string `json:"task"`
	By   string `json:"by,omitempty"`
}

func (Kept) EventType() string { return "contest.kept" }

// undecided reports whether the task's own agent would now do what its ways are for.
func (t *Task) undecided() bool {
	return t.Contest != nil && t.Contest.Kept.Task == "" && t.CurrentStep().Wants() != workflow.None
}

// Field makes a task for each way, to start from the task's branch.
func (t *Task) Field(tx *store.Tx, branches []checkout.Origin) error {
	c := t.Contest
	for t.Branch = branches[0].Base; len(c.Rivals) < len(c.Ways); {
		way := t.entrant(c.Ways[len(c.Rivals)])
		way.Verify, way.Criteria, way.Attachments, way.HandOff = t.Verify, t.Criteria, t.Attachments, t.HandOff
		id, err := t.enterAs(tx, way)
		if c.Rivals = append(c.Rivals, id); err != nil {
			return err
		}
	}
	return nil
}

func (t *Task) entrant(hand Hand) Task {
	way := Task{Card: Card{
		Workspace: t.Workspace, Title: t.Title, Description: t.Description, Priority: t.Priority, Parent: t.ID, WayOf: t.ID, Outside: t.Outside, Agent: hand.Agent,
		Repositories: []checkout.Origin{{Path: t.Repositories[0].Path, Base: t.Branch, Fork: t.Repositories[0].Fork}}, By: t.By,
	}, Dir: t.Dir, Options: hand.Options}
	way.Flow, way.Delegation.Root, way.UsualAgent = t.Contest.Flow, t.ID, t.UsualAgent
	return way
}

func (t *Task) enterAs(tx *store.Tx, way Task) (string, error) {
	way, err := Add(tx, way)
	t.Delegation.Delegates = append(t.Delegation.Delegates, way.ID)
	return way.ID, err
}

// CallUmpire has a judge compare the ways whose diffs are in a question.
func (t *Task) CallUmpire(tx *store.Tx, question string) (err error) {
	umpire := t.entrant(*t.Contest.Judge)
	umpire.Title, umpire.Description, umpire.Role = "Compare the ways of "+t.ID, question, JudgeRole
	t.Contest.Umpire, err = t.enterAs(tx, umpire)
	return err
}

// JudgeRole is that of the task in which the ways are compared.
const JudgeRole = "judge"

// awaitWays waits until one of the ways can be kept.
func (t *Task) awaitWays(tx *store.Tx) (*rest, error) {
	c := t.Contest
	all, err := OfGoal(tx.Reader, t.ID)
	pending := slices.DeleteFunc(slices.Clone(all), func(way Task) bool { return way.isOver() })
	// Ranking reads the evidence of each, so that waits until it can decide something.
	ranking := Ranking{Places: []Place{{}}}
	if err == nil && (len(pending) == 0 || c.First && slices.ContainsFunc(all, func(way Task) bool { return way.State.Succeeded() })) {
		ranking, err = c.Rank(tx.Reader, all)
	}
	if err != nil {
		return nil, err
	}
	best := ranking.Places[0]
	asking := slices.DeleteFunc(slices.Clone(pending), func(way Task) bool { return way.State != Waiting })
	progress := fmt.Sprintf("%d of %d ways have ended", max(len(c.Rivals)-len(pending), 0), len(c.Rivals))
	if c.Umpire != "" {
		progress = "a judge compares the best ways"
	}
	switch {
	case t.Resuming:
		return &rest{state: Blocked, reason: progress}, nil
	case c.First && best.Proved && best.Flags == 0:
	case len(asking) > 0:
		return &rest{state: Waiting, reason: text.Shorten(progress+"; waits for "+describeAll(asking), 400), hint: asking[0].Hint}, nil
	case len(pending) > 0:
		return &rest{state: Blocked, reason: progress}, nil
	case !best.Proved:
		t.loseContest(all)
		return nil, nil
	case c.Judge != nil && c.Umpire == "" && len(ranking.Tied()) > 1:
		t.first(t.item(Compare, "", ""))
		return nil, nil
	}
	return nil, t.Keep(tx, best.Task, "")
}

func (t *Task) loseContest(ways []Task) {
	t.Stop = &Stop{
		State: Unverified, Outcome: session.Unverified, Reason: text.Shorten("none of its ways is proved: "+describeAll(ways), 600),
		Hint: fmt.Sprintf("See them with `reeve task compare %s`. Go on from one with `reeve task keep ID`, or with all by `reeve task retry %[1]s`.", t.ID),
	}
	if slices.ContainsFunc(ways, func(way Task) bool { return way.Stop != nil && way.Stop.Outcome == session.Limit }) {
		t.Stop.State, t.Stop.Outcome = Failed, session.Limit
	} else if !slices.ContainsFunc(ways, func(way Task) bool { return way.State != Failed }) {
		t.Stop.State, t.Stop.Outcome = Failed, session.Failed
	}
}

// Keep has the task take the work of one of its ways, in the place of any that it took before.
func (t *Task) Keep(tx *store.Tx, id, by string) error {
	way, err := Find(tx.Reader, id)
	if err = cmp.Or(err, t.takesWork()); err != nil {
		return err
	}
	c := t.Contest
	switch {
	case c == nil || !slices.Contains(c.Rivals, way.ID):
		return hint.Invalidf("%s is not one of the ways of %s", way.ID, t.ID)
	case !way.State.Ended():
		return hint.With(hint.Conflict.Refusef("%s is %s, and has not ended", way.ID, way.State), "Wait for it, or first: reeve task cancel %s", way.ID)
	case way.Branch == "" && !way.State.Succeeded():
		return hint.Conflict.Refusef("%s has changed nothing, so there is nothing to keep", way.ID)
	case t.State == Running && by != "":
		return hint.With(hint.Conflict.Refusef("%s is at work", t.ID), "Wait for that to end.")
	}
	proof := cmp.Or(way.Proof, &Proof{})
	c.Kept, c.Answer, c.Output = Kept{way.ID, by}, proof.Answer, proof.Output
	// A step that starts the agent goes on as it would after that agent's turn.
	check := t.recheck("")
	if t.CurrentStep().Does(workflow.StartAgent) {
		check.Cause = afterStop
	}
	// A person's word to land was for the work that they saw.
	if t.Wish != nil {
		t.Wish.ByPerson = false
	}
	t.Agent, t.Options, t.Stop, t.Proof, t.Session, t.Briefed = way.Agent, way.Options, nil, nil, "", false
	t.Agenda = []Item{t.item(Take, way.Branch, ""), check}
	return tx.Append(t.ID, c.Kept)
}

func (t *Task) ordersToWays(tx *store.Tx, before Task) (obey func(*Task) error, isNews bool) {
	closed := t.Contest.Kept.Task != "" || t.State == Cancelled || t.Archived
	return func(way *Task) error {
		switch {
		case closed && !way.isOver():
			return way.Cancel(tx, "its task "+t.ID)
		case (t.Archived || t.Landing != nil) && !way.Archived:
			return way.Archive(true)
		case !closed && way.Stop != nil && !way.Archived:
			return way.Retry(tx)
		}
		return nil
	}, closed && (t.State != before.State || t.Archived != before.Archived)
}
