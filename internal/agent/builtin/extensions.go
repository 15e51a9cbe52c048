package builtin

import (
	"context"

	"reeve/internal/agent/session"
	"reeve/internal/agent/tool"
	"reeve/internal/platform/store"
)

// Extensions are what other features add to the agent. Each may be left unset.
type Extensions struct {
	tool.Extensions
	// Tell is called as each turn begins. The agent is given a note unless it is empty,
	// or the same as the last of its kind. The latest of each kind outlives compaction.
	Tell []func(context.Context, session.Input) (Noted, error)
	// Compacting is called before steps are summarised, perhaps beside the agent's work.
	Compacting []func(context.Context, Leaving) error
}

// Leaving is the part of a conversation that a summary is about to replace.
type Leaving struct {
	// Manual is set if a person asked for it, perhaps with a Focus.
	Manual bool
	Focus  string
	// Transcript is the steps as plain text.
	Transcript string
}

// tidings returns the notes of other features that the agent does not have yet.
func (t *turn) tidings(ctx context.Context) (notes []store.Payload, err error) {
	for _, tell := range t.Tell {
		note, err := tell(ctx, t.Input)
		if err != nil {
			return nil, err
		}
		if note.Standing = true; note.Text != "" && t.Masker.Mask(note.Text) != t.talk.standing[note.Kind].text {
			notes = append(notes, note)
		}
	}
	return notes, nil
}
