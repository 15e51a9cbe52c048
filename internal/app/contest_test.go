package app_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"reeve/internal/op"
	"reeve/internal/platform/model/modeltest"
	"reeve/internal/work/board"
)

func (w *world) ranked(id string) string {
	w.Helper()
	var all []string
	for _, way := range query[op.Comparison](w, "task", "compare", id).Ways {
		all = append(all, way.ID+":"+string(way.State)+map[bool]string{true: "*"}[way.Kept])
	}
	return strings.Join(all, " ")
}

func TestWaysAreRankedByChecksThenAuditThenSizeAndAPersonKeepsAnother(t *testing.T) {
	w := newWorld(t, nil)
	w.write(w.home+"/config.yaml", "permissions: {mode: full}\n")
	w.write("tests/old_test.sh", "true\n")
	w.commit()
	r := w.run(0, "Make the file", "--verify", "test -f made", "--attempts", "1",
		"--agent", "script:echo 1 > wrong", "--agent", "script:touch made; rm tests/old_test.sh", "--agent", "script:seq 9 > made; touch long", "--agent", "script:seq 3 > made; echo short")
	if got := w.ranked("t1"); got != "t5:verified* t4:verified t3:verified t2:unverified" || r.Answer != "short" || !r.Checks[0].Passed {
		t.Fatalf("%s: %+v", got, r.RunEnded)
	}
	if w.sh("git show "+r.Branch+":made | wc -l") != "3" {
		t.Errorf("%s lacks the best way's work", r.Branch)
	}
	w.contains("landing a way", w.sh("! reeve task land t4 2>&1"), "reeve task keep t4")

	// What is kept is proved again.
	w.sh("! reeve task keep t2")
	w.task("t1", board.Unverified, "Review")
	w.sh("reeve task keep t4")
	w.work(0, "--land")
	w.task("t1", board.Landed, "Done")
	if got := w.sh("git ls-files | xargs; wc -l < made"); got != "README long made tests/old_test.sh\n9" {
		t.Errorf("what landed is %s", got)
	}
	if tasks := query[[]op.Task](w, "task", "list"); len(tasks) != 1 {
		t.Errorf("%d tasks are left on the board", len(tasks))
	}
}

func TestAJudgeComparesTheWaysThatAreTied(t *testing.T) {
	w := newWorld(t, troupe{umpire: modeltest.Steps(say(`{"ranking":["t3","t2"],"reason":"It handles more."}`))}.answer)
	w.commit()
	id := w.addTask("Make the file", "--verify", "test -f made", "--agent", "script:echo little > made; echo Pick me", "--agent", "script:seq 20 > made")
	w.work(0)
	w.task(id, board.Verified, "Review")
	asked := w.lastAsked()
	if w.contains("the question", asked.LastText(), "+little", "+20"); w.ranked(id) != "t3:verified* t2:verified" || strings.Contains(string(asked.Body), "Pick me") {
		t.Errorf("%s, after %s", w.ranked(id), asked.Body)
	}
	w.contains("the comparison", w.sh("reeve task compare t2"), "It handles more.")
}

func TestTheFirstWayToBeProvedCancelsTheRest(t *testing.T) {
	w := newWorld(t, func(r modeltest.Request) modeltest.Reply {
		<-r.Context.Done()
		return say("Too late.")
	})
	w.commit()
	w.run(0, "Make the file", "--verify", "test -f made", "--first", "--agent", "builtin", "--agent", "script:touch made")
	if got := w.ranked("t1"); got != "t3:verified* t2:cancelled" {
		t.Error(got)
	}
}

func TestWaysShareTheirCapsAndGoOnTogether(t *testing.T) {
	w := newWorld(t, modeltest.Steps(writes("a"), writes("b"), writes("made"), say("Done.")))
	w.commit()
	id := w.addTask("Make the file", "--verify", "test -f made", "--best-of", "3", "--max-turns", "3")
	if w.work(5, "--parallel", "1"); len(w.asked()) != 3 {
		t.Fatalf("%d calls", len(w.asked()))
	}
	w.sh(fmt.Sprintf("reeve task retry %s", id))
	w.work(0, "--parallel", "1")
	if got := w.ranked(id); !strings.HasPrefix(got, "t2:verified*") || len(w.asked()) != 6 {
		t.Errorf("%s, after %d calls", got, len(w.asked()))
	}
	for _, bad := range []string{"--best-of 9", "--best-of -1", "--first", "--best-of 2 --agent a --agent b --agent c"} {
		w.contains(bad, w.sh("! reeve task add Title "+bad+" 2>&1"), "2 to 8 ways")
	}
}

func TestAWayThatDidNothingDoesNotWinByItsSize(t *testing.T) {
	w := newWorld(t, nil)
	w.write(w.home+"/config.yaml", "permissions: {mode: full}\n")
	w.commit()
	if w.run(0, "Make the file", "--agent", "script:true", "--agent", "script:touch made"); w.ranked("t1") != "t3:done* t2:done" {
		t.Error(w.ranked("t1"))
	}
}

func TestWaysBuildOnATaskFollowAWorkflowAndLand(t *testing.T) {
	w := newWorld(t, modeltest.Steps(writes("made/a"), say("Done.")))
	w.commit()
	first := w.addTask("Make z", "--agent", maker, "--verify", "test -f made/z")
	id := w.addTask("Make a", "--best-of", "2", "--verify", "test -f made/a -a -f made/z", "--after", first, "--workflow", "plan-and-build")
	w.work(4)
	w.steer("approve", id)
	w.work(0, "--land")
	w.task(id, board.Landed, "Done")
	w.sh("test -f made/a")
}

func TestWaysOutliveKillsAndACancel(t *testing.T) {
	w := newWorld(t, nil)
	w.env = append(w.env, "TMPDIR="+t.TempDir())
	w.commit()
	id := w.addTask("Make a", "--agent", maker, "--best-of", "2", "--verify", "test -f made/a", "--land")
	random := rand.New(rand.NewPCG(9, 6))
	for kills := 0; kills < 8 && !query[op.TaskDetail](w, "task", "show", id).State.Ended(); kills++ {
		p := w.startWork()
		for range 5 + random.IntN(8) {
			p.next()
		}
		p.killAtRandom(random)
		if p.wait(); kills == 1 {
			w.steer("cancel", id)
			w.steer("retry", id)
		}
	}
	w.work(0, "--land")
	w.task(id, board.Landed, "Done")
}

func TestWaysAreTriedThroughAServer(t *testing.T) {
	w := newWorld(t, nil)
	w.commit()
	r := w.serve().remote().run(0, "Make a", "--agent", maker, "--best-of", "2", "--verify", "test -f made/a")
	w.sh("git cat-file -e " + r.Branch + ":made/a")
}
