package api

import (
	"cmp"
	"context"
	"errors"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"reeve/internal/guard/access"
	"reeve/internal/op"
	"reeve/internal/platform/hint"
	"reeve/internal/platform/store"
)

// HeaderWithin carries a caller's Within, joined by commas. It can only take
// rights away, so it is believed.
const HeaderWithin = "Reeve-Within"

// HeaderScopes names, joined by spaces, the only scopes of its token that a request uses.
const HeaderScopes = "Reeve-Scopes"

// HeaderTenant names the tenant that a request is for. Only the server's own token has a choice.
const HeaderTenant = "Reeve-Tenant"

// checkSource keeps out other sites' pages, which a browser lets call any
// address, under their own origin or under a name that they have pointed here.
func (s *Server) checkSource(r *http.Request) error {
	if host := strings.ToLower((&url.URL{Host: r.Host}).Hostname()); !s.answersTo(host) {
		return hint.With(hint.Forbidden.Refusef("this server does not answer to the name %.100q", host),
			"Add the name to server.hosts in its settings, or start it with --public-url.")
	}
	origin := r.Header.Get("Origin")
	if origin != "" && !strings.EqualFold(origin, directURL(r)) && !strings.EqualFold(origin, s.url(r)) {
		return hint.With(hint.Forbidden.Refusef("a page at %.100q may not call this server", origin),
			"If that is this server's own address behind a proxy, start it with --public-url.")
	}
	return nil
}

func (s *Server) answersTo(host string) bool {
	listening, _ := netip.ParseAddr(s.options.Host)
	_, err := netip.ParseAddr(host)
	switch {
	case host == "":
		return false
	case access.IsLoopback(host), strings.EqualFold(host, s.options.Host):
		return true
	case err == nil && (s.options.Host == "" || listening.IsUnspecified()):
		// Only a name can be pointed here by someone else.
		return true
	case s.options.Public != nil && strings.EqualFold(host, s.options.Public.Hostname()):
		return true
	}
	return slices.Contains(s.settings().Hosts, host)
}

// url is where people reach the server.
func (s *Server) url(r *http.Request) string {
	if s.options.Public != nil {
		return s.options.Public.String()
	}
	return directURL(r)
}

func directURL(r *http.Request) string {
	if r.TLS != nil {
		return "https://" + r.Host
	}
	return "http://" + r.Host
}

// admit returns the context of a caller who is known, within their rate, and has a scope.
func (s *Server) admit(w http.ResponseWriter, r *http.Request, scope access.Scope) (context.Context, error) {
	proof := s.credentialOf(r)
	if proof.secret == "" {
		return nil, hint.With(hint.Unauthenticated.Refusef("the request has no token"),
			"Send the header `Authorization: Bearer TOKEN`. For a browser, open a link from `reeve signin`.")
	}
	if proof.cookie && !fromOwnPage(r) {
		return nil, hint.With(hint.Forbidden.Refusef("a cookie counts only in requests from this server's own pages"), "Send a bearer token.")
	}
	caller, err := s.identify(r.Context(), proof)
	if err != nil {
		return nil, s.failed(r, err)
	}
	if out, ok := w.(*response); ok {
		out.caller = caller.Name
	}
	if err := s.checkRate(caller); err != nil {
		return nil, err
	}
	node, err := s.nodeOf(r.Context(), caller, proof.tenant)
	if err != nil {
		return nil, err
	}
	caller.Tenant = node.TenantName()
	if only := r.Header.Get(HeaderScopes); only != "" {
		caller = caller.Narrowed(strings.Fields(only))
	}
	caller.Server = s.url(r)
	caller.Within = strings.FieldsFunc(strings.Join(r.Header.Values(HeaderWithin), ","), func(c rune) bool { return c == ',' || c == ' ' })
	return access.With(context.WithValue(r.Context(), nodeKey{}, node), caller), caller.Need(scope)
}

func (s *Server) nodeOf(ctx context.Context, c access.Caller, named string) (*op.Node, error) {
	if named != "" && named != cmp.Or(c.Tenant, store.LocalTenant) {
		return nil, hint.With(hint.Forbidden.Refusef("%s is not of the tenant %.60q", c.Name, named), "Leave the tenant out: a token has its own.")
	}
	return s.node.Tenant(ctx, c.Tenant)
}

type nodeKey struct{}

// NodeOf returns the node of the caller's tenant, for a request that has been admitted.
func NodeOf(ctx context.Context) *op.Node { return ctx.Value(nodeKey{}).(*op.Node) }

// A credential is a bearer token or a cookie.
type credential struct {
	secret string
	cookie bool
	// tenant is the one that the request names, if any.
	tenant string
}

func (s *Server) credentialOf(r *http.Request) credential {
	tenant := strings.ToLower(r.Header.Get(HeaderTenant))
	// A proxy may use another scheme for a password of its own.
	if scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " "); strings.EqualFold(scheme, "Bearer") {
		return credential{secret: strings.TrimSpace(token), tenant: tenant}
	}
	if c, err := r.Cookie(s.cookie(r).Name); err == nil {
		return credential{c.Value, true, tenant}
	}
	return credential{}
}

func (s *Server) identify(ctx context.Context, c credential) (access.Caller, error) {
	if c.cookie {
		return s.door.Browser(ctx, c.secret)
	}
	return s.door.Bearer(ctx, c.secret, c.tenant)
}

// fromOwnPage is stricter than http.CrossOriginProtection, since to SameSite every
// port of localhost is one site: others may link here, but not embed or post.
// An Origin that has come this far is the server's own.
func fromOwnPage(r *http.Request) bool {
	switch r.Header.Get("Sec-Fetch-Site") {
	case "same-origin":
		return true
	case "":
		return isSafe(r) || r.Header.Get("Origin") != ""
	}
	return isSafe(r) && r.Header.Get("Sec-Fetch-Dest") == "document"
}

func isSafe(r *http.Request) bool { return r.Method == http.MethodGet || r.Method == http.MethodHead }

// cookie has the port in its name, since a browser shares cookies between ports.
func (s *Server) cookie(r *http.Request) *http.Cookie {
	c := &http.Cookie{Name: "reeve", Path: "/", HttpOnly: true, SameSite: http.SameSiteLaxMode, MaxAge: int(access.CookieLife.Seconds())}
	if at, err := url.Parse(s.url(r)); err == nil && at.Port() != "" {
		c.Name += "-" + at.Port()
	}
	if c.Secure = strings.HasPrefix(s.url(r), "https:"); c.Secure {
		c.Name = "__Host-" + c.Name
	}
	return c
}

func (s *Server) signIn(w http.ResponseWriter, r *http.Request) (err error) {
	if r.Method == http.MethodHead {
		return nil // A program that only checks the link must not use it up.
	}
	c := s.cookie(r)
	if c.Value, err = s.door.SignIn(r.Context(), r.URL.Query().Get("code")); err != nil {
		return s.failed(r, err)
	}
	http.SetCookie(w, c)
	http.Redirect(w, r, nextOf(r.URL.Query()), http.StatusSeeOther)
	return nil
}

// failed counts a credential that was wrong. Only those are ever held back, so
// nobody can lock a good one out.
func (s *Server) failed(r *http.Request, err error) error {
	if errors.Is(err, hint.Unauthenticated) && !s.failures.allow(peer(r), failuresPerSecond, failureBurst) {
		return hint.With(hint.TooMany.Refusef("too many wrong tokens have come from this address"), "A right one still works.")
	}
	return err
}

func peer(r *http.Request) string {
	host, _, _ := net.SplitHostPort(r.RemoteAddr)
	return host
}
