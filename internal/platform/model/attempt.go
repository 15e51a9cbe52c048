package model

import (
	"cmp"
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

// ask tries one model until it answers or has had its tries.
func (c *completion) ask(ctx context.Context, l *link, req Request) (Response, error) {
	var tries tally
	for ctx.Err() == nil {
		sent := l.prepare(req)
		c.attempts++
		estimate := Usage{InputTokens: EstimateTokens(sent), Estimated: true}
		if limit := l.affordable(req.MaxCost, estimate); limit > 0 {
			sent.MaxOutput = min(limit, cmp.Or(req.MaxOutput, limit))
		}
		receipt := Receipt{Model: l.Name, Attempt: c.attempts, Usage: estimate, CostUSD: l.Price.Cost(estimate)}
		quote := l.quote(receipt, sent.MaxOutput)
		allowed, err := c.observer.Attempting(ctx, quote)
		if err != nil {
			return Response{}, err
		}
		sent.MaxOutput = cmp.Or(quote.limit(allowed), sent.MaxOutput)
		response, failure := c.tracedAttempt(ctx, l.Endpoint, sent, receipt)
		if failure == nil {
			return response, nil
		}
		wait, again := tries.next(l, sent, failure)
		receipt = response.Receipt
		receipt.Error = l.describe(failure)
		if again && ctx.Err() == nil {
			receipt.RetryInMS = wait.Milliseconds()
		}
		// What was spent is recorded even if the caller has gone.
		if err := c.observer.Failed(context.WithoutCancel(ctx), receipt); err != nil {
			return Response{}, err
		}
		switch {
		case again || ctx.Err() != nil:
			sleep(ctx, wait)
		case errors.Is(failure, ErrContextTooLong):
			return Response{}, l.explain(failure, tries.failed)
		default:
			return Response{}, exhausted{l.explain(failure, tries.failed)}
		}
	}
	return Response{}, context.Cause(ctx)
}

// A tally counts one model's failures in one call.
type tally struct{ failed, empty int }

// next counts a failure, and says whether to try again, and when.
func (t *tally) next(l *link, sent Request, failure error) (wait time.Duration, again bool) {
	if l.learn(sent, failure) {
		return time.Millisecond, true
	}
	t.failed++
	if errors.Is(failure, ErrEmptyAnswer) {
		t.empty++
	}
	wait = backoff(t.failed, failure)
	return wait, retryable(failure) && t.failed <= l.Retries && t.empty < emptyTries && wait <= longestWait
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
