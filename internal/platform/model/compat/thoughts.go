package compat

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"reeve/internal/platform/model"
)

// A thinking part's Replay names the field that it came in and goes back in, or
// else is a list of OpenRouter's reasoning_details.
const (
	inReasoningContent = "reasoning_content"
	inReasoning        = "reasoning"
)

// A detail is one of OpenRouter's reasoning_details, or a fragment of one.
type detail map[string]any

// thoughts gathers an answer's thinking into one block.
type thoughts struct {
	draft   *model.Draft
	block   *model.Block
	details []detail
	// text is the text of the last detail so far.
	text strings.Builder
}

func (t *thoughts) add(d *delta) {
	// A server that fills several fields puts the same words in each.
	words := cmp.Or(d.ReasoningContent, d.Reasoning)
	if words == "" && len(d.ReasoningDetails) == 0 {
		return
	}
	if t.block == nil {
		t.block = t.draft.Open(model.ThinkingPart)
		t.block.Replay = inReasoning
	}
	if d.ReasoningContent != "" {
		t.block.Replay = inReasoningContent
	}
	t.block.Write(words)
	for _, fragment := range d.ReasoningDetails {
		if more := t.addDetail(fragment); words == "" {
			t.block.Write(more)
		}
	}
}

// addDetail joins the fragments of a detail, since a signature holds only for
// the whole. It returns the fragment's words.
func (t *thoughts) addDetail(fragment detail) string {
	kind, _ := fragment["type"].(string)
	field := strings.TrimPrefix(kind, "reasoning.")
	words, _ := fragment[field].(string)
	if field != "text" && field != "summary" {
		t.details = append(t.details, fragment)
		return ""
	}
	if n := len(t.details); n == 0 || !t.details[n-1].continuedBy(fragment) {
		t.details = append(t.details, detail{})
		t.text.Reset()
	}
	whole := t.details[len(t.details)-1]
	for key, value := range fragment {
		if value != nil && value != "" {
			whole[key] = value
		}
	}
	t.text.WriteString(words)
	whole[field] = t.text.String()
	return words
}

func (d detail) continuedBy(next detail) bool {
	index, _ := d["index"].(float64)
	nextIndex, _ := next["index"].(float64)
	kind, _ := next["type"].(string)
	return d["type"] == kind && index == nextIndex && d["signature"] == nil
}

// unsigned reports whether d is text that its maker would reject, for want of a signature.
func (d detail) unsigned() bool {
	return d["type"] == "reasoning.text" && d["signature"] == nil && (d["format"] == "anthropic-claude-v1" || d["format"] == "google-gemini-v1")
}

func (t *thoughts) seal() error {
	if len(t.details) == 0 {
		return nil
	}
	details, err := json.Marshal(slices.DeleteFunc(t.details, detail.unsigned))
	t.block.Replay = string(details)
	return err
}
