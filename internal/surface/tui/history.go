package tui

import (
	"slices"

	"reeve/internal/op"
	"reeve/internal/platform/text"
	"reeve/internal/surface/tui/edit"
)

// maxHistory is how many entries are kept.
const maxHistory = 2000

// A history is what was typed before, the latest first. Its messages come from the
// ledgers, where secrets are masked; the app writes no file of its own.
type history struct {
	entries []string
	// back counts the steps that were taken into it, from unsent.
	back   int
	unsent string
}

func (h *history) remember(entry string) {
	h.entries = first(slices.Insert(slices.DeleteFunc(h.entries, func(had string) bool { return had == entry }), 0, entry), maxHistory)
	h.back = 0
}

// recall puts an earlier or a later entry in a text, and in the end what was being typed.
func (h *history) recall(t *edit.Text, by int) {
	if h.back+by < 0 || h.back+by > len(h.entries) {
		return
	}
	if h.back == 0 {
		h.unsent = t.Expanded()
	}
	if h.back += by; h.back == 0 {
		t.Set(h.unsent)
	} else {
		t.Set(h.entries[h.back-1])
	}
}

func (a *app) loadHistory() {
	// Without it there is only less to recall.
	a.inTurn(func() func() step {
		return attempt(a, op.ListHistory(), op.HistoryInput{Within: a.within}, func(past op.History, _ error) {
			h := &a.composer.history
			own := slices.Clone(h.entries)
			h.entries = append(h.entries, slices.DeleteFunc(past.Items, func(entry string) bool { return slices.Contains(own, entry) })...)
		})
	})
}

func (a *app) searchHistory() {
	c := &a.composer
	p := a.pick("Search what you have typed", "Nothing matches.")
	for _, entry := range c.entries {
		p.all = append(p.all, choice{label: text.Head(entry, 1000), act: func() {
			if unsent := c.Expanded(); unsent != "" {
				c.remember(unsent)
			}
			c.Set(entry)
		}})
	}
	p.filter()
}
