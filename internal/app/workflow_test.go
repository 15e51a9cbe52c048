package app_test

import (
	"net/http"
	"strings"
	"testing"

	"reeve/internal/op"
	"reeve/internal/platform/model/modeltest"
	"reeve/internal/work/board"
)

// flowWorld has a workflow named flow as its default. Unless told otherwise, its agent
// writes what it is told to the file told, and has no model.
func flowWorld(t *testing.T, flow string) *world {
	w := newWorld(t, modeltest.Steps())
	w.write(w.home+"/config.yaml", "permissions: {mode: full}\nboard: {workflow: flow, agent: 'script:cat >> told'}\n")
	w.write(w.home+"/workflows/flow.yaml", flow)
	w.commit()
	return w
}

func (w *world) steer(args ...string) { query[op.TaskDetail](w, append([]string{"task"}, args...)...) }

// delivered returns a file from a task's branch.
func (w *world) delivered(t op.TaskDetail, file string) string {
	w.Helper()
	return w.sh("git show " + t.Branch + ":" + file)
}

func TestAFullStepQueuesByPriorityAndFreesItsPlace(t *testing.T) {
	w := flowWorld(t, `
steps:
  - {name: Backlog}
  - {name: Work, pull_from: Backlog, wip: 1, on_enter: start_agent}
  - {name: Out}`)
	first := w.addTask("First")
	w.work(0)
	low, normal, high := w.addTask("Low", "--priority", "low"), w.addTask("Normal"), w.addTask("High", "--priority", "high")
	w.startWork().wait()
	w.contains("the reason", w.task(high, board.Blocked, "Backlog").Reason, "a place in Work")

	w.steer("move", first, "Out")
	w.task(high, board.Open, "Work")
	w.task(normal, board.Blocked, "Backlog")
	w.steer("cancel", high)
	w.startWork().wait()
	w.task(normal, board.Done, "Work")
	w.task(low, board.Blocked, "Backlog")
	w.steer("archive", normal)
	w.work(0)
	w.task(low, board.Done, "Work")
}

func TestAStepArchivesWhatHasEndedInIt(t *testing.T) {
	w := flowWorld(t, `
steps:
  - {name: Work, on_enter: start_agent, auto_archive: 1ms, on_turn_complete: {move: next}}
  - {name: Kept, auto_archive: 7d}
  - {name: Gone, auto_archive: 1ms}`)
	kept, gone := w.addTask("Kept"), w.addTask("Gone")
	w.work(0)
	w.steer("move", gone, "Gone")
	w.work(0)
	if w.task(kept, board.Done, "Kept").Archived || !w.task(gone, board.Done, "Gone").Archived {
		t.Error("a task is not archived by the step that it is in")
	}
}

func TestTheFirstSignalWinsAndTheChecksStillDecide(t *testing.T) {
	w := flowWorld(t, `
steps:
  - {name: Draft, signal: true, verify: grep -q ^Good told, on_enter: start_agent, on_turn_complete: {move: next}}
  - {name: Polish, prompt: Polish it., on_enter: [fresh_context, start_agent]}`)
	good, bad := w.addTask("Good"), w.addTask("Bad", "--attempts", "1")
	w.startWork().wait()
	w.task(good, board.Waiting, "Draft")

	finish := func(id, summary string) bool {
		return query[op.Finished](w, "task", "finish", id, "--summary", summary, "--hand-off", "Mind the gap.").Accepted
	}
	if !finish(bad, "It is fine.") || finish(bad, "Really.") || !finish(good, "Drafted.") {
		t.Error("only the first signal of a step counts")
	}
	w.startWork().wait()
	w.task(bad, board.Unverified, "Draft")
	polished := w.task(good, board.Done, "Polish")
	if w.contains("the brief", w.delivered(polished, "told"), "task_finish", "Polish it.", "Drafted.", "Mind the gap."); len(polished.Sessions) != 2 {
		t.Errorf("the context is not fresh: %v", polished.Sessions)
	}

	w.steer("message", bad, "Good now.")
	w.startWork().wait()
	w.task(bad, board.Waiting, "Draft")
}

func TestActionsAreDoneInOrderAndOnlyProvedWorkLands(t *testing.T) {
	w := flowWorld(t, `
steps:
  - name: Work
    on_enter: [run: echo enter >> log, start_agent]
    on_turn_complete: [run: echo turn >> log, move: Gate]
    on_exit: [run: echo exit >> log]
  - name: Gate
    on_enter: [verify, approval: "Ship it?", land]
    on_landed: [move: Done]
  - name: Done`)
	shipped := w.addTask("Ship", "--verify", "test -f told")
	spoilt := w.addTask("Spoilt on the way out", "--verify", "! grep -q exit log", "--attempts", "1")
	w.startWork().wait()
	w.contains("the ask", w.task(shipped, board.Waiting, "Gate").Asks[0].Summary, "Ship it?")
	if got := query[op.TaskDetail](w, "task", "show", spoilt); got.State != board.Unverified {
		t.Errorf("a command broke the checks, and the task is %s", got.State)
	}
	w.steer("approve", shipped)
	w.startWork().wait()
	if w.task(shipped, board.Landed, "Done"); w.read("log") != "enter\nturn\nexit\n" {
		t.Errorf("the target has the log %q", w.read("log"))
	}
}

func TestAFailingCommandHoldsTheTaskInItsStep(t *testing.T) {
	w := flowWorld(t, `
steps:
  - {name: Work, on_enter: start_agent, on_turn_complete: {move: next}, on_exit: {run: test -f "$HOME/go"}}
  - {name: Done}`)
	id := w.addTask("Wait")
	w.work(1)
	w.contains("the reason", w.task(id, board.Failed, "Work").Reason, "test -f")
	w.write("../go", "")
	w.steer("retry", id)
	w.work(0)
	w.task(id, board.Done, "Done")
}

func TestAParentGoesOnWhenItsSubtasksEndWhicheverIsFirst(t *testing.T) {
	w := flowWorld(t, `
steps:
  - {name: Work, on_enter: start_agent, on_turn_complete: {move: next}}
  - {name: Gather, on_children_completed: {move: next}}
  - {name: Sum, on_enter: {start_agent: Sum it up.}}`)
	early, late := w.addTask("Early"), w.addTask("Late", "--no-start")
	slow := w.addTask("Slow", "--parent", early, "--no-start")
	w.addTask("Follow-up", "--parent", early, "--after", early)
	w.addTask("Quick", "--parent", late)
	w.startWork().wait()
	w.contains("the reason", w.task(early, board.Blocked, "Gather").Reason, slow)

	w.steer("start", slow)
	w.steer("start", late)
	w.work(0)
	for _, id := range []string{early, late} {
		if told := w.delivered(w.task(id, board.Done, "Sum"), "told"); strings.Count(told, "Sum it up.") != 1 {
			t.Errorf("%s was told:\n%s", id, told)
		}
	}
}

func TestTheAgentIsTheStepsElseTheTasksParentsWorkflowsOrBoards(t *testing.T) {
	const steps = `
steps:
  - {name: One, on_enter: start_agent, on_turn_complete: {move: next}}
  - {name: Two, agent: "script:echo step >> who", on_enter: start_agent, on_turn_complete: {move: next}}
  - {name: Three, on_enter: start_agent}`
	w := flowWorld(t, "agent: 'script:echo flow >> who'"+steps)
	w.write(w.home+"/workflows/bare.yaml", steps)
	own := w.addTask("Own", "--agent", "script:echo task >> who")
	want := map[string]string{
		own: "task\nstep\ntask", w.addTask("Child", "--parent", own): "task\nstep\ntask",
		w.addTask("Plain"): "flow\nstep\nflow", w.addTask("Bare", "--workflow", "bare"): "step",
	}
	w.work(0)
	for id, who := range want {
		if got := w.delivered(w.task(id, board.Done, "Three"), "who"); got != who {
			t.Errorf("%s was worked by %q, want %q", id, got, who)
		}
	}
}

func TestAStepsModeOnlyNarrowsAndItsChecksHoldOnlyThere(t *testing.T) {
	w := flowWorld(t, `
steps:
  - {name: Look, mode: plan, agent: "script:true", on_enter: start_agent, on_turn_complete: {move: next}}
  - {name: Draft, mode: full, verify: test $(ls n.* | wc -l) = 1, on_enter: start_agent, on_turn_complete: {move: next}}
  - {name: More, on_enter: start_agent}`)
	id := w.addTask("Count", "--mode", "edits", "--allow", "Bash(mktemp:*)", "--agent", "script:mktemp n.XXXXXX", "--verify", "ls n.*")
	w.work(0)
	task := w.task(id, board.Verified, "More")
	transcript := w.sh("reeve session export " + task.Session)
	if strings.Count(transcript, "plan mode)") != 1 || strings.Count(transcript, "edits mode)") != 2 {
		t.Errorf("the turns' modes are not plan, edits, edits:\n%s", transcript)
	}
}

func TestALoopIsStoppedByMaxMoves(t *testing.T) {
	w := flowWorld(t, `
max_moves: 5
steps:
  - {name: Ping, on_enter: start_agent, on_turn_complete: {move: next}}
  - {name: Pong, on_enter: {move: previous}}`)
	id := w.addTask("Round", "--agent", "script:echo x >> n")
	w.work(5)
	task := query[op.TaskDetail](w, "task", "show", id)
	if w.contains("the reason", task.Reason, "max_moves"); task.State != board.Failed || w.delivered(task, "n") != "x\nx" {
		t.Errorf("it is %s, after the turns %q", task.State, w.delivered(task, "n"))
	}
}

func TestFilesGoThroughAServerWithinTheCallersScope(t *testing.T) {
	w := flowWorld(t, "steps: [{name: Work, auto_archive: 7d}]")
	w.write("tasks.csv", "title,verify\nOne,true\nTwo,true\n")
	s := w.serve()
	if tasks := query[[]op.ImportedTask](s.remote(), "task", "import", "tasks.csv", "--no-start", "--attempts", "2"); len(tasks) != 2 || !tasks[1].Held {
		t.Errorf("imported %+v", tasks)
	}
	if tasks := query[[]op.TaskDetail](s.remote(), "task", "export"); len(tasks) != 2 || *tasks[0].Options.Attempts != 2 {
		t.Errorf("exported %+v", tasks)
	}
	query[[]object](s.remote(), "workflow", "import", w.home+"/workflows/flow.yaml")
	runner := "Bearer " + request[op.NewToken](s, "POST /v1/tokens", object{"name": "runner", "scope": []string{"run", "read"}}).Secret
	s.refused(http.StatusForbidden, "POST /v1/workflows/import", object{"name": "x", "steps": []object{{"name": "a"}}}, "Authorization", runner)
	s.refused(http.StatusForbidden, "DELETE /v1/workflows/flow", nil, "Authorization", runner)
	s.refused(http.StatusForbidden, "POST /v1/tasks/import?trust=true&dir="+w.dir, []object{{"title": "Mine", "land": true}}, "Authorization", runner)
	s.refused(http.StatusNotFound, "GET /v1/workflows/nothing", nil)
}

func TestATaskThatWaitsForApprovalIsExportedAndImported(t *testing.T) {
	w := flowWorld(t, "steps: [{name: Gate, on_enter: approval}]")
	w.write("../other/workflows/flow.yaml", "steps: [{name: Gate}]")
	w.addTask("Wait")
	w.work(4)
	w.contains("the import", w.sh(`reeve task export | REEVE_HOME="$HOME/other" REEVE_DATABASE_URL= reeve task import`), "Added 1 task")
}
