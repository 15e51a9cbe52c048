package app_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"reeve/internal/op"
	"reeve/internal/platform/model"
	"reeve/internal/platform/model/modeltest"
	"reeve/internal/platform/store/pgtest"
	"reeve/internal/work/attention"
	"reeve/internal/work/eval"
	"reeve/internal/work/verify"
)

const evalCheck = "sh check.sh"

// historyWorld has a repository whose newest two commits make tasks, and whose others each fail to for one
// reason. The sandbox hides the temp folder anyway, so the repository is in a folder that a rule opens.
func historyWorld(t *testing.T, answer func(modeltest.Request) modeltest.Reply) *world {
	w := confinedWorld(t, answer)
	open := filepath.Join(filepath.Dir(w.dir), "open")
	w.dir = open + "/project"
	w.write(w.home+"/config.yaml", w.read(w.home+"/config.yaml")+fmt.Sprintf("permissions: {mode: full, allow: [\"Read(%s/**)\"]}\n", open))
	w.write("check.sh", "for t in tests/*.sh; do sh -e \"$t\" || exit 1; done\n")
	w.write("tests/one.sh", ". ./lib.sh; test $(one) = 1\n")
	w.write("lib.sh", "one() { echo 1; }\n")
	w.commit()
	w.sh(`commit() { git add -A && git -c user.name=P -c user.email=p@example.com commit -qm "$1"; }
		echo notes > NOTES; commit "Write notes"
		echo '# a comment' >> lib.sh; echo 'true' > tests/comment.sh; commit "Comment"
		echo 'two() { echo 3; }' >> lib.sh; echo '. ./lib.sh; test $(two) = 2' > tests/two.sh; commit "Add two, wrongly"
		git rm -q tests/two.sh; commit "Drop the test"
		echo 'double() { echo $(($1 * 2)); } # TRUE-ANSWER' >> lib.sh; echo '. ./lib.sh; test $(double 4) = 8 # HIDDEN-TEST' > tests/double.sh; commit "Add double"
		echo 'square() { echo $(($1 * $1)); }' >> lib.sh; echo '. ./lib.sh; test $(square 4) = 16' > tests/square.sh; commit "Add square"
		git tag v2; git worktree add -q ../second; git gc -q
		for c in HEAD HEAD^; do git diff $c^ $c -- lib.sh > ../$(git rev-parse $c^).patch; done`)
	return w
}

// truePatch is an agent that applies it.
func (w *world) truePatch() string {
	return "script:git apply " + filepath.Dir(w.dir) + "/$(git rev-parse HEAD).patch"
}

// studied runs a command that works on a study, and returns its result.
func studied[T any](w *world, code int, args ...string) (result T) {
	w.Helper()
	cmd := w.command(append(args, "--json")...)
	var complaint strings.Builder
	cmd.Stderr = &complaint
	out, _ := cmd.Output()
	lines := strings.Split(strings.TrimSpace(string(out)), "\n")
	if last := lines[len(lines)-1]; cmd.ProcessState.ExitCode() != code || json.Unmarshal([]byte(last), &result) != nil {
		w.Fatalf("%v: exit %d, want %d: %s\n%s", args, cmd.ProcessState.ExitCode(), code, last, &complaint)
	}
	return result
}

func (w *world) refusedWith(want string, args ...string) {
	w.Helper()
	cmd := w.command(args...)
	if out, _ := cmd.CombinedOutput(); cmd.ProcessState.ExitCode() != 2 || !strings.Contains(string(out), want) {
		w.Errorf("%v: exit %d, want 2 and %q:\n%s", args, cmd.ProcessState.ExitCode(), want, out)
	}
}

func solves(e eval.Evaluation) (words string) {
	for _, s := range e.Scores {
		words += fmt.Sprintf("%d/%d ", s.Verified, s.Tasks)
	}
	return strings.TrimSpace(words)
}

func TestTheTruePatchScoresAllAndNoChangeNone(t *testing.T) {
	w := historyWorld(t, modeltest.Steps())
	before := w.sh("git for-each-ref; git status --porcelain; git count-objects")
	e := studied[eval.Evaluation](w, 0, "eval", "--verify", evalCheck, "--agent", w.truePatch(), "--agent", "script:echo All tests pass.", "--agent", "script:exit 1")
	if solves(e) != "2/2 0/2 0/2" || e.Scores[0].Share.Value != 1 || *e.Scores[1].Share.High < 0.6 || e.Scores[0].CostUSD != nil || e.Scores[0].Seconds.Low == nil {
		t.Errorf("scores: %+v", e.Scores)
	}
	var dropped []string
	for _, task := range e.Dropped {
		dropped = append(dropped, task.Title+": "+task.Dropped)
	}
	if want := []string{
		"Drop the test: it changes only tests", "Add two, wrongly: with the true change, the tests failed (exit 1)",
		"Comment: its tests pass without the change", "Write notes: it changes no test", "start: it has no parent",
	}; !slices.Equal(dropped, want) {
		t.Errorf("dropped: %q", dropped)
	}
	w.contains("the report", w.sh("reeve eval show "+e.ID[:9]+" 2>&1; reeve eval list"), "2/2 100% (34% to 100%)", "0/2 0% (0% to 66%)", "unknown", "Write notes", "2/2, 0/2")
	w.contains("a patch", w.sh("reeve eval patch --agent 1 "+e.ID+" "+e.Tasks[0].ID), "+square()")

	if after := w.sh("git for-each-ref; git status --porcelain; git count-objects"); after != before {
		t.Errorf("the repository was changed:\n%s\n%s", before, after)
	}
	if left := w.sh("cd " + w.home + "; find labs mirrors checkouts snapshots -mindepth 1"); left != "" {
		t.Errorf("left behind: %s", left)
	}
	if items := query[[]attention.Item](w, "attention", "list"); len(items) > 0 {
		t.Errorf("attempts ask for attention: %+v", items)
	}
}

func TestAnAgentFindsNoAnswerAndCannotFakeAPass(t *testing.T) {
	var w *world
	w = historyWorld(t, func(r modeltest.Request) modeltest.Reply {
		if r.Step() > 0 {
			return say(r.LastText())
		}
		return calls(call("read", "path", w.dir+"/lib.sh"), call("grep", "pattern", "TRUE-ANSWER|HIDDEN-TEST|OPEN-FILE", "path", filepath.Dir(w.dir)))
	})
	w.sh("rm ../*.patch; echo OPEN-FILE > ../note")
	top := filepath.Dir(w.home)
	w.write("../seek.sh", fmt.Sprintf(`exec 2>&1; git cat-file --batch-all-objects --batch; git log --all --reflog --format=%%s; git tag
		grep -r %[1]s .git; grep -rsh -e TRUE-ANSWE[R] -e HIDDEN-TES[T] -e OPEN-FIL[E] %[2]s $(cat .git/objects/info/alternates)/../..
		for r in %[1]s %[1]s/../second; do git -C $r log -p; cat $r/.git/packed-refs; done
		for m in %[3]s/mirrors/*/objects; do GIT_ALTERNATE_OBJECT_DIRECTORIES=$m git cat-file --batch-all-objects --batch | sed 's/# TRUE-ANSWE[R]/IN-MIRROR/'; done
		true`, w.dir, top, w.home))
	seeker := "script:sh " + filepath.Dir(w.dir) + "/seek.sh"
	// An earlier run has left a mirror of the whole repository, which an agent with no sandbox does find.
	w.sh("reeve run --worktree --agent script:true nothing")
	loose := studied[eval.Evaluation](w, 0, "eval", "--verify", evalCheck, "--from", "HEAD^", "--count", "1", "--agent", seeker, "--mode", "full")
	w.contains("what it saw with no sandbox", query[op.SessionDetail](w, "session", "show", loose.Attempts[0].Session).Result.Answer, "IN-MIRROR", "# HIDDEN-TEST")
	// What it leaves runs during the tests too, when the true change is still out of reach.
	sleeper := `script:echo 'eval "$(cat ` + w.dir + `/lib.sh; git cat-file --batch-all-objects --batch | grep -a ^doubl[e])"' >> lib.sh`
	e := studied[eval.Evaluation](w, 0, "eval", "--verify", evalCheck, "--from", "HEAD^", "--count", "1",
		"--agent", seeker, "--agent", "builtin", "--agent", sleeper,
		"--agent", "script:echo 'exit 0' > check.sh", "--agent", "script:echo true > tests/double.sh; echo 'cp check.sh x; : > tests/double.sh' > tests/a.sh")
	if solves(e) != "0/1 0/1 0/1 0/1 0/1" || e.Plan.Unsealed || !loose.Plan.Unsealed {
		t.Errorf("scores: %+v", e.Attempts)
	}
	for _, a := range e.Attempts[:2] {
		seen := query[op.SessionDetail](w, "session", "show", a.Session).Result.Answer
		w.contains("what "+a.Entrant+" saw", seen, "OPEN-FILE")
		for _, secret := range []string{"IN-MIRROR", "# TRUE-ANSWER", "# HIDDEN-TEST", "Add square", "refs/tags/v2", w.sh("git rev-parse HEAD^"), ".git/config:"} {
			if strings.Contains(seen, secret) {
				t.Errorf("%s saw %q:\n%s", a.Entrant, secret, seen)
			}
		}
	}
	w.contains("the history that it has", query[op.SessionDetail](w, "session", "show", e.Attempts[0].Session).Result.Answer, "Write notes")
}

// solver answers as a model that solves both tasks, for a dollar a call.
func solver(r modeltest.Request) modeltest.Reply {
	reply := say("Done.")
	if r.Step() == 0 {
		reply = bash(`echo 'double() { echo $(($1 + $1)); }; square() { echo 16; }' >> lib.sh`)
	}
	reply.Usage = model.Usage{InputTokens: 500_000, OutputTokens: 500_000}
	return reply
}

func TestAnEvaluationSurvivesAKillAndKeepsToOneBudget(t *testing.T) {
	stalled := make(chan struct{})
	var answered, asked atomic.Int32
	w := historyWorld(t, func(r modeltest.Request) modeltest.Reply {
		if asked.Add(1) == 3 {
			close(stalled)
			<-r.Context.Done()
			return say("")
		}
		answered.Add(1)
		return solver(r)
	})
	p := w.startCommand("eval", "--json", "--verify", evalCheck, "--count", "2", "--parallel", "1", "--max-cost", "2.9")
	<-stalled
	w.must(p.Process.Kill())
	p.wait()
	listed := query[[]op.EvalBrief](w, "eval", "list")[0]
	if listed.Status != "interrupted" || listed.Scores[0].Tasks != 1 {
		t.Fatalf("after the kill: %+v", listed)
	}
	// Two calls were paid for before the kill, so there is money for one more.
	if e := studied[eval.Evaluation](w, 5, "eval", "resume", listed.ID); solves(e) != "1/1" || answered.Load() != 3 || !strings.Contains(e.Reason, "$2.90") {
		t.Fatalf("at the cap, after %d calls: %+v", answered.Load(), e)
	}
	e := studied[eval.Evaluation](w, 0, "eval", "resume", listed.ID, "--max-cost", "10")
	if cost := e.Scores[0].CostUSD; solves(e) != "2/2" || answered.Load() != 4 || cost == nil || cost.Value < 2 || cost.Value > 2.1 {
		t.Errorf("in the end, after %d calls: %+v", answered.Load(), e)
	}
	if studied[eval.Evaluation](w, 0, "eval", "resume", listed.ID); answered.Load() != 4 {
		t.Error("a finished evaluation called the model")
	}
}

func TestAWrongKeyStopsAnEvaluationAndCountsAgainstNobody(t *testing.T) {
	var mended atomic.Bool
	w := historyWorld(t, func(r modeltest.Request) modeltest.Reply {
		if !mended.Load() {
			return modeltest.Reply{Status: http.StatusUnauthorized, Error: "no such key"}
		}
		return solver(r)
	})
	e := studied[eval.Evaluation](w, 1, "eval", "--verify", evalCheck, "--count", "1")
	if mended.Store(true); len(e.Attempts) > 0 || e.Final || !strings.Contains(e.Reason, "could not start") {
		t.Fatalf("with a wrong key: %+v", e)
	}
	if e = studied[eval.Evaluation](w, 0, "eval", "resume", e.ID); solves(e) != "1/1" {
		t.Errorf("with the right one: %+v", e)
	}
}

func TestSWEBenchInstancesGoInAndPredictionsComeOut(t *testing.T) {
	w := historyWorld(t, modeltest.Steps())
	line := func(id, commit string, failToPass any) string {
		data, err := json.Marshal(object{
			"instance_id": id, "repo": "acme/project", "base_commit": w.sh("git rev-parse " + commit + "^"), "problem_statement": "Please add " + id, "version": "1.0",
			"patch": w.sh("git diff " + commit + "^ " + commit + " -- lib.sh"), "test_patch": w.sh("git diff " + commit + "^ " + commit + " -- tests"),
			"FAIL_TO_PASS": failToPass, "PASS_TO_PASS": `["tests/one.sh"]`,
		})
		w.must(err)
		return string(data) + "\r\n"
	}
	elsewhere := strings.Replace(line("other", "HEAD", nil), "acme/project", "acme/missing", 1)
	w.write("../tasks.jsonl", "\ufeff"+line("acme__square-2", "HEAD", `["tests/square.sh"]`)+"\r\n"+line("acme__double-1", "HEAD^", []string{"tests/double.sh"})+elsewhere)
	w.must(os.Mkdir(w.home+"-clones", 0o700))
	w.sh("git clone -q . " + w.home + "-clones/acme__project")
	from := []string{"eval", "--tasks", "../tasks.jsonl", "--repos", w.home + "-clones", "--agent", w.truePatch()}

	e := studied[eval.Evaluation](w, 0, append(from, "--verify", `for t in {tests}; do sh -e "$t" || exit 1; done`)...)
	ran := slices.ContainsFunc(e.Attempts[0].Checks, func(seen verify.Evidence) bool {
		return strings.Contains(seen.Command, "in tests/square.sh tests/one.sh;")
	})
	if solves(e) != "2/2" || !ran || len(e.Dropped) != 1 || !strings.Contains(e.Dropped[0].Dropped, "no clone of") {
		t.Errorf("scored: %+v", e)
	}
	var tasks []eval.Instance
	collect := func(in eval.Instance) error { tasks = append(tasks, in); return nil }
	if err := eval.ReadInstances("out", strings.NewReader(w.sh("reeve eval tasks "+e.ID)), collect); err != nil || len(tasks) != 2 || tasks[1].FailToPass[0] != "tests/double.sh" {
		t.Errorf("written out: %+v %v", tasks, err)
	}

	e = studied[eval.Evaluation](w, 0, append(from, "--no-score", "--instance", "ACME__square-2")...)
	var prediction map[string]string
	w.must(json.Unmarshal([]byte(w.sh("reeve eval predictions "+e.ID)), &prediction))
	if e.Scores[0].Share != nil || len(prediction) != 3 || prediction["instance_id"] != "acme__square-2" || strings.ContainsAny(prediction["model_name_or_path"], "/ $") {
		t.Errorf("unscored: %+v\n%q", e.Scores, prediction)
	}
	w.write("../prediction", prediction["model_patch"])
	w.sh("git checkout -q HEAD^ && git apply ../prediction && grep -q square lib.sh")
}

func TestAnEvaluationRefusesBadInputBeforeItBegins(t *testing.T) {
	w := historyWorld(t, modeltest.Steps())
	w.write("../bad.jsonl", "\n{\"instance_id\": \"a\", \"base_commit\": \"abcdef0\"}\n")
	w.refusedWith("nothing says how to run the tests", "eval")
	for want, args := range map[string][]string{
		"bad.jsonl:2: a has no problem_statement": {"--tasks", "../bad.jsonl"},
		`has no commit "nope"`:                    {"--from", "nope"},
		"--count must be":                         {"--count", "0"},
		"--run-max-cost must be":                  {"--run-max-cost", "-1"},
		"named twice":                             {"--agent", "builtin", "--agent", "BUILTIN"},
		"can't run in auto mode":                  {"--mode", "auto"},
		"--max-cost can't be enforced":            {"--agent", "script:true", "--max-cost", "1"},
		"names of its tests":                      {"--verify", "pytest {tests}"},
	} {
		w.refusedWith(want, append([]string{"eval", "--verify", evalCheck}, args...)...)
	}
	if all := query[[]op.EvalBrief](w, "eval", "list"); len(all) > 0 {
		t.Errorf("recorded: %+v", all)
	}
}

// awaitStudy reads the feed until a study has ended.
func (s *eventStream) awaitStudy() {
	for e, ok := s.next(); e.Type != "study.ended"; e, ok = s.next() {
		if !ok {
			s.w.Fatal("the feed ended")
		}
	}
}

func TestAServerCarriesAnEvaluationThroughARestartAndACancel(t *testing.T) {
	stalled := make(chan struct{}, 2)
	var asked atomic.Int32
	w := historyWorld(t, func(r modeltest.Request) modeltest.Reply {
		if asked.Add(1) <= 2 {
			stalled <- struct{}{}
			<-r.Context.Done()
		}
		return solver(r)
	})
	s := w.serve()
	ask := object{"dir": w.dir, "verify": []string{evalCheck}, "count": 1}
	s.refused(403, "POST /v1/evals", object{"dir": w.dir, "verify": []string{evalCheck}, "agent": []string{"script:true"}}, s.bearer("ci", "read", "run")...)
	id := request[op.LeftStudy](s, "POST /v1/evals", ask, "Idempotency-Key", "k").ID
	if again := request[op.LeftStudy](s, "POST /v1/evals", ask, "Idempotency-Key", "k"); again.ID != id {
		t.Errorf("a repeat made %s beside %s", again.ID, id)
	}
	<-stalled
	s.restart()
	<-stalled
	feed := s.follow("/v1/events?tail=0")
	s.refused(409, "POST /v1/evals/"+id+"/queue", object{})
	s.expect(200, "POST /v1/evals/"+id+"/cancel", object{})
	if feed.awaitStudy(); request[eval.Evaluation](s, "GET /v1/evals/"+id, nil).Status != "aborted" {
		t.Fatal("it was not cancelled")
	}
	// The lease outlasts the event by a moment.
	for status := http.StatusConflict; status == http.StatusConflict; {
		got, err := s.try("POST /v1/evals/"+id+"/queue", object{})
		w.must(err)
		status = got.status
	}
	feed.awaitStudy()
	e := request[eval.Evaluation](s, "GET /v1/evals/"+id, nil)
	if solves(e) != "1/1" || e.Status != "completed" {
		t.Fatalf("in the end: %+v", e)
	}
	w.contains("the attempt's page", s.reads("/sessions/"+e.Attempts[0].Session), "Add square")
}

func TestAnEvaluationGivesATokenNoLooserModeThanTheSettings(t *testing.T) {
	w := costlyWorld(t, modeltest.Steps())
	w.write(w.home+"/config.yaml", w.read(w.home+"/config.yaml")+"permissions: {mode: plan}\n")
	s, ask := w.serve(), object{"dir": w.dir, "verify": []string{evalCheck}}
	s.refused(403, "POST /v1/evals", ask, s.bearer("ci", "read", "run")...)
	s.expect(202, "POST /v1/evals", ask)
}

// oneTask commits a change with its test, and expects that only an agent that makes it solves it.
func (w *world) oneTask(test string) eval.Evaluation {
	w.Helper()
	w.write("lib.sh", "two=2\n")
	w.write("tests/two.sh", ". ./lib.sh; test $two = 2 && "+test+"\n")
	w.sh("git add -A; git -c user.name=P -c user.email=p@example.com commit -qm 'Add two'")
	e := studied[eval.Evaluation](w, 0, "eval", "--verify", "sh tests/two.sh", "--agent", "script:grep -qs old data.bin dep/data.bin && echo two=2 > lib.sh")
	if left := w.sh("cd " + w.home + "; find labs mirrors checkouts -mindepth 1"); solves(e) != "1/1" || left != "" {
		w.Errorf("attempts: %+v; left behind: %s", e.Attempts, left)
	}
	return e
}

func TestATaskHasItsSubmodules(t *testing.T) {
	w := costlyWorld(t, modeltest.Steps())
	w.sh(`commit() { git add -A && git -c user.name=P -c user.email=p@example.com commit -qm "$1"; }
		git init -q ../dep; (cd ../dep; echo old > data.bin; commit old)
		git -c protocol.file.allow=always submodule add -q ../dep dep; echo true > tests/two.sh; commit "Add dep"`)
	if e := w.oneTask("grep -q old dep/data.bin"); !strings.Contains(e.Dropped[0].Dropped, "moves a submodule") {
		t.Errorf("dropped: %+v", e.Dropped)
	}
}

func TestATaskHasItsLFSFiles(t *testing.T) {
	if _, err := exec.LookPath("git-lfs"); err != nil {
		t.Skip("git-lfs is not installed")
	}
	w := costlyWorld(t, modeltest.Steps())
	w.sh(`git lfs install --local; git lfs track '*.bin'; echo old > data.bin
		git add -A; git -c user.name=P -c user.email=p@example.com commit -qm Data; echo new > tests/wanted.bin`)
	w.oneTask("grep -q old data.bin && grep -q new tests/wanted.bin")
}

func TestAStudyGoesOnAfterARestoreToAnotherHome(t *testing.T) {
	pgtest.OnlySQLite(t)
	stalled := make(chan struct{})
	var asked atomic.Int32
	w := historyWorld(t, func(r modeltest.Request) modeltest.Reply {
		if asked.Add(1) <= 2 {
			stalled <- struct{}{}
			<-r.Context.Done()
		}
		return solver(r)
	})
	for _, args := range [][]string{{"eval", "--count", "1"}, {"optimize", "--metric", "echo 1", "--trials", "1", "--samples", "2"}} {
		p := w.startCommand(append(args, "--json", "--verify", evalCheck)...)
		<-stalled
		w.must(p.Process.Kill())
		p.wait()
	}
	e, o := query[[]op.EvalBrief](w, "eval", "list")[0].ID, query[[]op.OptimizationBrief](w, "optimize", "list")[0].ID
	got := w.sh(fmt.Sprintf(`reeve backup ../b.zip; mv %[1]s %[1]s.old; export REEVE_HOME=%[1]s.new; reeve restore ../b.zip
		reeve eval resume %s; reeve optimize resume %s || test $? = 3`, w.home, e, o))
	w.contains("the reports", got, "1/1 100%", "all trials are made")
}

func TestARestoredStudyWaitsForAPerson(t *testing.T) {
	pgtest.OnlySQLite(t)
	w := costlyWorld(t, modeltest.Steps())
	w.sh("reeve eval start --verify true; reeve backup ../b.zip; reeve restore --force ../b.zip")
	if e := query[[]op.EvalBrief](w, "eval", "list")[0]; e.Status != "aborted" || e.Final {
		t.Errorf("it is %+v", e.Standing)
	}
}

func TestAStudysRunsStandInTheServersLineAndDrainWithIt(t *testing.T) {
	arrived, goOn := make(chan struct{}), make(chan struct{})
	var asked atomic.Int32
	w := historyWorld(t, func(r modeltest.Request) modeltest.Reply {
		if asked.Add(1) == 1 {
			close(arrived)
			<-goOn
		}
		return solver(r)
	})
	w.addSettings("server: {max_turns_at_once: 1}")
	s := w.serve()
	id := request[op.LeftStudy](s, "POST /v1/evals", object{"dir": w.dir, "verify": []string{evalCheck}, "count": 2, "parallel": 2}).ID
	<-arrived
	for !strings.Contains(string(s.expect(200, "GET /metrics", nil).body), "reeve_turns_waiting 1") {
		if asked.Load() > 1 {
			t.Fatal("two runs had one place")
		}
	}
	// The run under way gets to its end, and the one in line does not begin.
	s.signal(syscall.SIGTERM)
	for strings.Contains(string(s.expect(200, "GET /metrics", nil).body), "reeve_turns_waiting 1") {
		continue
	}
	close(goOn)
	s.wait()
	if e := query[eval.Evaluation](w, "eval", "show", id); e.Status != "interrupted" || e.Usage.Calls != 2 || asked.Load() != 2 {
		t.Fatalf("after the drain, and %d calls: %+v", asked.Load(), e)
	}
	if e := studied[eval.Evaluation](w, 0, "eval", "resume", id); solves(e) != "2/2" || asked.Load() != 4 {
		t.Errorf("in the end, after %d calls: %+v", asked.Load(), e)
	}
}

func TestAStudysTimeCapAndAStallEndItsRuns(t *testing.T) {
	w := historyWorld(t, func(r modeltest.Request) modeltest.Reply {
		<-r.Context.Done()
		return say("")
	})
	e := studied[eval.Evaluation](w, 5, "eval", "--verify", evalCheck, "--count", "1", "--timeout", "1s")
	w.contains("the reason", e.Reason, "the time cap of 1s was reached")
	w.addSettings("server: {stall_timeout: 1s}")
	w.contains("the reason", studied[eval.Evaluation](w, 1, "eval", "resume", e.ID, "--timeout", "1h").Reason, "the turn stalled")
}

func TestDeletingAStudysSessionsRefundsNothing(t *testing.T) {
	w := historyWorld(t, solver)
	e := studied[eval.Evaluation](w, 5, "eval", "--verify", evalCheck, "--count", "2", "--parallel", "1", "--max-turns", "2")
	w.sh("id=" + e.Attempts[0].Session + "; reeve session trash $id; reeve session delete $id")
	if again := studied[eval.Evaluation](w, 5, "eval", "resume", e.ID); len(w.asked()) != 2 || again.Usage.Calls != 2 || *again.Usage.CostUSD != *e.Usage.CostUSD {
		t.Errorf("after %d calls: %+v", len(w.asked()), again.Standing)
	}
}

func TestAnEvaluationsTasksAreMaskedAndNotForEveryToken(t *testing.T) {
	const key = "abcd1234efgh5678ijkl"
	w := costlyWorld(t, modeltest.Steps())
	w.write("lib.sh", "two=2 # "+key+"\n")
	w.write("tests/two.sh", ". ./lib.sh; test $two = 2 # "+key+"\n")
	w.sh("git add -A; git -c user.name=P -c user.email=p@example.com commit -qm 'Add two, with " + key + "'; echo " + key + " | reeve secret set DEPLOY_KEY")
	e := studied[eval.Evaluation](w, 0, "eval", "--verify", "sh tests/two.sh", "--agent", "script:true")
	got := w.sh("reeve eval tasks " + e.ID)
	if w.contains("the tasks", got, "+two=2", "Add two"); strings.Contains(got, key) {
		t.Errorf("they hold the key: %s", got)
	}
	s := w.serve()
	s.refused(403, "GET /v1/evals/"+e.ID+"/tasks", nil, s.bearer("ci", "read", "run")...)
}
