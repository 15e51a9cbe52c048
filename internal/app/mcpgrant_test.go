package app_test

import (
	"crypto"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/rsa"
	"crypto/sha256"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"

	"reeve/internal/platform/model/modeltest"
)

// A guardedServer is an MCP server behind OAuth, with its issuer on the same origin.
type guardedServer struct {
	url string
	// asked counts the requests for a token.
	asked atomic.Int64
}

// guarded starts one whose tokens expire at once. With a path in issuer, it follows the revision 2025-03-26.
func (w *world) guarded(issuer string, proves func(*http.Request) bool) *guardedServer {
	address, _ := w.serveTools(1)
	behind, err := url.Parse(address)
	w.must(err)
	g := new(guardedServer)
	g.url = w.mock(http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) {
		own := "http://" + r.Host
		answer := func(fields object) {
			out.Header().Set("Content-Type", "application/json")
			_ = json.NewEncoder(out).Encode(fields)
		}
		switch path := r.URL.Path; {
		case path == "/.well-known/oauth-protected-resource/mcp" && issuer == "":
			answer(object{"resource": own + "/mcp", "authorization_servers": []string{own}})
		case path == "/.well-known/oauth-authorization-server":
			answer(object{"issuer": own + issuer, "authorization_endpoint": own + "/authorize", "token_endpoint": own + "/token", "code_challenge_methods_supported": []string{"S256"}})
		case path == "/token" && g.asked.Add(1) > 0 && proves(r):
			answer(object{"access_token": "granted-token", "token_type": "Bearer", "expires_in": 1})
		case path == "/token":
			http.Error(out, "not with "+r.FormValue("client_id")+" and wrong-secret", http.StatusUnauthorized)
		case r.Header.Get("Authorization") == "Bearer granted-token":
			httputil.NewSingleHostReverseProxy(behind).ServeHTTP(out, r)
		default:
			out.WriteHeader(http.StatusUnauthorized)
		}
	}))
	return g
}

func (w *world) grant(g *guardedServer, oauth string) {
	w.write(".reeve/config.yaml", fmt.Sprintf("mcp_servers: {docs: {url: %q, oauth: {client_id: me, %s}}}", g.url+"/mcp", oauth))
}

func TestAGrantSendsItsSecretOnlyToTheIssuerInTheSettings(t *testing.T) {
	w := newWorld(t, modeltest.Steps(searching("docs"), calls(call("mcp__docs__t0")), say("Done.")))
	g := w.guarded("", func(r *http.Request) bool {
		_, secret, _ := r.BasicAuth()
		return secret == "right-secret" && r.FormValue("resource") == "http://"+r.Host+"/mcp"
	})
	for _, issuer := range []string{"", ", issuer: " + g.url + "/other"} {
		w.grant(g, "grant: client_credentials, client_secret: right-secret"+issuer)
		if w.contains("the test", w.sh("reeve trust && ! reeve mcp test docs 2>&1"), "takes tokens from", g.url, "oauth.issuer"); g.asked.Load() > 0 {
			t.Error("a token was asked for")
		}
	}
	w.grant(g, "grant: client_credentials, client_secret: wrong-secret, issuer: "+g.url)
	said := w.sh("reeve trust 2>&1 && ! reeve mcp test docs 2>&1 && reeve mcp list --json")
	w.contains("the test", said, "no token was granted")
	w.lacks("the test", said, "wrong-secret")

	w.grant(g, "grant: Client-Credentials, client_secret: right-secret, issuer: "+g.url)
	w.contains("the sign-in", w.sh("reeve trust && ! reeve mcp login docs 2>&1"), "takes no sign-in")
	g.asked.Store(0)
	if w.contains("the result", w.outputs(w.run(0, "Go", "--allow", "Mcp(docs)"))[1], "found by t0"); g.asked.Load() < 2 {
		t.Error("an expired token was not renewed")
	}
	w.sh(`! grep -r granted-token "$REEVE_HOME"`)

	for oauth, want := range map[string]string{"grant: password": "no grant", "grant: client_credentials": "needs a client", "id_token: x": "token_exchange", "grant: token_exchange, client_secret: x": "needs an identity"} {
		w.grant(g, oauth)
		w.contains("the error", w.sh("! reeve mcp list 2>&1"), "config.yaml:1", want)
	}
}

// The conformance suite has the third kind, P-256.
func TestAGrantSignsWithAnRSAOrEd25519Key(t *testing.T) {
	w := quietWorld(t)
	public, private, err := ed25519.GenerateKey(nil)
	w.must(err)
	large, err := rsa.GenerateKey(rand.Reader, 2048)
	w.must(err)
	g := w.guarded("", func(r *http.Request) bool {
		jwt := r.FormValue("client_assertion")
		at := strings.LastIndex(jwt, ".")
		signature, _ := base64.RawURLEncoding.DecodeString(jwt[at+1:])
		sum := sha256.Sum256([]byte(jwt[:at]))
		return ed25519.Verify(public, []byte(jwt[:at]), signature) || rsa.VerifyPKCS1v15(&large.PublicKey, crypto.SHA256, sum[:], signature) == nil
	})
	w.grant(g, "grant: client_credentials, private_key: '${SIGNING}', issuer: "+g.url)
	wrapped, err := x509.MarshalPKCS8PrivateKey(private)
	w.must(err)
	for _, block := range []pem.Block{{Type: "PRIVATE KEY", Bytes: wrapped}, {Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(large)}} {
		w.write("../key", string(pem.EncodeToMemory(&block)))
		w.contains("the test", w.sh("reeve secret set SIGNING < ../key && reeve trust && reeve mcp test docs"), "t0")
	}
	w.contains("the test", w.sh("! SIGNING=nonsense reeve mcp test docs 2>&1"), "private_key is not")
}

func TestAnEarlyServersIssuerMustBeOnItsOwnOrigin(t *testing.T) {
	w := quietWorld(t)
	// One more digit makes it another port.
	w.grant(w.guarded("0/oauth", nil), "scopes: [read]")
	w.contains("the sign-in", w.sh("reeve trust && ! reeve mcp login docs 2>&1"), "does not match issuer")
}
