package verify

import (
	"strings"
	"time"

	"reeve/internal/agent/ask"
	"reeve/internal/agent/session"
	"reeve/internal/platform/store"
)

// A stopwatch reads from the ledger how long a run has worked: the time between
// its events, less what it spent waiting for a person or not running at all.
type stopwatch struct {
	worked time.Duration
	// gap is the last stretch that was counted, and last the time at its end.
	gap     time.Duration
	last    time.Time
	running bool
}

func (s *stopwatch) handler() store.Handler {
	return store.Each(
		// The gap before a start is never work.
		store.On(func(RunStarted) { s.running = false }),
		s.tick,
		store.On(func(RunStarted) { s.running = true }),
		store.On(func(RunEnded) { s.running = false }),
		store.On(func(ask.Opened) { s.running = false }),
		store.On(func(session.ModelRequested) { s.running = true }),
		store.On(func(session.ToolStarted) { s.running = true }),
		// Recovery wrote this, however long after the crash.
		store.On(func(session.Recovered) { s.worked, s.running = s.worked-s.gap, false }),
	)
}

func (s *stopwatch) tick(e store.Event) error {
	// A person can send a message or rename the session while nothing runs.
	if family, _, _ := strings.Cut(e.Type, "."); family == "message" || family == "cancel" || family == "resume" || e.Type == (session.Changed{}).EventType() {
		return nil
	}
	if e.Time.After(s.last) {
		if s.gap = 0; s.running {
			s.gap = e.Time.Sub(s.last)
		}
		s.worked, s.last = s.worked+s.gap, e.Time
	}
	return nil
}
