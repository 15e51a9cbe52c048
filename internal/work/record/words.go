package record

import (
	"fmt"

	"reeve/internal/agent/session"
)

// none stands for a figure that has nothing to be worked out from.
const none = "-"

// Share words the share verified for a person, with the counts that it rests on.
func (r Record) Share() string {
	if r.VerifiedShare == nil {
		return none
	}
	return fmt.Sprintf("%.0f%% (%d of %d)", 100**r.VerifiedShare, r.Verified, r.Ended-r.Unchecked)
}

// AttemptsNeeded words the mean attempts for a person.
func (r Record) AttemptsNeeded() string {
	if r.Attempts == nil {
		return none
	}
	return fmt.Sprintf("%.1f", *r.Attempts)
}

// Cost words all that was spent for a person.
func (r Record) Cost() string { return r.dollars(r.KnownCostUSD) }

// CostPerLanded words the cost of each landed task for a person.
func (r Record) CostPerLanded() string {
	if r.Landed == 0 {
		return none
	}
	return r.dollars(r.KnownCostUSD / float64(r.Landed))
}

func (r Record) dollars(known float64) string {
	switch {
	case r.CostUSD == nil && known > 0:
		return session.Dollars(known) + " + unknown"
	case r.CostUSD == nil:
		return "unknown"
	case r.Estimated:
		return "about " + session.Dollars(known)
	}
	return session.Dollars(known)
}
