package app_test

import (
	"encoding/json"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"

	"reeve/internal/guard/access"
	"reeve/internal/guard/sandbox"
	"reeve/internal/op"
	"reeve/internal/platform/model/modeltest"
	"reeve/internal/surface/api"
)

func quietWorld(t *testing.T) *world { return newWorld(t, modeltest.Steps(say("Done."))) }

// bearer makes a token, and returns the header that sends it.
func (s *server) bearer(name string, scopes ...string) []string {
	s.w.Helper()
	return []string{"Authorization", "Bearer " + request[op.NewToken](s, "POST /v1/tokens", object{"name": name, "scope": scopes}).Secret}
}

// browser opens a link made with these headers, and returns the headers of its requests.
func (s *server) browser(maker ...string) []string {
	s.w.Helper()
	_, code, _ := strings.Cut(request[op.Link](s, "POST /v1/signin", nil, maker...).URL, "/signin")
	cookie, _, _ := strings.Cut(s.expect(303, "GET /signin"+code, nil, "Authorization", "").header.Get("Set-Cookie"), ";")
	return []string{"Authorization", "", "Cookie", cookie}
}

func TestEveryRouteNeedsATokenWithItsScope(t *testing.T) {
	s := quietWorld(t).serve()
	lacking := map[string][]string{
		"read": s.bearer("a", "run", "approve"), "run": s.bearer("b", "read", "approve"),
		"approve": s.bearer("c", "read", "run"), "admin": s.bearer("d", "read", "run", "approve"),
	}
	type document struct {
		Paths map[string]map[string]struct{ Security []struct{ Token []string } }
	}
	var open, forAnyone, walked []string
	for path, methods := range request[document](s, "GET /v1/openapi.json", nil).Paths {
		for method, o := range methods {
			route := strings.ToUpper(method) + " " + path
			if walked = append(walked, route); len(o.Security) == 0 {
				open = append(open, route)
				continue
			}
			for _, accept := range []string{"application/json", api.MediaStream} {
				s.refused(401, route, nil, "Accept", accept, "Authorization", "")
				if scope := o.Security[0].Token[0]; scope != "any" {
					s.w.contains(route, s.refused(403, route, nil, append(lacking[scope], "Accept", accept)...).Detail, "lacks the "+scope)
				}
			}
			if o.Security[0].Token[0] == "any" {
				forAnyone = append(forAnyone, route)
			} else if method != "get" && o.Security[0].Token[0] == "read" {
				t.Errorf("%s may change something, and needs only read", route)
			}
		}
	}
	for _, o := range op.All() {
		if route := o.Describe().Route; route != "" && !slices.Contains(walked, route) {
			t.Errorf("the document lacks %s", route)
		}
	}
	slices.Sort(open)
	slices.Sort(forAnyone)
	if !slices.Equal(open, []string{"GET /healthz", "GET /readyz"}) ||
		!slices.Equal(forAnyone, []string{
			"DELETE /v1/me/tokens/{name}", "DELETE /v1/signin", "GET /v1/me/tokens", "GET /v1/openapi.json", "GET /v1/whoami", "POST /v1/me/tokens", "POST /v1/signin",
		}) {
		t.Errorf("with no token: %q; with no scope: %q", open, forAnyone)
	}
}

func TestATokenIsShownOnceAndEndsWhenRevoked(t *testing.T) {
	w := quietWorld(t)
	s := w.serve("--log-level", "debug")
	ask := object{"name": "ci", "scope": []string{"read"}, "expires_in": "30d"}
	first := request[op.NewToken](s, "POST /v1/tokens", ask, "Idempotency-Key", "k")
	if again := request[op.NewToken](s, "POST /v1/tokens", ask, "Idempotency-Key", "k"); again.Secret != "" || again.ID != first.ID || first.Expires.IsZero() {
		t.Errorf("made %+v, then %+v", first, again)
	}
	s.refused(409, "POST /v1/tokens", ask)
	ci := []string{"Authorization", "Bearer " + first.Secret}
	browser := s.browser(ci...)
	streams, other := []*eventStream{s.follow("/v1/events", ci...), s.follow("/v1/events", browser...)}, s.follow("/v1/events")

	w.sh("reeve token revoke ci")
	w.contains("the refusal", s.refused(401, "GET /v1/whoami", nil, ci...).Detail, "revoked")
	s.refused(401, "GET /v1/whoami", nil, browser...)
	for _, stream := range streams {
		stream.toEnd()
	}
	w.run(0, "Work")
	other.await("turn.ended")

	var log []string
	for _, e := range query[[]access.Entry](w, "audit", "list") {
		log = append(log, e.Actor+": "+e.Operation)
	}
	w.contains("the audit log", strings.Join(log, "\n"),
		"the command line: token revoke\ntoken ci: browser signin\ntoken ci: signin\nthe server's token: token create")
	if left := query[[]access.Token](w, "token", "list"); len(left) > 0 {
		t.Errorf("still listed: %+v", left)
	}
	if found := w.sh(`grep -rlE 'reeve_[A-Z2-7]{26}' "$REEVE_HOME" "$REEVE_HOME.log"`); found != w.home+"/token" {
		t.Errorf("secrets are in: %s", found)
	}
}

func TestAnExpiredTokenIsRefused(t *testing.T) {
	s := quietWorld(t).serve()
	brief := s.w.sh("reeve token create brief --scope read --expires-in 1s 2>/dev/null")
	if stream, err := s.tryFollow("/v1/events", "Authorization", "Bearer "+brief); err == nil {
		stream.toEnd()
	}
	s.w.contains("the refusal", s.refused(401, "GET /v1/whoami", nil, "Authorization", "Bearer "+brief).Detail, "expired")
}

func TestTheHomesTokenIsPrivateLastingAndMasked(t *testing.T) {
	w := newWorld(t, modeltest.Steps(bash("cat copied"), say("Done.")))
	s := w.serve()
	if info, err := os.Stat(w.home + "/token"); err != nil || info.Mode().Perm() != 0o600 {
		t.Errorf("the token's file: %v, %v", info, err)
	}
	s.restart()
	s.expect(200, "GET /v1/whoami", nil)
	w.write("copied", "before "+s.token+" after")
	w.run(0, "Read it")
	if seen := w.lastAsked().LastText(); strings.Contains(seen, s.token) || !strings.Contains(seen, "before") {
		t.Errorf("the model saw: %s", seen)
	}
}

func TestALinkSignsOneBrowserInWithItsMakersScopes(t *testing.T) {
	w := quietWorld(t)
	s := w.serve()
	link := "GET " + strings.TrimPrefix(request[op.Link](s, "POST /v1/signin", nil, s.bearer("viewer", "read")...).URL, s.url())
	s.expect(200, strings.Replace(link, "GET", "HEAD", 1), nil)
	set := s.expect(303, link, nil, "Authorization", "").header.Get("Set-Cookie")
	w.contains("the cookie", set, "HttpOnly", "SameSite=Lax")
	s.refused(401, link, nil)

	cookie, _, _ := strings.Cut(set, ";")
	viewer := []string{"Authorization", "", "Cookie", cookie, "Origin", s.url()}
	w.contains("the caller", s.expect(200, "GET /v1/whoami", nil, viewer...).body, "token viewer")
	s.refused(403, "GET /v1/tokens", nil, viewer...)
	// A cookie is no link and no token, and a link is no cookie.
	name, value, _ := strings.Cut(cookie, "=")
	_, code, _ := strings.Cut(w.sh("reeve signin"), "code=")
	s.refused(401, "GET /signin?code="+value, nil)
	s.refused(401, "GET /v1/whoami", nil, "Authorization", "Bearer "+value)
	s.refused(401, "GET /v1/whoami", nil, "Authorization", "", "Cookie", name+"="+code)
	s.expect(200, "DELETE /v1/signin", nil, viewer...)
	s.refused(401, "GET /v1/whoami", nil, viewer...)

	owner := s.browser()
	s.restart()
	s.expect(200, "GET /v1/tokens", nil, owner...)
	w.env = append(w.env, "REEVE_TOKEN=another-token-altogether")
	s.restart()
	s.refused(401, "GET /v1/whoami", nil, owner...)
	s.refused(401, "GET /v1/whoami", nil)
	s.expect(200, "GET /v1/whoami", nil, "Authorization", "Bearer another-token-altogether")
}

func TestOtherSitesPagesAreKeptOut(t *testing.T) {
	w := quietWorld(t)
	s := w.serve()
	browser := s.browser()
	with := func(headers ...string) []string { return slices.Concat(browser, headers) }
	for _, c := range []struct {
		status  int
		route   string
		headers []string
	}{
		{200, "GET /v1/whoami", []string{"Host", "LOCALHOST:9"}},
		{200, "GET /v1/whoami", []string{"Host", "[::1]:9"}},
		{403, "GET /v1/whoami", []string{"Host", "rebound.example"}},
		{403, "GET /v1/whoami", []string{"Host", "localhost.example", "Origin", "http://localhost.example"}},
		{403, "GET /healthz", []string{"Host", "rebound.example"}},
		{200, "GET /v1/whoami", []string{"Origin", s.url()}},
		{403, "GET /v1/whoami", []string{"Origin", "https://other.example"}},
		{403, "GET /v1/whoami", []string{"Origin", "http://127.0.0.1:9"}},
		{403, "POST /v1/signin", []string{"Origin", "null"}},
		{403, "OPTIONS /v1/signin", []string{"Origin", "https://other.example", "Access-Control-Request-Method", "POST"}},
		{201, "POST /v1/signin", with("Origin", s.url())},
		{201, "POST /v1/signin", with("Sec-Fetch-Site", "same-origin")},
		{403, "POST /v1/signin", with()},
		{403, "POST /v1/signin", with("Sec-Fetch-Site", "same-site", "Sec-Fetch-Dest", "document")},
		{403, "GET /v1/whoami", with("Sec-Fetch-Site", "same-site", "Sec-Fetch-Dest", "script")},
		{200, "GET /v1/whoami", with("Sec-Fetch-Site", "cross-site", "Sec-Fetch-Dest", "document")},
	} {
		got, err := s.try(c.route, nil, c.headers...)
		if err != nil || got.status != c.status || got.header.Get("Access-Control-Allow-Origin") != "" {
			t.Errorf("%s with %q: %v %+v, want %d", c.route, c.headers, err, got, c.status)
		}
	}
	w.write(w.home+"/config.yaml", "server: {hosts: [rebound.example]}\n")
	s.expect(200, "GET /v1/whoami", nil, "Host", "rebound.example")
	w.write(w.home+"/config.yaml", "server: {hsots: []}\n")
	s.expect(200, "GET /v1/whoami", nil, "Host", "rebound.example")
	w.contains("the log", s.log(), "hsots")
}

func TestBehindAProxyLinksAndCookiesAreItsOwn(t *testing.T) {
	s := quietWorld(t).serve("--public-url", "https://reeve.example")
	proxied := []string{"Host", "reeve.example", "Origin", "https://reeve.example"}
	path, ok := strings.CutPrefix(request[op.Link](s, "POST /v1/signin", nil, proxied...).URL, "https://reeve.example")
	if !ok {
		t.Fatalf("the link is %s", path)
	}
	cookie, err := http.ParseSetCookie(s.expect(303, "GET "+path, nil, proxied...).header.Get("Set-Cookie"))
	if err != nil || !cookie.Secure || cookie.Name != "__Host-reeve" {
		t.Errorf("the cookie is %v, %v", cookie, err)
	}
}

func TestRatesAreEachTokensOwnAndGuessesLockNobodyOut(t *testing.T) {
	w := quietWorld(t)
	w.write(w.home+"/config.yaml", "server: {rate_limit: 1}\n")
	s := w.serve()
	for _, headers := range [][]string{s.bearer("eager", "read"), {"Authorization", "Bearer a-guess"}} {
		var got served
		for i := 0; i < 1000 && got.status != 429; i++ {
			got, _ = s.try("GET /v1/whoami", nil, headers...)
		}
		var p api.Problem
		if json.Unmarshal([]byte(got.body), &p) != nil || p.Code != "too_many" || got.header.Get("Retry-After") == "" {
			t.Errorf("the last answer was %+v", got)
		}
		s.expect(200, "GET /v1/whoami", nil)
	}
}

func TestAnAgentsCommandCannotMakeACredential(t *testing.T) {
	w := quietWorld(t)
	for _, person := range []*world{w, w.serve().remote()} {
		for _, command := range []string{"token create mine --scope approve", "signin"} {
			// The shell has the mark, and its child does not.
			script := "env " + sandbox.OwnerMark("session") + "=1 sh -c 'env -u " + sandbox.OwnerMark("session") + " reeve " + command + "; echo exit $?'"
			w.contains(command, person.sh(script), "an agent's command can't", "exit 2")
		}
	}
}
