package worker

import (
	"context"
	"fmt"
	"sync"
	"time"

	"reeve/internal/agent/session"
)

// A Shift is one run's stay with a pool.
type Shift struct {
	pool *Pool
	ctx  context.Context
	end  context.CancelCauseFunc

	mu       sync.Mutex
	provider string
	place    *waiter   // nil while it has none
	since    time.Time // when it got its place
	// quiet says how long the run has shown no sign of life, and patience is how
	// long it may, if that is longer than the pool's own.
	quiet    func() time.Duration
	patience time.Duration
}

// Begin waits for a place among the turns that run on a provider.
func (s *Shift) Begin(provider string) error {
	s.leave()
	s.pool.slots.setLimits(s.pool.tenant(), s.pool.Settings().Limits)
	place, err := s.pool.slots.take(s.ctx, s.pool.tenant(), provider)
	if err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.provider, s.place, s.since = provider, place, time.Now()
	return context.Cause(s.ctx)
}

// End gives up the place, for work that goes on without an agent.
func (s *Shift) End() { s.leave() }

// Interrupt ends the shift, so that its run can go on later.
func (s *Shift) Interrupt(reason string) {
	s.end(&session.Halt{Outcome: session.Interrupted, Reason: reason})
}

// Supervise has the reaper end the run if it stays quiet for too long.
func (s *Shift) Supervise(quiet func() time.Duration, patience time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.quiet, s.patience = quiet, patience
}

// Rest gives up the run's place while it waits for a person.
func (s *Shift) Rest() (resume func() error) {
	provider := s.leave()
	if s.pool.Draining() {
		s.end(stopping())
	}
	return func() error { return s.Begin(provider) }
}

func (s *Shift) leave() (provider string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.place != nil {
		s.pool.slots.give(s.place)
		s.place = nil
	}
	return s.provider
}

func (s *Shift) endIfStalled(patience time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if patience = max(patience, s.patience); s.place != nil && s.quiet != nil && min(s.quiet(), time.Since(s.since)) > patience {
		s.end(&session.Halt{Outcome: session.Failed, Reason: fmt.Sprintf("the turn stalled: nothing happened for %s (server.stall_timeout)", patience)})
	}
}

// endIfWaiting ends a run that a drain would wait for in vain.
func (s *Shift) endIfWaiting() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.place == nil {
		s.end(stopping())
	}
}

func stopping() error {
	return &session.Halt{Outcome: session.Interrupted, Reason: "the server was stopped; the work goes on when it starts again"}
}
