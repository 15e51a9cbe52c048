package builtin

// Briefed is what the agent is told once, after the system prompt: where it is,
// and the instructions that hold there. Being in the ledger, it stays the same
// byte for byte for as long as the session lasts.
type Briefed struct {
	Text  string            `json:"text"`
	Files []InstructionFile `json:"files,omitempty"`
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

// Compacted shortens the model's view of the conversation. The ledger keeps all.
type Compacted struct {
	// Before is a seq: Summary stands for the steps that came before it.
	Before  int64  `json:"before"`
	Summary string `json:"summary"`
	// ClipResults is how many bytes each remaining tool result keeps; 0 is all.
	ClipResults  int `json:"clip_results,omitempty"`
	TokensBefore int `json:"tokens_before"`
	TokensAfter  int `json:"tokens_after"`
}

func (Briefed) EventType() string   { return "context.briefed" }
func (Noted) EventType() string     { return "context.noted" }
func (Compacted) EventType() string { return "context.compacted" }
