// Package gate stands between an agent and every effect: the rules judge it,
// and a person is asked where they say so. Any error on the way is a refusal.
package gate

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"reeve/internal/agent/ask"
	"reeve/internal/agent/session"
	"reeve/internal/guard/rules"
	"reeve/internal/platform/store"
)

// OnAsk says what becomes of an ask when there is nobody to prompt.
type OnAsk string

// The choices.
const (
	DenyOnAsk OnAsk = "deny" // refuse, and go on
	WaitOnAsk OnAsk = "wait" // wait for an answer from elsewhere
	StopOnAsk OnAsk = "stop" // end the turn, and leave the ask open
)

// A Prompt puts an ask to a person who is present. It returns when ctx ends,
// which it does once the ask is answered elsewhere.
type Prompt func(ctx context.Context, a ask.Ask) (ask.Answer, error)

// A Gate admits the effects of one agent.
type Gate struct {
	Policy rules.Policy
	OnAsk  OnAsk
	// Prompt, if set, is used instead of OnAsk.
	Prompt Prompt
	// Budget has its clock stopped while a person decides.
	Budget *session.Budget

	asking sync.Mutex // a person gets one question at a time
}

// Admit implements session.Gate.
func (g *Gate) Admit(ctx context.Context, r *session.Runner, e session.Effect) error {
	verdict := g.Policy.Decide(e.Action)
	if verdict.Decision == rules.Deny {
		return errors.Join(errors.New(verdict.Reason), withdrawAbout(ctx, r, e.CallID))
	}
	// An ask from an earlier process still counts, whatever the mode is now.
	earlier, err := ask.Latest(r.Read(ctx), r.ID, e.CallID)
	if err != nil {
		return err
	}
	if verdict.Decision == rules.Allow && earlier.Decision != ask.Deny {
		return withdraw(ctx, r, earlier)
	}
	question := ask.Question{CallID: e.CallID, Tool: e.Tool, Summary: e.Summary, Action: e.Action, Reason: verdict.Reason}
	a, err := g.ask(ctx, r, earlier, question)
	switch {
	case err != nil:
		return err
	case a.Decision == ask.Allow:
		return nil
	}
	return refusal(a)
}

// ask returns the settled ask for a question. An earlier answer is used again,
// but a yes only for the very action that it was given for.
func (g *Gate) ask(ctx context.Context, r *session.Runner, a ask.Ask, q ask.Question) (ask.Ask, error) {
	g.asking.Lock()
	defer g.asking.Unlock()
	if a.Decision != ask.Deny && (a.ID == "" || !sameAction(a.Action, q.Action)) {
		if err := errors.Join(ctx.Err(), withdraw(ctx, r, a)); err != nil {
			return a, err
		}
		err := r.Write(ctx, func(tx *store.Tx) (err error) {
			a, err = ask.Open(tx, r.ID, q)
			return err
		})
		if err != nil {
			return a, err
		}
	}
	if a.Decision != "" {
		return a, nil
	}

	answer, err := g.answer(ctx, r, a)
	if _, stays := errors.AsType[*session.Halt](err); stays {
		return a, err
	}
	if err != nil {
		return a, errors.Join(err, withdraw(ctx, r, a))
	}
	return settle(ctx, r, a, answer)
}

// answer gets an answer for an open ask. If one was stored meanwhile, that one
// wins, and what answer returns does not matter.
func (g *Gate) answer(ctx context.Context, r *session.Runner, a ask.Ask) (ask.Answer, error) {
	defer g.Budget.Pause()()
	switch {
	case g.Prompt != nil:
		return g.prompt(ctx, r, a)
	case g.OnAsk == WaitOnAsk:
		return ask.Answer{}, ask.Wait(ctx, r.Read(ctx), a.ID)
	case g.OnAsk == StopOnAsk:
		return ask.Answer{}, &session.Halt{Outcome: session.NeedsPerson, Reason: fmt.Sprintf("ask %s waits for an answer", a.ID)}
	}
	return ask.Answer{Decision: ask.Deny, By: Unattended}, nil
}

// prompt asks the person who is present, until the ask is answered elsewhere.
func (g *Gate) prompt(ctx context.Context, r *session.Runner, a ask.Ask) (ask.Answer, error) {
	ctx, done := context.WithCancel(ctx)
	defer done()
	elsewhere := make(chan error, 1)
	go func() {
		defer done()
		elsewhere <- ask.Wait(ctx, r.Read(ctx), a.ID)
	}()
	answer, err := g.Prompt(ctx, a)
	done()
	if <-elsewhere == nil {
		return answer, nil
	}
	return answer, err
}
