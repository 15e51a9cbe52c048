package model

import (
	"cmp"
	"context"
	"time"
)

// A Provider speaks one wire format.
type Provider interface {
	// Stream makes one attempt at a repaired request, and writes the answer
	// into draft as it arrives. It returns nil only if the answer was finished.
	Stream(ctx context.Context, req Request, draft *Draft) error
}

// An Endpoint is one model at one provider.
type Endpoint struct {
	Spec
	Provider Provider
	// Secrets are struck from every error.
	Secrets []string
	// KeyAdvice says what to do when the provider asks for another key.
	KeyAdvice string
}

// A Spec says what a model can do and how it is to be called.
type Spec struct {
	Name string // PROVIDER/MODEL
	ID   string // MODEL, as the provider knows it
	// Window holds input and output together. Zero is unknown.
	Window int
	// MaxOutput is the limit to ask for. Zero leaves it to the server.
	MaxOutput int
	Images    bool
	Price     *Price // nil is unknown

	Thinking    Thinking
	Temperature *float64
	TopP        *float64
	TopK        *int

	// Retries is the number of tries after the first.
	Retries int
	// Stall is the longest wait for new content. Zero is no limit.
	Stall time.Duration
}

// inputWindow is what is left of the window once an answer has room.
func (s Spec) inputWindow() int {
	if s.MaxOutput > 0 {
		return s.Window - min(s.MaxOutput, s.Window/2)
	}
	const usualAnswer = 16_000
	return s.Window - min(usualAnswer, s.Window/4)
}

// affordable is how many output tokens some money buys beside this input, or 0
// if that is no tighter than the model's own limit.
func (s Spec) affordable(money float64, input Usage) int {
	if money == 0 || s.Price == nil {
		return 0
	}
	limit := cmp.Or(s.MaxOutput, usualOutput)
	base := *s.Price.Cost(input)
	input.OutputTokens = limit
	full := *s.Price.Cost(input)
	if full <= money || full == base {
		return 0
	}
	return max(int(float64(limit)*(money-base)/(full-base)), leastOutput)
}

// Rates are in US dollars for a million tokens.
type Rates struct {
	Input, Output, CacheRead, CacheWrite float64
}

// A Price is what a model charges. The zero Price is free.
type Price struct {
	Rates
	// Long applies to the whole of a request with over LongAbove input tokens,
	// if that is not zero.
	Long      Rates
	LongAbove int
}

// Cost is what u comes to in US dollars, or nil for a nil Price.
func (p *Price) Cost(u Usage) *float64 {
	if p == nil {
		return nil
	}
	r := p.Rates
	if p.LongAbove > 0 && u.InputTokens > p.LongAbove {
		r = p.Long
	}
	fresh := max(0, u.InputTokens-u.CachedTokens-u.CacheWriteTokens)
	return new((float64(fresh)*r.Input +
		float64(u.CachedTokens)*r.CacheRead +
		float64(u.CacheWriteTokens)*r.CacheWrite +
		float64(u.OutputTokens)*r.Output) / 1e6)
}
