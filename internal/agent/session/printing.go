package session

import (
	"context"
	"strings"
	"sync"
	"time"

	"reeve/internal/guard/sandbox"
	"reeve/internal/platform/text"
)

const (
	// Listeners are shown the last shownOutput bytes of a command, at most once in showEvery.
	shownOutput, showEvery = 2 << 10, 100 * time.Millisecond
	// maskedOutput is how much is masked to get those, so that the cut halves no secret.
	maskedOutput = 16 << 10
)

// Printing is the end of what a running command has printed so far. It is signalled,
// and never stored. Each replaces the one before.
type Printing struct {
	// CallID is empty for a check, and for a call that an agent runs by itself.
	CallID string `json:"call_id,omitempty"`
	Text   string `json:"text"`
}

func (Printing) EventType() string { return "output" }

// Printed shows listeners the end of a call's output so far.
func (r *Runner) Printed(callID, output string) {
	masked := r.masker.Mask(text.Clean(text.Tail(output, maskedOutput)))
	if shown := text.Tail(masked, shownOutput); strings.TrimSpace(shown) != "" {
		r.store.Signal(r.ID, Printing{callID, shown})
	}
}

// Showing returns a context whose commands show listeners their output, until stop is called.
func (r *Runner) Showing(ctx context.Context, callID string) (_ context.Context, stop func()) {
	var mu sync.Mutex
	var end []byte
	var due *time.Timer
	stopped := false
	show := func() {
		mu.Lock()
		defer mu.Unlock()
		if due = nil; !stopped {
			r.Printed(callID, string(end))
		}
	}
	see := func(output []byte) {
		mu.Lock()
		defer mu.Unlock()
		if stopped {
			return
		}
		if end = append(end, output[max(len(output)-maskedOutput, 0):]...); len(end) > 2*maskedOutput {
			end = append(end[:0], end[len(end)-maskedOutput:]...)
		}
		if due == nil {
			due = time.AfterFunc(showEvery, show)
		}
	}
	return sandbox.Seen(ctx, see), func() {
		mu.Lock()
		defer mu.Unlock()
		stopped, end = true, nil
	}
}
