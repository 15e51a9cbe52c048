package wire

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"reeve/internal/platform/model"
	"reeve/internal/platform/retry"
)

const maxErrorBody = 64 << 10

// refusal reads a response that has a status of failure.
func refusal(resp *http.Response) *model.Failure {
	if to, err := resp.Location(); err == nil && resp.StatusCode < http.StatusBadRequest {
		return &model.Failure{
			Status:  resp.StatusCode,
			Message: fmt.Sprintf("the server redirects to %s://%s, which is not followed", to.Scheme, to.Host),
			Advice:  "If you trust that address, make it the base URL.",
		}
	}
	// Whatever part of the body arrives is better than none.
	body, _ := io.ReadAll(io.LimitReader(resp.Body, maxErrorBody))
	f := parseFailure(body)
	f.Status = resp.StatusCode
	f.Message = cmp.Or(f.Message, http.StatusText(f.Status), "no reason given")
	f.RetryAfter = cmp.Or(retry.After(resp.Header, time.Now()), f.RetryAfter)
	// Anthropic and OpenAI overrule their statuses with this. A time to come back at still stands.
	should := resp.Header.Get("X-Should-Retry")
	f.Passing, f.Final = should == "true", should == "false" && f.RetryAfter == 0
	return f
}

// Error is the "error" member of an event, in any provider's form.
type Error struct{ failure *model.Failure }

// UnmarshalJSON reads an object or a string. Null and empty ones are no error.
func (e *Error) UnmarshalJSON(data []byte) error {
	if s := string(data); s != "null" && s != `""` && s != "{}" && s != "false" {
		e.failure = parseFailure(data)
	}
	return nil
}

// Err returns the error, or nil if the event had none.
func (e Error) Err() error {
	if e.failure == nil {
		return nil
	}
	return e.failure
}

// Failure reads an event that is nothing but an error.
func Failure(data []byte) error { return parseFailure(data) }

// parseFailure finds the message in an error: a string, an object, either of
// them under "error", or a list of those.
func parseFailure(body []byte) *model.Failure {
	body = bytes.TrimSpace(body)
	var list []json.RawMessage
	if json.Unmarshal(body, &list) == nil && len(list) > 0 {
		body = list[0]
	}
	var e struct {
		Error              json.RawMessage
		Message, Detail    string
		Type, Code, Status any
		Metadata           upstream
		Details            []struct{ RetryDelay string } // Gemini's Retry-After
	}
	// A member of an unexpected type is skipped, and the others are still read.
	_ = json.Unmarshal(body, &e)
	if e.Message == "" && bytes.HasPrefix(e.Error, []byte("{")) {
		body = e.Error
		_ = json.Unmarshal(body, &e)
	}
	if e.Message == "" && json.Unmarshal(e.Error, &e.Message) != nil {
		_ = json.Unmarshal(body, &e.Message)
	}
	f := &model.Failure{Message: strings.TrimSpace(cmp.Or(e.Message, e.Detail, string(body)) + " " + e.Metadata.words())}
	for _, code := range []any{e.Type, e.Code, e.Status, e.Metadata.ErrorType} {
		switch code := code.(type) {
		case string:
			f.Code += code + " "
		case float64:
			if 400 <= code && code < 600 {
				f.Status = int(code)
			}
		}
	}
	for _, d := range e.Details {
		if delay, err := time.ParseDuration(d.RetryDelay); err == nil {
			f.RetryAfter = delay
		}
	}
	return f
}

// upstream is what OpenRouter adds to an error. Raw is the model's maker's own, as text or as an object.
type upstream struct {
	Raw       json.RawMessage
	ErrorType string `json:"error_type"`
}

func (u upstream) words() (said string) {
	if json.Unmarshal(u.Raw, &said) != nil {
		return string(u.Raw)
	}
	return said
}
