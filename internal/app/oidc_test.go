//go:build e2e

package app_test

import (
	"bufio"
	"encoding/json"
	"errors"
	"html"
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"os/exec"
	"regexp"
	"strings"
	"testing"
)

// provider starts Zitadel's OpenID provider with accounts by name, and has the server use it.
func (s *server) provider(accounts map[string]object) {
	w, program := s.w, s.w.path("../provider")
	build := exec.Command("go", "build", "-buildvcs=false", "-o", program, ".")
	build.Dir = "../../e2e/testdata/provider"
	if out, err := build.CombinedOutput(); err != nil {
		w.Fatalf("%v\n%s", err, out)
	}
	for name, account := range accounts {
		account["ID"], account["Username"], account["Password"] = name, name, "password"
	}
	users, err := json.Marshal(accounts)
	w.must(err)
	w.write("../users.json", string(users))
	cmd := exec.CommandContext(w.Context(), program, w.path("../users.json"), "reeve", "the-clients-secret", s.url()+"/signin/oidc/callback")
	stdout, err := cmd.StdoutPipe()
	w.must(errors.Join(err, cmd.Start()))
	w.Cleanup(func() { _ = cmd.Wait() })
	issuer, err := bufio.NewReader(stdout).ReadString('\n')
	w.must(err)
	s.expect(200, "PUT /v1/secrets/OIDC_SECRET", object{"value": "the-clients-secret"})
	s.expect(200, "POST /v1/settings/set", object{"key": "server.oidc", "value": "{issuer: '" + strings.TrimSpace(issuer) + "', client_id: reeve, client_secret_env: OIDC_SECRET}"})
}

// A signingIn is a browser with cookies, which follows redirects.
type signingIn struct {
	s       *server
	account string
	client  *http.Client
	// callback is where the provider last sent it.
	callback string
}

func (s *server) person(account string) *signingIn {
	jar, err := cookiejar.New(nil)
	s.w.must(err)
	p := &signingIn{s: s, account: account}
	p.client = &http.Client{Jar: jar, CheckRedirect: func(next *http.Request, _ []*http.Request) error {
		if next.URL.Path == "/signin/oidc/callback" {
			p.callback = next.URL.RequestURI()
		}
		return nil
	}}
	return p
}

// visit opens a page of the server's, and signs in if the provider asks.
func (p *signingIn) visit(path string) string {
	r, err := http.NewRequest(http.MethodGet, p.s.url()+path, nil)
	p.s.w.must(err)
	if !strings.HasPrefix(path, "/v1/") {
		r.Header.Set("Accept", "text/html")
	}
	answer, err := p.client.Do(r)
	if p.s.w.must(err); strings.HasPrefix(answer.Request.URL.Path, "/login") {
		at := answer.Request.URL
		p.s.w.must(answer.Body.Close())
		answer, err = p.client.PostForm("http://"+at.Host+at.Path, url.Values{"id": {at.Query().Get("authRequestID")}, "username": {p.account}, "password": {"password"}})
		p.s.w.must(err)
	}
	body, err := io.ReadAll(answer.Body)
	p.s.w.must(errors.Join(err, answer.Body.Close()))
	return string(body)
}

func TestPeopleSignInAtARealProvider(t *testing.T) {
	w := quietWorld(t)
	s := w.serve()
	s.refused(404, "GET /signin/oidc", nil)
	s.provider(map[string]object{
		"ada": {"Email": "Ada@example.com", "EmailVerified": true}, "bob": {"Email": "bob@example.com", "EmailVerified": true},
		"impostor": {"Email": "ada@example.com", "EmailVerified": true}, "unverified": {"Email": "cy@example.com"},
	})
	invite := func(tenant, email, role string) {
		s.expect(201, "POST /v1/members", object{"email": email, "role": role}, "Reeve-Tenant", tenant)
	}
	w.sh("reeve tenant create acme && reeve tenant create beta")
	invite("acme", "ada@example.com", "approver")
	invite("acme", "cy@example.com", "admin")

	ada := s.person("ada")
	button := regexp.MustCompile(`href="(/signin/oidc[^"]*)"`).FindStringSubmatch(ada.visit("/settings/people"))
	if button == nil {
		t.Fatal("the sign-in page has no way to the provider")
	}
	w.contains("the page that was asked for", ada.visit(html.UnescapeString(button[1])), "Who is in acme")
	w.contains("who she is", ada.visit("/v1/whoami"), `"ada@example.com"`, `"acme"`, `"approver"`)
	w.contains("her callback in another browser", s.person("").visit(ada.callback), "did not begin in this browser")
	w.contains("her callback again", ada.visit(ada.callback), "did not begin in this browser")

	for account, want := range map[string]string{"bob": "has not been invited", "impostor": "another account", "unverified": "has not verified"} {
		p := s.person(account)
		w.contains(account, p.visit("/signin/oidc"), want)
		w.contains(account, p.visit("/v1/whoami"), `"status":401`)
	}
	w.contains("a tenant that is not hers", ada.visit("/signin/oidc?tenant=beta"), "has not been invited")
	invite("beta", "ada@example.com", "viewer")
	w.contains("her choice", ada.visit("/signin/oidc"), "Choose a tenant", "tenant=acme", "tenant=beta")
	ada.visit("/signin/oidc?tenant=beta&next=//elsewhere.invalid")
	w.contains("who she is", ada.visit("/v1/whoami"), `"beta"`, `"viewer"`)
	w.contains("the users", w.sh("reeve user list; REEVE_TENANT=beta reeve audit list"), "ada@example.com", "oidc signin")

	w.sh("reeve user remove ada@example.com")
	w.contains("once she is removed", ada.visit("/v1/whoami"), `"status":401`)
	s.expect(200, "PUT /v1/secrets/OIDC_SECRET", object{"value": "a-wrong-secret"})
	w.contains("with a wrong secret", ada.visit("/signin/oidc"), "did not take the code")
}
