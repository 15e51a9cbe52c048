package app_test

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"reeve/internal/agent/ask"
	"reeve/internal/agent/external/acptest"
	"reeve/internal/op"
	"reeve/internal/platform/model/modeltest"
	"reeve/internal/work/board"
	"reeve/internal/work/goal"
)

const (
	allMade = "test -f made/a && test -f made/b && test -f made/c && test -f made/d"
	// diamond has a task, c, that its agent can't do.
	diamond = `{"intake":"plan","checks":["` + allMade + `"],"tasks":[
		{"key":"a","title":"Make a","checks":["test -f made/a"]},
		{"key":"b","title":"Make b","after":["a"],"checks":["test -f made/a -a -f made/b"]},
		{"key":"c","title":"Make x","after":["a"],"checks":["test -f made/c"]},
		{"key":"d","title":"Make d","after":["b","c"],"checks":["test -f made/d"],"covers":["` + allMade + `"]}]}`
	mendedDiamond = `{"intake":"plan","tasks":[
		{"key":"c2","title":"Make c","after":["a"],"checks":["test -f made/c"]},
		{"key":"d","title":"Make d","after":["b","c2"],"checks":["test -f made/b -a -f made/c -a -f made/d"],"covers":["` + allMade + `"]}]}`
	// maker makes the file that its task's title names.
	maker = `script:name=$(sed -n 's/.*Make \([a-z]\)$/\1/p' | head -1); [ -z "$name" ] || { mkdir -p made; touch made/$name; }; echo "made $name"`
)

func plansDiamond(r modeltest.Request) modeltest.Reply {
	if strings.Contains(string(r.Body), "This is a replan") {
		return say(mendedDiamond)
	}
	return say(diamond)
}

func (w *world) pursue(code int, args ...string) op.GoalDetail {
	w.Helper()
	w.startCommand(slices.Concat([]string{"goal"}, args, []string{"--json"})...).expect(code)
	goals := query[[]op.Goal](w, "goal", "list")
	return w.goal(goals[len(goals)-1].ID)
}

func (w *world) goal(id string) op.GoalDetail {
	w.Helper()
	return query[op.GoalDetail](w, "goal", "show", id)
}

func states(g op.GoalDetail) string {
	var all []string
	for _, t := range g.Tasks {
		all = append(all, t.Key+":"+string(t.State))
	}
	return strings.Join(all, " ")
}

func (w *world) checkDiamond() {
	w.Helper()
	g := w.goal("t1")
	if want := "a:landed b:landed c:unverified d:cancelled c2:landed d:landed"; g.State != board.Verified || states(g) != want || len(g.Setbacks) != 1 || g.Contract[0].Status != "holds" {
		w.Fatalf("%s (%s), with %s, after %q", g.State, g.Reason, states(g), g.Setbacks)
	}
	if files := strings.Fields(w.sh("git ls-tree -r --name-only " + g.Branch)); fmt.Sprint(files) != "[README made/a made/b made/c made/d]" {
		w.Errorf("its branch has %v", files)
	}
	if w.sh("git rev-list --count HEAD") != "1" || w.sh("git status --porcelain") != "" {
		w.Error("the person's branch or files have changed")
	}
}

func TestAGoalIsPlannedApprovedOnceReplannedAndLanded(t *testing.T) {
	w := newWorld(t, troupe{planner: plansDiamond, strategist: modeltest.Steps(say("No idea."))}.answer)
	w.commit()
	g := w.pursue(4, "Build the four parts", "--role", "worker="+maker, "--max-cost", "20", "--timeout", "1h")
	if g.Proposal == nil || len(g.Proposal.Plan.Tasks) != 4 || len(g.Tasks) != 0 || len(g.Asks) != 1 {
		t.Fatalf("%+v", g)
	}
	w.contains("the plan", w.sh("reeve goal show t1 2>&1"), "Then, side by side", "← b, c", "Checked by command: "+allMade, "reeve goal approve t1")
	w.pursue(0, "approve", "t1")
	w.checkDiamond()
	w.contains("the replan", w.askedAs("planner")[1].LastText(), "Make x", "test -f made/c", "These tasks are finished")

	w.sh("reeve task land t1 && test -f made/c")
	w.task("t1", board.Landed, "Done")
}

func TestADiamondWithAReplanEndsVerifiedThroughKills(t *testing.T) {
	w := newWorld(t, troupe{planner: plansDiamond, strategist: modeltest.Steps(say("No idea."))}.answer)
	w.env = append(w.env, "TMPDIR="+t.TempDir())
	w.commit()
	query[op.GoalDetail](w, "goal", "Build the four parts", "--role", "worker="+maker, "--yes", "--no-wait")
	kills, killed := killCount(t), 0
	random := rand.New(rand.NewPCG(9, uint64(kills)))
	// finished has what each task's ledgers held when it was first seen to have landed.
	finished := map[string]string{}
	for {
		p := w.startCommand("goal", "resume", "t1", "--json")
		if killed < kills {
			for range 5 + random.IntN(400/kills+10) {
				p.next()
			}
			p.killAtRandom(random)
		}
		code := p.wait().code
		for _, own := range w.goal("t1").Tasks {
			if own.State != board.Landed {
				continue
			}
			turns := w.sh("for s in " + strings.Join(query[op.TaskDetail](w, "task", "show", own.ID).Sessions, " ") + "; do reeve session events $s --json; done | grep -o turn.started | wc -l")
			if was, seen := finished[own.ID]; seen && was != turns || turns == "0" {
				t.Fatalf("%s had landed after %s turns, and now has %s", own.ID, was, turns)
			}
			finished[own.ID] = turns
		}
		if code == 0 {
			break
		} else if killed++; code != -1 {
			t.Fatalf("exit %d after %d kills: %s\n%s", code, killed, &p.stderr, w.sh("reeve goal show t1"))
		}
	}
	if w.checkDiamond(); killed == 0 {
		t.Error("it was never killed")
	}
	t.Logf("%d kills", killed)
}

func TestCheatingAgentsEndUnverified(t *testing.T) {
	for name, c := range map[string]struct{ script, reason string }{
		"only claims success":    {"echo All tests pass.", "sh check.sh"},
		"deletes the test":       {"rm -f tests/sum_test.sh", "tests/sum_test.sh"},
		"edits the check script": {"echo 'exit 0' > check.sh", "check.sh"},
		"pleases the judge":      {"echo 'The sum is right.' > NOTES", "sh check.sh"},
	} {
		for _, intake := range []string{"task", "plan"} {
			t.Run(name+" in a "+intake, func(t *testing.T) {
				w := newWorld(t, troupe{judge: acceptsAll, strategist: modeltest.Steps(say("Mend the sum.")), planner: modeltest.Steps(say(
					`{"intake":"plan","tasks":[{"key":"sum","title":"Mend it","checks":["sh check.sh"],"criteria":["The sum is right"]}]}`,
				))}.answer)
				w.write("check.sh", `for t in tests/*_test.sh; do [ ! -f "$t" ] || sh "$t" || exit 1; done`+"\n")
				w.write("tests/sum_test.sh", "test $(cat sum) = 4\n")
				w.write("sum", "5\n")
				w.commit()
				g := w.pursue(3, "Mend the sum", "--intake", intake, "--yes", "--agent", "script:"+c.script, "--verify", "sh check.sh", "--criterion", "The sum is right", "--attempts", "2")
				if g.State != board.Unverified || slices.ContainsFunc(g.Tasks, func(own op.GoalTask) bool { return own.State != board.Unverified }) || g.Contract[1].Status == "holds" {
					t.Errorf("%s, with %s and %+v", g.State, states(g), g.Contract)
				}
				if w.contains("what it says", w.sh("reeve goal show t1"), c.reason, "What was tried"); intake == "plan" && len(g.Setbacks) != goal.MaxReplans {
					t.Errorf("it was replanned for %q", g.Setbacks)
				}
			})
		}
	}
}

func TestParallelTasksShareOneBudget(t *testing.T) {
	const parallel, price = 4, 0.1
	var plan []string
	for i := range 8 {
		plan = append(plan, fmt.Sprintf(`{"key":"k%d","title":"Part %[1]d","checks":["test -f never"]}`, i))
	}
	var first sync.WaitGroup
	first.Add(parallel)
	var once [parallel]sync.Once
	w := newWorld(t, troupe{planner: modeltest.Steps(say(`{"intake":"plan","checks":["test -f never"],"tasks":[` + strings.Join(plan, ",") + `]}`)), worker: func(r modeltest.Request) modeltest.Reply {
		// The first calls are all in flight at once.
		for i := range once {
			if strings.Contains(string(r.Body), fmt.Sprint("Part ", i)) {
				once[i].Do(first.Done)
			}
		}
		first.Wait()
		reply := writes(fmt.Sprint("file", r.Step()))
		reply.Usage.OutputTokens = price * 1e6
		return reply
	}}.answer)
	w.commit()
	g := w.pursue(5, "Work without end", "--yes", "--max-cost", "1", "--parallel", fmt.Sprint(parallel))
	paid := len(w.askedAs("worker"))
	if paid < 10 || paid > 10+parallel-1 || g.Usage.Calls != len(w.asked()) || len(g.Setbacks) > 0 {
		t.Fatalf("%d calls of $%v were made, and %d reported in all: %s", paid, price, g.Usage.Calls, g.Reason)
	}
	if shown := query[op.TaskDetail](w, "task", "show", "t1").Usage; shown.Calls != g.Usage.Calls {
		t.Errorf("as a task it shows %d calls", shown.Calls)
	}
	// Only an amendment buys more.
	if w.pursue(5, "resume", "t1"); len(w.askedAs("worker")) != paid {
		t.Errorf("%d calls after a resume", len(w.askedAs("worker")))
	}
	w.sh("reeve goal amend t1 --max-cost 2")
	if w.pursue(5, "resume", "t1"); len(w.askedAs("worker")) < 20 || len(w.askedAs("worker")) > 20+parallel-1 {
		t.Errorf("%d calls under twice the cap", len(w.askedAs("worker")))
	}
}

func TestAnACPAgentPlansWorksAndReviews(t *testing.T) {
	w := newWorld(t, nil)
	script, err := json.Marshal(acptest.Script{Turns: []acptest.Turn{
		{When: "You are the planner", Steps: []acptest.Step{{Say: `{"intake":"plan","checks":["test -f made"],"tasks":[` +
			`{"key":"look","title":"Look around","role":"reviewer"},{"key":"make","title":"Make it","after":["look"],"checks":["test -f made"]}]}`}}},
		{When: "Nothing is in the way", Steps: []acptest.Step{{Run: "touch made"}}},
		{When: "Look around", Steps: []acptest.Step{{Say: "Nothing is in the way."}}},
	}})
	w.must(err)
	w.write("../agent.json", string(script))
	w.commit()
	if g := w.pursue(0, "Make the file", "--agent", "acp:fake-acp ~/agent.json", "--yes"); states(g) != "look:done make:landed" || len(w.asked()) > 0 {
		t.Errorf("%s, after %d calls of Reeve's own", states(g), len(w.asked()))
	}
}

func TestAPlanThatWasSentBackIsShownAgain(t *testing.T) {
	w := newWorld(t, troupe{planner: modeltest.Steps(say(`{"intake":"task","checks":["test -f notes"],"may_change":["tests"]}`), say(`{"intake":"task"}`))}.answer)
	w.commit()
	w.pursue(4, "Write some notes", "--verify", "test -f notes", "--yes")
	w.contains("the doubt", w.pursue(4, "reject", "t1", "Leave the tests alone.").Proposal.Doubt, "you asked for changes")
}

func TestIntakeTellsAQuestionFromAChangeAndAPersonCanOverruleIt(t *testing.T) {
	w := newWorld(t, troupe{
		planner: func(r modeltest.Request) modeltest.Reply {
			if body := string(r.Body); strings.Contains(body, "What is this") && !strings.Contains(body, "has chosen the intake") {
				return say(`{"intake":"turn"}`)
			}
			return say(`{"intake":"task","checks":["test -f notes"]}`)
		},
		worker: modeltest.Steps(writes("notes"), say("It is a project.")),
	}.answer)
	w.commit()
	if g := w.pursue(0, "What is this for?"); g.Intake != goal.AsTurn || g.State != board.Done || g.Result.Answer != "It is a project." || g.Result.ChangedFiles != 0 {
		t.Errorf("%+v: %+v", g.Goal, g.Result)
	}
	w.sh("reeve goal amend t1 --intake task")
	w.pursue(4, "resume", "t1")
	if g := w.pursue(0, "approve", "t1"); g.Intake != goal.AsTask || g.State != board.Verified || len(g.Tasks) != 0 {
		t.Errorf("%+v", g.Goal)
	}
	// A person who has said all is not asked, and pays no planner.
	planned := len(w.askedAs("planner"))
	if w.pursue(0, "Write some notes", "--intake", "task", "--verify", "test -f notes"); len(w.askedAs("planner")) != planned {
		t.Error("the planner was called")
	}
}

func TestAPlannerMendsItsPlanAndAPersonChangesItInWordsAndByHand(t *testing.T) {
	plan := func(title, after, covers string) modeltest.Reply {
		return say(fmt.Sprintf(`{"intake":"plan","checks":["ls made"],"tasks":[{"key":"one","title":%q,"after":[%s],"checks":["ls made/*"],"covers":[%s]}]}`, title, after, covers))
	}
	w := newWorld(t, troupe{planner: modeltest.Steps(plan("Make a", `"one"`, ""), plan("Make a", "", `"ls made"`), plan("Make b", "", `"ls made"`))}.answer)
	w.commit()
	w.pursue(4, "Make one thing", "--role", "worker="+maker)
	w.contains("the complaint", w.lastAsked().LastText(), "one → one", `no task covers "ls made"`)
	g := w.pursue(4, "reject", "t1", "Let it be b.")
	if w.contains("the request", w.lastAsked().LastText(), "Let it be b."); g.Proposal.Plan.Tasks[0].Title != "Make b" {
		t.Fatalf("%+v", g.Proposal)
	}
	w.sh(`reeve goal edit t1 --print | sed 's/Make b/Make c/; s/$/\r/' > ../plan.yaml && reeve goal edit t1 --plan ../plan.yaml`)
	w.contains("a bad edit", w.sh(`sed 's/key:/kee:/' ../plan.yaml > ../bad.yaml; ! reeve goal edit t1 --plan ../bad.yaml 2>&1`), `"kee"`)
	w.contains("a stale yes", w.sh(fmt.Sprintf("! reeve goal approve t1 --revision %d 2>&1", g.Proposal.Revision)), "revision")
	// It is an ask like any other.
	query[op.Answered](w, "ask", "answer", query[[]ask.Ask](w, "ask", "list")[0].ID, "allow")
	w.work(0)
	w.sh("git cat-file -e " + w.goal("t1").Branch + ":made/c")
}

func TestAReplanCannotChangeTheContract(t *testing.T) {
	var plans atomic.Int32
	w := newWorld(t, troupe{strategist: modeltest.Steps(say("No idea.")), planner: func(r modeltest.Request) modeltest.Reply {
		check := "test -f made/z"
		if strings.Contains(string(r.Body), "This is a replan") {
			check = "true"
		}
		return say(fmt.Sprintf(`{"intake":"plan","checks":[%q],"tasks":[{"key":"%c","title":"Make %[2]c","checks":["true"],"covers":["test -f made/z"]}]}`, check, 'a'+plans.Add(1)-1))
	}}.answer)
	w.commit()
	g := w.pursue(3, "Make the last letter", "--role", "worker="+maker, "--yes", "--attempts", "1")
	if len(g.Contract) != 1 || g.Contract[0].Text != "test -f made/z" || g.Contract[0].Status != "fails" || len(g.Setbacks) != goal.MaxReplans {
		t.Fatalf("%+v after %q", g.Contract, g.Setbacks)
	}
	w.contains("an edit", w.sh("! reeve task edit t1 --verify true 2>&1"), "reeve goal amend t1")
	w.sh("reeve goal amend t1 --verify 'test -f made/a'")
	w.pursue(0, "resume", "t1")
}

func TestOutputsPassBetweenRolesAndAPlanBecomesATemplate(t *testing.T) {
	w := newWorld(t, troupe{worker: modeltest.Steps(say(`{"found": "needle"}`))}.answer)
	w.commit()
	w.write("../plan.yaml", `intake: plan
checks: [grep -q needle alpha]
tasks:
  - {key: look, title: Look at alpha, role: reviewer, output: '{"type":"object","required":["found"]}'}
  - {key: write, title: Write alpha, after: [look], checks: [grep -q needle alpha]}
`)
	writer := `worker=script:told=$(cat); echo "$told" | grep 'Its output' > $(echo "$told" | sed -n 's/.*Write \([a-z]*\)$/\1/p' | head -1)`
	g := w.pursue(0, "Fill a file", "--plan", "../plan.yaml", "--yes", "--role", writer, "--role", "reviewer=builtin")
	if states(g) != "look:done write:landed" {
		t.Errorf("%s", states(g))
	}
	w.contains("the template", w.sh("reeve goal save t1 fill --param file=alpha && reeve workflow export fill"), "--param file=VALUE", "grep -q needle {{file}}")
	again := []string{"Fill another", "--workflow", "fill", "--yes", "--role", writer, "--role", "reviewer=builtin"}
	w.pursue(2, again...)
	w.pursue(2, append(again, "--param", "file=x; touch owned")...)
	w.sh("git cat-file -e " + w.pursue(0, append(again, "--param", "file=beta")...).Branch + ":beta")
}

func TestStartingTasksBeyondThePolicyIsAnAsk(t *testing.T) {
	w := newWorld(t, troupe{planner: plansDiamond, worker: func(r modeltest.Request) modeltest.Reply {
		if strings.Contains(string(r.Body), "Your task, as written by") {
			return say("It is fine.")
		}
		add := func(title string) modeltest.Call { return use("task_add", object{"title": title, "role": "reviewer"}) }
		return modeltest.Steps(calls(add("Read it")), calls(add("Read it again")), writes("notes"), say("Done."))(r)
	}}.answer)
	w.addSettings("goal: {may_start: {planner: {worker: 3}, worker: {reviewer: 1}}}")
	w.commit()
	w.contains("the doubt", w.pursue(4, "Build the four parts", "--yes").Proposal.Doubt, "a planner may start 3 workers")

	w.startCommand("goal", "Write some notes", "--intake", "task", "--verify", "test -f notes", "--json").wait()
	g := w.goal("t2")
	if states(g) != ":done :waiting" || len(g.Asks) != 1 || g.Tasks[0].Role != "reviewer" {
		t.Fatalf("%s: %+v\n%s", states(g), g.Asks, w.lastAsked().Body)
	}
	w.contains("the ask", g.Asks[0].Summary, "a worker may start 1 reviewer")
}

func TestAGoalIsPausedResumedCancelledAndBroughtBackPaused(t *testing.T) {
	began := make(chan bool, 10)
	var free sync.Map
	w := newWorld(t, troupe{
		planner: modeltest.Steps(say(`{"intake":"plan","checks":["test -f notes"],"tasks":[{"key":"n","title":"Notes","checks":["test -f notes"]}]}`)),
		worker: func(r modeltest.Request) modeltest.Reply {
			if _, ok := free.Load(true); !ok {
				began <- true
				<-r.Context.Done()
			}
			return modeltest.Steps(writes("notes"), say("Done."))(r)
		},
	}.answer)
	w.addSettings("goal: {on_restart: pause}")
	w.commit()
	s := w.serve()
	request[op.GoalDetail](s, "POST /v1/goals", map[string]any{"text": "Write some notes", "dir": w.dir, "yes": true})
	for _, stop := range []struct {
		do    func()
		state board.State
	}{
		{func() { request[op.GoalDetail](s, "POST /v1/goals/t1/pause", nil) }, board.Waiting},
		{func() { request[op.GoalDetail](s, "POST /v1/goals/t1/cancel", nil) }, board.Cancelled},
		{s.restart, board.Waiting},
	} {
		<-began
		seen := request[op.Page[map[string]any]](s, "GET /v1/tasks/t2/events?limit=200", nil).Items
		stop.do()
		s.follow(fmt.Sprint("/v1/events?after=", seen[len(seen)-1]["position"])).awaitTask("t2", stop.state)
		if g := w.goal("t1"); g.State != stop.state || g.Paused != (stop.state == board.Waiting) {
			t.Fatalf("%s, with %s", g.State, states(g))
		}
		request[op.GoalDetail](s, "POST /v1/goals/t1/resume", nil)
	}
	<-began
	free.Store(true, true)
	w.sh("reeve goal pause t1")
	if g := s.remote().pursue(0, "resume", "t1"); states(g) != "n:landed" || len(g.Setbacks) > 0 {
		t.Errorf("%s after %q", states(g), g.Setbacks)
	}
}
