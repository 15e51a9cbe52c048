package app_test

import (
	"strings"
	"testing"

	"reeve/internal/agent/ask"
	"reeve/internal/op"
	"reeve/internal/platform/model/modeltest"
	"reeve/internal/surface/tui/termtest"
)

func TestATaskIsSentOffReviewedSentBackAndLandedFromTheApp(t *testing.T) {
	for _, where := range []string{"on the home", "through a server"} {
		t.Run(where, func(t *testing.T) {
			w := newWorld(t, byPrompt(map[string][]modeltest.Reply{
				"Add a greeting": {bash("echo hello > greeting"), say("Added.")}, "Too quiet": {bash("echo HELLO > greeting"), say("Louder.")},
			}))
			w.commit()
			if where == "through a server" {
				w = w.serve().remote()
			}
			s := w.sit()
			s.press("/verify test -s greeting", enter, "/task Add a greeting", enter)
			s.see("t1 goes on in the background", "t1 verified", "1 to land")
			s.press(ctrlT)
			s.see("Ready to land 1", "✓ verified", "+1 -0")
			s.press(enter)
			s.see("[Evidence]", "test -s greeting", "after: passed")
			s.press(tab)
			s.see("@@ -0,0 +1,1 @@", "1 +hello")
			s.press(down, "cToo quiet", enter)
			s.see("┃ Too quiet")
			s.see("r ask for changes")
			s.press("r", "Louder, please", enter)
			s.see("1 +HELLO", "l land")
			s.press("l")
			s.see("Land t1 on", "its checks have passed")
			s.press(enter)
			s.see("✓ landed")
			if w.read("greeting") != "HELLO\n" {
				t.Errorf("what has landed is %q", w.read("greeting"))
			}
			s.press("o")
			s.see("── t1", "Louder.", idlePrompt)
		})
	}
}

func TestTheAppLandsOnlyTheWorkThatItShowed(t *testing.T) {
	w := newWorld(t, byPrompt(map[string][]modeltest.Reply{"Add": {bash("echo shown > file"), say("Done.")}, "Swap": {bash("echo unseen > file"), say("Done.")}}))
	w.commit()
	w.sh("reeve task add Add --verify 'test -s file'; reeve work")
	s := w.sit()
	s.press("/open t1", enter)
	s.see("l land")
	// Words that were meant for the agent land nothing.
	s.press("looks odd", enter, esc, tab, "l")
	s.see("+shown", "Land t1")
	w.sh("reeve task message t1 Swap; reeve work")
	s.see("The work has changed since you opened it")
	s.press(enter)
	s.see("has changed since you read it", "+shown")
	if task := query[op.TaskDetail](w, "task", "show", "t1"); task.Landing != nil || task.Due {
		t.Fatalf("it lands: %+v", task)
	}
	s.press("R")
	s.see("+unseen")
	s.see("l land")
	s.press("l", enter)
	s.see("✓ landed")
}

func TestTheInboxHasTheAsksOfAllTasksAndRingsForThem(t *testing.T) {
	w := newWorld(t, modeltest.Steps(bash("touch asked"), say("Done.")))
	w.commit()
	s := w.sit()
	s.press(ctrlT)
	s.see("The board is empty")
	for _, title := range []string{"First", "Second"} {
		query[any](w, "task", "add", title, "--mode", "ask", "--verify", "test -e asked")
	}
	s.see("To do 2")
	s.press("w", enter)
	if screen := s.see("Needs you 2", "Inbox 2"); screen.Bells == 0 {
		s.until(func(screen termtest.Screen) bool { return screen.Bells > 0 })
	}
	s.press(tab)
	s.see("[Inbox 2]", "t1 First", "t2 Second")
	s.press(enter)
	s.see("Allow bash?", "touch asked")
	// The s of this word would allow it for the whole session.
	s.press("yes")
	if screen := s.see("One letter picks"); strings.Contains(screen.Text, "▸ s ") {
		t.Errorf("a word has picked an answer:\n%s", screen.Text)
	}
	s.press("\x7fy", enter)
	s.see("[Inbox 1]", "News 1")
	s.press("g", enter)
	s.see("Allow bash?")
	w.sh("reeve ask answer " + query[[]ask.Ask](w, "ask", "list")[0].ID + " deny")
	if screen := s.see("answered elsewhere"); strings.Contains(screen.Text, "Allow bash?") {
		t.Errorf("the ask is still there:\n%s", screen.Text)
	}
}
