package session

import (
	"cmp"
	"context"
	"errors"
	"strings"

	"reeve/internal/platform/model"
	"reeve/internal/platform/store"
)

// A Purse holds model calls to the budgets that outlast a run, and that other
// sessions draw on too.
type Purse interface {
	// Request records ModelRequested once there is money for the call, and returns
	// the most that it may cost: 0 for no bound. A *Halt means that there is none.
	// A session has one call under way for each purpose, at most.
	Request(ctx context.Context, r *Runner, purpose string, q model.Quote) (allowed float64, err error)
	// Warn follows a receipt, in its transaction, with the warnings that are due.
	Warn(tx *store.Tx, sessionID string) error
}

// A Meter is the model.Observer of every call that is made for a session: it
// holds the call to the caps, and records a receipt for each attempt.
type Meter struct {
	Runner *Runner
	Budget *Budget
	// Purpose is empty for the agent's own calls.
	Purpose string
}

// Attempting implements model.Observer.
func (m Meter) Attempting(ctx context.Context, q model.Quote) (allowed float64, err error) {
	if err := errors.Join(ctx.Err(), cmp.Or(m.Budget.afford(q.Estimate), m.Budget.Shared.afford(q.Estimate))); err != nil {
		return 0, err
	}
	if m.Budget.Payer != nil {
		return m.payer().Attempting(ctx, q)
	}
	if m.Budget.Purse == nil {
		return 0, m.Runner.Record(ctx, ModelRequested{q.Estimate, m.Purpose})
	}
	return m.Budget.Purse.Request(ctx, m.Runner, m.Purpose, q)
}

// payer is the meter of the session that pays, with a purpose for each of this one's.
func (m Meter) payer() Meter {
	payer := *m.Budget.Payer
	payer.Purpose = strings.TrimSpace(payer.Purpose + " " + m.Purpose)
	return payer
}

// Streamed implements model.Observer. Only the agent's own words are shown.
func (Meter) Streamed(model.Delta) {}

// Failed implements model.Observer.
func (m Meter) Failed(ctx context.Context, r model.Receipt) error { return m.Charge(ctx, r) }

// Charge records a receipt, together with the events that it paid for.
func (m Meter) Charge(ctx context.Context, r model.Receipt, with ...store.Payload) error {
	if m.Budget.Charge(r); m.Budget.Shared != nil {
		m.Budget.Shared.Charge(r)
	}
	if m.Budget.Payer != nil {
		return errors.Join(m.payer().Charge(ctx, r), unrecorded(m.Runner.Record(ctx, append(with, ModelCalled{r, m.Purpose, m.Budget.Payer.Runner.ID})...)))
	}
	return unrecorded(m.Runner.Write(ctx, func(tx *store.Tx) error {
		if err := tx.Append(m.Runner.ID, append(with, ModelCalled{Receipt: r, Purpose: m.Purpose})...); err != nil || m.Budget.Purse == nil {
			return err
		}
		return m.Budget.Purse.Warn(tx, m.Runner.ID)
	}))
}

// Allowance is the money left under the cost cap, or 0 if there is no cap.
func (m Meter) Allowance() float64 { return m.Budget.allowance() }
