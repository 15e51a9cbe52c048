package app_test

import (
	"encoding/json"
	"fmt"
	"os"
	"syscall"
	"testing"

	"reeve/internal/agent/ask"
	"reeve/internal/platform/model"
	"reeve/internal/platform/model/modeltest"
)

// tireless never stops, and each of its calls costs ten cents.
func tireless(r modeltest.Request) modeltest.Reply {
	reply := bash(fmt.Sprintf("echo %d >> log", r.Step()))
	reply.Usage = model.Usage{InputTokens: 99_000, OutputTokens: 1000}
	return reply
}

func TestTheCostCapHoldsAndTheWorkIsKept(t *testing.T) {
	w := newWorld(t, tireless)
	w.commit()
	r := w.run(5, "Work", "--max-cost", "0.30", "--worktree")
	if kept := w.sh("git show " + r.Branch + ":log"); len(w.asked()) != 3 || kept != "0\n1\n2" {
		t.Errorf("%d calls, kept %q", len(w.asked()), kept)
	}
	// The same work goes on under the same cap, never under none.
	if w.run(5, "--continue"); len(w.asked()) != 6 {
		t.Errorf("%d calls after going on", len(w.asked()))
	}
}

func TestTheCostCapHoldsOnEstimatesWhereUsageIsMissing(t *testing.T) {
	w := newWorld(t, func(r modeltest.Request) modeltest.Reply {
		reply := bash(fmt.Sprint("echo ", r.Step()))
		reply.NoUsage = true
		return reply
	})
	r := w.run(5, "Work", "--max-cost", "0.01", "--max-turns", "50")
	if u := r.Usage; !u.Estimated || u.CostUSD == nil || *u.CostUSD == 0 || *u.CostUSD > 0.01 || len(w.asked()) >= 50 {
		t.Errorf("%s, after %d calls that used %+v", r.Reason, len(w.asked()), u)
	}
}

func TestAnAnswerIsLimitedToTheMoneyLeft(t *testing.T) {
	w := newWorld(t, modeltest.Steps(say("Hello")))
	w.run(0, "Work", "--max-cost", "0.005")
	var sent struct {
		MaxTokens int `json:"max_tokens"`
	}
	w.must(json.Unmarshal(w.lastAsked().Body, &sent))
	if sent.MaxTokens < 3000 || sent.MaxTokens > 4500 {
		t.Errorf("max_tokens is %d, and the cap buys 5,000 tokens in all", sent.MaxTokens)
	}
}

func TestTheCapOnCallsSpansAttempts(t *testing.T) {
	w := newWorld(t, modeltest.Steps(say("Done."), bash("touch new"), say("Done.")))
	r := w.run(5, "Work", "--verify", "false", "--max-turns", "2")
	if len(w.asked()) != 2 || len(r.Checks) != 1 || !r.Checks[0].Stale {
		t.Errorf("%d calls, checks %+v", len(w.asked()), r.Checks)
	}
}

func TestAnUnknownPriceIsNotZero(t *testing.T) {
	w := newWorld(t, modeltest.Steps(modeltest.Reply{Text: "Hello", NoUsage: true}))
	w.must(os.Remove(w.home + "/config.yaml"))
	r := w.run(0, "Work", "--model", "compat/fake", "--base-url", w.url+"/v1", "--max-cost", "1", "--max-turns", "1")
	if u := r.Usage; u.CostUSD != nil || !u.Estimated || u.InputTokens == 0 {
		t.Errorf("usage %+v", u)
	}
	// The model and its address stay with the session.
	w.run(0, "--continue", "More")
	w.run(0, "Work", "--model", "compat/fake", "--base-url", w.url+"/v1", "--max-cost", "1", "--timeout", "1h")
}

func TestTheTimeCapEndsAStalledModel(t *testing.T) {
	w := newWorld(t, modeltest.Steps(modeltest.Reply{Fault: modeltest.Stall}))
	w.contains("the reason", w.run(5, "Work", "--timeout", "200ms").Reason, "time cap")
}

// clingy holds the FIFO in a child that has left its session, and waits.
const clingy = `echo ran >> log; exec 3> ../lifeline; trap "" INT TERM HUP; set -m; (tail -f README &); tail -f README`

func TestASignalEndsTheTurnAndEveryChild(t *testing.T) {
	for _, signal := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM} {
		t.Run(signal.String(), func(t *testing.T) {
			w := newWorld(t, modeltest.Steps(calls(call("bash", "command", clingy), call("bash", "command", "touch second")), say("ok")))
			held, released := w.lifeline("../lifeline")
			p := w.start("Work")
			held()
			w.must(p.Process.Signal(signal))
			p.expect(130)
			released()

			w.run(0, "--continue")
			w.contains("the second call's result", w.lastAsked().LastText(), "Not run")
			if files := w.sh("ls; cat log"); files != "README\nlog\nran" {
				t.Errorf("got %q", files)
			}
		})
	}
}

func TestAnAskIsAnsweredFromAnotherProcess(t *testing.T) {
	w := newWorld(t, modeltest.Steps(bash("touch first"), bash("touch second")))
	p := w.start("Work", "--mode", "ask", "--on-ask", "wait")
	p.await("ask.opened")
	query[any](w, "ask", "answer", query[[]ask.Ask](w, "ask", "list")[0].ID, "allow")
	p.await("ask.opened")
	w.must(p.Process.Signal(os.Interrupt))

	for i, e := range p.expect(130).events {
		if e.Seq != int64(i+1) {
			t.Fatalf("line %d is event %d", i+1, e.Seq)
		}
	}
	if open := query[[]ask.Ask](w, "ask", "list"); len(open) != 0 || w.sh("ls") != "README\nfirst" {
		t.Errorf("open asks %v, files %s", open, w.sh("ls"))
	}
}

func TestBackgroundJobsAreGoneBeforeTheChecks(t *testing.T) {
	w := newWorld(t, modeltest.Steps(bash("tail -f README > /dev/null & echo $! > pid"), say("The server runs.")))
	w.run(0, "Work", "--verify", `test -f pid && ! kill -0 "$(cat pid)"`, "--attempts", "1")
}
