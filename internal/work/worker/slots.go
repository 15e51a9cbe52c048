package worker

import (
	"cmp"
	"context"
	"slices"
	"sync"
)

// Limits say how many of a tenant's turns may run at once. A provider with none has no limit
// of its own.
type Limits struct {
	// Overall is for the whole process, and only its first pool's counts.
	Overall    int
	ByProvider map[string]int
	// Weight is the tenant's share against the others', and Most its cap, unless 0.
	Weight, Most int
	// Lent names the providers that are the first pool's, and are counted with its turns.
	Lent []string
}

// slots hands out places within the limits. A free one goes to the tenant that has the fewest
// for its weight, and among equals to the one that has been given the fewest for its weight.
// A tenant's turns are first come first served, except that one who waits for a full provider
// holds up nobody else. No place stays free while somebody could use it.
type slots struct {
	mu      sync.Mutex
	limit   int
	overall int
	taken   map[place]int
	shares  map[string]*share // by tenant; the first pool's is ""
	// clock is how much the last to get a place had been given.
	clock    float64
	arrivals uint64
}

// A place is at one tenant's provider.
type place struct{ owner, provider string }

// A share is one tenant's part of the slots.
type share struct {
	Limits
	running int
	given   float64
	line    []*waiter
}

type waiter struct {
	tenant   string
	at       place
	arrival  uint64
	admitted chan struct{}
}

func newSlots() *slots { return &slots{taken: map[place]int{}, shares: map[string]*share{}} }

func (s *slots) setLimits(tenant string, l Limits) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.shares[tenant] == nil {
		s.shares[tenant] = new(share)
	}
	if s.shares[tenant].Limits = l; tenant == "" {
		s.limit = l.Overall
	}
	s.admit()
}

// take returns what to give back. The tenant's limits must have been set.
func (s *slots) take(ctx context.Context, tenant, provider string) (*waiter, error) {
	s.mu.Lock()
	own := s.shares[tenant]
	s.arrivals++
	w := &waiter{tenant, place{tenant, provider}, s.arrivals, make(chan struct{})}
	if slices.Contains(own.Lent, provider) {
		w.at.owner = ""
	}
	// A tenant saves up nothing while it is idle.
	own.given, own.line = max(own.given, s.clock), append(own.line, w)
	s.admit()
	s.mu.Unlock()
	select {
	case <-w.admitted:
		return w, nil
	case <-ctx.Done():
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if i := slices.Index(own.line, w); i >= 0 {
		own.line = slices.Delete(own.line, i, i+1)
		return nil, context.Cause(ctx)
	}
	return w, nil
}

func (s *slots) give(w *waiter) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.overall--
	s.taken[w.at]--
	s.shares[w.tenant].running--
	s.admit()
}

func (s *slots) admit() {
	for s.overall < s.limit {
		var next *share
		var index int
		for _, t := range s.shares {
			if i := s.firstOf(t); i >= 0 && (next == nil || cmp.Or(t.compare(next), cmp.Compare(t.line[i].arrival, next.line[index].arrival)) < 0) {
				next, index = t, i
			}
		}
		if next == nil {
			return
		}
		w := next.line[index]
		next.line = slices.Delete(next.line, index, index+1)
		s.overall++
		s.taken[w.at]++
		next.running++
		s.clock = max(s.clock, next.given)
		next.given += 1 / next.weight()
		close(w.admitted)
	}
}

// firstOf returns the index of a tenant's first turn that could run, or -1.
func (s *slots) firstOf(t *share) int {
	if t.Most > 0 && t.running >= t.Most {
		return -1
	}
	return slices.IndexFunc(t.line, func(w *waiter) bool {
		limit := t.ByProvider[w.at.provider]
		return limit <= 0 || s.taken[w.at] < limit
	})
}

func (t *share) weight() float64 { return float64(max(t.Weight, 1)) }

func (t *share) compare(other *share) int {
	return cmp.Or(cmp.Compare(float64(t.running)/t.weight(), float64(other.running)/other.weight()), cmp.Compare(t.given, other.given))
}

func (s *slots) count() (running, waiting int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, t := range s.shares {
		waiting += len(t.line)
	}
	return s.overall, waiting
}
