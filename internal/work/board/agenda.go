package board

import (
	"cmp"
	"slices"
	"time"

	"reeve/internal/agent/session"
	"reeve/internal/work/checkout"
	"reeve/internal/work/land"
	"reeve/internal/work/workflow"
)

// A Course is a task's own bookkeeping.
type Course struct {
	// Flow is its workflow as that was when the task was made.
	Flow   workflow.Workflow `json:"flow"`
	Agenda []Item            `json:"agenda,omitempty"`
	// UsualAgent is its workspace's, as that was when the task was made.
	UsualAgent string `json:"usual_agent,omitempty"`
	// Items counts those that it has had, and InHand is the one that a worker has taken.
	Items  int `json:"items"`
	InHand int `json:"in_hand,omitempty"`
	// Moves counts what it has set going by itself since a person last acted.
	Moves      int        `json:"moves,omitempty"`
	Delegation Delegation `json:"delegation,omitzero"`
	// Pursuit is set for a goal, and Part for a task that works for one.
	Pursuit *Pursuit `json:"pursuit,omitempty"`
	Part    *Part    `json:"part,omitempty"`
	// Contest is set for one that is tried several ways.
	Contest *Contest `json:"contest,omitempty"`
	// Resuming is set while its tasks or ways are being told to go on.
	Resuming bool `json:"resuming,omitempty"`
	// Started is set once a worker has taken it up, and Fixed once its checks and its
	// checkout are settled.
	Started  bool          `json:"started,omitempty"`
	Fixed    bool          `json:"fixed,omitempty"`
	Checkout checkout.Plan `json:"checkout,omitzero"`
	// Stop holds the agenda still until the task is retried.
	Stop *Stop `json:"stop,omitempty"`

	// Briefed is set once Session has been told of the task.
	Briefed bool    `json:"briefed,omitempty"`
	Signal  *Signal `json:"signal,omitempty"`
	// HandOff is what the last step's agent left for the next.
	HandOff string `json:"hand_off,omitempty"`
	// SubtasksEnded is set from when the last of them ends until a step has acted on that.
	SubtasksEnded bool `json:"subtasks_ended,omitempty"`
	// Result is the end of its latest run, and Proof that of the latest that went well.
	Result Ref    `json:"result,omitzero"`
	Proof  *Proof `json:"proof,omitempty"`
	// RedTree has the failing test that a step asked for.
	RedTree string `json:"red_tree,omitempty"`
	// Accepted lists the keys of the flags, and the ids of unfinished sharers, that a person has let pass.
	Accepted []string `json:"accepted,omitempty"`
	Reviews

	// Wish is set once the task is to land, and Rounds counts the times that it came back.
	Wish   *Wish `json:"wish,omitempty"`
	Rounds int   `json:"rounds,omitempty"`
	// Intent is a move of the target that may or may not have happened.
	Intent   *Intent  `json:"intent,omitempty"`
	Landing  *Landing `json:"landing,omitempty"`
	Reverted *Landing `json:"reverted,omitempty"`

	// Saved has what was left in its checkout when that was deleted.
	Saved checkout.Saved `json:"saved,omitzero"`

	// The rest is what advance last found.
	Due       time.Time `json:"due,omitzero"`
	Lane      string    `json:"lane,omitempty"`
	QueuedFor string    `json:"queued_for,omitempty"`
	Early     bool      `json:"early,omitempty"`
	ArchiveAt time.Time `json:"archive_at,omitzero"`
}

// A Stop is why a task does not go on.
type Stop struct {
	State   State           `json:"state"`
	Outcome session.Outcome `json:"outcome"`
	Reason  string          `json:"reason"`
	Hint    string          `json:"hint,omitempty"`
	// Paused is set if it stands still with its goal.
	Paused bool `json:"paused,omitempty"`
}

// A Ref names an event of a session.
type Ref struct {
	Session string `json:"session"`
	Seq     int64  `json:"seq"`
}

// An Item is one thing on an agenda.
type Item struct {
	ID int `json:"id"`
	workflow.Action
	Cause Cause `json:"cause,omitempty"`
	// Session is the one that a Turn runs.
	Session string `json:"session,omitempty"`
	// Judging marks a Turn that begins with the checks, and needs no agent if they pass.
	Judging bool `json:"judging,omitempty"`
	// Alone is set if no agent is to mend what fails, as when the files are a person's.
	Alone bool `json:"alone,omitempty"`
	// Reading marks a reviewer's Turn.
	Reading bool `json:"reading,omitempty"`
	// Accepts is added to the task's Accepted if this approval is given.
	Accepts string `json:"accepts,omitempty"`
	// Parked is what a notice or a CatchUp is about.
	Parked *land.Parked `json:"parked,omitempty"`
}

// The kinds of item that are no workflow's action.
const (
	Turn     workflow.Kind = "turn"     // runs a session until it is not due
	Revert   workflow.Kind = "revert"   // takes a landing back
	CatchUp  workflow.Kind = "catch_up" // brings a target up to the landings that went beside it
	Absorb   workflow.Kind = "absorb"   // merges the target into the checkout
	Join     workflow.Kind = "join"     // merges the commit that is its argument, or with none the target, and has the result proved
	Retarget workflow.Kind = "retarget" // brings the checkout in line with the task's repositories
	Rename   workflow.Kind = "rename"   // names the branch after the title
	Clear    workflow.Kind = "clear"    // deletes the checkout of a task that has landed
	enter    workflow.Kind = "enter"    // the second half of a move
	notice   workflow.Kind = "notice"   // asks about a landing that went beside its target

	consent    workflow.Kind = "consent"     // waits for a yes to a goal's plan
	Spawn      workflow.Kind = "spawn"       // makes its branch and its tasks
	awaitTasks workflow.Kind = "await_tasks" // waits until none of them can move
	Gather     workflow.Kind = "gather"      // brings their work into its files
	replan     workflow.Kind = "replan"      // has what is left planned anew

	awaitWays workflow.Kind = "await_ways" // waits until one of a contest's ways can be kept
	Compare   workflow.Kind = "compare"    // sets a judge to rank the best
	Take      workflow.Kind = "take"       // copies the branch that is its argument into the task's files
)

// A Cause says why an item is on the agenda, where that matters later.
type Cause string

const (
	// byPerson items are done whatever came of the turn before them.
	byPerson Cause = "person"
	// byAgent marks a move that an agent has asked for.
	byAgent Cause = "agent"
	// byTurn items follow from a turn's end, and lapse if another turn comes first.
	byTurn Cause = "turn"
	// afterStop marks checks that stand in for a turn which stopped short.
	afterStop Cause = "stop"
	// byLanding items are approvals that a landing needs.
	byLanding Cause = "landing"
)

// Head returns what the task does next. It is zero if there is nothing.
func (c *Course) Head() Item {
	if len(c.Agenda) == 0 {
		return Item{}
	}
	return c.Agenda[0]
}

// CurrentStep returns the step that the task is in.
func (t *Task) CurrentStep() workflow.Step {
	step, _ := t.Flow.Step(t.Step)
	return step
}

// NextAgent names the agent that its step would start.
func (t *Task) NextAgent() string {
	if t.Planning() {
		return cmp.Or(t.CurrentStep().Agent, t.Pursuit.Crew.Planner.Agent, t.UsualAgent)
	}
	return cmp.Or(t.CurrentStep().Agent, t.Agent, t.Flow.Agent, t.UsualAgent)
}

func (c *Course) item(kind workflow.Kind, arg string, cause Cause) Item {
	c.Items++
	return Item{ID: c.Items, Action: workflow.Action{Kind: kind, Arg: arg}, Cause: cause}
}

// recheck returns an item that runs the checks, and no agent.
func (c *Course) recheck(cause Cause) Item {
	item := c.item(workflow.Verify, "", cause)
	item.Alone = true
	return item
}

func (c *Course) items(actions []workflow.Action, cause Cause) (items []Item) {
	for _, a := range actions {
		items = append(items, c.item(a.Kind, a.Arg, cause))
	}
	return items
}

// first puts items before all else.
func (c *Course) first(items ...Item) { c.Agenda = slices.Insert(c.Agenda, 0, items...) }

// outlastsMoves reports whether an item is to be done whichever step the task is in.
func (i Item) outlastsMoves() bool {
	return slices.Contains([]workflow.Kind{Turn, Revert, CatchUp, Absorb, Join, Retarget, Rename, Clear, notice}, i.Kind)
}

// soon puts items before all that has not been begun.
func (c *Course) soon(items ...Item) {
	if head := c.Head(); head.Kind == Turn || head.Kind == Absorb || head.ID != 0 && (head.ID == c.InHand || c.Intent != nil) {
		c.Agenda = slices.Insert(c.Agenda, 1, items...)
	} else {
		c.first(items...)
	}
}

// replace puts items in the place of the first.
func (c *Course) replace(items ...Item) { c.Agenda = slices.Replace(c.Agenda, 0, 1, items...) }

func (c *Course) drop(unwanted func(Item) bool) { c.Agenda = slices.DeleteFunc(c.Agenda, unwanted) }

// turnOf returns the place of a session's turn on the agenda, or -1.
func (c *Course) turnOf(sessionID string) int {
	return slices.IndexFunc(c.Agenda, func(i Item) bool { return i.Kind == Turn && i.Session == sessionID })
}
