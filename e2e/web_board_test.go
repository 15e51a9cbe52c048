//go:build e2e

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chromedp/chromedp/kb"

	"reeve/e2e/browser"
	"reeve/internal/platform/model/modeltest"
)

func column(step string) string { return fmt.Sprintf(`.column[data-step=%q]`, step) }

func TestWebMovesCardsByMouseKeyboardAndTouch(t *testing.T) {
	s := newSite(t, "permissions: {mode: full}", nil)
	for _, title := range []string{"Dragged", "Dropped " + markup, "Keyed", "Touched"} {
		s.reeve("task", "add", title, "--no-start", "--agent", "script:touch made", "--verify", "test -f made", "--label", markup)
	}
	s.reeve("task", "cancel", "t2")
	s.visit("/board")

	s.Drag(s.Locate("#task-t1 .title", ""), s.Locate(column("In Progress"), ""))
	s.See(column("Review")+" #task-t1", "1/1 passed")
	s.See("#task-t1", "1 file")

	s.expect("status of 409")
	s.Drag(s.Locate("#task-t2 .title", ""), s.Locate(column("Done"), ""))
	s.See("#toasts", "Not moved: t2 is cancelled.")
	s.See(column("Backlog")+" #task-t2", markup)
	s.Click("#toasts p", "")

	s.Press("jj")
	s.Until(`document.activeElement.id === "task-t4"`)
	s.Press(kb.ArrowUp + " " + kb.ArrowRight + kb.Escape)
	s.See("#announcer", "t3 stays in Backlog")
	s.Press(" lll")
	s.See("#announcer", "Done, column 4 of 4")
	s.Press(" ")
	s.See(column("Done")+" #task-t3", "Nothing is done in Done")
	s.Until(`document.activeElement.id === "task-t3"`)
	s.inspect()

	// A finger at the edge scrolls the board to its end.
	s.Resize(390, 800)
	from := s.Locate("#task-t4 .title", "")
	s.Carry(from, browser.Point{X: 366, Y: from.Y}, ".ghost", column("Done")+"[data-own-target]")
	s.See(column("Done")+" #task-t4", "Nothing is done in Done")
}

func TestWebAddsFindsAndActsOnManyTasks(t *testing.T) {
	s := newSite(t, "permissions: {mode: full}\nboard: {agent: 'script:touch made'}", nil)
	s.reeve("workspace", "add", ".")
	s.visit("/board")
	s.Press("a" + markup + kb.Enter)
	s.See(column("Review")+" #task-t1", markup)

	list := "- Pasted " + markup + "\n" + strings.Repeat("\n", 2)
	for i := range 20 {
		list += fmt.Sprintf("Chore %d\n", i)
	}
	s.Until(`((clipboardData) => (clipboardData.setData("text/plain", ` + browser.Quote(list) + `),
		!document.activeElement.dispatchEvent(new ClipboardEvent("paste", {clipboardData, bubbles: true, cancelable: true}))))(new DataTransfer())`)
	s.See("#preview li", "Pasted "+markup)
	s.inspect()
	if counted := s.reeve("task", "count"); !strings.HasSuffix(counted, "1 task") {
		t.Errorf("a preview added tasks: %s", counted)
	}
	s.Click("label", "Don't start yet")
	s.Click("button", "Add 21 tasks")
	s.See("#task-t3", "Chore 0")
	// A column that was drawn while the tasks came in may have been deepened already.
	s.visit("/board")
	s.See("[data-more]", "9 more")
	s.Until(`document.querySelector(".pile").scrollTop = 9999`)
	s.See("#task-t22", "Chore 19")

	s.Fill("[name=q]", "injected")
	s.Miss("#task-t3", "")
	s.Click("nav a", "List")
	s.See("#pages", "2 tasks")
	s.Click("[data-select-all]", "")
	s.Click("#bulk button", "Priority")
	s.Click("#bulk button", "urgent")
	s.See("#task-t2", "urgent")
	s.reeve("task", "cancel", "t2")
	s.expect("status of 409")
	s.Click("[data-select-all]", "")
	s.Click("#bulk button", "Retry")
	s.See("#refusals", "has not stopped")
	s.See("#selected", "1 task selected")
	s.See("#task-t2", "Not started")
	s.inspect()

	s.visit("/board/new")
	s.Fill("[name=title]", "Last "+markup)
	s.Fill("[name=after]", "t1, t99")
	s.expect("status of 404")
	s.Click("button", "Add for later")
	s.See(".problem", "t99")
	s.inspect()
	s.Fill("[name=after]", "t1, t2")
	s.Click("button", "Add for later")
	s.Until(`location.pathname === "/tasks/t23"`)
	s.visit("/board?view=graph")
	s.See("#node-t23 a", "Last "+markup)
	s.Until(`document.querySelectorAll(".link").length === 2 && document.querySelectorAll(".unmet").length === 1`)
	s.inspect()
}

func TestWebAnswersEverythingInTheInbox(t *testing.T) {
	command := modeltest.Call{Name: "bash", Arguments: `{"command": "touch asked # <b class=injected>"}`}
	s := newSite(t, "permissions: {mode: full}", modeltest.Steps(modeltest.Reply{Calls: []modeltest.Call{command}}, modeltest.Reply{Text: "Made it. " + markup}))
	mended := filepath.Join(t.TempDir(), "mended")
	s.reeve("task", "add", "Ask "+markup, "--ask", "Bash(touch:*)", "--verify", "test -f asked")
	s.reeve("task", "add", "Fail", "--agent", "script:touch failed", "--attempts", "1", "--verify", "echo '<b class=injected>' $((6*7)); test -f "+mended)
	s.visit("/")
	s.See("#asks", "touch asked # <b class=injected>")
	s.See("#failures .output", "<b class=injected> 42")
	s.inspect()

	s.Press("jy")
	s.See("#reviews #item-t1", "Made it. <img")
	s.Miss("#asks", "")
	s.See("#item-t1 .change > div", "asked")
	s.Click("#item-t1 button", "Land")
	s.Miss("#item-t1", "")

	must(t, os.WriteFile(mended, nil, 0o600))
	s.Click("#item-t2 button", "Retry")
	s.See("#reviews #item-t2", "verified")
	s.Press("je")
	s.See(".empty", "Nothing needs you")

	s.Resize(390, 800)
	s.reeve("task", "add", "Approve from a phone", "--agent", "script:touch approved", "--land")
	s.See("#reviews", "It has no checks. Land it?")
	s.inspect()
	s.Tap("#reviews .primary", "Approve")
	s.Miss("#reviews", "")
	s.visit("/board?view=list&state=landed")
	s.See("#pages", "2 tasks")
	if files := s.git("ls-tree", "--name-only", "main"); !strings.Contains(files, "approved\nasked") {
		t.Errorf("main has %q", files)
	}
}

func TestWebLandsOnlyTheWorkThatTheBoardShowed(t *testing.T) {
	s := newSite(t, "permissions: {mode: full}", nil)
	s.reeve("task", "add", "Grows", "--agent", "script:echo more >>grows", "--verify", "test -f grows")
	s.reeve("task", "add", "Stays", "--agent", "script:touch stays")
	s.visit("/board")
	s.See(column("Review")+" #task-t1", "+1")
	s.See(column("Review")+" #task-t2", "done")
	s.Click(column("Review")+" [data-select-all]", "")
	s.Click("#bulk button", "Land")
	s.See("dialog[open]", "Land 2 tasks")
	s.reeve("task", "message", "t1", "Again")
	s.Until(`/verified.*\+2/s.test(document.querySelector("#task-t1").textContent)`)
	s.expect("status of 409")
	s.Click("dialog[open] button", "Land 2 tasks")
	s.See("#refusals", "The work of t1 has changed")
	s.See("#task-t2", "landed")
}

func TestWebSettlesWhatAWorkflowOrALandingWaitsFor(t *testing.T) {
	s := newSite(t, "permissions: {mode: full}", nil)
	for name, steps := range map[string]string{
		"signed": "[{name: Work, signal: true, on_enter: [start_agent], on_turn_complete: [{approval: Really}, {move: next}]}, {name: Over}]",
		"stuck":  "[{name: Draft, proof: none, on_enter: [start_agent]}, {name: Finish, on_enter: [start_agent]}]",
	} {
		file := filepath.Join(t.TempDir(), name+".yaml")
		must(t, os.WriteFile(file, []byte("steps: "+steps), 0o600))
		s.reeve("workflow", "import", file)
	}
	s.reeve("task", "add", "Signed", "--workflow", "signed", "--agent", "script:touch a", "--verify", "true")
	s.visit("/")
	// Finishing a step leaves out none of its actions.
	s.Click("#item-t1 button", "Finish the step")
	s.See("#reviews", "Really")
	s.Click("#reviews button", "Turn down")
	s.Click("dialog[open] button", "Turn down")
	s.See(".empty", "Nothing needs you")

	s.reeve("task", "add", "Stuck", "--workflow", "stuck", "--agent", "script:touch b", "--verify", "true")
	s.Click("#item-t2 button", "Move on")
	s.See("#item-t2", "verified")

	mine := filepath.Join(s.git("rev-parse", "--show-toplevel"), "b")
	must(t, os.WriteFile(mine, []byte("mine"), 0o600))
	s.Click("#item-t2 button", "Land")
	s.See("#asks", "Bring main up to it?")
	s.inspect()
	must(t, os.Remove(mine))
	s.Click("#asks button", "Bring it up")
	s.Miss("#asks", "")
	s.visit("/board?view=list&state=landed")
	s.See("#task-t2", "landed")
	s.Miss("#task-t2", "reeve/landed")
	s.git("cat-file", "-e", "main:b")
}
