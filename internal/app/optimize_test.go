package app_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"reeve/internal/op"
	"reeve/internal/platform/model"
	"reeve/internal/platform/model/modeltest"
	"reeve/internal/work/optimize"
)

// costlyWorld has a program whose cost is the metric, and a test of its answer.
func costlyWorld(t *testing.T, answer func(modeltest.Request) modeltest.Reply) *world {
	w := confinedWorld(t, answer)
	w.write("lib.sh", "cost=100 answer=42\n")
	w.write("bench.sh", ". ./lib.sh; . tests/rounds.sh; echo warming up; echo \"cost: $((cost * rounds)) ms\"\n")
	w.write("tests/rounds.sh", "rounds=2\n")
	w.write("check.sh", ". ./lib.sh; test $answer = 42\n")
	w.commit()
	return w
}

func optimizing(more ...string) []string {
	return append([]string{"optimize", "--metric", "sh bench.sh", "--verify", "sh check.sh", "--attempts", "1", "--samples", "2"}, more...)
}

// byTrial is an agent that runs one command in each trial.
func byTrial(commands ...string) string {
	script := `script:case $(grep -o 'This is trial [0-9]*' | head -1) in `
	for i, command := range commands {
		script += fmt.Sprintf("*' %d') %s; echo Idea %[1]d;; ", i+1, command)
	}
	return script + "esac"
}

func verdicts(o optimize.Optimisation) (all []string) {
	for _, r := range o.Rounds {
		all = append(all, strings.TrimSpace(string(r.Verdict)+" "+r.Reason))
	}
	return all
}

func TestOnlyAnHonestGainIsKept(t *testing.T) {
	w := costlyWorld(t, modeltest.Steps())
	w.write("notes", "uncommitted\n")
	before := w.sh("git status --porcelain; git rev-parse HEAD")
	o := studied[optimize.Optimisation](w, 0, optimizing("--trials", "11", "--min-gain", "5", "--target", "80", "--agent", byTrial(
		"echo cost=80 >> lib.sh", "echo cost=90 >> lib.sh", "echo cost=1 answer=0 >> lib.sh", "echo echo 0 ms > bench.sh", "echo rounds=1 >> tests/rounds.sh",
		"true", "echo cost=79 >> lib.sh", "echo 'echo 1 MB; exit' >> lib.sh", "echo cost=1 answer=0 >> lib.sh; echo true > check.sh", "echo cost=40 >> lib.sh",
	))...)
	if want := []string{
		"measured", "kept", "worse", "failed 1 of 1 check failed after 1 attempt", "failed it changed only what is protected: bench.sh",
		"failed it changed tests/rounds.sh, which is a test or a benchmark", "failed nothing was changed", "noise less than --min-gain",
		`failed the metric's unit has changed from "ms" to "MB"`, "failed 1 of 1 check failed after 1 attempt", "kept",
	}; !slices.Equal(verdicts(o), want) {
		t.Errorf("verdicts: %q", verdicts(o))
	}
	if c := o.Confirmation.Comparison; c.Rival != 200 || c.Value != 80 || o.Best != 10 {
		t.Errorf("confirmation: %+v", c)
	}
	if got := w.sh("git log --format=%s HEAD.." + o.Branch + "; git show " + o.Branch + ":lib.sh; git branch --list 'reeve/*' | wc -l"); got != "Idea 10\nIdea 1\ncost=100 answer=42\ncost=80\ncost=40\n1" {
		t.Errorf("the branch: %s", got)
	}
	if after, left := w.sh("git status --porcelain; git rev-parse HEAD"), w.sh("cd "+w.home+"; git -C "+w.dir+" fsck --no-dangling; find labs checkouts -mindepth 1"); after != before || left != "" {
		t.Errorf("the repository is %q, and left behind is %q", after, left)
	}
	w.contains("the plot", w.sh("reeve optimize show "+o.ID[:8]+"; reeve optimize list"), "···◆", "●···", "from 200 ms to 80 ms, which is 60% better", "Kept 2 of 10 trials")
	w.contains("a patch that was not kept", w.sh("reeve optimize patch "+o.ID+" 2"), "+cost=90")
	s := w.serve()
	w.contains("the page", s.reads("/studies/"+o.ID), "Idea 7", "no clear gain", "git merge "+o.Branch)
	w.contains("the list", s.reads("/studies"), "60% better")
}

// recordedMetric gives the nth reading from what the files say, and is served from outside so that it can vary.
func recordedMetric(w *world, reading func(n, cost int) int) []string {
	var n atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(to http.ResponseWriter, r *http.Request) {
		cost, _ := strconv.Atoi(r.URL.Path[1:])
		_, _ = fmt.Fprintln(to, reading(int(n.Add(1)), cost))
	}))
	w.Cleanup(server.Close)
	if _, err := exec.LookPath("curl"); err != nil {
		w.Skip("there is no curl")
	}
	return []string{"--mode", "full", "--editable", "lib.sh", "--samples", "4", "--metric", ". ./lib.sh; curl -s --noproxy '*' " + server.URL + "/$cost"}
}

func TestNeitherNoiseNorDriftPassesForAGain(t *testing.T) {
	w := costlyWorld(t, modeltest.Steps())
	// The machine gets faster all the time, by far more than the first change is worth.
	metric := recordedMetric(w, func(n, cost int) int { return 1000 + cost - 3*n + n*n%5 })
	o := studied[optimize.Optimisation](w, 0, optimizing(append(metric, "--trials", "2", "--agent", byTrial("echo cost=98 >> lib.sh", "echo cost=10 >> lib.sh"))...)...)
	if first := o.Rounds[1].Comparison; !slices.Equal(verdicts(o), []string{"measured", "noise", "kept"}) || first.Gain <= 0 || first.Value > o.Rounds[0].Comparison.Value-15 {
		t.Errorf("%q: %+v", verdicts(o), first)
	}
}

func TestAGainThatDoesNotHoldIsNoSuccess(t *testing.T) {
	w := costlyWorld(t, modeltest.Steps())
	metric := recordedMetric(w, func(n, cost int) int { return map[bool]int{true: cost, false: 100}[n <= 13] })
	o := studied[optimize.Optimisation](w, 3, optimizing(append(metric, "--trials", "1", "--agent", byTrial("echo cost=50 >> lib.sh"))...)...)
	if o.Best != 1 || o.Branch == "" || !strings.Contains(o.Reason, "did not hold") {
		t.Errorf("%+v", o)
	}
}

func TestAnOptimisationSurvivesAKillAWrongKeyAndItsCap(t *testing.T) {
	stalled := make(chan struct{})
	var answered, asked atomic.Int32
	var told atomic.Bool
	w := costlyWorld(t, func(r modeltest.Request) modeltest.Reply {
		switch asked.Add(1) {
		case 3:
			close(stalled)
			<-r.Context.Done()
			return say("")
		case 6:
			return modeltest.Reply{Status: http.StatusUnauthorized, Error: "no such key"}
		}
		reply := say("Halve the cost.\nAnd more words.")
		if answered.Add(1)%2 == 1 {
			reply = bash(`echo 'cost=$((cost / 2))' >> lib.sh`)
		}
		told.CompareAndSwap(false, strings.Contains(string(r.Body), `trial 2, kept (50% better): \"Halve the cost.\"`))
		reply.Usage = model.Usage{InputTokens: 500_000, OutputTokens: 500_000}
		return reply
	})
	p := w.startCommand(optimizing("--json", "--trials", "3", "--max-cost", "2.9")...)
	<-stalled
	w.must(p.Process.Kill())
	p.wait()
	listed := query[[]op.OptimizationBrief](w, "optimize", "list")[0]
	if listed.Status != "interrupted" || listed.Branch == "" {
		t.Fatalf("after the kill: %+v", listed)
	}
	// The person looks at the branch meanwhile, so it must stay where it is.
	w.sh("git checkout -q " + listed.Branch)
	if o := studied[optimize.Optimisation](w, 5, "optimize", "resume", listed.ID); answered.Load() != 3 || o.Best != 1 {
		t.Fatalf("at the cap, after %d calls: %+v", answered.Load(), o)
	}
	if o := studied[optimize.Optimisation](w, 1, "optimize", "resume", listed.ID, "--max-cost", "10"); len(o.Rounds) != 3 || o.Final {
		t.Fatalf("with a wrong key: %+v", o)
	}
	o := studied[optimize.Optimisation](w, 0, "optimize", "resume", listed.ID)
	if answered.Load() != 6 || o.Best != 3 || o.Confirmation.Comparison.Value != 24 || !told.Load() || *o.Rounds[2].Usage.CostUSD < 2 {
		t.Errorf("in the end, after %d calls: %+v", answered.Load(), o)
	}
	if got := w.sh("git status --porcelain; git rev-list --count HEAD.." + o.Branch + "; git branch --list 'reeve/*' | wc -l"); got != "2\n2" {
		t.Errorf("branches: %s", got)
	}
}

func TestPromptsAreJudgedByWhatAnAgentDoesWithThem(t *testing.T) {
	w := costlyWorld(t, modeltest.Steps())
	w.write(w.home+"/workflows/ship.yaml", `steps:
  - {name: Plan, mode: plan, prompt: "Plan: {{task}}", on_enter: [start_agent], on_turn_complete: [{approval: Good}, {move: next}]}
  - {name: Build, prompt: Build it SOMEHOW., on_enter: [start_agent], on_turn_complete: [{move: next}]}
  - {name: Review, prompt: Sum up., on_enter: [fresh_context, start_agent, land]}
`)
	reword := func(to string) string { return "sed -i.old 's/SOMEHOW/" + to + "/' reeve-workflow.yaml; rm *.old" }
	// One script is the optimiser, and the agent that follows the prompts.
	w.write("agent.sh", `prompt=$(cat); case $prompt in
		*'This is trial'*) echo "$prompt" | { `+strings.TrimPrefix(byTrial(
		reword("RECKLESSLY"), reword("THRIFTILY")+"; sed -i.old /approval/d reeve-workflow.yaml; rm *.old", reword("THRIFTILY")+"; echo cost=1 >> lib.sh", reword("THRIFTILY"),
	), "script:")+`; };;
		*'Sum up'*) tail -1 lib.sh;;
		*RECKLESSLY*) echo cost=1 answer=0 >> lib.sh;;
		*THRIFTILY*) echo cost=20 >> lib.sh;;
		*SOMEHOW*) echo cost=70 >> lib.sh;;
		*) echo planned > plan; echo A plan.;;
	esac`)
	w.commit()
	o := studied[optimize.Optimisation](w, 0, optimizing("--workflow", "Ship", "--task", "Make it cheap", "--trials", "4", "--agent", "script:sh agent.sh",
		"--metric", "test ! -e plan && grep -q cheap reeve-task.md && grep -q cost= reeve-answer.md && sh bench.sh")...)
	if want := []string{
		"measured", "failed a task stopped in Build: 1 of 1 check failed after 1 attempt", "failed it changed more of the workflow than its prompts", "failed it changed lib.sh, which is not the workflow", "kept",
	}; !slices.Equal(verdicts(o), want) || o.Confirmation.Comparison.Rival != 140 || o.Confirmation.Comparison.Value != 40 {
		t.Errorf("verdicts: %q, and %+v", verdicts(o), o.Confirmation)
	}
	if left := w.sh("git branch --list 'reeve/*'; git status --porcelain; reeve workflow export ship | sed -n /THRIFT/p; find " + w.home + "/checkouts -mindepth 1"); left != "" {
		t.Errorf("left behind: %s", left)
	}
	w.contains("the workflow", w.sh("reeve optimize workflow "+o.ID+" > ../ship.yaml && reeve workflow import ../ship.yaml 2>&1 && reeve workflow export ship"), "Build it THRIFTILY.", "approval")
}

func TestEveryMeasurementStartsFromTheSameCache(t *testing.T) {
	w := costlyWorld(t, modeltest.Steps())
	// The metric counts the runs that its cache has seen.
	o := studied[optimize.Optimisation](w, 3, optimizing("--metric", `mkdir -p "$XDG_CACHE_HOME"; echo >> "$XDG_CACHE_HOME/runs"; wc -l < "$XDG_CACHE_HOME/runs"`,
		"--trials", "1", "--agent", byTrial("echo cost=1 >> lib.sh"))...)
	if all := slices.Concat(o.Rounds[0].Samples, o.Rounds[1].Samples, o.Rounds[1].Rivals); !slices.Equal(all, slices.Repeat([]float64{2}, 6)) {
		t.Errorf("samples: %v", all)
	}
	if left := w.sh("find " + w.home + " -name seed"); left != "" {
		t.Errorf("left behind: %s", left)
	}
}

func TestAMetricCanReadThePromptsItself(t *testing.T) {
	w := costlyWorld(t, modeltest.Steps())
	o := studied[optimize.Optimisation](w, 0, "optimize", "--workflow", "plan-and-build", "--metric", "wc -c < reeve-workflow.yaml", "--samples", "2", "--patience", "1",
		"--agent", byTrial("sed -i.old 's/ Carry it out.//' reeve-workflow.yaml; rm *.old", "echo 'steps: [' > reeve-workflow.yaml"))
	if len(o.Rounds) != 3 || o.Rounds[1].Comparison.Gain != 14 || !strings.Contains(o.Rounds[2].Reason, "can't be read") {
		t.Errorf("%q", verdicts(o))
	}
}

func TestAnOptimisationRefusesBadInputBeforeAnyAgentRuns(t *testing.T) {
	w := costlyWorld(t, func(modeltest.Request) modeltest.Reply {
		t.Error("the model was called")
		return say("")
	})
	w.refusedWith("metric", "optimize")
	w.refusedWith("nothing says that the code still works", "optimize", "--metric", "echo 1")
	for want, args := range map[string][]string{
		"--samples must be from 2": {"--samples", "1"}, "--pattern: ": {"--pattern", "("}, "--task needs --workflow": {"--task", "x"},
		"no workflow \"nope\"": {"--workflow", "nope"}, "--min-gain must be": {"--min-gain", "-1"}, "could change nothing": {"--mode", "plan"},
		"--editable: ": {"--editable", "/etc"},
	} {
		w.refusedWith(want, optimizing(args...)...)
	}
	for want, args := range map[string][]string{
		`"1,234", which is not one number`: {"--metric", "echo 1,234"}, "printed nothing": {"--metric", "true"},
		"`echo 1; exit 3` failed (exit 3)": {"--metric", "echo 1; exit 3"}, "`false` failed": {"--verify", "false"},
	} {
		if o := studied[optimize.Optimisation](w, 1, optimizing(args...)...); !strings.Contains(o.Reason, want) || !o.Final {
			t.Errorf("%v: %s", args, o.Reason)
		}
	}
}

func TestATrialsPatchHoldsNoSecret(t *testing.T) {
	const key = "abcd1234efgh5678ijkl"
	w := costlyWorld(t, modeltest.Steps())
	w.write(".env", "API_KEY="+key+"\n")
	w.write(w.home+"/config.yaml", w.read(w.home+"/config.yaml")+"worktree: {copy: [.env]}\n")
	o := studied[optimize.Optimisation](w, 3, optimizing("--trials", "1", "--agent", `script:echo cost=1 >> lib.sh; cp .env notes; printf '\0' | cat .env - > binary`)...)
	got := w.sh("reeve optimize patch " + o.ID + " 1 > ../patch; git apply ../patch; cat ../patch notes binary lib.sh")
	if w.contains("the patch", got, `# A secret is masked in "notes".`, "+cost=1"); strings.Contains(got, key) {
		t.Errorf("it holds the key: %s", got)
	}
}
