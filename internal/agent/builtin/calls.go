package builtin

import (
	"context"
	"encoding/json"
	"slices"

	"golang.org/x/sync/errgroup"

	"reeve/internal/agent/session"
	"reeve/internal/agent/tool"
	"reeve/internal/platform/model"
	"reeve/internal/platform/store"
)

// maxParallel is how many read-only calls run at once.
const maxParallel = 8

// runCalls runs the pending calls in order, but neighbours that only read run
// together. Then it tells the agent what it should know before its next step.
func (t *turn) runCalls(ctx context.Context) error {
	for calls := slices.Clone(t.talk.pending); len(calls) > 0; {
		n := 1
		for n < len(calls) && t.tools.ReadOnly(calls[0].Name) && t.tools.ReadOnly(calls[n].Name) {
			n++
		}
		var group errgroup.Group
		group.SetLimit(maxParallel)
		for _, call := range calls[:n] {
			group.Go(func() error { return t.runCall(ctx, call) })
		}
		if err := group.Wait(); err != nil {
			return err
		}
		calls = calls[n:]
	}
	if err := t.catchUp(ctx); err != nil {
		return err
	}
	warnings, err := t.talk.repeats.judge()
	if err != nil {
		return err
	}
	return t.note(ctx, append(t.instructionsForTouched(), warnings...)...)
}

func (t *turn) runCall(ctx context.Context, call model.Call) error {
	if call.Problem != "" {
		return t.host.Record(ctx, notRun(call, call.Problem))
	}
	prepare := func(arguments json.RawMessage) (tool.Call, error) { return t.tools.Prepare(call.Name, arguments) }
	if call.Name == recallName {
		prepare = t.prepareRecall
	}
	prepared, err := prepare(call.Arguments)
	if err != nil {
		return t.host.Record(ctx, notRun(call, err.Error()))
	}
	again := func(arguments json.RawMessage) (tool.Call, error) { return t.tools.Prepare(call.Name, arguments) }
	return t.host.Do(ctx, session.Effect{CallID: call.ID, Tool: call.Name, Call: prepared, Claims: session.ClaimsOf(call.ID, prepared), Arguments: call.Arguments, Prepare: again})
}

// dropStaleCalls closes the calls that an earlier turn never reached, as they
// may rest on one that was cut short. Calls that waited for a person go ahead.
func (t *turn) dropStaleCalls(ctx context.Context) error {
	var dropped []store.Payload
	for _, call := range t.talk.pending {
		if t.talk.parked[call.ID] {
			return nil
		}
		dropped = append(dropped, notRun(call, "Not run: the turn ended before this call began. Make it again if it is still needed."))
	}
	return t.note(ctx, dropped...)
}

func notRun(call model.Call, why string) session.ToolFinished {
	return session.ToolFinished{CallID: call.ID, Tool: call.Name, Status: session.ToolNotRun, Output: why, Brief: "not run"}
}
