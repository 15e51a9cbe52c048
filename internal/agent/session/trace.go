package session

import (
	"cmp"
	"context"
	"slices"

	"reeve/internal/agent/tool"
	"reeve/internal/platform/store"
	"reeve/internal/platform/trace"
)

// Traces returns those of the messages that a run is about to work on: the ones
// that wait, in order, or else the one that was last taken.
func Traces(r store.Reader, session string) (traces []trace.Context, err error) {
	inbox, err := Inbox(r, session)
	if err != nil {
		return nil, err
	}
	inbox = slices.DeleteFunc(inbox, func(q Queued) bool { return q.Source != FromPerson })
	if len(inbox) == 0 {
		taken, err := lastFromPerson(r, session)
		if err != nil {
			return nil, err
		}
		inbox = []Queued{{UserMessage: taken}}
	}
	for _, q := range inbox {
		if c := trace.Parse(q.Traceparent); c.Valid() {
			traces = append(traces, c)
		}
	}
	return traces, nil
}

// lastFromPerson looks back past the verifier's reports, but not for ever.
func lastFromPerson(r store.Reader, session string) (m UserMessage, err error) {
	const maxReports = 100
	seqs, err := store.All(r, store.Column[int64], `SELECT seq FROM events WHERE tenant = $1 AND stream = $2 AND type = $3 ORDER BY seq DESC LIMIT $4 + 0`,
		session, m.EventType(), maxReports)
	for i := 0; i < len(seqs) && m.Source != FromPerson && err == nil; i++ {
		var events []store.Event
		if events, err = r.Events(session, seqs[i]-1, 1); len(events) == 1 {
			err = store.On(func(found UserMessage) { m = found })(events[0])
		}
	}
	return m, err
}

// EndSpan ends the span of a turn or a run.
func (o Outcome) EndSpan(span *trace.Span) {
	span.String("reeve.outcome", string(o))
	if o == Failed || o == Unverified {
		span.Fail(string(o))
	}
	span.End()
}

// traceTurn starts a turn's span. The function that it returns ends it.
func traceTurn(ctx context.Context, started *TurnStarted) (context.Context, func(error)) {
	ctx, span := trace.Start(ctx, trace.Internal, "turn")
	return ctx, func(err error) {
		span.String("gen_ai.operation.name", "invoke_agent")
		span.String("gen_ai.agent.name", started.Agent)
		span.Int("reeve.turn", started.Turn)
		outcome, _ := Ending(ctx, err)
		outcome.EndSpan(span)
	}
}

// endToolSpan ends the span of a call. One with no status was stopped at the gate.
func endToolSpan(span *trace.Span, done *ToolFinished) {
	if span == nil {
		return
	}
	name, status := cmp.Or(tool.ProperName(done.Tool), "other"), cmp.Or(done.Status, ToolNotRun)
	span.Rename("execute_tool " + name)
	span.String("gen_ai.operation.name", "execute_tool")
	span.String("gen_ai.tool.name", name)
	span.String("reeve.tool.status", string(status))
	if status == ToolFailed || status == ToolRefused {
		span.Fail(string(status))
	}
	span.End()
}
