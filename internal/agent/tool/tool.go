// Package tool holds the built-in agent's tools. A call is first prepared,
// which changes nothing and says what the call would do; only the gate runs it.
package tool

import (
	"context"
	"encoding/json"
	"time"

	"reeve/internal/guard/rules"
	"reeve/internal/platform/model"
)

// A Call is a tool call whose arguments are sound, ready for the gate.
type Call struct {
	Action rules.Action
	// Summary is the call's subject in a few words: a path, a pattern, a command.
	Summary string
	// Replaces is the content that the call will overwrite and that the ledger
	// holds nowhere else. It is saved before the call runs.
	Replaces []byte
	// Private says that Replaces is of a hidden file, and must stay out of the ledger.
	Private bool
	// Original is the text of the file that the call changes, as it was. It is never stored.
	Original string
	// Writes are the changes that the call is to make, as far as they are known. They are never stored.
	Writes []Writing
	// Parts, if a call has several actions, are what the gate judges in place of Action. They have no Run.
	Parts []Call
	// Before, if set, runs once the gate has let the call through, and before its intent
	// is recorded. It is where a call asks for more: under callID, or that with "#" and a
	// word of its own. An error refuses the call, but one that halts the turn leaves it to come.
	Before func(ctx context.Context, callID string) error
	// Run carries out exactly Action, or nothing. It returns soon after ctx ends.
	Run func(ctx context.Context) Result
}

// A Writing is a change to the file at a real path: New takes the place of each Old, or with
// no Old of all its content; or the file is Gone.
type Writing struct {
	Path, Old, New string
	Gone           bool
}

// Each returns the parts of a call, or else the call itself.
func (c Call) Each() []Call {
	if len(c.Parts) > 0 {
		return c.Parts
	}
	return []Call{c}
}

// An Extra is a tool from outside this package. Its name is like none of those here.
type Extra struct {
	model.Tool
	// Prepare is Set.Prepare for this tool.
	Prepare func(arguments json.RawMessage) (Call, error)
	// ReadOnly lets its calls run beside others.
	ReadOnly bool
}

// Extensions are what other features add to the tools. Each may be left unset.
type Extensions struct {
	Buffers  Buffers
	Terminal Terminal
	// Extra are offered with every request, and those on Shelves once they are found.
	Extra   []Extra
	Shelves []Shelf
	// Bell is rung when a job has news.
	Bell Bell
	// After may add to the result of any call that ran.
	After []func(context.Context, Call, *Result)
	// Fit is called as a Set is made, to add the tools that work through it.
	Fit []func(*Set, *Extensions)
}

// A Result is what came of a call.
type Result struct {
	// Text is for the model: bounded, valid UTF-8, free of terminal escapes.
	Text    string
	IsError bool
	Images  []model.Image
	// Brief is for a person, in a few words: "42 lines", "exit 1", "+3 -1".
	Brief string
	// Full is a command's output, up to a cap, when Text holds only part of it.
	Full []byte
	// State is what the tools must remember of this call.
	State State
	// Halt, if set, ends the turn once the result is recorded.
	Halt error
}

// State is a change to what the tools remember. It is stored with the result,
// and handed back to Set.Restore when a session is taken up again.
type State struct {
	// Seen maps a file's real path to the hash of the content that the agent
	// last read or wrote.
	Seen map[string]string `json:"seen,omitempty"`
	// Synced maps one to the hash of the text that the disk and the person's
	// editor last both held.
	Synced map[string]string `json:"synced,omitempty"`
	// Dir is the folder in which the next command starts, if it has changed.
	Dir string `json:"dir,omitempty"`
	// Todos is the whole list, if the call set it.
	Todos *[]Todo `json:"todos,omitempty"`
	// Job is the number of the background job that the call started, if any.
	Job int `json:"job,omitempty"`
	// Reminder is one that the call set.
	Reminder *Reminder `json:"reminder,omitempty"`
	// Loaded names the tools that the call took from the shelves.
	Loaded []string `json:"loaded,omitempty"`
}

// A Reminder is what the agent wants to be told at a time.
type Reminder struct {
	At   time.Time `json:"at"`
	Text string    `json:"text"`
}

// A Todo is one item of the agent's own list of work.
type Todo struct {
	Content string `json:"content"`
	Status  string `json:"status"` // pending, in_progress, completed or cancelled
}
