package attention

import (
	"cmp"
	"fmt"
	"strings"

	"reeve/internal/agent/ask"
	"reeve/internal/agent/session"
	"reeve/internal/agent/spend"
	"reeve/internal/platform/store"
	"reeve/internal/platform/text"
	"reeve/internal/work/verify"
)

// maxSummary is the length, in bytes, of the longest summary.
const maxSummary = 300

// Fold is the store.Fold that keeps the items. Each has a slot, which holds one:
// an ask's own, a session's for its result, or a budget's for its latest warning.
func Fold(tx *store.Tx, e store.Event) error {
	return store.Each(
		store.Try(func(_ store.Event, o ask.Opened) error {
			return put(tx, e, "ask "+o.Ask, Item{Kind: Ask, Ask: o.Ask, Summary: o.Tool + " " + o.Summary})
		}),
		store.Try(func(_ store.Event, s ask.Settled) error {
			return tx.Exec(`DELETE FROM attention WHERE tenant = $1 AND slot = $2`, "ask "+s.Ask)
		}),
		store.Try(func(_ store.Event, r verify.RunEnded) error {
			if item := result(r); item.Kind != "" {
				return put(tx, e, "result "+e.Stream, item)
			}
			return nil
		}),
		store.Try(func(_ store.Event, w spend.Warning) error {
			return put(tx, e, fmt.Sprintf("budget %s %s", w.Budget, w.Owner), Item{Kind: Budget, Summary: w.Summary()})
		}),
	)(e)
}

// result returns the item for a run's end. One that only paused has no kind.
func result(r verify.RunEnded) Item {
	switch {
	case r.Resumable(), r.Outcome == session.Interrupted:
		return Item{}
	case r.Outcome != session.Verified && r.Outcome != session.Completed:
		return Item{Kind: Failure, Outcome: r.Outcome, Summary: r.Reason}
	case r.Branch != "":
		return Item{Kind: Finished, Outcome: r.Outcome, Summary: fmt.Sprintf("On branch %s. %s", r.Branch, r.Answer)}
	}
	return Item{Kind: Finished, Outcome: r.Outcome, Summary: cmp.Or(r.Answer, "It gave no answer.")}
}

// put fills a slot. The item has an id of its own, so that marking the one before
// it as read can't hide it.
func put(tx *store.Tx, e store.Event, slot string, i Item) error {
	summary := text.Shorten(strings.TrimSpace(text.Line(text.Head(i.Summary, 4*maxSummary))), maxSummary)
	return tx.Exec(`INSERT INTO attention (tenant, slot, id, kind, session, ask, outcome, summary, time) VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9)
		ON CONFLICT (tenant, slot) DO UPDATE SET id = $3, kind = $4, session = $5, outcome = $7, summary = $8, time = $9, unread = TRUE`,
		slot, store.NewID(), i.Kind, e.Stream, i.Ask, i.Outcome, summary, e.Time.UnixMicro())
}
