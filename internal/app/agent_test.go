package app_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"image"
	"image/png"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"reeve/internal/agent/builtin"
	"reeve/internal/agent/session"
	"reeve/internal/platform/model"
	"reeve/internal/platform/model/modeltest"
)

// useEveryProvider points each provider at the fake, with a key of its own.
func (w *world) useEveryProvider() {
	w.env = append(w.env,
		"ANTHROPIC_API_KEY=anthropic-key", "ANTHROPIC_BASE_URL="+w.url, "OPENAI_API_KEY=openai-key", "OPENAI_BASE_URL="+w.url+"/v1",
		"GEMINI_API_KEY=google-key", "GEMINI_BASE_URL="+w.url, "OLLAMA_HOST="+w.url)
}

func TestASessionMovesThroughEveryProvider(t *testing.T) {
	w := newWorld(t, func(r modeltest.Request) modeltest.Reply {
		if len(r.Results()) > 0 {
			return say("seen")
		}
		reply := calls(call("read", "path", "dot.png"), call("bash", "command", "env"))
		reply.Thinking = "thought of " + string(r.API)
		return reply
	})
	w.useEveryProvider()
	var picture bytes.Buffer
	w.must(png.Encode(&picture, image.NewGray(image.Rect(0, 0, 8, 8))))
	w.write("dot.png", picture.String())

	var args []string
	for _, api := range modeltest.APIs() {
		w.run(0, append(args, "Look", "--model", string(api)+"/fake")...)
		args = []string{"--continue"}
	}
	for i, r := range w.asked() {
		if r.Step() != i {
			t.Errorf("request %d holds %d answers", i, r.Step())
		}
		sent := string(r.Body) + fmt.Sprint(r.Header)
		for _, other := range slices.DeleteFunc(modeltest.APIs(), func(a modeltest.API) bool { return a == r.API }) {
			if strings.Contains(sent, string(other)+"-key") || strings.Contains(sent, "thought of "+string(other)) {
				t.Errorf("%s was sent the key or thinking of %s", r.API, other)
			}
		}
		if i > 0 && !strings.Contains(sent, "iVBORw0KGgo") {
			t.Errorf("%s was not sent the image", r.API)
		}
	}
}

func TestTheFirstRequestFitsIn8KBWithEverythingOn(t *testing.T) {
	w := newWorld(t, modeltest.Steps(say("Hello")))
	w.useEveryProvider()
	w.write(w.home+"/config.yaml", w.read(w.home+"/config.yaml")+"web_search: {engine: searxng, base_url: "+w.url+"}\n")
	w.toolServer(500)
	for i := range 30 {
		w.write(fmt.Sprintf("%s/skills/skill-%d/SKILL.md", w.home, i), "---\ndescription: "+strings.Repeat("Does a thing. ", 20)+"\n---\nDo it.")
	}
	for i := range 5 {
		w.remember(fmt.Sprint("Say hello in way ", i, strings.Repeat(", and say it well", 20)))
	}
	for _, name := range []string{"anthropic/fake", "openai/gpt-5", "compat/fake", "google/fake", "ollama/fake"} {
		w.run(0, "Say hello", "--model", name)
		r := w.lastAsked()
		w.contains("the request", string(r.Body), "skill-0", "Say hello in way", "docs", "web_search", "subagents")
		if t.Logf("%s: %d bytes, %d tools", name, len(r.Body), len(r.Tools)); len(r.Body) > 8000 {
			t.Error("that is too large")
		}
	}
}

func TestEachRequestExtendsTheLastAcrossProcesses(t *testing.T) {
	w := newWorld(t, modeltest.Steps(
		calls(call("read", "path", "README"), call("glob", "pattern", "**")), bash("cd sub"), say("one"), bash("pwd"), say("two")))
	w.write("AGENTS.md", "first rule")
	w.write("sub/file", "")
	w.run(0, "Begin")
	w.write("AGENTS.md", "second rule")
	w.run(0, "--continue", "Go on")

	var before struct{ Messages, Tools json.RawMessage }
	for i, r := range w.asked() {
		var now struct{ Messages, Tools json.RawMessage }
		w.must(json.Unmarshal(r.Body, &now))
		if i > 0 && (!bytes.HasPrefix(now.Messages, bytes.TrimSuffix(before.Messages, []byte("]"))) || !bytes.Equal(now.Tools, before.Tools)) {
			t.Errorf("request %d does not extend the last:\n%s\n%s", i, before.Messages, now.Messages)
		}
		before = now
	}
	w.contains("the last request", string(w.lastAsked().Body), "second rule", "Today is 2")
	w.lacks("the system prompt", w.lastAsked().System, "Today is", time.Now().Format(time.DateOnly))
	w.contains("the shell's folder", w.lastAsked().LastText(), w.dir+"/sub")
}

func TestInstructionsComeFromTheUserAndFromTheRootDown(t *testing.T) {
	w := newWorld(t, modeltest.Steps(
		calls(call("read", "path", "a/b/file"), call("read", "path", "linked/file")), calls(call("read", "path", "a/b/file", "limit", 1)), say("ok")))
	w.write(w.home+"/AGENTS.md", "\ufeffthe user's rule\r\n")
	w.write("AGENTS.md", "the root's rule\n"+strings.Repeat("filler\n", 6000))
	w.write("CLAUDE.md", "shadowed")
	w.write("a/claude.md", "the rule of a")
	w.write("a/b/AGENTS.md", "the rule of b")
	w.write("c/AGENTS.md", "never visited")
	w.write("../outside", "a secret")
	w.sh("mkdir linked && touch a/b/file linked/file && ln -s ../../outside linked/AGENTS.md")

	out, err := w.command("run", "Look").CombinedOutput()
	w.must(err)
	w.contains("the output", string(out), "AGENTS.md was cut")
	w.contains("the system prompt", w.asked()[0].System, "the user's rule", "the root's rule", "[Cut at 32 KiB")
	for words, want := range map[string]int{"the rule of a": 1, "the rule of b": 1, "shadowed": 0, "never visited": 0, "a secret": 0} {
		if got := strings.Count(string(w.lastAsked().Body), words); got != want {
			t.Errorf("%q was sent %d times, want %d", words, got, want)
		}
	}
}

func TestOpenTodosAreNudgedTwiceAtMost(t *testing.T) {
	w := newWorld(t, modeltest.Steps(calls(call("todo", "items", []string{"write the test"})), say("Done.")))
	w.run(0, "Work")
	if len(w.asked()) != 4 {
		t.Errorf("%d requests, want the call, the answer and two nudges", len(w.asked()))
	}
	w.contains("the nudge", w.lastAsked().LastText(), "write the test")
}

func TestARepeatingAgentIsWarnedAndThenStopped(t *testing.T) {
	for cycle := 1; cycle <= 2; cycle++ {
		t.Run(fmt.Sprint(cycle), func(t *testing.T) {
			w := newWorld(t, func(r modeltest.Request) modeltest.Reply { return bash(fmt.Sprint("echo ", r.Step()%cycle)) })
			w.contains("the reason", w.run(1, "Work").Reason, "stuck in a loop")
			if len(w.asked()) != 6*cycle {
				t.Fatalf("%d requests", len(w.asked()))
			}
			w.contains("the warning", w.asked()[3*cycle].LastText(), "You have repeated")
		})
	}
}

func TestHalfACallIsNeverRun(t *testing.T) {
	half := modeltest.Reply{Calls: []modeltest.Call{{Name: "bash", Arguments: `{"command": "touch ran`}}, Stop: model.StopLength}
	w := newWorld(t, modeltest.Steps(half, calls(call("teleport")), modeltest.Reply{Text: "It is ", Stop: model.StopLength}, say("done.")))
	if r := w.run(0, "Work"); r.Answer != "It is done." || w.sh("ls") != "README" {
		t.Errorf("answer %q, files %s", r.Answer, w.sh("ls"))
	}
	w.contains("the result of half a call", w.asked()[1].LastText(), "cut off")
	w.contains("the result of an unknown tool", w.asked()[2].LastText(), "use one of read")
}

func TestARefusalIsNeverCompleted(t *testing.T) {
	w := newWorld(t, modeltest.Steps(modeltest.Reply{Text: "No.", Stop: model.StopRefusal}))
	w.contains("the reason", w.run(1, "Work").Reason, "refused")
}

func TestAReadDoesNotWaitForTheOneBeforeIt(t *testing.T) {
	w := newWorld(t, modeltest.Steps(calls(call("read", "path", "held"), call("read", "path", "README")), say("ok")))
	p := w.start("Work", "--ask", "Read(held)", "--on-ask", "wait")
	p.await("tool.finished")
	w.must(p.Process.Signal(os.Interrupt))
	if done := payloads[session.ToolFinished](w, p.expect(130).events)[0]; done.Summary != "README" {
		t.Errorf("the first to finish was %+v", done)
	}
}

func TestReadsAreNeverMovedAcrossAWrite(t *testing.T) {
	read := call("read", "path", "README")
	w := newWorld(t, modeltest.Steps(calls(read, read, call("write", "path", "README", "content", "changed"), read, read), say("ok")))
	w.run(0, "Work")
	for i, result := range w.lastAsked().Results() {
		w.contains(fmt.Sprint("result ", i), result.Text, []string{"a project", "a project", "README", "changed", "changed"}[i])
	}
}

func TestAFileThatChangedBetweenProcessesIsNotOverwritten(t *testing.T) {
	w := newWorld(t, modeltest.Steps(calls(call("read", "path", "README")), say("read"), calls(call("write", "path", "README", "content", "x")), say("ok")))
	w.run(0, "Read")
	w.write("README", "the person's edit")
	w.run(0, "--continue", "Write")
	if w.read("README") != "the person's edit" {
		t.Error("the person's edit is lost")
	}
}

func TestALongConversationIsCompactedAndKeepsItsOrders(t *testing.T) {
	const steps, maxRequest = 30, 30_000
	for name, window := range map[string]string{"when the provider complains": "", "before a known window is full": "context_window: 7000"} {
		t.Run(name, func(t *testing.T) {
			step, complaints := 0, 0
			w := newWorld(t, func(r modeltest.Request) modeltest.Reply {
				if len(r.Body) > maxRequest {
					complaints++
					return modeltest.Reply{Fault: modeltest.TooLong}
				}
				if isSummary(r) {
					return say("notes")
				}
				switch step++; {
				case step == 1:
					return calls(call("todo", "items", []string{"the open to-do"}))
				case step == 10:
					return bash("seq 100000")
				case step < steps:
					return bash(fmt.Sprintf("echo step %d >> log; seq %d 500", step, step))
				}
				return say("ok")
			})
			w.settings(window)
			r := w.run(0, "The first order", "--verify", "test -f log")
			if len(payloads[builtin.Compacted](w, r.events))+len(payloads[builtin.Pruned](w, r.events)) < 2 || (complaints == 0) != (window != "") {
				t.Errorf("%d compactions, %d complaints", len(payloads[builtin.Compacted](w, r.events)), complaints)
			}
			w.contains("the request after the last step", string(w.asked()[len(w.asked())-3].Body), "The first order", "test -f log", "the open to-do", "step 29")
		})
	}
}

func TestAPromptThatCanNeverFitFailsAtOnce(t *testing.T) {
	w := newWorld(t, modeltest.Steps(modeltest.Reply{Fault: modeltest.TooLong}))
	w.contains("the hint", w.run(1, "Work").Hint, "larger window")
	if len(w.asked()) != 1 {
		t.Errorf("%d requests", len(w.asked()))
	}
}

func TestEveryAttemptHasAReceipt(t *testing.T) {
	w := newWorld(t, modeltest.Sequence(
		modeltest.Reply{Status: 429, RetryAfter: "0"}, modeltest.Reply{Text: "half an", Fault: modeltest.Cut},
		modeltest.Reply{Text: "whole", Usage: model.Usage{InputTokens: 900, OutputTokens: 100, CachedTokens: 300}}))
	r := w.run(0, "Work")
	got := payloads[session.ModelCalled](w, r.events)
	if len(got) != 3 || got[0].Error == "" || !got[1].Estimated || got[2].CachedTokens != 300 || *got[2].CostUSD != 0.001 || r.Answer != "whole" {
		t.Errorf("receipts %+v, answer %q", got, r.Answer)
	}
}
