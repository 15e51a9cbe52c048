// Package search finds sessions by their titles, and by what people and agents
// said in them. The index changes in the transaction that appends each event, holds
// nothing that the ledger does not, and can be made again from it.
package search

import (
	"strings"

	"reeve/internal/agent/session"
	"reeve/internal/platform/store"
	"reeve/internal/platform/text"
)

// MaxPassage is how many bytes of one message are searched.
const MaxPassage = 32 << 10

// A Kind says what a passage is.
type Kind string

// The kinds.
const (
	Title      Kind = "title"
	FromPerson Kind = "person"
	FromAgent  Kind = "agent"
)

// A passage is the text that one event adds to the index.
type passage struct {
	session string
	seq     int64
	kind    Kind
	body    string
}

// A Hit is the latest passage of a session that holds every word of a query.
type Hit struct {
	Session string `json:"-"`
	// Rank orders hits: a later passage has a higher one.
	Rank    int64  `json:"-"`
	Seq     int64  `json:"seq" doc:"the event that has the words"`
	In      Kind   `json:"in" doc:"title, person or agent"`
	Snippet string `json:"snippet"`
}

// passages makes a handler that hands over each event's passage, if it has one.
func passages(handle func(passage) error) store.Handler {
	found := func(e store.Event, kind Kind, words string) error {
		if words = strings.TrimSpace(words); words == "" {
			return nil
		}
		return handle(passage{e.Stream, e.Seq, kind, Segment(text.Clean(text.Head(words, MaxPassage)))})
	}
	return store.Each(
		store.Try(func(e store.Event, c session.Created) error { return found(e, Title, c.Title) }),
		store.Try(func(e store.Event, c session.Changed) error { return found(e, Title, c.Title) }),
		store.Try(func(e store.Event, m session.AssistantMessage) error { return found(e, FromAgent, m.Text()) }),
		store.Try(func(e store.Event, m session.UserMessage) error {
			if m.Source != session.FromPerson {
				return nil
			}
			return found(e, FromPerson, m.Text)
		}),
	)
}

// Fold is the store.Fold that keeps the index.
func Fold(tx *store.Tx, e store.Event) error {
	return passages(func(p passage) error {
		if p.kind == Title {
			if _, err := remove(tx, p.session, Title, 1); err != nil {
				return err
			}
		}
		return insert(tx, p)
	})(e)
}

// Forget takes up to limit of a session's passages out, and returns how many.
func Forget(tx *store.Tx, sessionID string, limit int) (int, error) {
	return remove(tx, sessionID, "", limit)
}

// Stale reports whether the index has more or less of a session than its ledger.
func Stale(r store.Reader, sessionID string) (bool, error) {
	before, err := r.Head(sessionID)
	if err != nil {
		return false, err
	}
	have, err := indexedBytes(r, sessionID)
	if err != nil {
		return false, err
	}
	var title, said int
	after, err := r.Replay(sessionID, 0, passages(func(p passage) error {
		if p.kind == Title {
			title = len(p.body)
		} else {
			said += len(p.body)
		}
		return nil
	}))
	// Of a session that has moved on meanwhile, nothing can be told.
	return after <= before && have != title+said, err
}

// Reindex makes a session's part of the index anew.
func Reindex(tx *store.Tx, sessionID string) error {
	const page = 1000
	for removed := page; removed == page; {
		var err error
		if removed, err = Forget(tx, sessionID, page); err != nil {
			return err
		}
	}
	_, err := tx.Replay(sessionID, 0, func(e store.Event) error { return Fold(tx, e) })
	return err
}
