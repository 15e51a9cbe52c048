package app_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os/exec"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"reeve/internal/agent/ask"
	"reeve/internal/agent/session"
	"reeve/internal/op"
	"reeve/internal/platform/model/modeltest"
	"reeve/internal/work/board"
)

func (w *world) addTask(args ...string) string {
	w.Helper()
	return query[op.TaskDetail](w, append([]string{"task", "add"}, args...)...).ID
}

func (w *world) task(id string, state board.State, step string) op.TaskDetail {
	w.Helper()
	t := query[op.TaskDetail](w, "task", "show", id)
	if t.State != state || t.Step != step {
		w.Fatalf("%s is %s in %s (%s), want %s in %s", id, t.State, t.Step, t.Reason, state, step)
	}
	return t
}

func (w *world) startWork(args ...string) *process {
	w.Helper()
	return w.startCommand(append([]string{"work", "--json"}, args...)...)
}

func (w *world) work(code int, args ...string) result {
	w.Helper()
	return w.startWork(args...).expect(code)
}

// awaitTask reads on until a task comes to a state.
func (s *eventStream) awaitTask(id string, state board.State) {
	for {
		var c board.Changed
		if e := s.await("task.changed"); json.Unmarshal(e.Data, &c) == nil && e.Stream == id && c.State == state {
			return
		}
	}
}

func writes(path string) modeltest.Reply { return calls(call("write", "path", path, "content", path)) }

func TestAnAskParksItsTaskAndFreesTheSlot(t *testing.T) {
	w := newWorld(t, modeltest.Steps(bash("touch made"), say("Done.")))
	w.commit()
	parked := w.addTask("Ask first", "--ask", "Bash(touch:*)", "--verify", "test -f made")
	other := w.addTask("Go ahead", "--verify", "test -f made")

	w.work(4, "--parallel", "1")
	w.task(other, board.Verified, "Review")
	asked := w.task(parked, board.Waiting, "In Progress").Asks
	query[op.Answered](w, "ask", "answer", asked[0].ID, "allow")
	w.work(0)
	w.task(parked, board.Verified, "Review")

	refused := w.addTask("Nobody answers", "--ask", "Bash(touch:*)", "--verify", "test -f made", "--attempts", "1")
	w.work(3, "--on-ask", "deny")
	w.task(refused, board.Unverified, "In Progress")
}

func TestWorkCanWaitForAnAnswerFromElsewhere(t *testing.T) {
	w := newWorld(t, modeltest.Steps(bash("touch made"), say("Done.")))
	w.commit()
	id := w.addTask("Ask first", "--ask", "Bash(touch:*)", "--verify", "test -f made")
	p := w.startWork("--on-ask", "wait", "--land")
	p.await("run.ended")
	query[op.Answered](w, "ask", "answer", query[[]ask.Ask](w, "ask", "list")[0].ID, "allow")
	p.expect(0)
	w.task(id, board.Landed, "Done")
}

// leftByANightThatLands has a task that `work --land` left in the queue, behind a subtask that can now go on.
func leftByANightThatLands(t *testing.T) (w *world, id string) {
	w = newWorld(t, modeltest.Steps(say("Done.")))
	w.commit()
	id = w.addTask("Whole", "--agent", "script:touch whole", "--verify", "test -f whole")
	part := w.addTask("Part", "--parent", id, "--share", "--agent", "script:touch part", "--verify", "test -f part", "--no-start")
	w.work(4, "--land")
	w.contains("the task", w.sh("reeve task show "+id), "lands after "+part)
	w.steer("start", part)
	return w, id
}

func TestWorkLandsNothingOnTheWordOfAnEarlierRun(t *testing.T) {
	w, id := leftByANightThatLands(t)
	w.work(0)
	w.task(id, board.Verified, "Review")
}

func TestTheCapsOfWorkHoldForAllItsTasksTogether(t *testing.T) {
	w := newWorld(t, modeltest.Steps(writes("a"), writes("b"), say("Done.")))
	w.commit()
	first, second, third := w.addTask("First"), w.addTask("Second"), w.addTask("Third")

	if r := w.work(5, "--parallel", "1", "--max-turns", "4"); len(w.asked()) != 4 || r.Usage.Calls != 4 {
		t.Fatalf("%d calls were made, and %d reported", len(w.asked()), r.Usage.Calls)
	}
	w.task(first, board.Done, "Review")
	w.task(second, board.Open, "In Progress")
	w.task(third, board.Open, "Backlog")
	w.work(5, "--max-cost", "0.0000001")
	if w.work(0); len(w.asked()) != 9 {
		t.Errorf("%d calls in all: the work did not go on from where it was", len(w.asked()))
	}
}

func TestInterruptedWorkGoesOnWhereItWas(t *testing.T) {
	w, model := puppetWorld(t)
	w.commit()
	id := w.addTask("Write a", "--verify", "test -f a")
	for _, signal := range []syscall.Signal{syscall.SIGINT, syscall.SIGKILL} {
		p := w.startWork()
		if cue := <-model; cue.Step() == 0 {
			cue.with(writes("a"))
			<-model
		}
		w.task(id, board.Running, "In Progress")
		w.must(p.Process.Signal(signal))
		p.expect(map[syscall.Signal]int{syscall.SIGINT: 130, syscall.SIGKILL: -1}[signal])
		w.task(id, board.Open, "In Progress")
	}
	p := w.startWork()
	(<-model).with(say("Done."))
	p.expect(0)
	w.task(id, board.Verified, "Review")
}

func TestAMoveWaitsForTheTurnsEndAndACancelDoesNot(t *testing.T) {
	w, model := puppetWorld(t)
	w.commit()
	moved := w.addTask("Moved")
	p := w.startWork()
	cue := <-model
	if t := query[op.TaskDetail](w, "task", "move", moved, "Done"); t.Step != "In Progress" {
		w.Fatalf("it moved to %s in mid-turn", t.Step)
	}
	cue.with(say("Done."))
	p.expect(0)
	w.task(moved, board.Done, "Done")

	cancelled := w.addTask("Cancelled")
	p = w.startWork()
	(<-model).with(writes("half"))
	<-model
	query[op.TaskDetail](w, "task", "cancel", cancelled)
	p.expect(0)
	w.sh("git cat-file -e " + w.task(cancelled, board.Cancelled, "In Progress").Branch + ":half")
}

func TestAPlanIsApprovedBeforeAnythingIsBuilt(t *testing.T) {
	w, model := puppetWorld(t)
	w.commit()
	id := w.addTask("Write a", "--workflow", "plan-and-build", "--verify", "test -f a")
	p := w.startWork("--land")
	(<-model).with(writes("early"))
	w.contains("the refusal", string((<-model).with(say("I will write z.")).Body), "Refused")
	p.expect(4)
	w.task(id, board.Waiting, "Plan")

	query[op.TaskDetail](w, "task", "reject", id, "Not z, but a.")
	p = w.startWork("--land")
	w.contains("the request", string((<-model).with(say("I will write a.")).Body), "Not z, but a.")
	p.expect(4)

	query[op.TaskDetail](w, "task", "approve", id)
	p = w.startWork("--land")
	w.contains("the request", string((<-model).with(writes("a")).Body), "The plan is approved")
	(<-model).with(say("Done."))
	p.expect(0)
	if w.task(id, board.Landed, "Done"); w.read("a") != "a" || w.read("early") != "" {
		t.Errorf("the target has: %s", w.sh("ls"))
	}
}

func TestAFeatureGoesFromRedToGreenToAFreshReview(t *testing.T) {
	w, model := puppetWorld(t)
	w.write("run.sh", `for f in tests/*; do sh "$f" || exit 1; done`)
	w.write("tests/old_test.sh", "true")
	w.commit()
	id := w.addTask("Have a file a", "--workflow", "feature", "--verify", "sh run.sh")
	p := w.startWork("--land")
	(<-model).with(calls(call("write", "path", "tests/a_test.sh", "content", "test -f a\n")))
	(<-model).with(say("The test fails."))
	w.contains("the request", string((<-model).with(writes("a")).Body), "make that test pass")
	(<-model).with(say("It passes."))
	if review := (<-model).with(say("No findings.")); review.Step() != 0 || !strings.Contains(string(review.Body), "Have a file a") {
		t.Errorf("the reviewer's context is not fresh, or lacks the task: %s", review.Body)
	}
	p.expect(4)
	if task := w.task(id, board.Waiting, "Approval"); len(task.Sessions) != 2 || task.Result.Outcome != session.Verified {
		t.Errorf("sessions %v, result %+v", task.Sessions, task.Result)
	}
	query[op.TaskDetail](w, "task", "approve", id)
	w.work(0, "--land")
	w.task(id, board.Landed, "Done")
}

func TestAnExistingBranchIsReviewedAndLanded(t *testing.T) {
	w := newWorld(t, modeltest.Steps(say("No findings.")))
	w.commit()
	w.sh("git checkout -qb theirs && touch a && git add a && git -c user.name=P -c user.email=p@example.com commit -qm a && git checkout -q -")
	id := w.addTask("Review theirs", "--workflow", "review", "--from", "theirs", "--verify", "test -f a")
	w.work(4)
	w.task(id, board.Waiting, "Reviewed")
	query[op.TaskDetail](w, "task", "approve", id)
	query[op.TaskDetail](w, "task", "land", id)
	w.sh("test -f a && git merge-base --is-ancestor theirs HEAD")
}

func TestAServerWorksTheBoardAndOnlyAnApproverLands(t *testing.T) {
	w := newWorld(t, modeltest.Steps(writes("a"), say("Done.")))
	w.commit()
	s := w.serve()
	events := s.follow("/v1/events")
	workspace := request[op.Task](s, "POST /v1/workspaces", object{"path": w.dir}).ID
	body := object{"workspace": workspace, "title": "Write a", "verify": []string{"test -f a"}, "external_id": "X-1"}
	task := request[op.Task](s, "POST /v1/tasks", body)
	if again := request[op.Task](s, "POST /v1/tasks", body); again.ID != task.ID {
		t.Errorf("a repeat made %s beside %s", again.ID, task.ID)
	}
	events.awaitTask(task.ID, board.Verified)

	runner := "Bearer " + request[op.NewToken](s, "POST /v1/tokens", object{"name": "runner", "scope": []string{"run", "read"}}).Secret
	s.refused(http.StatusForbidden, "POST /v1/tasks/"+task.ID+"/land", object{}, "Authorization", runner)
	s.refused(http.StatusForbidden, "POST /v1/tasks", object{"workspace": workspace, "title": "Mine", "land": true}, "Authorization", runner)
	s.refused(http.StatusNotFound, "GET /v1/tasks/t9", nil)
	if landed := query[op.TaskDetail](s.remote(), "task", "land", task.ID); landed.State != board.Landed || w.read("a") != "a" {
		t.Errorf("it is %s (%s)", landed.State, landed.Reason)
	}
}

func TestLFSFilesHaveTheirContentAndLandAsPointers(t *testing.T) {
	if _, err := exec.LookPath("git-lfs"); err != nil {
		lacking(t, "git-lfs")
	}
	w := confinedWorld(t, nil)
	w.write("kept.bin", "large\n")
	w.write("unfetched.bin", "elsewhere\n")
	w.sh("git lfs install --skip-repo && git init -q && git lfs track '*.bin'")
	w.commit()
	w.sh(`id=$(git lfs ls-files -l | awk '/unfetched/ {print $1}'); find .git/lfs -name $id -delete`)

	w.addTask("Copy it", "--agent", "script:test -z \"$(git status --porcelain)\" && grep -q ^oid unfetched.bin && cat kept.bin kept.bin > new.bin && git add -A && git commit -qm mine",
		"--verify", `test "$(grep -c large new.bin)" = 2`)
	w.work(0, "--land")
	if got := w.sh("git diff --name-only HEAD@{1}; git cat-file -p HEAD:new.bin | grep -c ^oid; cat new.bin"); got != "new.bin\n1\nlarge\nlarge" {
		t.Errorf("the change, its pointers and the content are:\n%s", got)
	}
}

func TestAServerPausesAfterLikeFailuresUntilOneIsSeenTo(t *testing.T) {
	w := newWorld(t, nil)
	w.addSettings("board: {parallel: 1}")
	w.commit()
	for _, missing := range []string{"a", "b", "c"} {
		w.addTask("Broken", "--agent", "script:touch x", "--attempts", "1", "--verify", "no-such-program "+missing)
	}
	good := w.addTask("Good", "--agent", "script:touch x")
	events := w.serve().follow("/v1/events")
	events.awaitTask("t3", board.Unverified)
	for !strings.Contains(w.task(good, board.Open, "Backlog").Reason, "paused") {
		continue
	}
	query[op.TaskDetail](w, "task", "cancel", "t1")
	events.awaitTask(good, board.Done)
}

func TestAnOpenShellHoldsUpNoOtherLanding(t *testing.T) {
	w := newWorld(t, nil)
	w.commit()
	for _, name := range []string{"a", "b"} {
		w.addTask(name, "--agent", "script:touch "+name, "--verify", "test -f "+name)
	}
	w.work(0)
	shell := w.command("task", "open", "t1", "-c", "echo; read line; true")
	input, errInput := shell.StdinPipe()
	output, errOutput := shell.StdoutPipe()
	w.must(errors.Join(errInput, errOutput, shell.Start()))
	_, err := output.Read(make([]byte, 1))
	w.must(err)

	p := w.startWork("--land")
	p.await("task.landed")
	w.task("t2", board.Landed, "Done")
	// The first was only this night's to land.
	w.must(errors.Join(p.Process.Kill(), input.Close(), shell.Wait()))
	p.wait()
	w.work(0)
	w.task("t1", board.Verified, "Review")
}

func TestALandingThatKeepsFailingCanBeCancelled(t *testing.T) {
	w := newWorld(t, nil)
	w.commit()
	id := w.addTask("a", "--agent", "script:touch a", "--verify", "test -f a")
	w.work(0)
	w.addSettings(fmt.Sprintf("verify: [mv %s %[1]s.away]", w.dir))
	w.startCommand("task", "land", id, "--json").expect(1)
	w.dir += ".away"
	query[op.TaskDetail](w, "task", "cancel", id)
	query[op.TaskDetail](w, "task", "archive", id)
	w.task(id, board.Cancelled, "Review")
}

func TestARetryThatComesWhileACancelEndsTheTurnIsNotLost(t *testing.T) {
	began := make(chan bool)
	var calls atomic.Int32
	w := newWorld(t, func(r modeltest.Request) modeltest.Reply {
		if calls.Add(1) == 1 {
			close(began)
			<-r.Context.Done()
		}
		return say("Done.")
	})
	w.commit()
	id := w.addTask("Think")
	p := w.startWork()
	<-began
	// The worker hears of both only once both are said.
	w.must(p.Process.Signal(syscall.SIGSTOP))
	w.sh("reeve task cancel " + id + " && reeve task retry " + id)
	w.must(p.Process.Signal(syscall.SIGCONT))
	p.expect(0)
	w.task(id, board.Done, "Review")
}
