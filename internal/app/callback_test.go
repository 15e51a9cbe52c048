package app_test

import (
	"fmt"
	"strings"
	"testing"

	"reeve/internal/agent/callback"
	"reeve/internal/agent/session"
	"reeve/internal/op"
	"reeve/internal/platform/model/modeltest"
)

func lookupTool(pairs ...any) object {
	tool := object{"name": "lookup", "description": "Finds a ticket.", "schema": object{"type": "object", "required": []string{"key"}}}
	for i := 0; i < len(pairs); i += 2 {
		tool[pairs[i].(string)] = pairs[i+1]
	}
	return tool
}

func lookingUp() modeltest.Reply { return calls(call("caller__lookup", "key", "T-1")) }

func TestACallersToolTakesItsFirstResultOnly(t *testing.T) {
	w := newWorld(t, modeltest.Steps(calls(call("caller__lookup")), lookingUp(), say("Done.")))
	const secret = "a-value-that-the-vault-holds"
	s := w.serve()
	s.expect(200, "PUT /v1/secrets/TICKETS", object{"value": secret})
	c := s.chat(object{"caller_tools": []object{lookupTool()}})
	stream := s.follow(c.path + "/events")
	c.send(op.StartedNow, "go")
	called := stream.await("caller.called")
	w.contains("a call that does not fit", w.lastAsked().LastText(), "does not fit the schema")
	path := fmt.Sprint(c.path, "/calls/", called.Seq)
	if got := request[callback.CallerCall](s, "GET "+path, nil); !got.Open || got.Tool != "lookup" || string(got.Arguments) != `{"key":"T-1"}` {
		t.Errorf("the call is %+v", got)
	}
	s.refused(404, "POST "+c.path+"/calls/1/result", object{"text": "x"})
	s.refused(413, "POST "+path+"/result", object{"text": strings.Repeat("x", callback.MaxResult+1)})
	for range 2 {
		s.expect(200, "POST "+path+"/result", object{"text": "It is open. " + secret, "request_id": "1"})
	}
	s.refused(409, "POST "+path+"/result", object{"text": "second"})
	c.ends(session.Completed)
	w.contains("the result", w.lastAsked().LastText(), "It is open.")
	if strings.Contains(s.expect(200, "GET "+c.path+"/export?format=jsonl", nil).body+string(w.lastAsked().Body), secret) {
		t.Error("a secret in the result was passed on")
	}
}

func TestACallerWhoHasGoneDoesNotHoldTheTurn(t *testing.T) {
	w := newWorld(t, modeltest.Steps(lookingUp(), say("Done.")))
	c := w.serve().chat(object{"caller_tools": []object{lookupTool("timeout", "1ms")}})
	stream := c.follow(c.path + "/events")
	c.send(op.StartedNow, "go")
	called := stream.await("caller.called")
	c.ends(session.Completed)
	w.contains("the result", w.lastAsked().LastText(), "Outcome unknown", "no result within")
	c.refused(409, fmt.Sprint("POST ", c.path, "/calls/", called.Seq, "/result"), object{"text": "late"})
}

func TestACallersToolIsHeldToTheRulesAndTheMode(t *testing.T) {
	w := newWorld(t, modeltest.Steps(lookingUp(), say("Done.")))
	s := w.serve()
	for want, options := range map[string]object{"Mcp(caller.lookup)": {"deny": []string{"Mcp(caller.lookup)"}}, "read-only": {"mode": "plan"}} {
		options["caller_tools"] = []object{lookupTool()}
		c := s.chat(options)
		c.send(op.StartedNow, "go")
		c.ends(session.Completed)
		w.contains("the result", w.lastAsked().LastText(), "Refused", want)
		if events := s.expect(200, "GET "+c.path+"/events", nil).body; strings.Contains(events, "caller.called") {
			t.Error("a refused call reached the caller")
		}
	}
}

func TestACallersToolThatCannotBeOfferedIsRefusedAtOnce(t *testing.T) {
	w := newWorld(t, modeltest.Steps(say("Done.")))
	s := w.serve()
	for want, tools := range map[string][]object{
		"a name is":      {lookupTool("name", "Look up")},
		"given twice":    {lookupTool(), lookupTool()},
		"a description":  {lookupTool("description", " ")},
		"longer than":    {lookupTool("description", strings.Repeat("x", callback.MaxDefinition))},
		"its timeout":    {lookupTool("timeout", "2h")},
		`"object"`:       {lookupTool("schema", object{"type": "string"})},
		"no JSON Schema": {lookupTool("schema", object{"type": "object", "required": 1})},
	} {
		w.contains("the problem", s.refused(400, "POST /v1/sessions", object{"dir": w.dir, "caller_tools": tools}).Detail, want)
	}
}
