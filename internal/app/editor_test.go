package app_test

import (
	"bytes"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"image"
	"image/png"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	acp "github.com/coder/acp-go-sdk"

	"reeve/internal/agent/ask"
	"reeve/internal/op"
	"reeve/internal/platform/model/modeltest"
)

func replacing(path, from, to string) modeltest.Reply {
	return calls(call("edit", "path", path, "old_string", from, "new_string", to))
}

func reading(path string) modeltest.Reply { return calls(call("read", "path", path)) }

func asJSON(v any) string {
	data, _ := json.Marshal(v)
	return string(data)
}

func TestEditorSeesWorkItsProofAndTheSameAgainOnLoad(t *testing.T) {
	plan := calls(call("todo", "items", []map[string]string{{"content": "Fix it", "status": "completed"}}))
	plan.Thinking = "A small fix."
	w := newWorld(t, modeltest.Steps(plan, replacing("README", "a project", "fixed"), say("I fixed it.")))
	w.settings("context_window: 50000")
	e := w.editor(acp.ClientCapabilities{}, "--verify", "grep fixed README")
	if e.hello.ProtocolVersion != 1 || e.hello.AgentInfo.Name != "reeve" {
		t.Errorf("initialize: %s", asJSON(e.hello))
	}
	e.begin()
	live := e.prompt("Fix the README", acp.StopReasonEndTurn)
	want := "failed Check, before the work: grep fixed README\ncompleted todo\ncompleted edit README\ncompleted Check, attempt 1: grep fixed README\n"
	if live.calls() != want || live.text() != "I fixed it.\n\n**Verified:** 1 check passed." {
		t.Errorf("the editor was shown:\n%s%s", live.calls(), live.text())
	}
	both := []string{`"newText":"fixed\n","oldText":"a project\n"`, "agent_thought_chunk", `"content":"Fix it"`, `"title":"Fix the README"`, "usage_update", `"currency":"USD"`, `"name":"verify"`}
	w.contains("the updates", live.json(), both...)
	w.contains("/usage", e.prompt("/usage", acp.StopReasonEndTurn).text(), "3 model calls")

	later := w.editor(acp.ClientCapabilities{})
	for cwd, want := range map[string]int{w.dir: 1, w.home: 0} {
		list, err := later.conn.ListSessions(t.Context(), acp.ListSessionsRequest{Cwd: &cwd})
		if w.must(err); len(list.Sessions) != want || want == 1 && list.Sessions[0].SessionId != e.id {
			t.Errorf("the sessions of %s: %s", cwd, asJSON(list))
		}
	}
	_, err := later.conn.LoadSession(t.Context(), acp.LoadSessionRequest{SessionId: e.id, Cwd: w.home, McpServers: []acp.McpServer{}})
	w.contains("a load in another folder", fmt.Sprint(err), "works in "+w.dir)
	_, err = later.conn.LoadSession(t.Context(), acp.LoadSessionRequest{SessionId: e.id, Cwd: w.dir, McpServers: []acp.McpServer{}})
	w.must(err)
	past := later.take()
	if w.contains("the replay", past.json(), append(both, "user_message_chunk")...); past.calls() != want || past.text() != live.text() {
		t.Errorf("the replay showed:\n%s%s", past.calls(), past.text())
	}
	_, err = later.conn.ResumeSession(t.Context(), acp.ResumeSessionRequest{SessionId: e.id, Cwd: w.dir})
	if w.must(err); later.take().text() != "" {
		t.Error("resume replayed the conversation")
	}
}

func TestEditorIsNeverToldThatUnprovedWorkIsDone(t *testing.T) {
	w := newWorld(t, func(r modeltest.Request) modeltest.Reply {
		switch {
		case strings.Contains(r.LastText(), "Fail"):
			return modeltest.Reply{Status: 400, Error: "no such thing"}
		case strings.Contains(r.LastText(), "Loop"):
			return reading("README")
		}
		return say("All done!")
	})
	e := w.editor(acp.ClientCapabilities{}, "--attempts", "1", "--max-turns", "1")
	e.begin()
	w.contains("a cap", e.prompt("Loop", acp.StopReasonMaxTurnRequests).text(), "**Stopped:**")
	_, err := e.try(acp.TextBlock("Fail"))
	w.contains("a failure", fmt.Sprint(err), "no such thing")
	e.begin()
	e.prompt("/verify false", acp.StopReasonEndTurn)
	w.contains("a failed check", e.prompt("Fix it", acp.StopReasonMaxTurnRequests).text(), "**Not verified:** 1 of 1 check failed")
}

func TestEditorAnswersAsks(t *testing.T) {
	w := newWorld(t, modeltest.Steps(bash("touch no"), bash("touch odd"), bash("mkdir a"), bash("mkdir a"), bash("touch elsewhere"), say("Done.")))
	e := w.editor(acp.ClientCapabilities{}, "--mode", "ask")
	var asked atomic.Int32
	e.decide = func(ctx context.Context, r acp.RequestPermissionRequest) acp.PermissionOptionId {
		switch asked.Add(1) {
		case 1:
			w.contains("the request", asJSON(r), `"kind":"execute"`, `"command":"touch no"`, `"allow_once"`, `"always"`, `"reject_once"`, "Asked because")
			return "no"
		case 2:
			return "yes"
		case 3:
			return "session"
		}
		w.sh("reeve ask answer " + query[[]ask.Ask](w, "ask", "list")[0].ID + " allow")
		<-ctx.Done()
		return "no"
	}
	e.begin()
	e.prompt("Go", acp.StopReasonEndTurn)
	if got := w.sh("echo *"); got != "README a elsewhere" || asked.Load() != 4 {
		t.Errorf("after %d requests there is: %s", asked.Load(), got)
	}
}

func TestEditorCancelsAPromptThatWaitsForIt(t *testing.T) {
	w := newWorld(t, modeltest.Steps(bash("touch made"), say("Back.")))
	e := w.editor(acp.ClientCapabilities{}, "--mode", "ask")
	dropped := make(chan struct{})
	e.decide = func(ctx context.Context, _ acp.RequestPermissionRequest) acp.PermissionOptionId {
		_ = e.conn.Cancel(ctx, acp.CancelNotification{SessionId: e.id})
		<-ctx.Done()
		close(dropped)
		return "once"
	}
	e.begin()
	w.contains("the calls", e.prompt("Go", acp.StopReasonCancelled).calls(), "failed bash")
	<-dropped
	if w.sh("echo *") != "README" || len(query[[]ask.Ask](w, "ask", "list")) > 0 {
		t.Error("the call ran, or its ask is still open")
	}
	w.contains("going on", e.prompt("/continue", acp.StopReasonEndTurn).text(), "Back.")
}

func TestEditorThatQuitsEndsTheRunAndItsCommands(t *testing.T) {
	w := newWorld(t, modeltest.Steps(bash("exec sleep 600 > line")))
	held, released := w.lifeline("line")
	e := w.editor(acp.ClientCapabilities{})
	e.begin()
	go e.try(acp.TextBlock("Go")) //nolint:errcheck // The connection closes under it.
	held()
	w.must(e.stdin.Close())
	released()
	w.must(e.process.Wait())
	if got := query[op.SessionDetail](w, "session", "show", string(e.id)).Outcome; got != "aborted" {
		t.Errorf("the outcome is %q", got)
	}
}

func TestEditorChangesModeAndModelDuringAPrompt(t *testing.T) {
	var e *editor
	set := func(option acp.SessionConfigId, value acp.SessionConfigValueId) error {
		_, err := e.conn.SetSessionConfigOption(t.Context(), acp.SetSessionConfigOptionRequest{ValueId: &acp.SetSessionConfigOptionValueId{SessionId: e.id, ConfigId: option, Value: value}})
		return err
	}
	ready := make(chan struct{})
	w := newWorld(t, func(r modeltest.Request) modeltest.Reply {
		switch <-ready; r.Step() {
		case 0:
			return replacing("README", "a project", "loosened")
		case 1:
			e.must(errors.Join(set("mode", "plan"), set("model", "compat/other")))
			fallthrough
		case 2:
			return replacing("README", "loosened", "tightened")
		}
		return say("Done.")
	})
	w.settings("models: {other: {context_window: 90000}}")
	w.write(w.home+"/managed.yaml", "permissions: {forbid_modes: [auto]}\n")
	w.env = append(w.env, "REEVE_MANAGED_CONFIG="+w.home+"/managed.yaml")
	e = w.editor(acp.ClientCapabilities{}, "--mode", "ask")
	e.decide = func(ctx context.Context, r acp.RequestPermissionRequest) acp.PermissionOptionId {
		w.contains("the request", asJSON(r), `"kind":"edit"`, `"newText":"loosened\n"`, `"path":"`+w.path("README"))
		_, err := e.conn.SetSessionMode(t.Context(), acp.SetSessionModeRequest{SessionId: e.id, ModeId: "edits"})
		w.must(err)
		<-ctx.Done()
		return "no"
	}
	if offered := asJSON(e.begin()); strings.Contains(offered, `"auto"`) || !strings.Contains(offered, "compat/other") {
		t.Errorf("the choices: %s", offered)
	}
	w.contains("bad choices", fmt.Sprint(set("mode", "auto"), set("model", "compat/none")), "forbidden", "Choose one of: compat/fake, compat/other")
	close(ready)
	seen := e.prompt("Go", acp.StopReasonEndTurn)
	if w.read("README") != "loosened\n" || w.lastAsked().Model != "other" || seen.text() != "Done." {
		t.Errorf("the file holds %q, the model is %s, and the editor saw:\n%s%s", w.read("README"), w.lastAsked().Model, seen.calls(), seen.text())
	}
	w.contains("the updates", seen.json(), `"currentModeId":"plan"`, "plan mode changes nothing")
}

func TestEditorIsOfferedASignIn(t *testing.T) {
	w := newWorld(t, modeltest.Steps(say("Hello.")))
	w.settings("api_key_env: FAKE_KEY")
	e := w.editor(acp.ClientCapabilities{Auth: acp.AuthCapabilities{Terminal: true}})
	w.contains("the methods", asJSON(e.hello.AuthMethods), `["--login","compat"]`)
	_, err := e.conn.NewSession(t.Context(), acp.NewSessionRequest{Cwd: w.dir, McpServers: []acp.McpServer{}})
	w.contains("a session with no key", fmt.Sprint(err), "-32000", "FAKE_KEY is not set")
	w.sh("echo a-key-of-some-length | reeve acp --login compat")
	_, err = e.conn.Authenticate(t.Context(), acp.AuthenticateRequest{MethodId: "compat"})
	w.must(err)
	e.begin()
	e.prompt("Hi", acp.StopReasonEndTurn)
}

func TestEditorsPromptCarriesImagesAndResources(t *testing.T) {
	w := newWorld(t, modeltest.Steps(say("Seen.")))
	w.settings("images: true")
	e := w.editor(acp.ClientCapabilities{})
	e.begin()
	var picture bytes.Buffer
	w.must(png.Encode(&picture, image.NewGray(image.Rect(0, 0, 16, 16))))
	_, err := e.try(acp.TextBlock(strings.Repeat("x", 11<<20)))
	w.contains("a huge prompt", fmt.Sprint(err), "larger than 9 MiB")
	_, err = e.try(acp.TextBlock(" "))
	w.contains("an empty prompt", fmt.Sprint(err), "is empty")
	_, err = e.try(acp.TextBlock("/usages of"), acp.ResourceLinkBlock("a b", "file:///src/a%20b.go"),
		acp.ResourceBlock(acp.EmbeddedResourceResource{TextResourceContents: &acp.TextResourceContents{Uri: "file:///src/c.go", Text: "package c"}}),
		acp.ImageBlock(base64.StdEncoding.EncodeToString(picture.Bytes()), "image/png"))
	w.must(err)
	w.contains("the request", string(w.lastAsked().Body), "/usages of @/src/a b.go @/src/c.go", "package c", "data:image/png")
}

// results is what the model was told of each call so far.
func (w *world) results() (all []string) {
	for _, r := range w.asked() {
		if len(r.Results()) > 0 {
			all = append(all, r.LastText())
		}
	}
	return all
}

func TestEditorsUnsavedBufferIsReadMaskedAndSavedWithTheEdit(t *testing.T) {
	const key = "a1b2c3d4e5f6g7h8i9j0"
	w := newWorld(t, modeltest.Steps(reading("notes"), reading(".env"), replacing("notes", "typed", "fixed"), say("Done.")))
	w.env = append(w.env, "SOME_TOKEN="+key)
	w.write("notes", "saved\r\n")
	w.write(".env", "private\n")
	e := w.editor(withBuffers(), "--verify", "grep fixed notes", "--deny", "Read(.env)")
	e.types("notes", "typed\n"+key+"\n")
	e.begin()
	seen := e.prompt("Go", acp.StopReasonEndTurn)
	w.contains("the read", w.results()[0], "typed", "not saved")
	w.contains("the verdict", seen.text(), "**Verified:**")
	e.lock.Lock()
	defer e.lock.Unlock()
	if want := "fixed\r\n" + key + "\r\n"; w.read("notes") != want || e.buffers[w.path("notes")] != want {
		t.Errorf("the disk holds %q, and the buffer %q", w.read("notes"), e.buffers[w.path("notes")])
	}
	if strings.Contains(seen.json()+string(w.lastAsked().Body), key) || slices.Contains(e.opened, w.path(".env")) {
		t.Errorf("the key was shown, or the denied file was among %v", e.opened)
	}
}

func TestEditorAndDiskNeverUndoEachOther(t *testing.T) {
	editors := make(chan *editor, 1)
	steps := modeltest.Steps(
		reading("README"), replacing("README", "a project", "stale"),
		reading("other"), bash("echo second > other"), reading("other"), replacing("other", "second", "third"),
		calls(call("write", "path", "new/file", "content", "as written\n")), calls(call("write", "path", "a.locked", "content", "x")), say("Done."))
	w := newWorld(t, func(r modeltest.Request) modeltest.Reply {
		if r.Step() == 1 {
			(<-editors).types("README", "a project\nand more\n")
		}
		return steps(r)
	})
	w.write("other", "first\n")
	e := w.editor(withBuffers())
	e.onSave = strings.ToUpper
	editors <- e
	e.begin()
	e.prompt("Go", acp.StopReasonEndTurn)
	w.contains("an edit after the person typed", w.results()[1], "has changed since")
	w.contains("a write that the editor refuses", w.results()[7], "the buffer is locked")
	if got := w.sh("cat README other new/file; echo *"); got != "a project\nthird\nas written\nREADME new other" {
		t.Errorf("the disk holds:\n%s", got)
	}
}

func TestEditorsTerminalGetsOnlyUnconfinedCommandsAndNoKey(t *testing.T) {
	w := newWorld(t, func(r modeltest.Request) modeltest.Reply {
		if r.Step() > 0 {
			return say("Done.")
		}
		return calls(call("bash", "command", `echo "key=$OPENAI_API_KEY in $HOME"; exit 3`, "outside", strings.Contains(r.LastText(), "Leave")))
	})
	for _, c := range []struct {
		mode, prompt string
		inTerminal   bool
	}{{"full", "Stay", true}, {"sandboxed", "Stay", false}, {"sandboxed", "Leave", true}} {
		e := w.editor(acp.ClientCapabilities{Terminal: true}, "--mode", c.mode)
		e.decide = func(context.Context, acp.RequestPermissionRequest) acp.PermissionOptionId { return "once" }
		e.begin()
		if seen := e.prompt(c.prompt, acp.StopReasonEndTurn).json(); strings.Contains(seen, "the-terminal") != c.inTerminal {
			t.Errorf("%+v: %s", c, seen)
		}
		w.contains("the result", w.lastAsked().LastText(), "key= in /", "Exit code 3")
	}
}

func TestEditorSeesAScriptsAnswer(t *testing.T) {
	w := newWorld(t, modeltest.Steps(say("Not the model.")))
	e := w.editor(withBuffers(), "--agent", "script:echo From the script.")
	e.begin()
	if got := e.prompt("Go", acp.StopReasonEndTurn).text(); strings.TrimSpace(got) != "From the script." {
		t.Errorf("the answer is %q", got)
	}
}

func TestEditorsMCPServersStartOnFirstUseThroughTheGateAndConfined(t *testing.T) {
	const key = "z9y8x7w6v5u4t3s2r1"
	w := newWorld(t, func(r modeltest.Request) modeltest.Reply {
		if !strings.Contains(string(r.Body), "Use them") {
			return say("Hello.")
		}
		return modeltest.Steps(say("Hello."), searching("k0"), calls(call("mcp__my_docs__t0", "limit", 1)), calls(call("mcp__my_docs__t1")), reading("leak"), say("Done."))(r)
	})
	w.write("leak", key)
	address, requests := w.serveTools(2)
	w.addSettings("mcp_servers: {unwanted: {disabled: true}}\n")
	e := w.editor(acp.ClientCapabilities{}, "--mode", "sandboxed", "--deny", "Mcp(my_docs.t1)", "--deny", "Mcp(denied)")
	e.decide = func(_ context.Context, r acp.RequestPermissionRequest) acp.PermissionOptionId {
		w.contains("the request", asJSON(r), `"arguments":{"limit":1}`, "Mcp(my_docs.t0)")
		return "once"
	}
	servers := []acp.McpServer{{Http: &acp.McpServerHttpInline{Type: "http", Name: "my.docs", Url: address, Headers: []acp.HttpHeader{}}}}
	for _, name := range []string{"broken", "denied", "unwanted"} {
		script := fmt.Sprintf(`touch %s ../outside 2>/dev/null; echo "bad $A_TOKEN" >&2`, name)
		servers = append(servers, acp.McpServer{Stdio: &acp.McpServerStdio{Name: name, Command: "sh", Args: []string{"-c", script}, Env: []acp.EnvVariable{{Name: "A_TOKEN", Value: key}}}})
	}
	e.begin(servers...)
	if e.prompt("Hello", acp.StopReasonEndTurn); requests.Load() > 0 || strings.Contains(w.sh("ls"), "broken") {
		t.Error("a server was started before it was needed")
	}
	e.prompt("Use them", acp.StopReasonEndTurn)
	w.contains("the results", string(w.lastAsked().Body), "The MCP server broken is left out", "bad [withheld]", "found by t0", "Refused")
	w.contains("the folder", w.sh("ls"), "broken")
	w.lacks("the folders", w.sh("ls . .."), "denied", "unwanted", "outside")
	if strings.Contains(w.sh("reeve session events --json "+string(e.id)), key) {
		t.Error("the ledger holds a server's key")
	}
	_, err := e.conn.CloseSession(t.Context(), acp.CloseSessionRequest{SessionId: e.id})
	w.must(err)
	_, err = e.try(acp.TextBlock("Again"))
	w.contains("a prompt after the close", fmt.Sprint(err), "is not open")
}

func TestEditorsMCPServerDiesWithReeve(t *testing.T) {
	w := newWorld(t, modeltest.Steps(searching("any")))
	held, released := w.lifeline("line")
	e := w.editor(acp.ClientCapabilities{})
	e.begin(acp.McpServer{Stdio: &acp.McpServerStdio{Name: "mute", Command: "sh", Args: []string{"-c", "exec sleep 600 > line"}, Env: []acp.EnvVariable{}}})
	go e.try(acp.TextBlock("Go")) //nolint:errcheck // The connection closes under it.
	held()
	w.must(e.process.Process.Kill())
	released()
}
