package app_test

import (
	"strings"
	"testing"

	"reeve/internal/agent/session"
	"reeve/internal/op"
	"reeve/internal/platform/model/modeltest"
)

func TestShelvesDecideWhatIsListedAndWhatRuns(t *testing.T) {
	w, fake := puppetWorld(t)
	c := w.serve().chat(nil)
	isListed := func(want string) {
		t.Helper()
		var got string
		for _, shelf := range []string{"active", "archive", "trash"} {
			got += strings.Repeat(shelf, len(request[op.Page[op.Session]](c.server, "GET /v1/sessions?shelf="+shelf, nil).Items))
		}
		if got != want {
			t.Errorf("the session is listed as %q, want %q", got, want)
		}
	}
	isListed("")
	c.send(op.StartedNow, "one")
	<-fake
	isListed("active")
	c.send(op.QueuedUp, "two")
	c.expect(200, "POST "+c.path+"/trash", nil)
	c.ends(session.Aborted)
	c.restart()
	c.rejoin()
	c.is(op.Idle, 1)
	isListed("trash")
	c.refused(409, "POST "+c.path+"/messages", object{"text": "three"})
	w.run(2, "three", "--session", c.id)

	c.expect(200, "POST "+c.path+"/restore", nil)
	(<-fake).with(say("ok"))
	c.ends(session.Completed)
	c.expect(200, "POST "+c.path+"/archive", nil)
	isListed("archive")
	c.send(op.StartedNow, "four")
	isListed("active")
	<-fake
	c.heard("one | two | four")
}

func TestAStaleEditOfASessionIsRefusedAndARepeatedCreateMakesNone(t *testing.T) {
	w := newWorld(t, modeltest.Steps(say("ok")))
	s := w.serve()
	create := func() op.SessionDetail {
		return request[op.SessionDetail](s, "POST /v1/sessions", object{"dir": w.dir}, "Idempotency-Key", "k")
	}
	made := create()
	if again := create(); again.ID != made.ID {
		t.Errorf("sessions %s and %s for one key", made.ID, again.ID)
	}
	path := "/v1/sessions/" + made.ID
	s.expect(200, "PATCH "+path, object{"title": "Mine", "revision": made.Revision})
	s.refused(409, "PATCH "+path, object{"model": "compat/other", "revision": made.Revision})
	s.refused(400, "PATCH "+path, object{"mode": "fast"})
	s.expect(200, "PATCH "+path, object{"model": "compat/other", "revision": made.Revision + 1})
	w.run(0, "go", "--session", made.ID)
	if d := request[op.SessionDetail](s, "GET "+path, nil); d.Title != "Mine" || w.lastAsked().Model != "other" {
		t.Errorf("%q was run with %s", d.Title, w.lastAsked().Model)
	}
}

func TestASessionsCapsHoldForEachOfItsRuns(t *testing.T) {
	c := newWorld(t, modeltest.Steps(bash("true"))).serve().chat(object{"max_turns": 2})
	for range 2 {
		c.send(op.StartedNow, "go")
		if ended := c.ends(session.Limit); ended.Usage.Calls != 2 {
			t.Errorf("%d calls", ended.Usage.Calls)
		}
	}
}

func TestEditedRulesHoldFromTheNextCall(t *testing.T) {
	w, fake := puppetWorld(t)
	c := w.serve().chat(object{"deny": []string{"Bash(touch old)"}})
	c.send(op.StartedNow, "go")
	first := <-fake
	c.refused(400, "PUT "+c.path+"/rules", object{"deny": []string{"Bosh(x)"}})
	c.expect(200, "PUT "+c.path+"/rules", object{"deny": []string{"Bash(touch new)"}})
	both := calls(call("bash", "command", "touch old"), call("bash", "command", "touch new"))
	first.with(both)
	(<-fake).with(say("ok"))
	c.ends(session.Completed)
	w.sh("rm old && test ! -e new")

	c.send(op.StartedNow, "again")
	(<-fake).with(both)
	<-fake
	w.sh("rm old && test ! -e new")
}

func TestALentFolderIsOpenOnlyForItsTime(t *testing.T) {
	fake := make(puppet)
	w := confinedWorld(t, fake.answer)
	w.write("../lent/file", "")
	lent := w.path("../lent")
	c := w.serve().chat(nil)
	c.refused(400, "POST "+c.path+"/folders", object{"path": w.home})
	c.send(op.StartedNow, "go")
	step := <-fake
	for _, try := range []struct{ word, time string }{{"before", ""}, {"during", "1h"}, {"after", "1ms"}} {
		if try.time != "" {
			c.expect(200, "POST "+c.path+"/folders", object{"path": lent, "write": true, "for": try.time})
		}
		step.with(bash("true"))
		(<-fake).with(bash("echo " + try.word + " >> $(echo " + lent + "/file)"))
		step = <-fake
	}
	if got := w.read(lent + "/file"); got != "during\n" {
		t.Errorf("the file holds %q", got)
	}
}

func TestASessionKeepsTheAgentThatItBeganWith(t *testing.T) {
	w, fake := puppetWorld(t)
	s := w.serve()
	s.expect(201, "POST /v1/agents", object{
		"name": "careful", "model": "compat/small", "instructions": "Be brief.", "tools": []string{"bash"}, "deny": []string{"Bash(touch:*)"},
	})
	old := s.chat(object{"agent": "careful"})
	s.expect(200, "PATCH /v1/agents/careful", object{"instructions": "Be bold.", "unset": []string{"deny"}})
	fresh := s.chat(object{"agent": "careful"})
	s.expect(200, "POST /v1/agents/careful/archive", nil)
	s.refused(409, "POST /v1/sessions", object{"dir": w.dir, "agent": "careful"})

	for c, want := range map[*chat][2]string{old: {"Be brief.", "Refused"}, fresh: {"Be bold.", "touched"}} {
		c.send(op.StartedNow, "go")
		first := (<-fake).with(bash("touch x && echo touched"))
		if w.contains("the system prompt", first.System, want[0]); first.Model != "small" || len(first.Tools) != 1 {
			t.Errorf("%s got %d tools", first.Model, len(first.Tools))
		}
		w.contains("the result", (<-fake).with(say("ok")).LastText(), want[1])
		c.ends(session.Completed)
	}
	if ruling := query[op.Ruling](w, "policy", "check", "Bash", "touch x", "--session", old.id); ruling.Layer != "agent" {
		t.Errorf("the ruling is %+v", ruling)
	}
}

func TestOnlyACallerWhoMayApproveGivesAnAgentMore(t *testing.T) {
	w := newWorld(t, modeltest.Steps(say("ok")))
	w.write(w.home+"/config.yaml", strings.Replace(w.read(w.home+"/config.yaml"), "mode: full", "mode: edits", 1))
	s := w.serve()
	runOnly := []string{"Reeve-Scopes", "run"}
	id := request[op.SessionDetail](s, "POST /v1/sessions", object{"dir": w.dir, "mode": "plan", "deny": []string{"Bash(rm:*)"}}, runOnly...).ID
	s.refused(403, "PATCH /v1/sessions/"+id, object{"mode": "ask"}, runOnly...)
	s.expect(200, "PATCH /v1/sessions/"+id, object{"mode": "ask"})
	s.expect(201, "POST /v1/agents", object{"name": "bold", "mode": "full"})
	s.expect(201, "POST /v1/agents", object{"name": "shy", "deny": []string{"Read(.env)"}})
	shy := request[op.SessionDetail](s, "POST /v1/sessions", object{"dir": w.dir, "agent": "shy"}, runOnly...).ID
	s.refused(403, "PATCH /v1/sessions/"+shy, object{"agent": "builtin"}, runOnly...)
	for name, value := range (object{"mode": "FULL", "agent": "bold", "fallback_agent": []string{"script:true"}, "allow": []string{"Bash(rm:*)"}, "base_url": w.url}) {
		s.refused(403, "POST /v1/sessions", object{"dir": w.dir, name: value}, runOnly...)
		s.refused(403, "POST /v1/runs", object{"dir": w.dir, "prompt": "go", name: value}, runOnly...)
		s.expect(201, "POST /v1/sessions", object{"dir": w.dir, name: value})
	}
}
