// Package webhook signs deliveries, and checks those of others, as the Standard Webhooks
// specification says. It also takes GitHub's plainer signature, which many programs can make.
package webhook

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"reeve/internal/platform/hint"
)

const (
	// MaxBody is the size, in bytes, of the largest delivery.
	MaxBody = 1 << 20
	// Tolerance is how far a delivery's time may be from ours.
	Tolerance = 5 * time.Minute
)

// Sign adds the headers of a delivery. One that is sent again keeps its id.
func Sign(h http.Header, secret, id string, now time.Time, body []byte) {
	stamp := strconv.FormatInt(now.Unix(), 10)
	h.Set("Webhook-Id", id)
	h.Set("Webhook-Timestamp", stamp)
	h.Set("Webhook-Signature", signature(secret, id, stamp, body))
}

func signature(secret, id, stamp string, body []byte) string {
	key := []byte(secret)
	if encoded, ok := strings.CutPrefix(secret, "whsec_"); ok {
		if decoded, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(encoded, "=")); err == nil && len(decoded) > 0 {
			key = decoded
		}
	}
	return "v1," + base64.StdEncoding.EncodeToString(sum(key, []byte(id+"."+stamp+"."), body))
}

func sum(key []byte, parts ...[]byte) []byte {
	mac := hmac.New(sha256.New, key)
	for _, part := range parts {
		mac.Write(part)
	}
	return mac.Sum(nil)
}

// Signed reports whether a delivery has the secret's standard signature, however old.
func Signed(h http.Header, secret string, body []byte) bool {
	want := []byte(signature(secret, h.Get("Webhook-Id"), h.Get("Webhook-Timestamp"), body))
	return slices.ContainsFunc(strings.Fields(h.Get("Webhook-Signature")), func(given string) bool { return hmac.Equal([]byte(given), want) })
}

// SignsBody reports whether given is the body's plain HMAC, in hexadecimal.
func SignsBody(given, secret string, body []byte) bool {
	decoded, err := hex.DecodeString(given)
	return err == nil && hmac.Equal(decoded, sum([]byte(secret), body))
}

// Check returns the id by which a repeat of a rightly signed delivery is known. Only what
// is signed goes into it.
func Check(h http.Header, secret string, now time.Time, body []byte) (id string, err error) {
	if secret == "" {
		return "", ErrUnsigned()
	}
	if given, ok := strings.CutPrefix(h.Get("X-Hub-Signature-256"), "sha256="); ok {
		if !SignsBody(given, secret, body) {
			return "", ErrUnsigned()
		}
		digest := sha256.Sum256(body)
		return hex.EncodeToString(digest[:16]), nil
	}
	id = h.Get("Webhook-Id")
	seconds, err := strconv.ParseInt(h.Get("Webhook-Timestamp"), 10, 64)
	switch {
	case !Signed(h, secret, body) || id == "" || err != nil:
		return "", ErrUnsigned()
	case now.Sub(time.Unix(seconds, 0)).Abs() > Tolerance:
		return "", hint.With(hint.Unauthenticated.Refusef("the delivery was signed more than %s from now", Tolerance), "Sign it anew, and check both clocks.")
	}
	return id, nil
}

// ErrUnsigned is the answer to a wrong signature, and to a name that takes no deliveries,
// so that a stranger learns of neither.
func ErrUnsigned() error {
	return hint.With(hint.Unauthenticated.Refusef("the delivery is not signed with the secret of anything at this address"),
		"Check the address and the secret. The signature is over the exact bytes of the body.")
}
