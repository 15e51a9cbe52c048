package verify

import (
	"encoding/json"
	"testing"
	"time"

	"reeve/internal/agent/ask"
	"reeve/internal/agent/session"
	"reeve/internal/platform/store"
)

func TestTheStopwatchCountsNeitherWaitingNorDowntime(t *testing.T) {
	var watch stopwatch
	for _, e := range []struct {
		minute int64
		store.Payload
	}{
		{0, RunStarted{}}, {1, ask.Opened{}}, {60, ask.Settled{}}, {60, session.ToolStarted{}}, {62, session.ToolStarted{}},
		{500, session.ToolFinished{}}, {500, session.TurnEnded{Outcome: session.Interrupted}}, {500, session.Recovered{}},
		{501, RunStarted{}}, {505, RunEnded{}}, {900, RunStarted{}},
	} {
		data, _ := json.Marshal(e.Payload)
		if err := watch.handler()(store.Event{Type: e.EventType(), Time: time.Unix(60*e.minute, 0), Data: data}); err != nil {
			t.Fatal(err)
		}
	}
	if watch.worked != 7*time.Minute {
		t.Errorf("worked for %s", watch.worked)
	}
}
