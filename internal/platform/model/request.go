package model

import (
	"context"
	"errors"
)

// ErrContextTooLong is matched, with errors.Is, by every provider's way of
// saying that a request does not fit the model's window.
var ErrContextTooLong = errors.New("the conversation does not fit the model's context window")

// A Request is everything that a model sees. Messages need not be well formed
// (neighbours of one role, calls without results): the client repairs them.
// The client keeps their parts, so a part and what it points to are never
// changed in place.
type Request struct {
	System   string
	Tools    []Tool
	Messages []Message
	// CacheKey is the same for all requests of one conversation.
	CacheKey string
	// TakenIDs are those that no new call may have, beside the ones in Messages.
	TakenIDs []string
	// MaxCost, unless zero, is the money left for the call, in US dollars.
	MaxCost float64
	// MaxOutput, unless zero, replaces the model's output limit. The client lowers
	// it where a full answer would cost more than MaxCost, or than the Observer allows.
	MaxOutput int
}

// Stop says why a model stopped, judged by what it wrote.
type Stop string

// The reasons to stop.
const (
	StopEnd     Stop = "end"
	StopCalls   Stop = "tool_calls"
	StopLength  Stop = "length"
	StopRefusal Stop = "refusal"
)

// A Response is a finished assistant message, with the receipt of the attempt
// that produced it.
type Response struct {
	Message Message
	Stop    Stop
	Receipt Receipt
}

// Usage counts tokens. InputTokens includes those read from or written to a
// cache, and OutputTokens includes thinking.
type Usage struct {
	InputTokens      int `json:"input_tokens"`
	OutputTokens     int `json:"output_tokens"`
	CachedTokens     int `json:"cached_tokens"`
	CacheWriteTokens int `json:"cache_write_tokens,omitempty"`
	// Estimated is set when the provider did not report the counts.
	Estimated bool `json:"estimated,omitempty"`
}

// A Receipt accounts for one attempt at one call, whether or not it worked.
type Receipt struct {
	Model   string `json:"model"`
	Attempt int    `json:"attempt"`
	Usage
	// CostUSD is nil when the model's price is unknown.
	CostUSD    *float64 `json:"cost_usd"`
	DurationMS int64    `json:"duration_ms"`
	Error      string   `json:"error,omitempty"`
	// RetryInMS is the wait before the next attempt, if there is to be one.
	RetryInMS int64 `json:"retry_in_ms,omitempty"`
	// Partial marks the cost so far of a call that a later receipt ends.
	Partial bool `json:"partial,omitempty"`
}

// A Delta is a piece of an answer that is still being written.
type Delta struct {
	Kind PartKind // TextPart or ThinkingPart
	Text string
}

// An Observer follows a call through its retries and fallbacks.
type Observer interface {
	// Attempting is called before each attempt. It returns the most that the
	// attempt may cost, no less than q.Least, or 0 to set no bound. An error ends
	// the call, and is returned as it is.
	Attempting(ctx context.Context, q Quote) (allowed float64, err error)
	// Streamed passes on the answer as it arrives.
	Streamed(Delta)
	// Failed reports an attempt that gave no answer, a cancelled one too; what
	// it streamed is void. An error ends the call.
	Failed(ctx context.Context, r Receipt) error
}
