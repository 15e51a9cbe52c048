// Package gate stands between an agent and every effect: the rules judge it, a
// person is asked where they say so, and the sandbox bounds what runs. Any error
// on the way is a refusal.
package gate

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"unicode"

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

// Hooks are a person's programs. An answer with no decision leaves the ask open.
type Hooks interface {
	Answer(ctx context.Context, a ask.Ask, mayAllow bool) (ask.Answer, error)
	Announce(ctx context.Context, a ask.Ask) error
}

// A Gate admits the effects of one agent, in one run.
type Gate struct {
	// Policy lacks the grants, which are read afresh for each decision. Its
	// Origin owns those that last.
	Policy rules.Policy
	// Amended, if set, returns the rules in place of the policy's, once a person
	// has edited them; and until then nil.
	Amended func(store.Reader) ([]rules.Rule, error)
	// Run tells this run's asks about hosts from those of the session's others.
	Run int
	Confinement

	// Parent is set for a subagent, which can do nothing that its parent can't.
	Parent *Parent

	// Hooks, if set, see a new ask first, and hear when it waits for a person.
	Hooks Hooks
	// Judge, if set, sees an ask before a person does.
	Judge *Judge
	OnAsk OnAsk
	// Prompt, if set, is used instead of OnAsk.
	Prompt Prompt
	// Budget has its clock stopped while a person decides.
	Budget *session.Budget
	// Rest, if set, is called as a wait for an answer begins, and resume at its end.
	Rest func() (resume func() error)

	asking   sync.Mutex // a person gets one question at a time
	refusals refusals

	resting sync.Mutex
	idlers  int
	resume  func() error
}

// Current returns the policy as it stands: with the grants of a session, and the
// sandbox's reach under them.
func (g *Gate) Current(r store.Reader, sessionID string) (rules.Policy, error) {
	p, err := g.granted(r, sessionID)
	p.Reach = g.bounds(p)
	return p, err
}

// granted is Current without the reach, which only paths are judged by.
func (g *Gate) granted(r store.Reader, sessionID string) (rules.Policy, error) {
	p := g.Policy
	if g.Amended != nil {
		if amended, err := g.Amended(r); err != nil {
			return p, err
		} else if amended != nil {
			p.Rules = amended
		}
	}
	if g.Parent != nil {
		return g.Parent.narrowed(r, p)
	}
	grants, err := ask.Grants(r, sessionID, p.Origin)
	p.Rules = slices.Concat(p.Rules, grants)
	return p, err
}

// Hides implements session.Gate.
func (g *Gate) Hides() func(path string) bool {
	hides := g.Policy.Hider()
	if g.Policy.Mode == rules.FullMode {
		return hides
	}
	canRead, _ := g.bounds(g.Policy).Judges()
	return func(path string) bool { return hides(path) || !canRead(path) }
}

// Admit implements session.Gate.
func (g *Gate) Admit(ctx context.Context, r *session.Runner, e session.Effect) error {
	policy, err := g.Current(r.Read(ctx), r.ID)
	if err != nil {
		return err
	}
	// An ask from an earlier process still counts, whatever the rules say now.
	earlier, err := ask.Latest(r.Read(ctx), r.ID, e.CallID)
	if err != nil {
		return err
	}
	verdict := policy.Decide(e.Action)
	if e.Doubt != "" && verdict.Decision != rules.Deny {
		verdict = rules.Verdict{Decision: rules.Ask, Reason: e.Doubt, PersonOnly: true}
	}
	switch {
	case verdict.Decision == rules.Deny:
		return errors.Join(errors.New(verdict.Reason), withdraw(ctx, r, earlier))
	case e.Screen:
		return nil
	case verdict.Decision == rules.Allow && (earlier.Decision != ask.Deny || e.Action.Kind == rules.Net):
		return withdraw(ctx, r, earlier)
	}
	if err := showable(r, e.Action.Command); err != nil {
		return errors.Join(err, withdraw(ctx, r, earlier))
	}
	// A masked grant would never match.
	if grants := strings.Join(verdict.Grants, "\n"); r.Mask(grants) != grants {
		verdict.Grants = nil
	}
	a, err := g.ask(ctx, r, ask.Question{
		CallID: e.CallID, Tool: e.Tool, Summary: e.Summary, Action: e.Action,
		Reason: verdict.Reason, Grants: verdict.Grants, Workspace: policy.Origin,
	}, verdict.PersonOnly)
	switch {
	case err != nil:
		return err
	case a.Decision == ask.Allow:
		return nil
	}
	return refusal(a)
}

// showable refuses a command that masking would disguise: what a person is not shown
// of it must be one plain word, which can be neither a path nor more commands.
func showable(r *session.Runner, command string) error {
	unplain := func(c rune) bool {
		return !unicode.IsLetter(c) && !unicode.IsDigit(c) && !strings.ContainsRune("_-.+=:", c)
	}
	for span := range r.Secrets(command) {
		if strings.ContainsFunc(command[span.Start:span.End], unplain) {
			return errors.New("part of this command looks like a secret, so the person who must approve it could not be shown all of it. " +
				"Put that part in a file with the write tool, and have the command read the file")
		}
	}
	return nil
}
