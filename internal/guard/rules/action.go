// Package rules decides whether an agent's action may go ahead, needs a
// person, or is refused. Deny beats ask and ask beats allow, in every mode, and
// a command line is allowed only if every part of it is. It only judges: it
// looks at the names of files, but runs nothing and stores nothing.
package rules

import (
	"strings"

	"reeve/internal/platform/fspath"
	"reeve/internal/platform/hint"
)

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
	// Net connects to Host and Port.
	Net Kind = "net"
	// Mcp calls the tool that Command names as server.tool.
	Mcp Kind = "mcp"
	// Opaque is a call of another maker's agent whose effect can't be told. Command
	// holds all that the agent says of it.
	Opaque Kind = "opaque"
)

// An Action is an effect, described before it happens.
type Action struct {
	Kind Kind `json:"kind"`
	// Path is absolute, with every symbolic link resolved.
	Path    string `json:"path,omitempty"`
	Command string `json:"command,omitempty"`
	// Diff is the unified diff that an Edit would apply.
	Diff string `json:"diff,omitempty"`
	// Host is in lower case, with no port. A Port of 0 is any.
	Host string `json:"host,omitempty"`
	Port int    `json:"port,omitempty"`
	// Outside marks a Bash action that is to run unconfined.
	Outside bool `json:"outside,omitempty"`
	// Widen marks a Read, Edit or Net action by which the agent asks that its
	// commands get that path or host.
	Widen bool `json:"widen,omitempty"`
	// Own marks an Mcp action as one of Reeve's own tools, which need no allow rule.
	Own bool `json:"own,omitempty"`
}

// ParseAction returns the action of a tool that is called with one argument in
// the folder dir.
func ParseAction(tool, argument, dir, home string) (Action, error) {
	kind, err := kindOf(tool)
	if err != nil {
		return Action{}, hint.Invalid(err)
	}
	if strings.TrimSpace(argument) == "" {
		return Action{}, hint.Invalidf("%s needs an argument to judge", tool)
	}
	a := Action{Kind: kind}
	switch kind {
	case Bash:
		a.Command, a.Path = argument, fspath.Real(dir)
	case Net:
		a.Host, a.Port, err = parseDestination(argument)
	case Mcp:
		a.Command = argument
		if server, name, _ := strings.Cut(argument, "."); server == "" || name == "" {
			return Action{}, hint.Invalidf("%q is not of the form server.tool", argument)
		}
	default:
		if argument == "~" || strings.HasPrefix(argument, "~/") {
			argument = home + argument[1:]
		}
		a.Path = fspath.Real(from(dir, argument))
	}
	return a, hint.Invalid(err)
}
