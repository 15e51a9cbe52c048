// Package spend counts what model calls cost, and holds them to the budgets.
//
// A call's worst case is set aside in the transaction that records its intent,
// so a budget holds however many turns and processes draw on it. A check reads
// running totals, and never the ledger. A cost that is unknown is counted as
// unknown, never as nothing.
package spend

import (
	"time"

	"reeve/internal/agent/session"
	"reeve/internal/platform/store"
)

// Day names the local day that a time falls in.
func Day(t time.Time) string { return t.Local().Format(time.DateOnly) }

// A Payer is all that a call is charged to.
type Payer struct {
	Session, Turn, Workspace, Agent, Task, Day string
}

// PayerOf returns what a session's calls are charged to at a time.
func PayerOf(r store.Reader, sessionID string, now time.Time) (Payer, error) {
	scan := func(row store.Row) (p Payer, err error) {
		p.Session, p.Day = sessionID, Day(now)
		err = row.Scan(&p.Turn, &p.Workspace, &p.Agent, &p.Task)
		return p, err
	}
	return store.One(r, scan, `SELECT CAST(turns AS TEXT), workspace, agent, task FROM sessions WHERE tenant = $1 AND id = $2`, sessionID)
}

// Fold is the store.Fold that counts each receipt, and frees what was set aside
// for its call.
func Fold(tx *store.Tx, e store.Event) error {
	return store.Try(func(_ store.Event, c session.ModelCalled) error {
		if c.PaidBy != "" {
			return nil
		}
		p, err := PayerOf(tx.Reader, e.Stream, e.Time)
		if err != nil {
			return err
		}
		if err := count(tx, p, c); err != nil {
			return err
		}
		return release(tx, p.Session, c.Purpose)
	})(e)
}

func count(tx *store.Tx, p Payer, c session.ModelCalled) error {
	var cost float64
	if c.CostUSD != nil {
		cost = *c.CostUSD
	}
	unpriced := oneIf(c.CostUSD == nil)
	err := tx.Exec(`INSERT INTO spend (tenant, day, session, model, agent, workspace,
			calls, failed, unpriced, estimated, input_tokens, output_tokens, cached_tokens, cost, task)
		VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15)
		ON CONFLICT (tenant, day, session, model, agent) DO UPDATE SET
			calls = spend.calls + $7, failed = spend.failed + $8, unpriced = spend.unpriced + $9, estimated = spend.estimated + $10,
			input_tokens = spend.input_tokens + $11, output_tokens = spend.output_tokens + $12,
			cached_tokens = spend.cached_tokens + $13, cost = spend.cost + $14`,
		p.Day, p.Session, c.Model, p.Agent, p.Workspace,
		oneIf(c.Error == "" && !c.Partial), oneIf(c.Error != ""), unpriced, oneIf(c.Estimated), c.InputTokens, c.OutputTokens, c.CachedTokens, cost, p.Task)
	if err != nil {
		return err
	}
	return tx.Exec(`INSERT INTO accounts (tenant, budget, period, owner, session, spent, unpriced) VALUES
			($1, 'turn', $3, $2, $2, $6, $7), ($1, 'session', '', $2, $2, $6, $7),
			($1, 'workspace', $5, $4, NULL, $6, $7), ($1, 'day', $5, '', NULL, $6, $7)
		ON CONFLICT (tenant, budget, period, owner) DO UPDATE SET spent = accounts.spent + $6, unpriced = accounts.unpriced + $7`,
		p.Session, p.Turn, p.Workspace, p.Day, cost, unpriced)
}

func oneIf(so bool) int {
	if so {
		return 1
	}
	return 0
}
