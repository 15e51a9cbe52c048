// Package board keeps tasks, and moves them through their workflows.
//
// All that a task has yet to do is its agenda, which is stored with it. Whatever
// needs only the store is done in the transaction that makes it possible; the rest
// makes the task due, and waits for a worker. So a task is never between two
// states, whenever Reeve is killed.
package board

import (
	"cmp"
	"encoding/json"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"reeve/internal/agent/session"
	"reeve/internal/platform/hint"
	"reeve/internal/work/checkout"
)

// A State says how a task stands.
type State string

// The states. They are derived, in advance, and never set.
const (
	Open       State = "open"    // ready, or left alone until a person starts it
	Blocked    State = "blocked" // by another task, or a full step
	Running    State = "running"
	Waiting    State = "waiting" // for a person, or a quota
	Verified   State = "verified"
	Unverified State = "unverified"
	Done       State = "done" // with no checks to prove it
	Landed     State = "landed"
	Failed     State = "failed"
	Cancelled  State = "cancelled"
)

// States lists them all.
func States() []State {
	return []State{Open, Blocked, Running, Waiting, Verified, Unverified, Done, Landed, Failed, Cancelled}
}

// Succeeded reports whether other tasks can build on one in this state.
func (s State) Succeeded() bool { return s == Verified || s == Done || s == Landed }

// GaveUp reports whether a task in this state goes on only if it is retried.
func (s State) GaveUp() bool { return s == Unverified || s == Failed || s == Cancelled }

// Ended reports whether no more work is to be expected in this state.
func (s State) Ended() bool { return s.Succeeded() || s.GaveUp() }

// A Priority says which of the ready tasks goes first.
type Priority string

// Normal is the priority of a task that is given none.
const Normal Priority = "normal"

// Priorities lists them, the most urgent first.
func Priorities() []Priority { return []Priority{"urgent", "high", Normal, "low"} }

func (p Priority) rank() int { return slices.Index(Priorities(), p) }

// ParsePriority reads a priority, by any of the names that trackers give it.
func ParsePriority(word string) (Priority, error) {
	for rank, names := range []string{"urgent critical highest p0", "high p1", "normal medium p2", "low lowest p3 p4"} {
		if slices.Contains(strings.Fields(names), strings.ToLower(strings.TrimSpace(word))) {
			return Priorities()[rank], nil
		}
	}
	return "", hint.Invalidf("the priority must be urgent, high, normal or low, not %.40q", word)
}

// A Card is a task as people see it.
type Card struct {
	ID          string `json:"id"`
	Workspace   string `json:"workspace"`
	Title       string `json:"title"`
	Description string `json:"description"`
	State       State  `json:"state"`
	// Reason says what the task waits for, or why it gave up, and Hint what to do then.
	Reason   string   `json:"reason,omitempty"`
	Hint     string   `json:"hint,omitempty"`
	Workflow string   `json:"workflow"`
	Step     string   `json:"step"`
	Priority Priority `json:"priority"`
	Labels   []string `json:"labels"`
	Agent    string   `json:"agent,omitempty"`
	// Verify lists its checks. If it was given none, they are its workspace's from its start on.
	Verify []string `json:"verify"`
	// Criteria are the statements that a judge must accept.
	Criteria     []string             `json:"criteria,omitempty"`
	After        []string             `json:"after"`
	Repositories []checkout.Origin    `json:"repositories"`
	Attachments  []session.Attachment `json:"attachments,omitempty"`
	Parent       string               `json:"parent,omitempty"`
	// Goal names the one that it is, or works for in a Role.
	Goal string `json:"goal,omitempty"`
	Role string `json:"role,omitempty"`
	// WayOf names the task that this is one of several tries at.
	WayOf string `json:"way_of,omitempty"`
	// Study names the optimisation that this is a rehearsal for.
	Study string `json:"study,omitempty"`
	// Shares names the task whose checkout and branch this one works in.
	Shares     string `json:"shares,omitempty"`
	ExternalID string `json:"external_id,omitempty"`
	// Branch has its work, once there is any.
	Branch string `json:"branch"`
	// Session is the one that messages go to, and Ask what waits for a person's approval.
	Session string `json:"session,omitempty"`
	Ask     string `json:"ask,omitempty"`
	// Held is set until a task that was made without starting is started.
	Held     bool `json:"held,omitempty"`
	Archived bool `json:"archived,omitempty"`
	// ByAgent is set if its words are an agent's.
	ByAgent bool `json:"by_agent,omitempty"`
	// Outside is set if they are from a forge, a tracker or a webhook. Its description then has its own quotation marks.
	Outside bool `json:"outside,omitempty"`
	// By is who made it, and Revision counts the edits.
	By       string    `json:"by"`
	Revision int64     `json:"revision"`
	Created  time.Time `json:"created"`
	Updated  time.Time `json:"updated"`
}

// A Task is a piece of work, and how far it has come.
type Task struct {
	Card
	// Dir is the folder that the person was in.
	Dir string `json:"dir"`
	// Options is what they chose for its runs. Only the operations read it.
	Options json.RawMessage `json:"options"`
	Course  `json:"course"`
}

const idPrefix = "t"

// IsID reports whether a stream's name is that of a task. No session's id is so short.
func IsID(name string) bool {
	return len(name) < 12 && strings.HasPrefix(name, idPrefix) && Number(name) > 0
}

// Number returns the number in a task's id as a person types it (t12, #12 or 12), or 0.
func Number(typed string) int64 {
	digits := strings.TrimPrefix(strings.TrimPrefix(strings.ToLower(strings.TrimSpace(typed)), "#"), idPrefix)
	n, _ := strconv.ParseUint(digits, 10, 32)
	return int64(n)
}

// Within names the goal that the task is or works for, or the task that it is a way of.
func (c Card) Within() string { return cmp.Or(c.Goal, c.WayOf) }

// Serves reports whether another task, or a study, answers for this one's result.
func (c Card) Serves() bool { return c.Study != "" || c.Within() != "" && c.Within() != c.ID }

// Checked reports whether the task's work is held to anything, by command or by judge.
func (c Card) Checked() bool { return len(c.Verify)+len(c.Criteria) > 0 }

// Owner names the task whose checkout this one works in, which may be itself.
func (c Card) Owner() string { return cmp.Or(c.Shares, c.ID) }

// AtRoot returns a workspace's checks as the task must run them: they are for the top of
// the repository, and its own are for the folder that it was added in.
func (t *Task) AtRoot(checks []string) []string {
	up, err := filepath.Rel(t.Dir, t.Repositories[0].Path)
	if checks = slices.Clone(checks); err == nil && up != "." {
		for i, check := range checks {
			checks[i] = "cd " + up + " && " + check
		}
	}
	return checks
}

// Ports is how many ports each task has to itself.
const Ports = 10

// Port is the first of them. The ranges lie below those that the system hands out,
// and come round again after a thousand tasks.
func (c Card) Port() int { return 20000 + int(Number(c.Owner())%1000)*Ports }
