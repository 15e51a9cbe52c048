package app_test

import (
	"strings"
	"testing"

	"reeve/internal/op"
	"reeve/internal/platform/model/modeltest"
	"reeve/internal/work/board"
	"reeve/internal/work/review"
)

func TestAFreshReviewerFindsAndTheAgentAnswers(t *testing.T) {
	w, model := puppetWorld(t)
	w.commit()
	id, other := w.addTask("Write a", "--verify", "test -f a"), w.addTask("Other", "--no-start")
	p := w.startWork()
	(<-model).with(writes("a"))
	(<-model).with(say("My own words."))
	p.wait()
	before := w.task(id, board.Verified, "Review")
	w.note("comment", id, "a:1", "A private draft")

	p = w.startCommand("task", "review", id, "Mind the spelling.")
	finding := object{"file": "a", "line": 1, "severity": "blocker", "text": "It lacks a newline"}
	brief := (<-model).with(calls(
		call("write", "path", "b", "content", "b"), use("task_diff", object{}), use("review_list", object{}),
		use("review_finding", object{"file": "a", "line": 5, "severity": "nit", "text": "x"}),
		use("review_finding", object{"id": other, "file": "a", "severity": "nit", "text": "x"}),
		use("review_finding", finding), use("review_reply", object{"note": 2, "text": "Fine."}),
		use("task_finish", object{}), use("task_add", object{"title": "Do it for me"}),
	))
	if w.contains("the brief", brief.LastText(), "Mind the spelling.", "Write a", "a: added"); strings.Contains(string(brief.Body), "My own words") {
		t.Error("the reviewer's context is not fresh")
	}
	(<-model).with(say("One blocker."))
	w.must(p.Wait())
	w.answered(id, `"kind":"added"`, `"items":[]`, "It shows the lines: 1-1", "only to its own task", `"number":2`, "only reads", "only reads", "only reads")
	after := w.task(id, board.Waiting, "Review")
	if w.changed("a +1 -0", id); after.Result.Commit != before.Result.Commit || after.Review.Reviewer.Answer != "One blocker." || w.read(after.WorkDir+"/b") != "" {
		t.Errorf("after the review: %+v", after)
	}

	query[op.SentNotes](w, "review", "send", id, "--findings")
	p = w.startWork()
	batch := (<-model).with(calls(call("bash", "command", "echo >> a"), use("review_reply", object{"note": 1, "text": "Kept."}), use("review_reply", object{"note": "2", "text": "Added."})))
	w.contains("the batch", string(batch.Body), "My own words", "A private draft", "It lacks a newline")
	(<-model).with(say("Done."))
	p.expect(4)
	if n := w.notes(id, "1 resolved a:1 outdated, 2 resolved a:1 outdated")[1]; !n.Claimed || n.Replies[0].Text != "Added." {
		t.Errorf("the finding: %+v", n)
	}
	w.note("resolve", id, "2")
	w.task(id, board.Verified, "Review")
}

func TestAScriptWritesAWalkthroughThatGoesStale(t *testing.T) {
	w := newWorld(t, nil)
	w.write("guide.sh", `grep -q walkthrough_write || exit 1
reeve mcp call walkthrough_write '{"steps": [{"title": "The middle", "explanation": "It counts on.", "file": "a", "line": 2, "end_line": 3},
	{"title": "What went", "explanation": "Nobody read it.", "file": "README"}]}' > /dev/null`)
	w.commit()
	id := w.addTask("Count DO: seq 11 14 > a; rm README", "--agent", shellAgent)
	w.work(0)
	shown := w.plain("walkthrough", "request", id, "--agent", "script:sh guide.sh")
	if w.contains("the walkthrough", shown, "1/2  The middle  a:2-3", "It counts on.", "2 +12", "3 +13", "2/2  What went"); strings.Contains(shown, "+14") || strings.Contains(shown, "Stale") {
		t.Errorf("it shows:\n%s", shown)
	}
	w.tell(id, "echo other > a")
	if tour := query[review.Tour](w, "walkthrough", "show", id); !tour.Stale || tour.Stops[0].Hunks[0].Lines[0].Text != "12" || tour.Stops[1].Side != review.Old {
		t.Errorf("the walkthrough: %+v", tour)
	}
}

func TestAWorkflowsReviewerPutsItsBlockerInTheApproval(t *testing.T) {
	w := newWorld(t, modeltest.Steps(calls(use("review_finding", object{"file": "a", "line": 1, "severity": "blocker", "text": "It is wrong"})), say("One finding.")))
	w.commit()
	w.sh("git checkout -qb theirs && echo a > a && git add a && git -c user.name=P -c user.email=p@example.com commit -qm a && git checkout -q -")
	id := w.addTask("Review theirs", "--workflow", "review", "--from", "theirs", "--verify", "test -f a")
	w.work(4, "--land")
	w.contains("the prompt", string(w.asked()[0].Body), "review_finding")
	w.contains("the ask", w.onlyAsk().Reason, "a:1: finding 1 is a blocker: It is wrong")
	w.changed("", id, "--turn", "1")

	w.note("dismiss", id, "1")
	if open := w.onlyAsk(); strings.Contains(open.Reason, "blocker") {
		t.Errorf("the ask: %+v", open)
	}
	query[op.Answered](w, "ask", "answer", w.onlyAsk().ID, "allow")
	w.changed("", id, "--since-review")
}
