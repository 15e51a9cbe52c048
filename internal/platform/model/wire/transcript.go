package wire

import (
	"bytes"
	"fmt"
	"slices"
	"sync"

	"reeve/internal/platform/model"
)

// closing is how a request ends, after the last item of its conversation.
const closing = "]}\n"

// A Transcript writes conversations as JSON lists of T. It keeps the last one,
// and no other, and encodes only from the first message that differs from it.
// It is safe for concurrent use.
type Transcript[T any] struct {
	items func(previous, m model.Message) []T

	mu       sync.Mutex
	messages []model.Message
	data     []byte // the items of messages, each after a comma
	ends     []int  // where each message ends in data
}

// NewTranscript returns a transcript in which a message becomes what items
// returns for it. That must depend only on the message and the one before it.
func NewTranscript[T any](items func(previous, m model.Message) []T) *Transcript[T] {
	return &Transcript[T]{items: items}
}

// Body returns request with messages added to its last member, which must be a
// list. The transcript keeps messages, so they must not change afterwards.
func (t *Transcript[T]) Body(request any, messages []model.Message) Body {
	return func() ([][]byte, error) {
		whole, err := appendJSON(nil, request)
		if err != nil {
			return nil, err
		}
		opening, ok := bytes.CutSuffix(whole, []byte(closing))
		if !ok {
			return nil, fmt.Errorf("%T does not end with a list", request)
		}
		items, err := t.encode(messages)
		if bytes.HasSuffix(opening, []byte("[")) {
			items = bytes.TrimPrefix(items, []byte(","))
		}
		return [][]byte{opening, items, []byte(closing)}, err
	}
}

func (t *Transcript[T]) encode(messages []model.Message) ([]byte, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	shared := 0
	for shared < min(len(t.ends), len(messages)) && t.messages[shared].Equal(messages[shared]) {
		shared++
	}
	t.messages, t.ends = messages, t.ends[:shared]
	data, previous := []byte(nil), model.Message{}
	if shared > 0 {
		data, previous = t.data[:t.ends[shared-1]], messages[shared-1]
	}
	// A request in flight may be reading the rest, so it is not written over.
	if len(data) < len(t.data) {
		data = slices.Clip(data)
	}
	t.data = data
	for _, m := range messages[shared:] {
		if err := t.add(previous, m); err != nil {
			return nil, err
		}
		previous = m
	}
	return t.data, nil
}

func (t *Transcript[T]) add(previous, m model.Message) error {
	data, items := t.data, t.items(previous, m)
	for i := range items {
		line, err := appendJSON(append(data, ','), &items[i])
		if err != nil {
			return err
		}
		data = bytes.TrimSuffix(line, []byte("\n"))
	}
	t.data, t.ends = data, append(t.ends, len(data))
	return nil
}
