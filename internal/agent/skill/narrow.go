package skill

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	"reeve/internal/agent/session"
	"reeve/internal/agent/tool"
	"reeve/internal/guard/rules"
	"reeve/internal/platform/config"
	"reeve/internal/platform/store"
)

// Narrows reports whether the entry lists tools.
func (e Entry) Narrows() bool { return len(e.Allowed)+len(e.Disallowed) > 0 }

// A Narrower holds an agent to the tools of the command that its latest prompt calls. It only
// adds doubts and refusals to what the gate then judges.
type Narrower struct {
	Library Library
	Setting Setting
	// Policy says where the agent works. Its mode and rules are not used.
	Policy rules.Policy

	mu sync.Mutex
	// called is as of the event read.
	called Entry
	read   int64
}

// Around wraps a driver's turns.
func (n *Narrower) Around(driver session.Driver) session.Driver { return narrowed{n, driver} }

type narrowed struct {
	*Narrower
	driver session.Driver
}

func (n narrowed) Turn(ctx context.Context, in session.Input, host session.Host) (string, error) {
	return n.driver.Turn(ctx, in, narrowHost{host, n.Narrower})
}

type narrowHost struct {
	session.Host
	*Narrower
}

// current reads the ledger, so that a run which goes on after an ask or a crash is held as before.
func (h narrowHost) current(ctx context.Context) (_ Entry, err error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.read, err = h.Replay(ctx, h.read, store.On(func(m session.UserMessage) {
		if m.Source.Prompts() {
			h.called = h.Library.CalledBy(m.Text, h.Setting)
		}
	}))
	return h.called, err
}

func (h narrowHost) Do(ctx context.Context, e session.Effect) error {
	called, err := h.current(ctx)
	if err != nil {
		return err
	}
	for _, c := range append([]session.Claim{{Action: e.Action}}, e.Claims...) {
		a := c.Action
		harmless := c.Doubtful || a.Own || a.Kind == rules.Read || a.Kind == rules.Internal && e.Tool != "subagent"
		if len(called.Disallowed) > 0 && h.lists(called.Disallowed, rules.Deny, e.Tool, a) {
			e.Veto = fmt.Errorf("%s has it among its disallowed-tools", called.Called())
		} else if len(called.Allowed) > 0 && !harmless && !h.lists(called.Allowed, rules.Allow, e.Tool, a) {
			e.Doubt = called.Called() + " does not have it among its allowed-tools"
		}
	}
	return h.Host.Do(ctx, e)
}

// lists reports whether some tools, read as rules of one decision, give a call that.
func (n *Narrower) lists(tools []string, d rules.Decision, name string, a rules.Action) bool {
	names := []string{tool.PlainName(name)}
	if name == "subagent" {
		names = append(names, "task", "agent")
	}
	p := n.Policy
	if p.Rules, p.Mode = nil, rules.FullMode; d == rules.Allow {
		p.Mode = rules.AskMode
	}
	for _, listed := range tools {
		if slices.Contains(names, tool.PlainName(strings.TrimSpace(listed))) {
			return true
		}
		if rule, err := rules.Parse(config.RuleFromClaude(listed), d, rules.Source{}); err == nil {
			p.Rules = append(p.Rules, rule)
		}
	}
	return a.Kind != rules.Internal && p.Decide(a).Decision == d
}
