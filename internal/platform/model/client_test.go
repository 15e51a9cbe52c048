package model_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"reeve/internal/platform/model"
	"reeve/internal/platform/model/modeltest"
)

// These tests are about time, so they run on a fake clock, with a function for
// a provider. The tests of package connect cover the same ground over HTTP.
type provider func(context.Context, *model.Draft) error

func (p provider) Stream(ctx context.Context, _ model.Request, d *model.Draft) error {
	return p(ctx, d)
}

func endpoint(name string, p provider) model.Endpoint {
	price := &model.Price{Rates: model.Rates{Input: 1, Output: 1}}
	return model.Endpoint{Spec: model.Spec{Name: name, Retries: 4, Stall: time.Minute, Price: price}, Provider: p}
}

func failing(f model.Failure) provider {
	return func(context.Context, *model.Draft) error { return &f }
}

func answering(_ context.Context, d *model.Draft) error {
	d.Write(model.TextPart, "Hello.")
	return nil
}

func TestBackoffDoublesWithJitter(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client := model.NewClient(endpoint("a/a", failing(model.Failure{Status: 529})))
		totals := map[time.Duration]bool{}
		for range 10 {
			var seen modeltest.Recorder
			began := time.Now()
			if _, err := client.Complete(t.Context(), model.Request{}, &seen); err == nil || len(seen.Failures) != 5 {
				t.Fatalf("error %v after %d tries", err, len(seen.Failures))
			}
			for i, ceiling := range []int64{1000, 2000, 4000, 8000, 0} {
				if wait := seen.Failures[i].RetryInMS; wait < ceiling/2 || wait > ceiling {
					t.Errorf("wait %d is %d ms", i+1, wait)
				}
			}
			totals[time.Since(began)] = true
		}
		if len(totals) < 5 {
			t.Errorf("the waits barely vary: %v", totals)
		}
	})
}

func TestRetryAfterIsSatOutOnlyIfShort(t *testing.T) {
	for asked, want := range map[time.Duration]time.Duration{time.Minute: 4 * time.Minute, 61 * time.Second: 0} {
		synctest.Test(t, func(t *testing.T) {
			began := time.Now()
			client := model.NewClient(endpoint("a/a", failing(model.Failure{Status: 429, RetryAfter: asked})))
			_, err := client.Complete(t.Context(), model.Request{}, &modeltest.Recorder{})
			wait, told := errors.AsType[*model.WaitError](err)
			if time.Since(began) != want || told != (want == 0) || told && !wait.Until.Equal(began.Add(asked)) {
				t.Errorf("asked for %v: %v after %v", asked, err, time.Since(began))
			}
		})
	}
}

func TestSlowContentIsNoStall(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client := model.NewClient(endpoint("a/a", func(ctx context.Context, d *model.Draft) error {
			call := d.Open(model.CallPart)
			for _, piece := range []string{"{", `"a"`, ":1", "}"} {
				<-time.After(59 * time.Second)
				call.Write(piece)
			}
			return ctx.Err()
		}))
		got, err := client.Complete(t.Context(), model.Request{}, &modeltest.Recorder{})
		if err != nil || got.Receipt.Attempt != 1 || got.Receipt.DurationMS != 4*59_000 {
			t.Errorf("got %+v, %v", got, err)
		}
	})
}

func TestStallIsChargedAndRetried(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var seen modeltest.Recorder
		client := model.NewClient(endpoint("a/a", func(ctx context.Context, d *model.Draft) error {
			if len(seen.Failures) == 0 {
				<-ctx.Done()
				return ctx.Err()
			}
			return answering(ctx, d)
		}))
		_, err := client.Complete(t.Context(), model.Request{}, &seen)
		if f := seen.Failures[0]; err != nil || f.DurationMS != 60_000 || f.Usage != seen.Estimates[0].Usage || f.InputTokens == 0 {
			t.Errorf("error %v after %+v", err, f)
		}
	})
}

func TestFallbackStaysInUseUntilItFails(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		down := map[string]bool{"a/a": true}
		flaky := func(name string) model.Endpoint {
			return endpoint(name, func(ctx context.Context, d *model.Draft) error {
				if down[name] {
					return &model.Failure{Status: 503}
				}
				return answering(ctx, d)
			})
		}
		client := model.NewClient(flaky("a/a"), flaky("b/b"))
		expect := func(name string, attempt int) {
			t.Helper()
			got, err := client.Complete(t.Context(), model.Request{}, &modeltest.Recorder{})
			if err != nil || got.Receipt.Model != name || client.Name() != name || got.Receipt.Attempt != attempt {
				t.Errorf("got %+v, %v", got.Receipt, err)
			}
		}
		expect("b/b", 6)
		expect("b/b", 1)
		down["a/a"], down["b/b"] = false, true
		expect("a/a", 6)
		down["a/a"] = true
		_, err := client.Complete(t.Context(), model.Request{}, &modeltest.Recorder{})
		if err == nil || !strings.Contains(err.Error(), "a/a") || !strings.Contains(err.Error(), "b/b") || client.Name() != "a/a" {
			t.Errorf("error %v, on %s", err, client.Name())
		}
	})
}

func TestTooLongSkipsFallbacks(t *testing.T) {
	client := model.NewClient(endpoint("a/a", failing(model.Failure{Status: 500, Message: "prompt is too long"})), endpoint("b/b", answering))
	var seen modeltest.Recorder
	if _, err := client.Complete(t.Context(), model.Request{}, &seen); !errors.Is(err, model.ErrContextTooLong) || len(seen.Estimates) != 1 {
		t.Errorf("error %v after %d attempts", err, len(seen.Estimates))
	}
}

func TestEmptyAnswerIsTriedThreeTimes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client := model.NewClient(endpoint("a/a", func(_ context.Context, d *model.Draft) error {
			d.Write(model.ThinkingPart, "Hm.")
			d.Write(model.TextPart, "\n")
			return nil
		}))
		var seen modeltest.Recorder
		_, err := client.Complete(t.Context(), model.Request{}, &seen)
		free := slices.ContainsFunc(seen.Failures, func(r model.Receipt) bool { return *r.CostUSD == 0 })
		if !errors.Is(err, model.ErrEmptyAnswer) || len(seen.Failures) != 3 || free {
			t.Errorf("error %v after %+v", err, seen.Failures)
		}
	})
}

func TestCancelledAttemptIsStillCharged(t *testing.T) {
	ctx, cancel := context.WithCancelCause(t.Context())
	cause := errors.New("the person pressed Ctrl-C")
	client := model.NewClient(endpoint("a/a", func(ctx context.Context, d *model.Draft) error {
		d.Usage = model.Usage{InputTokens: 500, OutputTokens: 1}
		d.Write(model.TextPart, strings.Repeat("word", 50))
		cancel(cause)
		return ctx.Err()
	}), endpoint("b/b", answering))
	var seen modeltest.Recorder
	_, err := client.Complete(ctx, model.Request{}, &seen)
	want := model.Usage{InputTokens: 500, OutputTokens: 50, Estimated: true}
	if !errors.Is(err, cause) || len(seen.Failures) != 1 || seen.Failures[0].Usage != want || seen.Failures[0].RetryInMS != 0 {
		t.Errorf("error %v after %+v", err, seen.Failures)
	}
}

func TestCancelEndsTheWaitForARetry(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		began := time.Now()
		client := model.NewClient(endpoint("a/a", failing(model.Failure{Status: 429, RetryAfter: time.Minute})))
		if _, err := client.Complete(ctx, model.Request{}, &modeltest.Recorder{}); !errors.Is(err, context.DeadlineExceeded) || time.Since(began) != time.Second {
			t.Errorf("error %v after %v", err, time.Since(began))
		}
	})
}

type capped struct {
	modeltest.Recorder
	attempting, failed error
}

func (c *capped) Attempting(context.Context, model.Quote) (float64, error) { return 0, c.attempting }
func (c *capped) Failed(context.Context, model.Receipt) error              { return c.failed }

func TestObserversErrorEndsTheCall(t *testing.T) {
	limit := errors.New("over the cap")
	for _, observer := range []*capped{{attempting: limit}, {failed: limit}} {
		client := model.NewClient(endpoint("a/a", failing(model.Failure{Status: 500})), endpoint("b/b", answering))
		if _, err := client.Complete(t.Context(), model.Request{}, observer); !errors.Is(err, limit) {
			t.Errorf("got %v", err)
		}
	}
}
