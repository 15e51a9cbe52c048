package gate

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"reeve/internal/agent/ask"
	"reeve/internal/agent/session"
	"reeve/internal/guard/rules"
	"reeve/internal/platform/store"
)

// subagentCall begins the call id of an ask that is a subagent's.
const subagentCall = "subagent#"

// A Parent is the running session that a subagent works for. Its rules and grants hold
// for the subagent, whose asks are opened in it.
type Parent struct {
	Gate   *Gate
	Runner *session.Runner
	// Child names the subagent to a person.
	Child string
}

// narrowed gives a policy the parent's rules as they stand, and of its own only those that forbid.
func (p *Parent) narrowed(r store.Reader, own rules.Policy) (rules.Policy, error) {
	above, err := p.Gate.granted(r, p.Runner.ID)
	forbidding := slices.DeleteFunc(slices.Clone(own.Rules), func(r rules.Rule) bool { return r.Decision == rules.Allow })
	own.Rules = slices.Concat(above.Rules, forbidding)
	return own, err
}

func (p *Parent) ask(ctx context.Context, child *session.Runner, q ask.Question, personOnly bool) (ask.Ask, error) {
	own := q.CallID
	q.CallID, q.Reason = subagentCall+child.ID+"#"+own, fmt.Sprintf("%s (this is for the subagent %s)", q.Reason, p.Child)
	a, err := p.Gate.ask(ctx, p.Runner, q, personOnly)
	if _, parked := errors.AsType[*session.Halt](err); parked {
		// By this the subagent's driver knows to make the same call again.
		waits := ask.Opened{Ask: a.ID, In: p.Runner.ID, Question: ask.Question{CallID: own, Tool: q.Tool, Summary: q.Summary}}
		err = errors.Join(err, child.Record(ctx, waits))
	}
	return a, err
}
