package model

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"
)

const (
	firstBackoff   = time.Second
	longestBackoff = 30 * time.Second
	// longestWait is the longest Retry-After that is sat out.
	longestWait = time.Minute
	// emptyTries is low because each empty answer is paid for in full.
	emptyTries = 3
)

var errStalled = errors.New("the model sent no content")

// A completion is one call's way through its attempts.
type completion struct {
	observer Observer
	attempts int
}

// ask tries e until it answers or has had its tries.
func (c *completion) ask(ctx context.Context, e Endpoint, req Request) (Response, error) {
	req.Messages = repair(req.Messages, e.Spec)
	estimate := Usage{InputTokens: EstimateTokens(req), Estimated: true}
	empties := 0
	for try := 1; ctx.Err() == nil; try++ {
		c.attempts++
		receipt := Receipt{Model: e.Name, Attempt: c.attempts, Usage: estimate, CostUSD: e.Price.Cost(estimate)}
		if err := c.observer.Attempting(ctx, receipt); err != nil {
			return Response{}, err
		}
		response, failure := c.attempt(ctx, e, req, receipt)
		if failure == nil {
			return response, nil
		}
		if errors.Is(failure, ErrEmptyAnswer) {
			empties++
		}
		wait := backoff(try, failure)
		again := ctx.Err() == nil && retryable(failure) && try <= e.Retries && empties < emptyTries && wait <= longestWait

		receipt = response.Receipt
		receipt.Error = e.describe(failure)
		if again {
			receipt.RetryInMS = wait.Milliseconds()
		}
		// What was spent is recorded even though the caller has gone.
		if err := c.observer.Failed(context.WithoutCancel(ctx), receipt); err != nil {
			return Response{}, err
		}
		switch {
		case again:
			sleep(ctx, wait)
		case ctx.Err() != nil:
		case errors.Is(failure, ErrContextTooLong):
			return Response{}, e.explain(failure, try)
		default:
			return Response{}, exhausted{e.explain(failure, try)}
		}
	}
	return Response{}, context.Cause(ctx)
}

// attempt makes one attempt. Even if it fails, the response has its receipt.
func (c *completion) attempt(ctx context.Context, e Endpoint, req Request, receipt Receipt) (Response, error) {
	began := time.Now()
	draft, err := c.stream(ctx, e, req)
	receipt.DurationMS = time.Since(began).Milliseconds()

	_, refused := errors.AsType[*Failure](err)
	if refused && len(draft.blocks) == 0 && draft.Usage == (Usage{}) {
		receipt.Usage, receipt.CostUSD = Usage{}, new(0.0)
		return Response{Receipt: receipt}, err
	}
	receipt.Usage = draft.usage(receipt.InputTokens, err == nil)
	receipt.CostUSD = e.Price.Cost(receipt.Usage)
	if draft.CostUSD != nil && *draft.CostUSD >= 0 {
		receipt.CostUSD = draft.CostUSD
	}
	if err != nil {
		return Response{Receipt: receipt}, err
	}
	message := draft.message(e.Name, req)
	stop := draft.stop(message)
	if stop == "" {
		return Response{Receipt: receipt}, ErrEmptyAnswer
	}
	return Response{Message: message, Stop: stop, Receipt: receipt}, nil
}

// stream runs the provider against the stall clock, which only content resets.
func (c *completion) stream(ctx context.Context, e Endpoint, req Request) (*Draft, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	reset := func() {}
	if e.Stall > 0 {
		clock := time.AfterFunc(e.Stall, func() { cancel(fmt.Errorf("%w for %v", errStalled, e.Stall)) })
		defer clock.Stop()
		reset = func() { clock.Reset(e.Stall) }
	}
	draft := &Draft{progress: func(d Delta) {
		reset()
		if d.Text != "" && d.Kind != CallPart {
			c.observer.Streamed(d)
		}
	}}
	err := e.Provider.Stream(ctx, req, draft)
	if err != nil && ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	return draft, err
}

// backoff is the wait after a failed try: what the provider asks for, or else
// a doubling time, with jitter so that parallel sessions do not move in step.
func backoff(try int, err error) time.Duration {
	if f, ok := errors.AsType[*Failure](err); ok && f.RetryAfter > 0 {
		if f.RetryAfter > longestWait {
			return f.RetryAfter
		}
		return min(f.RetryAfter+rand.N(f.RetryAfter/10+1), longestWait)
	}
	ceiling := min(firstBackoff<<min(try-1, 10), longestBackoff)
	return ceiling/2 + rand.N(ceiling/2)
}

func sleep(ctx context.Context, d time.Duration) {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
}
