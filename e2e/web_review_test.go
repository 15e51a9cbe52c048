//go:build e2e

package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/chromedp/chromedp/kb"

	"reeve/e2e/browser"
	"reeve/internal/platform/model/modeltest"
)

// greeter scripts a model that dawdles until it is interrupted, and gets a word wrong until it is told of that.
func greeter(r modeltest.Request) modeltest.Reply {
	greet := func(whom string) modeltest.Reply {
		return modeltest.Reply{Calls: []modeltest.Call{{Name: "bash", Arguments: fmt.Sprintf(`{"command": "sed -i 's/, .*/, %s\"/' greet.sh"}`, whom)}}}
	}
	switch said := r.LastText(); {
	case strings.Contains(said, "misspelt"):
		return greet("world")
	case strings.Contains(said, "Go ahead"):
		return greet("wrold")
	case len(r.Results()) > 0:
		return modeltest.Reply{Text: "Done."}
	}
	return modeltest.Reply{Text: "I am **thinking** it over.\n\nStill.", Fault: modeltest.Stall}
}

func TestWebTakesATaskFromItsFormToItsLanding(t *testing.T) {
	s := newSite(t, "permissions: {ask: ['Bash(sed:*)']}", greeter)
	s.commit("greet.sh", "echo \"Hello, you\"\n")
	s.reeve("workspace", "add", ".")
	s.visit("/board")
	s.Press("c")
	s.Fill("main [name=title][autofocus]", "Greet "+markup)
	s.Fill("[name=verify]", "sh greet.sh | grep -v you")
	s.Click("button", "Add and start")
	s.See(".chat-answer strong", "thinking")
	s.Choose("[name=delivery]", "interrupt")
	s.say("Go ahead")
	s.See(".ask", "wrold")
	s.Click("button", "Allow once")
	s.Miss(".ask", "")

	s.Click(".tabs a", "Changes")
	s.See(".added .w", "wrold")
	s.See("button", "Land")

	s.Click(".added .at", "1")
	s.Fill("form[data-guest] textarea", "That is misspelt "+markup)
	s.inspect()
	s.Click("button", "Add comment")
	s.See(".added + .remark", "That is misspelt "+markup)
	s.Click("label", "Viewed")
	s.Miss(".diff", "")
	s.Reload()
	s.See("#viewed-count", "1 viewed")
	s.Press("r")
	s.inspect()
	s.Click("dialog button", "Send to the agent")

	s.Click(".standing a", "Answer")
	s.Click("button", "Allow once")
	s.Miss(".ask", "")
	s.Click(".tabs a", "Changes")

	// The viewed mark has lapsed.
	s.See(".added .w", "world")
	s.See(".remark", "its line has changed")
	s.Choose("[name=scope]", "review")
	s.See(".deleted .w", "wrold")
	s.Click("a", "Split")
	s.See(".couple .added", "world")
	s.inspect()

	s.Click(".tabs a", "Evidence")
	s.See(".card", "fixed")
	s.Click("summary", "After")
	s.See(".output", "Hello, world")
	s.inspect()
	s.Click("button", "Land")
	s.See("main", "main moved from")
	if got := s.git("show", "main:greet.sh"); got != `echo "Hello, world"` {
		t.Errorf("main has %q", got)
	}
	s.Click(".tabs a", "Timeline")
	s.See(".timeline", "asked for changes")
	s.Fill("#note-form textarea", markup)
	s.Press(kb.Enter, kb.ModifierCtrl)
	s.See(".timeline .card", markup)
	s.inspect()
}

func TestWebReviewsALongDiffByKeyboard(t *testing.T) {
	s := newSite(t, "", nil)
	name := `<b class=injected>:7`
	s.reeve("task", "add", "Count", "--agent", fmt.Sprintf(`script:seq 900 >a.txt; printf '%%s\n' '<i class=injected>' >'%s'`, name), "--verify", "true")
	s.visit("/tasks/t1/changes")
	s.See("button", "Land")
	s.See(".diff-file .name", name)
	if rows := browser.Eval[int](s.Tab, `document.querySelectorAll(".diff .at").length`); rows > 400 {
		t.Errorf("the page starts with %d lines", rows)
	}
	s.Press("n" + kb.Enter + "On the first" + kb.Escape + kb.Enter)
	s.Press(kb.Enter, kb.ModifierCtrl)
	s.See(".remark .prose", "On the first")
	s.Until(`(scrollTo(0, 1e6), document.querySelector("[data-line='900']"))`)
	s.Click("[data-line='900']", "")
	s.Press("On the last")
	s.Press(kb.Enter, kb.ModifierCtrl)
	s.See(".added + .remark .prose", "On the last")
	if notes := s.reeve("review", "list", "t1"); !strings.Contains(notes, name+":1") || !strings.Contains(notes, "a.txt:900") {
		t.Errorf("the notes are:\n%s", notes)
	}
	s.Resize(390, 800)
	s.inspect()
}

func TestWebEditsATaskAndItsPlan(t *testing.T) {
	s := newSite(t, "", nil)
	s.expect("status of 409")
	s.reeve("task", "add", "Plan", "--no-start", "--agent", "script:true")
	s.visit("/tasks/t1/documents")
	s.Press("e")
	s.Fill("dialog [name=title]", markup)
	s.inspect()
	s.Press(kb.Enter)
	s.See("h1", markup)
	s.Click("a", "Write a plan")
	s.Fill("[name=content]", "# First\n"+markup)
	s.Reload()
	s.Click("form button", "Save")
	s.See("article", markup)
	s.inspect()

	s.Click("main a", "Edit")
	s.Fill("[name=content]", "Mine")
	s.reeve("document", "write", "t1", "plan", "Theirs")
	s.Click("form button", "Save")
	s.See(".problem", "revision")
	s.Until(`document.querySelector("[name=content]").value === "Mine"`)
}

func TestWebTakesNoTypedWordForAVerdict(t *testing.T) {
	s := newSite(t, "", nil)
	s.reeve("task", "add", "Move", "--agent", "script:if grep -q again; then mv a.txt b.txt; else echo one >a.txt; fi", "--verify", "true")
	s.visit("/tasks/t1/changes")
	s.Click(".added .at", "1")
	s.Press("Is ")
	s.reeve("task", "message", "t1", "again")
	s.See(".diff-file .name", "b.txt")
	s.See("button", "Land")
	s.Press("that List")
	s.Until(`document.querySelector(".changes > form textarea").value === "Is that List"`)

	// This box goes with the work that it was about.
	s.Click("button", "Cancel")
	s.Click("[data-line='0']", "")
	s.Press(kb.Enter + "A draft")
	s.Press(kb.Enter, kb.ModifierCtrl)
	s.Click(".remark button", "Edit")
	s.Locate("dialog textarea", "")
	s.reeve("review", "delete", "t1", "1")
	s.Miss("dialog", "Edit the comment")
	s.Press("that List" + kb.Escape + "7")
	s.See(".timeline", "verified")
	if events := s.reeve("task", "events", "t1", "--json"); strings.Contains(events, "task.reviewed") || strings.Contains(events, "landing") {
		t.Errorf("typing gave a verdict:\n%s", events)
	}
}

func TestWebTakesNoClickForAnAskThatHasJustMoved(t *testing.T) {
	s := newSite(t, "permissions: {ask: ['Bash(touch:*)']}", modeltest.Steps(
		modeltest.Reply{Calls: []modeltest.Call{{Name: "bash", Arguments: `{"command": "touch made"}`}}}, modeltest.Reply{Text: "Done."}))
	s.reeve("task", "add", "One")
	s.reeve("task", "add", "Two")
	s.visit("/")
	s.Until(`document.querySelectorAll(".ask").length === 2`)
	// The second click comes as soon as the other ask has taken the place of the first.
	browser.Eval[bool](s.Tab, `addEventListener("patched", () => {
		const left = document.querySelectorAll(".ask [value=allow]");
		if (left.length === 1) window.taken ??= left[0].dispatchEvent(new MouseEvent("click", {bubbles: true, cancelable: true, detail: 1}));
	}) ?? true`)
	s.Click("button", "Allow once")
	s.Until(`window.taken === false`)
	s.Click("button", "Allow once")
	s.Miss(".ask", "")
}
