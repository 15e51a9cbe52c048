package app_test

import (
	"fmt"
	"html"
	"net/http"
	"regexp"
	"strings"
	"testing"

	"reeve/internal/agent/external/acptest"
	"reeve/internal/op"
	"reeve/internal/platform/model"
	"reeve/internal/platform/model/modeltest"
)

// shown returns a page, in which no <b> may be markup.
func (s *server) shown(path string, headers ...string) string {
	s.w.Helper()
	body := s.expect(http.StatusOK, "GET "+path, nil, headers...).body
	if strings.Contains(body, "<b>") {
		s.w.Errorf("%s holds markup", path)
	}
	return body
}

// sourceOf returns where the first region of a kind in a page is fetched from, or "".
func sourceOf(page, kind string) string {
	found := regexp.MustCompile(`data-src="(/sessions/\w+/` + kind + `[^"]*)"`).FindStringSubmatch(page)
	if found == nil {
		return ""
	}
	return html.UnescapeString(found[1])
}

func TestALongConversationComesInPartsThatHoldEachCallOnce(t *testing.T) {
	const steps, each = 7, 23
	w := newWorld(t, func(r modeltest.Request) (reply modeltest.Reply) {
		for i := 0; i < each && r.Step() < steps; i++ {
			reply.Calls = append(reply.Calls, call("glob", "pattern", fmt.Sprintf("look-%d-%d.", r.Step(), i)))
		}
		reply.Text = fmt.Sprintf("**Step %d**", r.Step())
		return reply
	})
	id := w.run(0, "First <b>words").Session
	s := w.serve()
	check := func(how, all string) {
		for i := range steps * each {
			if n := strings.Count(all, fmt.Sprintf(">look-%d-%d.", i/each, i%each)); n != 1 {
				t.Fatalf("%s, call %d is there %d times", how, i, n)
			}
		}
		if strings.Contains(all, `data-icon="running"`) {
			t.Errorf("%s, a call has no result", how)
		}
	}

	page := s.shown("/sessions/" + id)
	w.contains("the page", page, "<strong>Step 7</strong>", "20 calls")
	if strings.Contains(page, "Step 0") || strings.Contains(s.shown(sourceOf(page, "log"))+s.shown("/sessions/"+id, "Reeve-Refetch", "1"), "chat-entry") {
		t.Error("more is sent than the page needs")
	}
	all := page
	for next := sourceOf(page, "earlier"); next != ""; next = sourceOf(strings.Replace(page, next, "", 1), "earlier") {
		page = s.shown(next)
		all += page
	}
	check("read backwards", all)

	// An entry that comes again takes the place of what the page had.
	entries := map[string]string{}
	for next, more := "/sessions/"+id+"/log?at=1", true; more; next, more = sourceOf(page, "log"), strings.Contains(page, "data-more") {
		page = s.shown(next)
		for _, entry := range strings.Split(page, `<div id="e`)[1:] {
			seq, rest, _ := strings.Cut(entry, `"`)
			entries[seq] = rest
		}
	}
	check("read forwards", fmt.Sprint(entries))
	s.refused(http.StatusBadRequest, "GET /sessions/"+id+"/detail?seq=1", nil)
	s.refused(http.StatusBadRequest, "GET /sessions/"+id+"/log?after=-1", nil)
}

func TestAConversationShowsItsToDosContextAndLongOutputOnDemand(t *testing.T) {
	w := newWorld(t, modeltest.Steps(
		calls(call("todo", "items", []object{{"content": "Look <b>", "status": "completed"}, {"content": "Drop", "status": "cancelled"}})),
		bash("seq 2000; echo '<b>'$((6*7))"),
		modeltest.Reply{Thinking: "Hm <b>", Text: "Done <b>", Usage: model.Usage{InputTokens: 24000, OutputTokens: 1000}},
	))
	w.settings("context_window: 100000")
	id := w.run(0, "Go").Session
	s := w.serve()
	page := s.shown("/sessions/" + id)
	w.contains("the page", page, "2 of 2", "Look &lt;b&gt;", `<meter max="84000" value="25000"`, "Hm &lt;b&gt;", "Done &lt;b&gt;", "compat/fake · full mode")
	if strings.Contains(page, "&lt;b&gt;42") {
		t.Error("a long output is sent though it is folded")
	}
	w.contains("the output", s.shown(sourceOf(page, "detail")), "seq 2000", "&lt;b&gt;42")
	w.contains("the command", s.remote().printed(0, "session", "progress", id), "context: 25.0k tokens of 84.0k", "completed    Look <b>")

	fork := request[op.SessionDetail](s, "POST /v1/sessions/"+id+"/fork", object{})
	w.contains("its fork", s.shown("/sessions/"+fork.ID), "2 of 2", "Context use unknown", "Forked here")
	reader := request[op.NewToken](s, "POST /v1/tokens", object{"name": "reader", "scope": []string{"read"}})
	if strings.Contains(s.shown("/sessions/"+id, "Authorization", "Bearer "+reader.Secret), `id="composer"`) {
		t.Error("a reader is offered the composer")
	}
}

func TestAnACPAgentsPlanContextAndCommandsAreShownUntilAnotherTakesOver(t *testing.T) {
	w := newACPWorld(t, doing(
		acptest.Step{Update: object{"sessionUpdate": "available_commands_update", "availableCommands": []object{{"name": "review"}, {"name": "stop", "description": "theirs"}}}},
		acptest.Step{Update: object{"sessionUpdate": "plan", "entries": []object{{"content": "Mend the parser", "status": "pending"}}}},
		execute("a", "touch made"), costing(0.5), acptest.Step{Say: "All *done*."},
	))
	id := w.drive(0, "Make it").Session
	s := w.serve()
	w.contains("the page", s.shown("/sessions/"+id), "0 of 1", "Mend the parser", "touch made", "<em>done</em>", `<meter max="1000" value="100"`, "$0.50")
	commands := func() string { return fmt.Sprint(query[[]op.SlashCommand](w.world, "session", "commands", id)) }
	w.contains("the commands", commands(), "{review  agent ", "{stop Stop the turn under way composer ")
	request[op.SessionDetail](s, "PATCH /v1/sessions/"+id, object{"agent": "builtin"})
	if strings.Contains(commands(), "review") {
		t.Error("the last agent's command is still offered")
	}
}

func TestAnAnswerUnderWayIsReadFromItsStartAndIsGoneOnceVoid(t *testing.T) {
	w := newWorld(t, modeltest.Steps(modeltest.Reply{Text: "So **far** <b> it goes well.\n\nAnd", Fault: modeltest.Stall}))
	s := w.serve()
	id := request[op.SessionDetail](s, "POST /v1/sessions", object{"dir": w.dir}).ID
	feed := s.follow("/v1/sessions/" + id + "/events")
	request[op.Sent](s, "POST /v1/sessions/"+id+"/messages", object{"text": "Go"})
	for !strings.Contains(s.shown("/sessions/"+id), "So <strong>far</strong>") {
		feed.await("delta")
	}
	w.contains("the command", s.remote().printed(0, "session", "draft", id), "So **far**")
	request[op.SessionDetail](s, "POST /v1/sessions/"+id+"/cancel", object{})
	feed.await("run.ended")
	if page := s.shown("/sessions/" + id); strings.Contains(page, "<strong>far") || strings.Count(page, "aborted") != 1 {
		t.Errorf("after a cancel the page is:\n%s", page)
	}
}

func TestATasksSessionsAreShownWithItAndListedOnlyOnRequest(t *testing.T) {
	w := newWorld(t, modeltest.Steps(say("An answer about zebras.")))
	id, _ := w.provedTask()
	held := w.addTask("Later", "--no-start", "--description", "Some *words* <b>")
	loose := w.run(0, "Loose <b>").Session
	s := w.serve()
	request[op.Told](s, "POST /v1/tasks/"+held+"/messages", object{"text": "A comment <b>"})
	w.contains("a task that has not started", s.shown("/tasks/"+held), "<em>words</em>", "A comment &lt;b&gt;", `id="composer"`)
	w.contains("its choices", s.shown("/tasks/"+held+"/choices"), "PATCH /v1/tasks/{id}", "sandboxed")

	first := request[op.TaskDetail](s, "GET /v1/tasks/"+id, nil).Session
	second := request[op.Sent](s, "POST /v1/tasks/"+id+"/sessions", object{"text": "Aside"}).Session
	w.contains("the task", s.shown("/tasks/"+id), "log-"+first, "verified", "Session 2")
	w.contains("its other session", s.shown("/sessions/"+second), "log-"+second, `data-session="`+second)
	s.refused(http.StatusBadRequest, "GET /tasks/"+id+"?session="+loose, nil)

	if list := s.shown("/sessions"); strings.Contains(list, first) || !strings.Contains(list, loose) {
		t.Error("the list does not have just the session with no task")
	}
	w.contains("the whole list", s.shown("/sessions?tasks=on"), first, loose)
	w.contains("a search", s.shown("/sessions?q=zebra"), "<mark>zebras.</mark>", "/sessions/"+loose+"?at=")
}
