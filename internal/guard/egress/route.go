package egress

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"time"

	"reeve/internal/platform/text"
)

const (
	// chainedLookupTime is short, since behind a proxy there is often no DNS.
	chainedLookupTime = 2 * time.Second
	// attemptTime is how long one address gets, while there are others to try.
	attemptTime = 3 * time.Second
)

// A refusal is an error that the rules cause, and not the network.
type refusal struct{ host, reason string }

func (r refusal) Error() string { return "Reeve's proxy refused " + r.host + ": " + r.reason }

// A route is an allowed way to a target: through the user's own proxy, or else
// to addresses that have been checked.
type route struct {
	target
	upstream  *url.URL
	addresses []netip.Addr
}

func (p *Proxy) route(r *http.Request) (way route, err error) {
	if way.target, err = targetOf(r.URL); err != nil {
		return route{}, refusal{text.Shorten(text.Line(r.URL.Hostname()), 100), err.Error()}
	}
	// A lookup alone would carry data out, in the name.
	verdict := p.Decide(r.Context(), way.host, way.port)
	if !verdict.Allowed {
		return route{}, refusal{way.host, cmp.Or(verdict.Reason, "no rule allows it")}
	}
	if way.upstream, err = p.upstreamFor(way.target, r.Method == http.MethodConnect); err != nil {
		return route{}, err
	}
	limit := connectTime
	if way.upstream != nil {
		limit = chainedLookupTime
	}
	if way.addresses, err = p.resolve(r.Context(), way.host, limit); err != nil && way.upstream == nil {
		return route{}, err
	}
	if !FenceOf(p.Getenv).Opens(way.host, way.port) {
		if err := checkPublic(way.target, way.addresses...); err != nil {
			return route{}, err
		}
	}
	if verdict.Named {
		return way, nil
	}
	return way, p.checkAddresses(way)
}

func (p *Proxy) resolve(ctx context.Context, host string, limit time.Duration) ([]netip.Addr, error) {
	if address, err := netip.ParseAddr(host); err == nil {
		return []netip.Addr{address}, nil
	}
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	found, err := cmp.Or[Resolver](p.Resolver, net.DefaultResolver).LookupNetIP(ctx, "ip", host)
	if err == nil && len(found) == 0 {
		return nil, fmt.Errorf("%s has no address", host)
	}
	return alternate(found), err
}

// alternate takes IPv4 and IPv6 in turn, so a family that is down costs one attempt.
func alternate(addresses []netip.Addr) (mixed []netip.Addr) {
	var first, second []netip.Addr
	for _, address := range addresses {
		if address = address.Unmap(); len(first) == 0 || address.Is4() == first[0].Is4() {
			first = append(first, address)
		} else {
			second = append(second, address)
		}
	}
	for i := range max(len(first), len(second)) {
		if i < len(first) {
			mixed = append(mixed, first[i])
		}
		if i < len(second) {
			mixed = append(mixed, second[i])
		}
	}
	return mixed
}

func (p *Proxy) checkAddresses(way route) error {
	list := p.OwnAddresses
	if list == nil {
		list = net.InterfaceAddrs
	}
	own, err := list()
	if err != nil {
		return fmt.Errorf("listing this machine's addresses: %w", err)
	}
	for _, address := range way.addresses {
		if kind := kindOf(address, own); kind != "" && (p.NamesAddress == nil || !p.NamesAddress(address, way.port)) {
			return refusal{way.host, fmt.Sprintf("%s is %s, which only a Net rule that names the host or the address allows", address, kind)}
		}
	}
	return nil
}

// dialChecked connects to the first of a route's addresses that answers.
func (p *Proxy) dialChecked(ctx context.Context, way route) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, connectTime)
	defer cancel()
	var failures error
	for i, address := range way.addresses {
		limit := attemptTime
		if i == len(way.addresses)-1 {
			limit = connectTime
		}
		conn, err := p.dial(ctx, target{address.String(), way.port}, limit)
		if err == nil {
			return conn, nil
		}
		failures = errors.Join(failures, err)
	}
	return nil, failures
}

func (p *Proxy) dial(ctx context.Context, to target, limit time.Duration) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	dial := p.Dial
	if dial == nil {
		dial = new(net.Dialer).DialContext
	}
	conn, err := dial(ctx, "tcp", to.String())
	if err != nil {
		return nil, err
	}
	return idleConn{conn}, nil
}
