package op

import (
	"context"
	"time"

	"reeve/internal/agent/session"
	"reeve/internal/platform/trace"
	"reeve/internal/work/verify"
)

// startTraced is start, in the run's span. A worker's run goes on with the trace of
// the first message that it takes, and links to those of the rest.
func (l *launch) startTraced(ctx context.Context, runner *session.Runner) (verify.RunEnded, error) {
	var links []trace.Context
	if l.shift != nil {
		// Tracing fails no run. If the store is broken, the run itself says so.
		if traces, _ := session.Traces(runner.Read(ctx), runner.ID); len(traces) > 0 {
			ctx, links = trace.With(ctx, traces[0]), traces[1:]
		}
	}
	ctx, span := trace.Start(ctx, trace.Internal, "run")
	for _, c := range links {
		span.Link(c)
	}
	span.String("gen_ai.conversation.id", runner.ID)
	began := time.Now()
	ended, err := l.start(ctx, runner)
	if err != nil {
		session.Failed.EndSpan(span)
		return ended, err
	}
	l.Log.InfoContext(ctx, "run ended", "session", runner.ID, "outcome", ended.Outcome, "duration_ms", time.Since(began).Milliseconds())
	span.Int("reeve.run", ended.Run)
	ended.Outcome.EndSpan(span)
	return ended, nil
}
