package app_test

import (
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"reeve/internal/op"
	"reeve/internal/platform/model"
	"reeve/internal/platform/model/modeltest"
	"reeve/internal/work/attention"
	"reeve/internal/work/board"
	"reeve/internal/work/optimize"
)

func rewording(words ...string) string {
	var commands []string
	for _, to := range words {
		commands = append(commands, "sed -i.old 's/SOMEHOW/"+to+"/' reeve-workflow.yaml; rm *.old")
	}
	return strings.TrimPrefix(byTrial(commands...), "script:")
}

// tidy expects that rehearsals have left nothing that a person would come across.
func (w *world) tidy() {
	w.Helper()
	listed := len(query[[]op.Task](w, "task", "list")) + len(query[[]op.Task](w, "task", "list", "--archived")) + len(query[[]attention.Item](w, "attention", "list"))
	if left := w.sh("git branch --list 'reeve/*'; git status --porcelain; find " + w.home + "/checkouts -mindepth 1"); left != "" || listed > 0 {
		w.Errorf("%d tasks and items are listed, and left behind: %s", listed, left)
	}
}

func TestARehearsalIsAllOfTheWorkflowButItsLanding(t *testing.T) {
	w := costlyWorld(t, modeltest.Steps())
	w.write(w.home+"/agents/tester.yaml", "driver: script\ncommand: sh tester.sh\n")
	w.write(w.home+"/workflows/ship.yaml", `steps:
  - {name: Red, agent: tester, proof: red, wip: 1, prompt: "Test it SOMEHOW. {{task}}", on_enter: [start_agent], on_turn_complete: [{move: next}]}
  - name: Build
    prompt: "Build it SOMEHOW."
    verify: [test ! -e mess]
    on_enter: [fresh_context, start_agent]
    on_turn_complete: [{run: touch formatted}, {approval: Good}, land]
    on_landed: [{run: touch deployed}]
`)
	w.write("check.sh", ". ./lib.sh; test ! -e tests/new.sh || . tests/new.sh\n")
	w.write("tester.sh", `case $(cat) in *LAZILY*) echo true > tests/new.sh;; *) echo 'test "$built" = yes' > tests/new.sh;; esac`)
	w.write("agent.sh", `prompt=$(cat); case $prompt in
		*'This is trial'*) echo "$prompt" | { `+rewording("LAZILY", "MESSILY", "THRIFTILY")+`; };;
		*MESSILY*) touch mess; echo built=yes cost=1 >> lib.sh;;
		*THRIFTILY*) echo built=yes cost=20 >> lib.sh;;
		*) echo built=yes >> lib.sh;;
	esac`)
	w.commit()
	// It needs no branch to start from, and no hook hears of its tasks.
	head := w.sh("git checkout -q --detach; git rev-parse HEAD")
	w.addSettings("hooks: {TaskCreated: [{hooks: [{command: 'true'}]}], TaskChanged: [{hooks: [{command: 'true'}]}]}")
	o := studied[optimize.Optimisation](w, 0, optimizing("--workflow", "ship", "--task", "Make it cheap", "--task", "Make it good", "--trials", "3", "--agent", "script:sh agent.sh",
		"--metric", "test -e formatted -a -e tests/new.sh -a ! -e deployed && sh bench.sh")...)
	if got := verdicts(o); len(got) != 4 || !strings.Contains(got[1], "stopped in Red") || !strings.Contains(got[2], "stopped in Build") || got[3] != "kept" ||
		o.Confirmation.Comparison.Rival != 200 || o.Confirmation.Comparison.Value != 40 {
		t.Errorf("verdicts: %q, and %+v", got, o.Confirmation)
	}
	if w.sh("reeve work >/dev/null 2>&1; git for-each-ref --format='%(objectname)' refs/heads") != head || strings.Contains(w.sh("reeve task events t1 --json"), "hook.") {
		t.Error("a rehearsal has landed, or set off a hook")
	}
	w.tidy()
	w.contains("the refusal", w.sh("reeve task restore t1 2>&1 || true"), "t1 is a rehearsal")
}

func TestARehearsalSurvivesAKillAWrongKeyAndTheStudysCap(t *testing.T) {
	stalled := make(chan struct{})
	var answered, asked atomic.Int32
	w := costlyWorld(t, func(r modeltest.Request) modeltest.Reply {
		switch asked.Add(1) {
		case 2:
			close(stalled)
			<-r.Context.Done()
			return say("")
		case 4:
			return modeltest.Reply{Status: http.StatusUnauthorized, Error: "no such key"}
		}
		answered.Add(1)
		reply := modeltest.Steps(bash("echo cost=50 >> lib.sh"), say("Done."))(r)
		reply.Usage = model.Usage{InputTokens: 500_000, OutputTokens: 500_000}
		return reply
	})
	w.write(w.home+"/workflows/ship.yaml", "steps: [{name: Build, agent: builtin, prompt: Build it SOMEHOW., on_enter: [start_agent]}]\n")
	p := w.startCommand(optimizing("--json", "--workflow", "ship", "--task", "Make it cheap", "--trials", "1", "--max-cost", "1.9", "--timeout", "1h", "--agent", "script:true")...)
	<-stalled
	w.must(p.Process.Kill())
	p.wait()
	// Nobody else takes the task up, outside the study's budget.
	if w.sh("reeve work"); asked.Load() != 2 || len(query[[]op.Task](w, "task", "list")) > 0 {
		t.Fatalf("%d calls", asked.Load())
	}
	id := query[[]op.OptimizationBrief](w, "optimize", "list")[0].ID
	o := studied[optimize.Optimisation](w, 5, "optimize", "resume", id)
	if answered.Load() != 2 || len(o.Rounds[0].Samples) != 1 || *o.Rounds[0].Usage.CostUSD < 2 {
		t.Fatalf("at the cap, after %d calls: %+v", answered.Load(), o)
	}
	if o = studied[optimize.Optimisation](w, 1, "optimize", "resume", id, "--max-cost", "10"); o.Final || len(o.Rounds[0].Samples) != 1 {
		t.Fatalf("with a wrong key: %+v", o)
	}
	if o = studied[optimize.Optimisation](w, 3, "optimize", "resume", id); answered.Load() != 4 || o.Rounds[0].Usage.Calls != 4 || o.Rounds[0].Comparison.Value != 100 {
		t.Errorf("in the end, after %d calls: %+v", answered.Load(), o)
	}
	w.tidy()
}

func TestARehearsalsAgentAddsSubtasksAndChangesNothingElse(t *testing.T) {
	w := costlyWorld(t, func(r modeltest.Request) modeltest.Reply {
		if strings.Contains(string(r.Body), "Your task, as written by") {
			return modeltest.Steps(bash("echo cost=30 >> lib.sh"), say("Done."))(r)
		}
		return modeltest.Steps(
			calls(use("kv_set", object{"key": "k", "value": "1"}), use("task_comment", object{"id": "t1", "text": "Hello"})),
			calls(use("task_add", object{"title": "Cut the cost", "share": true}), use("task_add", object{"title": "Cut it elsewhere"})), calls(call("bash", "command", "echo NOTED | tr A-Z a-z > notes"), use("task_diff", object{})), say("Done."))(r)
	})
	w.write(w.home+"/workflows/ship.yaml", "agent: builtin\nsteps: [{name: Build, prompt: Build it., on_enter: [start_agent]}]\n")
	w.sh("reeve task add 'Mine' --no-start")
	o := studied[optimize.Optimisation](w, 5, optimizing("--workflow", "ship", "--task", "Make it cheap", "--max-turns", "16")...)
	if b := o.Rounds[0]; b.Comparison == nil || b.Comparison.Value != 60 || b.Usage.Calls != 16 {
		t.Errorf("the baseline: %+v", b)
	}
	if mine := w.task("t1", board.Open, "Backlog"); len(mine.Comments) > 0 || strings.Contains(w.sh("reeve kv list --json"), `"k"`) || len(query[[]op.Task](w, "task", "list")) != 1 {
		t.Errorf("the person's board has changed: %+v", mine)
	}
	var told string
	for _, r := range w.asked() {
		told += string(r.Body)
	}
	w.contains("what the agents were told", told, "is not available in this task", "noted")
	if left := w.sh("git branch --list 'reeve/*'; ls " + w.home + "/checkouts | sed -n '/^t[0-9]*-/p'"); left != "" {
		t.Errorf("left behind: %s", left)
	}
}

func TestAServerWithOnePlaceRehearses(t *testing.T) {
	w := costlyWorld(t, modeltest.Steps())
	w.addSettings("server: {max_turns_at_once: 1}")
	w.write(w.home+"/workflows/ship.yaml", "steps: [{name: Build, prompt: Build it SOMEHOW., on_enter: [start_agent]}]\n")
	w.write("agent.sh", `prompt=$(cat); case $prompt in
		*'This is trial'*) echo "$prompt" | { `+rewording("THRIFTILY")+`; };;
		*THRIFTILY*) echo cost=20 >> lib.sh;;
		*) echo cost=70 >> lib.sh;;
	esac`)
	w.commit()
	s := w.serve()
	feed := s.follow("/v1/events?tail=0")
	id := request[op.LeftStudy](s, "POST /v1/optimizations", object{
		"dir": w.dir, "metric": "sh bench.sh", "verify": []string{"sh check.sh"}, "workflow": "ship", "task": []string{"One", "Two"}, "trials": 1, "samples": 2, "agent": "script:sh agent.sh",
	}).ID
	feed.awaitStudy()
	if o := request[optimize.Optimisation](s, "GET /v1/optimizations/"+id, nil); o.Status != "completed" || o.Best != 1 {
		t.Errorf("%s (%s): %q", o.Status, o.Reason, verdicts(o))
	}
	w.tidy()
}
