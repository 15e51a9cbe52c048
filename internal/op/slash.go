package op

import (
	"context"
	"errors"
	"slices"
	"strings"

	"reeve/internal/agent/external"
	"reeve/internal/agent/session"
	"reeve/internal/agent/skill"
	"reeve/internal/guard/access"
	"reeve/internal/platform/store"
)

// A SlashCommand is what a message can begin with, after a slash.
type SlashCommand struct {
	Name        string `json:"name"`
	Description string `json:"description"`
	Source      string `json:"source" doc:"composer, for one that the app carries out itself; skill or command, for one that Reeve writes out; agent, for one that is sent as it is"`
	Hint        string `json:"argument_hint,omitempty"`
}

// SlashInput names the session whose commands are wanted.
type SlashInput struct {
	Session string `json:"session,omitempty" arg:"[ID]" doc:"the session; with none, those of a workspace or folder"`
	Within
	Paging
}

// ListSlashCommands lists the composer's commands, the workspace's skills and commands, and those that a session's agent has announced.
func ListSlashCommands() Op[SlashInput, Page[SlashCommand]] {
	return define((*Node).listSlashCommands, Spec{
		Name: "session commands", Summary: "List the /commands that a message can begin with", Route: "GET /v1/slash-commands", Scope: access.Read,
	})
}

func (n *Node) listSlashCommands(ctx context.Context, in SlashInput) (Page[SlashCommand], error) {
	var all []SlashCommand
	add := func(c SlashCommand) {
		if c.Name != "" && !slices.ContainsFunc(all, func(had SlashCommand) bool { return had.Name == c.Name }) {
			all = append(all, c)
		}
	}
	for _, c := range [][2]string{
		{"agent", "Change the agent"}, {"model", "Change the model"}, {"mode", "Change the mode"},
		{"stop", "Stop the turn under way"}, {"fork", "Go on in a copy of this conversation"},
		{"compact", "Summarise the older steps, with a focus if you give one"}, {"context", "Show a recap, and what fills the context"},
		{"btw", "Ask a side question, which the agent never sees"}, {"plan", "Have the agent plan before it changes anything"},
	} {
		add(SlashCommand{Name: c[0], Description: c[1], Source: "composer"})
	}
	var announced []external.Command
	if r := n.Store.Read(ctx); in.Session != "" {
		s, err := session.Find(r, in.Session)
		if err == nil {
			announced, err = agentCommands(r, s)
		}
		if in.Within = (Within{Dir: s.Dir}); err != nil {
			return Page[SlashCommand]{}, err
		}
	}
	// With its settings broken or its folder gone, a session can still be stopped.
	library, _ := n.libraryWithin(ctx, in.Within)
	for _, e := range library.Only(skill.Entry.IsCommand) {
		add(SlashCommand{e.Name, e.Description, string(e.Kind), e.Hint})
	}
	for _, c := range n.mcpCommands(ctx, in.Within) {
		add(c)
	}
	for _, c := range announced {
		add(SlashCommand{Name: c.Name, Description: c.Description, Source: "agent"})
	}
	return pageOf(in.Paging, all, func(c SlashCommand) string { return c.Name })
}

func agentCommands(r store.Reader, s session.Session) ([]external.Command, error) {
	offered, seq, errOffered := store.Last[external.Offered](r, s.ID)
	_, pinned, err := store.Last[Pinned](r, s.ID)
	if seq < pinned {
		offered.Commands = nil // They are an earlier agent's.
	}
	return offered.Commands, errors.Join(errOffered, err)
}

// mcpCommands lists the prompts of the servers whose listings are known.
func (n *Node) mcpCommands(ctx context.Context, in Within) (commands []SlashCommand) {
	m, err := n.mcpSite(ctx, in)
	if err != nil {
		return nil
	}
	for _, s := range m.settings.MCP() {
		if listing := m.options.Listings.Of(s); listing != nil && !s.Disabled {
			for _, p := range listing.Prompts {
				commands = append(commands, SlashCommand{s.Name + ":" + p.Name, p.Description, "command", strings.Join(p.Arguments, " ")})
			}
		}
	}
	return commands
}
