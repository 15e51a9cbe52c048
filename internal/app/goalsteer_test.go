package app_test

import (
	"fmt"
	"strings"
	"testing"

	"reeve/internal/op"
	"reeve/internal/platform/model/modeltest"
	"reeve/internal/platform/store/pgtest"
	"reeve/internal/work/board"
)

// chain has b wait on a.
const chain = `intake: plan
checks: [test -f made/a -a -f made/b]
tasks:
  - {key: a, title: Make a, checks: [test -f made/a]}
  - {key: b, title: Make b, after: [a], checks: [test -f made/b], covers: [test -f made/a -a -f made/b]}
`

// halfWay returns a world whose goal t1 has landed t2, while t3 waits for a permission.
func halfWay(t *testing.T, planner answer) *world {
	w := newWorld(t, troupe{planner: planner, worker: func(r modeltest.Request) modeltest.Reply {
		_, task, _ := strings.Cut(string(r.Body), "Your task, as written by")
		_, name, _ := strings.Cut(task, "Make ")
		if name[0] == 'b' {
			return modeltest.Steps(bash("touch made/b"), writes("made/b"), say("Done."))(r)
		}
		return modeltest.Steps(writes("made/"+name[:1]), say("Done."))(r)
	}}.answer)
	w.commit()
	w.write("../plan.yaml", chain)
	g := w.pursue(4, "Build the parts", "--plan", "../plan.yaml", "--yes", "--ask", "Bash(touch:*)")
	if states(g) != "a:landed b:waiting" || len(g.Asks) != 1 {
		t.Fatalf("%s: %s", states(g), g.Reason)
	}
	return w
}

func (w *world) allowAsk() { w.sh("reeve ask answer " + w.onlyAsk().ID + " allow") }

// endsWith resumes the goal t1, which must end verified with these files beside the README.
func (w *world) endsWith(files string) op.GoalDetail {
	w.Helper()
	w.startCommand("goal", "resume", "t1", "--json").wait()
	g := w.goal("t1")
	if g.State != board.Verified {
		w.Fatalf("%s (%s), with %s", g.State, g.Reason, states(g))
	}
	if got := w.sh("git ls-tree -r --name-only " + g.Branch + " | xargs"); got != "README "+files || w.sh("git rev-parse "+g.Branch+"^{tree}") != g.Result.Tree {
		w.Errorf("%s has %s, with %s, and %s was proved", g.Branch, got, states(g), g.Result.Tree)
	}
	return g
}

func plans(key, after string) answer {
	return modeltest.Steps(say(fmt.Sprintf(
		`{"intake":"plan","tasks":[{"key":%q,"title":"Make %[1]s","after":[%s],"checks":["test -f made/%[1]s"],"covers":["test -f made/a -a -f made/b"]}]}`, key, after)))
}

func TestAPlannerAsksThePersonAQuestion(t *testing.T) {
	w := newWorld(t, troupe{planner: modeltest.Steps(
		calls(use("ask_person", object{"questions": []object{{"question": "Which letter?", "options": []string{"a", "b"}}}})),
		say(`{"intake":"task","checks":["test -f made/a"]}`),
	)}.answer)
	w.commit()
	if g := w.pursue(4, "Make a", "--role", "worker="+maker, "--yes"); g.Proposal != nil || len(g.Asks) != 1 {
		t.Fatalf("%+v", g)
	}
	w.sh("reeve ask answer " + w.onlyAsk().ID + " 1")
	w.endsWith("made/a")
}

func TestAGoalsTasksThatConflictAreSentBack(t *testing.T) {
	w := newWorld(t, nil)
	w.commit()
	w.write("../plan.yaml", `intake: plan
checks: [grep -q t2 list, grep -q t3 list]
tasks: [{key: a, title: One, checks: [grep -q t2 list]}, {key: b, title: Two, checks: [grep -q t3 list]}]`)
	w.pursue(0, "Fill the list", "--plan", "../plan.yaml", "--yes", "--agent", `script:if [ -f list ]; then sed -i '/^[<=>|]/d' list; fi; echo $REEVE_TASK >> list`)
	if g := w.endsWith("list"); len(g.Setbacks) > 0 {
		t.Error(g.Setbacks)
	}
}

func TestNewWordsLetTheTaskUnderWayFinishAndReplanTheRest(t *testing.T) {
	w := halfWay(t, plans("c", `"b"`))
	w.sh("reeve goal amend t1 'Add the third part.'")
	w.allowAsk()
	w.endsWith("made/a made/b made/c")
	w.contains("the replan", w.askedAs("planner")[0].LastText(), "Add the third part.")

	// A template has all the work, under the contract as it is now.
	w.sh("reeve goal amend t1 --verify 'test -f made/c' --verify 'test -d made'")
	w.endsWith("made/a made/b made/c")
	w.sh("reeve goal save t1 parts")
	g := w.pursue(0, "Build them again", "--workflow", "parts", "--yes", "--agent", maker)
	if states(g) != "a:landed b:landed c:landed" || len(g.Contract) != 2 || g.Contract[1].Text != "test -d made" {
		t.Errorf("%s, under %+v", states(g), g.Contract)
	}
}

func TestATaskThatANewPlanHasReplacedStaysStopped(t *testing.T) {
	w := halfWay(t, plans("b", `"a"`))
	w.steer("cancel", "t3")
	w.pursue(4, "resume", "t1")
	w.allowAsk()
	if g := w.endsWith("made/a made/b"); states(g) != "a:landed b:cancelled b:landed" {
		t.Error(states(g))
	}
	w.refuses("a new plan", "task", "retry", "t3")
}

func TestAGoalIsCheckedAgainWhenItsBranchChanges(t *testing.T) {
	w := halfWay(t, plans("b", `"a"`))
	w.allowAsk()
	w.endsWith("made/a made/b")
	w.startCommand("task", "revert", "t3").wait()
	if g := w.goal("t1"); g.State == board.Verified {
		t.Errorf("it is verified, with %s", states(g))
	}
	w.pursue(4, "resume", "t1")
	w.allowAsk()
	w.endsWith("made/a made/b")
}

func TestAStuckGoalGoesOnWhenAPersonMendsItsTask(t *testing.T) {
	w := newWorld(t, troupe{planner: plans("a", "")}.answer)
	w.commit()
	w.pursue(3, "Build the parts", "--intake", "plan", "--verify", "test -f made/a -a -f made/b", "--yes", "--attempts", "1", "--agent", "script:touch wrong")
	w.steer("edit", "t5", "--agent", "script:rm wrong; mkdir made; touch made/a made/b")
	w.steer("retry", "t5")
	w.work(0, "--task", "t1")
	if w.task("t1", board.Verified, "Review"); len(w.asked()) != 4 {
		t.Errorf("%d plans", len(w.asked()))
	}
}

func TestAGoalSaysWhichOfItsTasksDoesNotGoOn(t *testing.T) {
	w := halfWay(t, nil)
	w.steer("move", "t3", "Done", "--now")
	w.contains("the reason", w.pursue(4, "resume", "t1").Reason, "t3 does not go on")
}

func TestAContractThatIsAmendedDuringTheWorkIsWhatIsProved(t *testing.T) {
	began, amended := make(chan bool), make(chan bool)
	w := newWorld(t, func(r modeltest.Request) modeltest.Reply {
		if r.Step() == 0 {
			close(began)
			<-amended
		}
		return modeltest.Steps(writes("a"), say("Done."), writes("b"), say("Done."))(r)
	})
	w.commit()
	p := w.startCommand("goal", "Make the files", "--intake", "task", "--verify", "test -f a", "--json")
	<-began
	w.sh("reeve goal amend t1 --verify 'test -f b'")
	close(amended)
	p.expect(0)
	w.endsWith("a b")
}

func TestAGoalIsNotTakenAwayFromItsTasks(t *testing.T) {
	w := halfWay(t, nil)
	for _, command := range []string{"verify t1", "move t1 next", "archive t1", "message t1 Hurry"} {
		w.refuses("t1", strings.Fields("task "+command)...)
	}
	w.refuses("wait only", "task", "edit", "t3", "--after", "t1")
	w.steer("message", "t3", "Take care.")
	w.allowAsk()
	w.endsWith("made/a made/b")
}

func TestAGoalGoesOnFromABackup(t *testing.T) {
	pgtest.OnlySQLite(t)
	w := halfWay(t, nil)
	w.sh("reeve backup ../all.zip && reeve restore ../all.zip --force")
	w.endsWith("made/a made/b")
}

func TestAGoalOutlivesItsCheckouts(t *testing.T) {
	w := halfWay(t, nil)
	w.sh("reeve gc --all")
	w.allowAsk()
	w.endsWith("made/a made/b")
	w.sh("reeve gc --all && reeve task land t1 && test -f made/b")
	w.refuses("reeve task revert t1", "task", "revert", "t3")
}

func TestAPersonChecksOutAGoalsBranchAndCommitsThere(t *testing.T) {
	w := halfWay(t, nil)
	w.sh("git switch -q " + w.goal("t1").Branch + " && touch mine && git add mine && git -c user.name=P -c user.email=p@example.com commit -qm mine")
	w.allowAsk()
	w.endsWith("made/a made/b mine")
	w.sh("git switch -q - && reeve task land t1 && test -f mine")
}

func TestAnAmendmentHoldsForAPlanThatWaits(t *testing.T) {
	w := newWorld(t, troupe{planner: modeltest.Steps(say(`{"intake":"plan","tasks":[{"key":"c","title":"Make c","checks":["test -f made/c"]}]}`))}.answer)
	w.commit()
	w.write("../plan.yaml", chain)
	w.pursue(4, "Build the parts", "--plan", "../plan.yaml", "--role", "worker="+maker)
	w.refuses(`no task covers "test -f made/c"`, "goal", "amend", "t1", "--verify", "test -f made/c")
	w.sh("reeve goal amend t1 --verify 'test -f made/b'")
	w.contains("the contract", fmt.Sprint(w.goal("t1").Proposal.Plan.Checks), "[test -f made/b test -f made/a -a")
	w.sh("reeve goal amend t1 'Only c is needed.' --verify 'test -f made/c'")
	w.pursue(4, "resume", "t1")
	w.contains("the planner's request", string(w.lastAsked().Body), "Only c is needed.", "The plan as it stands")
	w.pursue(0, "approve", "t1")
	w.endsWith("made/c")
}

func TestARaisedCapHoldsForTheTasksUnderWay(t *testing.T) {
	w := newWorld(t, modeltest.Steps(writes("1"), writes("2"), writes("3"), writes("4"), writes("5"), writes("made"), say("Done.")))
	w.commit()
	w.write("../plan.yaml", "intake: plan\nchecks: [test -f made]\ntasks: [{key: a, title: Work, checks: [test -f made]}]")
	w.pursue(5, "Work for long", "--plan", "../plan.yaml", "--yes", "--max-turns", "2")
	w.sh("reeve goal amend t1 --max-turns 50")
	w.pursue(0, "resume", "t1")
}

func TestJudgesSpendFromTheGoalsBudget(t *testing.T) {
	w := newWorld(t, troupe{judge: func(r modeltest.Request) modeltest.Reply {
		return calls(call("glob", "pattern", fmt.Sprint("*", r.Step())))
	}}.answer)
	w.commit()
	w.write("../plan.yaml", "intake: plan\ncriteria: [It is fine]\ntasks: [{key: a, title: Make a, criteria: [It is fine]}, {key: b, title: Make b, criteria: [It is fine]}]")
	if g := w.pursue(5, "Build the parts", "--plan", "../plan.yaml", "--yes", "--agent", maker, "--max-turns", "6", "--parallel", "1"); len(w.asked()) > 6 || g.Usage.Calls != 6 {
		t.Errorf("%d calls, and %d reported", len(w.asked()), g.Usage.Calls)
	}
}

func TestAConfinedGoalBuildsOnATaskAndLands(t *testing.T) {
	w := confinedWorld(t, nil)
	w.commit()
	w.write("../plan.yaml", chain)
	first := w.addTask("Make z", "--agent", maker, "--verify", "test -f made/z", "--land")
	query[op.GoalDetail](w, "goal", "Build the parts", "--plan", "../plan.yaml", "--yes", "--agent", maker, "--after", first, "--land", "--no-wait")
	w.work(0)
	w.task("t2", board.Landed, "Done")
	w.sh("test -f made/a -a -f made/b -a -f made/z")
}

func TestAGoalInAPlainFolderIsOneTask(t *testing.T) {
	w := newWorld(t, troupe{planner: modeltest.Steps(plansDiamond(modeltest.Request{}), say(`{"intake":"task","checks":["test -f made/a"]}`))}.answer)
	w.pursue(0, "Make a", "--role", "worker="+maker, "--yes", "--land")
	w.sh("test -f made/a")
}

func TestAGoalSpansRepositories(t *testing.T) {
	w := newWorld(t, nil)
	w.commit()
	w.sh("git clone -q . ../other && git clone -q . ../third")
	w.write("../plan.yaml", `intake: plan
checks: [test -f ../other/t2, test -f t3]
tasks: [{key: a, title: One, checks: [test -f ../other/t2]}, {key: b, title: Two, after: [a], checks: [test -f t3]}]`)
	w.pursue(0, "Change them all", "--plan", "../plan.yaml", "--yes", "--land", "--repo", ".", "--repo", "../other", "--repo", "../third",
		"--agent", `script:if [ -f ../other/t2 ]; then touch t3; else touch ../other/t2; fi`)
	w.sh("test -f t3 -a -f ../other/t2")
}

func TestAGoalsTasksShareDocuments(t *testing.T) {
	w := newWorld(t, nil)
	w.commit()
	w.write("../plan.yaml", "intake: plan\nchecks: [grep -q needle t3]\ntasks: [{key: a, title: One, checks: [test -f t2]}, {key: b, title: Two, after: [a], checks: [grep -q needle t3]}]")
	w.pursue(0, "Pass it on", "--plan", "../plan.yaml", "--yes", "--agent", `script:if grep -q 'findings of t1'; then reeve mcp call document_show '{"id":"t1","name":"findings"}'
else reeve mcp call document_write '{"id":"t1","name":"findings","content":"needle"}'; fi > $REEVE_TASK`)
}

func TestAGoalKeepsNoSecret(t *testing.T) {
	w := newWorld(t, nil)
	w.env = append(w.env, "MY_API_KEY=hunter2hunter2zebra99")
	w.commit()
	w.write("../plan.yaml", strings.Replace(chain, "title: Make a", "title: Make a, description: use hunter2hunter2zebra99", 1))
	w.refuses("secret", "goal", "Build the parts", "--plan", "../plan.yaml", "--agent", maker, "--no-wait")
	w.write("../plan.yaml", chain)
	query[op.GoalDetail](w, "goal", "Build the parts", "--plan", "../plan.yaml", "--agent", maker, "--no-wait")
	w.refuses("secret", "goal", "amend", "t1", "--verify", "echo hunter2hunter2zebra99")
	w.lacks("the home", w.sh(`find "$REEVE_HOME" -maxdepth 1 -type f -exec cat {} + | grep -ao hunter2hunter2zebra99 || true`), "zebra99")
}

func TestAnEmptyPlanFileBuysNoPlanner(t *testing.T) {
	w := newWorld(t, nil)
	w.write("plan.yaml", "\r\n")
	w.refuses("plan.yaml is empty", "goal", "Build the parts", "--plan", "plan.yaml", "--yes")
}

func TestAGoalWaitsForWorkThatLandedBesideItsBranch(t *testing.T) {
	w := halfWay(t, nil)
	w.sh("git switch -q " + w.goal("t1").Branch + " && echo mine > made/b")
	w.allowAsk()
	w.pursue(4, "resume", "t1")
	w.sh("grep -q mine made/b && rm made/b && git switch -q -")
	w.allowAsk()
	w.endsWith("made/a made/b")
}

func TestATaskThatAPersonArchivesIsReplannedAndStaysStopped(t *testing.T) {
	w := halfWay(t, plans("b", `"a"`))
	w.steer("archive", "t3")
	w.pursue(4, "resume", "t1")
	w.steer("restore", "t3")
	w.allowAsk()
	if g := w.endsWith("made/a made/b"); states(g) != "a:landed b:cancelled b:landed" {
		t.Error(states(g))
	}
}

func TestAGoalDoesNotDropAnAgentThatItWasGiven(t *testing.T) {
	newWorld(t, nil).refusedWith("a goal takes one --agent", "goal", "Build the parts", "--agent", "script:true", "--agent", "script:false")
}
