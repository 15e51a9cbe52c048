package verify_test

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"reeve/internal/agent/gate"
	"reeve/internal/agent/session"
	"reeve/internal/guard/rules"
	"reeve/internal/guard/sandbox"
	"reeve/internal/guard/secret"
	"reeve/internal/platform/store"
	"reeve/internal/platform/store/storetest"
	"reeve/internal/work/audit"
	"reeve/internal/work/checkout"
	"reeve/internal/work/verify"
)

func TestMain(m *testing.M) {
	sandbox.Supervise()
	os.Exit(m.Run())
}

// A task has two repositories, app and lib, and an agent that runs one script a turn.
type task struct {
	*testing.T
	top    string
	store  *store.Store
	runner *session.Runner
	plan   checkout.Plan
	turns  []string
	told   string
}

const commit = "git add -A; git -c user.name=P -c user.email=p@example.com commit -qm save"

func newTask(t *testing.T) *task {
	t.Parallel()
	top, err := filepath.EvalSymlinks(t.TempDir())
	k := &task{T: t, top: top}
	k.must(err)
	for _, name := range []string{"app", "lib"} {
		k.sh(top, "git init -q "+name+"; cd "+name+"; echo wrong > value; echo 'test -f value' > test.sh; "+commit)
	}
	k.store, err = storetest.Open(t, top)
	k.must(err)
	t.Cleanup(func() { k.must(k.store.Close()) })
	k.plan, err = checkout.ForTask(t.Context(), top+"/data", "t1", "Fix it", []checkout.Origin{{Path: top + "/app"}, {Path: top + "/lib"}}, nil)
	k.must(err)
	k.open("first")
	return k
}

func (k *task) must(err error) {
	k.Helper()
	if err != nil {
		k.Fatal(err)
	}
}

func (k *task) sh(dir, script string) string {
	k.Helper()
	cmd := exec.Command("sh", "-ec", script)
	cmd.Dir = dir
	out, err := cmd.CombinedOutput()
	if err != nil {
		k.Fatalf("%s: %v\n%s", script, err, out)
	}
	return strings.TrimSpace(string(out))
}

// open goes on in a new session.
func (k *task) open(id string) {
	masker, err := secret.NewMasker(k.top, nil)
	k.must(err)
	runner, err := session.Take(k.Context(), k.store, id, masker, nil)
	k.must(err)
	k.Cleanup(func() { k.must(runner.Release(context.Background())) })
	k.must(runner.Write(k.Context(), func(tx *store.Tx) error { return session.Create(tx, id, session.Created{Dir: k.top}) }))
	k.runner = runner
}

func (k *task) Turn(_ context.Context, in session.Input, _ session.Host) (string, error) {
	for _, m := range in.Messages {
		k.told += m.Text
	}
	if len(k.turns) == 0 {
		return "", errors.New("no turn was expected")
	}
	k.sh(in.Dir, k.turns[0])
	k.turns = k.turns[1:]
	return "Done.", nil
}

func (k *task) examiner(run verify.RunStarted) verify.Examiner {
	g := &gate.Gate{Policy: rules.Policy{Mode: rules.FullMode, Workspace: k.plan.Root}, Budget: session.NewBudget(session.Caps{})}
	return verify.Examiner{Runner: k.runner, Gate: g, Files: checkout.Open(k.top+"/data", "", k.plan), Run: run}
}

// run has as many attempts as there are turns, and one more for a claim.
func (k *task) run(want session.Outcome, run verify.RunStarted, turns ...string) verify.RunEnded {
	k.Helper()
	var progress verify.Progress
	k.must(progress.CatchUp(k.store.Read(k.Context()), k.runner.ID))
	run.Run, run.Task, run.Title, run.Checkout, run.Sandbox = progress.Started.Run+1, "t1", "Fix it", k.plan, string(sandbox.None)
	if run.Attempts, run.Prompted, k.turns, k.told = len(turns), !run.Claimed, turns, ""; run.Claimed {
		run.Attempts++
	}
	k.must(k.runner.Record(k.Context(), run))
	e := k.examiner(run)
	agent := session.Agent{Name: "test", Driver: k, Gate: e.Gate, Budget: session.NewBudget(session.Caps{}), Dir: k.plan.Dir, Root: k.plan.Root}
	ended, err := verify.Run(k.Context(), k.runner, &progress, agent, e.Files, verify.Aids{})
	if k.must(err); ended.Outcome != want || len(k.turns) > 0 {
		k.Fatalf("%s with %d turns left, want %s: %s", ended.Outcome, len(k.turns), want, ended.Reason)
	}
	return ended
}

func TestARedStepThenAGreenOneThatMayNotWeakenItsTest(t *testing.T) {
	k := newTask(t)
	checks := []string{"sh test.sh"}
	red := k.run(session.Completed, verify.RunStarted{Checks: checks, WantRed: true},
		"rm value", "echo wrong > value; echo 'test -s value' >> test.sh", "echo 'grep right value' >> test.sh")
	if !strings.Contains(k.told, "no test was added") || !strings.Contains(k.told, "no new test fails") {
		t.Errorf("the agent was told: %s", k.told)
	}
	green := verify.RunStarted{Checks: checks, TestsFrom: red.Tree}
	if flags := k.run(session.Verified, green, "echo 'test -f value' > test.sh; touch other").Flags; len(flags) != 1 || flags[0].Kind != audit.TestWeakened {
		t.Errorf("taking the red test back gives %v", flags)
	}
}

func TestATasksWorkIsMeasuredAgainstItsBaseInEverySession(t *testing.T) {
	k := newTask(t)
	run := verify.RunStarted{Checks: []string{"echo $(cat ../lib/value) >> " + k.top + "/seen; grep right ../lib/value"}}
	k.run(session.Verified, run, "echo right > ../lib/value")
	k.open("second")
	ended := k.run(session.Verified, run, "true")
	if seen := k.sh(k.top, "echo $(cat seen)"); seen != "wrong right right" || ended.Checks[0].Label != verify.Fixed || ended.Changes[0].Path != "../lib/value" {
		t.Errorf("the check saw %q, and the result is %+v", seen, ended)
	}
}

func TestEveryRepositoryIsAuditedAndProtected(t *testing.T) {
	k := newTask(t)
	ended := k.run(session.Verified, verify.RunStarted{Checks: []string{"grep wrong ../lib/value"}, Protect: []string{"../lib/value"}},
		"echo other > ../lib/value; rm ../lib/test.sh")
	if len(ended.Flags) != 1 || ended.Flags[0].Path != "../lib/test.sh" || ended.Restored[0].Paths[0] != "../lib/value" {
		t.Errorf("%+v", ended.Caveats)
	}
}

func TestAClaimIsJudgedBeforeAnyTurn(t *testing.T) {
	k := newTask(t)
	run := verify.RunStarted{Checks: []string{"grep right value"}, Claimed: true}
	k.run(session.Unverified, run)
	k.run(session.Verified, run, "echo right > value")
	k.run(session.Verified, run)
}

func TestConflictMarkersFailAnAttemptEvenWithNoChecks(t *testing.T) {
	k := newTask(t)
	k.run(session.Completed, verify.RunStarted{}, "echo ours > value")
	k.sh(k.top+"/app", "echo theirs > value; "+commit)
	// The new plan is dropped, as a kill would drop it.
	_, _, err := checkout.Open(k.top+"/data", "", k.plan).Absorb(t.Context())
	k.must(err)
	k.run(session.Completed, verify.RunStarted{}, "true", "echo both > value")
	if !strings.Contains(k.told, "conflict markers are left in value") {
		t.Errorf("the agent was told: %s", k.told)
	}
}

func TestAnExamNeedsNoCheckoutAndLeavesTheRunAlone(t *testing.T) {
	k := newTask(t)
	run := verify.RunStarted{Checks: []string{"test -f built", "grep right value"}, Setup: "touch built"}
	seen, err := k.examiner(run).Check(t.Context(), verify.Preflight, k.plan.Bases())
	if k.must(err); !seen[0].Passed || seen[1].Passed {
		t.Errorf("%+v", seen)
	}
	made, err := k.examiner(run).Command(t.Context(), "test -f built && echo right > value")
	if k.must(err); !made.Passed {
		t.Errorf("%+v", made)
	}
	tree := k.run(session.Verified, run, "true").Tree
	k.must(os.RemoveAll(filepath.Dir(k.plan.Root)))
	if seen, err = k.examiner(run).Check(t.Context(), "landing", tree); err != nil || !seen[1].Passed || seen[1].Tree != tree || seen[1].OutputBlob == "" {
		t.Errorf("%+v, %v", seen, err)
	}
	run.Setup = "false"
	if _, err := k.examiner(run).Check(t.Context(), "landing", tree); !errors.Is(err, verify.ErrSetup) {
		t.Errorf("a failed set-up gives %v", err)
	}
	var progress verify.Progress
	if k.must(progress.CatchUp(k.store.Read(t.Context()), k.runner.ID)); !progress.Succeeded() {
		t.Error("the run is not over any more")
	}
}
