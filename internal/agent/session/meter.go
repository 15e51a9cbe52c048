package session

import (
	"context"
	"errors"

	"reeve/internal/platform/model"
	"reeve/internal/platform/store"
)

// A Meter is the model.Observer of every call that is made for a session: it
// holds the call to the caps, and records a receipt for each attempt.
type Meter struct {
	Runner *Runner
	Budget *Budget
	// Purpose is empty for the agent's own calls.
	Purpose string
}

// Attempting implements model.Observer.
func (m Meter) Attempting(ctx context.Context, estimate model.Receipt) error {
	if err := errors.Join(ctx.Err(), m.Budget.afford(estimate)); err != nil {
		return err
	}
	return m.Runner.Record(ctx, ModelRequested{estimate})
}

// Streamed implements model.Observer. Only the agent's own words are shown.
func (Meter) Streamed(model.Delta) {}

// Failed implements model.Observer.
func (m Meter) Failed(ctx context.Context, r model.Receipt) error { return m.Charge(ctx, r) }

// Charge records a receipt, together with the events that it paid for.
func (m Meter) Charge(ctx context.Context, r model.Receipt, with ...store.Payload) error {
	m.Budget.Charge(r)
	return unrecorded(m.Runner.Record(ctx, append(with, ModelCalled{r, m.Purpose})...))
}

// Allowance is the money left under the cost cap, or 0 if there is no cap.
func (m Meter) Allowance() float64 { return m.Budget.allowance() }
