package app_test

import (
	"fmt"
	"strings"
	"testing"

	"reeve/internal/op"
	"reeve/internal/platform/model/modeltest"
)

func plan(words string) modeltest.Reply { return calls(call("plan", "plan", words)) }

func TestAPlanIsSentBackEditedAndCarriedOutUnderTheChecks(t *testing.T) {
	write := calls(call("write", "path", "made", "content", "x"))
	w := newWorld(t, modeltest.Steps(write, plan("# First"), plan("# Second"), write, say("Done.")))
	w.write(w.home+"/config.yaml", w.read(w.home+"/config.yaml")+"verify: [test -f made]")
	r := w.run(4, "Work", "--mode", "plan", "--on-ask", "stop")
	w.contains("the list", w.sh("reeve ask list; test ! -e made"), "# First", "in full mode")
	w.sh("reeve ask answer " + r.Asks[0].ID + " deny --text 'Smaller, please'")
	r = w.run(4, "--continue")
	w.contains("the refusal", w.lastAsked().LastText(), "Smaller, please")
	w.sh("reeve ask answer " + r.Asks[0].ID + " allow --plan 'My own plan'")
	r = w.run(0, "--continue")
	w.contains("the note", w.asked()[3].LastText(), "approved this plan", "My own plan", "test -f made")
	if r.Outcome != "verified" || r.Usage.Calls != 5 {
		t.Errorf("%s, after %d calls", r.Outcome, r.Usage.Calls)
	}
	w.sh(fmt.Sprint("reeve session rewind ", r.Session, " --confirm --turn ", query[op.Session](w, "session", "show", r.Session).Turns))
	w.contains("the recap", w.sh("reeve session recap "+r.Session), "  Work\n")
	w.run(0, "--continue", "Try again")
	w.contains("after a rewind", string(w.lastAsked().Body), "My own plan")
}

func TestAPlanThatIsRefusedOrUnseenIsNotCarriedOut(t *testing.T) {
	w := newWorld(t, modeltest.Steps(plan("# Plan"), calls(call("write", "path", "made", "content", "x")), say("Here it is.")))
	w.run(0, "Work", "--mode", "plan")
	w.contains("the result", w.asked()[1].LastText(), "Nobody is there")
	p := w.start("Work", "--mode", "plan", "--on-ask", "wait")
	p.await("ask.opened")
	w.sh("reeve ask answer $(reeve ask list --json | grep -o '\"id\": *\"[^\"]*' | cut -d'\"' -f4) deny")
	if r := p.expect(130); r.Reason != "the plan was refused" || w.read("made") != "" {
		t.Error(r.Reason)
	}
}

func TestTheAgentAsksAQuestionAndGetsTheAnswerAsItsResult(t *testing.T) {
	questions := []map[string]any{{"question": "Which?", "options": []string{"red", "blue"}}}
	w := newWorld(t, modeltest.Steps(calls(call("ask_user", "questions", questions)), say("Done.")))
	w.sh("reeve ask answer " + w.run(4, "Work", "--on-ask", "stop").Asks[0].ID + " 2")
	w.run(0, "--continue")
	w.contains("the result", w.lastAsked().LastText(), "The person answers:\nblue")
	w.run(0, "Work")
	w.contains("with nobody there", w.lastAsked().LastText(), "no answer")
}

func TestAPersonCompactsWithAFocusAndSeesWhatIsLeft(t *testing.T) {
	broken := true
	w := newWorld(t, func(r modeltest.Request) modeltest.Reply {
		switch {
		case isSummary(r) && broken:
			broken = false
			return modeltest.Reply{Status: 401}
		case isSummary(r):
			return say("What was learnt.")
		case r.Step() == 0 && !strings.Contains(r.LastText(), "left out"):
			return calls(call("write", "path", "made", "content", "x"), call("bash", "command", "seq 2000; false"))
		case r.Step() < 3:
			return chatter(r.Step())
		}
		return say("All done.")
	})
	id := w.run(0, "The order", "--verify", "test -f made").Session
	w.contains("the context", w.sh("reeve session context "+id), "results of bash", "descriptions of tools (always kept)")
	w.contains("a failure", w.sh("reeve session compact "+id), "Nothing was compacted")
	w.contains("the report", w.sh("reeve session compact "+id+" 'the parser'"), "Compacted the conversation")
	w.contains("the summariser's request", w.lastAsked().LastText(), "the parser", "seq 2000")
	w.lacks("the context", w.sh("reeve session context "+id), "results of bash")
	w.contains("the recap", w.sh("reeve session recap "+id), "verified", "4 calls, of which 1 failed", "The order", "  made", "What was learnt.", "All done.")
}
