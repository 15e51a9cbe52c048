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

// A Session is a digest of one ledger.
type Session struct {
	ID        string `json:"id"`
	Workspace string `json:"workspace"`
	Title     string `json:"title"`
	// Dir is the folder that the person was in.
	Dir     string    `json:"dir"`
	Model   string    `json:"model"`
	Mode    string    `json:"mode"`
	Turns   int       `json:"turns"`
	Usage   Usage     `json:"usage"`
	Created time.Time `json:"created"`
	Updated time.Time `json:"updated"`
}

// Title makes a session's title from its first prompt.
func Title(prompt string) string {
	line, _, _ := strings.Cut(strings.TrimSpace(prompt), "\n")
	return text.Shorten(text.Line(line), maxTitle)
}

// Create adds a session.
func Create(tx *store.Tx, id string, c Created) error {
	err := tx.Exec(`INSERT INTO sessions (tenant, id, workspace, dir, title, agent, created, updated) VALUES ($1, $2, $3, $4, $5, $6, $7, $7)`,
		id, c.Workspace, c.Dir, c.Title, c.Agent, tx.Now.UnixMicro())
	if err != nil {
		return err
	}
	return tx.Append(id, c)
}

const selectSessions = `SELECT id, workspace, title, dir, model, mode, turns, created, updated,
	calls, input_tokens, output_tokens, cached_tokens, estimated, cost_usd FROM sessions WHERE tenant = $1 `

func scan(row store.Row) (s Session, err error) {
	var created, updated int64
	u := &s.Usage
	err = row.Scan(&s.ID, &s.Workspace, &s.Title, &s.Dir, &s.Model, &s.Mode, &s.Turns, &created, &updated,
		&u.Calls, &u.InputTokens, &u.OutputTokens, &u.CachedTokens, &u.Estimated, &u.CostUSD)
	s.Created, s.Updated = store.Time(created), store.Time(updated)
	return s, err
}

// Find returns the session with this id, or the only one whose id begins so.
func Find(r store.Reader, id string) (Session, error) {
	s, err := store.ByPrefix(r, "session", scan, selectSessions, id)
	return s, hint.With(err, "List them with: reeve session list")
}

// Latest returns the session last worked on from dir.
func Latest(r store.Reader, dir string) (Session, error) {
	s, err := store.Optional(store.One(r, scan, selectSessions+`AND dir = $2 ORDER BY updated DESC, id DESC LIMIT 1`, dir))
	if err == nil && s.ID == "" {
		err = hint.With(hint.Invalidf("no session was started in %s", dir),
			"Leave out --continue to start one, or name one from `reeve session list` with --session.")
	}
	return s, err
}

// List returns the sessions that come after a place, most recently used first.
func List(r store.Reader, after store.Place, limit int) ([]Session, error) {
	if after.ID == "" {
		after.Rank = math.MaxInt64
	}
	return store.All(r, scan, selectSessions+`AND (updated, id) < ($2, $3) ORDER BY updated DESC, id DESC LIMIT $4`,
		after.Rank, after.ID, limit)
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
