package oidc

import (
	"cmp"
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"
)

type signer struct {
	rsa *rsa.PrivateKey
	ec  map[string]*ecdsa.PrivateKey
	ed  ed25519.PrivateKey
}

func encode(data []byte) string { return base64.RawURLEncoding.EncodeToString(data) }

func newSigner() (s signer, keys keySet) {
	s.rsa, _ = rsa.GenerateKey(rand.Reader, minRSABits)
	public, private, _ := ed25519.GenerateKey(rand.Reader)
	s.ed, s.ec = private, map[string]*ecdsa.PrivateKey{}
	keys.Keys = []key{{Kty: "RSA", N: encode(s.rsa.N.Bytes()), E: "AQAB"}, {Kty: "OKP", Crv: "Ed25519", X: encode(public)}}
	for algorithm, curve := range map[string]elliptic.Curve{"ES256": elliptic.P256(), "ES384": elliptic.P384(), "ES512": elliptic.P521()} {
		s.ec[algorithm], _ = ecdsa.GenerateKey(curve, rand.Reader)
		point, _ := s.ec[algorithm].PublicKey.Bytes()
		keys.Keys = append(keys.Keys, key{Kty: "EC", Crv: curve.Params().Name, X: encode(point[1 : 1+len(point)/2]), Y: encode(point[1+len(point)/2:])})
	}
	return s, keys
}

func (s signer) sign(algorithm string, changes map[string]any) string {
	said := map[string]any{"iss": "https://id", "sub": "7", "aud": "reeve", "nonce": "n", "exp": time.Now().Unix() + 60}
	maps.Copy(said, changes)
	body, _ := json.Marshal(said)
	signed := encode(fmt.Appendf(nil, `{"alg":%q}`, algorithm)) + "." + encode(body)
	hash := cmp.Or(map[string]crypto.Hash{"384": crypto.SHA384, "512": crypto.SHA512}[algorithm[2:]], crypto.SHA256)
	sum := hash.New()
	sum.Write([]byte(signed))
	var signature []byte
	switch digest := sum.Sum(nil); algorithm[:2] {
	case "RS":
		signature, _ = rsa.SignPKCS1v15(nil, s.rsa, hash, digest)
	case "PS":
		signature, _ = rsa.SignPSS(rand.Reader, s.rsa, hash, digest, nil)
	case "ES":
		a, b, _ := ecdsa.Sign(rand.Reader, s.ec[algorithm], digest)
		half := map[string]int{"ES256": 32, "ES384": 48, "ES512": 66}[algorithm]
		signature = slices.Concat(a.FillBytes(make([]byte, half)), b.FillBytes(make([]byte, half)))
	case "Ed":
		signature = ed25519.Sign(s.ed, []byte(signed))
	}
	return signed + "." + encode(signature)
}

func TestOnlyAFreshTokenOfThisProviderClientAndAttemptCounts(t *testing.T) {
	s, keys := newSigner()
	forger, _ := newSigner()
	holds := func(token string) bool {
		c, err := keys.open(token)
		return err == nil && c.check("https://id", "reeve", "n", time.Now()) == nil
	}
	for _, algorithm := range []string{"RS256", "RS384", "RS512", "PS256", "PS384", "PS512", "ES256", "ES384", "ES512", "EdDSA"} {
		good, other := strings.Split(s.sign(algorithm, nil), "."), strings.Split(s.sign(algorithm, map[string]any{"sub": "8"}), ".")
		if !holds(strings.Join(good, ".")) || holds(forger.sign(algorithm, nil)) || holds(good[0]+"."+other[1]+"."+good[2]) {
			t.Errorf("%s: a good token fails, or a forged one holds", algorithm)
		}
	}
	if holds(s.sign("none", nil)) || holds(s.sign("HS256", nil)) || !holds(s.sign("RS256", map[string]any{"aud": []string{"api", "reeve"}, "azp": "reeve"})) {
		t.Error("a token with no signature holds, or one with two audiences does not")
	}
	for _, change := range []map[string]any{
		{"iss": "https://other"}, {"iss": "id"}, {"iss": "accounts.google.com"}, {"sub": ""}, {"aud": "other"}, {"aud": []string{"other", "reeve"}}, {"aud": map[string]any{}}, {"azp": "other"},
		{"nonce": "m"}, {"exp": time.Now().Unix() - 600}, {"exp": nil}, {"nbf": time.Now().Unix() + 600},
	} {
		if holds(s.sign("RS256", change)) {
			t.Errorf("a token with %v holds", change)
		}
	}
}

func TestAnAddressCountsOnlyIfItIsVerified(t *testing.T) {
	for _, c := range []struct {
		verified     any
		trusts, want bool
	}{{true, false, true}, {"true", false, true}, {nil, false, false}, {nil, true, true}, {false, true, false}} {
		if _, err := (Client{TrustEmails: c.trusts}).userOf(claims{Email: "a@example.com", Verified: c.verified}); (err == nil) != c.want {
			t.Errorf("%+v: %v", c, err)
		}
	}
}

func TestGoogleMayLeaveOutItsScheme(t *testing.T) {
	c := claims{Issuer: "accounts.google.com", Subject: "7", Audience: "reeve"}
	if err := c.check("https://accounts.google.com", "reeve", "", time.Unix(0, 0)); err != nil {
		t.Error(err)
	}
}

func TestOktasThinTokenIsVerifiedByTheUserInfoOfItsOwnAccount(t *testing.T) {
	s, keys := newSigner()
	attempt := NewAttempt()
	for told, want := range map[claims]string{
		{Subject: "7", Email: "a@example.com", Verified: true}:  "a@example.com",
		{Subject: "7", Email: "b@example.com", Verified: true}:  "b@example.com",
		{Subject: "7", Email: "a@example.com", Verified: false}: "",
		{Subject: "8", Email: "a@example.com", Verified: true}:  "",
		{Subject: "7", Verified: true}:                          "",
	} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			at := "http://" + r.Host
			token := s.sign("EdDSA", map[string]any{"iss": at, "nonce": attempt.derive("nonce"), "email": "a@example.com"})
			w.Header().Set("Content-Type", "application/json")
			_ = json.NewEncoder(w).Encode(map[string]any{
				"/.well-known/openid-configuration": provider{at, at + "/authorize", at + "/token", at + "/keys", at + "/me"},

				"/token": map[string]string{"access_token": "a", "id_token": token}, "/keys": keys, "/me": told,
			}[r.URL.Path])
		}))
		u, err := Client{Issuer: server.URL, ID: "reeve"}.Finish(t.Context(), attempt, url.Values{"state": {attempt.derive("state")}})
		if server.Close(); u.Email != want || (err == nil) != (want != "") {
			t.Errorf("told %+v, it gave %+v, %v", told, u, err)
		}
	}
}

func FuzzNoTokenOpensThatTheProviderDidNotSign(f *testing.F) {
	_, keys := newSigner()
	forger, _ := newSigner()
	f.Add(forger.sign("RS256", nil))
	f.Add(forger.sign("ES256", nil))
	f.Add("..")
	f.Fuzz(func(t *testing.T, token string) {
		if _, err := keys.open(token); err == nil {
			t.Errorf("%q opens", token)
		}
	})
}
