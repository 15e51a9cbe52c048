package builtin

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"reeve/internal/platform/model"
	"reeve/internal/platform/text"
)

const (
	// maxUnpruned is the size in bytes of a result that is not worth pruning.
	maxUnpruned = 400
	// maxTold is how many bytes of one message a transcript holds.
	maxTold = 3000
)

// A history is the messages that the model is sent, each beside its entry.
type history struct {
	messages []model.Message
	entries  []entry
	// summary and then steps stand for what compaction has left out.
	summary, steps string
	// shortened is set once anything has been.
	shortened bool
}

type entry struct {
	seq int64
	// pinned messages are never left out: what the person said, the criteria,
	// the instructions, the plan.
	pinned bool
	// what names its part of a Breakdown.
	what string
}

func (h *history) add(e entry, m model.Message) {
	h.entries, h.messages = append(h.entries, e), append(h.messages, m)
}

// preface adds a message before those that opened the turn, none of which has
// been sent yet. A small model answers whatever it reads last.
func (h *history) preface(opening int64, e entry, m model.Message) {
	at := slices.IndexFunc(h.entries, func(e entry) bool { return e.seq >= opening && e.what != notes })
	if at < 0 {
		at = len(h.entries)
	}
	h.entries, h.messages = slices.Insert(h.entries, at, e), slices.Insert(h.messages, at, m)
}

func (h *history) unpin(seq int64) {
	if i := slices.IndexFunc(h.entries, func(e entry) bool { return e.seq == seq }); i >= 0 {
		h.entries[i].pinned = false
	}
}

// indexOf returns the place of the first message from a seq on.
func (h *history) indexOf(seq int64) int {
	if i := slices.IndexFunc(h.entries, func(e entry) bool { return e.seq >= seq }); i >= 0 {
		return i
	}
	return len(h.entries)
}

func (h *history) tokensAt(i int) int {
	return model.EstimateTokens(model.Request{Messages: h.messages[i : i+1]})
}

// tokensFrom estimates the messages from a seq on that are not pinned.
func (h *history) tokensFrom(seq int64) (size int) {
	for i := h.indexOf(seq); i < len(h.entries); i++ {
		if !h.entries[i].pinned {
			size += h.tokensAt(i)
		}
	}
	return size
}

// recent returns the seq at which the latest steps that fit in so many tokens begin. The
// last step counts, whatever its size.
func (h *history) recent(tokens int) int64 {
	from := int64(math.MaxInt64)
	for i, e := range slices.Backward(h.entries) {
		if !e.pinned {
			tokens -= h.tokensAt(i)
		}
		if h.messages[i].Role != model.Assistant {
			continue
		}
		if tokens < 0 && from != math.MaxInt64 {
			break
		}
		from = e.seq
	}
	if from == math.MaxInt64 {
		return 1
	}
	return from
}

// pruned returns the history with a pointer in place of each long result before a seq.
func (h *history) pruned(before int64) history {
	after := *h
	after.messages, after.shortened = slices.Clone(h.messages), true
	for i, m := range h.messages[:h.indexOf(before)] {
		if r := resultOf(m); r != nil && (len(r.Text) > maxUnpruned || len(r.Images) > 0) {
			after.messages[i] = withText(*r, fmt.Sprintf("%s\n[Pruned. For all of it: recall event %d]", text.Shorten(text.Line(text.Head(r.Text, 200)), 80), h.entries[i].seq))
		}
	}
	return after
}

// compacted returns the history as it is after a compaction.
func (h *history) compacted(k Compacted) history {
	if k.Before == 0 {
		return *h
	}
	after := history{summary: k.Summary, steps: k.Steps, shortened: true}
	cut := h.indexOf(k.Before)
	for i, e := range h.entries {
		if i < cut && e.pinned {
			after.add(e, h.messages[i])
		}
	}
	after.add(entry{what: summaries}, said(reeveMark+k.Text()))
	for i := cut; i < len(h.entries); i++ {
		m := h.messages[i]
		if r := resultOf(m); r != nil && k.ClipResults > 0 && (len(r.Text) > k.ClipResults || len(r.Images) > 0) {
			m = withText(*r, fmt.Sprintf("%s\n[Cut. For all of it: recall event %d]", text.Ends(r.Text, k.ClipResults), h.entries[i].seq))
		}
		if h.entries[i].what != summaries {
			after.add(h.entries[i], m)
		}
	}
	return after
}

// transcript tells the messages before a seq as plain text, without any summary.
func (h *history) transcript(before int64) string {
	var b strings.Builder
	for i, m := range h.messages[:h.indexOf(before)] {
		if h.entries[i].what != summaries {
			b.WriteString(tell(m, maxTold))
		}
	}
	return b.String()
}

// tell returns a message as plain text, with at most limit bytes of each part.
func tell(m model.Message, limit int) string {
	var b strings.Builder
	for _, p := range m.Parts {
		switch p.Kind {
		case model.TextPart:
			fmt.Fprintf(&b, "[%s] %s\n", m.Role, text.Ends(p.Text, limit))
		case model.CallPart:
			fmt.Fprintf(&b, "[call] %s %s\n", p.Call.Name, text.Ends(string(p.Call.Arguments), limit))
		case model.ResultPart:
			fmt.Fprintf(&b, "[result] %s\n", text.Ends(p.Result.Text, limit))
		default:
		}
	}
	return b.String()
}

func resultOf(m model.Message) *model.Result {
	if len(m.Parts) == 0 {
		return nil
	}
	return m.Parts[0].Result
}

// withText returns a result's message with other words, and no pictures.
func withText(r model.Result, words string) model.Message {
	r.Text, r.Images = words, nil
	return model.Message{Role: model.User, Parts: []model.Part{{Kind: model.ResultPart, Result: &r}}}
}
