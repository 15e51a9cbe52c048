package model

import "cmp"

// No API takes a lower output limit than leastOutput, and some refuse one above
// usualOutput.
const leastOutput, usualOutput = 16, 32_000

// A Quote says what an attempt can cost, before it is made.
type Quote struct {
	// Estimate is the receipt that the attempt earns if it is sent and nothing
	// comes back: estimated input, no output.
	Estimate Receipt
	// Least and Most are the worst cases, in US dollars, with the shortest output
	// limit and with the one that stands. Both are 0 if the price is unknown.
	Least, Most float64

	// output is the number of tokens that Most pays for. If open is set, nothing
	// holds the model to it but a limit that is sent.
	output int
	open   bool
	// highest is the highest limit that the provider is known to take.
	highest int
}

// quote prices an attempt whose output limit is the model's own, unless given.
func (s Spec) quote(estimate Receipt, limit int) Quote {
	q := Quote{Estimate: estimate, output: cmp.Or(limit, s.MaxOutput), highest: cmp.Or(s.MaxOutput, usualOutput)}
	if q.output == 0 && s.Window > estimate.InputTokens {
		q.output = s.Window - estimate.InputTokens
	}
	if q.output == 0 {
		q.output, q.open = usualOutput, true
	}
	if s.Price != nil {
		q.Least = s.Price.worst(estimate.InputTokens, min(leastOutput, q.output))
		q.Most = s.Price.worst(estimate.InputTokens, q.output)
	}
	return q
}

// worst is the cost if the input has a third more tokens than it seems to, as
// code and most languages but English do, and all are at their dearest rate.
func (p *Price) worst(input, output int) float64 {
	fresh := Usage{InputTokens: input + input/3, OutputTokens: output}
	cached := fresh
	cached.CacheWriteTokens = cached.InputTokens
	return max(*p.Cost(fresh), *p.Cost(cached))
}

// limit is the output limit that keeps the attempt within some money, or 0 if it
// needs none of its own.
func (q Quote) limit(money float64) int {
	switch {
	case money == 0, q.Most == q.Least, money >= q.Most && !q.open:
		return 0
	case money >= q.Most:
		return q.output
	}
	more := float64(q.output-leastOutput) * max(money-q.Least, 0) / (q.Most - q.Least)
	return min(leastOutput+int(more), q.highest)
}
