package gate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"reeve/internal/agent/ask"
	"reeve/internal/agent/session"
	"reeve/internal/platform/store"
)

// Who answers an ask, when it is not a person.
const (
	Unattended = "--on-ask deny"
	ByJudge    = "the model of auto mode"
	ByHook     = "a hook"
)

// Referred is the event that says why the judge left an ask to a person.
type Referred struct {
	Ask    string `json:"ask"`
	Reason string `json:"reason"`
}

func (Referred) EventType() string { return "ask.referred" }

// Ask puts a question that is no effect to a person, and returns it settled. With nobody
// to answer it is denied By Unattended, or the error is a *session.Halt, as OnAsk says.
// Asked again under its call id, it has the same answer.
func (g *Gate) Ask(ctx context.Context, r *session.Runner, q ask.Question) (ask.Ask, error) {
	q.Workspace = g.Policy.Origin
	return g.ask(ctx, r, q, true)
}

// ask returns the settled ask for a question.
func (g *Gate) ask(ctx context.Context, r *session.Runner, q ask.Question, personOnly bool) (a ask.Ask, err error) {
	if g.Parent != nil {
		return g.Parent.ask(ctx, r, q, personOnly)
	}
	g.asking.Lock()
	defer g.asking.Unlock()
	if err := ctx.Err(); err != nil {
		return a, err
	}
	var isNew bool
	err = r.Write(ctx, func(tx *store.Tx) (err error) {
		a, isNew, err = ask.Open(tx, r.ID, q)
		return err
	})
	if err != nil || a.Decision != "" {
		return a, err
	}
	if g.Hooks != nil && isNew {
		if answer, err := g.Hooks.Answer(ctx, a, !personOnly); err != nil {
			return a, errors.Join(err, withdraw(ctx, r, a))
		} else if answer.Decision != "" {
			return settle(ctx, r, a, answer)
		}
	}
	if g.Judge != nil && isNew && !personOnly {
		answer, doubt := g.judge(ctx, r, a)
		if doubt == nil {
			return settle(ctx, r, a, answer)
		}
		if err := errors.Join(ctx.Err(), r.Record(ctx, Referred{a.ID, doubt.Error()})); err != nil {
			return a, errors.Join(err, withdraw(ctx, r, a))
		}
	}

	if g.Hooks != nil && isNew && (g.Prompt != nil || g.OnAsk == WaitOnAsk || g.OnAsk == StopOnAsk) {
		_ = g.Hooks.Announce(ctx, a) // Whatever keeps it from that keeps the ask from an answer too.
	}
	answer, err := g.answer(ctx, r, a)
	// An ask stays open for work that will go on.
	if halt, ok := errors.AsType[*session.Halt](err); ok && (halt.Outcome == session.NeedsPerson || halt.Outcome == session.Interrupted) {
		return a, err
	}
	if err != nil {
		return a, errors.Join(err, withdraw(ctx, r, a))
	}
	return settle(ctx, r, a, answer)
}

// answer gets a person's answer to an open ask. If one was stored meanwhile,
// that one wins, and what answer returns does not matter.
func (g *Gate) answer(ctx context.Context, r *session.Runner, a ask.Ask) (ask.Answer, error) {
	// While one subagent waits, its parent and the others may be at work.
	if !strings.HasPrefix(a.CallID, subagentCall) {
		defer g.Budget.Pause()()
	}
	switch {
	case g.Prompt != nil:
		return g.prompt(ctx, r, a)
	case g.OnAsk == WaitOnAsk:
		return ask.Answer{}, g.wait(ctx, r, a)
	case g.OnAsk == StopOnAsk:
		return ask.Answer{}, &session.Halt{Outcome: session.NeedsPerson, Reason: fmt.Sprintf("ask %s waits for an answer", a.ID)}
	}
	return ask.Answer{Decision: ask.Deny, By: Unattended}, nil
}

// Idle implements session.Gate.
func (g *Gate) Idle() (resume func() error) {
	g.resting.Lock()
	defer g.resting.Unlock()
	// The agent may wait for a subagent, and that for a person.
	if g.idlers++; g.idlers == 1 && g.Rest != nil {
		g.resume = g.Rest()
	}
	return func() error {
		g.resting.Lock()
		defer g.resting.Unlock()
		if g.idlers--; g.idlers == 0 && g.Rest != nil {
			return g.resume()
		}
		return nil
	}
}

func (g *Gate) wait(ctx context.Context, r *session.Runner, a ask.Ask) error {
	resume := g.Idle()
	// An ask from a background job can end unanswered while its turn goes on.
	return cmp.Or(ask.Wait(ctx, r, a.ID), resume())
}

// prompt asks the person who is present, until the ask is answered elsewhere.
func (g *Gate) prompt(ctx context.Context, r *session.Runner, a ask.Ask) (ask.Answer, error) {
	ctx, done := context.WithCancel(ctx)
	defer done()
	elsewhere := make(chan error, 1)
	go func() {
		defer done()
		elsewhere <- ask.Wait(ctx, r, a.ID)
	}()
	answer, err := g.Prompt(ctx, a)
	done()
	if <-elsewhere == nil {
		return answer, nil
	}
	if err == nil && a.Kind == ask.Inquiry && answer.Decision == ask.Allow {
		answer.Text, err = a.Reply(a.Split(answer.Text))
	}
	return answer, err
}

// settle stores an answer, and returns the ask with whichever answer was first.
func settle(ctx context.Context, r *session.Runner, a ask.Ask, answer ask.Answer) (ask.Ask, error) {
	if answer.By != "" {
		ctx = store.As(ctx, answer.By)
	}
	id := a.ID
	err := r.Write(ctx, func(tx *store.Tx) (err error) {
		a, err = ask.Settle(tx, id, answer)
		return err
	})
	if errors.Is(err, ask.ErrSettled) {
		return a, nil
	}
	return a, err
}

// withdraw closes an ask, if it is open.
func withdraw(ctx context.Context, r *session.Runner, a ask.Ask) error {
	if a.ID == "" || a.Decision != "" {
		return nil
	}
	_, err := settle(ctx, r, a, ask.Withdrawal())
	return err
}

// refusal tells the agent why, so that it does not simply try again.
func refusal(a ask.Ask) error {
	switch {
	case a.By == Unattended:
		return fmt.Errorf("this needs a person's approval (%s), and nobody is there to give it. "+
			"Do what you can without it, and say in your answer what is left", a.Reason)
	case a.By == ByHook:
		return errors.New("a hook says: " + a.Text)
	case a.Text != "":
		return fmt.Errorf("the person said no: %s", a.Text)
	}
	return errors.New("the person said no. Don't try to reach the same effect another way")
}
