package session

import (
	"context"
	"maps"
	"slices"

	"reeve/internal/guard/sandbox"
	"reeve/internal/platform/fspath"
	"reeve/internal/platform/model"
	"reeve/internal/platform/store"
)

const outcomeUnknown = "Outcome unknown: Reeve was stopped while this call ran, and has not run it again. " +
	"It may have done all, part or none of its work. Look at the current state before you repeat it."

// recover ends the commands of a holder that died, and closes its turn.
func (r *Runner) recover(ctx context.Context) error {
	if r.lease.TakenOver {
		if err := sandbox.EndAll(ctx, r.ID); err != nil {
			return err
		}
		// What can't be removed now is left for the next sweep.
		_ = fspath.SweepTemp()
	}
	turn, started, err := store.Last[TurnStarted](r.Read(ctx), r.ID)
	if err != nil {
		return err
	}
	_, ended, err := store.Last[TurnEnded](r.Read(ctx), r.ID)
	if err != nil || ended >= started && (!r.lease.TakenOver || r.heard == 0) {
		return err
	}
	if r.Recovered, err = r.countDeaths(ctx); err != nil {
		return err
	}
	if ended >= started {
		return r.Record(ctx, r.Recovered)
	}
	events, err := r.looseEnds(ctx, started)
	if err != nil {
		return err
	}
	return r.Record(ctx, append(events, TurnEnded{Turn: turn.Turn, Outcome: Interrupted, Reason: "Reeve was stopped in mid-turn"}, r.Recovered)...)
}

// countDeaths adds this one to those that the session has not got past.
func (r *Runner) countDeaths(ctx context.Context) (Recovered, error) {
	count, seq, err := store.Last[Recovered](r.Read(ctx), r.ID)
	if err == nil && seq > 0 {
		_, err = r.Replay(ctx, seq, store.Each(
			store.On(func(TurnEnded) { count = Recovered{} }),
			store.On(func(UserMessage) { count = Recovered{} }),
			store.On(func(t ToolFinished) {
				if t.Status == ToolOK || t.Status == ToolFailed {
					count.Fruitless = 0
				}
			}),
		))
	}
	return Recovered{count.Times + 1, count.Fruitless + 1}, err
}

// looseEnds makes a result for each intent after a seq that has none.
func (r *Runner) looseEnds(ctx context.Context, after int64) ([]store.Payload, error) {
	requests := map[string]model.Receipt{}
	var calls []ToolStarted
	_, err := r.Replay(ctx, after, store.Each(
		store.On(func(m ModelRequested) { requests[m.Purpose] = m.Estimate }),
		store.On(func(c ModelCalled) { delete(requests, c.Purpose) }),
		store.On(func(t ToolStarted) { calls = append(calls, t) }),
		store.On(func(t ToolFinished) {
			calls = slices.DeleteFunc(calls, func(c ToolStarted) bool { return c.CallID == t.CallID })
		}),
	))
	var events []store.Payload
	for _, purpose := range slices.Sorted(maps.Keys(requests)) {
		estimate := requests[purpose]
		estimate.Error = "Reeve was stopped before the answer came"
		events = append(events, ModelCalled{Receipt: estimate, Purpose: purpose})
	}
	for _, c := range calls {
		events = append(events, ToolFinished{
			CallID: c.CallID, Tool: c.Tool, Summary: c.Summary,
			Status: ToolUnknown, Output: outcomeUnknown, Brief: "outcome unknown",
		})
	}
	return events, err
}
