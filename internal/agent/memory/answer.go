package memory

import (
	"context"
	_ "embed"
	"encoding/json"
	"slices"
	"strings"

	"reeve/internal/platform/text"
)

//go:embed answer.md
var answerPrompt string

const (
	// Consulted is how many passages a question is answered from.
	Consulted = 8
	// Unknown is the answer where there is no other.
	Unknown = "I don't know: the knowledge base does not say."
	// leastQuote is the length, in bytes, of the shortest quote that shows anything.
	leastQuote    = 8
	maxStatements = 30
)

// A Statement is part of an answer.
type Statement struct {
	Text string `json:"text"`
	// Source is the lines that it quotes, and absent if it has no quote that was found.
	Source *Passage `json:"source,omitempty"`
}

// An Answer is a reply to a question about the knowledge base.
type Answer struct {
	Question   string      `json:"question"`
	Strict     bool        `json:"strict"`
	Statements []Statement `json:"statements" doc:"none if the answer is not known"`
	// Unfounded counts the statements whose quote is not in their passage, or that strictness drops.
	Unfounded int    `json:"unfounded"`
	Warning   string `json:"warning,omitempty"`
}

// EventType implements store.Payload.
func (Answer) EventType() string { return "knowledge.answered" }

// Caveat says how the answer falls short, or is "".
func (a Answer) Caveat() string {
	switch count := text.Count(a.Unfounded, "statement"); {
	case a.Unfounded == 0:
		return a.Warning
	case a.Strict:
		return strings.TrimSpace("Left out " + count + " that the documents do not bear out. " + a.Warning)
	default:
		return strings.TrimSpace("The documents do not have the words quoted for " + count + ". " + a.Warning)
	}
}

// Reply has a model answer from passages, and checks each citation against them.
func Reply(ctx context.Context, think Thinker, question string, strict bool, from Found[Passage]) (Answer, error) {
	a := Answer{Question: question, Strict: strict, Statements: []Statement{}, Warning: from.Warning}
	if strict && len(from.Matches) == 0 {
		return a, nil
	}
	var numbered []any
	for i, p := range from.Matches {
		numbered = append(numbered, map[string]any{"passage": i + 1, "file": p.File, "text": p.Text})
	}
	said, err := ask[struct {
		Statements []struct {
			Text, Quote string
			Passage     json.Number
		}
	}](ctx, think, answerPrompt, map[string]any{"passages": numbered, "question": question, "strict": strict})
	for _, s := range said.Statements[:min(len(said.Statements), maxStatements)] {
		statement := Statement{Text: text.Shorten(tidied(s.Text), MaxNote)}
		if n, _ := s.Passage.Int64(); n >= 1 && n <= int64(len(from.Matches)) {
			statement.Source = from.Matches[n-1].quoted(s.Quote)
		}
		if statement.Source == nil && (strict || s.Quote != "") {
			a.Unfounded++
		}
		if statement.Text != "" && (statement.Source != nil || !strict) {
			a.Statements = append(a.Statements, statement)
		}
	}
	return a, err
}

// quoted returns the lines that hold a quote, however it is spaced, or nil.
func (p Passage) quoted(quote string) *Passage {
	squeeze := func(s string) string { return strings.Join(strings.Fields(s), "") }
	lines := strings.Split(p.Text, "\n")
	var whole string
	ends := make([]int, len(lines))
	for i, line := range lines {
		whole += squeeze(line)
		ends[i] = len(whole)
	}
	quote = squeeze(quote)
	at := strings.Index(whole, quote)
	if at < 0 || len(quote) < min(leastQuote, len(whole)) || quote == "" {
		return nil
	}
	first, _ := slices.BinarySearch(ends, at+1)
	last, _ := slices.BinarySearch(ends, at+len(quote))
	return &Passage{p.File, p.Line + first, p.Line + last, strings.Join(lines[first:last+1], "\n")}
}
