// Package study is what an evaluation and an optimisation share: many ordinary runs under one
// budget, whose progress is the events of one stream. Whoever works on a study folds that
// stream and does what is missing, so the code that runs it is the code that resumes it.
package study

import (
	"strings"
	"time"

	"reeve/internal/agent/session"
	"reeve/internal/agent/spend"
	"reeve/internal/platform/hint"
	"reeve/internal/platform/store"
	"reeve/internal/work/board"
)

// A Kind of study begins the id of each, which is also its stream and its lease.
type Kind string

// The kinds.
const (
	Evaluation   Kind = "eval"
	Optimisation Kind = "opt"
)

// NewID returns the id of a new study.
func (k Kind) NewID() string { return string(k) + "-" + store.NewID() }

// KindOf returns the kind of the study with an id.
func KindOf(id string) Kind {
	kind, _, _ := strings.Cut(id, "-")
	return Kind(kind)
}

// IsID reports whether a stream is a study's.
func IsID(stream string) bool {
	return strings.HasPrefix(stream, string(Evaluation)+"-") || strings.HasPrefix(stream, string(Optimisation)+"-")
}

// Command is the word of the kind's commands.
func (k Kind) Command() string {
	if k == Optimisation {
		return "optimize"
	}
	return string(k)
}

// Find returns the id of the only study whose id begins so, with or without its kind.
func (k Kind) Find(r store.Reader, typed string) (string, error) {
	prefix := string(k) + "-"
	if typed = strings.ToLower(strings.TrimSpace(typed)); typed != "" {
		typed = prefix + strings.TrimPrefix(typed, prefix)
	}
	id, err := store.ByPrefix(r, "the id", store.Column[string], `SELECT id FROM streams WHERE tenant = $1 `, typed)
	return id, hint.With(err, "List them with: reeve %s list", k.Command())
}

// List returns where the studies stand in their order, newest first, from after a place.
func (k Kind) List(r store.Reader, after store.Place, limit int) ([]store.Place, error) {
	scan := func(row store.Row) (p store.Place, err error) { return p, row.Scan(&p.Rank, &p.ID) }
	return store.All(r, scan, `SELECT e.time, s.id FROM streams s JOIN events e ON e.tenant = s.tenant AND e.stream = s.id AND e.seq = 1
		WHERE s.tenant = $1 AND s.id > $2 AND s.id < $3 AND ($5 = '' OR (e.time, s.id) < ($4, $5)) ORDER BY e.time DESC, s.id DESC LIMIT $6 + 0`,
		string(k)+"-", string(k)+".", after.Rank, after.ID, limit)
}

// Due lists, oldest first, those that are left to a server.
func Due(r store.Reader) ([]string, error) {
	return store.All(r, store.Column[string], `SELECT id FROM due_studies WHERE tenant = $1 ORDER BY since, id`)
}

// Fold is the store.Fold that keeps that list.
func Fold(tx *store.Tx, e store.Event) error {
	set := func(due bool) error {
		if !due {
			return tx.Exec(`DELETE FROM due_studies WHERE tenant = $1 AND id = $2`, e.Stream)
		}
		return tx.Exec(`INSERT INTO due_studies (tenant, id, since) VALUES ($1, $2, $3) ON CONFLICT DO NOTHING`, e.Stream, e.Time.UnixMicro())
	}
	return store.Each(
		store.Try(func(_ store.Event, q Requested) error { return set(q.Served) }),
		store.Try(func(store.Event, CancelRequested) error { return set(false) }),
		store.Try(func(_ store.Event, ended Ended) error {
			if ended.Outcome == session.Interrupted {
				return nil
			}
			return set(false)
		}),
	)(e)
}

// The events that all studies have. Their names and fields are a stored and public format.

// Created opens a study's stream.
type Created struct {
	Workspace string `json:"workspace"`
	// Dir is the folder that the person was in, whose settings hold for every run.
	Dir   string `json:"dir"`
	Title string `json:"title"`
}

// Requested asks for a study to be worked on, under caps that count all that it has used before.
type Requested struct {
	Caps session.Caps `json:"caps"`
	// Served is set if that is for a server to do, and no command.
	Served bool `json:"served,omitempty"`
}

// Began opens a spell of work by one process.
type Began struct{}

// Enlisted names a session that the study pays for, or a task.
type Enlisted struct {
	Session string `json:"session,omitempty"`
	Task    string `json:"task,omitempty"`
}

// CancelRequested asks whoever works on the study to stop.
type CancelRequested struct {
	By string `json:"by"`
}

// Ended closes a spell. Unless the study is Final, it can go on.
type Ended struct {
	Outcome session.Outcome `json:"outcome"`
	Reason  string          `json:"reason,omitempty"`
	Hint    string          `json:"hint,omitempty"`
	Final   bool            `json:"final,omitempty"`
}

func (Created) EventType() string         { return "study.created" }
func (Requested) EventType() string       { return "study.requested" }
func (Began) EventType() string           { return "study.began" }
func (Enlisted) EventType() string        { return "study.enlisted" }
func (CancelRequested) EventType() string { return "study.cancel_requested" }
func (Ended) EventType() string           { return "study.ended" }

// The statuses of a study that has not ended. One that has, has its outcome for a status.
const (
	Queued  = "queued"
	Running = "running"
)

// A Standing is how far any study has come.
type Standing struct {
	ID string `json:"id"`
	Created
	Status string `json:"status" doc:"queued, running, or the outcome: completed, unverified, failed, limit, aborted or interrupted"`
	Reason string `json:"reason,omitempty"`
	Hint   string `json:"hint,omitempty"`
	// Final is set if nothing is left to go on with.
	Final      bool          `json:"final"`
	Caps       session.Caps  `json:"caps"`
	Usage      session.Usage `json:"usage"`
	DurationMS int64         `json:"duration_ms"`
	Started    time.Time     `json:"started"`

	// Served is set while it is for a server to work on.
	Served bool `json:"-"`
	// Unended counts the latest spells that have no end: one under way, and those that died.
	Unended  int        `json:"-"`
	Enlisted []Enlisted `json:"-"`
}

// Read folds a study's stream, and hands each event to also. A study that has begun
// and not ended is Running, even if its process has died.
func Read(r store.Reader, id string, also store.Handler) (Standing, error) {
	s := Standing{ID: id, Usage: session.NoUsage()}
	var worked time.Duration
	var last time.Time // zero between spells
	_, err := r.Replay(id, 0, store.Each(
		store.Try(func(e store.Event, c Created) error { s.Created, s.Started = c, e.Time; return nil }),
		store.On(func(q Requested) {
			s.Caps, s.Served, s.Status, s.Reason, s.Hint, last = q.Caps, q.Served, Queued, "", "", time.Time{}
		}),
		store.Try(func(e store.Event, _ Began) error {
			s.Status, s.Unended, last = Running, s.Unended+1, e.Time
			return nil
		}),
		store.On(func(e Enlisted) { s.Enlisted = append(s.Enlisted, e) }),
		func(e store.Event) error {
			// A cancel may come long after the process has died.
			if e.Type == (CancelRequested{}).EventType() {
				s.Served, last = false, time.Time{}
			} else if !last.IsZero() {
				worked, last = worked+e.Time.Sub(last), e.Time
			}
			return nil
		},
		store.On(func(e Ended) {
			s.Status, s.Reason, s.Hint, s.Final, last = string(e.Outcome), e.Reason, e.Hint, e.Final, time.Time{}
			s.Served, s.Unended = s.Served && e.Outcome == session.Interrupted, 0
		}),
		also,
	))
	s.DurationMS = worked.Milliseconds()
	return s, err
}

// Tab adds up what sessions and tasks have used, those that agents added under them too.
func Tab(r store.Reader, all []Enlisted) (spend.Tab, error) {
	var sessions, tasks []string
	for _, e := range all {
		if e.Task == "" {
			sessions = append(sessions, e.Session)
			continue
		}
		t, err := board.Find(r, e.Task)
		if err != nil {
			return spend.Tab{}, err
		}
		tasks = append(tasks, t.Family()...)
	}
	return spend.TabOf(r, sessions, tasks)
}
