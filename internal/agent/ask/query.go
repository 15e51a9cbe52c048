package ask

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"reeve/internal/platform/hint"
	"reeve/internal/platform/text"
)

// The bounds of what an agent asks at once. Texts are counted in bytes.
const (
	MaxQueries          = 4
	MinOptions          = 2
	MaxOptions          = 6
	maxQuery, maxOption = 2000, 200
)

// A Query is one question of an agent's.
type Query struct {
	Text    string   `json:"question" required:"true" doc:"what you need to know"`
	Options []string `json:"options,omitempty" doc:"two to six short answers to pick from; the person may give another"`
}

// CheckQueries refuses questions that can't be put to a person, and tidies the rest.
func CheckQueries(queries []Query) error {
	if len(queries) == 0 || len(queries) > MaxQueries {
		return hint.Invalidf("ask from 1 to %d questions at once, not %d", MaxQueries, len(queries))
	}
	for i := range queries {
		q := &queries[i]
		for j, option := range q.Options {
			q.Options[j] = strings.TrimSpace(text.Line(option))
		}
		switch q.Text = strings.TrimSpace(q.Text); {
		case q.Text == "" || len(q.Text) > maxQuery:
			return hint.Invalidf("question %d must have from 1 to %d bytes", i+1, maxQuery)
		case len(q.Options) < MinOptions || len(q.Options) > MaxOptions:
			return hint.Invalidf("question %d must have from %d to %d options", i+1, MinOptions, MaxOptions)
		case slices.ContainsFunc(q.Options, func(o string) bool { return o == "" || len(o) > maxOption }):
			return hint.Invalidf("each option of question %d must have from 1 to %d bytes", i+1, maxOption)
		}
	}
	return nil
}

// Reply words a person's answer for the agent. It takes an option's number or their own
// words for each question. It quotes no question, since what
// it returns counts as the person's word.
func (q Question) Reply(given []string) (string, error) {
	answers := slices.Clone(given)
	for i := range answers {
		answers[i] = strings.TrimSpace(answers[i])
	}
	if len(answers) != len(q.Queries) || slices.Contains(answers, "") {
		return "", hint.With(hint.Invalidf("the agent wants an answer to each of its questions, and has %d", len(q.Queries)),
			`Give an option's number or your own words for each, with semicolons between: "2; only on Linux".`)
	}
	for i, query := range q.Queries {
		if n, err := strconv.Atoi(answers[i]); err == nil && n >= 1 && n <= len(query.Options) && !slices.Contains(query.Options, answers[i]) {
			answers[i] = query.Options[n-1]
		}
		if len(answers) > 1 {
			answers[i] = fmt.Sprintf("%d. %s", i+1, answers[i])
		}
	}
	return strings.Join(answers, "\n"), nil
}

// Answers says what `reeve ask answer` takes for the question.
func (q Question) Answers() string {
	if q.Kind == Inquiry {
		return "ANSWER"
	}
	return "allow|deny"
}

// Split parts one typed line into an answer for each question, at its semicolons.
func (q Question) Split(typed string) []string { return strings.SplitN(typed, ";", len(q.Queries)) }
