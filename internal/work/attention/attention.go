// Package attention keeps one list of what a person should look at: open asks,
// how each task stands, the latest result of each other session, budget warnings, and notices.
//
// The list changes in the transaction of the event that it tells of, so it is
// never behind the ledger, and it holds nothing that has been dealt with.
package attention

import (
	"math"
	"slices"
	"strings"
	"time"

	"reeve/internal/agent/session"
	"reeve/internal/platform/hint"
	"reeve/internal/platform/store"
	"reeve/internal/work/board"
)

// A Kind says why an item wants attention.
type Kind string

// The kinds.
const (
	Ask      Kind = "ask"
	Failure  Kind = "failure"
	Finished Kind = "finished"
	Budget   Kind = "budget"
)

// ParseKind reads a kind. The empty one stands for all.
func ParseKind(word string) (Kind, error) {
	kind := Kind(strings.ToLower(word))
	if !slices.Contains([]Kind{"", Ask, Failure, Finished, Budget}, kind) {
		return "", hint.With(hint.Invalidf("%.40q is no kind of item", word), "Give ask, failure, finished or budget.")
	}
	return kind, nil
}

// An Item is one thing to look at.
type Item struct {
	ID   string `json:"id"`
	Kind Kind   `json:"kind"`
	// Session is empty for a task's result, and State is then the task's.
	Session string      `json:"session"`
	Task    string      `json:"task,omitempty"`
	State   board.State `json:"state,omitempty"`
	// Title is the task's, or else the session's.
	Title   string `json:"title"`
	Summary string `json:"summary"`
	// Page is set for a notice, which has neither: the path of the web page that has more.
	Page string `json:"page,omitempty"`
	// Ask is the id to answer, and Outcome is that of the run.
	Ask     string          `json:"ask,omitempty"`
	Outcome session.Outcome `json:"outcome,omitempty"`
	Time    time.Time       `json:"time"`
	Read    bool            `json:"read"`
}

const (
	ofSession   = `FROM sessions s WHERE s.tenant = $1 AND s.id = attention.session`
	title       = `coalesce((SELECT title FROM tasks t WHERE t.tenant = $1 AND t.id = attention.task), (SELECT title ` + ofSession + `), subject)`
	whereShown  = `WHERE tenant = $1 AND (session IS NULL OR (SELECT shelf ` + ofSession + `) <> 'trash') `
	selectItems = `SELECT id, kind, coalesce(session, ''), task, state, ` + title + `, summary, ask, outcome, time, NOT unread, page FROM attention ` + whereShown
)

func scan(row store.Row) (i Item, err error) {
	var micros int64
	err = row.Scan(&i.ID, &i.Kind, &i.Session, &i.Task, &i.State, &i.Title, &i.Summary, &i.Ask, &i.Outcome, &micros, &i.Read, &i.Page)
	i.Time = store.Time(micros)
	return i, err
}

// List returns the items of a kind that come after a place, newest first.
func List(r store.Reader, kind Kind, onlyUnread bool, after store.Place, limit int) ([]Item, error) {
	if after.ID == "" {
		after.Rank = math.MaxInt64
	}
	query := selectItems
	if onlyUnread {
		query += `AND unread `
	}
	return store.All(r, scan, query+`AND $2 IN ('', kind) AND (time, id) < ($3, $4) ORDER BY time DESC, id DESC LIMIT $5`,
		kind, after.Rank, after.ID, limit)
}

// Counts are the numbers of unread items.
type Counts struct {
	Total    int `json:"total"`
	Ask      int `json:"ask"`
	Failure  int `json:"failure"`
	Finished int `json:"finished"`
	Budget   int `json:"budget"`
}

// Unread counts the unread items.
func Unread(r store.Reader) (Counts, error) {
	scan := func(row store.Row) (c Counts, err error) {
		err = row.Scan(&c.Total, &c.Ask, &c.Failure, &c.Finished, &c.Budget)
		return c, err
	}
	return store.One(r, scan, `SELECT COUNT(*), COUNT(*) FILTER (WHERE kind = $2), COUNT(*) FILTER (WHERE kind = $3),
		COUNT(*) FILTER (WHERE kind = $4), COUNT(*) FILTER (WHERE kind = $5) FROM attention `+whereShown+`AND unread`,
		Ask, Failure, Finished, Budget)
}

// Mark sets the read state of the item with this id, or the only one whose id begins so.
func Mark(tx *store.Tx, id string, read bool) error {
	item, err := store.ByPrefix(tx.Reader, "item", scan, selectItems, id)
	if err != nil {
		return hint.With(err, "It may have been settled or replaced. List the items with: reeve attention list")
	}
	return tx.Exec(`UPDATE attention SET unread = $3 WHERE tenant = $1 AND id = $2`, item.ID, !read)
}

// MarkAll sets the read state of every item of a kind.
func MarkAll(tx *store.Tx, kind Kind, read bool) error {
	return tx.Exec(`UPDATE attention SET unread = $3 `+whereShown+`AND $2 IN ('', kind) AND unread <> $3`, kind, !read)
}

// Fresh returns the items that a transaction has put on the list.
func Fresh(tx *store.Tx) ([]Item, error) {
	return store.All(tx.Reader, scan, selectItems+`AND time = $2`, tx.Now.UnixMicro())
}

// Now returns an item as it is by now, or the zero Item if it has been settled or replaced.
func (i Item) Now(r store.Reader) (Item, error) {
	return store.Optional(store.One(r, scan, selectItems+`AND time = $2 AND id = $3`, i.Time.UnixMicro(), i.ID))
}
