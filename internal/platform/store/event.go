package store

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"reeve/internal/platform/text"
)

// An Event is one entry of a stream. It is never changed once appended.
type Event struct {
	Stream string          `json:"session"`
	Seq    int64           `json:"seq"`
	Type   string          `json:"type"`
	Time   time.Time       `json:"time"`
	Data   json.RawMessage `json:"data"`
	// Blobs lists the blobs that Data names.
	Blobs []string `json:"blobs,omitempty"`
	Hash  string   `json:"hash"`
	// Actor is who caused it, if that is known.
	Actor string `json:"actor,omitempty"`
	// Position orders the events of all streams, as they were committed.
	Position int64 `json:"position"`
}

// A Payload is the typed content of an event. One that names blobs also has
// the method Blobs() []string, where an empty name stands for none.
type Payload interface {
	EventType() string
}

// A Fold keeps rows in step with the events, in the transaction that appends each.
type Fold func(*Tx, Event) error

// Append adds events to the end of a stream.
func (t *Tx) Append(stream string, payloads ...Payload) error {
	events := make([]Event, len(payloads))
	actor, _ := t.ctx.Value(actorKey{}).(string)
	for i, payload := range payloads {
		data, err := encode(payload)
		if err != nil {
			return fmt.Errorf("encode %s: %w", payload.EventType(), err)
		}
		events[i] = Event{Type: payload.EventType(), Time: t.Now, Data: t.maskPayload(data, payload), Blobs: blobsOf(payload), Actor: text.Line(actor)}
	}
	if err := t.Copy(stream, events); err != nil {
		return err
	}
	for _, e := range events {
		for _, fold := range t.folds {
			if err := fold(t, e); err != nil {
				return err
			}
		}
	}
	return nil
}

// Copy links events to the end of a stream, and fills in their places. It is for
// those that have happened before, so no fold sees them.
func (t *Tx) Copy(stream string, events []Event) error {
	last, err := t.head(stream)
	if err != nil {
		return err
	}
	// The row stays locked until the commit, so no position is passed by a later one.
	end, err := One(t.Reader, Column[int64], `INSERT INTO feeds (tenant, position) VALUES ($1, $2)
		ON CONFLICT (tenant) DO UPDATE SET position = feeds.position + $2 RETURNING position`, len(events))
	if err != nil {
		return err
	}
	for i := range events {
		e := &events[i]
		e.Stream, e.Seq, e.Position = stream, last.seq+1, end-int64(len(events)-1-i)
		e.Hash = link(last.hash, *e)
		err = t.Exec(`INSERT INTO events (tenant, stream, seq, position, type, time, blobs, hash, data, actor) VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10)`,
			stream, e.Seq, e.Position, e.Type, e.Time.UnixMicro(), strings.Join(e.Blobs, " "), e.Hash, []byte(e.Data), e.Actor)
		if err != nil {
			return err
		}
		last = head{e.Seq, e.Hash}
		t.appended = append(t.appended, *e)
	}
	return t.Exec(`INSERT INTO streams (tenant, id, seq, hash) VALUES ($1, $2, $3, $4)
		ON CONFLICT (tenant, id) DO UPDATE SET seq = $3, hash = $4`, stream, last.seq, last.hash)
}

// Appended lists the events that the transaction has added so far.
func (t *Tx) Appended() []Event { return t.appended }

func encode(payload Payload) ([]byte, error) {
	var b bytes.Buffer
	encoder := json.NewEncoder(&b)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(payload)
	return bytes.TrimSpace(b.Bytes()), err
}

func blobsOf(payload Payload) (names []string) {
	if p, ok := payload.(interface{ Blobs() []string }); ok {
		for _, name := range p.Blobs() {
			if name != "" {
				names = append(names, name)
			}
		}
	}
	return names
}

const (
	selectAllEvents = `SELECT stream, seq, position, type, time, blobs, hash, data, actor FROM events WHERE tenant = $1 `
	selectEvents    = selectAllEvents + `AND stream = $2 `
)

// AllStreams stands for a stream, where events of all are wanted. They are then
// counted by Position in place of Seq.
const AllStreams = ""

// Cursor is an event's place among those of a stream, or of AllStreams.
func (e Event) Cursor(stream string) int64 {
	if stream == AllStreams {
		return e.Position
	}
	return e.Seq
}

func scanEvent(row Row) (e Event, err error) {
	var micros int64
	var blobs string
	err = row.Scan(&e.Stream, &e.Seq, &e.Position, &e.Type, &micros, &blobs, &e.Hash, (*[]byte)(&e.Data), &e.Actor)
	e.Time = Time(micros)
	if blobs != "" {
		e.Blobs = strings.Split(blobs, " ")
	}
	return e, err
}

// Events returns up to limit events of a stream, from the one after a seq.
func (r Reader) Events(stream string, after int64, limit int) ([]Event, error) {
	// SQLite would plan the query anew each time if the limit were a bare parameter.
	if stream == AllStreams {
		return All(r, scanEvent, selectAllEvents+`AND position > $2 ORDER BY position LIMIT $3 + 0`, after, limit)
	}
	return All(r, scanEvent, selectEvents+`AND seq > $3 ORDER BY seq LIMIT $4 + 0`, stream, after, limit)
}

// Replay hands each event after a seq to handle, a page at a time, and returns
// the seq of the last one that was handled.
func (r Reader) Replay(stream string, after int64, handle Handler) (int64, error) {
	const page = 200
	for {
		events, err := r.Events(stream, after, page)
		if err != nil {
			return after, err
		}
		for _, e := range events {
			if err := handle(e); err != nil {
				return after, err
			}
			after = e.Cursor(stream)
		}
		if len(events) < page {
			return after, nil
		}
	}
}

// Last returns a stream's latest event of one type, and its seq: 0 if there is
// none.
func Last[P Payload](r Reader, stream string) (payload P, seq int64, err error) {
	e, err := Optional(One(r, scanEvent, selectEvents+`AND type = $3 ORDER BY seq DESC LIMIT 1`, stream, payload.EventType()))
	if err != nil || e.Seq == 0 {
		return payload, 0, err
	}
	return payload, e.Seq, On(func(p P) { payload = p })(e)
}

// LastThat is Last for an event that is wanted, among the latest so many of its type.
func LastThat[P Payload](r Reader, stream string, among int, wanted func(P) bool) (payload P, seq int64, err error) {
	events, err := All(r, scanEvent, selectEvents+`AND type = $3 ORDER BY seq DESC LIMIT $4 + 0`, stream, payload.EventType(), among)
	for i := 0; i < len(events) && seq == 0 && err == nil; i++ {
		err = On(func(p P) {
			if wanted(p) {
				payload, seq = p, events[i].Seq
			}
		})(events[i])
	}
	return payload, seq, err
}

// A Handler takes events, in order.
type Handler func(Event) error

// On makes a Handler that decodes events of one type and passes over the rest.
//
//go:noinline
func On[P Payload](handle func(P)) Handler {
	return Try(func(_ Event, p P) error {
		handle(p)
		return nil
	})
}

// Try is On for a function that needs the whole event, or can fail.
//
//go:noinline
func Try[P Payload](handle func(Event, P) error) Handler {
	return func(e Event) error {
		var payload P
		if e.Type != payload.EventType() {
			return nil
		}
		if err := e.decode(&payload); err != nil {
			return err
		}
		return handle(e, payload)
	}
}

func (e Event) decode(payload any) error {
	if err := json.Unmarshal(e.Data, payload); err != nil {
		return fmt.Errorf("event %d of %s is damaged: %w", e.Seq, e.Stream, err)
	}
	return nil
}

// Each joins handlers into one.
//
//go:noinline
func Each(handlers ...Handler) Handler {
	return func(e Event) error {
		for _, handle := range handlers {
			if err := handle(e); err != nil {
				return err
			}
		}
		return nil
	}
}
