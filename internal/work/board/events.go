package board

import (
	"reeve/internal/agent/session"
	"reeve/internal/platform/store"
)

// The events of a task's own stream, which has its id for a name. Their names and
// fields are a stored and public format.

// Created opens the stream.
type Created struct {
	Workspace string `json:"workspace"`
	Title     string `json:"title"`
	Parent    string `json:"parent,omitempty"`
	By        string `json:"by"`
	// Study is set for a rehearsal, which is no news to anything but that study.
	Study string `json:"study,omitempty"`
}

// Changed gives how the task stands, whenever any of that is new.
type Changed struct {
	Title    string `json:"title"`
	State    State  `json:"state"`
	Step     string `json:"step"`
	Reason   string `json:"reason,omitempty"`
	Session  string `json:"session,omitempty"`
	Branch   string `json:"branch,omitempty"`
	Archived bool   `json:"archived,omitempty"`
	// Due is set while it has something for a worker to do.
	Due bool `json:"due,omitempty"`
	// Study is as in Created.
	Study string `json:"study,omitempty"`
}

// Edited names the fields that someone has set.
type Edited struct {
	Fields []string `json:"fields"`
	By     string   `json:"by"`
}

// A Comment is a note on the task. Those made before its agent is briefed are part
// of the brief.
type Comment struct {
	Text string `json:"text"`
	By   string `json:"by"`
	// ByAgent is set if the words are not a person's.
	ByAgent bool `json:"by_agent,omitempty"`
}

// A Signal is an agent's word that it has finished a step.
type Signal struct {
	Step    string `json:"step"`
	Summary string `json:"summary"`
	HandOff string `json:"hand_off,omitempty"`
}

// SentBack says why a landing was given back to the agent.
type SentBack struct {
	Round  int    `json:"round"`
	Reason string `json:"reason"`
}

// Attached keeps a task's files from being pruned. It is in the ledger of a session.
type Attached struct {
	Attachments []session.Attachment `json:"attachments"`
}

// Blobs lists the blobs that the event names.
func (a Attached) Blobs() []string { return session.UserMessage{Attachments: a.Attachments}.Blobs() }

type reverted Landing

func (Created) EventType() string  { return "task.created" }
func (Changed) EventType() string  { return "task.changed" }
func (Edited) EventType() string   { return "task.edited" }
func (Comment) EventType() string  { return "task.comment" }
func (Signal) EventType() string   { return "task.signal" }
func (SentBack) EventType() string { return "task.sent_back" }
func (Landing) EventType() string  { return "task.landed" }
func (reverted) EventType() string { return "task.reverted" }
func (Attached) EventType() string { return "task.attached" }

func (t *Task) standing() Changed {
	return Changed{t.Title, t.State, t.Step, t.Reason, t.Session, t.Branch, t.Archived, !t.Due.IsZero(), t.Study}
}

// Comments returns a task's comments, in order.
func Comments(r store.Reader, id string) (comments []Comment, err error) {
	_, err = r.Replay(id, 0, store.On(func(c Comment) { comments = append(comments, c) }))
	return comments, err
}
