package gate

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"
	"sync"

	"reeve/internal/agent/session"
	"reeve/internal/guard/egress"
	"reeve/internal/guard/rules"
)

// maxRefusals is how many refused hosts one command's result names.
const maxRefusals = 5

// A policySource reads the rules as they stand, and an admitter has the last word on an effect.
type (
	policySource func(context.Context) (rules.Policy, error)
	admitter     func(context.Context, session.Effect) error
)

func (g *Gate) proxy(r *session.Runner) *egress.Proxy {
	return g.proxyOf(
		func(ctx context.Context) (rules.Policy, error) { return g.granted(r.Read(ctx), r.ID) },
		func(ctx context.Context, e session.Effect) error { return g.Admit(ctx, r, e) })
}

func (g *Gate) proxyOf(policy policySource, admit admitter) *egress.Proxy {
	return &egress.Proxy{
		Getenv: g.Getenv, Refused: g.refusals.add,
		Decide: func(ctx context.Context, host string, port int) egress.Verdict {
			named, err := g.admitHost(ctx, policy, admit, host, port)
			if halt, ok := errors.AsType[*session.Halt](err); ok {
				g.refusals.halt(halt)
				return egress.Verdict{Reason: "a person has been asked about it; run the command again to learn their answer"}
			} else if err != nil {
				return egress.Verdict{Reason: err.Error()}
			}
			return egress.Verdict{Allowed: true, Named: named}
		},
		Forbids: func(host string, port int) bool {
			p, err := policy(context.Background())
			return err != nil || Forbids(p, host, port) || rules.IsLocal(host) && !egress.FenceOf(g.Getenv).Opens(host, port)
		},
		NamesAddress: func(address netip.Addr, port int) bool {
			return isNamed(g.Policy, address.String(), port)
		},
	}
}

// admitHost takes a connection through the gate like any other effect. One
// answer about a host stands for the run, as one command makes many connections.
func (g *Gate) admitHost(ctx context.Context, current policySource, admit admitter, host string, port int) (named bool, err error) {
	policy, err := current(ctx)
	if err != nil {
		return false, err
	}
	action := rules.Action{Kind: rules.Net, Host: host, Port: port}
	verdict := policy.Decide(action)
	if verdict.Decision != rules.Deny && (verdict.Rule == nil || verdict.Decision == rules.Allow) && g.isRegistry(host, port) {
		return true, nil
	}
	named = isNamed(policy, host, port)
	// The proxy would refuse it whatever the answer, so nobody is asked.
	if verdict.Decision != rules.Deny && !named && rules.IsLocal(host) {
		return false, fmt.Errorf("it is a local or private address, which only a rule such as Net(%s) or the access tool opens", host)
	}
	effect := session.Effect{CallID: fmt.Sprintf("net %d %s %d", g.Run, host, port), Tool: "net"}
	effect.Action, effect.Summary = action, host
	return named, admit(ctx, effect)
}

// isNamed reports whether a rule allows a host by spelling it out. A grant counts
// only if the person could see that the host was local: any name can hide that.
func isNamed(p rules.Policy, host string, port int) bool {
	p.Rules = slices.DeleteFunc(slices.Clone(p.Rules), func(r rules.Rule) bool {
		return r.Decision == rules.Allow && (!r.Names(host) || r.IsGrant() && !rules.IsLocal(host))
	})
	v := p.Decide(rules.Action{Kind: rules.Net, Host: host, Port: port})
	return v.Decision == rules.Allow && v.Rule != nil
}

// Forbids reports whether a rule denies a host. One that denies all hosts does not count,
// as it does not keep Reeve's own agent from its model either.
func Forbids(p rules.Policy, host string, port int) bool {
	p.Rules = slices.DeleteFunc(slices.Clone(p.Rules), rules.Rule.IsCatchAll)
	v := p.Decide(rules.Action{Kind: rules.Net, Host: host, Port: port})
	return v.Decision == rules.Deny && v.Rule != nil
}

func (g *Gate) isRegistry(host string, port int) bool {
	return g.Registries != nil && slices.ContainsFunc(g.Registries(), func(r egress.Registry) bool {
		return r.Host == host && r.Port == port
	})
}

// Aftermath implements session.Gate.
func (g *Gate) Aftermath() (note string, halt error) { return g.refusals.take() }

// refusals holds what the proxy has turned down since a command last ended. Few
// programs pass a proxy's reasons on.
type refusals struct {
	mu      sync.Mutex
	reasons map[string]string
	stop    error
}

func (f *refusals) add(host, reason string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.reasons == nil {
		f.reasons = map[string]string{}
	}
	if len(f.reasons) < maxRefusals {
		f.reasons[host] = reason
	}
}

func (f *refusals) halt(h *session.Halt) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.stop = h
}

func (f *refusals) take() (string, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	var note strings.Builder
	for _, host := range slices.Sorted(maps.Keys(f.reasons)) {
		fmt.Fprintf(&note, "[The sandbox refused a connection to %s: %s]\n", host, f.reasons[host])
	}
	stop := f.stop
	f.reasons, f.stop = nil, nil
	return note.String(), stop
}
