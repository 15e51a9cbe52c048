//go:build e2e

package e2e

import (
	"encoding/json"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"reeve/e2e/browser"
	"reeve/internal/platform/model"
	"reeve/internal/platform/model/modeltest"
)

// startSession starts one from its form.
func (s *site) startSession(agent, message string) {
	s.reeve("workspace", "add", ".")
	s.visit("/sessions/new")
	if agent != "" {
		s.Fill("[name=agent]", agent)
	}
	s.say(message)
	s.See(".chat-user", message)
}

// say sends a message with the keyboard.
func (s *site) say(message string) {
	s.Fill("#chat-text", message)
	s.enter()
}

// enter presses Enter as a keyboard does. Press types its character even if the page has taken the key.
func (s *site) enter() {
	_, err := chromedp.Call(s.Context, input.DispatchKeyEvent, input.DispatchKeyEventParams{Type: input.DispatchKeyEventTypeKeyDown, Key: "Enter", Text: "\r"})
	must(s.t, err)
}

// once fails unless the log has some words exactly once.
func (s *site) once(words string) {
	s.t.Helper()
	if n := strings.Count(browser.Eval[string](s.Tab, `document.querySelector("#chat-column").innerText`), words); n != 1 {
		s.t.Errorf("%q is shown %d times", words, n)
	}
}

const atEnd = `((e) => e.scrollHeight - e.scrollTop - e.clientHeight < 2)(document.querySelector("#chat-scroll"))`

func TestWebStreamsAnAnswerAsMarkdownAndFollowsItOnlyFromTheEnd(t *testing.T) {
	s := newSite(t, "", nil)
	s.commit("agent.sh", `wait_for() { until [ -e "$1" ]; do sleep 0.05; done; }
paragraphs() { for i in $(seq 60); do printf '%s %s has a few more words in it.\n\n' "$1" "$i"; done; }
printf '# Plan\n\n**Bold** start\n\n'; paragraphs First
wait_for second; paragraphs Second
wait_for third; paragraphs Third
wait_for end; echo The end.`)
	s.startSession("script:sh agent.sh", "Write")
	s.See(".chat-answer strong", "Bold")
	s.Reload()
	s.See(".chat-answer h3", "Plan")
	s.commit("second", "")
	s.See(".chat-answer", "Second 59")
	s.Until(atEnd)

	s.Until(`(document.querySelector("#chat-scroll").scrollTop = 300)`)
	s.See("#chat-latest", "")
	s.commit("third", "")
	s.See(".chat-answer", "Third 59")
	s.once("Second 30 ")
	s.commit("end", "")
	s.See(".chat-entry", "The end.")
	s.once("First 30 ")
	s.Until(`Math.abs(document.querySelector("#chat-scroll").scrollTop - 300) < 2`)
	s.Click("#chat-latest", "")
	s.Until(atEnd)
}

// An answer that was fetched before the log's script ran would never be shown.
func TestWebGoesLiveOnlyOnceThePagesScriptsHaveRun(t *testing.T) {
	s := newSite(t, "", nil)
	_, err := chromedp.Call(s.Context, page.AddScriptToEvaluateOnNewDocument, page.AddScriptToEvaluateOnNewDocumentParams{Source: `
		const real = window.fetch.bind(window);
		window.fetch = (to, request) => {
			if (String(to).startsWith("/live")) window.wasReady ??= !!document.querySelector("#chat-scroll[data-own-ready]");
			return real(to, request);
		};`})
	must(t, err)
	s.startSession("script:true", "Go")
	s.Until("window.wasReady !== undefined")
	if !browser.Eval[bool](s.Tab, "window.wasReady") {
		t.Error("the stream was opened first")
	}
}

func TestWebHealsWhenTheServerIsKilledInMidAnswer(t *testing.T) {
	var tries atomic.Int32
	s := newSite(t, "", func(r modeltest.Request) modeltest.Reply {
		if tries.Add(1) == 1 {
			return modeltest.Reply{Text: "The **start** of a try that is lost.\n\nMore", Fault: modeltest.Stall}
		}
		return modeltest.Reply{Text: fmt.Sprintf("The **start** of answer %d.", r.Step()+1)}
	})
	s.expect("ERR_")
	s.startSession("", "Go")
	s.See(".chat-answer", "a try that is lost")
	s.kill()
	s.See("#connection", "lost")
	s.say("While it is down")
	s.See(".problem", "did not confirm")
	s.service = s.start(strings.TrimPrefix(s.url, "http://"))
	s.See(".chat-entry", "answer 1.")
	s.once("The start")
	s.once("has recovered")

	// The server takes the message, and its answer is lost.
	s.Until(`((real) => (window.fetch = async (to, request) => {
		const answer = await real(to, request);
		if (request?.method === "POST") throw new Error("lost");
		return answer;
	}))(window.fetch.bind(window))`)
	s.Click("#chat-send", "")
	s.See(".chat-entry", "answer 2.")
	s.Reload()
	s.Until(`document.querySelector("#chat-text").value === "While it is down"`)
	s.Click("#chat-send", "")
	s.Until(`document.querySelector("#chat-text").value === ""`)
	s.say("Last")
	s.See(".chat-user", "Last")
	s.once("While it is down")
}

func TestWebSteersQueuesAndAnswersATaskOnAPhone(t *testing.T) {
	command, _ := json.Marshal(map[string]string{"command": "printf %s '" + strings.ReplaceAll(markup, "'", "") + "' | tee made"})
	release := make(chan struct{})
	s := newSite(t, "permissions: {mode: ask}", func(r modeltest.Request) modeltest.Reply {
		if r.Step() == 0 {
			return modeltest.Reply{Thinking: markup, Calls: []modeltest.Call{{Name: "bash", Arguments: string(command)}}}
		}
		select {
		case <-release:
		case <-r.Context.Done():
		}
		return modeltest.Reply{Text: fmt.Sprint("Answer ", r.Step(), " ", markup)}
	})
	s.reeve("task", "add", "Make it")
	s.Resize(390, 844)
	s.visit("/tasks/t1")
	s.See(".chat-ask", "tee made")
	s.inspect()
	s.Click(".chat-ask button", "Allow once")
	s.See(".chat-line", "exit 0")
	for _, message := range []string{"One", "Two " + markup, "Three"} {
		s.Fill("#chat-text", message)
		s.Click("#chat-send", "")
		s.See("#chat-queue li", message)
	}
	s.Click("#chat-queue li:nth-child(3) button", "Move up")
	s.See("#chat-queue li:nth-child(2)", "Three")
	s.Click("#chat-queue li:nth-child(1) button", "Withdraw")
	s.Miss("#chat-queue li", "One")
	s.Click("#chat-queue li:nth-child(1) button", "Edit")
	s.Fill("[open] [data-queued] textarea", "Four")
	s.Click("[open] button", "Save")
	s.See("#chat-queue li:nth-child(1)", "Four")
	s.Choose("#delivery", "steer")
	s.Fill("#chat-text", "Go left")
	s.Click("#chat-send", "")
	s.See("#chat-queue .tag", "steer")
	close(release)
	s.See(".chat-user", "Two")
	s.Miss("#chat-standing", "Working")
	s.Until(`/Go left[^]*Four[^]*Two <img/.test(document.querySelector("#chat-column").innerText)`)
	s.Click(".chat-line summary", "tee made")
	s.See(".chat-detail .output:last-child", "<img src=x")
	s.inspect()
}

func TestWebComposesWithFilesCommandsAndADraft(t *testing.T) {
	s := newSite(t, "", func(r modeltest.Request) modeltest.Reply {
		for _, part := range r.Messages[len(r.Messages)-1].Parts {
			if part.Kind == model.ImagePart {
				return modeltest.Reply{Text: "I see a picture."}
			}
		}
		return modeltest.Reply{Text: "Still writing.\n\nMore", Fault: modeltest.Stall}
	})
	s.commit("docs/<b class=injected> guide.md", "")
	s.startSession("", "Hello")
	s.See(".chat-answer", "Still writing")
	s.Click("#chat-text", "")
	s.Press("See @guid")
	s.See("[role=option]", "guide.md")
	s.inspect()
	s.enter()
	s.Press(kb.Enter, kb.ModifierShift)
	browser.Eval[bool](s.Tab, `new Promise((done) => Object.assign(document.createElement("canvas"), {width: 40}).toBlob(done)).then((picture) => {
		const clipboardData = new DataTransfer();
		clipboardData.items.add(new File([picture], "<i class=injected>.png", {type: "image/png"}));
		return document.querySelector("#chat-text").dispatchEvent(new ClipboardEvent("paste", {clipboardData, bubbles: true}));
	})`)
	s.See("#chat-attached img", "")
	s.Reload()
	s.Until(`document.querySelector("#chat-attached img").naturalWidth === 40`)
	s.Until(`document.querySelector("#chat-text").value === 'See @"docs/<b class=injected> guide.md" \n'`)
	s.Choose("#delivery", "interrupt")
	s.Click("#chat-send", "")
	s.See(".chat-entry", "I see a picture.")
	s.Until(`document.querySelector(".chat-user img").naturalWidth === 40`)
	s.Miss("#chat-column", "Still writing")

	s.say("/mode plan")
	s.See("#chat-choose", "plan")
	s.Press("/")
	s.See("[role=option]", "/model")
	// Once it is open, the list keeps up with the keys however slow the server is.
	s.Until(`window.realFetch = window.fetch, window.fetch = (to, request) => String(to).includes("slash-commands") ? new Promise(() => {}) : realFetch(to, request)`)
	s.Press("mod" + kb.ArrowDown + kb.Tab)
	s.Until(`window.fetch = window.realFetch`)
	s.enter()
	s.Until(`document.activeElement.name === "model"`)
	s.inspect()
	s.Fill("[name=model]", "compat/other")
	s.Click("#choice-form button", "Save")
	s.See("#chat-choose", "compat/other")

	// The command stops a turn even if only the log has heard of it yet.
	s.Miss("#chat-stop, [aria-busy]", "")
	s.Until(`((real) => (window.fetch = (to, request) => {
		if (document.querySelector("#chat-text").value === "/stop") window.fetch = real;
		else if (request?.headers?.["Reeve-Refetch"] && !String(to).includes("/log")) return Promise.reject(new TypeError("held back"));
		return real(to, request);
	}))(window.fetch.bind(window))`)
	s.say("Again")
	s.See(".chat-answer", "Still writing")
	s.say("/stop")
	s.See("#chat-resume", "")
}

func TestWebFindsForksAndShelvesASessionAndScrollsBackWithNoJump(t *testing.T) {
	s := newSite(t, "", func(r modeltest.Request) modeltest.Reply {
		reply := modeltest.Reply{Text: fmt.Sprintf("Step %d of many, word%d.", r.Step(), r.Step())}
		if r.Step() < 45 {
			reply.Calls = []modeltest.Call{{Name: "glob", Arguments: fmt.Sprintf(`{"pattern": "p%d"}`, r.Step())}}
		}
		return reply
	})
	s.startSession("", markup)
	s.See(".chat-entry", "Step 45 ")
	s.once("Step 20 ")
	s.Reload()
	s.Until(atEnd)
	s.Miss(".chat-entry", "Step 20 ")
	top := browser.Eval[float64](s.Tab, `window.first = document.querySelector(".chat-entry"), document.querySelector("#chat-scroll").scrollTop = 0, first.getBoundingClientRect().top`)
	s.See(".chat-entry", "Step 20 ")
	s.Until(fmt.Sprintf(`Math.abs(first.getBoundingClientRect().top - %f) < 2`, top))

	s.visit("/sessions")
	s.Fill("[name=q]", "word11")
	s.Press(kb.Enter)
	s.See("mark", "word11")
	s.inspect()
	s.Click(".chat-row > a", "")
	s.See("[data-own-found]", "Step 11 ")
	s.Click("#chat-latest", "")
	s.See(".chat-entry", "Step 45 ")
	s.say("/fork")
	s.See(".chat-note", "Forked here")
	s.Press("e")
	s.Fill("[name=title]", "A copy")
	s.Press(kb.Enter)
	s.See("h1", "A copy")
	s.Until(`fetch(document.querySelector("a[download$='.md']").href).then((answer) => answer.text()).then((text) => window.exported = text), window.exported?.includes("Step 45")`)

	s.visit("/sessions")
	s.Click(".chat-row button", "More for A copy")
	s.Click(".menu button", "Archive")
	s.Miss(".chat-row", "A copy")
	s.Click(".switch a", "Archive")
	s.Click(".chat-row button", "More for A copy")
	s.Click(".menu button", "Restore")
	s.See(".empty", "Nothing is here")
}
