// Package failure tells which errors are the same, counts them, and keeps what has become
// of each. It holds their text only masked.
package failure

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"reeve/internal/platform/hint"
	"reeve/internal/platform/store"
	"reeve/internal/platform/text"
	"reeve/internal/work/service"
)

const (
	// Stream names the stream of failures' events.
	Stream = "failures"
	// maxText bounds, in bytes, what is kept of an error, and printLines how much of it tells it from others.
	maxText, printLines = 8 << 10, 12
)

// A State says what has become of a failure.
type State string

// The states.
const (
	New      State = "new"
	Triaging State = "triaging"
	Drafted  State = "drafted"
	Approved State = "approved"
	Ignored  State = "ignored"
)

// A Failure is all the errors with one fingerprint. Its JSON is a stored format.
type Failure struct {
	ID          string `json:"id"`
	Automation  string `json:"automation"`
	Fingerprint string `json:"fingerprint"`
	Title       string `json:"title"`
	// Text is that of the first.
	Text  string    `json:"text"`
	Count int       `json:"count"`
	First time.Time `json:"first"`
	Last  time.Time `json:"last"`
	State State     `json:"state"`
	// Firing is the last that was to have it triaged.
	Firing string `json:"firing,omitempty"`
	// Task triages it for a Place, whose Open issues it has been shown.
	Task          string `json:"task,omitempty"`
	service.Place `json:"place,omitzero"`
	Open          []string `json:"open,omitempty"`
	Draft         *Draft   `json:"draft,omitempty"`
	Ask           string   `json:"ask,omitempty"`
	Letter        string   `json:"letter,omitempty"`
}

// A Draft is an issue that waits to be filed, or a comment for one that is Existing.
type Draft struct {
	Title    string   `json:"title"`
	Body     string   `json:"body"`
	Existing string   `json:"existing,omitempty"`
	Labels   []string `json:"labels,omitempty"`
}

// Changed announces a new failure, a new state, and each count that has doubled.
type Changed struct {
	Failure string `json:"failure"`
	Title   string `json:"title"`
	State   State  `json:"state"`
	Count   int    `json:"count"`
}

func (Changed) EventType() string { return "failure.changed" }

// varying matches what differs between two errors of one cause: an address, an id, a time, any other number.
var varying = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?i)\b[\w.+-]+@[\w.-]+|\b[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}\b|\b[0-9a-f]{12,}\b|\w*\d\w*|` +
		`\b(mon|tue|wed|thu|fri|sat|sun|jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)\b`)
})

// Fingerprint is the same for errors that differ only in numbers, ids and white space.
func Fingerprint(words string) string {
	var lines []string
	for line := range strings.Lines(text.Ends(words, maxText)) {
		if line = text.Line(varying().ReplaceAllString(line, "0")); strings.TrimSpace(line) != "" {
			lines = append(lines, strings.TrimSpace(line))
		}
	}
	// Python's stacks begin with the framework, and end with the error.
	if strings.Contains(words, "Traceback (most recent") {
		slices.Reverse(lines)
	}
	lines = lines[:min(len(lines), printLines)]
	return fmt.Sprintf("%.8x", sha256.Sum256([]byte(strings.Join(lines, "\n"))))
}

const selectFailures = `SELECT data FROM failures WHERE tenant = $1 `

// Count notes one error that an automation has met.
func Count(tx *store.Tx, automation, words string) (Failure, error) {
	words = text.Ends(tx.Mask(text.Clean(words)), maxText)
	mark := Fingerprint(words)
	f, err := store.Optional(store.One(tx.Reader, store.JSON[Failure], selectFailures+`AND automation = $2 AND print = $3`, automation, mark))
	if err != nil {
		return f, err
	}
	if f.ID == "" {
		first, _, _ := strings.Cut(words, "\n")
		f = Failure{ID: store.NewID(), Automation: automation, Fingerprint: mark, Title: cmp.Or(text.Shorten(text.Line(first), 120), "An error with no text"), Text: words, First: tx.Now, State: New}
	}
	f.Count, f.Last = f.Count+1, tx.Now
	return f, f.save(tx, f.Count&(f.Count-1) == 0)
}

// Change alters a failure, if there is one with the id.
func Change(tx *store.Tx, id string, change func(*Failure) error) error {
	f, err := store.Optional(store.One(tx.Reader, store.JSON[Failure], selectFailures+`AND id = $2`, id))
	if err != nil || f.ID == "" {
		return err
	}
	was := f.State
	if err := change(&f); err != nil {
		return err
	}
	return f.save(tx, f.State != was)
}

func (f Failure) save(tx *store.Tx, isNews bool) error {
	data, err := json.Marshal(f)
	if err == nil {
		err = tx.Exec(`INSERT INTO failures (tenant, id, automation, print, last, data) VALUES ($1, $2, $3, $4, $5, $6)
			ON CONFLICT (tenant, id) DO UPDATE SET last = $5, data = $6`, f.ID, f.Automation, f.Fingerprint, f.Last.UnixMicro(), data)
	}
	if err != nil || !isNews {
		return err
	}
	return tx.Append(Stream, Changed{f.ID, f.Title, f.State, f.Count})
}

// Find returns the failure with this id, or the only one whose id begins so.
func Find(r store.Reader, id string) (Failure, error) {
	f, err := store.ByPrefix(r, "failure", store.JSON[Failure], selectFailures, id)
	return f, hint.With(err, "List them with: reeve failure list")
}

// List returns those after a place, the last seen first: of one automation, or of all.
func List(r store.Reader, automation string, after store.Place, limit int) ([]Failure, error) {
	return store.All(r, store.JSON[Failure], selectFailures+`AND $2 IN ('', automation) AND (last, id) < ($3, $4) ORDER BY last DESC, id DESC LIMIT $5 + 0`,
		automation, cmp.Or(after.Rank, math.MaxInt64), after.ID, limit)
}
