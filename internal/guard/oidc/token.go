package oidc

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rsa"
	_ "crypto/sha512" // for crypto.SHA384 and SHA512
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
	// Google may leave out its scheme.
	if c.Issuer == "accounts.google.com" {
		c.Issuer = "https://" + c.Issuer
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
	message, signature := []byte(parts[0]+"."+parts[1]), decode(parts[2])
	if !slices.ContainsFunc(s.Keys, func(k key) bool { return k.Use != "enc" && k.signed(header.Alg, message, signature) }) {
		return c, fmt.Errorf("the ID token (%.20q) is not signed with any of the provider's public keys", header.Alg)
	}
	return c, json.Unmarshal(decode(parts[1]), &c)
}

func (k key) signed(algorithm string, message, signature []byte) bool {
	if algorithm == "EdDSA" {
		public := decode(k.X)
		return k.Kty == "OKP" && k.Crv == "Ed25519" && len(public) == ed25519.PublicKeySize && ed25519.Verify(public, message, signature)
	}
	// Any other is named for its family and the size of its hash.
	hash, curve := sizes(algorithm)
	if hash == 0 {
		return false
	}
	sum := hash.New()
	sum.Write(message)
	digest := sum.Sum(nil)
	number := func(b []byte) *big.Int { return new(big.Int).SetBytes(b) }
	switch family := algorithm[:2]; k.Kty + " " + family {
	case "RSA RS", "RSA PS":
		public := &rsa.PublicKey{N: number(decode(k.N)), E: int(number(decode(k.E)).Int64())}
		if public.N.BitLen() < minRSABits {
			return false
		} else if family == "PS" {
			return rsa.VerifyPSS(public, hash, digest, signature, nil) == nil
		}
		return rsa.VerifyPKCS1v15(public, hash, digest, signature) == nil
	case "EC ES":
		public, err := ecdsa.ParseUncompressedPublicKey(curve, slices.Concat([]byte{4}, decode(k.X), decode(k.Y)))
		half := (curve.Params().BitSize + 7) / 8
		return err == nil && k.Crv == curve.Params().Name && len(signature) == 2*half && ecdsa.Verify(public, digest, number(signature[:half]), number(signature[half:]))
	}
	return false
}

func sizes(algorithm string) (crypto.Hash, elliptic.Curve) {
	switch algorithm[min(2, len(algorithm)):] {
	case "256":
		return crypto.SHA256, elliptic.P256()
	case "384":
		return crypto.SHA384, elliptic.P384()
	case "512":
		return crypto.SHA512, elliptic.P521()
	}
	return 0, nil
}

// decode returns nil for what is not base64.
func decode(part string) []byte {
	data, err := base64.RawURLEncoding.DecodeString(part)
	if err != nil {
		return nil
	}
	return data
}
