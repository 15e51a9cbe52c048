package verify

import (
	"context"

	"reeve/internal/platform/trace"
)

// traceCheck starts the span of a check, which is known by its place in the list:
// its command may hold a secret. The function that it returns ends the span.
func traceCheck(ctx context.Context, attempt, index int) func(Evidence, error) {
	_, span := trace.Start(ctx, trace.Internal, "check")
	return func(e Evidence, err error) {
		defer span.End()
		span.Int("reeve.attempt", attempt)
		span.Int("reeve.check", index+1)
		if err != nil {
			span.Fail("not_run")
			return
		}
		span.Int("process.exit.code", e.ExitCode)
		// A baseline that fails is what the work is there to mend.
		if !e.Passed && attempt > 0 {
			span.Fail("failed")
		}
	}
}
