// Package session keeps conversations and runs their turns. A session is a
// ledger of events and an inbox of input not yet taken.
//
// One process at a time runs a session. Whatever it does is in the ledger before
// anyone is told of it, and an effect is recorded before it starts, so that
// after a crash the session goes on and nothing is done twice.
package session

import (
	"fmt"
	"math"
	"strings"
	"time"

	"reeve/internal/platform/hint"
	"reeve/internal/platform/store"
	"reeve/internal/platform/text"
)

const maxTitle = 72

// A Shelf says whether a session is in use.
type Shelf string

// The shelves.
const (
	Active Shelf = "active"
	// Archive is out of the way until the next message.
	Archive Shelf = "archive"
	// Trash does not run, and is deleted in time.
	Trash Shelf = "trash"
)

// A Session is a digest of one ledger.
type Session struct {
	ID        string `json:"id"`
	Workspace string `json:"workspace"`
	// Task is the one that it works for, if any.
	Task string `json:"task,omitempty"`
	// Parent is the session that it is a subagent or a side question of, if any.
	Parent string `json:"parent,omitempty"`
	Title  string `json:"title"`
	// Dir is the folder that the person was in.
	Dir   string `json:"dir"`
	Agent string `json:"agent"`
	Model string `json:"model"`
	Mode  string `json:"mode"`
	Shelf Shelf  `json:"shelf"`
	Turns int    `json:"turns"`
	Usage Usage  `json:"usage"`
	// Revision counts the edits of its title, shelf and options.
	Revision int64     `json:"revision"`
	Created  time.Time `json:"created"`
	Updated  time.Time `json:"updated"`
	// Due is from when a worker is to run it. It is zero if none is.
	Due time.Time `json:"-"`
}

// Title makes a session's title from its first prompt.
func Title(prompt string) string {
	line, _, _ := strings.Cut(strings.TrimSpace(prompt), "\n")
	return text.Shorten(text.Line(line), maxTitle)
}

// Create adds a session. It is listed from its first message on.
func Create(tx *store.Tx, id string, c Created) error {
	err := tx.Exec(`INSERT INTO sessions (tenant, id, workspace, dir, title, agent, used, created, updated, task, parent)
		VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $8, $9, $10)`,
		id, c.Workspace, c.Dir, tx.Mask(c.Title), c.Agent, c.ForkedFrom != "", tx.Now.UnixMicro(), c.Task, c.Parent)
	if err != nil {
		return err
	}
	return tx.Append(id, c)
}

// Change sets what c gives. If a person asked for it, that is a new revision.
func Change(tx *store.Tx, id string, c Changed) error {
	err := tx.Exec(`UPDATE sessions SET updated = $3, title = coalesce(nullif($4, ''), title), shelf = coalesce(nullif($5, ''), shelf),
		agent = coalesce(nullif($6, ''), agent), model = coalesce(nullif($7, ''), model), mode = coalesce(nullif($8, ''), mode),
		revision = revision + CASE WHEN $9 = '' THEN 0 ELSE 1 END WHERE tenant = $1 AND id = $2`,
		id, tx.Now.UnixMicro(), tx.Mask(c.Title), c.Shelf, c.Agent, tx.Mask(c.Model), c.Mode, c.By)
	if err != nil {
		return err
	}
	return tx.Append(id, c)
}

// SetDue says from when a worker is to run a session. The zero time is never.
func SetDue(tx *store.Tx, id string, due time.Time) error {
	return tx.Exec(`UPDATE sessions SET due = $3 WHERE tenant = $1 AND id = $2`, id, max(due.UnixMicro(), 0))
}

// Due returns the ids of the sessions that are due by a time, the longest first. A
// task's sessions are left out, since the task runs them.
func Due(r store.Reader, by time.Time, limit int) ([]string, error) {
	return store.All(r, store.Column[string], `SELECT id FROM sessions WHERE tenant = $1 AND due > 0 AND due <= $2 AND task = '' ORDER BY due LIMIT $3 + 0`,
		by.UnixMicro(), limit)
}

const selectSessions = `SELECT id, workspace, task, parent, title, dir, agent, model, mode, shelf, turns, revision, created, updated, due,
	calls, input_tokens, output_tokens, cached_tokens, estimated, cost_usd FROM sessions WHERE tenant = $1 `

func scan(row store.Row) (s Session, err error) {
	var created, updated, due int64
	u := &s.Usage
	err = row.Scan(&s.ID, &s.Workspace, &s.Task, &s.Parent, &s.Title, &s.Dir, &s.Agent, &s.Model, &s.Mode, &s.Shelf, &s.Turns, &s.Revision, &created, &updated, &due,
		&u.Calls, &u.InputTokens, &u.OutputTokens, &u.CachedTokens, &u.Estimated, &u.CostUSD)
	if s.Created, s.Updated = store.Time(created), store.Time(updated); due > 0 {
		s.Due = store.Time(due)
	}
	return s, err
}

// Find returns the session with this id, or the only one whose id begins so.
func Find(r store.Reader, id string) (Session, error) {
	s, err := store.ByPrefix(r, "session", scan, selectSessions, id)
	return s, hint.With(err, "List them with: reeve session list")
}

// Latest returns the session last worked on from dir.
func Latest(r store.Reader, dir string) (Session, error) {
	s, err := store.Optional(store.One(r, scan, selectSessions+`AND dir = $2 AND task = '' AND parent = '' AND shelf <> $3 ORDER BY updated DESC, id DESC LIMIT 1`, dir, Trash))
	if err == nil && s.ID == "" {
		err = hint.With(hint.Invalidf("no session was started in %s", dir),
			"Leave out --continue to start one, or name one from `reeve session list` with --session.")
	}
	return s, err
}

// A Filter picks the sessions of a shelf.
type Filter struct {
	Shelf Shelf
	// Workspace is empty for all.
	Workspace string
	// NoTasks leaves out those that work for a task.
	NoTasks bool
	// Children takes in those that have a parent.
	Children bool
}

// List returns the sessions that come after a place, most recently used first.
func List(r store.Reader, f Filter, after store.Place, limit int) ([]Session, error) {
	if after.ID == "" {
		after.Rank = math.MaxInt64
	}
	rest := `AND used AND shelf = $2 AND (updated, id) < ($3, $4) ORDER BY updated DESC, id DESC LIMIT $5 + 0`
	if f.NoTasks {
		rest = `AND task = '' ` + rest
	}
	if !f.Children {
		rest = `AND parent = '' ` + rest
	}
	if f.Workspace == "" {
		return store.All(r, scan, selectSessions+rest, f.Shelf, after.Rank, after.ID, limit)
	}
	return store.All(r, scan, selectSessions+`AND workspace = $6 `+rest, f.Shelf, after.Rank, after.ID, limit, f.Workspace)
}

// OfTask returns a task's sessions, oldest first.
func OfTask(r store.Reader, task string) ([]Session, error) {
	return store.All(r, scan, selectSessions+`AND task = $2 AND task <> '' ORDER BY created, id`, task)
}

// Children returns those of a session that come after a place, oldest first.
func Children(r store.Reader, parent string, after store.Place, limit int) ([]Session, error) {
	return store.All(r, scan, selectSessions+`AND parent = $2 AND parent <> '' AND (created, id) > ($3, $4) ORDER BY created, id LIMIT $5 + 0`,
		parent, after.Rank, after.ID, limit)
}

// digest keeps a session's row in step with events appended in tx.
func digest(tx *store.Tx, id string) store.Handler {
	update := func(set string, args ...any) error {
		query := fmt.Sprintf(`UPDATE sessions SET updated = $3, %s WHERE tenant = $1 AND id = $2`, set)
		return tx.Exec(query, append([]any{id, tx.Now.UnixMicro()}, args...)...)
	}
	return store.Each(
		store.Try(func(_ store.Event, t TurnStarted) error {
			return update(`turns = $4, model = $5, mode = $6`, t.Turn, t.Model, t.Mode)
		}),
		store.Try(func(_ store.Event, c ModelCalled) error {
			u := NoUsage().Plus(c.Receipt)
			return update(`calls = calls + $4, input_tokens = input_tokens + $5, output_tokens = output_tokens + $6,
				cached_tokens = cached_tokens + $7, estimated = estimated OR $8, cost_usd = cost_usd + $9`,
				u.Calls, u.InputTokens, u.OutputTokens, u.CachedTokens, u.Estimated, u.CostUSD)
		}),
	)
}

// CountDue counts those that a worker has, or is to take, apart from a task.
func CountDue(r store.Reader, now time.Time) (int, error) {
	return store.One(r, store.Column[int], `SELECT count(*) FROM sessions WHERE tenant = $1 AND due > 0 AND due <= $2 AND task = ''`, now.UnixMicro())
}
