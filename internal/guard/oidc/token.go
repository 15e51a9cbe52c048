package oidc

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rsa"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"math/big"
	"slices"
	"strings"
	"time"
)

const (
	// skew is how far the provider's clock may be from this one.
	skew       = 2 * time.Minute
	minRSABits = 2048
)

// claims are what an ID token says.
type claims struct {
	Issuer    string  `json:"iss"`
	Subject   string  `json:"sub"`
	Audience  any     `json:"aud"`
	Party     string  `json:"azp"`
	Expires   float64 `json:"exp"`
	NotBefore float64 `json:"nbf"`
	Nonce     string  `json:"nonce"`
	Email     string  `json:"email"`
	Verified  any     `json:"email_verified"`
}

func (c claims) check(issuer, client, nonce string, now time.Time) error {
	audience, several := c.Audience.([]any)
	if !several {
		audience = []any{c.Audience}
	}
	switch {
	case c.Issuer != issuer || c.Subject == "":
		return errors.New("the ID token names no account of this provider")
	case !slices.Contains(audience, any(client)), c.Party != client && (c.Party != "" || len(audience) > 1):
		return errors.New("the ID token is for another client")
	case c.Nonce != nonce:
		return errors.New("the ID token is of another sign-in")
	case c.Expires < float64(now.Add(-skew).Unix()), c.NotBefore > float64(now.Add(skew).Unix()):
		return errors.New("the ID token does not hold at this time")
	}
	return nil
}

// A keySet is a provider's public keys.
type keySet struct{ Keys []key }

type key struct{ Kty, Use, Crv, N, E, X, Y string }

// open returns what a token says, if one of the keys has signed it.
func (s keySet) open(token string) (c claims, err error) {
	parts := strings.Split(token, ".")
	var header struct {
		Alg  string
		Crit []string
	}
	if len(parts) != 3 || json.Unmarshal(decode(parts[0]), &header) != nil || len(header.Crit) > 0 {
		return c, errors.New("the provider gave no ID token that can be read")
	}
	digest, signature := sha256.Sum256([]byte(parts[0]+"."+parts[1])), decode(parts[2])
	if !slices.ContainsFunc(s.Keys, func(k key) bool { return k.Use != "enc" && k.signed(header.Alg, digest[:], signature) }) {
		return c, fmt.Errorf("the ID token (%.20q) is not signed by the provider with RS256, PS256 or ES256", header.Alg)
	}
	return c, json.Unmarshal(decode(parts[1]), &c)
}

func (k key) signed(algorithm string, digest, signature []byte) bool {
	number := func(b []byte) *big.Int { return new(big.Int).SetBytes(b) }
	switch k.Kty + " " + algorithm {
	case "RSA RS256", "RSA PS256":
		public := &rsa.PublicKey{N: number(decode(k.N)), E: int(number(decode(k.E)).Int64())}
		if public.N.BitLen() < minRSABits {
			return false
		} else if algorithm == "PS256" {
			return rsa.VerifyPSS(public, crypto.SHA256, digest, signature, nil) == nil
		}
		return rsa.VerifyPKCS1v15(public, crypto.SHA256, digest, signature) == nil
	case "EC ES256":
		public, err := ecdsa.ParseUncompressedPublicKey(elliptic.P256(), slices.Concat([]byte{4}, decode(k.X), decode(k.Y)))
		return err == nil && k.Crv == "P-256" && len(signature) == 64 && ecdsa.Verify(public, digest, number(signature[:32]), number(signature[32:]))
	}
	return false
}

// decode returns nil for what is not base64.
func decode(part string) []byte {
	data, err := base64.RawURLEncoding.DecodeString(part)
	if err != nil {
		return nil
	}
	return data
}
