package review

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"reeve/internal/platform/hint"
	"reeve/internal/platform/store"
)

// The bounds of a walkthrough.
const (
	maxSteps     = 40
	maxTitle     = 200 // bytes
	maxStepLines = 300 // that one step shows
)

// A Step is one stop of a walkthrough.
type Step struct {
	Title       string `json:"title" doc:"what this step is about, in one line"`
	Explanation string `json:"explanation" doc:"what these lines do, and why"`
	File        string `json:"file" doc:"a file of the diff, from the repository's root"`
	Line        int    `json:"line,omitempty" doc:"the first line; none for the whole file"`
	EndLine     int    `json:"end_line,omitempty" doc:"the last line, if there are several"`
	Side        Side   `json:"side,omitempty" doc:"new (the default), or old for lines that were deleted"`
}

// A Walkthrough takes a reader through a change, in the order that explains it best. It is
// an event of its task's stream, and the latest counts.
type Walkthrough struct {
	From  string `json:"from"`
	To    string `json:"to"`
	Steps []Step `json:"steps"`
	By    string `json:"by"`
}

func (Walkthrough) EventType() string { return "task.walkthrough" }

// A Tour is a walkthrough with each step's lines of the diff that it was written for.
type Tour struct {
	Task string `json:"task"`
	Span
	// Stale is set if the task's files have changed since.
	Stale bool   `json:"stale"`
	By    string `json:"by"`
	Stops []Stop `json:"steps"`
}

// A Stop is a step and its lines.
type Stop struct {
	Step
	// Hunks have the headers of the whole hunks that their lines are from.
	Hunks     []Hunk `json:"hunks"`
	Truncated bool   `json:"truncated,omitempty"`
}

// Check returns a walkthrough of the change, or says what is wrong with its steps.
func (c *Change) Check(ctx context.Context, steps []Step, by string) (Walkthrough, error) {
	w := Walkthrough{From: c.From, To: c.To, Steps: steps, By: by}
	if len(steps) == 0 || len(steps) > maxSteps {
		return w, hint.Invalidf("a walkthrough has from 1 to %d steps", maxSteps)
	}
	for i := range steps {
		s := &steps[i]
		s.Title, s.Explanation, s.EndLine = strings.TrimSpace(s.Title), strings.TrimSpace(s.Explanation), cmp.Or(s.EndLine, s.Line)
		err := s.check()
		if err == nil {
			_, err = c.stop(ctx, c.Span, s)
		}
		if err != nil {
			return w, fmt.Errorf("step %d: %w", i+1, err)
		}
	}
	return w, nil
}

func (s *Step) check() error {
	switch {
	case s.Title == "" || len(s.Title) > maxTitle || strings.Contains(s.Title, "\n"):
		return hint.Invalidf("its title must be one line, of at most %d bytes", maxTitle)
	case s.Explanation == "":
		return hint.Invalidf("it has no explanation")
	case s.Line < 0 || s.EndLine < s.Line || s.Line == 0 && s.EndLine > 0:
		return hint.Invalidf("%d to %d is no range of lines", s.Line, s.EndLine)
	}
	return checkText(s.Explanation)
}

// stop completes a step, and finds its lines.
func (c *Change) stop(ctx context.Context, span Span, s *Step) (Stop, error) {
	p := Place{File: s.File, Side: s.Side}
	f, err := c.file(ctx, span, &p)
	if s.File, s.Side = p.File, p.Side; err != nil {
		return Stop{}, err
	}
	stop := Stop{Step: *s, Truncated: f.Truncated}
	hunks := f.Hunks
	if s.Line > 0 {
		if hunks = f.clip(s.Side, s.Line, s.EndLine); len(hunks) == 0 && !f.Truncated {
			return stop, f.lacks(s.Side, s.Line, s.EndLine)
		}
	}
	room := maxStepLines
	for _, h := range hunks {
		stop.Truncated = stop.Truncated || len(h.Lines) > room
		if h.Lines = h.Lines[:min(len(h.Lines), room)]; room > 0 {
			stop.Hunks, room = append(stop.Hunks, h), room-len(h.Lines)
		}
	}
	return stop, nil
}

// Tour returns the task's latest walkthrough.
func (c *Change) Tour(ctx context.Context) (Tour, error) {
	w, seq, err := store.Last[Walkthrough](c.reader, c.task.ID)
	if err == nil && seq == 0 {
		err = hint.With(hint.NotFound.Refusef("%s has no walkthrough", c.task.ID), "Have one written: reeve walkthrough request %s", c.task.ID)
	}
	t := Tour{Task: c.task.ID, Span: Span{From: w.From, To: w.To}, Stale: w.To != c.To, By: w.By, Stops: make([]Stop, len(w.Steps))}
	for i := 0; i < len(w.Steps) && err == nil; i++ {
		t.Stops[i], err = c.stop(ctx, t.Span, &w.Steps[i])
	}
	return t, err
}
