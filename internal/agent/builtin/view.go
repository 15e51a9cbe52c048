package builtin

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"reeve/internal/platform/model"
	"reeve/internal/platform/store"
	"reeve/internal/platform/text"
)

// The parts of a Breakdown, beside the results of each tool.
const (
	requests  = "messages to the agent"
	notes     = "Reeve's notes"
	summaries = "summary of earlier steps"
	answers   = "the agent's words and calls"
)

// maxLargest is how many single messages a Breakdown names.
const maxLargest = 5

// A View is a conversation as a model is sent it, for one who does not run it.
type View struct{ talk conversation }

// Follow returns the handler that reads a ledger into the view.
func (v *View) Follow() store.Handler {
	// A picture counts the same whatever it holds.
	return v.talk.follow(func(string) ([]byte, error) { return nil, nil }, nil)
}

// A Share is part of a context.
type Share struct {
	What   string `json:"what"`
	Tokens int    `json:"tokens" doc:"estimated from its size"`
	// Pinned is set for what compaction never leaves out.
	Pinned bool  `json:"pinned,omitempty"`
	Seq    int64 `json:"seq,omitempty" doc:"the event, if it is a single one"`
}

// A Breakdown says what fills a context, the largest first.
type Breakdown struct {
	Parts   []Share `json:"parts"`
	Largest []Share `json:"largest" doc:"the largest single messages"`
}

// Breakdown sums the messages by their kind.
func (v *View) Breakdown() Breakdown {
	c := &v.talk
	b := Breakdown{Parts: []Share{
		{What: "system prompt and instructions", Tokens: model.EstimateTokens(model.Request{System: c.system}), Pinned: true},
		{What: "descriptions of tools", Tokens: c.toolTokens, Pinned: true},
	}}
	for i, e := range c.entries {
		at := slices.IndexFunc(b.Parts, func(s Share) bool { return s.What == e.what && s.Pinned == e.pinned })
		if at < 0 {
			at, b.Parts = len(b.Parts), append(b.Parts, Share{What: e.what, Pinned: e.pinned})
		}
		b.Parts[at].Tokens += c.tokensAt(i)
		b.Largest = append(b.Largest, Share{text.Shorten(text.Line(tell(c.messages[i], 400)), 70), c.tokensAt(i), e.pinned, e.seq})
	}
	larger := func(a, b Share) int { return cmp.Compare(b.Tokens, a.Tokens) }
	slices.SortStableFunc(b.Parts, larger)
	slices.SortStableFunc(b.Largest, larger)
	b.Largest = b.Largest[:min(len(b.Largest), maxLargest)]
	return b
}

// Transcript tells the conversation in about limit bytes: its start and any summary, and its end.
func (v *View) Transcript(limit int) string {
	var start, steps strings.Builder
	for i, m := range v.talk.messages {
		if e := v.talk.entries[i]; e.what == summaries || e.pinned && steps.Len() == 0 {
			start.WriteString(tell(m, math.MaxInt))
		} else {
			steps.WriteString(tell(m, maxTold))
		}
	}
	opening := text.Ends(start.String(), limit/2)
	if rest := limit - len(opening); steps.Len() > rest {
		return opening + "[…]\n" + lastLines(steps.String(), rest)
	}
	return opening + steps.String()
}
