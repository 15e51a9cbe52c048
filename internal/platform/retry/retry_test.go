package retry_test

import (
	"net/http"
	"testing"
	"time"

	"reeve/internal/platform/retry"
)

func TestRetryAfterInEveryForm(t *testing.T) {
	const day = 24 * time.Hour
	now := time.Date(2026, 3, 1, 0, 0, 0, 0, time.UTC)
	in := func(d time.Duration) []string { return []string{now.Add(d).Format(http.TimeFormat)} }
	for _, c := range []struct {
		header http.Header
		want   time.Duration
	}{
		{http.Header{"Retry-After": {"2"}}, 2 * time.Second},
		{http.Header{"Retry-After": {"1e30"}}, 365 * day},
		{http.Header{"Retry-After": {"-1"}}, 0},
		{http.Header{"Retry-After": {"NaN"}}, 0},
		{http.Header{"Retry-After": {"soon"}}, 0},
		{http.Header{"Retry-After": {"1"}, "Retry-After-Ms": {"250"}}, 250 * time.Millisecond},
		{http.Header{"Retry-After": in(3 * day)}, 3 * day},
		{http.Header{"Retry-After": in(-day)}, time.Millisecond},
		{http.Header{"Retry-After": in(time.Minute - day), "Date": in(-day)}, time.Minute},
	} {
		if got := retry.After(c.header, now); got != c.want {
			t.Errorf("%v is %v", c.header, got)
		}
	}
}
