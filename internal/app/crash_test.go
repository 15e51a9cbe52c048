package app_test

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"reeve/internal/agent/session"
	"reeve/internal/guard/sandbox"
	"reeve/internal/op"
	"reeve/internal/platform/model/modeltest"
	"reeve/internal/platform/store"
)

func TestAKilledCommandIsReportedAsUnknownAndNeverRerun(t *testing.T) {
	w := newWorld(t, modeltest.Steps(bash(clingy), say("ok")))
	held, released := w.lifeline("../lifeline")
	p := w.start("Work")
	held()

	// While it lives, the holder is named and nobody else runs its session.
	w.contains("the refusal", w.run(1, "--continue", "Me too").Reason, fmt.Sprint("process ", p.Process.Pid))
	if s := query[[]op.Session](w, "session", "list")[0]; s.Status != op.Running {
		t.Errorf("status %s", s.Status)
	}

	w.must(p.Process.Kill())
	p.wait()
	released()
	if s := query[[]op.Session](w, "session", "list")[0]; s.Status != op.Idle || s.Outcome != session.Interrupted {
		t.Errorf("status %s, outcome %s", s.Status, s.Outcome)
	}
	w.run(0, "--continue")
	w.contains("the result", w.lastAsked().LastText(), "Outcome unknown")
	if w.read("log") != "ran\n" || strings.Contains(string(w.lastAsked().Body), "Me too") {
		t.Errorf("log %q, request %s", w.read("log"), w.lastAsked().Body)
	}
}

func TestAKillDoesNotRefillTheBudget(t *testing.T) {
	stalled := make(chan struct{})
	w := newWorld(t, func(r modeltest.Request) modeltest.Reply {
		if r.Step() == 2 && !strings.Contains(r.LastText(), "Go on") {
			close(stalled)
			return modeltest.Reply{Fault: modeltest.Stall}
		}
		return tireless(r)
	})
	p := w.start("Work", "--max-turns", "3")
	<-stalled
	w.must(p.Process.Kill())
	p.wait()
	r := w.run(5, "--continue", "Go on", "--max-turns", "3")
	if lost := payloads[session.ModelCalled](w, r.events)[0]; w.read("log") != "0\n1\n2\n" || !lost.Estimated || *lost.CostUSD == 0 {
		t.Errorf("log %q, the lost call's receipt %+v", w.read("log"), lost)
	}
}

func TestProcessesShareOneHome(t *testing.T) {
	w := newWorld(t, func(r modeltest.Request) modeltest.Reply {
		opening := r.Messages[0].Text()
		return modeltest.Steps(bash("echo ran >> "+opening[strings.LastIndex(opening, " ")+1:]), say("ok"))(r)
	})
	var racers, others []*process
	for i := range 4 {
		racers = append(racers, w.start("Add to shared", "--request-id", "once"))
		others = append(others, w.start(fmt.Sprintf("Add to own%d", i)))
	}
	for i := range 4 {
		// A racer ends as the work did, or is told who has it in hand.
		if r := racers[i].wait(); r.code != 0 && !strings.Contains(r.Reason, "in use by") {
			t.Errorf("exit %d: %s", r.code, r.Reason)
		}
		others[i].expect(0)
	}
	sessions := query[[]op.Session](w, "session", "list")
	if runs := w.sh("cat shared own* | wc -l"); len(sessions) != 5 || runs != "5" {
		t.Errorf("%d sessions, %s commands", len(sessions), runs)
	}
}

func killCount(t *testing.T) int {
	kills, err := strconv.Atoi(cmp.Or(os.Getenv("REEVE_KILLS"), "12"))
	if err != nil {
		t.Fatal(err)
	}
	return kills
}

// TestEverySessionGoesOnAfterRandomKills kills the main job REEVE_KILLS times,
// in set-up, model calls, commands, checks, delivery and recovery itself.
func TestEverySessionGoesOnAfterRandomKills(t *testing.T) {
	kills := killCount(t)
	// The first attempt only makes noise; after the report, the agent fixes the
	// file until it has seen that work. Every command logs a number of its own.
	w := newWorld(t, func(r modeltest.Request) modeltest.Reply {
		logged := fmt.Sprintf(`echo %d >> "$LOG"; `, rand.Int64())
		switch all := string(r.Body); {
		case r.Step() < 3:
			return calls(call("bash", "command", logged), call("write", "path", fmt.Sprint("file", r.Step()), "content", "x"))
		case strings.Contains(all, "The work is not done") && !strings.Contains(all, "FIXED"):
			return bash(logged + "echo fixed > value; tr a-z A-Z < value")
		}
		return say("Done.")
	})
	log := filepath.Join(filepath.Dir(w.dir), "logs", "commands")
	w.write(log, "")
	w.env = append(w.env, "LOG="+log, "TMPDIR="+t.TempDir())
	confinable := sandbox.Probe(t.Context(), "").Level == sandbox.Bubblewrap
	w.write("value", "broken")
	w.commit()

	random, sessions := rand.New(rand.NewPCG(1, uint64(kills))), 0
	for ; kills > 0; sessions++ {
		start := []string{"Fix the value", "--request-id", fmt.Sprint(sessions), "--verify", "date > litter; grep -q fixed value"}
		if sessions%2 == 0 {
			start = append(start, "--worktree", "--setup", "touch built")
		}
		if sessions%3 == 1 && confinable {
			start = append(start, "--mode", "sandboxed", "--allow", "Edit("+filepath.Dir(log)+")")
		}
		for args := start; ; kills-- {
			p := w.start(args...)
			if kills > 0 {
				p.killAtRandom(random)
			}
			if r := p.wait(); r.code != -1 {
				w.checkSurvivor(r, &p.stderr)
				break
			}
			if p.Session != "" {
				args = []string{"--continue"}
			}
		}
		w.sh("git checkout -q . && git clean -qf")
	}

	ran := strings.Fields(w.read(log))
	if distinct := slices.Compact(slices.Sorted(slices.Values(ran))); len(ran) == 0 || len(distinct) != len(ran) {
		t.Errorf("%d commands ran, %d of them distinct", len(ran), len(distinct))
	}
	if listed := query[[]op.Session](w, "session", "list"); len(listed) != sessions {
		t.Errorf("%d sessions for %d pieces of work", len(listed), sessions)
	}
	w.sh("git fsck --strict")
	t.Logf("%d sessions, %d commands", sessions, len(ran))
}

// killAtRandom kills the process a random while after a random event. Most of
// the waits are short, as are most of the gaps between events.
func (p *process) killAtRandom(random *rand.Rand) {
	for range random.IntN(30) {
		p.next()
	}
	delay := time.Duration(random.Int64N(int64(100*time.Microsecond) << random.IntN(12)))
	timer := time.AfterFunc(delay, func() { _ = p.Process.Kill() })
	p.w.Cleanup(func() { timer.Stop() })
}

func (w *world) checkSurvivor(r result, stderr fmt.Stringer) {
	w.Helper()
	if r.code != 0 || r.Outcome != session.Verified || !query[op.Chain](w, "session", "verify", r.Session).OK {
		w.Fatalf("exit %d, %s: %s\n%s", r.code, r.Outcome, r.Reason, stderr)
	}
	events := query[[]store.Event](w, "session", "events", r.Session)
	var sources []session.Source
	for _, m := range payloads[session.UserMessage](w, events) {
		sources = append(sources, m.Source)
	}
	if fmt.Sprint(sources) != "[person criteria verifier]" {
		w.Errorf("the agent heard from %v", sources)
	}
	if n, m := len(payloads[session.ModelRequested](w, events)), len(payloads[session.ModelCalled](w, events)); n != m {
		w.Errorf("%d model calls, %d receipts", n, m)
	}
	if r.Branch == "" {
		return
	}
	if tree := w.sh("git rev-parse " + r.Branch + "^{tree}"); tree != r.Checks[0].Tree || w.sh("git ls-tree "+tree+" litter built") != "" {
		w.Errorf("the branch has tree %s, the evidence %s:\n%s", tree, r.Checks[0].Tree, w.sh("git ls-tree "+tree))
	}
}
