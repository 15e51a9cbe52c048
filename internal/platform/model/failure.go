package model

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"reeve/internal/platform/hint"
	"reeve/internal/platform/text"
)

// ErrEmptyAnswer is matched by the error for a model that keeps on answering
// with neither text nor a call.
var ErrEmptyAnswer = errors.New("the answer was empty")

// A Failure is a provider's word that an attempt failed, or the lack of any
// way to reach it. Unless an answer had begun, it costs nothing. Any other
// error from a Provider is a broken stream, which is charged for and retried.
type Failure struct {
	// Status is the HTTP status, or what an error in mid-stream gives as one.
	Status int
	// Code holds the provider's names for the error.
	Code       string
	Message    string
	RetryAfter time.Duration
	// Final is set when no retry can help, whatever the status, and Passing when the provider says that one can.
	Final, Passing bool
	Advice         string
}

func (f *Failure) Error() string {
	if f.Status == 0 {
		return f.Message
	}
	return fmt.Sprintf("HTTP %d: %s", f.Status, f.Message)
}

// Is matches ErrContextTooLong, however the provider words it.
func (f *Failure) Is(target error) bool {
	switch {
	case target != ErrContextTooLong:
		return false
	case f.mentions("request too large for"):
		// OpenAI and Groq: it is more than the account may send in a minute, however long it waits.
		return true
	case f.Status == http.StatusTooManyRequests:
		return false
	}
	return f.Status == http.StatusRequestEntityTooLarge || f.mentions(
		"prompt is too long", "prompt too long", "input is too long", "exceed context limit", // Anthropic
		"context_length_exceeded", "exceeds the context window", // OpenAI
		"maximum context length", "maximum model length", "reduce the length of the", // vLLM, OpenRouter, DeepSeek
		"exceed_context_size", "context size has been exceeded", "exceeds the available context size", // llama.cpp
		"increase the physical batch size",                                                                             // llama.cpp, of a text to embed
		"greater than the context length", "context length of only", "context the overflows", "cannot truncate prompt", // LM Studio
		"exceeded model token limit",                                   // Kimi
		"exceeds the maximum number of tokens",                         // Gemini
		"exceeds the context length", "longer than the context length", // Ollama
		"longer than the model's context length", "exceed the configured limit", "maximum context limit",
		"maximum prompt length", "context length exceeded", "context window exceeded",
	)
}

func (f *Failure) mentions(phrases ...string) bool {
	said := strings.ToLower(f.Code + " " + f.Message)
	return slices.ContainsFunc(phrases, func(p string) bool { return strings.Contains(said, p) })
}

func (f *Failure) outOfCredit() bool {
	return f.Status == http.StatusPaymentRequired || f.mentions("insufficient_quota", "billing_error",
		"credit balance is too low", "insufficient balance", "insufficient credits", "exceeded_current_quota")
}

// creditHeld is OpenRouter's word that there will be credit once other calls have ended.
func (f *Failure) creditHeld() bool {
	return f.Status == http.StatusPaymentRequired && f.RetryAfter > 0
}

// keyRefused leaves out the 403 with which OpenRouter turns down what was said.
func (f *Failure) keyRefused() bool {
	return f.Status == http.StatusUnauthorized || f.Status == http.StatusForbidden && !f.mentions("moderation", "content_policy_violation") ||
		f.mentions("api key not valid", "authentication_error", "invalid_api_key")
}

func (f *Failure) rejectsImages() bool {
	return f.mentions("image input is not supported") || // llama.cpp, with a 500
		!retryable(f) && !errors.Is(f, ErrContextTooLong) && f.mentions("image", "multimodal", "multi-modal")
}

func (f *Failure) rejectsSignature() bool {
	return f.Status == http.StatusBadRequest && f.mentions("signature", "encrypted_content", "encrypted content")
}

// rejectedSchema names the tool whose schema is refused: by its place at Anthropic, and by its name at OpenAI.
func (f *Failure) rejectedSchema(tools []Tool) string {
	for i, t := range tools {
		if string(t.Schema) != anyObject && f.mentions(fmt.Sprintf("tools.%d.custom.input_schema", i), fmt.Sprintf("tools.%d.input_schema", i),
			"invalid schema for function '"+strings.ToLower(t.Name)+"'") {
			return t.Name
		}
	}
	return ""
}

// retryable reports whether another try at the same model can help after err.
func retryable(err error) bool {
	f, ok := errors.AsType[*Failure](err)
	switch {
	case !ok, f.creditHeld():
		return true
	case f.Final, f.outOfCredit(), f.keyRefused(), errors.Is(f, ErrContextTooLong):
		return false
	case f.Passing:
		return true
	case f.Status == 0:
		// In mid-stream there are only codes. Responses has a dozen for images.
		return !strings.Contains(f.Code, "image") &&
			!f.mentions("invalid_request", "invalid_prompt", "bio_policy", "data_residency_mismatch", "permission_error", "not_found_error")
	default:
		return f.Status == http.StatusRequestTimeout || f.Status == http.StatusConflict ||
			f.Status == http.StatusTooManyRequests || f.Status >= 500 && f.Status != http.StatusNotImplemented
	}
}

// A WaitError says that a provider wants a longer wait than a call should make.
type WaitError struct {
	// Until is the time to resume.
	Until time.Time
}

func (w *WaitError) Error() string {
	return "it asks for a wait until " + w.Until.Format("2006-01-02 15:04:05 MST")
}

// describe words err for a person: one bounded line that holds no secret.
func (e Endpoint) describe(err error) string {
	said := text.Line(err.Error())
	for _, secret := range e.Secrets {
		said = strings.ReplaceAll(said, secret, "[redacted]")
	}
	return text.Shorten(said, 500)
}

// explain is the error for giving up on e after err. It does not wrap err,
// which may hold a secret.
func (e Endpoint) explain(err error, tries int) error {
	said := e.describe(err)
	if tries > 1 {
		said += fmt.Sprintf(" (tried %d times)", tries)
	}
	plain := fmt.Errorf("%s: %s", e.Name, said)
	f, ok := errors.AsType[*Failure](err)
	switch {
	case errors.Is(err, ErrContextTooLong):
		return fmt.Errorf("%s: %w: %s", e.Name, ErrContextTooLong, said)
	case errors.Is(err, ErrEmptyAnswer):
		return hint.With(fmt.Errorf("%s: %w (tried %s)", e.Name, ErrEmptyAnswer, text.Count(tries, "time")),
			"A local server may answer so when its window is full: set context_window for its provider in config.yaml.")
	case errors.Is(err, errStalled):
		return hint.With(plain, "If the model is only slow, raise stall_timeout for its provider in config.yaml.")
	case !ok:
		return plain
	case f.outOfCredit():
		return hint.With(hint.TooMany.Mark(plain), "Add credit to the account, or choose another model with --model.")
	case f.keyRefused():
		return hint.With(plain, "%s", e.KeyAdvice)
	case f.RetryAfter > longestWait && retryable(f):
		wait := &WaitError{Until: time.Now().Add(f.RetryAfter)}
		return hint.With(hint.TooMany.Mark(fmt.Errorf("%w; %w", plain, wait)), "Go on then with --continue, or choose another model with --model.")
	case f.Status == http.StatusTooManyRequests:
		return hint.TooMany.Mark(plain)
	case f.Advice != "":
		return hint.With(plain, "%s", f.Advice)
	case f.Status == http.StatusNotFound:
		return hint.With(plain, "Check the model's id, and the base URL: openai and compat need its /v1, and the others do not.")
	default:
		return plain
	}
}
