package egress

import (
	"context"
	"net"
	"net/http"
	"net/url"
)

// RoundTrip makes one of Reeve's own requests under the checks that a command's would get.
// An http.Client calls it for each redirect too.
func (p *Proxy) RoundTrip(r *http.Request) (*http.Response, error) {
	asked := r.Clone(r.Context())
	secure := r.URL.Scheme == "https"
	if secure {
		asked.Method = http.MethodConnect
	}
	way, err := p.route(asked)
	if err != nil {
		return nil, err
	}
	transport := &http.Transport{
		DialContext: func(context.Context, string, string) (net.Conn, error) {
			switch {
			case way.upstream == nil:
				return p.dialChecked(r.Context(), way)
			case secure:
				return p.tunnelUpstream(r.Context(), way)
			}
			return p.dialUpstream(r.Context(), way.upstream)
		},
		DisableKeepAlives: true, MaxResponseHeaderBytes: maxHeaderBytes, TLSHandshakeTimeout: connectTime, ResponseHeaderTimeout: headerTime,
	}
	if !secure {
		transport.Proxy = http.ProxyURL(way.upstream)
	}
	return transport.RoundTrip(r)
}

// Destination returns the host and port of a URL, as rules are matched against them.
func Destination(u *url.URL) (host string, port int, err error) {
	to, err := targetOf(u)
	return to.host, to.port, err
}
