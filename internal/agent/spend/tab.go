package spend

import (
	"cmp"

	"reeve/internal/agent/session"
	"reeve/internal/platform/store"
)

// A Tab is all that some sessions and tasks have used. Deleting them takes nothing from it.
type Tab struct {
	session.Usage
	// Known is the part of the cost that had a price.
	Known float64
}

// TabOf adds up the receipts of sessions, and of all the sessions of tasks.
func TabOf(r store.Reader, sessions, tasks []string) (tab Tab, err error) {
	tab.Usage = session.NoUsage()
	add := func(f Filter) {
		s, errTotal := Total(r, f)
		tab.Usage = tab.And(session.Usage{
			Calls: s.Calls, InputTokens: s.InputTokens, OutputTokens: s.OutputTokens, CachedTokens: s.CachedTokens, Estimated: s.EstimatedCalls > 0, CostUSD: s.CostUSD,
		})
		tab.Known, err = tab.Known+s.KnownCostUSD, cmp.Or(err, errTotal)
	}
	for _, id := range sessions {
		add(Filter{Session: id})
	}
	for _, id := range tasks {
		add(Filter{Task: id})
	}
	return tab, err
}
