package worker

import (
	"context"
	"slices"
	"sync"
)

// Limits say how many turns may run at once. A provider with none has no limit
// of its own.
type Limits struct {
	Overall    int
	ByProvider map[string]int
}

// slots hands out places within the limits, first come first served, except that
// one who waits for a full provider holds up nobody else.
type slots struct {
	mu      sync.Mutex
	limits  Limits
	taken   map[string]int // by provider
	overall int
	line    []*waiter
}

type waiter struct {
	provider string
	admitted chan struct{}
}

func (s *slots) setLimits(l Limits) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.limits = l; s.taken == nil {
		s.taken = map[string]int{}
	}
	s.admit()
}

func (s *slots) take(ctx context.Context, provider string) error {
	w := &waiter{provider, make(chan struct{})}
	s.mu.Lock()
	s.line = append(s.line, w)
	s.admit()
	s.mu.Unlock()
	select {
	case <-w.admitted:
		return nil
	case <-ctx.Done():
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if i := slices.Index(s.line, w); i >= 0 {
		s.line = slices.Delete(s.line, i, i+1)
		return context.Cause(ctx)
	}
	return nil
}

func (s *slots) give(provider string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.overall--
	s.taken[provider]--
	s.admit()
}

func (s *slots) admit() {
	s.line = slices.DeleteFunc(s.line, func(w *waiter) bool {
		limit := s.limits.ByProvider[w.provider]
		if s.overall >= s.limits.Overall || limit > 0 && s.taken[w.provider] >= limit {
			return false
		}
		s.overall++
		s.taken[w.provider]++
		close(w.admitted)
		return true
	})
}

func (s *slots) count() (running, waiting int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.overall, len(s.line)
}
