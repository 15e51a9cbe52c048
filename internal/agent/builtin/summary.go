package builtin

import (
	"cmp"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"strings"

	"reeve/internal/agent/session"
	"reeve/internal/platform/model"
	"reeve/internal/platform/text"
)

//go:embed summary.md
var summaryPrompt string

// The bounds of a summary, in tokens.
const (
	minSummary, maxSummary = 250, 4000
	// maxPiece is how much a model with an unknown window is first given to read, and
	// minPiece the least that is worth trying.
	minPiece, maxPiece = 250, 100_000
)

// A summariser writes one summary, beside the agent's work.
type summariser struct {
	model Model
	meter session.Meter
	focus string
	limit int

	cancel context.CancelFunc
	done   chan error
}

// beginSummary has the steps before the recent ones summarised, unless that is under way,
// done, or not worth a call.
func (t *turn) beginSummary(ctx context.Context, why Leaving) {
	room := t.room()
	before := t.talk.recent(room / 2)
	worthless := t.talk.tokensFrom(0)-t.talk.tokensFrom(before) < worthCompacting || room/4 < minSummary && !why.Manual
	if t.summariser != nil || t.talk.draft.Before > 0 || worthless {
		return
	}
	s := &summariser{
		model: cmp.Or(t.Summariser, t.Model), meter: t.host.Aside("summary"), focus: why.Focus,
		limit: min(max(room/4, minSummary), maxSummary), done: make(chan error, 1),
	}
	earlier := t.talk.summary + section("Then", t.talk.steps)
	why.Transcript = t.talk.transcript(before)
	ctx, s.cancel = context.WithCancel(ctx)
	t.summariser = s
	go func() {
		draft := Summarised{Before: before}
		var err error
		for i := 0; i < len(t.Compacting) && err == nil; i++ {
			err = t.Compacting[i](ctx, why)
		}
		if err == nil {
			draft.Summary, err = s.write(ctx, earlier, why.Transcript)
		}
		if err != nil {
			draft.Failure = text.Shorten(text.Line(err.Error()), 300)
		}
		if ctx.Err() != nil {
			s.done <- nil
			return
		}
		s.done <- s.meter.Runner.Record(ctx, draft)
	}()
}

// endSummary waits for a summary that is under way: to its end if it is wanted.
func (t *turn) endSummary(ctx context.Context, wanted bool) error {
	s := t.summariser
	if s == nil {
		return nil
	}
	defer s.cancel()
	if t.summariser = nil; !wanted {
		s.cancel()
	}
	return cmp.Or(<-s.done, ctx.Err(), t.catchUp(ctx))
}

// write reads the steps in as many pieces as the model's window calls for. Each
// answer is the notes that the next piece begins with.
func (s *summariser) write(ctx context.Context, notes, steps string) (string, error) {
	piece := maxPiece
	if window := s.model.Window(); window > 0 {
		s.limit = min(s.limit, window/5)
		piece = (window - 2*s.limit) * 2 / 3
	}
	for steps != "" {
		part := text.Head(steps, piece*bytesPerToken)
		next, err := s.ask(ctx, notes, part)
		if errors.Is(err, model.ErrContextTooLong) && len(part) >= 2*minPiece*bytesPerToken {
			piece = len(part) / bytesPerToken / 2
			continue
		} else if err != nil {
			return "", err
		}
		notes, steps = next, steps[len(part):]
	}
	return notes, nil
}

func (s *summariser) ask(ctx context.Context, notes, steps string) (string, error) {
	question := section("The notes so far", text.Ends(notes, 2*s.limit*bytesPerToken)) + section("The steps", steps) +
		section("The person wants the notes to dwell on", s.focus) + fmt.Sprintf("\nWrite the notes, in at most %d words.", s.limit/2)
	response, err := s.model.Complete(ctx, model.Request{System: summaryPrompt, Messages: []model.Message{said(question)}, MaxCost: s.meter.Allowance()}, s.meter)
	if err == nil {
		err = s.meter.Charge(ctx, response.Receipt)
	}
	answer := strings.TrimSpace(response.Message.Text())
	if err == nil && (answer == "" || response.Stop == model.StopRefusal) {
		err = errors.New("the model wrote no summary")
	}
	return text.Ends(answer, s.limit*bytesPerToken), err
}
