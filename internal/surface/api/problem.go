package api

import (
	"cmp"
	"errors"
	"net/http"
	"strings"

	"reeve/internal/platform/hint"
)

// MediaProblem is the media type of a Problem.
const MediaProblem = "application/problem+json"

// The codes of errors that have no kind, and the one kind that only HTTP has.
const (
	codeInvalid            = "invalid"
	codeInternal           = "internal"
	wrongMethod  hint.Kind = "method_not_allowed"
)

// A Problem is an error, in the form of RFC 9457.
type Problem struct {
	Type    string `json:"type"`
	Title   string `json:"title"`
	Status  int    `json:"status"`
	Detail  string `json:"detail" doc:"what failed, and why"`
	Code    string `json:"code" doc:"the kind of error, for a program to act on"`
	Hint    string `json:"hint,omitempty" doc:"what to do about it"`
	Field   string `json:"field,omitempty" doc:"the part of the input that is at fault"`
	Invalid bool   `json:"invalid,omitempty" doc:"the request or the settings are at fault, and nothing was done"`
}

// A fieldError is a fault in one field of an input.
type fieldError struct {
	error
	field string
}

func (f fieldError) Unwrap() error { return f.error }

func problemOf(err error) Problem {
	if large, ok := errors.AsType[*http.MaxBytesError](err); ok {
		err = errTooLarge(large.Limit)
	}
	fault, _ := errors.AsType[fieldError](err)
	kind := hint.KindOf(err)
	p := Problem{Type: "about:blank", Detail: err.Error(), Hint: hint.Of(err), Field: fault.field, Invalid: hint.IsInvalid(err)}
	status, code := http.StatusInternalServerError, codeInternal
	if p.Invalid {
		status, code = http.StatusBadRequest, codeInvalid
	}
	p.Status, p.Code = cmp.Or(statusOf(kind), status), cmp.Or(string(kind), code)
	p.Title = http.StatusText(p.Status)
	return p
}

func statusOf(kind hint.Kind) int {
	switch kind {
	case hint.NotFound:
		return http.StatusNotFound
	case hint.Conflict, hint.Untrusted:
		return http.StatusConflict
	case hint.Unauthenticated:
		return http.StatusUnauthorized
	case hint.Forbidden:
		return http.StatusForbidden
	case hint.TooLarge:
		return http.StatusRequestEntityTooLarge
	case hint.TooMany:
		return http.StatusTooManyRequests
	case hint.NoRoom:
		return http.StatusInsufficientStorage
	case hint.Unavailable:
		return http.StatusServiceUnavailable
	case wrongMethod:
		return http.StatusMethodNotAllowed
	}
	return 0
}

// Err returns an error with the text, advice and kind of the one that p was made from.
func (p Problem) Err() error {
	err := errors.New(p.Detail)
	if p.Invalid {
		err = hint.Invalid(err)
	}
	if p.Code != "" && p.Code != codeInvalid && p.Code != codeInternal {
		err = hint.Kind(p.Code).Mark(err)
	}
	if p.Hint != "" {
		err = hint.With(err, "%s", p.Hint)
	}
	return err
}

func (s *Server) refuse(w http.ResponseWriter, r *http.Request, err error) {
	p := problemOf(err)
	w.Header().Del("Content-Disposition")
	switch p.Status {
	case http.StatusUnauthorized:
		w.Header().Set("WWW-Authenticate", `Bearer realm="reeve"`)
	case http.StatusTooManyRequests, http.StatusServiceUnavailable:
		w.Header().Set("Retry-After", "1")
	}
	if s.options.Explain != nil && wantsPage(r) {
		s.options.Explain(w, r, p, s.signInAt(r))
		return
	}
	_ = writeJSON(w, p.Status, MediaProblem, p) // A client that has gone can't be told.
}

func wantsPage(r *http.Request) bool {
	return isSafe(r) && strings.Contains(r.Header.Get("Accept"), "text/html") && !strings.HasPrefix(r.URL.Path, "/v1/")
}
