package memory

import (
	"context"
	"encoding/json"
	"strings"

	"reeve/internal/platform/hint"
	"reeve/internal/platform/text"
)

// A Thinker puts one question to a model, and pays for that.
type Thinker func(ctx context.Context, system, question string) (string, error)

// ask sends a case as JSON, in which no text can pass for another part, and reads the
// object in the answer.
func ask[T any](ctx context.Context, think Thinker, system string, about any) (answer T, err error) {
	question, err := json.Marshal(about)
	if err != nil {
		return answer, err
	}
	said, err := think(ctx, system, string(question))
	if err != nil {
		return answer, err
	}
	if err := json.NewDecoder(strings.NewReader(said[max(strings.Index(said, "{"), 0):])).Decode(&answer); err != nil {
		return answer, hint.With(hint.Unavailable.Refusef("the model did not answer in the form that was asked for: %s", text.Shorten(text.Line(said), 100)),
			"Try again, or choose a stronger model.")
	}
	return answer, nil
}
