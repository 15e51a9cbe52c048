package webhook_test

import (
	"net/http"
	"testing"
	"time"

	"reeve/internal/platform/webhook"
)

// The vectors are those that the Standard Webhooks libraries and GitHub's manual give.
func TestPublishedSignaturesAreTaken(t *testing.T) {
	at, h, body := time.Unix(1614265330, 0), http.Header{}, []byte(`{"test": 2432232314}`)
	webhook.Sign(h, "whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw", "msg_p5jXN8AQM9LWM0D4loKWxJek", at, body)
	if got := h.Get("Webhook-Signature"); got != "v1,g0hM9SsE+OTPJTGt/tmIKtSyZlE3uFJELVlNIOLJ1OE=" {
		t.Errorf("the signature is %s", got)
	}
	h = http.Header{"X-Hub-Signature-256": {"sha256=757107ea0eb2509fc211221cce984b8a37570b6d7586c22c46f4379c8b043e17"}}
	if _, err := webhook.Check(h, "It's a Secret to Everybody", at, []byte("Hello, World!")); err != nil {
		t.Error(err)
	}
	if _, err := webhook.Check(h, "It's a Secret to Everybody", at, []byte("Hello, World?")); err == nil {
		t.Error("another body is taken")
	}
}

func TestOnlyAFreshAndWholeDeliveryIsTaken(t *testing.T) {
	now, body := time.Unix(1_800_000_000, 0), []byte("{}")
	for name, c := range map[string]struct {
		signedWith, checkedWith string
		age                     time.Duration
		id                      string
		taken                   bool
	}{
		"right":        {"s", "s", time.Minute, "one", true},
		"other secret": {"t", "s", 0, "one", false},
		"no secret":    {"", "", 0, "one", false},
		"old":          {"s", "s", 6 * time.Minute, "one", false},
		"early":        {"s", "s", -6 * time.Minute, "one", false},
		"other id":     {"s", "s", 0, "two", false},
	} {
		h := http.Header{}
		webhook.Sign(h, c.signedWith, "one", now.Add(-c.age), body)
		h.Set("Webhook-Id", c.id)
		if id, err := webhook.Check(h, c.checkedWith, now, body); (err == nil) != c.taken || c.taken && id != "one" {
			t.Errorf("%s: %q, %v", name, id, err)
		}
	}
}

func TestASecretNeedsNoPadding(t *testing.T) {
	const secret = "whsec_MDEyMzQ1Njc4OWFiY2RlZg"
	h, body := http.Header{}, []byte("{}")
	webhook.Sign(h, secret+"==", "id", time.Now(), body)
	if _, err := webhook.Check(h, secret, time.Now(), body); err != nil {
		t.Error(err)
	}
}
