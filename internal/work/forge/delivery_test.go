package forge_test

import (
	"net/http"
	"testing"
	"time"

	"reeve/internal/work/forge"
	"reeve/internal/work/forge/forgetest"
)

func TestGitHubsPublishedSignaturePasses(t *testing.T) {
	const signature = "757107ea0eb2509fc211221cce984b8a37570b6d7586c22c46f4379c8b043e17"
	for header, want := range map[string]bool{"sha256=" + signature: true, signature: false, "sha256=" + signature[:32]: false, "sha256=": false, "": false} {
		_, err := forge.CheckDelivery(forge.GitHub, "It's a Secret to Everybody", http.Header{"X-Hub-Signature-256": {header}}, []byte("Hello, World!"), time.Now())
		if (err == nil) != want {
			t.Errorf("%q gave %v", header, err)
		}
	}
}

// The values are those that Standard Webhooks publishes.
func TestGitLabsSigningTokenPassesOnlyInTime(t *testing.T) {
	const secret, body = "whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw", `{"test": 2432232314}`
	sent := time.Unix(1614265330, 0)
	h := http.Header{"Webhook-Id": {"msg_p5jXN8AQM9LWM0D4loKWxJek"}, "Webhook-Timestamp": {"1614265330"},
		"Webhook-Signature": {"v1,AAAA v1,g0hM9SsE+OTPJTGt/tmIKtSyZlE3uFJELVlNIOLJ1OE="}}
	for late, want := range map[time.Duration]bool{0: true, 4 * time.Minute: true, 6 * time.Minute: false, -6 * time.Minute: false} {
		if _, err := forge.CheckDelivery(forge.GitLab, secret, h, []byte(body), sent.Add(late)); (err == nil) != want {
			t.Errorf("%s late gave %v", late, err)
		}
	}
	if _, err := forge.CheckDelivery(forge.GitLab, secret, h, []byte(body+" "), sent); err == nil {
		t.Error("another body passed")
	}
}

func TestAnOldDeliveryFromLinearIsRefused(t *testing.T) {
	h, body := forgetest.StartTracker(t, forge.Linear).Delivery("secret")
	if _, err := forge.CheckDelivery(forge.Linear, "secret", h, body, time.Now().Add(2*time.Minute)); err == nil {
		t.Error("it passed")
	}
}
