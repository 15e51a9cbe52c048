package app_test

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/creack/pty"

	"reeve/internal/agent/ask"
	"reeve/internal/op"
	"reeve/internal/platform/model/modeltest"
	"reeve/internal/work/board"
	"reeve/internal/work/review"
)

func (w *world) note(args ...string) {
	w.Helper()
	query[review.Note](w, append([]string{"review"}, args...)...)
}

// notes checks all of a task's, each given as "number state place".
func (w *world) notes(id, want string) []review.Note {
	w.Helper()
	all := query[[]review.Note](w, "review", "list", id, "--all")
	var got []string
	for _, n := range all {
		got = append(got, fmt.Sprint(n.Number, " ", n.State, " ", n.Place, map[bool]string{true: " outdated"}[n.Outdated]))
	}
	if strings.Join(got, ", ") != want {
		w.Errorf("the notes are %q, want %q", got, want)
	}
	return all
}

func (w *world) refuses(want string, args ...string) {
	w.Helper()
	out, err := w.command(args...).CombinedOutput()
	if err == nil || !strings.Contains(string(out), want) {
		w.Errorf("%v: %v: %s, want %q", args, err, out, want)
	}
}

func TestCommentsGoAsOneMessageAndFollowTheirLines(t *testing.T) {
	w, model := puppetWorld(t)
	w.write("f", "first\nsecond\nthird\n")
	w.commit()
	id := w.addTask("Change f", "--verify", "true")
	turn := func(command string) modeltest.Request {
		p := w.startWork()
		asked := (<-model).with(bash(command))
		(<-model).with(say("Done."))
		p.expect(0)
		return asked.Request
	}
	turn(`printf 'first\nthird\nfourth\nfifth\n' > f`)

	w.note("comment", id, "f:3", "Typo")
	w.note("comment", id, "f:4", "Drop this")
	w.note("comment", id, "f:2", "Why is this gone?", "--side", "old")
	w.note("comment", id, "f", "Never mind")
	w.note("edit", id, "1", "Name it better")
	w.note("delete", id, "4")
	w.refuses("has no line 9", "review", "comment", id, "f:9", "x")
	w.refuses("is not in this diff", "review", "comment", id, "README:1", "x")
	w.refuses("can't be answered", "review", "reply", id, "1", "x")
	w.contains("the task", w.plain("task", "show", id), "3 drafts")

	if sent := query[op.SentNotes](w, "review", "send", id, "Nearly there."); len(sent.Notes) != 3 || sent.Task.Review.Open != (review.Count{Sent: 3}) {
		t.Errorf("sent: %+v", sent)
	}
	w.refuses("can't be edited", "review", "edit", id, "1", "x")
	w.refuses("no such notes", "review", "send", id)
	asked := turn(`printf 'zero\nfirst\nthird\nfourth\n' > f`)
	w.contains("the message", asked.LastText(), "Nearly there.", "Note 1, on f:3", "> fourth", "Name it better", "Drop this", "f:2 (before the change)", "> second")
	w.notes(id, "1 sent f:4, 2 sent f:4 outdated, 3 sent f:2 (before the change)")
	w.changed("f +1 -1", id, "--since-review")

	w.note("reply", id, "1", "It is fine.")
	w.note("resolve", id, "2")
	w.note("reopen", id, "1", "It is not.")
	earlier := query[op.Diff](w, "task", "diff", id, "--turn", "1")
	w.note("comment", id, "f:2", "On an earlier diff", "--from", earlier.From, "--to", earlier.To)
	w.notes(id, "1 draft f:4, 2 resolved f:4 outdated, 3 sent f:2 (before the change), 5 draft f:3")
	query[op.TaskDetail](w, "task", "reject", id)
	w.contains("the message", turn("true").LastText(), "Note 1, on f:4", "It is not.", "Note 5, on f:3", "> third")
}

func TestABlockerHoldsALandingUntilAPersonSpeaks(t *testing.T) {
	w := newWorld(t, nil)
	w.write("f", strings.Repeat("same\n", 20))
	w.commit()
	id := w.addTask("Add DO: echo new >> f", "--agent", shellAgent, "--verify", "true")
	w.work(0)
	w.refuses("It shows the lines: 18-21", "review", "finding", id, "f:2", "Far away", "--severity", "nit")
	w.refuses("the severity must be", "review", "finding", id, "f:21", "x", "--severity", "dire")
	w.note("finding", id, "f:21", "Untidy", "--severity", "low")
	w.task(id, board.Verified, "Review")

	for range 2 {
		w.note("finding", id, "f:21", "It leaks", "--severity", "critical")
	}
	w.note("finding", id, "f", "It races", "--severity", "blocker")
	w.contains("the ask", query[[]ask.Ask](w, "ask", "list")[0].Reason, "f:21: finding 2 is a blocker: It leaks", "It races")
	w.note("dismiss", id, "2")
	w.note("dismiss", id, "3")
	if asks := w.task(id, board.Verified, "Review").Asks; len(asks) > 0 {
		t.Errorf("it still asks: %+v", asks)
	}
	w.note("reopen", id, "2")
	w.work(4, "--land")

	query[op.SentNotes](w, "review", "send", id, "DO: echo mended >> f", "--note", "2")
	w.work(4, "--land")
	w.note("reply", id, "2", "Plugged.")
	w.work(4, "--land")
	w.contains("the ask", w.task(id, board.Waiting, "Review").Asks[0].Reason, "the agent answers: Plugged.")
	query[op.TaskDetail](w, "task", "approve", id)
	w.work(0, "--land")
	if r := w.task(id, board.Landed, "Done").Review; !r.Latest.Approved || r.Open.Findings != 1 || !strings.HasSuffix(w.read("f"), "mended\n") {
		t.Errorf("the review: %+v", r)
	}
	w.notes(id, "1 open f:21, 2 resolved f:21, 3 dismissed f")
}

func TestAReviewerThatFailsLeavesTheTaskAsItWas(t *testing.T) {
	w := newWorld(t, nil)
	w.commit()
	id := w.addTask("Add DO: echo a > a", "--agent", shellAgent, "--verify", "test -f a")
	w.refuses("has no files yet", "task", "review", id)
	w.work(0)
	before := w.task(id, board.Verified, "Review")
	w.refuses("nobody", "task", "review", id, "--agent", "nobody")
	w.refuses("The reviewer stopped", "task", "review", id, "--agent", "script:exit 1")
	w.refuses("has no walkthrough", "walkthrough", "request", id, "--agent", "script:true")
	after := w.task(id, board.Verified, "Review")
	if after.Result.Commit != before.Result.Commit || w.sh("git rev-parse "+after.Branch) != before.Result.Commit || after.Session != before.Session {
		t.Errorf("it was %+v, and is %+v", before, after)
	}
	if turns := query[[]review.Turn](w, "task", "turns", id); len(turns) != 1 {
		t.Errorf("the turns: %+v", turns)
	}
}

func TestAReviewIsSafeOnATerminalAndServedOverHTTP(t *testing.T) {
	w := newWorld(t, nil)
	w.write("agent.sh", `printf 'one\n\033]0;two\007\nthree\n' > f`)
	w.commit()
	id := w.addTask("Write f", "--agent", "script:sh agent.sh")
	w.work(0)
	s := w.serve()
	route := "/v1/tasks/" + id
	step := func(line, end int) object {
		return object{"steps": []object{{"title": "The \x1b]0;middle\a", "explanation": "Why", "file": "f", "line": line, "end_line": end}}}
	}
	s.refused(http.StatusNotFound, "GET "+route+"/walkthrough", nil)
	w.contains("the refusal", s.refused(http.StatusBadRequest, "PUT "+route+"/walkthrough", step(7, 9)).Detail, "step 1", "line 7 to 9")
	request[review.Walkthrough](s, "PUT "+route+"/walkthrough", step(2, 3))
	for range 2 {
		request[review.Note](s, "POST "+route+"/notes", object{"file": "f", "line": 2, "text": "Hm \x1b]0;x\a"}, "Idempotency-Key", "once")
	}
	s.remote().notes(id, "1 draft f:2")
	runner := "Bearer " + request[op.NewToken](s, "POST /v1/tokens", object{"name": "runner", "scope": []string{"run", "read"}}).Secret
	s.refused(http.StatusForbidden, "POST "+route+"/notes/1/resolve", object{}, "Authorization", runner)

	for _, args := range [][]string{{"task", "diff", id}, {"walkthrough", "show", id}, {"review", "list", id}} {
		cmd := s.remote().command(args...)
		terminal, err := pty.Start(cmd)
		w.must(err)
		screen, _ := io.ReadAll(terminal) // Linux ends it with an error.
		w.must(cmd.Wait())
		w.must(terminal.Close())
		if w.contains("the screen", string(screen), `\x1b]0;two\x07`); strings.Contains(string(screen), "\x1b]") {
			t.Errorf("%v shows %q", args, screen)
		}
	}
	s.remote().note("delete", id, "1")
	w.notes(id, "")
}
