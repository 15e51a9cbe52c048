// Package skill finds the skills, commands and saved prompts that people keep as Markdown,
// and puts them into messages. They are only ever text: nothing in one runs, or gives
// leave for anything, though a command can narrow what the agent does unasked. A file that can't be read is listed with why, and stops no other.
package skill

import (
	"slices"
	"strings"

	"reeve/internal/platform/config"
)

// A Kind says how an entry is used.
type Kind string

// The kinds.
const (
	// Skill is loaded by the agent when it needs it, or called as a command.
	Skill Kind = "skill"
	// Command is called by a person, as /name.
	Command Kind = "command"
	// Prompt is put into a person's message, as @name.
	Prompt Kind = "prompt"
)

// An Entry is a skill, a command or a saved prompt.
type Entry struct {
	Name        string       `json:"name"`
	Kind        Kind         `json:"kind" doc:"skill, command or prompt"`
	Description string       `json:"description"`
	Hint        string       `json:"argument_hint,omitempty"`
	Source      config.Scope `json:"source" doc:"pack, user or repository"`
	Pack        string       `json:"pack,omitempty"`
	File        string       `json:"file"`
	// PersonOnly keeps a skill from the agent, and AgentOnly from the commands.
	PersonOnly bool `json:"person_only,omitempty"`
	AgentOnly  bool `json:"agent_only,omitempty"`
	// Allowed, Disallowed and Model hold for the work of a message that calls it.
	Allowed    []string `json:"allowed_tools,omitempty"`
	Disallowed []string `json:"disallowed_tools,omitempty"`
	Model      string   `json:"model,omitempty"`
	// Ignored lists the keys of its front matter that would matter to another program.
	Ignored []string `json:"ignored,omitempty"`
	// Saved marks a prompt that Reeve can edit and delete.
	Saved bool `json:"saved,omitempty"`
	// Problem says why it can't be used.
	Problem string `json:"problem,omitempty"`
	Body    string `json:"body,omitempty"`

	arguments []string
	packDir   string
}

// Called is how a person writes the entry's name.
func (e Entry) Called() string {
	if e.Kind == Prompt {
		return "@" + e.Name
	}
	return "/" + e.Name
}

// IsCommand reports whether a message can begin with it.
func (e Entry) IsCommand() bool { return e.Problem == "" && e.Kind != Prompt && !e.AgentOnly }

// IsForAgent reports whether the agent may load it by itself.
func (e Entry) IsForAgent() bool { return e.Problem == "" && e.Kind == Skill && !e.PersonOnly }

// A Library is the entries that count, the topmost layer's first.
type Library struct {
	Entries []Entry
	// Folders hold the files that come with them, as real paths. A pack is readable without that.
	Folders []string
}

// Find returns the entry that a person would call so, as in /review or @style. A pack's
// also answers to its name alone, if no other has that.
func (l Library) Find(called string) (Entry, bool) {
	called = strings.ToLower(called)
	i := slices.IndexFunc(l.Entries, func(e Entry) bool { return e.Called() == called })
	if i < 0 && called != "" {
		i = slices.IndexFunc(l.Entries, func(e Entry) bool { return e.Pack != "" && e.Called() == called[:1]+e.Pack+":"+called[1:] })
	}
	if i < 0 {
		return Entry{}, false
	}
	return l.Entries[i], true
}

// Only returns the entries that pass a test.
func (l Library) Only(test func(Entry) bool) []Entry {
	return slices.DeleteFunc(slices.Clone(l.Entries), func(e Entry) bool { return !test(e) })
}
