package app_test

import (
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"reeve/internal/agent/ask"
	"reeve/internal/agent/session"
	"reeve/internal/op"
	"reeve/internal/platform/model/modeltest"
	"reeve/internal/platform/store"
	"reeve/internal/platform/store/pgtest"
	"reeve/internal/platform/store/storetest"
)

func TestAFullProviderHoldsUpNoOther(t *testing.T) {
	w, fake := puppetWorld(t)
	w.settings("max_turns_at_once: 1")
	w.addSettings(fmt.Sprintf("  other: {base_url: %q}\nserver: {max_turns_at_once: 2}", w.url+"/v1"))
	s := w.serve()
	first, second, other, last := s.chat(nil), s.chat(nil), s.chat(object{"model": "other/fake"}), s.chat(object{"model": "other/fake"})
	next := func(want string) cue {
		c := <-fake
		w.contains("the next request", c.LastText(), want)
		return c
	}
	first.send(op.StartedNow, "first")
	firstCall := next("first")
	second.send(op.StartedNow, "second")
	other.send(op.StartedNow, "other")
	otherCall := next("other")
	last.send(op.StartedNow, "last")
	second.is(op.Running, 1)
	otherCall.with(say("ok"))
	next("last")
	firstCall.with(say("ok"))
	next("second")
}

func TestAnAskFreesItsPlaceAndOutlivesAKill(t *testing.T) {
	w := newWorld(t, modeltest.Steps(bash("echo ran >> log"), say("ok")))
	w.addSettings("server: {max_turns_at_once: 1}")
	s := w.serve()
	asking, free := s.chat(object{"mode": "ask"}), s.chat(nil)
	asking.send(op.StartedNow, "go")
	asking.await("ask.opened")
	free.send(op.StartedNow, "go")
	free.ends(session.Completed)

	s.restart()
	asking.rejoin()
	asking.await("turn.started")
	s.stop()
	s.restart()
	asking.rejoin()
	asking.ends(session.Interrupted)
	asking.is(op.Waiting, 0)
	asks := request[op.Page[ask.Ask]](s, "GET /v1/asks", nil).Items
	s.expect(200, "POST /v1/asks/"+asks[0].ID+"/answer", object{"decision": "allow"})
	s.refused(409, "POST /v1/asks/"+asks[0].ID+"/answer", object{"decision": "deny"})
	if asking.ends(session.Completed); len(asks) != 1 || w.read("log") != "ran\nran\n" {
		t.Errorf("%d asks, and the log is %q", len(asks), w.read("log"))
	}
}

func TestAParkedRunGoesOnWhenItsAskIsAnswered(t *testing.T) {
	c := newWorld(t, modeltest.Steps(bash("touch made"), say("ok"))).serve().chat(object{"mode": "ask", "on_ask": "stop"})
	c.send(op.StartedNow, "go")
	c.ends(session.NeedsPerson)
	c.expect(200, "POST /v1/asks/"+c.show().Asks[0].ID+"/answer", object{"decision": "allow"})
	c.ends(session.Completed)
	c.w.sh("test -f made")
}

func TestAnAgentCanNeverAnswerItsOwnAsk(t *testing.T) {
	pgtest.OnlySQLite(t)
	const answer = `until id=$(reeve ask list --json | sed -n 's/^{"id":"\([a-z0-9]*\)".*/\1/p') && test -n "$id"; do :; done
		env -i PATH="$PATH" REEVE_HOME="$REEVE_HOME" reeve ask answer $id allow 2> refusal; echo > line`
	w := newWorld(t, modeltest.Steps(calls(call("bash", "command", answer, "background", true), call("write", "path", "guarded", "content", "x")), say("ok")))
	held, released := w.lifeline("line")
	c := w.serve().chat(object{"ask": []string{"Edit(guarded)"}})
	c.send(op.StartedNow, "go")
	held()
	released()
	w.contains("the refusal", w.read("refusal"), "only a person")
	c.is(op.Waiting, 0)
}

func TestATurnThatKeepsKillingTheServerIsGivenUp(t *testing.T) {
	w, fake := puppetWorld(t)
	c := w.serve().chat(nil)
	c.send(op.StartedNow, "go")
	for range 5 {
		<-fake
		c.restart()
	}
	c.rejoin()
	w.contains("the reason", c.ends(session.Failed).Reason, "died 5 times")
	c.is(op.Idle, 0)
	c.send(op.StartedNow, "again")
	(<-fake).with(say("ok"))
	c.ends(session.Completed)
}

func TestATurnThatGetsOnIsNotGivenUp(t *testing.T) {
	w, fake := puppetWorld(t)
	c := w.serve().chat(nil)
	c.send(op.StartedNow, "go")
	for i := range 7 {
		(<-fake).with(bash(fmt.Sprint("echo ", i)))
		<-fake
		c.restart()
	}
	c.rejoin()
	(<-fake).with(say("ok"))
	c.ends(session.Completed)
}

func TestTheReaperEndsAStalledTurn(t *testing.T) {
	w, fake := puppetWorld(t)
	c := w.serve().chat(nil)
	c.send(op.StartedNow, "go")
	<-fake
	w.addSettings("server: {stall_timeout: 1s}")
	w.contains("the reason", c.ends(session.Failed).Reason, "stalled")
	c.is(op.Idle, 0)
}

func TestADrainLetsATurnFinishAndLeavesTheRestForTheNextStart(t *testing.T) {
	w, fake := puppetWorld(t)
	c := w.serve().chat(nil)
	c.send(op.StartedNow, "one")
	first := <-fake
	c.signal(syscall.SIGTERM)
	for got, _ := c.try("GET /readyz", nil); got.status == 200; got, _ = c.try("GET /readyz", nil) {
		continue
	}
	first.with(bash("true"))
	last := <-fake
	c.send(op.QueuedUp, "two")
	last.with(say("ok"))
	if c.ends(session.Completed); c.wait() != 0 {
		t.Errorf("the server ended with %v", c.cmd.ProcessState)
	}

	w.addSettings("server: {drain_timeout: 1s}")
	c.restart()
	c.rejoin()
	<-fake
	c.stop()
	c.ends(session.Interrupted)
	c.restart()
	c.rejoin()
	(<-fake).with(say("ok"))
	c.ends(session.Completed)
	c.heard("one | two |")
}

func TestATurnStoppedByAQuotaResumesWhenThatResets(t *testing.T) {
	w := newWorld(t, modeltest.Sequence(modeltest.Reply{Status: 429, Error: "quota", RetryAfter: "7200"}, say("ok")))
	c := w.serve().chat(nil)
	c.send(op.StartedNow, "go")
	ended := c.ends(session.Failed)
	c.restart()
	c.rejoin()
	if s := c.show(); s.Status != op.Waiting || time.Until(s.ResumeAt) < time.Hour || s.ResumeAt.Sub(ended.ResumeAt).Abs() > time.Second {
		t.Fatalf("the session is %s until %s", s.Status, s.ResumeAt)
	}
	// The two hours pass.
	db, err := storetest.Open(t, w.home)
	w.must(err)
	w.must(db.Write(t.Context(), func(tx *store.Tx) error { return session.SetDue(tx, c.id, tx.Now) }))
	w.must(db.Close())
	if resumed := c.ends(session.Completed); resumed.Run != ended.Run {
		t.Errorf("run %d went on as run %d", ended.Run, resumed.Run)
	}
}

func TestAPausedProcessThatWakesCannotWrite(t *testing.T) {
	pgtest.OnlySQLite(t)
	w, fake := puppetWorld(t)
	p := w.start("go")
	p.await("model.requested")
	stale := <-fake
	w.must(p.Process.Signal(syscall.SIGSTOP))
	// With its lock gone, as on a machine that was cut off, the session is free to take.
	w.sh(`rm "$REEVE_HOME"/locks/local.` + p.Session)
	next := w.start("--session", p.Session)
	(<-fake).with(say("from the new holder"))
	next.expect(0)
	stale.with(bash("touch made"))
	w.must(p.Process.Signal(syscall.SIGCONT))
	w.contains("the reason", p.expect(1).Reason, "taken over")
	w.sh("test ! -e made && reeve session verify " + p.Session)
	if events := query[[]store.Event](w, "session", "events", p.Session); len(payloads[session.AssistantMessage](w, events)) != 1 {
		t.Errorf("the ledger is %+v", events)
	}
}

func TestWorkThatCannotStartFailsWithItsReasonAndKeepsItsMessage(t *testing.T) {
	w, fake := puppetWorld(t)
	c := w.serve().chat(nil)
	c.send(op.StartedNow, "one")
	first := <-fake
	c.send(op.QueuedUp, "two")
	w.must(os.Rename(w.dir, w.dir+".away"))
	first.with(say("ok"))
	c.ends(session.Completed)
	w.contains("the reason", c.ends(session.Failed).Reason, "is gone")
	c.is(op.Idle, 0)
	w.must(os.Rename(w.dir+".away", w.dir))
	c.expect(202, "POST "+c.path+"/resume", nil)
	w.contains("the request", (<-fake).with(say("ok")).LastText(), "two")
	c.ends(session.Completed)
}

func TestADetachedRunIsProvedByTheServer(t *testing.T) {
	w := newWorld(t, modeltest.Steps(bash("echo fixed > value"), say("ok")))
	w.commit()
	s := w.serve()
	run := object{"prompt": "Fix it", "dir": w.dir, "worktree": true, "verify": []string{"grep fixed value"}, "request_id": "once"}
	started := request[op.Started](s, "POST /v1/runs", run)
	c := &chat{server: s, w: w, path: "/v1/sessions/" + started.Session, eventStream: s.follow("/v1/sessions/" + started.Session + "/events")}
	if ended := c.ends(session.Verified); w.sh("git show "+ended.Branch+":value") != "fixed" {
		t.Errorf("the result is %+v", ended)
	}
	if again := request[op.Started](s, "POST /v1/runs", run); !again.Repeated || again.Session != started.Session {
		t.Errorf("the repeat gave %+v", again)
	}
}

func TestARunThatFailsBeforeItsTurnEndsOnce(t *testing.T) {
	w := quietWorld(t)
	w.commit()
	c := w.serve().chat(object{"worktree": true, "setup": "test -e " + w.path("ready"), "agent": "script:cat"})
	c.send(op.StartedNow, "The prompt")
	c.ends(session.Failed)
	c.is(op.Idle, 0)
	w.write("ready", "")
	c.expect(202, "POST "+c.path+"/resume", nil)
	if answer := c.ends(session.Completed).Answer; !strings.HasSuffix(answer, "The prompt") {
		t.Errorf("the agent was told %q", answer)
	}
}

func TestARunThatAMessageStartsHasTheLastRunsCapsAfresh(t *testing.T) {
	w, fake := puppetWorld(t)
	s := w.serve()
	path := "/v1/sessions/" + request[op.Started](s, "POST /v1/runs", object{"prompt": "go", "dir": w.dir, "max_turns": 1}).Session
	c := &chat{server: s, w: w, path: path, eventStream: s.follow(path + "/events")}
	first := <-fake
	c.send(op.QueuedUp, "more")
	first.with(bash("true"))
	c.ends(session.Limit)
	held, _ := w.lifeline("line")
	(<-fake).with(bash("exec 3> line; sleep 1000"))
	held()
	c.send(op.QueuedUp, "other", "delivery", "interrupt")
	c.ends(session.Aborted)
	(<-fake).with(bash("true"))
	c.ends(session.Limit)
}

func TestEarlierWorkNeverVerifiesAMessageThatWasCancelledAndResumed(t *testing.T) {
	w, fake := puppetWorld(t)
	w.addSettings("server: {max_turns_at_once: 1}")
	s := w.serve()
	c, other := s.chat(object{"verify": []string{"test -e made"}}), s.chat(nil)
	c.send(op.StartedNow, "one")
	(<-fake).with(bash("touch made"))
	(<-fake).with(say("ok"))
	c.ends(session.Verified)
	other.send(op.StartedNow, "hold the place")
	holder := <-fake
	c.send(op.StartedNow, "two")
	s.expect(200, "POST "+c.path+"/cancel", nil)
	c.ends(session.Aborted)
	holder.with(say("ok"))
	s.expect(202, "POST "+c.path+"/resume", nil)
	(<-fake).with(say("I did nothing."))
	c.ends(session.Unverified)
}

func TestTheLastOfCancelAndResumeHoldsForARunWithNoProcess(t *testing.T) {
	w, fake := puppetWorld(t)
	p := w.start("go")
	p.await("model.requested")
	<-fake
	w.must(p.Process.Kill())
	p.wait()
	s, path := w.serve(), "/v1/sessions/"+p.Session
	c := &chat{server: s, w: w, path: path, eventStream: s.follow(path + "/events")}
	s.expect(200, "POST "+path+"/cancel", nil)
	s.expect(202, "POST "+path+"/resume", nil)
	<-fake
	s.kill()
	w.sh("reeve session cancel " + p.Session)
	s.restart()
	c.rejoin()
	c.ends(session.Aborted)
}

func TestCancelEndsAParkedRun(t *testing.T) {
	c := newWorld(t, modeltest.Steps(bash("touch made"))).serve().chat(object{"mode": "ask", "on_ask": "stop"})
	c.send(op.StartedNow, "go")
	c.ends(session.NeedsPerson)
	c.expect(200, "POST "+c.path+"/cancel", nil)
	c.ends(session.Aborted)
	c.is(op.Idle, 0)
}
