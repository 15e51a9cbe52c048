package extend

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"crypto/sha256"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"errors"
	"strings"
	"time"
)

// assertionTime is how long a client's proof of itself holds.
const assertionTime = 5 * time.Minute

// assertion returns the JWT by which a client proves itself to an issuer (RFC 7523).
func assertion(keyText, client, issuer string) (string, error) {
	algorithm, sign := signerOf(keyText)
	if sign == nil {
		return "", errors.New("private_key is not an unencrypted P-256, RSA or Ed25519 key in PEM")
	}
	encode := func(fields map[string]any) string {
		data, _ := json.Marshal(fields) // It is texts and numbers.
		return base64.RawURLEncoding.EncodeToString(data)
	}
	now := time.Now()
	signed := encode(map[string]any{"alg": algorithm, "typ": "JWT"}) + "." +
		encode(map[string]any{"iss": client, "sub": client, "aud": issuer, "jti": rand.Text(), "iat": now.Unix(), "exp": now.Add(assertionTime).Unix()})
	signature, err := sign([]byte(signed))
	return signed + "." + base64.RawURLEncoding.EncodeToString(signature), err
}

// signerOf returns no function for a key that it can't use.
func signerOf(keyText string) (algorithm string, sign func([]byte) ([]byte, error)) {
	switch key := parseKey(keyText).(type) {
	case ed25519.PrivateKey:
		return "EdDSA", func(data []byte) ([]byte, error) { return ed25519.Sign(key, data), nil }
	case *rsa.PrivateKey:
		return "RS256", func(data []byte) ([]byte, error) { return crypto.SignMessage(key, rand.Reader, data, crypto.SHA256) }
	case *ecdsa.PrivateKey:
		if key.Curve != elliptic.P256() {
			break
		}
		return "ES256", func(data []byte) ([]byte, error) {
			sum := sha256.Sum256(data)
			r, s, err := ecdsa.Sign(rand.Reader, key, sum[:])
			if err != nil {
				return nil, err
			}
			return append(r.FillBytes(make([]byte, 32)), s.FillBytes(make([]byte, 32))...), nil
		}
	}
	return "", nil
}

// parseKey passes over other blocks, such as the parameters that OpenSSL puts first.
func parseKey(keyText string) any {
	// A variable often has a key's line ends written out.
	for block, rest := pem.Decode([]byte(strings.ReplaceAll(keyText, `\n`, "\n"))); block != nil; block, rest = pem.Decode(rest) {
		if key, err := x509.ParsePKCS8PrivateKey(block.Bytes); err == nil {
			return key
		} else if key, err := x509.ParseECPrivateKey(block.Bytes); err == nil {
			return key
		} else if key, err := x509.ParsePKCS1PrivateKey(block.Bytes); err == nil {
			return key
		}
	}
	return nil
}
