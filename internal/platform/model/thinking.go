package model

import "slices"

// Effort says how hard a model is to think. Empty leaves it to the provider.
type Effort string

// The efforts, from least to most. XHigh is the providers' alone: a person who
// wants it asks for Max.
const (
	Off     Effort = "off"
	Minimal Effort = "minimal"
	Low     Effort = "low"
	Medium  Effort = "medium"
	High    Effort = "high"
	XHigh   Effort = "xhigh"
	Max     Effort = "max"
)

// ThinkingStyle is the way in which a model is told how hard to think.
type ThinkingStyle int

// The styles.
const (
	// ByEffort takes a named effort. A model that is not known is taken to.
	ByEffort ThinkingStyle = iota
	// ByBudget takes a number of tokens.
	ByBudget
	// NoThinking rejects every setting of thinking.
	NoThinking
)

// Thinking is what a model is asked to do before it answers.
type Thinking struct {
	Style  ThinkingStyle
	Effort Effort
	// Known is set when the model is known to think, so that a provider may
	// ask to see its thoughts even with no Effort.
	Known bool
}

// Among returns the effort in offered that stands in for e: the least that is
// no less than e, or else the greatest. Offered is in rising order; if it is
// empty, every effort is taken as it is.
func (e Effort) Among(offered []Effort) Effort {
	if e == "" || len(offered) == 0 {
		return e
	}
	order := []Effort{Off, Minimal, Low, Medium, High, XHigh, Max}
	for _, o := range offered {
		if slices.Index(order, o) >= slices.Index(order, e) {
			return o
		}
	}
	return offered[len(offered)-1]
}

// Budget is e as a number of tokens, for models that think ByBudget.
func (e Effort) Budget() int {
	switch e {
	case Minimal:
		return 1024
	case Low:
		return 2048
	case Medium:
		return 8192
	case High:
		return 16384
	case XHigh, Max:
		return 24576
	default:
		return 0
	}
}

// OpenAI is e in the words of OpenAI's APIs, and of those that copy them.
func (e Effort) OpenAI() string {
	if e == Off {
		return "none"
	}
	return string(e)
}
