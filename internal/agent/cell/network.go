package cell

import (
	"cmp"
	"context"
	"maps"
	"net"
	"net/netip"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"reeve/internal/guard/egress"
)

// A reach is where an agent may connect with nobody asked.
type reach struct {
	// hosts have their ports, and may start with "*.".
	hosts    []string
	loopback []forward
}

// A forward is a port on the host's loopback, and the name by which it was given.
type forward struct {
	inside netip.AddrPort
	host   string
}

// isAddress reports the variables that say where a model is served.
func isAddress(name string) bool {
	return slices.ContainsFunc([]string{"BASE_URL", "API_BASE", "ENDPOINT"}, func(end string) bool { return strings.HasSuffix(name, end) })
}

// reach gathers what the profile and the agent name, and the addresses in the
// variables that they pass or set.
func (s Spec) reach(env environment) (r reach) {
	for _, host := range slices.Concat(s.Profile.Hosts, s.Agent.Hosts) {
		name, port, err := net.SplitHostPort(host)
		if err != nil {
			name, port = host, "443"
		}
		r.add(name, port)
	}
	for _, port := range slices.Concat(s.Profile.Ports, s.Agent.Ports) {
		r.add("localhost", strconv.Itoa(port))
	}
	for _, name := range slices.Concat(s.Profile.Env, s.Agent.Env, slices.Sorted(maps.Keys(s.Profile.Set))) {
		if u, err := url.Parse(env[name]); err == nil && u.Host != "" && isAddress(name) && !strings.Contains(u.Host, "*") {
			r.add(strings.ToLower(u.Hostname()), cmp.Or(u.Port(), map[string]string{"http": "80", "ws": "80"}[u.Scheme], "443"))
		}
	}
	return r
}

func (r *reach) add(host, port string) {
	number, err := strconv.ParseUint(port, 10, 16)
	if err != nil || number == 0 {
		return
	}
	// A client that ignores NO_PROXY brings even a loopback address to the proxy.
	r.hosts = append(r.hosts, net.JoinHostPort(host, port))
	address, _ := netip.ParseAddr(host) // A name is no loopback address.
	if host == "localhost" {
		address = netip.AddrFrom4([4]byte{127, 0, 0, 1})
		r.hosts = append(r.hosts, net.JoinHostPort(address.String(), port))
	}
	inside := netip.AddrPortFrom(address, uint16(number))
	if address.IsLoopback() && !slices.ContainsFunc(r.loopback, func(f forward) bool { return f.inside == inside }) {
		r.loopback = append(r.loopback, forward{inside, host})
	}
}

// verdict allows a host that is named. Only one that is spelled out may be private.
func (r reach) verdict(host string, port int) egress.Verdict {
	target := net.JoinHostPort(host, strconv.Itoa(port))
	if slices.Contains(r.hosts, target) {
		return egress.Verdict{Allowed: true, Named: true}
	}
	return egress.Verdict{Allowed: slices.ContainsFunc(r.hosts, func(pattern string) bool {
		return strings.HasPrefix(pattern, "*.") && strings.HasSuffix(target, pattern[1:])
	})}
}

func (c *Cell) forbids(host string, port int) bool {
	gate := c.proxy.Load()
	return gate.Forbids != nil && gate.Forbids(host, port)
}

// openPorts returns the loopback addresses that no rule denies.
func (c *Cell) openPorts() (open []netip.AddrPort) {
	for _, f := range c.reach.loopback {
		if port := int(f.inside.Port()); !c.forbids(f.host, port) && !c.forbids(f.inside.Addr().String(), port) {
			open = append(open, f.inside)
		}
	}
	return open
}

// forward dials by name, as a server on localhost may listen on either address.
func (c *Cell) forward(listener net.Listener, inside netip.AddrPort) (stop func()) {
	i := slices.IndexFunc(c.reach.loopback, func(f forward) bool { return f.inside == inside })
	return egress.Forward(listener, net.JoinHostPort(c.reach.loopback[i].host, strconv.Itoa(int(inside.Port()))))
}

func (c *Cell) serveProxy(listener net.Listener) (env []string, stop func()) {
	proxy := &egress.Proxy{
		Decide: func(ctx context.Context, host string, port int) egress.Verdict {
			if v := c.reach.verdict(host, port); v.Allowed && !c.forbids(host, port) {
				return v
			}
			return c.proxy.Load().Decide(ctx, host, port)
		},
		NamesAddress: func(address netip.Addr, port int) bool {
			gate := c.proxy.Load()
			return gate.NamesAddress != nil && gate.NamesAddress(address, port)
		},
		Refused: func(host, reason string) {
			if gate := c.proxy.Load(); gate.Refused != nil {
				gate.Refused(host, reason)
			}
		},
		Getenv: c.proxy.Load().Getenv,
	}
	return proxy.Serve(listener)
}
