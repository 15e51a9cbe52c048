package spend

import (
	"fmt"

	"reeve/internal/agent/session"
	"reeve/internal/platform/config"
	"reeve/internal/platform/store"
)

// A Budget names one of the keys under budgets: in the settings.
type Budget string

// The budgets.
const (
	PerTurn      Budget = "turn"
	PerSession   Budget = "session"
	PerWorkspace Budget = "workspace"
	PerDay       Budget = "day"
)

// An Account is one budget, as it applies to one owner in one period.
type Account struct {
	Budget Budget `json:"budget"`
	// Owner is a session's id or a workspace's, and empty for the whole home.
	Owner string `json:"owner,omitempty"`
	// Period is a day or a turn's number, and empty for a session's whole life.
	Period   string  `json:"period,omitempty"`
	CapUSD   float64 `json:"cap_usd"`
	SpentUSD float64 `json:"spent_usd"`
	// UnpricedCalls had no known price, and so are missing from SpentUSD.
	UnpricedCalls int `json:"unpriced_calls"`
}

// Name words which budget this is, and how large.
func (a Account) Name() string {
	whose := string(a.Budget) + "'s"
	if a.Budget == PerWorkspace {
		whose += " daily"
	}
	return fmt.Sprintf("the %s budget of %s", whose, session.Dollars(a.CapUSD))
}

// A Balance is how an account stands.
type Balance struct {
	Account
	// ReservedUSD is the part of LeftUSD that is set aside for calls under way.
	ReservedUSD float64 `json:"reserved_usd"`
	LeftUSD     float64 `json:"left_usd"`

	// warned is the percentage of this cap that was last warned of.
	warned int
}

// Balances returns how each budget that is set stands for a payer, the widest first.
func Balances(r store.Reader, caps config.Budgets, p Payer) (all []Balance, err error) {
	for _, a := range []Account{
		{Budget: PerDay, CapUSD: caps.Day, Period: p.Day},
		{Budget: PerWorkspace, CapUSD: caps.Workspace, Owner: p.Workspace, Period: p.Day},
		{Budget: PerSession, CapUSD: caps.Session, Owner: p.Session},
		{Budget: PerTurn, CapUSD: caps.Turn, Owner: p.Session, Period: p.Turn},
	} {
		if a.CapUSD == 0 {
			continue
		}
		b, err := balance(r, a)
		if err != nil {
			return nil, err
		}
		all = append(all, b)
	}
	return all, nil
}

// balance reads an account in one query, so that a call is seen either as
// reserved or as spent. A call under way counts whatever the period, since its
// receipt is yet to come; an abandoned one, only in its own.
func balance(r store.Reader, a Account) (Balance, error) {
	scan := func(row store.Row) (b Balance, err error) {
		b.Account = a
		err = row.Scan(&b.SpentUSD, &b.UnpricedCalls, &b.warned, &b.ReservedUSD)
		b.LeftUSD = max(b.CapUSD-b.SpentUSD, 0)
		return b, err
	}
	return store.One(r, scan, `SELECT COALESCE(a.spent, 0) + held.lost, COALESCE(a.unpriced, 0),
			CASE WHEN a.warned_cap = $5 THEN a.warned ELSE 0 END, held.reserved
		FROM (SELECT COALESCE(SUM(amount) FILTER (WHERE NOT abandoned), 0) AS reserved,
				COALESCE(SUM(estimate) FILTER (WHERE abandoned AND $3 IN ('', day, turn)), 0) AS lost
			FROM reservations WHERE tenant = $1 AND ($2 = 'day' OR $4 IN (session, workspace))) AS held
		LEFT JOIN accounts a ON a.tenant = $1 AND a.budget = $2 AND a.period = $3 AND a.owner = $4`,
		a.Budget, a.Period, a.Owner, a.CapUSD)
}

// Workspaces returns the ids of those that had a call on a day, the dearest first.
func Workspaces(r store.Reader, day string, limit int) ([]string, error) {
	return store.All(r, store.Column[string],
		`SELECT owner FROM accounts WHERE tenant = $1 AND budget = $2 AND period = $3 ORDER BY spent DESC, owner LIMIT $4`, PerWorkspace, day, limit)
}
