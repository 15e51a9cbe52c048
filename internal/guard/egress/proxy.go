// Package egress is the one way out of the sandbox to the network: an HTTP
// proxy. It looks up no name before that is allowed, and dials no address that
// it has not checked.
package egress

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"encoding/base64"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"net/netip"
	"strings"
	"sync"
	"time"
)

const (
	maxConnections = 512
	maxHeaderBytes = 64 << 10
	headerTime     = 30 * time.Second
	connectTime    = 30 * time.Second
	// idleTime ends a connection on which nothing moves either way.
	idleTime = 15 * time.Minute
)

// A Verdict is the answer to whether a host may be reached.
type Verdict struct {
	Allowed bool
	// Named says that a rule names this very host, so it may be at a loopback,
	// private or link-local address.
	Named  bool
	Reason string
}

// A Resolver finds a name's addresses, as a net.Resolver does.
type Resolver interface {
	LookupNetIP(ctx context.Context, network, host string) ([]netip.Addr, error)
}

// A Proxy passes on the requests that Decide allows. Its functions are called
// from many goroutines, and all but Decide may be nil.
type Proxy struct {
	// Decide gets a host in lower-case ASCII, or an address with no brackets. It
	// may block until ctx ends, as it does when the client or the proxy goes.
	Decide func(ctx context.Context, host string, port int) Verdict
	// NamesAddress reports whether a rule names an address that is not public.
	NamesAddress func(address netip.Addr, port int) bool
	// Forbids reports whether a rule denies a host by name. It is for those who would
	// let that host through without calling Decide.
	Forbids func(host string, port int) bool
	// Refused is told of every refusal, before the client is.
	Refused func(host, reason string)
	// Getenv finds the user's own proxy, in HTTP_PROXY, HTTPS_PROXY and NO_PROXY.
	Getenv func(string) string

	// Resolver, Dial and OwnAddresses stand in for the system's.
	Resolver     Resolver
	Dial         func(ctx context.Context, network, address string) (net.Conn, error)
	OwnAddresses func() ([]net.Addr, error)
}

// Serve answers on a TCP listener, and returns the variables that lead programs
// to it. stop closes it and every connection, and waits for their work to end.
func (p *Proxy) Serve(listener net.Listener) (env []string, stop func()) {
	// Other users can reach a listener on the host's loopback.
	login := "reeve:" + rand.Text()
	ctx, cancel := context.WithCancel(context.Background())
	var work sync.WaitGroup
	server := &http.Server{
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			// A tunnel outlives the server's count of its connection.
			work.Add(1)
			defer work.Done()
			p.answer(ctx, w, r, login)
		}),
		ConnState: func(_ net.Conn, state http.ConnState) {
			switch state {
			case http.StateNew:
				work.Add(1)
			case http.StateHijacked, http.StateClosed:
				work.Done()
			}
		},
		BaseContext:       func(net.Listener) context.Context { return ctx },
		MaxHeaderBytes:    maxHeaderBytes,
		ReadHeaderTimeout: headerTime,
		IdleTimeout:       headerTime,
		ErrorLog:          silence(),
	}
	bounded := boundedListener{listener, make(chan struct{}, maxConnections), ctx.Done()}
	work.Go(func() { _ = server.Serve(bounded) }) // It ends when the listener does.
	return variables("http://" + login + "@" + listener.Addr().String()), func() {
		cancel()
		_ = server.Close() // The listener's owner may have closed it.
		work.Wait()
	}
}

func variables(proxy string) (env []string) {
	// The variables of npm and cargo outrank a proxy in their settings files.
	for name := range strings.FieldsSeq("HTTP_PROXY HTTPS_PROXY http_proxy https_proxy npm_config_proxy npm_config_https_proxy CARGO_HTTP_PROXY") {
		env = append(env, name+"="+proxy)
	}
	for name := range strings.FieldsSeq("NO_PROXY no_proxy npm_config_noproxy") {
		env = append(env, name+"=localhost,127.0.0.1,::1")
	}
	return append(env, "NODE_USE_ENV_PROXY=1")
}

// answer serves one request. serving ends when the proxy stops.
func (p *Proxy) answer(serving context.Context, w http.ResponseWriter, r *http.Request, login string) {
	if !presents(r, login) {
		w.Header().Set("Proxy-Authenticate", `Basic realm="reeve"`)
		http.Error(w, "Reeve's proxy needs the user and password that are in HTTP_PROXY.", http.StatusProxyAuthRequired)
		return
	}
	if r.Method != http.MethodConnect && r.URL.Scheme != "http" {
		http.Error(w, "Reeve's proxy takes CONNECT, or a request for a whole http:// URL.", http.StatusBadRequest)
		return
	}
	way, err := p.route(r)
	switch {
	case err != nil:
	case r.Method == http.MethodConnect:
		err = p.tunnel(serving, w, r, way)
	default:
		err = p.forward(w, r, way)
	}
	if err != nil {
		p.report(w, err)
	}
}

func presents(r *http.Request, login string) bool {
	scheme, encoded, _ := strings.Cut(r.Header.Get("Proxy-Authorization"), " ")
	given, err := base64.StdEncoding.DecodeString(encoded)
	return err == nil && strings.EqualFold(scheme, "Basic") && subtle.ConstantTimeCompare(given, []byte(login)) == 1
}

func (p *Proxy) report(w http.ResponseWriter, err error) {
	// The client may have sent what it meant for the tunnel.
	w.Header().Set("Connection", "close")
	refused, ok := errors.AsType[refusal](err)
	if !ok {
		http.Error(w, "Reeve's proxy could not get through: "+err.Error(), http.StatusBadGateway)
		return
	}
	if p.Refused != nil {
		p.Refused(refused.host, refused.reason)
	}
	http.Error(w, refused.Error(), http.StatusForbidden)
}

// silence keeps net/http's remarks on broken connections off the terminal.
func silence() *log.Logger { return log.New(io.Discard, "", 0) }
