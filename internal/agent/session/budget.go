package session

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"reeve/internal/platform/model"
	"reeve/internal/platform/text"
)

// Caps bound a piece of work. Zero is no bound.
type Caps struct {
	MaxCalls  int     `json:"max_turns,omitempty"`
	MaxCost   float64 `json:"max_cost,omitempty"`
	TimeoutMS int64   `json:"timeout_ms,omitempty"`
}

// A Budget holds work to its caps, over as many turns as it takes.
type Budget struct {
	// Purse, if set before the first call, bounds the work beside its own caps.
	Purse Purse
	// Shared, if set before the first call, is what this and other work draw on together.
	Shared *Shared
	// Payer, if set in place of those, is the meter of the session that this work is done
	// for. Each call is held to that one's bounds too, and charged to it.
	Payer *Meter

	caps Caps

	mu    sync.Mutex
	usage Usage
	// spent is the known part of the cost, which the cap holds even when
	// another part has no price.
	spent        float64
	timer        *time.Timer
	left, paused time.Duration
	since        time.Time // when the clock last started or stopped
	waiters      int
}

// A Shared is the caps on calls and cost of many runs together. They can pass it by
// the calls that are under way.
type Shared struct {
	*Budget
	// Spent is told when a call is turned down. The run is then interrupted, and can go on later.
	Spent func(*Halt)
}

func (s *Shared) afford(estimate model.Receipt) error {
	if s == nil {
		return nil
	}
	if halt, spent := errors.AsType[*Halt](s.Budget.afford(estimate)); spent {
		s.Spent(halt)
		return &Halt{Interrupted, halt.Reason}
	}
	return nil
}

// NewBudget returns a budget of which nothing is used.
func NewBudget(caps Caps) *Budget {
	return &Budget{caps: caps, usage: NoUsage(), since: time.Now()}
}

// Start starts the clock, with some time used already. The context ends, with a
// *Halt, when time is up.
func (b *Budget) Start(ctx context.Context, used time.Duration) (_ context.Context, stop func()) {
	if b.caps.TimeoutMS == 0 {
		return ctx, func() {}
	}
	ctx, cancel := context.WithCancelCause(ctx)
	limit := time.Duration(b.caps.TimeoutMS) * time.Millisecond
	b.left, b.since = limit-used, time.Now()
	timeUp := &Halt{Limit, fmt.Sprintf("the time cap of %s was reached", limit)}
	if b.timer = time.AfterFunc(b.left, func() { cancel(timeUp) }); b.left <= 0 {
		cancel(timeUp)
	}
	return ctx, func() {
		b.timer.Stop()
		cancel(nil)
	}
}

// Pause stops the clock while a person decides.
func (b *Budget) Pause() (resume func()) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.waiters++; b.waiters == 1 {
		b.left, b.since = b.left-time.Since(b.since), time.Now()
		if b.timer != nil {
			b.timer.Stop()
		}
	}
	return func() {
		b.mu.Lock()
		defer b.mu.Unlock()
		if b.waiters--; b.waiters == 0 {
			b.paused, b.since = b.paused+time.Since(b.since), time.Now()
			if b.timer != nil {
				b.timer.Reset(b.left)
			}
		}
	}
}

// Paused is how long the clock has stood still so far.
func (b *Budget) Paused() time.Duration {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.waiters > 0 {
		return b.paused + time.Since(b.since)
	}
	return b.paused
}

// Charge counts a receipt against the caps.
func (b *Budget) Charge(r model.Receipt) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.usage = b.usage.Plus(r)
	if r.CostUSD != nil {
		b.spent += *r.CostUSD
	}
}

// Carry starts a budget with what was used before it was made, of whose cost a part is known.
func (b *Budget) Carry(u Usage, known float64) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.usage, b.spent = b.usage.And(u), b.spent+known
}

// Usage is the sum of what was charged.
func (b *Budget) Usage() Usage {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.usage
}

func (b *Budget) allowance() float64 {
	b.mu.Lock()
	defer b.mu.Unlock()
	left := max(b.caps.MaxCost-b.spent, 0)
	var above float64
	if b.Shared != nil {
		above = b.Shared.allowance()
	} else if b.Payer != nil {
		above = b.Payer.Allowance()
	}
	return cmp.Or(min(left, above), left, above)
}

// afford returns a *Halt if one more call, whose input alone is estimated,
// would pass a cap.
func (b *Budget) afford(estimate model.Receipt) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.caps.MaxCalls > 0 && b.usage.Calls >= b.caps.MaxCalls {
		return &Halt{Limit, fmt.Sprintf("the cap of %s was reached", text.Count(b.caps.MaxCalls, "model call"))}
	}
	cost := b.spent
	if estimate.CostUSD != nil {
		cost += *estimate.CostUSD
	}
	if b.caps.MaxCost > 0 && cost >= b.caps.MaxCost {
		return &Halt{Limit, fmt.Sprintf("another model call would pass the cost cap of %s (%s is spent)", Dollars(b.caps.MaxCost), Dollars(b.spent))}
	}
	return nil
}
