package app_test

import (
	"strings"
	"testing"

	"reeve/internal/op"
	"reeve/internal/platform/model/modeltest"
	"reeve/internal/work/board"
	"reeve/internal/work/glance"
)

func (w *world) glance(id string) glance.Glance {
	w.Helper()
	return query[op.TaskDetail](w, "task", "show", id).Glance
}

// lists checks the ids that `task list` gives with these flags.
func (w *world) lists(want string, flags ...string) {
	w.Helper()
	var ids []string
	for _, t := range query[[]op.Task](w, append([]string{"task", "list"}, flags...)...) {
		ids = append(ids, t.ID)
	}
	if got := strings.Join(ids, " "); got != want {
		w.Errorf("%v lists %q, want %q", flags, got, want)
	}
}

func TestAGlanceFollowsTheWork(t *testing.T) {
	w, model := puppetWorld(t)
	w.commit()
	id := w.addTask("Write two", "--verify", "test -f a", "--verify", "test -f b", "--ask", "Bash(touch:*)")
	next := w.addTask("Go on", "--after", id, "--no-start")
	if g := w.glance(next); g.Agent != "builtin" || strings.Join(g.BlockedBy, "") != id {
		t.Errorf("before the start: %+v", g)
	}

	held, released := w.lifeline(w.home + "-fifo")
	p := w.startWork()
	(<-model).with(bash("seq 3 >a; rm README; echo >" + w.home + "-fifo"))
	p.await("tool.started")
	if g := w.glance(id); !strings.HasPrefix(g.Activity, "Running seq 3") || g.Since.IsZero() || g.Checks != (glance.Checks{Total: 2}) {
		t.Errorf("in a command: %+v", g)
	}
	w.lists(id, "--busy")
	held()
	released()
	(<-model).with(say("Done."))
	again := <-model
	if g := w.glance(id); g.Checks != (glance.Checks{Passed: 1, Failed: 1, Total: 2}) || g.Diff != (glance.Diff{Files: 2, Added: 3, Deleted: 1}) {
		t.Errorf("after an attempt: %+v", g)
	}

	again.with(bash("touch b"))
	p.expect(4)
	asked := w.task(id, board.Waiting, "In Progress")
	if asked.Glance.Ask != asked.Asks[0].ID || asked.Glance.Activity != "" {
		t.Errorf("at an ask: %+v", asked.Glance)
	}
	query[any](w, "ask", "answer", asked.Glance.Ask, "allow")
	p = w.startWork()
	(<-model).with(say("Done."))
	p.wait()
	proved := w.glance(id)
	if proved.Checks != (glance.Checks{Passed: 2, Total: 2}) || proved.Diff.Files != 3 || proved.Ask != "" || len(w.glance(next).BlockedBy) > 0 {
		t.Errorf("at the end: %+v", proved)
	}

	w.sh("reeve task review t1 --agent script:true; reeve work || true")
	if g := w.glance(id); g.Agent != "builtin" || g.Checks != proved.Checks || g.Diff != proved.Diff {
		t.Errorf("after a reviewer: %+v", g)
	}
}

func TestAGlanceShowsNoPassForOtherFilesOrOtherChecks(t *testing.T) {
	w := newWorld(t, nil)
	id, dir := w.provedTask()
	passed := func(when string, want int) {
		t.Helper()
		if c := w.glance(id).Checks; c != (glance.Checks{Passed: want, Total: 1}) {
			t.Errorf("%s: %+v", when, c)
		}
	}
	for _, change := range []string{"reeve task exec t1 'touch more'", "reeve task edit t1 --verify true"} {
		w.sh(change)
		passed("after "+change, 0)
		w.work(0)
		passed("once that is checked", 1)
	}
	held, _ := w.lifeline(dir + "/fake-fifo")
	w.sh("reeve task message t1 'DO: rm made; sleep 600 > fake-fifo'")
	w.startWork()
	held()
	passed("while its agent changes the files", 0)
}

func TestTasksAreFilteredCountedAndStacked(t *testing.T) {
	w := newWorld(t, modeltest.Steps(say("Unused.")))
	w.commit()
	w.sh(`reeve task add One --no-start --priority low
		reeve task add Two --no-start --agent script:true
		reeve task add Three --no-start --priority urgent --after t1
		reeve task add Four --no-start --workflow feature
		reeve task add Five --no-start --priority urgent && reeve task add Six --no-start
		reeve task cancel t6 && reeve task cancel t5`)
	w.lists("t3 t2 t4 t1 t5 t6", "--order", "board")
	w.lists("t3 t5", "--priority", "p0")
	w.lists("t2", "--agent", "script:true")
	w.lists("t4", "--workflow", "Feature", "--agent", "builtin")
	w.lists("t1 t3", "--linked")
	w.contains("the counts", w.sh("reeve task count"), "kanban / backlog", "2 cancelled · 3 open", "6 tasks")
	w.contains("a wrong order", w.sh("reeve task list --order up 2>&1 || true"), "oldest, newest or board")

	s := w.serve()
	var ids []string
	for cursor := "0."; cursor != ""; {
		page := request[op.Page[op.Task]](s, "GET /v1/tasks?order=board&limit=1&cursor="+cursor, nil)
		ids, cursor = append(ids, page.Items[0].ID), page.Next
	}
	w.contains("the pages", strings.Join(ids, " "), "t3 t2 t4 t1 t5 t6")
	if counts := request[op.TaskCounts](s, "GET /v1/tasks/count?priority=urgent", nil); counts.Total != 2 || len(counts.Groups) != 2 {
		t.Errorf("counts %+v", counts)
	}
}
