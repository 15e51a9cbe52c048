package gate

import (
	"context"
	"slices"

	"reeve/internal/agent/session"
	"reeve/internal/guard/egress"
	"reeve/internal/guard/rules"
	"reeve/internal/guard/sandbox"
	"reeve/internal/platform/fspath"
)

// A Confinement is the part of a run's sandboxes that no rule changes.
type Confinement struct {
	// Spec has the level, the environment and the filter of their output.
	Spec sandbox.Spec
	// Bounds are widened and narrowed by the rules.
	Bounds sandbox.Bounds
	// Borrowed, if set, lists folders that the checkout reads from, once it is made.
	Borrowed func() []string
	// Registries, if set, lists the hosts that need no rule. It is called only
	// once a command wants the network.
	Registries func() []egress.Registry
	// Getenv finds the person's own proxy.
	Getenv func(string) string
	// Furnish, if set, adds to the agent's sandboxes what those of checks must lack.
	Furnish func(sandbox.Spec) sandbox.Spec
}

func (g *Gate) bounds(p rules.Policy) sandbox.Bounds {
	b, paths := g.Bounds, p.Paths()
	b.Checkout, b.Home = p.Workspace, p.Home
	for _, other := range p.Also {
		b.Also = append(b.Also, other.Workspace)
	}
	b.Hide, b.Protect = slices.Concat(b.Hide, paths.Hide), slices.Concat(b.Protect, paths.Protect)
	if b.Read = paths.Read; g.Borrowed != nil {
		b.Read = slices.Concat(g.Borrowed(), b.Read)
	}
	if p.Shared != "" && fspath.IsDir(p.Shared) {
		b.Read = append(b.Read, p.Shared)
	}
	b.Read = slices.Concat(b.Read, p.Library)
	if b.ReadOnly = p.Mode == rules.PlanMode; !b.ReadOnly {
		b.Write = slices.Concat(b.Write, paths.Write)
	}
	return b
}

// Sandbox implements session.Gate.
func (g *Gate) Sandbox(ctx context.Context, r *session.Runner, forAgent bool) *sandbox.Sandbox {
	e := g.enclosure(ctx, r, forAgent)
	if e.Proxy != nil {
		e.Spec.Proxy = e.Proxy.Serve
	}
	return e.Open(e.Spec)
}

// Enclosure implements session.Gate.
func (g *Gate) Enclosure(ctx context.Context, r *session.Runner) session.Enclosure {
	return g.enclosure(ctx, r, true)
}

func (g *Gate) enclosure(ctx context.Context, r *session.Runner, forAgent bool) session.Enclosure {
	spec := g.Spec
	spec.Owner, spec.Paused = r.ID, g.Budget.Paused
	furnish := g.Furnish
	if !forAgent {
		furnish = nil
	}
	// An executor needs the bounds to know which files to copy.
	if !g.Policy.Confined && spec.Executor == nil {
		return session.Enclosure{Spec: spec, Furnish: furnish}
	}
	spec.Bounds = func() (sandbox.Bounds, error) {
		p, err := g.granted(r.Read(ctx), r.ID)
		// Checks and set-up are the person's own, and may write even for a plan.
		if !forAgent {
			p.Mode = rules.SandboxedMode
		}
		return g.bounds(p), err
	}
	if !g.Policy.Confined && spec.Level == sandbox.None {
		return session.Enclosure{Spec: spec, Furnish: furnish}
	}
	return session.Enclosure{Spec: spec, Proxy: g.proxy(r), Furnish: furnish}
}
