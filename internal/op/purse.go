package op

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"reeve/internal/agent/session"
	"reeve/internal/platform/model"
	"reeve/internal/platform/text"
	"reeve/internal/work/automation"
	"reeve/internal/work/board"
)

// A familyPurse holds a person's task, and all that agents have set going under it, to
// the caps of one of its runs.
type familyPurse struct {
	session.Purse
	*Node
	task string
}

func (p familyPurse) Request(ctx context.Context, r *session.Runner, purpose string, q model.Quote) (float64, error) {
	t, errTask := board.Find(r.Read(ctx), p.task)
	root, spent, err := t.Drawn(r.Read(ctx))
	if err = cmp.Or(errTask, err); err != nil {
		return 0, err
	}
	if root.ID == "" {
		return p.Purse.Request(ctx, r, purpose, q)
	}
	caps, err := p.capsOf(ctx, root)
	left := caps.MaxCost - spent.Cost
	var reached string
	switch {
	case err != nil:
		return 0, err
	case spent.Calls >= caps.MaxCalls:
		reached = text.Count(caps.MaxCalls, "model call")
	case !affords(left, q):
		reached = session.Dollars(caps.MaxCost)
	default:
		allowed, err := p.Purse.Request(ctx, r, purpose, q)
		return min(cmp.Or(allowed, left), left), err
	}
	if root.Pursuit != nil {
		return 0, &session.Halt{Outcome: session.Limit, Reason: fmt.Sprintf("the goal's cap of %s was reached", reached)}
	}
	if root.Contest != nil {
		return 0, &session.Halt{Outcome: session.Limit, Reason: fmt.Sprintf("the cap of %s was reached by all the ways of %s together", reached, root.ID)}
	}
	return 0, &session.Halt{Outcome: session.Limit, Reason: fmt.Sprintf("the cap of %s was reached by %s and all that agents have set going for it", reached, root.ID)}
}

// A firingPurse holds all that a firing has set going to its automation's caps.
type firingPurse struct {
	session.Purse
	task *assignment
}

func (p firingPurse) Request(ctx context.Context, r *session.Runner, purpose string, q model.Quote) (float64, error) {
	f, err := automation.Behind(r.Read(ctx), r.ID)
	var t board.Task
	if err == nil && f.ID != "" && f.State != automation.Running && f.Task != "" {
		t, err = board.Find(r.Read(ctx), f.Task)
	}
	// Once the firing has ended, what a person asks for is not the automation's doing. A subtask that outlives it is.
	outlives := p.task != nil && p.task.ID != f.Task && p.task.ByAgent && p.task.Created.Before(f.Ended)
	if err != nil {
		return 0, err
	} else if f.ID == "" || f.State != automation.Running && t.Delegation.Prods == 0 && !outlives {
		return p.Purse.Request(ctx, r, purpose, q)
	}
	left, limit, err := f.Allowance(r.Read(ctx), time.Now())
	if err != nil || !affords(left, q) {
		return 0, cmp.Or[error](err, &session.Halt{Outcome: session.Limit, Reason: limit})
	}
	allowed, err := p.Purse.Request(ctx, r, purpose, q)
	return min(cmp.Or(allowed, left), left), err
}

// affords is false once nothing is left, even for a call whose price is unknown.
func affords(left float64, q model.Quote) bool { return left > *cmp.Or(q.Estimate.CostUSD, new(0.0)) }
