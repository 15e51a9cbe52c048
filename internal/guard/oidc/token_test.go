package oidc

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"
)

type signer struct {
	rsa *rsa.PrivateKey
	ec  *ecdsa.PrivateKey
}

func encode(data []byte) string { return base64.RawURLEncoding.EncodeToString(data) }

func newSigner() (s signer, keys keySet) {
	s.rsa, _ = rsa.GenerateKey(rand.Reader, minRSABits)
	s.ec, _ = ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	point, _ := s.ec.PublicKey.Bytes()
	return s, keySet{[]key{{Kty: "RSA", N: encode(s.rsa.N.Bytes()), E: "AQAB"}, {Kty: "EC", Crv: "P-256", X: encode(point[1:33]), Y: encode(point[33:])}}}
}

func (s signer) sign(algorithm string, changes map[string]any) string {
	said := map[string]any{"iss": "https://id", "sub": "7", "aud": "reeve", "nonce": "n", "exp": time.Now().Unix() + 60}
	maps.Copy(said, changes)
	body, _ := json.Marshal(said)
	signed := encode(fmt.Appendf(nil, `{"alg":%q}`, algorithm)) + "." + encode(body)
	digest := sha256.Sum256([]byte(signed))
	var signature []byte
	switch algorithm {
	case "RS256":
		signature, _ = rsa.SignPKCS1v15(nil, s.rsa, crypto.SHA256, digest[:])
	case "PS256":
		signature, _ = rsa.SignPSS(rand.Reader, s.rsa, crypto.SHA256, digest[:], nil)
	case "ES256":
		a, b, _ := ecdsa.Sign(rand.Reader, s.ec, digest[:])
		signature = slices.Concat(a.FillBytes(make([]byte, 32)), b.FillBytes(make([]byte, 32)))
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
	for _, algorithm := range []string{"RS256", "PS256", "ES256"} {
		good, other := strings.Split(s.sign(algorithm, nil), "."), strings.Split(s.sign(algorithm, map[string]any{"sub": "8"}), ".")
		if !holds(strings.Join(good, ".")) || holds(forger.sign(algorithm, nil)) || holds(good[0]+"."+other[1]+"."+good[2]) {
			t.Errorf("%s: a good token fails, or a forged one holds", algorithm)
		}
	}
	if holds(s.sign("none", nil)) || !holds(s.sign("RS256", map[string]any{"aud": []string{"api", "reeve"}, "azp": "reeve"})) {
		t.Error("a token with no signature holds, or one with two audiences does not")
	}
	for _, change := range []map[string]any{
		{"iss": "https://other"}, {"sub": ""}, {"aud": "other"}, {"aud": []string{"other", "reeve"}}, {"aud": map[string]any{}}, {"azp": "other"},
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
