package tui

import (
	"strings"
	"unicode"

	"reeve/internal/agent/session"
	"reeve/internal/platform/model"
	"reeve/internal/platform/text"
	"reeve/internal/surface/tui/paint"
)

// Of thinking, and of an answer that has a piece missing, the last maxLoose bytes are kept.
const maxLoose = 4 << 10

// A draft is the answer that is being written. Its lines are printed as they are
// finished, but only for as long as no piece of it was missed.
type draft struct {
	stream paint.Stream
	// said is all that the stream was given, and loose what came after a gap.
	said  strings.Builder
	loose string
	// thought is the start of the thinking, and thinking its end.
	thought, thinking string
	thoughtShown      bool
}

// add returns the lines that a piece finishes.
func (d *draft) add(p paint.Painter, piece session.Delta) []string {
	switch {
	case piece.Kind == model.ThinkingPart:
		d.thought, d.thinking = text.Head(d.thought+piece.Text, maxLoose), text.Tail(d.thinking+piece.Text, maxLoose)
	case piece.At != d.said.Len():
		d.loose = text.Tail(d.loose+piece.Text, maxLoose)
	default:
		d.said.WriteString(piece.Text)
		return d.stream.Add(p, piece.Text)
	}
	return nil
}

func (d *draft) pending(p paint.Painter) []string {
	if d.loose != "" {
		return p.Hang("", "… "+strings.TrimSpace(paint.Clean(d.loose)))
	}
	return d.stream.Pending(p)
}

// rest returns what a finished answer has beyond the draft, if it begins as that does, white space aside.
func (d *draft) rest(whole string) (_ string, ok bool) {
	said := d.said.String()
	if rest, ok := strings.CutPrefix(whole, said); ok {
		return rest, true
	}
	for _, word := range strings.Fields(said) {
		if whole, ok = strings.CutPrefix(strings.TrimLeftFunc(whole, unicode.IsSpace), word); !ok {
			return "", false
		}
	}
	return whole, true
}
