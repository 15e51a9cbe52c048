package messenger

import (
	"encoding/json"
	"net/http"
	"testing"
	"time"

	"reeve/internal/platform/hint"
	"reeve/internal/platform/webhook"
)

func TestANewTelegramBotsMessagesAreNoRepeatsOfTheOldOnes(t *testing.T) {
	var u telegramUpdate
	if err := json.Unmarshal([]byte(`{"message": {"message_id": 1, "from": {"id": 101}, "chat": {"id": 101, "type": "private"}, "text": "hi"}}`), &u); err != nil {
		t.Fatal(err)
	}
	idAt := func(bot int64) string { return new(telegram).input(u, telegramUser{ID: bot, Username: "bot"}).ID }
	if idAt(1) == idAt(2) {
		t.Errorf("both have the id %q", idAt(1))
	}
}

func TestAnEditOrABotIsNotHeardAtSlack(t *testing.T) {
	for more, want := range map[string]string{``: "U1", `, "edited": {"user": "U1", "ts": "2.0"}`: "", `, "bot_id": "B1"`: "", `, "subtype": "message_changed"`: ""} {
		event := `{"event": {"type": "app_mention", "user": "U1", "channel": "C1", "ts": "1.0", "text": "<@U0> !task x"` + more + `}}`
		if got := new(slack).input(slackEnvelope{Payload: json.RawMessage(event)}, "U0").User; got != want {
			t.Errorf("%s is heard as from %q", event, got)
		}
	}
}

func FuzzOnlyASignedDeliveryIsHeard(f *testing.F) {
	f.Add([]byte(`{"user": "ann", "thread": "1", "text": "!help", "files": [{"name": "a", "content": "AA=="}]}`), "v1,AA== v2,", "1614265330")
	f.Fuzz(func(t *testing.T, body []byte, signature, stamp string) {
		header := http.Header{"Webhook-Id": {"1"}, "Webhook-Timestamp": {stamp}, "Webhook-Signature": {signature}}
		if _, err := Receive(&hook{secret: "key"}, header, body); err == nil {
			t.Errorf("%q passed for a signature", signature)
		}
		webhook.Sign(header, "key", "1", time.Now(), body)
		if in, err := Receive(&hook{secret: "key"}, header, body); err == nil && (in.User == "" || len(in.User) > maxID) || err != nil && !hint.IsInvalid(err) {
			t.Errorf("heard %+v: %v", in, err)
		}
	})
}
