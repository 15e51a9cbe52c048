package external_test

import (
	"fmt"
	"strings"
	"testing"

	"reeve/internal/agent/extend"
	"reeve/internal/agent/external"
	"reeve/internal/agent/external/acptest"
	"reeve/internal/agent/session"
	"reeve/internal/platform/store"
)

type object = acptest.Object

func capable(of object) map[string]object {
	return map[string]object{"initialize": {"protocolVersion": 1, "agentCapabilities": of}}
}

func (b *bench) lastPrompted() external.Prompted {
	event, _, err := store.Last[external.Prompted](b.store.Read(b.Context()), b.runner.ID)
	b.must(err)
	return event
}

func TestASessionIsResumedOrElseLoadedOrElseBegunAnew(t *testing.T) {
	gone := object{"code": -32002, "message": "gone"}
	for want, refusals := range map[external.Origin]map[string]object{
		external.Resumed: nil,
		external.Loaded:  {"session/resume": gone},
		external.New:     {"session/resume": gone, "session/load": gone},
	} {
		t.Run(string(want), func(t *testing.T) {
			b := newBench(t, acptest.Script{Errors: refusals, Results: capable(object{"loadSession": true, "sessionCapabilities": object{"resume": object{}}})})
			// A closed pool keeps nothing, so each turn has a process of its own.
			b.pool.Close()
			b.must(b.turn(&external.Driver{}))
			b.must(b.turn(&external.Driver{}))
			if got := b.lastPrompted(); got.Origin != want || got.AgentSession != acptest.SessionID || b.heard("session/resume") != 1 {
				t.Errorf("got %+v", got)
			}
			if loads := b.heard("session/load"); (loads == 0) != (want == external.Resumed) {
				t.Errorf("it was asked to load %d times", loads)
			}
		})
	}
}

func TestMCPServersArePassedOnAsFarAsTheAgentTakesThem(t *testing.T) {
	servers := []extend.Server{
		{Name: "local", Command: "/bin/tools", Args: []string{"-v"}, Env: map[string]string{"LEVEL": "2"}},
		{Name: "remote", URL: "https://tools.invalid/mcp", Headers: map[string]string{"Team": "a"}},
	}
	for _, takesHTTP := range []bool{true, false} {
		t.Run(fmt.Sprint("http ", takesHTTP), func(t *testing.T) {
			b := newBench(t, acptest.Script{Results: capable(object{"mcpCapabilities": object{"http": takesHTTP}})})
			b.must(b.turn(&external.Driver{MCP: servers}))
			for text, want := range map[string]bool{
				`"command":"/bin/tools"`: true, `"args":["-v"]`: true, `"env":[{"name":"LEVEL","value":"2"}]`: true,
				`"url":"https://tools.invalid/mcp"`: takesHTTP, `"headers":[{"name":"Team","value":"a"}]`: takesHTTP,
			} {
				if (b.heard(text) == 1) != want {
					t.Errorf("it heard %s %d times", text, b.heard(text))
				}
			}
			if notes := fmt.Sprint(b.lastPrompted().Notes); strings.Contains(notes, "remote is left out") == takesHTTP {
				t.Errorf("the notes are %s", notes)
			}
		})
	}
}

func TestAModeThatIsAConfigOptionIsSetAndHeld(t *testing.T) {
	options := func(current string) []object {
		return []object{{"id": "style", "category": "mode", "type": "select", "currentValue": current, "options": []object{{"value": "bold"}, {"value": "careful"}}}}
	}
	b := newBench(t, acptest.Script{
		Results: map[string]object{"session/new": {"sessionId": "s", "configOptions": options("bold")}},
		Turns:   []acptest.Turn{{}, {Steps: []acptest.Step{{Update: object{"sessionUpdate": "config_option_update", "configOptions": options("bold")}, Wait: "cancel"}}}},
	})
	b.must(b.turn(&external.Driver{Mode: "careful"}))
	if mode := b.lastPrompted().Mode; mode != "careful" || b.heard(`"configId":"style","sessionId":"s","value":"careful"`) != 1 || b.heard("session/set_mode") != 0 {
		t.Errorf("the mode is %q", mode)
	}
	if err := b.turn(&external.Driver{Mode: "careful"}); err == nil || !strings.Contains(err.Error(), `moved to mode "bold"`) {
		t.Errorf("got %v", err)
	}
}

func TestAFullPoolEndsTheProcessThatHasWaitedLongest(t *testing.T) {
	const kept = 8
	b := newBench(t, acptest.Script{})
	sessions := make([]*session.Runner, kept+1)
	for i := range sessions {
		sessions[i] = b.newSession()
		b.runner = sessions[i]
		b.must(b.turn(&external.Driver{}))
	}
	for _, again := range []struct {
		session int
		want    external.Origin
	}{{1, external.Kept}, {0, external.New}, {1, external.Kept}, {2, external.New}} {
		b.runner = sessions[again.session]
		if b.must(b.turn(&external.Driver{})); b.lastPrompted().Origin != again.want {
			t.Errorf("session %d: got %s, want %s", again.session, b.lastPrompted().Origin, again.want)
		}
	}
}
