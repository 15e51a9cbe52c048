package session

import (
	"fmt"

	"reeve/internal/platform/model"
)

// Usage is a sum of receipts.
type Usage struct {
	// Calls counts the model calls that were answered.
	Calls        int  `json:"model_calls"`
	InputTokens  int  `json:"input_tokens"`
	OutputTokens int  `json:"output_tokens"`
	CachedTokens int  `json:"cached_tokens"`
	Estimated    bool `json:"estimated,omitempty"`
	// CostUSD is nil once any receipt had no known price.
	CostUSD *float64 `json:"cost_usd"`
}

// NoUsage is the sum of no receipts, whose cost is known to be nothing.
func NoUsage() Usage { return Usage{CostUSD: new(0.0)} }

// Plus adds a receipt.
func (u Usage) Plus(r model.Receipt) Usage {
	one := Usage{0, r.InputTokens, r.OutputTokens, r.CachedTokens, r.Estimated, r.CostUSD}
	if r.Error == "" && !r.Partial {
		one.Calls = 1
	}
	return u.And(one)
}

// And adds another sum.
func (u Usage) And(r Usage) Usage {
	u.Calls += r.Calls
	u.InputTokens += r.InputTokens
	u.OutputTokens += r.OutputTokens
	u.CachedTokens += r.CachedTokens
	u.Estimated = u.Estimated || r.Estimated
	if u.CostUSD == nil || r.CostUSD == nil {
		u.CostUSD = nil
	} else {
		u.CostUSD = new(*u.CostUSD + *r.CostUSD)
	}
	return u
}

// Cost words the cost for a person.
func (u Usage) Cost() string {
	switch {
	case u.CostUSD == nil:
		return "cost unknown"
	case u.Estimated && *u.CostUSD > 0:
		return "about " + Dollars(*u.CostUSD)
	}
	return Dollars(*u.CostUSD)
}

// Dollars writes an amount with enough places that a small one is not $0.00.
func Dollars(amount float64) string {
	if 0 < amount && amount < 0.1 {
		return fmt.Sprintf("$%.4f", max(amount, 0.0001))
	}
	return fmt.Sprintf("$%.2f", amount)
}
