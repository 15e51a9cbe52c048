// Package rules decides whether an agent's action may go ahead, needs a
// person, or is refused. It only judges: it runs nothing and stores nothing.
package rules

// Kind is the sort of effect that an action has.
type Kind string

// The kinds of action.
const (
	// Internal touches only the session's own state, such as its to-dos.
	Internal Kind = "internal"
	// Read reads the file or folder at Path.
	Read Kind = "read"
	// Edit creates or changes the file at Path.
	Edit Kind = "edit"
	// Bash runs Command in the folder Path.
	Bash Kind = "bash"
	// Input sends the text Command to a program that is already running.
	Input Kind = "input"
)

// An Action is an effect, described before it happens.
type Action struct {
	Kind Kind `json:"kind"`
	// Path is absolute, with every symbolic link resolved.
	Path    string `json:"path,omitempty"`
	Command string `json:"command,omitempty"`
	// Diff is the unified diff that an Edit would apply.
	Diff string `json:"diff,omitempty"`
}
