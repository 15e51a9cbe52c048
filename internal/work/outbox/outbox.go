// Package outbox holds all that Reeve does to the outside: comments, pushes, pull
// requests and chat messages. Each is a letter, recorded in the transaction that causes
// it. One that may have arrived is looked up before it is sent again, and where that
// can't be done it is never sent again unasked.
package outbox

import (
	"cmp"
	"encoding/json"
	"math"
	"slices"
	"strings"
	"time"

	"reeve/internal/platform/hint"
	"reeve/internal/platform/store"
	"reeve/internal/platform/text"
	"reeve/internal/work/attention"
)

// Stream names the stream of the outbox's events.
const Stream = "outbox"

// A State says how a letter stands.
type State string

// The states.
const (
	Pending State = "pending"
	Sent    State = "sent"
	Failed  State = "failed"
	Unknown State = "unknown" // it may have arrived, and its service can't say
	Dropped State = "dropped"
)

// ParseState reads a state. The empty one stands for all.
func ParseState(word string) (State, error) {
	state := State(strings.ToLower(word))
	if !slices.Contains([]State{"", Pending, Sent, Failed, Unknown, Dropped}, state) {
		return "", hint.With(hint.Invalidf("%.40q is no state of a letter", word), "Give pending, sent, failed, unknown or dropped.")
	}
	return state, nil
}

// A Letter is one thing to do at another service.
type Letter struct {
	ID     string `json:"id"`
	Number int64  `json:"number"`
	// Key names what it is for. There is only ever one letter with a key.
	Key string `json:"key"`
	// Lane is what it is about. The letters of one go in order.
	Lane string `json:"lane"`
	// Courier names who can send it, and Content is for them to read.
	Courier string          `json:"courier"`
	Content json.RawMessage `json:"content"`
	Summary string          `json:"summary"`
	Task    string          `json:"task,omitempty"`

	State    State   `json:"state"`
	Attempts int     `json:"attempts"`
	Receipt  Receipt `json:"receipt,omitzero"`
	Error    string  `json:"error,omitempty"`
	// InDoubt is set from before an attempt until it is known to have come to nothing.
	InDoubt bool `json:"in_doubt,omitempty"`
	// Lapsed is set if it was dropped because its cause has gone. If that comes back, so does the letter.
	Lapsed bool `json:"lapsed,omitempty"`
	// Settles is from when a look-up that finds nothing is believed.
	Settles time.Time `json:"settles,omitzero"`
	// Due is when it is next tried.
	Due     time.Time `json:"due,omitzero"`
	Created time.Time `json:"created"`
	Updated time.Time `json:"updated"`
}

// A Receipt is what the service calls the thing that a letter has made.
type Receipt struct {
	ID  string `json:"id,omitempty"`
	URL string `json:"url,omitempty"`
}

// Mark is for a courier to put in what it posts, so that it can find that again.
func (l Letter) Mark() string { return MarkPrefix + l.ID }

// MarkPrefix begins every Mark.
const MarkPrefix = "reeve:"

// Changed announces how a letter stands.
type Changed struct {
	Letter   string  `json:"letter"`
	Key      string  `json:"key"`
	Summary  string  `json:"summary"`
	Task     string  `json:"task,omitempty"`
	State    State   `json:"state"`
	Attempts int     `json:"attempts"`
	Receipt  Receipt `json:"receipt,omitzero"`
	Error    string  `json:"error,omitempty"`
}

func (Changed) EventType() string { return "outbox.changed" }

// Put records a letter with this content, masked, or returns the one that has its key.
func Put(tx *store.Tx, l Letter, content any) (Letter, error) {
	if earlier, err := ByKey(tx.Reader, l.Key); earlier.Lapsed {
		return Retry(tx, earlier.ID)
	} else if err != nil || earlier.ID != "" {
		return earlier, err
	}
	data, errContent := json.Marshal(content)
	last, err := store.One(tx.Reader, store.Column[int64], `SELECT coalesce(max(number), 0) FROM outbox WHERE tenant = $1`)
	if err := cmp.Or(errContent, err); err != nil {
		return l, err
	}
	l.ID, l.Number, l.Content, l.State, l.Due, l.Created = store.NewID(), last+1, tx.MaskJSON(data), Pending, tx.Now, tx.Now
	l.Summary = text.Shorten(text.Line(tx.Mask(l.Summary)), 200)
	return l, l.announce(tx)
}

// Retry has a letter tried now. One that may have arrived is looked up first, if it can be.
func Retry(tx *store.Tx, id string) (Letter, error) {
	l, err := Find(tx.Reader, id)
	if err != nil || l.State == Sent {
		return l, cmp.Or(err, hint.Conflict.Refusef("letter %s has been sent", l.ID))
	}
	l.InDoubt = l.InDoubt && l.State != Unknown
	l.State, l.Attempts, l.Due, l.Lapsed = Pending, 0, tx.Now, false
	return l, l.announce(tx)
}

// Drop gives a letter up. An attempt that is under way may still arrive.
func Drop(tx *store.Tx, id string) (Letter, error) {
	l, err := Find(tx.Reader, id)
	if err != nil || l.State == Sent {
		return l, cmp.Or(err, hint.Conflict.Refusef("letter %s has been sent", l.ID))
	}
	l.State, l.Due, l.Lapsed = Dropped, time.Time{}, false
	return l, l.announce(tx)
}

// Lapse drops the letter with a key, if that waits or has failed, until it is Put again.
func Lapse(tx *store.Tx, key, why string) error {
	l, err := ByKey(tx.Reader, key)
	if err != nil || l.State != Pending && l.State != Failed {
		return err
	}
	l.State, l.Due, l.Lapsed, l.Error = Dropped, time.Time{}, true, why
	return l.announce(tx)
}

func (l *Letter) announce(tx *store.Tx) error {
	notice := attention.Notice{About: "letter " + l.ID, Title: l.Summary, Page: "/outbox", Quiet: l.Courier == ForPeople}
	switch l.Error = text.Head(tx.Mask(l.Error), 2000); l.State {
	case Failed:
		notice.Kind, notice.Text = attention.Failure, "Not sent: "+l.Error
	case Unknown:
		notice.Kind, notice.Text = attention.Failure, "Delivery unknown: "+l.Error
	}
	return cmp.Or(l.save(tx), tx.Append(Stream, Changed{l.ID, l.Key, l.Summary, l.Task, l.State, l.Attempts, l.Receipt, l.Error}), notice.Post(tx, Stream))
}

// ForPeople is the courier of chat messages. Their failures are not told by chat.
const ForPeople = "chat"

func (l *Letter) save(tx *store.Tx) error {
	l.Updated = tx.Now
	data, err := json.Marshal(l)
	if err != nil {
		return err
	}
	return tx.Exec(`INSERT INTO outbox (tenant, id, number, key, lane, task, state, due, updated, data) VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10)
		ON CONFLICT (tenant, id) DO UPDATE SET state = $7, due = $8, updated = $9, data = $10`,
		l.ID, l.Number, l.Key, l.Lane, l.Task, l.State, max(l.Due.UnixMicro(), 0), tx.Now.UnixMicro(), data)
}

const selectLetters = `SELECT data FROM outbox WHERE tenant = $1 `

// Find returns the letter with this id, or the only one whose id begins so.
func Find(r store.Reader, id string) (Letter, error) {
	l, err := store.ByPrefix(r, "letter", store.JSON[Letter], selectLetters, id)
	return l, hint.With(err, "List them with: reeve outbox list")
}

// ByKey returns the letter with a key, or the zero Letter.
func ByKey(r store.Reader, key string) (Letter, error) {
	return store.Optional(store.One(r, store.JSON[Letter], selectLetters+`AND key = $2`, key))
}

// List returns the letters before a number, or else the latest, newest first.
func List(r store.Reader, state State, task string, before int64, limit int) ([]Letter, error) {
	return store.All(r, store.JSON[Letter], selectLetters+`AND $2 IN ('', state) AND $3 IN ('', task) AND number < $4 ORDER BY number DESC LIMIT $5 + 0`,
		state, task, cmp.Or(before, math.MaxInt64), limit)
}
