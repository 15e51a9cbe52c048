package app_test

import (
	"fmt"
	"os/exec"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"reeve/internal/agent/ask"
	"reeve/internal/agent/session"
	"reeve/internal/op"
	"reeve/internal/platform/model/modeltest"
	"reeve/internal/surface/tui/termtest"
)

func TestTheAppTakesATurnAndLeavesItInTheScrollback(t *testing.T) {
	var answer strings.Builder
	for i := range 40 {
		fmt.Fprintf(&answer, "- point **%d** of 日本語\n", i)
	}
	answer.WriteString("\n```go\nfunc main() {}\n```\n")
	todo := call("todo", "items", []map[string]string{{"content": "Greet the world", "status": "in_progress"}})
	done := call("todo", "items", []map[string]string{{"content": "Greet the world", "status": "completed"}})
	w := newWorld(t, modeltest.Steps(
		calls(todo, call("write", "path", "hello.txt", "content", "hello\n")), bash("seq 1 30; echo still going; cat gate"), calls(done),
		modeltest.Reply{Thinking: "Let me count.\nA private aside.", Text: answer.String()},
	))
	w.commit()
	w.sh("git checkout -qb feature; mkfifo gate")
	s := w.sit()
	s.see("builtin · compat/fake · full mode · no sandbox · feature · $0.00")
	s.press("Write a greeting", enter)
	s.see("+hello", "│ still going", "▸ Greet the world", "esc interrupts")
	w.sh(": > gate")
	screen := s.see("· completed", idlePrompt)

	w.contains("the scrollback", screen.Scrollback, "› Write a greeting", "● write hello.txt", "lines before", "✓ Greet the world", "∴ Let me count.", "• point 0 of 日本語")
	for i := range 40 {
		if n := strings.Count(screen.All(), fmt.Sprintf("• point %d of", i)); n != 1 {
			t.Fatalf("point %d is there %d times:\n%s", i, n, screen.All())
		}
	}
	if screen.Alternate || strings.Contains(screen.All(), "│ still going") || strings.Contains(screen.All(), "\n  15\n") {
		t.Errorf("what was live or folded is left:\n%s", screen.All())
	}
	w.contains("the output", s.Raw(), "\x1b[35mfunc", "\x1b[32m+hello")
	s.press(ctrlO)
	s.see("/ find", "point 39")
	s.press("g")
	s.see("  3\n")
	s.press("q")
	s.see(idlePrompt)
	s.quit()
	s.see("Come back with: reeve --resume")
}

func TestTheAppStreamsAnAnswerThatAnotherProcessIsGiven(t *testing.T) {
	for _, where := range []string{"a background process", "a server on the home", "a remote server"} {
		t.Run(where, func(t *testing.T) {
			w := newWorld(t, modeltest.Sequence(modeltest.Reply{Text: "The first paragraph.\n\nThe second,\nwhich never ends ", Fault: modeltest.Stall}, say("Afresh.")))
			switch where {
			case "a server on the home":
				w.serve()
			case "a remote server":
				w = w.serve().remote()
			}
			s := w.sit()
			s.press("Talk", enter)
			s.see("The first paragraph.", "which never", "Writing")
			s.press(esc)
			s.see("That answer was cut short", "Interrupted", idlePrompt)
			s.press("Again", enter)
			s.see("Afresh.", "· completed")
			s.quit()
		})
	}
}

func TestEscInterruptsACommandAndAQueuedMessageGoesNext(t *testing.T) {
	w := newWorld(t, byPrompt(map[string][]modeltest.Reply{"Wait": {bash("sleep 600 > lifeline")}, "second thoughts": {say("Heard the queued one.")}}))
	held, released := w.lifeline("lifeline")
	s := w.sit()
	s.press("Wait", enter)
	held()
	s.press("never mind", tab)
	s.see("after this turn: never mind")
	s.press(up)
	s.see("› never mind")
	s.seeNo("after this turn")
	s.press(ctrlU, "second thoughts", tab)
	s.see("after this turn: second thoughts")
	s.press(esc)
	released()
	s.see("Interrupted", "› second thoughts", "Heard the queued one.", "· completed")
	if body := string(w.lastAsked().Body); strings.Contains(body, "never mind") {
		t.Errorf("a message that was taken back reached the model: %s", body)
	}
	s.quit()
}

func TestEnterSteersAndTheQueueCanBeEdited(t *testing.T) {
	w := newWorld(t, byPrompt(map[string][]modeltest.Reply{"Work": {bash("cat gate")}}))
	w.sh("mkfifo gate")
	s := w.sit()
	s.press("Work", enter)
	s.see("○ bash cat gate")
	s.press("later", tab, "dropped", tab, "use tabs", enter)
	s.see("after this turn: later", "after this turn: dropped", "at the next step: use tabs")
	s.press("/queue", enter)
	s.see("Which message?")
	s.press(down, enter, up, enter)
	s.seeNo("dropped")
	s.press("/queue", enter)
	s.see("Which message?")
	s.press(enter, enter, " on", enter)
	s.see("after this turn: later on")
	w.sh(": > gate")
	s.seeTimes(2, "· completed")
	if asked := w.asked(); len(asked) != 3 || !strings.Contains(asked[1].LastText(), "use tabs") || asked[2].LastText() != "later on" {
		t.Errorf("%d requests, the last with %q", len(asked), w.lastAsked().LastText())
	}
	s.quit()
}

func TestAnAskIsAnsweredInPlaceAndNeverByKeysMeantForTheComposer(t *testing.T) {
	typing := make(chan struct{})
	w := newWorld(t, func(r modeltest.Request) modeltest.Reply {
		<-typing
		return modeltest.Steps(bash("touch refused # \x1b[2K\u202e"), calls(call("write", "path", "notes", "content", "a line\n")), bash("touch elsewhere"), say("All done."))(r)
	})
	s := w.sit("--mode", "ask")
	s.press("Work", enter, "I was t")
	s.see("› I was t")
	close(typing)
	s.see(`touch refused # \x1b[2K\u202e`, "Send or clear your message")
	s.until(func(screen termtest.Screen) bool { return screen.Bells > 0 })
	s.press("yping y", ctrlU)
	s.see(askReady)
	// Enter picks nothing by itself, and a word that begins with y is a word.
	s.press(enter, "yes")
	s.see("› yes")
	s.press(ctrlU)
	s.see(askReady)
	s.press("n use the makefile", enter)

	s.see("Allow write?", "+a line", "Always allow Edit(./notes) in this workspace", askReady)
	s.press("a", enter)
	s.see("touch elsewhere", askReady)
	query[any](w, "ask", "answer", query[[]ask.Ask](w, "ask", "list")[0].ID, "allow")
	screen := s.see("Allowed by the command line.", "All done.", idlePrompt)

	w.contains("the refusal", w.asked()[1].LastText(), "use the makefile")
	w.contains("the rules", w.sh("reeve policy list"), "Edit(./notes)")
	if files := w.sh("ls"); files != "README\nelsewhere\nnotes" || strings.Contains(screen.All(), "Allow bash?") {
		t.Errorf("files %q, screen:\n%s", files, screen.All())
	}
	s.quit()
}

func TestAnAskShowsItsCommandOnASmallTerminal(t *testing.T) {
	w := newWorld(t, modeltest.Steps(bash("touch one-long-name another-long-name a-third"), say("Done.")))
	s := w.sit("--mode", "ask")
	w.must(s.Resize(40, 12))
	s.press("Work", enter)
	s.until(func(screen termtest.Screen) bool {
		return regexp.MustCompile(`(?s)Allow bash\?.*touch one-long-name.*Allow once`).MatchString(screen.Text)
	})
	s.press("n", enter)
	s.see("completed")
	s.quit()
}

func TestTheAppPutsQuestionsAndAPlan(t *testing.T) {
	questions := []map[string]any{{"question": "Which database?", "options": []string{"SQLite", "PostgreSQL"}}, {"question": "How big?", "options": []string{"Large", "Huge"}}}
	w := newWorld(t, modeltest.Steps(calls(call("ask_user", "questions", questions)), plan("1. Touch **it**"), bash("touch it"), say("Carried out.")))
	s := w.sit()
	s.press("/plan Store things", enter)
	s.see("plan mode", "Which database?", askReady)
	s.press("2", enter, "o keep it small", enter)
	s.see("Carry out this plan?", "1. Touch it", askReady)
	s.press("y", enter)
	s.see("Carried out.", "full mode", "· completed")
	w.contains("the answers", w.asked()[1].LastText(), "PostgreSQL", "keep it small")
	w.sh("test -e it")
	s.quit()
}

func TestRewindTakesBackFilesAndOffersTheMessageAgain(t *testing.T) {
	write := func(name string) []modeltest.Reply {
		return []modeltest.Reply{calls(call("write", "path", name, "content", name+" text\n")), say("Wrote " + name + ".")}
	}
	w := newWorld(t, byPrompt(map[string][]modeltest.Reply{"First": write("one"), "Second": write("two")}))
	s := w.sit()
	s.press("First", enter)
	s.see("· completed")
	s.press("Second", enter)
	s.seeTimes(2, "· completed")
	s.press("/diff", enter)
	s.see("Changes since", "+one text", "+two text")
	s.press("q", "/rewind", enter)
	s.see("2. Second")
	s.press(enter)
	s.see("Go back to before turn 2?", "-two text")
	s.press(enter)
	s.see("Rewound to before turn 2")
	s.seeTimes(2, "› Second")
	if files := w.sh("ls"); files != "README\none" {
		t.Errorf("after the rewind: %q", files)
	}
	s.press(ctrlU, "Third", enter)
	s.see("Noted.")
	if body := string(w.lastAsked().Body); strings.Contains(body, "Second") || !strings.Contains(body, "First") {
		t.Errorf("the model was given: %s", body)
	}
	s.seeTimes(3, "· completed")
	s.quit()

	again := w.sit("--continue")
	if screen := again.see("› First", "Wrote one.", "› Third"); strings.Contains(screen.All(), "Wrote two.") {
		t.Errorf("a rewound turn is shown:\n%s", screen.All())
	}
	again.quit()
}

func TestTheAppFollowsTheTerminalsSize(t *testing.T) {
	w := newWorld(t, byPrompt(map[string][]modeltest.Reply{"漢字": {say(strings.Repeat("wide 漢字 words ", 6) + "end")}}))
	s := w.sit()
	hasRule := func(columns int) func(termtest.Screen) bool {
		return func(screen termtest.Screen) bool {
			return strings.Contains("\n"+screen.Text, "\n"+strings.Repeat("─", columns)+"\n")
		}
	}
	s.press("漢字 and thirty more columns of it")
	s.until(func(screen termtest.Screen) bool { return screen.X == 2+4+30 })
	w.must(s.Resize(24, 12))
	s.until(hasRule(24))
	s.see("› 漢字 and thirty more\n  columns of it\n")
	s.press(enter)
	s.see("wide 漢字 words wide\n漢字 words wide 漢字\n", "completed")
	w.must(s.Resize(200, 50))
	s.until(hasRule(200))
	s.press(ctrlT)
	s.see("The board is empty.", "esc back")
	w.must(s.Resize(30, 8))
	s.until(hasRule(30))
	s.press("q")
	s.until(func(screen termtest.Screen) bool { return !screen.Alternate })
	s.quit()
}

func TestNoTextFromOutsideCanActOnTheTerminal(t *testing.T) {
	const evil = "\x1b]0;owned\a\x1b]52;c;b3duZWQ=\a\x1b[3;77H\x1b[2J\u009b6;66H\x1bP+q\x1b\\\x1b]8;;http://owned\a\x1b[?1049h\x9d0;owned\x9c &#27;[9;99H"
	valid := strings.ToValidUTF8(evil, "")
	w := newWorld(t, byPrompt(map[string][]modeltest.Reply{"Work": {
		calls(call("write", "path", "a"+"\x1b[3;77Hb", "content", valid+"\n"), call("todo", "items", []map[string]string{{"content": "do " + valid, "status": "completed"}})),
		bash("cat evil; echo; echo waiting; cat gate; exit 1"),
		{Thinking: valid, Text: "Before " + valid + "\n\n```sh" + valid + "\n" + valid + "\n```\n[x](" + valid + ")\n\n|a|\n|-|\n|" + valid + "|\n\nafter"},
	}}))
	w.write("evil", evil)
	w.commit()
	w.sh("mkfifo gate")
	query[any](w, "task", "add", "Title "+valid, "--description", valid, "--no-start")
	s := w.sit()
	s.press("Work", pasted(" \x1b]0;owned\a"), enter)
	s.see("│ waiting")
	w.sh(": > gate")
	s.see("after", "· completed")
	s.press("!cat evil", enter)
	s.see("· exit 0")
	s.press(ctrlO)
	s.see("/ find", "after")
	s.press("q/diff", enter)
	s.see("Changes since", `\x1b]0;owned`)
	s.press("q", ctrlT)
	s.see("Title")
	s.press(enter)
	s.see("[Evidence]", "kanban")
	s.press(ctrlC)
	s.see(idlePrompt)
	s.quit()

	for _, sequence := range []string{"\x1b]0;owned", "\x1b]52", "\x1b[3;77H", "\x1b[9;99H", "\u009b", "\x9d0;", "\x1bP+q", "\x1b]8;;http"} {
		if strings.Contains(s.Raw(), sequence) {
			t.Errorf("%q reached the terminal", sequence)
		}
	}
	w.contains("the conversation, which nothing has erased", s.Screen().All(), "› Work")
}

func TestWithNoColorNothingIsStyled(t *testing.T) {
	w := newWorld(t, modeltest.Steps(say("# Title\nUse **this** and `that`.\n```go\nfunc f() {}\n```")))
	w.env = append(w.env, "NO_COLOR=1")
	s := w.sit()
	s.press("Go", enter)
	s.see("# Title", "Use **this** and `that`.", "· completed")
	s.press(ctrlT)
	s.see("[Board]")
	s.press("q")
	s.quit()
	if styled := regexp.MustCompile(`\x1b\[[0-9;]*[1-9][0-9;]*m`).FindString(s.Raw()); styled != "" {
		t.Errorf("the output has %q", styled)
	}
}

func TestQuittingOffersToLeaveTheWorkRunning(t *testing.T) {
	w := newWorld(t, modeltest.Steps(bash("echo once >> ran; cat gate"), say("Finished alone.")))
	w.sh("mkfifo gate")
	s := w.sit()
	s.press("Work", enter)
	s.see("○ bash")
	s.press(ctrlD)
	s.see("Work is under way")
	s.press(enter)
	s.exit(0)
	s.see("The work goes on.")

	again := w.sit("--continue")
	again.see("○ bash", "esc interrupts")
	w.sh(": > gate")
	again.see("Finished alone.", "· completed")
	if w.read("ran") != "once\n" {
		t.Errorf("the command ran: %q", w.read("ran"))
	}
	again.quit()
}

func TestQuittingCanStopTheWorkAndKeepsWhatWasQueued(t *testing.T) {
	w := newWorld(t, modeltest.Steps(bash("sleep 600 > lifeline")))
	held, released := w.lifeline("lifeline")
	s := w.sit()
	s.press("Work", enter)
	held()
	s.press("and then this", tab)
	s.see("after this turn")
	s.press(ctrlD)
	s.see("Work is under way")
	s.press(down, enter)
	s.exit(0)
	released()
	s.see("Not sent:\nand then this", "The work is stopped.")
	w.awaitWorkers()
	if got := query[[]op.Session](w, "session", "list")[0]; got.Outcome != session.Aborted || len(w.asked()) != 1 {
		t.Errorf("%d requests, and %+v", len(w.asked()), got)
	}
}

func TestWorkWhoseProcessDiesIsSaidToHaveStoppedAndCanGoOn(t *testing.T) {
	w := newWorld(t, modeltest.Steps(bash("sleep 600 > lifeline"), say("Recovered.")))
	held, released := w.lifeline("lifeline")
	s := w.sit()
	s.press("Work", enter)
	held()
	var worker int
	_, err := fmt.Sscan(w.sh(fmt.Sprint("ps -A -o pid= -o ppid= | awk '$2 == ", s.Cmd.Process.Pid, "'")), &worker)
	w.must(err)
	w.must(syscall.Kill(worker, syscall.SIGKILL))
	released()
	s.see("has died", "/continue goes on with it", idlePrompt)
	s.press("/continue", enter)
	s.see("Recovered.", "· completed")
	s.quit()
}

func TestTheTerminalIsRestoredAfterAPanic(t *testing.T) {
	w := newWorld(t, nil)
	cmd := exec.Command("sh", "-c", "stty -g; crashing-app; echo code $?; stty -g; read -r _")
	cmd.Env = w.env
	s := w.sitAt(cmd)
	s.see("ask mode")
	s.press("Work", enter)
	screen := s.until(func(screen termtest.Screen) bool {
		_, after, _ := strings.Cut(screen.All(), "code 1\n")
		return strings.Contains(after, ":")
	})
	w.contains("the screen", screen.All(), "the node has a fault", "the terminal app has crashed")
	modes := regexp.MustCompile(`(?m)^(gfmt1:|[0-9a-f]+:)\S+`)
	s.until(func(termtest.Screen) bool {
		found := modes.FindAllString(s.Raw(), -1)
		return len(found) == 2 && found[0] == found[1]
	})
	raw := s.Raw()
	for _, mode := range []string{"2004", "1004"} {
		if strings.LastIndex(raw, "\x1b[?"+mode+"h") > strings.LastIndex(raw, "\x1b[?"+mode+"l") {
			t.Errorf("mode %s is left on", mode)
		}
	}
}

func TestWithNoTerminalThereIsNoApp(t *testing.T) {
	w := newWorld(t, nil)
	w.contains("the help", w.sh("reeve"), "opens the terminal app", "--resume ID", "session")
	w.contains("the refusal", w.sh("reeve --continue 2>&1 || echo exit $?"), "needs a terminal", "exit 2")
	for mistake, args := range map[string][]string{"was not found": {"--resume", "nothing"}, "no session has worked": {"--continue"}, "mode": {"--mode", "reckless"}} {
		s := w.sitAt(w.command(args...))
		s.exit(2)
		s.see("reeve: ", mistake)
	}
}
