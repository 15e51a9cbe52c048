package egress

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"reeve/internal/platform/hint"
)

// FenceVariable may hold a Fence, with commas between its hosts.
const FenceVariable = "REEVE_PRIVATE_HOSTS"

// A Fence lists the only hosts, each with a port or not, that may have an address that
// is not public. No rule or answer opens another. Nil is no fence.
type Fence []string

// FenceOf returns that of an environment.
func FenceOf(getenv func(string) string) Fence {
	if getenv == nil || getenv(FenceVariable) == "" {
		return nil
	}
	return strings.Split(getenv(FenceVariable), ",")
}

// Opens reports whether a host may have any address.
func (f Fence) Opens(host string, port int) bool {
	return f == nil || slices.Contains(f, host) || slices.Contains(f, net.JoinHostPort(host, strconv.Itoa(port)))
}

// Check refuses a URL that leads behind the fence. A name with no address leads nowhere.
func (f Fence) Check(ctx context.Context, u *url.URL) error {
	to, err := targetOf(u)
	if err != nil || f.Opens(to.host, to.port) {
		return err
	}
	addresses, _ := new(Proxy).resolve(ctx, to.host, connectTime)
	return checkPublic(to, addresses...)
}

func checkPublic(to target, addresses ...netip.Addr) error {
	own, err := net.InterfaceAddrs()
	for _, address := range addresses {
		if kind := kindOf(address.Unmap(), own); kind != "" {
			return hint.With(hint.Forbidden.Mark(hint.Invalid(refusal{to.host, fmt.Sprintf("it is %s, which only the operator can open", kind)})),
				"Ask for: reeve tenant edit NAME --host %s", to)
		}
	}
	return err
}

type fenceKey struct{}

// Fenced returns a context whose requests, by a transport that heeds fences, keep to the one that it finds.
func Fenced(ctx context.Context, find func() Fence) context.Context {
	return context.WithValue(ctx, fenceKey{}, find)
}

func fenceIn(ctx context.Context) Fence {
	if find, ok := ctx.Value(fenceKey{}).(func() Fence); ok {
		return find()
	}
	return nil
}

// HeedFences changes a transport that is not yet in use. Each request is checked, since it may
// get another's connection; and so is each new connection, since a name may have moved meanwhile.
func HeedFences(t *http.Transport) {
	upstream, dial := t.Proxy, t.DialContext
	isUpstream := func(address string) bool {
		return slices.ContainsFunc([]string{"http", "https"}, func(scheme string) bool {
			u, _ := upstream(&http.Request{URL: &url.URL{Scheme: scheme, Host: "reeve.invalid"}})
			if u == nil {
				return false
			}
			at, err := targetOf(u)
			return err == nil && at.String() == address
		})
	}
	t.Proxy = func(r *http.Request) (*url.URL, error) {
		if fence := fenceIn(r.Context()); fence != nil {
			if err := fence.Check(r.Context(), r.URL); err != nil {
				return nil, err
			}
		}
		return upstream(r)
	}
	t.DialContext = func(ctx context.Context, network, address string) (net.Conn, error) {
		fence := fenceIn(ctx)
		if fence == nil || isUpstream(address) {
			return dial(ctx, network, address)
		}
		to, err := targetOf(&url.URL{Scheme: "http", Host: address})
		if err != nil {
			return nil, err
		}
		dialer := net.Dialer{Timeout: 30 * time.Second, Control: func(_, found string, _ syscall.RawConn) error {
			at, err := netip.ParseAddrPort(found)
			if err != nil || fence.Opens(to.host, to.port) {
				return err
			}
			return checkPublic(to, at.Addr())
		}}
		return dialer.DialContext(ctx, network, address)
	}
}
