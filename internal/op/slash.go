package op

import (
	"context"
	"errors"
	"slices"

	"reeve/internal/agent/external"
	"reeve/internal/agent/session"
	"reeve/internal/guard/access"
	"reeve/internal/platform/store"
)

// A SlashCommand is what a message can begin with, after a slash.
type SlashCommand struct {
	Name        string `json:"name"`
	Description string `json:"description"`
	Source      string `json:"source" doc:"composer, for one that the app carries out itself; agent, for one that is sent as a message"`
}

// SlashInput names the session whose commands are wanted.
type SlashInput struct {
	Session string `json:"session,omitempty" arg:"[ID]" doc:"the session; with none, only the composer's are listed"`
	Paging
}

// ListSlashCommands lists the composer's commands, and those that a session's agent has announced.
func ListSlashCommands() Op[SlashInput, Page[SlashCommand]] {
	return define((*Node).listSlashCommands, Spec{
		Name: "session commands", Summary: "List the /commands that a message can begin with", Route: "GET /v1/slash-commands", Scope: access.Read,
	})
}

func (n *Node) listSlashCommands(ctx context.Context, in SlashInput) (Page[SlashCommand], error) {
	all := []SlashCommand{
		{"agent", "Change the agent", "composer"}, {"model", "Change the model", "composer"}, {"mode", "Change the mode", "composer"},
		{"stop", "Stop the turn under way", "composer"}, {"fork", "Go on in a copy of this conversation", "composer"},
	}
	announced, err := agentCommands(n.Store.Read(ctx), in.Session)
	if err != nil {
		return Page[SlashCommand]{}, err
	}
	for _, c := range announced {
		if c.Name != "" && !slices.ContainsFunc(all, func(had SlashCommand) bool { return had.Name == c.Name }) {
			all = append(all, SlashCommand{c.Name, c.Description, "agent"})
		}
	}
	return pageOf(in.Paging, all, func(c SlashCommand) string { return c.Name })
}

func agentCommands(r store.Reader, sessionID string) ([]external.Command, error) {
	if sessionID == "" {
		return nil, nil
	}
	s, err := session.Find(r, sessionID)
	if err != nil {
		return nil, err
	}
	offered, seq, errOffered := store.Last[external.Offered](r, s.ID)
	_, pinned, err := store.Last[Pinned](r, s.ID)
	if seq < pinned {
		offered.Commands = nil // They are an earlier agent's.
	}
	return offered.Commands, errors.Join(errOffered, err)
}
