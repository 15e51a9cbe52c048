// Package verify decides when work is done. It runs the checks itself, before
// the work and after each attempt, and hands failures back to the agent.
//
// A run is verified only if every check passed on the very tree that it
// delivers, and the agent changed something. An agent's word is a claim. For a
// private checkout the checks run on a clean copy of that tree, so nothing else
// that the agent has touched can make them pass. Criteria that no command can
// decide go to judges, which are asked only after that, and can only add a no.
package verify

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"reeve/internal/agent/ask"
	"reeve/internal/agent/session"
	"reeve/internal/platform/hint"
	"reeve/internal/platform/model"
	"reeve/internal/platform/store"
	"reeve/internal/platform/text"
	"reeve/internal/work/checkout"
)

// A prover takes one run from where it stands to its end.
type prover struct {
	*session.Runner
	*Progress
	agent    session.Agent
	checkout *checkout.Checkout
	aids     Aids
	// output is the latest answer, if that fits the run's schema.
	output json.RawMessage
}

// ErrHandOff is returned for a run that stays open for its successor.
var ErrHandOff = errors.New("the run is handed to another agent")

// ErrRelaunch is what a turn returns to leave the run open to go on under other options.
var ErrRelaunch = errors.New("the run goes on under other options")

// HandedOff is the event that says why a run's successor takes over.
type HandedOff struct {
	From   string `json:"from"`
	To     string `json:"to"`
	Reason string `json:"reason"`
}

func (HandedOff) EventType() string { return "run.handed_off" }

// Run carries the session's latest run, which has been started, to its end. Any
// error but ErrHandOff or ErrRelaunch means that even the result could not be recorded.
func Run(ctx context.Context, r *session.Runner, progress *Progress, agent session.Agent, files *checkout.Checkout, aids Aids) (RunEnded, error) {
	p := &prover{Runner: r, Progress: progress, agent: agent, checkout: files, aids: aids}
	p.agent.Brief = p.brief
	start := time.Now()
	if err := p.catchUp(ctx); err != nil {
		return RunEnded{}, err
	}
	// A crash must not refill the purse, nor wind back the clock.
	for _, receipt := range p.receipts {
		agent.Budget.Charge(receipt)
	}
	used := p.clock.worked
	if from := p.Started.ClockFrom; !from.IsZero() {
		used = time.Since(from)
	}
	ctx, stop := agent.Budget.Start(ctx, used)
	defer stop()

	outcome, err := p.prove(ctx)
	if errors.Is(err, ErrRelaunch) && ctx.Err() == nil {
		return RunEnded{}, cmp.Or(r.Dismiss(), ErrRelaunch)
	}
	if _, tried := errors.AsType[spent](err); p.Started.Successor != "" && ctx.Err() == nil && (tried || errors.Is(err, hint.TooMany)) {
		return RunEnded{}, cmp.Or(r.Dismiss(), p.record(ctx, HandedOff{agent.Name, p.Started.Successor, err.Error()}), ErrHandOff)
	}
	return p.conclude(ctx, start, outcome, err)
}

// Abandon ends an open run that no agent can go on with, and keeps its work.
func Abandon(ctx context.Context, r *session.Runner, progress *Progress, files *checkout.Checkout, why error) (RunEnded, error) {
	p := &prover{Runner: r, Progress: progress, agent: session.Agent{Budget: session.NewBudget(session.Caps{})}, checkout: files}
	for _, receipt := range p.receipts {
		p.agent.Budget.Charge(receipt)
	}
	return p.conclude(ctx, time.Now(), "", why)
}

func (p *prover) conclude(ctx context.Context, start time.Time, outcome session.Outcome, err error) (RunEnded, error) {
	result := RunEnded{Run: p.Started.Run, Outcome: outcome}
	if err != nil {
		result.Outcome, result.Reason = session.Ending(ctx, err)
		if ctx.Err() == nil {
			result.Hint, result.BadUsage = hint.Of(err), hint.IsInvalid(err) && p.agent.Budget.Usage().Calls == 0
		}
		if wait, ok := errors.AsType[*model.WaitError](err); ok && result.Outcome == session.Failed {
			result.ResumeAt = wait.Until.UTC()
		}
	}
	// However the run ended, its work is kept.
	if err = p.keep(context.WithoutCancel(ctx), &result); err == nil && p.aids.Keep != nil {
		err = p.aids.Keep(ctx, result)
	}
	if err != nil {
		result.Outcome, result.Reason = session.Failed, "the work could not be delivered: "+err.Error()
		result.Hint = fmt.Sprintf("The files are in %s. %s", p.Started.Checkout.Root, hint.Of(err))
	}
	result.Usage, result.DurationMS = p.agent.Budget.Usage(), time.Since(start).Milliseconds()
	return result, p.write(ctx, func(tx *store.Tx) error { return p.end(tx, result) })
}

// end records the result. A background job may have asked about a host, and
// nothing waits for that answer any more.
func (p *prover) end(tx *store.Tx, result RunEnded) error {
	if result.Resumable() {
		return tx.Append(p.ID, result)
	}
	// Left in the inbox, a prompt that never got its turn would start the same failure again.
	if p.unheard {
		if _, err := session.Deliver(tx, p.ID, ""); err != nil {
			return err
		}
	}
	return cmp.Or(ask.WithdrawAll(tx, p.ID), tx.Append(p.ID, result))
}

// spent marks the end of an agent's attempts.
type spent struct{ error }

func (s spent) Unwrap() error { return s.error }

// prove returns Verified or Completed, or else the reason why not.
func (p *prover) prove(ctx context.Context) (session.Outcome, error) {
	if err := p.prepare(ctx); err != nil {
		return "", err
	}
	for {
		if err := p.attempt(ctx); err != nil {
			return "", err
		}
		if again, err := p.takeOutput(ctx); err != nil {
			return "", err
		} else if again {
			continue
		}
		if !p.judges() {
			return session.Completed, nil
		}
		if err := p.judge(ctx); err != nil {
			return "", err
		}
		if err := p.hear(ctx); err != nil {
			return "", err
		}
		if !p.turnedDown() {
			return p.accept(ctx)
		}
		if p.attempts >= p.Started.Attempts {
			return "", spent{&session.Halt{Outcome: session.Unverified, Reason: p.shortfall()}}
		}
	}
}

// accept gives the outcome of an attempt that nothing speaks against.
func (p *prover) accept(ctx context.Context) (session.Outcome, error) {
	switch {
	case !p.Started.Proves() || p.Started.WantRed:
		return session.Completed, nil
	case p.judged.ChangedFiles > 0 || p.Started.AllowEmpty:
		return session.Verified, p.deliverable(ctx)
	}
	return "", hint.With(&session.Halt{Outcome: session.Unverified, Reason: "the checks pass, but nothing was changed"},
		"If that is what you expected, add --allow-empty.")
}

// shortfall says why the last attempt failed.
func (p *prover) shortfall() string {
	attempts := text.Count(p.attempts, "attempt")
	if o := p.judged.objection; o != nil {
		return fmt.Sprintf("%s, after %s", o.Reason, attempts)
	}
	if rejected := p.judged.rejections(); len(rejected) > 0 {
		return fmt.Sprintf("a judge rejected %d of %d criteria after %s", len(rejected), len(p.Started.Criteria), attempts)
	}
	return fmt.Sprintf("%d of %s failed after %s", len(p.judged.failures()), text.Count(len(p.Started.Checks), "check"), attempts)
}

// prepare makes the checkout ready, and takes the baseline.
func (p *prover) prepare(ctx context.Context) error {
	if err := p.makeCheckout(ctx); err != nil {
		return err
	}
	if p.open != nil {
		if err := p.endRound(ctx, false, nil); err != nil {
			return err
		}
	}
	switch {
	case p.needsBaseline():
		return p.check(ctx, 0)
	case p.baseline != nil && p.paused && !p.Started.Checkout.Private:
		tree, err := p.checkout.Snapshot(ctx)
		if err != nil {
			return err
		}
		return p.record(ctx, FilesFound{tree})
	}
	// With no checks to run and no branch to make, nothing needs a snapshot.
	return nil
}

// attempt lets the agent work, unless its last "done" has yet to be judged.
func (p *prover) attempt(ctx context.Context) error {
	if p.Started.Claimed && p.attempts == 0 {
		return nil
	}
	if err := p.persist(ctx); err != nil {
		return err
	}
	if err := p.handOff(ctx); err != nil {
		return err
	}
	if err := p.report(ctx); err != nil || p.claimed {
		return err
	}
	if err := errors.Join(ctx.Err(), p.stateCriteria(ctx)); err != nil {
		return err
	}
	err := p.Turn(ctx, p.agent)
	return errors.Join(err, p.catchUp(ctx))
}

func (p *prover) catchUp(ctx context.Context) error {
	return p.CatchUp(p.Read(ctx), p.ID)
}

func (p *prover) write(ctx context.Context, change func(*store.Tx) error) error {
	if err := p.Write(ctx, change); err != nil {
		return err
	}
	return p.catchUp(ctx)
}

func (p *prover) record(ctx context.Context, event store.Payload) error {
	return p.write(ctx, func(tx *store.Tx) error { return tx.Append(p.ID, event) })
}
