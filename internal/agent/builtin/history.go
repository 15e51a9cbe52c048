package builtin

import (
	"slices"

	"reeve/internal/platform/model"
	"reeve/internal/platform/text"
)

// A history is the messages that the model is sent, each beside its entry.
type history struct {
	messages []model.Message
	entries  []entry
	// summary stands for the steps that compaction has left out.
	summary string
	// report is the seq of the verifier's latest report.
	report int64
}

type entry struct {
	seq int64
	// pinned messages are never left out: what the person said, the criteria,
	// the instructions.
	pinned bool
}

func (h *history) add(e entry, m model.Message) {
	h.entries, h.messages = append(h.entries, e), append(h.messages, m)
}

// preface adds a message before those that opened the turn, none of which has
// been sent yet. A small model answers whatever it reads last.
func (h *history) preface(turn int64, e entry, m model.Message) {
	at := h.indexOf(turn)
	h.entries, h.messages = slices.Insert(h.entries, at, e), slices.Insert(h.messages, at, m)
}

func (h *history) unpin(seq int64) {
	if i := slices.IndexFunc(h.entries, func(e entry) bool { return e.seq == seq }); i >= 0 {
		h.entries[i].pinned = false
	}
}

// compacted returns the history as it is after a compaction.
func (h *history) compacted(k Compacted) history {
	after := history{summary: k.Summary, report: h.report}
	cut := h.indexOf(k.Before)
	for i, e := range h.entries[:cut] {
		if e.pinned {
			after.add(e, h.messages[i])
		}
	}
	if k.Summary != "" {
		after.add(entry{}, said(reeveMark+k.Summary))
	}
	for i := cut; i < len(h.entries); i++ {
		after.add(h.entries[i], clipped(h.messages[i], k.ClipResults))
	}
	return after
}

// indexOf returns the place of the first message from a seq on.
func (h *history) indexOf(seq int64) int {
	if i := slices.IndexFunc(h.entries, func(e entry) bool { return e.seq >= seq }); i >= 0 {
		return i
	}
	return len(h.entries)
}

func clipped(m model.Message, limit int) model.Message {
	if limit == 0 || len(m.Parts) == 0 || m.Parts[0].Result == nil {
		return m
	}
	result := *m.Parts[0].Result
	result.Text = text.Ends(result.Text, limit)
	if len(result.Images) > 0 {
		result.Text, result.Images = result.Text+"\n[image left out]", nil
	}
	m.Parts = []model.Part{{Kind: model.ResultPart, Result: &result}}
	return m
}
