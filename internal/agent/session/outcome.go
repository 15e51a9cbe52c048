package session

import (
	"context"
	"errors"
)

// An Outcome says how a turn, or a run of turns, ended.
type Outcome string

// The outcomes. Only the verifier gives the last two.
const (
	Completed   Outcome = "completed"
	Failed      Outcome = "failed"
	NeedsPerson Outcome = "needs_person"
	Limit       Outcome = "limit"
	Aborted     Outcome = "aborted"
	Interrupted Outcome = "interrupted" // Reeve died
	Verified    Outcome = "verified"
	Unverified  Outcome = "unverified"
)

// A Halt is an error that ends work without anything being at fault.
type Halt struct {
	Outcome Outcome
	Reason  string
}

func (h *Halt) Error() string { return h.Reason }

// Ending says how work that ran under ctx and returned err has ended, and why.
func Ending(ctx context.Context, err error) (Outcome, string) {
	if err == nil {
		return Completed, ""
	}
	// Cancelled work fails in many ways, and the cancelling is the cause of all.
	if ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	if halt, ok := errors.AsType[*Halt](err); ok {
		return halt.Outcome, halt.Reason
	}
	if ctx.Err() != nil {
		return Aborted, "cancelled"
	}
	return Failed, err.Error()
}
