package usage

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"reeve/internal/agent/session"
	"reeve/internal/agent/spend"
	"reeve/internal/platform/text"
)

// A measure is what a chart draws of a row.
type measure struct {
	name string
	of   func(spend.Row) float64
	// words says a row's figure, and tick a point on the axis.
	words func(spend.Row) string
	tick  func(float64) string
	// lacks reports a row whose figure is only a part of the truth.
	lacks func(spend.Row) bool
	// least is the lowest top that its axis has.
	least float64
}

func cost() measure {
	return measure{
		name: "Cost", of: func(r spend.Row) float64 { return r.KnownCostUSD }, words: costWords, least: 0.02,
		tick:  func(usd float64) string { return strings.TrimSuffix(fmt.Sprintf("$%.2f", usd), ".00") },
		lacks: func(r spend.Row) bool { return r.UnpricedCalls > 0 },
	}
}

func tokens() measure {
	return measure{
		name: "Tokens", of: func(r spend.Row) float64 { return float64(r.InputTokens + r.OutputTokens) }, words: tokenWords, least: 100,
		tick:  func(n float64) string { return text.Amount(int(n)) },
		lacks: func(spend.Row) bool { return false },
	}
}

func costWords(r spend.Row) string {
	switch known := session.Dollars(r.KnownCostUSD); {
	case r.UnpricedCalls > 0 && r.KnownCostUSD > 0:
		return known + " + unknown"
	case r.UnpricedCalls > 0:
		return "unknown"
	case r.EstimatedCalls > 0 && r.KnownCostUSD > 0:
		return "about " + known
	default:
		return known
	}
}

func tokenWords(r spend.Row) string {
	if r.EstimatedCalls > 0 {
		return "about " + text.Amount(r.InputTokens+r.OutputTokens)
	}
	return text.Amount(r.InputTokens + r.OutputTokens)
}

func (m measure) highest(rows []spend.Row) (most float64) {
	for _, r := range rows {
		most = max(most, m.of(r))
	}
	return most
}

// top returns the end of an axis that holds every row: a round number whose half is round too.
func (m measure) top(rows []spend.Row) float64 {
	most := max(m.highest(rows), m.least)
	unit := math.Pow(10, math.Floor(math.Log10(most)))
	return math.Ceil(most/unit/2) * 2 * unit
}

// percent returns a part's share of a whole. What is not nothing stays large enough to be seen.
func percent(part, whole float64) float64 {
	if part <= 0 || whole <= 0 {
		return 0
	}
	return min(max(100*part/whole, 1), 100)
}

func coordinate(f float64) string { return strconv.FormatFloat(f, 'f', 2, 64) }

func dayName(day string) string {
	t, _ := time.Parse(time.DateOnly, day) // The page makes the days itself.
	return t.Format("Jan 2")
}
