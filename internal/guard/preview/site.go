package preview

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"slices"
	"strings"
	"sync"
	"time"

	"reeve/internal/guard/access"
)

const (
	// entrance is the one path that a site's server never sees.
	entrance   = "/.reeve/enter"
	cookieName = "reeve-preview"
	// maxInvitations bounds the unused links of a site, and maxRequests those under way, WebSockets too.
	maxInvitations, maxRequests = 32, 512
)

// A Site is one server, as browsers see it.
type Site struct {
	name      string
	pass      string // the value of its cookie
	proxy     *httputil.ReverseProxy
	transport *http.Transport
	places    chan struct{}
	life      context.Context
	end       func()

	mu          sync.Mutex
	invitations []invitation
	// origins are those that browsers have been let in at.
	origins []string
	used    time.Time
}

type invitation struct {
	code, origin string
	until        time.Time
}

func newSite(name string, dial func(context.Context) (net.Conn, error), remove func()) *Site {
	life, cancel := context.WithCancel(context.Background())
	s := &Site{name: name, pass: rand.Text(), places: make(chan struct{}, maxRequests), life: life, used: time.Now()}
	s.end = func() {
		remove()
		cancel()
	}
	s.transport = &http.Transport{
		DialContext:         func(ctx context.Context, _, _ string) (net.Conn, error) { return dial(ctx) },
		MaxIdleConnsPerHost: 8, IdleConnTimeout: time.Minute, MaxResponseHeaderBytes: 256 << 10, DisableCompression: true,
	}
	s.proxy = &httputil.ReverseProxy{
		Transport: s.transport, Rewrite: inward, ModifyResponse: outward, FlushInterval: -1, ErrorLog: log.New(io.Discard, "", 0),
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, _ error) {
			w.Header().Set("Refresh", "2")
			say(w, http.StatusBadGateway, "The dev server does not answer yet. It should listen on $PORT. This page tries again by itself.")
		},
	}
	return s
}

// Close takes the site off its host, and breaks its connections.
func (s *Site) Close() {
	s.end()
	s.transport.CloseIdleConnections()
}

// Idle is how long it has been since a request began. A socket that stays open does not count,
// as a forgotten tab would keep the server for ever.
func (s *Site) Idle() time.Duration {
	s.mu.Lock()
	defer s.mu.Unlock()
	return time.Since(s.used)
}

func (s *Site) invite(origin string) (code string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	code = rand.Text()
	s.invitations = append(s.invitations[max(len(s.invitations)-maxInvitations+1, 0):], invitation{code, origin, time.Now().Add(access.LinkLife)})
	return code
}

// ServeHTTP implements http.Handler.
func (s *Site) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.URL.Path == entrance {
		s.enter(w, r)
		return
	}
	if !s.admit(r) {
		say(w, http.StatusForbidden, "Open this preview from its task's page, or with a new link from `reeve task preview`.")
		return
	}
	select {
	case s.places <- struct{}{}:
		defer func() { <-s.places }()
	default:
		say(w, http.StatusServiceUnavailable, "This preview has too many requests under way.")
		return
	}
	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()
	defer context.AfterFunc(s.life, cancel)()
	s.proxy.ServeHTTP(w, r.WithContext(ctx))
}

// enter trades a link's code for the site's cookie.
func (s *Site) enter(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	code := r.URL.Query().Get("code")
	n := slices.IndexFunc(s.invitations, func(i invitation) bool { return same(i.code, code) && time.Now().Before(i.until) })
	// A program that only checks the link must not use it up.
	if n < 0 || r.Method != http.MethodGet {
		say(w, http.StatusForbidden, "This link has been used, or has expired. Open the preview again from its task's page.")
		return
	}
	origin := s.invitations[n].origin
	if s.invitations = slices.Delete(s.invitations, n, n+1); !slices.Contains(s.origins, origin) {
		s.origins = append(s.origins[max(len(s.origins)-maxInvitations+1, 0):], origin)
	}
	http.SetCookie(w, &http.Cookie{Name: cookieName, Value: s.pass, Path: "/", HttpOnly: true, SameSite: http.SameSiteLaxMode, Secure: strings.HasPrefix(origin, "https:")})
	w.Header().Set("Cache-Control", "no-store")
	http.Redirect(w, r, "/", http.StatusSeeOther)
}

// admit lets in the site's own pages, and a person who follows a link to one.
func (s *Site) admit(r *http.Request) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	origin, from := r.Header.Get("Origin"), r.Header.Get("Sec-Fetch-Site")
	switch {
	case !slices.ContainsFunc(r.CookiesNamed(cookieName), func(c *http.Cookie) bool { return same(c.Value, s.pass) }):
		return false
	case from == "same-origin":
	case origin != "" && !slices.Contains(s.origins, strings.ToLower(origin)):
		return false
	case from != "" && (r.Method != http.MethodGet || r.Header.Get("Sec-Fetch-Dest") != "document"):
		return false
	}
	s.used = time.Now()
	return true
}

func same(a, b string) bool { return subtle.ConstantTimeCompare([]byte(a), []byte(b)) == 1 }

// inward keeps the Host, so that the server's own links and its checks of Origin work.
func inward(r *httputil.ProxyRequest) {
	r.Out.URL.Scheme, r.Out.URL.Host = "http", "preview"
	r.SetXForwarded()
	var kept []string
	for pair := range strings.SplitSeq(strings.Join(r.In.Header.Values("Cookie"), ";"), ";") {
		if pair = strings.TrimSpace(pair); pair != "" && !isReeves(pair) {
			kept = append(kept, pair)
		}
	}
	if r.Out.Header.Del("Cookie"); len(kept) > 0 {
		r.Out.Header.Set("Cookie", strings.Join(kept, "; "))
	}
}

// outward keeps the server's cookies to its own host, and its pages out of others' frames.
func outward(answer *http.Response) error {
	h := answer.Header
	cookies := slices.DeleteFunc(h.Values("Set-Cookie"), isReeves)
	h.Del("Set-Cookie")
	for _, cookie := range cookies {
		parts := strings.Split(cookie, ";")
		attributes := slices.DeleteFunc(parts[1:], func(a string) bool { return strings.HasPrefix(strings.ToLower(strings.TrimSpace(a)), "domain") })
		h.Add("Set-Cookie", strings.Join(parts[:1+len(attributes)], ";"))
	}
	// These would reach beyond the site: to its neighbours' cookies, or to how its domain is found.
	for _, name := range []string{"Clear-Site-Data", "Strict-Transport-Security", "Alt-Svc"} {
		h.Del(name)
	}
	h.Add("Content-Security-Policy", "frame-ancestors 'self'")
	h.Set("Cross-Origin-Opener-Policy", "same-origin")
	return nil
}

// isReeves reports a cookie that is the site's pass, or is named like the one that signs a browser in.
func isReeves(cookie string) bool {
	name, _, _ := strings.Cut(cookie, "=")
	name = strings.TrimPrefix(strings.TrimSpace(name), "__Host-")
	return name == "" || name == "reeve" || strings.HasPrefix(name, "reeve-")
}

func say(w http.ResponseWriter, status int, words string) {
	w.Header().Set("Cache-Control", "no-store")
	http.Error(w, words, status)
}
