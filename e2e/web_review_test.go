//go:build e2e

package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/chromedp/chromedp/kb"

	"reeve/e2e/browser"
)

// greeter gets a word wrong, until it is told of that.
const greeter = `script:if grep -q misspelt; then echo 'echo "Hello, world"' >greet.sh; else echo 'echo "Hello, wrold"' >greet.sh; fi; echo Done`

func TestWebReviewCommentsOnALineSeesTheFixAndLands(t *testing.T) {
	s := newSite(t, "", nil)
	s.commit("greet.sh", "echo \"Hello, you\"\n")
	s.reeve("task", "add", "Greet "+markup, "--agent", greeter, "--verify", "sh greet.sh | grep -v you", "--label", "<b class=injected>")
	s.visit("/tasks/t1/changes")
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

	// The viewed mark lapses, and the page shows the fix without a reload.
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
