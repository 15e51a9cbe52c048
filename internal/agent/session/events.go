package session

import (
	"reeve/internal/agent/tool"
	"reeve/internal/guard/rules"
	"reeve/internal/platform/model"
)

// The events of a conversation. Their names and fields are a stored and public
// format: add to them, and change nothing.

// Created opens every ledger.
type Created struct {
	Workspace string `json:"workspace"`
	Dir       string `json:"dir"`
	Title     string `json:"title"`
	Agent     string `json:"agent"`
	// Task is the one whose checkout it works in, if any.
	Task string `json:"task,omitempty"`
	// ForkedFrom is the session whose conversation this one begins with.
	ForkedFrom string `json:"forked_from,omitempty"`
	// Parent is the session that this one is a subagent or a side question of.
	Parent string `json:"parent,omitempty"`
	// Study is the evaluation or optimisation that it is a trial of.
	Study string `json:"study,omitempty"`
}

// Changed gives the parts of a session that are new.
type Changed struct {
	Title string `json:"title,omitempty"`
	Shelf Shelf  `json:"shelf,omitempty"`
	Agent string `json:"agent,omitempty"`
	Model string `json:"model,omitempty"`
	Mode  string `json:"mode,omitempty"`
	// By is who asked for it, or empty if nobody did.
	By string `json:"by,omitempty"`
}

// Recovered says that the process which ran the session died.
type Recovered struct {
	// Times counts the deaths since a turn last ended or took a new message, and
	// Fruitless those of them since a call last came to its end.
	Times     int `json:"times"`
	Fruitless int `json:"fruitless"`
}

// CancelRequested asks whichever process runs the session to stop.
type CancelRequested struct {
	By string `json:"by"`
}

// ResumeRequested asks for work to go on, and so overrules any cancel before it.
type ResumeRequested struct {
	By string `json:"by"`
}

// MessageQueued announces input in the inbox. Its text enters the ledger when a
// turn takes it.
type MessageQueued struct {
	Message  string   `json:"message"`
	Source   Source   `json:"source"`
	Delivery Delivery `json:"delivery"`
	Attached []string `json:"attached,omitempty"`
}

// MessageEdited says that a message in the inbox was changed or moved.
type MessageEdited struct {
	Message  string   `json:"message"`
	Delivery Delivery `json:"delivery"`
}

// MessageWithdrawn says that a message has left the inbox unread.
type MessageWithdrawn struct {
	Message string `json:"message"`
}

// TurnStarted opens a turn.
type TurnStarted struct {
	Turn    int    `json:"turn"`
	Agent   string `json:"agent"`
	Model   string `json:"model"`
	Mode    string `json:"mode"`
	Sandbox string `json:"sandbox"`
	Dir     string `json:"dir"`
	// Executor is where commands run, if not on this machine.
	Executor string `json:"executor,omitempty"`
	// Window is how many tokens a request may hold, if Reeve knows.
	Window int `json:"window,omitempty"`
}

// TurnEnded closes a turn.
type TurnEnded struct {
	Turn    int     `json:"turn"`
	Outcome Outcome `json:"outcome"`
	Reason  string  `json:"reason,omitempty"`
	Answer  string  `json:"answer,omitempty"`
}

// UserMessage is input, from the inbox or for it.
type UserMessage struct {
	ID     string `json:"id"`
	Source Source `json:"source"`
	Text   string `json:"text"`
	// Expanded, if set, is what the agent is given in place of Text.
	Expanded    string       `json:"expanded,omitempty"`
	Attachments []Attachment `json:"attachments,omitempty"`
	Delivery    Delivery     `json:"delivery"`
	// By is who sent it, and RequestID their idempotency key.
	By        string `json:"by,omitempty"`
	RequestID string `json:"request_id,omitempty"`
	// Traceparent is the trace that it was sent in.
	Traceparent string `json:"traceparent,omitempty"`
}

// An Attachment is a file that came with a message.
type Attachment struct {
	Name string `json:"name"`
	Blob string `json:"blob"`
	Size int    `json:"size"`
	// Image is what the model is shown, if the file is a picture. The file is
	// saved at Path when the message is taken.
	Image *Image `json:"image,omitempty"`
	Path  string `json:"path,omitempty"`
}

// Delta is a piece of an answer that is being written. It is signalled, and never stored.
type Delta struct {
	Kind model.PartKind `json:"kind"`
	Text string         `json:"text"`
	// At counts the bytes of its kind that came before it, so that a listener can tell if it has missed any.
	At int `json:"at"`
}

// ModelRequested is the intent to call a model, with what the call is taken to
// have cost if Reeve dies before its receipt.
type ModelRequested struct {
	Estimate model.Receipt `json:"estimate"`
	Purpose  string        `json:"purpose,omitempty"`
}

// ModelCalled is the receipt of one attempt.
type ModelCalled struct {
	model.Receipt
	// Purpose is set for a call that was not the agent's own.
	Purpose string `json:"purpose,omitempty"`
	// PaidBy is set if another session has this receipt too, and is the one charged.
	PaidBy string `json:"paid_by,omitempty"`
}

// AssistantMessage is a finished message from the agent.
type AssistantMessage struct {
	model.Message
	Stop model.Stop `json:"stop"`
	// Sealed is set if part of the message has the shape of a secret. See AsWritten.
	Sealed string `json:"sealed,omitempty"`
}

// ToolStarted is the intent to run a call that the gate has let through.
type ToolStarted struct {
	CallID  string       `json:"call_id"`
	Tool    string       `json:"tool"`
	Summary string       `json:"summary"`
	Action  rules.Action `json:"action"`
	// DiffBlob is the whole diff, if Action holds only its start.
	DiffBlob string `json:"diff_blob,omitempty"`
	// ReplacedBlob is what the file held before it was overwritten. If that has
	// a secret, which no ledger may hold, it is saved as ReplacedFile instead.
	ReplacedBlob string `json:"replaced_blob,omitempty"`
	ReplacedFile string `json:"replaced_file,omitempty"`
	// Parts are the files of a call that has several. Action has the diffs of all.
	Parts []ToolStarted `json:"parts,omitempty"`
}

// ToolStatus says how a call ended.
type ToolStatus string

// The ways for a call to end.
const (
	ToolOK      ToolStatus = "ok"
	ToolFailed  ToolStatus = "failed"
	ToolRefused ToolStatus = "refused" // by the gate
	ToolNotRun  ToolStatus = "not_run" // malformed, or overtaken
	ToolUnknown ToolStatus = "unknown" // Reeve died while it ran
)

// ToolFinished is the result of a call, whether or not it ran.
type ToolFinished struct {
	CallID  string     `json:"call_id"`
	Tool    string     `json:"tool"`
	Summary string     `json:"summary,omitempty"`
	Status  ToolStatus `json:"status"`
	// Output is what the agent is told, and Brief what a person is.
	Output string `json:"output"`
	Brief  string `json:"brief,omitempty"`
	// OutputBlob is more of the output, if Output holds only its ends.
	OutputBlob string     `json:"output_blob,omitempty"`
	Images     []Image    `json:"images,omitempty"`
	State      tool.State `json:"state,omitzero"`
	DurationMS int64      `json:"duration_ms"`
}

// TodosChanged follows a call that has set the to-dos, so that one lookup finds the latest.
type TodosChanged struct {
	Todos []tool.Todo `json:"todos"`
}

// An Image is a picture that is stored as a blob.
type Image struct {
	MediaType string `json:"media_type"`
	Blob      string `json:"blob"`
}

// Blobs lists the blobs that the event names.
func (m MessageQueued) Blobs() []string { return m.Attached }

// Blobs lists the blobs that the event names.
func (m UserMessage) Blobs() (names []string) {
	for _, a := range m.Attachments {
		if names = append(names, a.Blob); a.Image != nil && a.Image.Blob != a.Blob {
			names = append(names, a.Image.Blob)
		}
	}
	return names
}

// Blobs lists the blobs that the event names.
func (t ToolStarted) Blobs() []string {
	names := []string{t.DiffBlob}
	for _, part := range t.Each() {
		names = append(names, part.ReplacedBlob)
	}
	return names
}

// Blobs lists the blobs that the event names.
func (t ToolFinished) Blobs() []string {
	names := []string{t.OutputBlob}
	for _, image := range t.Images {
		names = append(names, image.Blob)
	}
	return names
}

func (Created) EventType() string          { return "session.created" }
func (Changed) EventType() string          { return "session.changed" }
func (Recovered) EventType() string        { return "session.recovered" }
func (CancelRequested) EventType() string  { return "cancel.requested" }
func (ResumeRequested) EventType() string  { return "resume.requested" }
func (MessageEdited) EventType() string    { return "message.edited" }
func (MessageWithdrawn) EventType() string { return "message.withdrawn" }
func (Delta) EventType() string            { return "delta" }
func (MessageQueued) EventType() string    { return "message.queued" }
func (TurnStarted) EventType() string      { return "turn.started" }
func (TurnEnded) EventType() string        { return "turn.ended" }
func (UserMessage) EventType() string      { return "user.message" }
func (ModelRequested) EventType() string   { return "model.requested" }
func (ModelCalled) EventType() string      { return "model.called" }
func (AssistantMessage) EventType() string { return "assistant.message" }
func (ToolStarted) EventType() string      { return "tool.started" }
func (ToolFinished) EventType() string     { return "tool.finished" }
func (TodosChanged) EventType() string     { return "todos.changed" }
