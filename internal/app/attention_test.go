package app_test

import (
	"cmp"
	"fmt"
	"strings"
	"testing"

	"reeve/internal/platform/model/modeltest"
	"reeve/internal/work/attention"
)

// attends checks the items, newest first, each as its state, its outcome or else its kind.
func (w *world) attends(want string, flags ...string) []attention.Item {
	w.Helper()
	items := query[[]attention.Item](w, append([]string{"attention", "list"}, flags...)...)
	var got []string
	for _, i := range items {
		got = append(got, cmp.Or(string(i.State), string(i.Outcome), string(i.Kind)))
	}
	if strings.Join(got, " ") != want {
		w.Fatalf("items %+v, want %q", items, want)
	}
	return items
}

func TestOnlyAnOpenAskWantsAttention(t *testing.T) {
	w := newWorld(t, modeltest.Steps(bash("touch new"), say("Done.")))
	w.run(4, "Make a file", "--mode", "ask", "--on-ask", "stop")
	item := w.attends("ask")[0]
	w.contains("the item", item.Title+item.Summary, "Make a file", "touch new")
	query[any](w, "ask", "answer", item.Ask, "allow")
	w.attends("")
	w.run(0, "Make a file", "--mode", "ask", "--on-ask", "deny")
	w.attends("completed")
}

func TestASessionsResultReplacesItsLast(t *testing.T) {
	w := newWorld(t, func(r modeltest.Request) modeltest.Reply { return say(fmt.Sprint("Answer ", r.Step())) })
	w.run(0, "Chat")
	old := w.attends("completed")[0]
	query[any](w, "attention", "read", old.ID)
	w.attends("", "--unread")
	w.run(0, "--continue", "More")
	if item := w.attends("completed", "--unread")[0]; item.Summary != "Answer 1" || item.Title != "Chat" {
		t.Errorf("item %+v", item)
	}
	w.contains("marking what is gone", w.sh("reeve attention read "+old.ID+" 2>&1 || true"), "settled or replaced")
	w.run(3, "--continue", "Prove it", "--verify", "false", "--attempts", "1")
	w.contains("the summary", w.attends("unverified")[0].Summary, "1 check failed")
}

func TestItemsAreCountedAndMarkedByKind(t *testing.T) {
	w := newWorld(t, spendthrift)
	w.budgets("day: 0.55")
	w.run(5, "Work")
	w.contains("the warning", w.attends("limit budget")[1].Summary, "Reached the day's budget")
	w.attends("budget", "--kind", "budget")
	for _, step := range []struct {
		command string
		want    attention.Counts
	}{
		{"count", attention.Counts{Total: 2, Failure: 1, Budget: 1}},
		{"read --all --kind budget", attention.Counts{Total: 1, Failure: 1}},
		{"read --all", attention.Counts{}},
		{"unread --all", attention.Counts{Total: 2, Failure: 1, Budget: 1}},
	} {
		if got := query[attention.Counts](w, strings.Fields("attention "+step.command)...); got != step.want {
			t.Errorf("%s: %+v", step.command, got)
		}
	}
	for _, bad := range []string{"read", "read x --all", "list --kind news"} {
		w.contains(bad, w.sh("reeve attention "+bad+" 2>&1 || echo exit $?"), "exit 2")
	}
}

func TestATasksResultFollowsItsStateUntilItIsDealtWith(t *testing.T) {
	w := newWorld(t, modeltest.Steps(writes("a"), say("Wrote a.")))
	w.commit()
	id := w.addTask("Write a", "--verify", "test -f b", "--attempts", "1")
	w.attends("")
	w.work(3)
	if item := w.attends("unverified")[0]; item.Task != id || item.Kind != attention.Failure || item.Title != "Write a" {
		t.Errorf("item %+v", item)
	}
	w.sh("reeve task edit t1 --verify 'test -f a' && reeve task retry t1")
	w.attends("")
	w.work(0)
	proved := w.attends("verified", "--unread")[0]

	w.sh("reeve task approve t1 && reeve task edit t1 --title Renamed && reeve task move t1 Done")
	if item := w.attends("verified")[0]; item.ID != proved.ID || !item.Read || item.Title != "Renamed" {
		t.Errorf("after an approval, an edit and a move: %+v", item)
	}
	w.sh("reeve task land t1")
	w.attends("")
}

func TestALandingThatNobodySawWantsAttention(t *testing.T) {
	w := newWorld(t, modeltest.Steps(say("Unused.")))
	w.commit()
	add := func(file string) { w.addTask(file, "--agent", "script:touch "+file, "--verify", "test -f "+file) }
	add("a")
	w.work(0, "--land")
	w.contains("the summary", w.attends("landed")[0].Summary, "Landed on ")
	w.sh("reeve task archive t1")
	w.attends("")

	add("b")
	w.work(0)
	w.contains("a push with no remote", w.sh("reeve task land t2 --push nowhere 2>&1 || true"), "git remote add nowhere")
	if item := w.attends("landed")[0]; item.Kind != attention.Failure || !strings.Contains(item.Summary, "not pushed") {
		t.Errorf("after a failed push: %+v", item)
	}
	w.sh("reeve task archive t2")

	add("c")
	w.work(0)
	w.write("c", "in the way")
	w.sh("reeve task land t3 || true")
	if item := w.attends("ask")[0]; item.Task != "t3" {
		t.Errorf("after a parked landing: %+v", item)
	}
}

func TestAnApprovalIsItsTasksOnlyItem(t *testing.T) {
	w := newWorld(t, modeltest.Steps(writes("a"), say("Wrote a.")))
	w.commit()
	id := w.addTask("Write a", "--land")
	w.work(4)
	if item := w.attends("ask")[0]; item.Task != id || item.Session == "" {
		t.Errorf("item %+v", item)
	}
	w.sh("reeve task reject t1")
	w.attends("unverified")
	w.attends("", "--unread")
	w.sh("reeve task cancel t1")
	w.attends("")
}

func TestAReviewersEndLeavesItsTasksResultAlone(t *testing.T) {
	w := newWorld(t, modeltest.Steps(say("Unused.")))
	w.commit()
	w.addTask("Write a", "--agent", "script:touch a; echo Wrote a.", "--verify", "test -f a")
	w.work(0)
	before := w.attends("verified")[0]
	w.sh("reeve task review t1 --agent script:false || true")
	w.work(0)
	w.contains("the timeline", w.sh("reeve task events t1 --json"), "task.reviewer_ended")
	if after := w.attends("verified")[0]; after != before || after.Summary != "Wrote a." {
		t.Errorf("%+v became %+v", before, after)
	}
}
