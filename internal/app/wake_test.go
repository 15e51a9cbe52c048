package app_test

import (
	"strings"
	"testing"

	"reeve/internal/platform/model/modeltest"
)

func TestAJobWakesTheAgentByALineAndByItsEnd(t *testing.T) {
	w := newWorld(t, modeltest.Steps(
		calls(call("bash", "command", "echo starting; cat ready; cat over; exit 3", "wake", "listening on [0-9]+")), say("Waiting."),
		calls(call("job", "id", 1, "action", "read", "wait", 0.01, "wake", "exit")), say("Waiting again."),
		say("Done."),
	))
	w.sh("mkfifo ready over")
	p := w.start("Work")
	p.await("turn.waiting")
	w.sh("echo listening on 80 > ready")
	p.await("turn.waiting")
	w.contains("the first news", w.asked()[2].LastText(), "still runs", "listening on 80")
	w.sh("echo bye > over")
	if r := p.expect(0); r.Answer != "Done." || len(w.asked()) != 5 {
		t.Errorf("%q after %d requests", r.Answer, len(w.asked()))
	}
	w.contains("the second", w.lastAsked().LastText(), "bye", "exit 3")
}

func TestAJobThatIsNotWatchedHoldsNothingUp(t *testing.T) {
	w := newWorld(t, modeltest.Steps(calls(call("bash", "command", "cat", "background", true)), say("Done.")))
	if w.run(0, "Work"); len(w.asked()) != 2 {
		t.Errorf("%d requests", len(w.asked()))
	}
}

func TestAReminderOutlivesACrashAndAMessageEndsTheSleep(t *testing.T) {
	w := newWorld(t, modeltest.Steps(
		calls(call("remind", "seconds", 3600, "text", "later"), call("remind", "seconds", 0.001, "text", "look at CI")), say("Asleep."), say("Still asleep."),
	))
	p := w.start("Work")
	p.await("turn.waiting")
	w.must(p.Process.Kill())
	p.wait()
	p = w.start("--session", p.Session)
	p.await("turn.waiting")
	w.sh("reeve message send " + p.Session + " 'Any news?'")
	p.await("turn.waiting")
	w.contains("the conversation", string(w.lastAsked().Body), "reminded now: look at CI", "Any news?")
	w.lacks("the conversation", string(w.lastAsked().Body), "reminded now: later")
	w.sh("reeve session cancel " + p.Session)
	p.expect(130)
	w.run(0, "--session", p.Session, "Enough")
}

func TestACommandCanHaveATerminal(t *testing.T) {
	w := confinedWorld(t, func(r modeltest.Request) modeltest.Reply {
		switch last := r.LastText(); {
		case r.Step() == 0:
			return calls(call("bash", "command", "test -t 0 && test -t 1 && stty size", "tty", true), call("bash", "tty", true, "wake", `Name\? $`,
				"command", `trap 'echo broken off; exit' INT; read -p 'Name? ' name </dev/tty; echo "hello $name"; read more`))
		case strings.Contains(last, `printed: "Name? "`):
			return calls(call("job", "id", 1, "action", "write", "input", "Ada", "wake", "hello"))
		case strings.Contains(last, `printed: "hello Ada"`):
			return calls(call("job", "id", 1, "action", "write", "input", "\x03", "wait", 600))
		}
		return say("Waiting.")
	})
	w.run(0, "Work")
	w.contains("the first result", w.asked()[1].LastText(), "50 200")
	w.contains("the last", w.lastAsked().LastText(), "broken off")
}
