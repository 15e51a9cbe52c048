package optimize

import (
	"cmp"
	"fmt"
	"math"
	"strconv"
	"strings"

	"reeve/internal/platform/text"
)

// Figure writes a number with so many digits that count, and all of those before the point.
func Figure(value float64, digits int) string {
	size := math.Abs(value)
	if size == 0 || size < 1e-6 || size >= 1e15 {
		return strconv.FormatFloat(value+0, 'g', digits, 64)
	}
	words := strconv.FormatFloat(value, 'f', max(digits-1-int(math.Floor(math.Log10(size))), 0), 64)
	if strings.Contains(words, ".") {
		words = strings.TrimSuffix(strings.TrimRight(words, "0"), ".")
	}
	return words
}

// Amount is a value of the metric, with its unit.
func (o Optimisation) Amount(value float64) string {
	return strings.TrimSpace(Figure(value, 4) + " " + o.Unit)
}

// Name is the round's, in a list of them.
func (d Decided) Name() string {
	return cmp.Or(map[int]string{Baseline: "baseline", Confirmation: "confirmation"}[d.N], fmt.Sprint("trial ", d.N))
}

// Words is the mean, and the spread if there is any.
func (c Comparison) Words() string {
	if c.Spread == 0 {
		return Figure(c.Value, 4)
	}
	return Figure(c.Value, 4) + " ± " + Figure(c.Spread, 2)
}

// share is an amount as a part of the rival's value, unless that is 0.
func (c Comparison) share(amount float64) string {
	if c.Rival == 0 {
		return Figure(math.Abs(amount), 3)
	}
	return Figure(math.Abs(100*amount/c.Rival), 3) + "%"
}

// Change says how it differs from the rival, beside the noise.
func (c Comparison) Change() string {
	words := "the same"
	if c.Gain > 0 {
		words = c.share(c.Gain) + " better"
	} else if c.Gain < 0 {
		words = c.share(c.Gain) + " worse"
	}
	if c.Noise > 0 {
		words += ", with noise of " + c.share(c.Noise)
	}
	return words
}

// Why says what led to the verdict.
func (d Decided) Why() string {
	if d.Comparison == nil || d.N == Baseline {
		return d.Reason
	}
	return text.Dotted(d.Comparison.Change(), d.Reason)
}

// Result says in a sentence what has been gained. It is empty until something is kept.
func (o Optimisation) Result() string {
	if o.Best == Baseline {
		return ""
	}
	kept := 0
	for _, r := range o.Rounds {
		if r.Verdict == Kept {
			kept++
		}
	}
	count := fmt.Sprintf("Kept %d of %s", kept, text.Count(len(o.Rounds)-1, "trial"))
	if last := o.Confirmation; last != nil && last.Comparison != nil {
		c := last.Comparison
		return fmt.Sprintf("%s. Measured again: from %s to %s, which is %s.", count, o.Amount(c.Rival), o.Amount(c.Value), c.Change())
	}
	return fmt.Sprintf("%s: from %s to %s, which is not confirmed.", count, o.Amount(o.Rounds[Baseline].Comparison.Value), o.Amount(o.Rounds[o.Best].Comparison.Value))
}

// Scale returns where a value lies in a plot of all rounds with their spreads, from 0 to 1, and the values at its ends.
func (o Optimisation) Scale() (at func(value float64) float64, low, high float64) {
	low, high = math.Inf(1), math.Inf(-1)
	for _, r := range o.Rounds {
		if c := r.Comparison; c != nil {
			low, high = min(low, c.Value-c.Spread), max(high, c.Value+c.Spread)
		}
	}
	if low > high {
		low, high = 0, 0
	}
	if low == high {
		room := cmp.Or(math.Abs(low)/10, 1)
		low, high = low-room, high+room
	}
	return func(value float64) float64 { return min(max((value-low)/(high-low), 0), 1) }, low, high
}

// VerdictWord is the verdict as a person reads it.
func (d Decided) VerdictWord() string {
	switch {
	case d.Verdict == "":
		return "unfinished"
	case d.N == Confirmation && d.Verdict == Kept:
		return "holds"
	case d.Verdict == Noise:
		return "no clear gain"
	}
	return string(d.Verdict)
}
