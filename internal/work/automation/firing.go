package automation

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"reeve/internal/agent/spend"
	"reeve/internal/platform/hint"
	"reeve/internal/platform/store"
	"reeve/internal/platform/text"
)

const (
	// MaxDepth bounds a chain of firings.
	MaxDepth = 3
	// maxQueued bounds the firings of one automation that wait.
	maxQueued = 1000
	// maxStarts is how often a firing is tried that fails for no fault of its definition.
	maxStarts = 5
	// keptFor is how long the history has what can't come again.
	keptFor = 90 * 24 * time.Hour
	// maxKept bounds, in bytes, the data of a firing that has no more use for it.
	maxKept = 4 << 10
)

// A State says how a firing stands.
type State string

// The states.
const (
	Queued    State = "queued"
	Running   State = "running"
	Succeeded State = "succeeded"
	Failed    State = "failed"
	Skipped   State = "skipped"
	Cancelled State = "cancelled"
)

// A Firing is one occasion, and what came of it. Its JSON is a stored format.
type Firing struct {
	ID         string `json:"id"`
	Automation string `json:"automation"`
	Number     int64  `json:"number"`
	Occasion
	State  State  `json:"state"`
	Reason string `json:"reason,omitempty"`
	Made
	// Failure is the one that it triages.
	Failure string  `json:"failure,omitempty"`
	Cost    float64 `json:"cost_usd"`
	// Starts counts the tries at starting it, and Retry is when the next is.
	Starts  int       `json:"starts,omitempty"`
	Retry   time.Time `json:"retry,omitzero"`
	Created time.Time `json:"created"`
	Started time.Time `json:"started,omitzero"`
	Ended   time.Time `json:"ended,omitzero"`
}

// Made is what a firing has set going.
type Made struct {
	Task    string `json:"task,omitempty"`
	Session string `json:"session,omitempty"`
	// Message is set if the session is a person's, and not the firing's own.
	Message string `json:"message,omitempty"`
}

// Fired announces how a firing stands.
type Fired struct {
	Automation string `json:"automation"`
	Firing     string `json:"firing"`
	Summary    string `json:"summary"`
	State      State  `json:"state"`
	Reason     string `json:"reason,omitempty"`
	Task       string `json:"task,omitempty"`
}

func (Fired) EventType() string { return "automation.fired" }

const selectFirings = `SELECT data FROM firings WHERE tenant = $1 `

// FindFiring returns the one with this id, or the only one whose id begins so.
func FindFiring(r store.Reader, id string) (Firing, error) {
	f, err := store.ByPrefix(r, "firing", store.JSON[Firing], selectFirings, id)
	return f, hint.With(err, "List them with: reeve automation history NAME")
}

// History returns the firings before a number, or else the latest, newest first.
func (a Automation) History(r store.Reader, before int64, limit int) ([]Firing, error) {
	return store.All(r, store.JSON[Firing], selectFirings+`AND automation = $2 AND number < $3 ORDER BY number DESC LIMIT $4 + 0`, a.ID, cmp.Or(before, math.MaxInt64), limit)
}

// Firings returns those in a state, oldest first.
func (a Automation) Firings(r store.Reader, state State, limit int) ([]Firing, error) {
	return store.All(r, store.JSON[Firing], selectFirings+`AND automation = $2 AND state = $3 ORDER BY number LIMIT $4 + 0`, a.ID, state, limit)
}

// FiredFor returns the firing for an occasion's key, or the zero Firing.
func (a Automation) FiredFor(r store.Reader, key string) (Firing, error) {
	return store.Optional(store.One(r, store.JSON[Firing], selectFirings+`AND automation = $2 AND key = $3`, a.ID, key))
}

// A Tally is what an automation has used of a day.
type Tally struct {
	Runs int     `json:"runs"`
	Cost float64 `json:"cost_usd"`
}

// Today returns that of the day that a time is in.
func (a Automation) Today(r store.Reader, now time.Time) (Tally, error) {
	return store.One(r, func(row store.Row) (t Tally, err error) {
		err = row.Scan(&t.Runs, &t.Cost)
		return t, err
	}, `SELECT (SELECT count(*) FROM firings WHERE tenant = $1 AND automation = $2 AND day = $3),
		coalesce((SELECT cost FROM automation_costs WHERE tenant = $1 AND automation = $2 AND day = $3), 0)`, a.ID, spend.Day(now))
}

// spent says which of the day's caps has been reached, or is "".
func (a Automation) spent(r store.Reader, now time.Time) (string, error) {
	today, err := a.Today(r, now)
	switch p := a.InForce(); {
	case today.Runs >= p.DailyRuns:
		return fmt.Sprintf("it has had its %s for the day (daily_runs)", text.Count(p.DailyRuns, "firing")), err
	case today.Cost >= p.DailyCost, a.Spent == spend.Day(now):
		return fmt.Sprintf("it has spent its $%g for the day (daily_cost)", p.DailyCost), err
	}
	return "", err
}

func (f *Firing) announce(tx *store.Tx) error {
	f.Reason = text.Ends(tx.Mask(f.Reason), maxKept)
	return cmp.Or(f.save(tx), tx.Append(Stream, Fired{f.Automation, f.ID, f.Summary, f.State, f.Reason, f.Task}))
}

func (f Firing) save(tx *store.Tx) error {
	data, err := json.Marshal(f)
	if err != nil {
		return err
	}
	var day string
	if !f.Started.IsZero() {
		day = spend.Day(f.Started)
	}
	// An issue or a delivery may be seen again at any time, and a time, an event or a line of a log is not.
	var expires int64
	if kind, _, _ := strings.Cut(f.Key, " "); !f.Ended.IsZero() && f.Task == "" && slices.Contains([]string{"time", "missed", "event", "log", "hand"}, kind) {
		expires = f.Ended.Add(keptFor).UnixMicro()
	}
	return tx.Exec(`INSERT INTO firings (tenant, id, automation, key, number, state, day, expires, by_hand, data) VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10)
		ON CONFLICT (tenant, id) DO UPDATE SET state = $6, day = $7, expires = $8, by_hand = $9, data = $10`,
		f.ID, f.Automation, f.Key, f.Number, f.State, day, expires, f.ByHand, data)
}
