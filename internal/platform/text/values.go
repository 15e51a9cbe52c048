package text

import (
	"fmt"
	"io"
)

// MaxValues bounds the values of one message in JSON. A bound on its size is not enough: two
// bytes of it can take hundreds once they are decoded.
const MaxValues = 500_000

// ErrCrowded is JSON that holds more than MaxValues. It follows the document's name.
var ErrCrowded = fmt.Errorf("holds more than %d values", MaxValues)

// A tally counts the values of JSON, a byte at a time.
type tally struct {
	values          int
	quoted, escaped bool
}

func (t *tally) add(c byte) (fits bool) {
	switch {
	case t.escaped:
		t.escaped = false
	case c == '"':
		t.quoted = !t.quoted
	case t.quoted:
		t.escaped = c == '\\'
	case c == ',' || c == '[' || c == '{':
		t.values++
	}
	return t.values <= MaxValues
}

// CheckValues returns ErrCrowded, or nil.
func CheckValues[T string | []byte](json T) error {
	if len(json) <= MaxValues {
		return nil
	}
	var t tally
	for i := range len(json) {
		if !t.add(json[i]) {
			return ErrCrowded
		}
	}
	return nil
}

// LimitValues is CheckValues for a reply that is read as it comes. With events set it is a stream
// of server-sent events, each of which is counted alone.
func LimitValues(reply io.Reader, events bool) io.Reader {
	return &valueReader{from: reply, events: events}
}

type valueReader struct {
	tally
	from           io.Reader
	events, inLine bool
}

func (r *valueReader) Read(p []byte) (n int, err error) {
	if r.values <= MaxValues {
		n, err = r.from.Read(p)
	}
	for i := 0; i < n && r.add(p[i]); i++ {
		switch c := p[i]; {
		case c == '\n' && r.events && !r.inLine:
			r.tally = tally{}
		case c == '\n':
			// No string has a line's end in it, so a quote in an event's comment hides nothing.
			r.tally, r.inLine = tally{values: r.values}, false
		case c != '\r':
			r.inLine = true
		}
	}
	if r.values > MaxValues {
		return 0, fmt.Errorf("the reply %w", ErrCrowded)
	}
	return n, err
}
