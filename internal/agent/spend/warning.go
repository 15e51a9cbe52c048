package spend

import (
	"fmt"

	"reeve/internal/agent/session"
	"reeve/internal/platform/store"
	"reeve/internal/platform/text"
)

// The percentages of a budget that are warned of.
const (
	nearly = 80
	full   = 100
)

// Warning is the event that says a budget is nearly used up, or has stopped work.
type Warning struct {
	Account
	// Percent is 80, or 100 once the budget is spent or can't pay for a call.
	Percent int `json:"percent"`
}

func (Warning) EventType() string { return "budget.warning" }

// Summary words the warning for a person.
func (w Warning) Summary() string {
	if w.Percent == full {
		return fmt.Sprintf("Reached %s: %s.", w.Name(), w.spending())
	}
	return fmt.Sprintf("Reached %d%% of %s: %s.", w.Percent, w.Name(), w.spending())
}

func (a Account) spending() string {
	words := session.Dollars(a.SpentUSD) + " is spent"
	if a.UnpricedCalls > 0 {
		words += ", beside " + text.Count(a.UnpricedCalls, "call") + " of unknown cost"
	}
	return words
}

// reached is the highest percentage that the spending calls for a warning of.
func (a Account) reached() int {
	// Sums of floats fall a hair short of round figures.
	const hair = 1e-9
	for _, percent := range [...]int{full, nearly} {
		if a.SpentUSD+hair >= a.CapUSD*float64(percent)/100 {
			return percent
		}
	}
	return 0
}

// warn appends a warning to a session's ledger, unless one as grave was given
// for this account and cap.
func warn(tx *store.Tx, sessionID string, b Balance, percent int) error {
	if percent <= b.warned {
		return nil
	}
	var goesWith *string
	if b.Owner == sessionID {
		goesWith = &sessionID
	}
	err := tx.Exec(`INSERT INTO accounts (tenant, budget, period, owner, session, warned, warned_cap) VALUES ($1, $2, $3, $4, $5, $6, $7)
		ON CONFLICT (tenant, budget, period, owner) DO UPDATE SET warned = $6, warned_cap = $7`,
		b.Budget, b.Period, b.Owner, goesWith, percent, b.CapUSD)
	if err != nil {
		return err
	}
	return tx.Append(sessionID, Warning{b.Account, percent})
}
