package gate

import (
	"context"
	"fmt"
	"net"
	"strconv"

	"reeve/internal/agent/session"
	"reeve/internal/guard/egress"
	"reeve/internal/guard/rules"
)

// Reaching returns the way out for a tool's own requests, in any mode. Nobody is asked
// again about the Net action that the call was admitted with.
func (g *Gate) Reaching(r *session.Runner, admitted rules.Action) *egress.Proxy {
	p := g.proxy(r)
	decide := p.Decide
	p.Decide = func(ctx context.Context, host string, port int) egress.Verdict {
		if host != admitted.Host || port != admitted.Port {
			return decide(ctx, host, port)
		}
		policy, err := g.granted(r.Read(ctx), r.ID)
		return egress.Verdict{Allowed: err == nil, Named: isNamed(policy, host, port), Reason: "the rules can't be read"}
	}
	return p
}

// AdmitHost takes a Net action through the gate as the proxy does, so that one answer stands for both.
func (g *Gate) AdmitHost(ctx context.Context, r *session.Runner, a rules.Action) error {
	effect := session.Effect{CallID: fmt.Sprintf("net %d %s %d", g.Run, a.Host, a.Port), Tool: "net"}
	effect.Action, effect.Summary = a, a.Host
	return g.Admit(ctx, r, effect)
}

// Unreachable explains a Net action that the proxy would refuse whatever a person answered.
func Unreachable(p rules.Policy, a rules.Action) error {
	if !rules.IsLocal(a.Host) || isNamed(p, a.Host, a.Port) {
		return nil
	}
	return fmt.Errorf("%s is a local or private address, which only a rule such as Net(%s) opens", a.Host, net.JoinHostPort(a.Host, strconv.Itoa(a.Port)))
}
