package gate

import (
	"context"
	"slices"

	"reeve/internal/agent/session"
	"reeve/internal/guard/rules"
	"reeve/internal/guard/sandbox"
)

// Elsewhere implements session.Gate. The rules hold in the site as they do in the workspace.
func (g *Gate) Elsewhere(ctx context.Context, r *session.Runner, site session.Site) *sandbox.Sandbox {
	e := g.enclosure(ctx, r, false)
	if e.Proxy != nil {
		e.Spec.Proxy = e.Proxy.Serve
	}
	if e.Spec.Bounds != nil {
		e.Spec.Bounds = func() (sandbox.Bounds, error) {
			p, err := g.granted(r.Read(ctx), r.ID)
			p.Mode, p.Workspace, p.Shared = rules.SandboxedMode, site.Root, ""
			p.Also = make([]rules.Copy, len(site.Also))
			for i, root := range site.Also {
				if p.Also[i].Workspace = root; i < len(g.Policy.Also) {
					p.Also[i].Origin = g.Policy.Also[i].Origin
				}
			}
			b := g.bounds(p)
			b.Cache, b.Read, b.Disposable = site.Cache, slices.Concat(b.Read, site.Borrowed), true
			return b, err
		}
	}
	return sandbox.New(e.Spec)
}
