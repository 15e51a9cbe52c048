package builtin

import (
	"context"
	"time"

	"reeve/internal/agent/session"
	"reeve/internal/agent/tool"
	"reeve/internal/platform/store"
)

// Extensions are what other features add to the agent. Each may be left unset, but for the Bell.
type Extensions struct {
	tool.Extensions
	// Tell is called as each turn begins. The agent is given a note unless it is empty,
	// or the same as the last of its kind. The latest of each kind outlives compaction.
	Tell []func(context.Context, session.Input) (Noted, error)
	// Compacting is called before steps are summarised, perhaps beside the agent's work.
	Compacting []func(context.Context, Leaving) error
	// Backgrounds ring the tools' Bell when they have news.
	Backgrounds []Background
}

// Leaving is the part of a conversation that a summary is about to replace.
type Leaving struct {
	// Manual is set if a person asked for it, perhaps with a Focus.
	Manual bool
	Focus  string
	// Transcript is the steps as plain text.
	Transcript string
}

// today is a note, since in the system prompt it would spoil the provider's cache.
func today(context.Context, session.Input) (Noted, error) {
	return Noted{Kind: DateNote, Text: "Today is " + time.Now().Format(time.DateOnly) + "."}, nil
}

// tidings returns the standing notes that the agent does not have yet.
func (t *turn) tidings(ctx context.Context) (fresh []store.Payload, err error) {
	for _, tell := range append([]func(context.Context, session.Input) (Noted, error){today}, t.Tell...) {
		note, err := tell(ctx, t.Input)
		if err != nil {
			return nil, err
		}
		if note.Standing = true; note.Text != "" && t.Masker.Mask(note.Text) != t.talk.standing[note.Kind].text {
			fresh = append(fresh, note)
		}
	}
	return fresh, nil
}
