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
	"reeve/internal/work/board"
	"reeve/internal/work/verify"
)

// maxSummary is the length, in bytes, of the longest summary.
const maxSummary = 300

// Fold is the store.Fold that keeps the items. Each has a slot, which holds one: an
// ask's own, a task's or a session's for its result, or a budget's for its latest warning.
func Fold(tx *store.Tx, e store.Event) error {
	return store.Each(
		store.Try(func(_ store.Event, o ask.Opened) error {
			if o.In != "" {
				return nil
			}
			item, err := about(tx, e.Stream, Item{Kind: Ask, Ask: o.Ask, Summary: o.Tool + " " + o.Summary})
			return cmp.Or(err, put(tx, "ask "+o.Ask, item))
		}),
		store.Try(func(_ store.Event, s ask.Settled) error { return vacate(tx, "ask "+s.Ask) }),
		store.Try(func(_ store.Event, r verify.RunEnded) error {
			// A task, a parent or a study answers for its sessions.
			s, err := session.Find(tx.Reader, e.Stream)
			item := result(r)
			if item.Session = s.ID; err != nil || item.Kind == "" || s.Task != "" || s.Parent != "" {
				return err
			}
			if created, _, err := store.Last[session.Created](tx.Reader, s.ID); err != nil || created.Study != "" {
				return err
			}
			// One that has been put away wants no attention. An automation does that with its script's.
			if s.Shelf != session.Active {
				return nil
			}
			return put(tx, resultSlot(e.Stream), item)
		}),
		store.Try(func(_ store.Event, n Notice) error { return n.put(tx) }),
		store.Try(func(store.Event, board.Changed) error { return followTask(tx, e.Stream) }),
		store.Try(func(store.Event, board.Review) error {
			return tx.Exec(`UPDATE attention SET unread = FALSE WHERE tenant = $1 AND slot = $2`, resultSlot(e.Stream))
		}),
		store.Try(func(_ store.Event, w spend.Warning) error {
			item, err := about(tx, e.Stream, Item{Kind: Budget, Summary: w.Summary()})
			return cmp.Or(err, put(tx, fmt.Sprintf("budget %s %s", w.Budget, w.Owner), item))
		}),
	)(e)
}

func resultSlot(stream string) string { return "result " + stream }

// about gives an item its session, and the task that that works for.
func about(tx *store.Tx, sessionID string, i Item) (_ Item, err error) {
	i.Session = sessionID
	i.Task, err = store.One(tx.Reader, store.Column[string], `SELECT task FROM sessions WHERE tenant = $1 AND id = $2`, sessionID)
	return i, err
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

func summarise(words string) string {
	return text.Shorten(strings.TrimSpace(text.Line(text.Head(words, 4*maxSummary))), maxSummary)
}

// put fills a slot. The item has an id of its own, so that marking the one before
// it as read can't hide it.
func put(tx *store.Tx, slot string, i Item) error {
	return tx.Exec(`INSERT INTO attention (tenant, slot, id, kind, session, task, state, ask, outcome, summary, time, unread, subject, page)
		VALUES ($1, $2, $3, $4, nullif($5, ''), $6, $7, $8, $9, $10, $11, $12, $13, $14)
		ON CONFLICT (tenant, slot) DO UPDATE SET id = $3, kind = $4, session = nullif($5, ''), task = $6, state = $7, outcome = $9, summary = $10, time = $11, unread = $12,
			subject = $13, page = $14`,
		slot, store.NewID(), i.Kind, i.Session, i.Task, i.State, i.Ask, i.Outcome, summarise(i.Summary), tx.Now.UnixMicro(), !i.Read, i.Title, i.Page)
}

func vacate(tx *store.Tx, slot string) error {
	return tx.Exec(`DELETE FROM attention WHERE tenant = $1 AND slot = $2`, slot)
}
