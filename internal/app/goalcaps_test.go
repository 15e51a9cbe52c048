package app_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"

	"reeve/internal/agent/external/acptest"
	"reeve/internal/agent/session"
	"reeve/internal/agent/spend"
	"reeve/internal/op"
	"reeve/internal/platform/model/modeltest"
	"reeve/internal/platform/store"
	"reeve/internal/work/verify"
)

// runsOf returns the runs of a task's session.
func (w *world) runsOf(task string) []verify.RunStarted {
	w.Helper()
	return payloads[verify.RunStarted](w, query[[]store.Event](w, "session", "events", query[op.TaskDetail](w, "task", "show", task).Session))
}

func TestAGoalsTimeCapStopsItsTasksUntilItIsRaised(t *testing.T) {
	var raised atomic.Bool
	w := newWorld(t, func(r modeltest.Request) modeltest.Reply {
		if !raised.Load() {
			<-r.Context.Done()
		}
		return modeltest.Steps(bash("mkdir -p made; test ! -e made/a || touch made/b; touch made/a"), say("Done."))(r)
	})
	w.commit()
	w.write("../plan.yaml", chain)
	g := w.pursue(5, "Build the parts", "--plan", "../plan.yaml", "--yes", "--timeout", "2s")
	if g.Outcome != session.Limit || g.Reason != "the time cap of 2s was reached" || states(g) != "a:failed b:blocked" || len(g.Setbacks) > 0 {
		t.Fatalf("%s (%s), with %s, after %q", g.Outcome, g.Reason, states(g), g.Setbacks)
	}
	raised.Store(true)
	w.sh("reeve goal amend t1 --timeout 1h")
	w.endsWith("made/a made/b")
	// From the resume on, all run by one clock.
	first, second, last := w.runsOf("t2"), w.runsOf("t3")[0], w.runsOf("t1")[0]
	if from := first[1].ClockFrom; !from.After(first[0].ClockFrom) || !second.ClockFrom.Equal(from) || !last.ClockFrom.Equal(from) || second.Caps.TimeoutMS != 3_600_000 {
		t.Errorf("their clocks are from %v, %v, %v and %v", first[0].ClockFrom, from, second.ClockFrom, last.ClockFrom)
	}
}

func TestAWaitForAnAnswerDoesNotUseUpAGoalsTime(t *testing.T) {
	w := halfWay(t, nil)
	w.sh("reeve goal amend t1 --timeout 1h")
	asked := w.onlyAsk()
	amended := query[op.TaskDetail](w, "task", "show", "t1").Updated
	w.sh("reeve ask answer " + asked.ID + " allow")
	answered := query[op.TaskDetail](w, "task", "show", "t3").Updated
	w.sh("reeve work --task t1")
	if from := w.runsOf("t3")[1].ClockFrom; !from.Equal(answered) {
		t.Errorf("its clock is from %v: it was amended at %v, and answered at %v", from, amended, answered)
	}
}

func TestAnAmendmentHoldsForSubtasksThatAgentsHaveAdded(t *testing.T) {
	w := newWorld(t, func(r modeltest.Request) modeltest.Reply {
		if strings.Contains(string(r.Body), "Your task, as written by") {
			return modeltest.Steps(writes("1"), writes("2"), writes("3"), writes("4"), writes("secret"), writes("own"), writes("notes"), say("Done."))(r)
		}
		return modeltest.Steps(calls(use("task_add", object{"title": "Help", "deny": []string{"Edit(own)"}})), writes("notes"), say("Done."))(r)
	})
	w.commit()
	w.startCommand("goal", "Write some notes", "--intake", "task", "--verify", "test -f notes", "--max-turns", "4", "--parallel", "1", "--json").wait()
	w.sh("reeve goal amend t1 --max-turns 50 --deny 'Edit(secret)'; reeve goal resume t1 || true")
	sub := query[op.TaskDetail](w, "task", "show", "t2")
	if !sub.State.Succeeded() || *sub.Options.MaxTurns != 50 {
		t.Fatalf("the subtask is %s (%s), with %+v", sub.State, sub.Reason, sub.Options)
	}
	if files := w.sh("git ls-tree --name-only " + sub.Branch + " | xargs"); files != "1 2 3 4 README notes" {
		t.Errorf("it has written %s", files)
	}
}

func TestParallelACPAgentsShareOneBudget(t *testing.T) {
	const parallel, price = 4, 0.125
	w := newWorld(t, nil)
	// Each reports its total after a step, and then asks leave for the next.
	var steps []acptest.Step
	for i := 1; i <= 40; i++ {
		steps = append(steps, costing(float64(i)*price), acptest.Step{Ask: object{"toolCallId": fmt.Sprint("c", i), "title": "Think", "kind": "think"}})
	}
	script, err := json.Marshal(doing(steps...))
	w.must(err)
	w.write("../agent.json", string(script))
	plan := "intake: plan\nchecks: [test -f never]\ntasks:\n"
	for i := range 8 {
		plan += fmt.Sprintf("  - {key: k%d, title: Part %[1]d, checks: [test -f never]}\n", i)
	}
	w.write("../plan.yaml", plan)
	w.commit()
	g := w.pursue(5, "Work without end", "--plan", "../plan.yaml", "--agent", "acp:fake-acp ~/agent.json", "--yes", "--max-cost", "1", "--parallel", fmt.Sprint(parallel))
	spent := query[spend.Row](w, "usage", "total").KnownCostUSD
	if spent < 1 || spent > 1+(parallel-1)*price || len(g.Setbacks) > 0 || !strings.Contains(g.Reason, "cap of $1.00") {
		t.Fatalf("$%v was spent: %s", spent, g.Reason)
	}
	if w.pursue(5, "resume", "t1"); query[spend.Row](w, "usage", "total").KnownCostUSD != spent {
		t.Error("a resume has spent more")
	}
}
