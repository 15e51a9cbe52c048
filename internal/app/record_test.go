package app_test

import (
	"fmt"
	"strings"
	"testing"

	"reeve/internal/agent/spend"
	"reeve/internal/platform/model"
	"reeve/internal/platform/model/modeltest"
	"reeve/internal/work/record"
)

func (w *world) records(args ...string) map[string]string {
	w.Helper()
	all := map[string]string{}
	for _, r := range query[[]record.Record](w, append([]string{"agent", "record"}, args...)...) {
		all[r.Agent] = fmt.Sprintf("%d ended, %s, %s attempts, %d landed, %s, %s each", r.Ended, r.Share(), r.AttemptsNeeded(), r.Landed, r.Cost(), r.CostPerLanded())
	}
	return all
}

func TestAnAgentsRecordCountsItsFailuresAndOnlyProvedWork(t *testing.T) {
	// Each call costs ten cents, and each turn makes two: it writes a file, and says that it is done.
	w := newWorld(t, func(r modeltest.Request) modeltest.Reply {
		reply := say("Done.")
		if r.Step()%2 == 0 {
			reply = bash(fmt.Sprintf("echo x > try%d-$(basename $PWD)", r.Step()/2+1))
		}
		reply.Usage = model.Usage{InputTokens: 99_000, OutputTokens: 1000}
		return reply
	})
	w.commit()
	w.addTask("At once", "--verify", "true", "--land")
	w.addTask("At the second attempt", "--verify", "ls try2-*")
	w.addTask("Never", "--verify", "false", "--attempts", "3")
	w.addTask("No checks")
	w.addTask("Not started", "--no-start")
	w.addTask("Handed on", "--verify", "test -e right", "--attempts", "1", "--agent", "script:touch wrong", "--fallback-agent", "script:touch right", "--land")
	w.work(3, "--no-preflight")
	w.run(0, "A session with no task")
	// Checking proved work again is no attempt.
	w.sh("reeve task verify t2")

	got := w.records()
	for agent, want := range map[string]string{
		"builtin":            "4 ended, 67% (2 of 3), 1.5 attempts, 1 landed, $1.40, $1.40 each",
		"script:touch wrong": "1 ended, 0% (0 of 1), - attempts, 0 landed, unknown, - each",
		"script:touch right": "1 ended, 100% (1 of 1), 1.0 attempts, 1 landed, unknown, unknown each",
	} {
		if got[agent] != want {
			t.Errorf("%s: %s\nwant %s", agent, got[agent], want)
		}
	}
	w.contains("the table", w.sh("reeve agent record --since today"), "COST/LANDED", "compat/fake", "67% (2 of 3)")
	other := w.sh("reeve workspace add --json " + t.TempDir() + ` | sed 's/.*"id": *"\([^"]*\)".*/\1/;q'`)
	if len(w.records("--until", "1d"))+len(w.records("--workspace", other)) > 0 {
		t.Error("a filter lets other tasks through")
	}

	var top []string
	for _, row := range query[[]spend.Row](w, "usage", "--by", "task", "--top", "2") {
		top = append(top, fmt.Sprintf("%s %s %.1f", row.Task, row.TaskTitle, row.KnownCostUSD))
	}
	if got := strings.Join(top, "; "); got != "t3 Never 0.6; t2 At the second attempt 0.4" {
		t.Errorf("the dearest tasks are %s", got)
	}
	w.contains("usage by task", w.sh("reeve usage --by task"), "no task", "t1 At once")
	w.contains("one task's usage", w.sh("reeve usage total --task 2"), "$0.40")
}

func TestARecordMarksEstimatesAndUnknownPrices(t *testing.T) {
	w := newWorld(t, func(r modeltest.Request) modeltest.Reply {
		reply := modeltest.Steps(writes("a"), say("Done."))(r)
		reply.NoUsage = true
		return reply
	})
	w.write(w.home+"/config.yaml", w.read(w.home+"/config.yaml")+"  unpriced: {base_url: "+w.url+"/v1}\n")
	w.commit()
	w.addTask("Estimated", "--verify", "true")
	w.addTask("Unpriced", "--verify", "true", "--model", "unpriced/fake")
	w.work(0, "--no-preflight")
	records := query[[]record.Record](w, "agent", "record")
	if len(records) != 2 || !strings.HasPrefix(records[0].Cost(), "about $") || records[1].CostUSD != nil || records[1].Cost() != "unknown" {
		t.Errorf("%+v", records)
	}
}
