// Package retry reads how long a server asks to be left alone, the same way for every client.
package retry

import (
	"net/http"
	"strconv"
	"time"
)

const longest = 365 * 24 * time.Hour

// After returns the wait that an answer's headers ask for: from a millisecond to a year, or 0 if they ask for none.
func After(h http.Header, now time.Time) time.Duration {
	bounded := func(ns float64) time.Duration {
		return time.Duration(max(float64(time.Millisecond), min(ns, float64(longest))))
	}
	if ms, err := strconv.ParseFloat(h.Get("Retry-After-Ms"), 64); err == nil && ms >= 0 {
		return bounded(ms * float64(time.Millisecond))
	}
	if seconds, err := strconv.ParseFloat(h.Get("Retry-After"), 64); err == nil && seconds >= 0 {
		return bounded(seconds * float64(time.Second))
	}
	if at, err := http.ParseTime(h.Get("Retry-After")); err == nil {
		return bounded(float64(Until(at, h, now)))
	}
	return 0
}

// Until returns how far off a time in an answer is. It goes by the server's clock, which ours may be far from.
func Until(at time.Time, h http.Header, now time.Time) time.Duration {
	if theirs, err := http.ParseTime(h.Get("Date")); err == nil {
		now = theirs
	}
	return at.Sub(now)
}
