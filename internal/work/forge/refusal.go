package forge

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"reeve/internal/platform/hint"
	"reeve/internal/platform/retry"
	"reeve/internal/platform/text"
)

const (
	maxRefusal = 64 << 10
	maxMessage = 400
	// usualWait is for a rate limit that names no time, and maxWait bounds one that does.
	usualWait = time.Minute
	maxWait   = 24 * time.Hour
)

// ErrUnsupported is what a tracker says of a thing that it can't do.
var ErrUnsupported = errors.New("the service can't do that")

// An Error is a service's answer that is no success. A write that got a Status of 500 or
// more may still have been made. So may one that failed with any other error, unless
// hint.IsInvalid reports it or it is ErrUnsupported.
type Error struct {
	Status  int
	Message string
	// Wait is set for a rate limit. Until it has passed, the Client sends that account nothing.
	Wait time.Duration
}

func (e *Error) Error() string { return e.Message }

// answered reports whether err is an answer with a status.
func answered(err error, status int) bool {
	e, ok := errors.AsType[*Error](err)
	return ok && e.Status == status && e.Wait == 0
}

// refused returns the error for an answer, and holds back further requests if it is a rate limit.
func (a *api) refused(path string, resp *http.Response, body []byte) error {
	e := &Error{Status: resp.StatusCode}
	said, now := reason(body), a.client.now()
	wait := retryAfter(resp.Header, now)
	limited := e.Status == http.StatusTooManyRequests
	switch {
	case a.service.Kind == GitHub && e.Status == http.StatusForbidden:
		limited = wait > 0 || untilReset(resp.Header, now) > 0 || strings.Contains(strings.ToLower(said), "rate limit")
	case a.service.Kind == Linear && (e.Status == http.StatusOK || e.Status == http.StatusBadRequest):
		e.Status = linearStatus(body)
		limited = e.Status == http.StatusTooManyRequests
	case e.Status == http.StatusServiceUnavailable:
		limited = wait > 0
	}
	if limited {
		if e.Wait = wait; e.Wait == 0 {
			e.Wait = untilReset(resp.Header, now)
		}
		if e.Wait == 0 {
			e.Wait = usualWait
		}
		a.client.limit(a.allowance(path), e.Wait)
	}
	e.Message = strings.TrimSpace(fmt.Sprintf("%s answered %d %s", a.name(), e.Status, http.StatusText(e.Status)))
	if said != "" {
		e.Message += ": " + a.quote(said)
	}
	return a.advise(e)
}

// held is the answer that a request would get, were it sent during a rate limit.
func (a *api) held(wait time.Duration) error {
	return a.advise(&Error{Status: http.StatusTooManyRequests, Message: a.name() + "'s rate limit is used up", Wait: wait})
}

func (a *api) advise(e *Error) error {
	access := a.service.Kind.traits().access
	switch {
	case e.Wait > 0:
		return hint.With(e, "Try again in %s.", text.Took(e.Wait))
	case e.Status == http.StatusUnauthorized:
		return hint.With(e, "The token is wrong or has expired. Make one with %s.", access)
	case e.Status == http.StatusForbidden:
		return hint.With(e, "The token needs %s.", access)
	case e.Status == http.StatusNotFound:
		return hint.With(e, "Check that it is in %s at %s, and that the token can see it.", a.project, a.web)
	case e.Status/100 == 3:
		return hint.With(e, "%s has moved, or %s is not the service's own address. Give the present one.", a.project, a.web)
	}
	return e
}

// quote makes a service's words fit for an error. Some repeat the header that they refuse.
func (a *api) quote(said string) string {
	header := a.authorization()
	hide := strings.NewReplacer(header[strings.LastIndex(header, " ")+1:], "[token]", a.service.Token, "[token]")
	return text.Shorten(hide.Replace(text.Line(said)), maxMessage)
}

// reason finds the words in an error's body, under the keys that any of the services use.
func reason(body []byte) string {
	var fields map[string]any
	if json.Unmarshal(body, &fields) != nil {
		if bytes.ContainsRune(body, '<') {
			return ""
		}
		return strings.TrimSpace(string(body))
	}
	var said []string
	for _, key := range []string{"message", "error", "error_description", "detail", "errorMessages", "errors"} {
		said = append(said, words(fields[key])...)
	}
	return strings.Join(slices.Compact(said), "; ")
}

func words(value any) (said []string) {
	switch v := value.(type) {
	case string:
		if v != "" {
			return []string{v}
		}
	case []any:
		for _, each := range v {
			said = append(said, words(each)...)
		}
	case map[string]any:
		if message := words(v["message"]); message != nil {
			// Linear's message may be no more than "Argument Validation Error".
			extensions, _ := v["extensions"].(map[string]any)
			return append(message, words(extensions["userPresentableMessage"])...)
		}
		for _, key := range slices.Sorted(maps.Keys(v)) {
			if w := words(v[key]); w != nil {
				said = append(said, key+": "+strings.Join(w, ", "))
			}
		}
	}
	return said
}

func retryAfter(h http.Header, now time.Time) time.Duration {
	if wait := retry.After(h, now); wait > 0 {
		return bounded(wait)
	}
	return 0
}

// untilReset returns how long it is until an allowance that is used up starts again.
func untilReset(h http.Header, now time.Time) (wait time.Duration) {
	for _, limit := range []struct {
		prefix   string
		inMillis int64
	}{
		{"X-RateLimit-", 1000},         // GitHub
		{"RateLimit-", 1000},           // GitLab
		{"X-Sentry-Rate-Limit-", 1000}, // Sentry
		{"X-RateLimit-Requests-", 1},   // Linear
		{"X-RateLimit-Complexity-", 1}, // Linear
	} {
		if h.Get(limit.prefix+"Remaining") != "0" {
			continue
		}
		reset := h.Get(limit.prefix + "Reset")
		if n, err := strconv.ParseInt(reset, 10, 48); err == nil {
			wait = max(wait, bounded(retry.Until(time.UnixMilli(n*limit.inMillis), h, now)))
		} else if at, err := time.Parse(time.RFC3339, reset); err == nil { // Jira
			wait = max(wait, bounded(retry.Until(at, h, now)))
		}
	}
	return wait
}

func bounded(wait time.Duration) time.Duration { return min(max(wait, time.Second), maxWait) }
