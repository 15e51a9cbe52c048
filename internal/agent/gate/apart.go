package gate

import (
	"context"
	"errors"

	"reeve/internal/agent/session"
	"reeve/internal/guard/rules"
	"reeve/internal/guard/sandbox"
	"reeve/internal/platform/store"
)

// Apart returns a sandbox like that of a session's checks, for a person's own command. It
// needs no lease, so the session can work meanwhile. It writes to no ledger and so asks
// nobody: a host that would need an answer is refused.
func (g *Gate) Apart(s *store.Store, sessionID string, readOnly bool) *sandbox.Sandbox {
	spec := g.Spec
	if spec.Owner = sessionID; !g.Policy.Confined && spec.Executor == nil {
		return sandbox.New(spec)
	}
	policy := func(ctx context.Context) (rules.Policy, error) {
		p, err := g.granted(s.Read(ctx), sessionID)
		p.Mode = rules.SandboxedMode
		return p, err
	}
	spec.Bounds = func() (sandbox.Bounds, error) {
		p, err := policy(context.Background())
		if readOnly {
			p.Mode = rules.PlanMode
		}
		return g.bounds(p), err
	}
	if !g.Policy.Confined && spec.Level == sandbox.None {
		return sandbox.New(spec)
	}
	spec.Proxy = g.proxyOf(policy, func(ctx context.Context, e session.Effect) error {
		p, err := policy(ctx)
		switch verdict := p.Decide(e.Action); {
		case err != nil, verdict.Decision == rules.Allow:
			return err
		case verdict.Decision == rules.Deny:
			return errors.New(verdict.Reason)
		}
		return errors.New("no rule allows it; to reach it, allow Net(" + e.Action.Host + ") in the settings")
	}).Serve
	return sandbox.New(spec)
}
