package messenger

import (
	"encoding/json"
	"testing"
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
