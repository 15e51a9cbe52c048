package op

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"reeve/internal/agent/session"
	"reeve/internal/work/board"
)

// result is the worst of how the work ended, and of how any task in its scope stands.
func (w *night) result(ctx context.Context, cutShort error) (WorkResult, error) {
	result := WorkResult{Outcome: session.Completed, Usage: w.hands.shared.Usage()}
	worsen := func(outcome session.Outcome) {
		order := []session.Outcome{session.Completed, session.Verified, session.NeedsPerson, session.Unverified, session.Limit, session.Failed}
		if slices.Index(order, outcome) > slices.Index(order, result.Outcome) {
			result.Outcome = outcome
		}
	}
	var unchecked bool
	err := w.each(ctx, func(t board.Task) error {
		outcome := outcomeOf(t, w.d.Scope.Landing)
		if t.Updated.Before(w.began) && w.d.Scope.Task == "" && (outcome == session.Verified || outcome == session.Completed) {
			return nil
		}
		if worsen(outcome); t.Landing != nil && t.Landing.Unpushed && !t.Landing.Time.Before(w.began) {
			worsen(session.Failed)
		}
		d, _, err := w.describeTask(ctx, t)
		if unchecked = unchecked || t.State.Succeeded() && !t.Checked() && !t.Serves(); t.Early && w.d.Scope.Landing && d.State == board.Open {
			d.Reason = "waits for " + strings.Join(t.After, " and ") + " to land"
		}
		result.Tasks = append(result.Tasks, d)
		return err
	})
	if result.Outcome == session.Verified && unchecked {
		result.Outcome = session.Completed
	}
	if halt := w.d.Halted(); cutShort != nil {
		result.Outcome, result.Reason = session.Ending(ctx, cutShort)
	} else if halt != nil {
		result.Outcome, result.Reason = halt.Outcome, halt.Reason
	}
	if len(result.Tasks) == 0 && w.d.Scope.Workspace != "" {
		ready, _, errReady := board.Ready(w.Store.Read(ctx), board.Scope{}, time.Now(), MaxPage)
		result.Elsewhere, err = len(ready), errors.Join(err, errReady)
	}
	var errUnsent error
	result.Unsent, errUnsent = unsent(w.Store.Read(context.WithoutCancel(ctx)), w.began)
	err = errors.Join(err, errUnsent)
	result.DurationMS = time.Since(w.began).Milliseconds()
	return result, err
}

// outcomeOf says what a task at rest means for the work as a whole.
func outcomeOf(t board.Task, landing bool) session.Outcome {
	switch {
	case t.State == board.Cancelled, t.Held, t.Serves():
		return session.Completed
	case t.State == board.Failed && t.Stop.Outcome == session.Limit:
		return session.Limit
	case t.State == board.Failed:
		return session.Failed
	case t.State == board.Unverified:
		return session.Unverified
	case !t.State.Succeeded(), t.Ask != "", t.State == board.Verified && t.Shares == "" && (landing || t.Wish != nil):
		return session.NeedsPerson
	case !t.Checked():
		return session.Completed
	}
	return session.Verified
}
