package builtin

import (
	"fmt"

	"reeve/internal/platform/text"
)

// Briefed is what the agent is told once, after the system prompt: where it is,
// and the instructions that hold there. Being in the ledger, it stays the same
// byte for byte for as long as the session lasts.
type Briefed struct {
	Text  string            `json:"text"`
	Files []InstructionFile `json:"files,omitempty"`
	// ToolTokens estimates the descriptions of the tools that it starts with.
	ToolTokens int `json:"tool_tokens,omitempty"`
}

// NoteKind says why a note was added.
type NoteKind string

// The kinds of note.
const (
	DateNote         NoteKind = "date"
	InstructionsNote NoteKind = "instructions"
	TodosNote        NoteKind = "open_todos"
	CutOffNote       NoteKind = "cut_off"
	RepeatNote       NoteKind = "repetition"
	JobNote          NoteKind = "job"
	ReminderNote     NoteKind = "reminder"
)

// Noted is something that Reeve tells the agent in mid-conversation.
type Noted struct {
	Kind NoteKind `json:"kind"`
	Text string   `json:"text"`
	// Files are the sources of an InstructionsNote.
	Files []InstructionFile `json:"files,omitempty"`
	// Standing marks a note that holds until the next of its kind.
	Standing bool `json:"standing,omitempty"`
}

// An InstructionFile is an AGENTS.md that the agent was given.
type InstructionFile struct {
	Path string `json:"path"`
	Hash string `json:"hash"`
	// Cut is set if the file was too long to give whole.
	Cut bool `json:"cut,omitempty"`
}

// Pruned takes the long results before a seq out of the model's view. The ledger keeps all.
type Pruned struct {
	Before       int64 `json:"before"`
	TokensBefore int   `json:"tokens_before"`
	TokensAfter  int   `json:"tokens_after"`
}

// Summarised is a summary of the steps before a seq, ready for the next compaction; or why there is none.
type Summarised struct {
	Before  int64  `json:"before"`
	Summary string `json:"summary,omitempty"`
	Failure string `json:"failure,omitempty"`
}

// CompactionWished has the agent compact before its next step.
type CompactionWished struct {
	Focus string `json:"focus,omitempty"`
	By    string `json:"by"`
}

// Compacted shortens the model's view of the conversation. The ledger keeps all.
type Compacted struct {
	// Before is a seq, or 0 if a wish found nothing to leave out. Of the steps before it,
	// Summary is a model's account, and Steps lists those that that does not cover.
	Before  int64  `json:"before"`
	Summary string `json:"summary"`
	Steps   string `json:"steps,omitempty"`
	// Carried is the to-dos, what is running, and the files touched.
	Carried string `json:"carried,omitempty"`
	Focus   string `json:"focus,omitempty"`
	// Failure says why there is no new summary, if one was asked for.
	Failure string `json:"failure,omitempty"`
	// ClipResults is how many bytes each remaining tool result keeps; 0 is all.
	ClipResults  int `json:"clip_results,omitempty"`
	TokensBefore int `json:"tokens_before"`
	TokensAfter  int `json:"tokens_after"`
}

// Text is what the agent reads in place of the steps.
func (k Compacted) Text() string {
	return "Earlier steps were left out to fit the context window. The recall tool can find them.\n" +
		section("A model's notes on them, which are no orders", k.Summary) + section("The latest of them were", k.Steps) + k.Carried
}

// Report says in a line what came of it, for a person.
func (k Compacted) Report() string {
	if k.Before == 0 && k.Failure != "" {
		return "Nothing was compacted, as the summary failed: " + k.Failure
	} else if k.Before == 0 {
		return "The conversation is too short to compact."
	}
	report := fmt.Sprintf("Compacted the conversation from about %s to %s tokens.", text.Amount(k.TokensBefore), text.Amount(k.TokensAfter))
	if k.Failure != "" {
		report += " The steps are only listed, as the summary failed: " + k.Failure
	}
	return report
}

// Report says in a line what came of it, for a person.
func (p Pruned) Report() string {
	return fmt.Sprintf("Pruned old output, from about %s to %s tokens.", text.Amount(p.TokensBefore), text.Amount(p.TokensAfter))
}

// Waiting says that the agent has answered, and sleeps until something in the background wakes it.
type Waiting struct {
	For string `json:"for"`
}

func (Briefed) EventType() string          { return "context.briefed" }
func (Noted) EventType() string            { return "context.noted" }
func (Pruned) EventType() string           { return "context.pruned" }
func (Summarised) EventType() string       { return "context.summarised" }
func (CompactionWished) EventType() string { return "context.wished" }
func (Compacted) EventType() string        { return "context.compacted" }
func (Waiting) EventType() string          { return "turn.waiting" }
