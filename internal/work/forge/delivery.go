package forge

import (
	"cmp"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	"reeve/internal/platform/hint"
	"reeve/internal/platform/webhook"
)

// How far from now each service's docs let the signed time of a delivery be.
const (
	linearWindow = time.Minute
	gitlabWindow = 5 * time.Minute
)

// CheckDelivery verifies that a webhook's delivery came from one who has the secret. It returns
// an id that a replay has too. That is a hash of the body, since the headers that number deliveries are not signed.
func CheckDelivery(kind Kind, secret string, h http.Header, body []byte, now time.Time) (id string, err error) {
	if secret == "" {
		return "", hint.With(errors.New("the webhook has no secret"), "Set one, both here and at the service.")
	}
	var genuine bool
	switch kind {
	case GitHub:
		genuine = signs(h.Get("X-Hub-Signature-256"), "sha256=", secret, body)
	case GitLab:
		given, want := sha256.Sum256([]byte(h.Get("X-Gitlab-Token"))), sha256.Sum256([]byte(secret))
		if genuine = hmac.Equal(given[:], want[:]); !genuine && webhook.Signed(h, secret, body) {
			sent, _ := strconv.ParseInt(h.Get("Webhook-Timestamp"), 10, 48)
			if err := recent(time.Unix(sent, 0), now, gitlabWindow); err != nil {
				return "", err
			}
			genuine = true
		}
	case Gitea:
		genuine = signs(cmp.Or(h.Get("X-Gitea-Signature"), h.Get("X-Forgejo-Signature")), "", secret, body)
	case Jira:
		genuine = signs(h.Get("X-Hub-Signature"), "sha256=", secret, body)
	case Linear:
		genuine = signs(h.Get("Linear-Signature"), "", secret, body)
	case Sentry:
		genuine = signs(h.Get("Sentry-Hook-Signature"), "", secret, body)
	default:
		return "", hint.Invalidf("%q is not a kind of forge or tracker", kind)
	}
	if !genuine {
		return "", hint.With(errors.New("the delivery's signature is wrong or missing"), "Give the webhook at %s the same secret as here.", kind.traits().name)
	}
	if kind == Linear {
		var payload struct {
			Sent int64 `json:"webhookTimestamp"`
		}
		// A body with no time is taken as sent in 1970.
		_ = json.Unmarshal(body, &payload)
		if err := recent(time.UnixMilli(payload.Sent), now, linearWindow); err != nil {
			return "", err
		}
	}
	sum := sha256.Sum256(body)
	return hex.EncodeToString(sum[:16]), nil
}

func signs(header, prefix, secret string, body []byte) bool {
	signature, prefixed := strings.CutPrefix(header, prefix)
	return prefixed && webhook.SignsBody(signature, secret, body)
}

func recent(sent, now time.Time, window time.Duration) error {
	if now.Sub(sent).Abs() > window {
		return hint.With(fmt.Errorf("the delivery's time is more than %s from now", window), "If it is no replay, check this machine's clock.")
	}
	return nil
}
