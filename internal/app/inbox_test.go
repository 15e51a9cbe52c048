package app_test

import (
	"bytes"
	"image"
	"image/png"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"reeve/internal/agent/session"
	"reeve/internal/op"
	"reeve/internal/platform/model"
	"reeve/internal/platform/model/modeltest"
	"reeve/internal/platform/store"
)

func TestMessagesThatWaitStartTheNextTurnTogether(t *testing.T) {
	w, fake := puppetWorld(t)
	c := w.serve().chat(nil)
	c.send(op.StartedNow, "one", "request_id", "1")
	if status := c.show().Status; status != op.Running {
		t.Errorf("the session is %s", status)
	}
	first := <-fake
	c.send(op.QueuedUp, "two")
	c.send(op.QueuedUp, "three")
	c.send(op.Duplicate, "one", "request_id", "1")
	c.refused(409, "POST "+c.path+"/messages", object{"text": "other", "request_id": "1"})
	c.is(op.Running, 2)
	first.with(say("a"))
	c.ends(session.Completed)
	(<-fake).with(say("b"))
	c.ends(session.Completed)
	c.is(op.Idle, 0)
	c.heard("one | two three")
	if title := c.show().Title; title != "one" {
		t.Errorf("the title is %q", title)
	}
}

func TestASteerReachesTheAgentAtItsNextStep(t *testing.T) {
	w, fake := puppetWorld(t)
	c := w.serve().chat(nil)
	c.send(op.StartedNow, "go")
	first := <-fake
	c.send(op.QueuedUp, "later")
	c.send(op.QueuedUp, "left", "delivery", "steer")
	first.with(bash("echo ran"))
	second := (<-fake).with(say("a"))
	if w.contains("the next request", second.LastText(), "ran", "left"); strings.Contains(string(second.Body), "later") {
		t.Error("a follow-up came in mid-turn")
	}
	c.ends(session.Completed)
	(<-fake).with(say("b"))
	c.ends(session.Completed)
	c.heard("go left | later")
}

func TestAnInterruptEndsTheCommandAndGoesNext(t *testing.T) {
	w, fake := puppetWorld(t)
	held, released := w.lifeline("line")
	c := w.serve().chat(nil)
	c.send(op.StartedNow, "go")
	(<-fake).with(bash("exec 3> line; sleep 1000"))
	held()
	c.send(op.QueuedUp, "later")
	c.send(op.QueuedUp, "stop", "delivery", "interrupt")
	released()
	c.ends(session.Aborted)
	(<-fake).with(say("ok"))
	c.ends(session.Completed)
	c.heard("go | stop later")
}

func TestQueuedMessagesCanBeEditedMovedAndWithdrawn(t *testing.T) {
	w, fake := puppetWorld(t)
	w.addSettings("server: {max_queued: 3}")
	c := w.serve().chat(nil)
	taken := c.send(op.StartedNow, "go").ID
	first := <-fake
	a, b, d := c.send(op.QueuedUp, "a").ID, c.send(op.QueuedUp, "b").ID, c.send(op.QueuedUp, "d").ID
	w.contains("the refusal", c.refused(429, "POST "+c.path+"/messages", object{"text": "e"}).Detail, "full")

	inbox := c.path + "/messages/"
	c.expect(200, "PATCH "+inbox+a, object{"text": "A", "revision": 1})
	c.refused(409, "PATCH "+inbox+a, object{"text": "stale", "revision": 1})
	c.expect(200, "PATCH "+inbox+d, object{"position": 1})
	c.expect(200, "DELETE "+inbox+b, nil)
	c.refused(404, "DELETE "+inbox+taken, nil)
	page := request[op.Page[session.Queued]](c.server, "GET "+c.path+"/messages?limit=1", nil)
	rest := request[op.Page[session.Queued]](c.server, "GET "+c.path+"/messages?cursor="+page.Next, nil)
	if page.Items[0].ID != d || len(rest.Items) != 1 || rest.Items[0].Text != "A" {
		t.Errorf("the inbox is %+v, then %+v", page, rest)
	}

	first.with(say("1"))
	(<-fake).with(say("2"))
	c.ends(session.Completed)
	c.ends(session.Completed)
	c.heard("go | d A")
}

func TestCancelStopsATurnAndOneThatHasNotBegun(t *testing.T) {
	w, fake := puppetWorld(t)
	w.addSettings("server: {max_turns_at_once: 1}")
	s := w.serve()
	running, inLine := s.chat(nil), s.chat(nil)
	running.send(op.StartedNow, "first")
	call := <-fake
	inLine.send(op.StartedNow, "second")
	for _, c := range []*chat{inLine, running} {
		s.expect(200, "POST "+c.path+"/cancel", nil)
		c.ends(session.Aborted)
		c.is(op.Idle, 0)
	}
	<-call.Context.Done()
	inLine.heard("second")

	s.expect(202, "POST "+inLine.path+"/resume", nil)
	w.contains("the request", (<-fake).with(say("ok")).LastText(), "second")
	inLine.ends(session.Completed)
}

func TestAnotherProcessCanSteerAndCancelACommandLineRun(t *testing.T) {
	w, fake := puppetWorld(t)
	s := w.serve()
	p := w.start("go")
	p.await("model.requested")
	first := <-fake
	if sent := request[op.Sent](s, "POST /v1/sessions/"+p.Session+"/messages", object{"text": "left", "delivery": "steer"}); sent.Status != op.QueuedUp {
		t.Errorf("the message is %s", sent.Status)
	}
	first.with(bash("true"))
	w.contains("the next request", (<-fake).LastText(), "left")
	s.expect(200, "POST /v1/sessions/"+p.Session+"/cancel", nil)
	p.expect(130)
	if d := request[op.SessionDetail](s, "GET /v1/sessions/"+p.Session, nil); d.Status != op.Idle {
		t.Errorf("the session is %s", d.Status)
	}
}

func TestAttachmentsStayWithAQueuedMessageThroughAKill(t *testing.T) {
	fake := make(puppet)
	w := confinedWorld(t, fake.answer)
	w.write(w.home+"/config.yaml", strings.Replace(w.read(w.home+"/config.yaml"), "price:", "images: true, price:", 1))
	var picture bytes.Buffer
	w.must(png.Encode(&picture, image.NewGray(image.Rect(0, 0, 3000, 10))))
	c := w.serve().chat(nil)
	attach := func(name, content string) op.Attachment {
		return op.Attachment{Name: name, Blob: request[op.Blob](c.server, "POST /v1/blobs", content).Hash}
	}
	c.send(op.StartedNow, "go")
	<-fake
	c.send(op.QueuedUp, "", "attachments", []op.Attachment{attach("shot.txt", picture.String()), attach("../../notes.png", "the notes")})
	c.refused(400, "POST "+c.path+"/messages", object{"attachments": []op.Attachment{{Name: "x", Blob: "none"}}})
	c.restart()
	c.rejoin()

	second := <-fake
	parts := second.Messages[len(second.Messages)-1].Parts
	if !slices.ContainsFunc(parts, func(p model.Part) bool { return p.Image != nil }) {
		t.Errorf("the model got no picture: %+v", parts)
	}
	_, path, _ := strings.Cut(second.LastText(), "read-only, as ")
	if path = strings.Fields(path)[0]; !strings.HasPrefix(path, w.home+"/attachments/"+c.id) {
		t.Errorf("the file is saved as %s", path)
	}
	second.with(calls(call("read", "path", path), call("bash", "command", "cat "+path+"; echo x > "+path+"; cat $(dirname "+path+")/../../../token"), call("write", "path", path, "content", "x")))
	results := (<-fake).with(say("ok")).Results()
	w.contains("what was read", results[0].Text, "the notes")
	w.contains("the command's output", results[1].Text, "the notes", "Read-only", "No such file")
	if c.ends(session.Completed); w.read(path) != "the notes" {
		t.Errorf("the file holds %q", w.read(path))
	}
}

func TestWithNoModelTheAnswerSaysSo(t *testing.T) {
	w := newWorld(t, modeltest.Steps(say("ok")))
	settings := w.read(w.home + "/config.yaml")
	notOllama := httptest.NewServer(http.NotFoundHandler())
	defer notOllama.Close()
	w.write(w.home+"/config.yaml", "providers: {ollama: {base_url: "+notOllama.URL+"}}\n")
	c := w.serve().chat(nil)
	w.contains("the refusal", c.refused(400, "POST "+c.path+"/messages", object{"text": "go"}).Detail, "no model")
	c.is(op.Idle, 0)
	w.write(w.home+"/config.yaml", settings)
	c.send(op.StartedNow, "go")
	c.ends(session.Completed)
}

func TestDeltasComeBeforeTheirMessageAndAreNeverStored(t *testing.T) {
	const answer = "The words of an answer come a few at a time, as they are written."
	c := newWorld(t, modeltest.Steps(say(answer))).serve().chat(nil)
	c.send(op.StartedNow, "go")
	var streamed string
	for e, _ := c.next(); e.Type != "assistant.message"; e, _ = c.next() {
		for _, d := range payloads[session.Delta](c.w, []store.Event{e}) {
			streamed += d.Text
		}
	}
	c.ends(session.Completed)
	if stored := payloads[session.Delta](c.w, c.ledger()); streamed != answer || len(stored) > 0 {
		t.Errorf("streamed %q, stored %v", streamed, stored)
	}
	tail := request[op.Page[store.Event]](c.server, "GET "+c.path+"/events?tail=2&type=run", nil).Items
	if len(tail) != 1 || tail[0].Type != "run.ended" {
		t.Errorf("the tail is %+v", tail)
	}
}
