// Package record keeps how each agent and model has done on the board's tasks, so
// that people can choose one by its work on their own code.
//
// Only the verifier's word counts as proof, and a cost that is unknown is never
// counted as nothing. The figures are kept as events arrive, and outlast their sessions.
package record

import (
	"reeve/internal/agent/session"
	"reeve/internal/agent/spend"
	"reeve/internal/platform/store"
	"reeve/internal/work/verify"
)

// Fold is the store.Fold that keeps the efforts: what one agent and model did in one
// session of a task. An event counts for the session's latest effort, if it has one.
func Fold(tx *store.Tx, e store.Event) error {
	update := func(set, where string, args ...any) error {
		return tx.Exec(`UPDATE efforts SET `+set+` WHERE tenant = $1 AND session = $2 AND latest `+where, append([]any{e.Stream}, args...)...)
	}
	return store.Each(
		store.Try(func(_ store.Event, t session.TurnStarted) error { return begin(tx, e, t) }),
		store.Try(func(_ store.Event, c session.ModelCalled) error {
			if c.CostUSD == nil {
				return update(`receipts = receipts + 1, unpriced = unpriced + 1`, ``)
			}
			return update(`receipts = receipts + 1, cost = cost + $3, estimated = estimated OR $4`, ``, *c.CostUSD, c.Estimated && *c.CostUSD > 0)
		}),
		store.Try(func(_ store.Event, c verify.ChecksStarted) error {
			if c.Attempt == 0 {
				return nil
			}
			// The same work may be judged again, as after a crash.
			return update(`attempts = attempts + 1, unjudged = FALSE`, `AND unjudged AND NOT proved`)
		}),
		store.Try(func(store.Event, verify.HandedOff) error { return update(`gave_up = TRUE`, `AND NOT proved`) }),
		store.Try(func(_ store.Event, end verify.RunEnded) error { return conclude(tx, e.Stream, end) }),
	)(e)
}

// begin makes a turn's agent and model the latest effort of its session.
func begin(tx *store.Tx, e store.Event, t session.TurnStarted) error {
	run, _, err := store.Last[verify.RunStarted](tx.Reader, e.Stream)
	if err != nil || run.Task == "" {
		return err
	}
	if err := tx.Exec(`UPDATE efforts SET latest = FALSE WHERE tenant = $1 AND session = $2`, e.Stream); err != nil || run.Reading {
		return err
	}
	return tx.Exec(`INSERT INTO efforts (tenant, session, agent, model, task, day, unjudged) VALUES ($1, $2, $3, $4, $5, $6, $7)
		ON CONFLICT (tenant, session, agent, model) DO UPDATE SET latest = TRUE, gave_up = FALSE, day = $6, unjudged = $7`,
		e.Stream, t.Agent, t.Model, run.Task, spend.Day(e.Time), run.Proves() && !run.WantRed)
}

// conclude gives a proof to all who have worked towards it.
func conclude(tx *store.Tx, sessionID string, end verify.RunEnded) error {
	if end.Outcome != session.Verified {
		return nil
	}
	run, _, err := store.Last[verify.RunStarted](tx.Reader, sessionID)
	// Files that pass as they were found may be a person's work.
	if err != nil || run.Task == "" || run.Claimed && end.Attempts <= 1 {
		return err
	}
	return tx.Exec(`UPDATE efforts SET proved = TRUE WHERE tenant = $1 AND task = $2 AND NOT gave_up`, run.Task)
}
