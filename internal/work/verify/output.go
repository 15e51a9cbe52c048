package verify

import (
	"context"
	"encoding/json"
	"fmt"

	"reeve/internal/agent/session"
	"reeve/internal/platform/shape"
	"reeve/internal/platform/store"
	"reeve/internal/platform/text"
)

// maxMisshapen is how many answers in a row may miss their schema.
const maxMisshapen = 3

// OutputRefused says why the agent's answer is not the output that was asked for.
type OutputRefused struct {
	Reason string `json:"reason"`
}

func (OutputRefused) EventType() string { return "output.refused" }

func (p *prover) outputTerms() string {
	if p.Started.OutputSchema == "" {
		return ""
	}
	return "\nYour last answer must be one JSON value, which fits this JSON Schema:\n" + p.Started.OutputSchema + "\n"
}

// takeOutput reads the agent's answer by the run's schema. If that won't do, it tells the
// agent so, and reports that there is to be another turn.
func (p *prover) takeOutput(ctx context.Context) (again bool, err error) {
	if p.Started.OutputSchema == "" {
		return false, nil
	}
	output, wrong := p.readOutput(ctx)
	if p.output = output; wrong == nil || ctx.Err() != nil {
		return false, context.Cause(ctx)
	}
	refused := OutputRefused{text.Shorten(text.Clean(wrong.Error()), 4*maxReason)}
	if p.misshapen+1 >= maxMisshapen {
		return false, spent{&session.Halt{Outcome: session.Unverified, Reason: fmt.Sprintf("%d answers were not the output that was asked for; of the last: %s", maxMisshapen, refused.Reason)}}
	}
	return true, p.write(ctx, func(tx *store.Tx) error {
		if err := tx.Append(p.ID, refused); err != nil {
			return err
		}
		_, err := session.Post(tx, p.ID, session.UserMessage{
			Source: session.FromVerifier, Text: fmt.Sprintf("Your answer can't be used: %s.\nAnswer again, with the whole of the JSON and nothing else.", refused.Reason),
		})
		return err
	})
}

func (p *prover) readOutput(ctx context.Context) (json.RawMessage, error) {
	schema, err := shape.Parse(p.Started.OutputSchema)
	if err != nil {
		return nil, err
	}
	output, err := schema.Read(p.answer)
	if err == nil && p.aids.Vet != nil {
		err = p.aids.Vet(ctx, output)
	}
	if err != nil {
		return nil, err
	}
	return output, nil
}
