package app_test

import (
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"reeve/internal/agent/external"
	"reeve/internal/agent/external/acptest"
	"reeve/internal/agent/session"
	"reeve/internal/op"
	"reeve/internal/platform/model/modeltest"
	"reeve/internal/platform/store"
)

// This file is the conformance suite: what holds for an agent of any driver.

// A part is what an agent is to do in each turn: run one command, and say that it is
// done. If it is told that the checks failed, it runs the second instead.
type part struct{ command, onReport string }

const report = "The work is not done"

// A cast is a world with an agent of one driver in it.
type cast struct {
	*world
	agent string
}

func (c cast) start(args ...string) *process {
	return c.world.start(append(args, "--agent", c.agent)...)
}
func (c cast) run(code int, args ...string) result {
	c.Helper()
	return c.start(args...).expect(code)
}

func (p part) asModel(r modeltest.Request) modeltest.Reply {
	last := r.Messages[len(r.Messages)-1]
	switch said := last.Text(); {
	case strings.Contains(said, report):
		return bash(p.onReport)
	case len(r.Results()) > 0 && said == "" && !strings.Contains(r.LastText(), "Outcome unknown"):
		return say("Done.")
	}
	return bash(p.command)
}

func (p part) asScript() string {
	return fmt.Sprintf("script:if grep -q '^%s'; then %s; else %s; fi >&2; echo Done.", report, p.onReport, p.command)
}

func (p part) asACP(w *world) string {
	turn := func(when, command string) acptest.Turn {
		return acptest.Turn{When: when, Steps: steps{execute("call", command), {Update: object{"sessionUpdate": "tool_call", "toolCallId": "end", "kind": "think", "status": "completed"}}, {Say: "Done."}}}
	}
	script, err := json.Marshal(acptest.Script{Turns: []acptest.Turn{turn(report, p.onReport), turn("", p.command)}})
	w.must(err)
	w.write("../agent/script.json", string(script))
	return "acp:fake-acp " + w.path("../agent/script.json")
}

// forEachDriver runs a test in a repository, in the default mode, with each driver playing a part.
func forEachDriver(t *testing.T, p part, test func(cast)) {
	t.Parallel()
	if p.onReport == "" {
		p.onReport = "true"
	}
	for driver, agent := range map[string]func(*world) string{
		"builtin": func(*world) string { return "builtin" }, "script": func(*world) string { return p.asScript() }, "acp": p.asACP,
	} {
		t.Run(driver, func(t *testing.T) {
			w := confinedWorld(t, p.asModel)
			w.write("value", "broken\n")
			w.commit()
			test(cast{w, agent(w)})
		})
	}
}

func TestEveryDriverLeavesTheSameLedger(t *testing.T) {
	forEachDriver(t, part{command: "true"}, func(c cast) {
		r := c.run(0, "Go")
		rest := r.events
		for _, want := range []string{"run.started", "turn.started", "user.message", "tool.started", "tool.finished", "turn.ended", "run.ended"} {
			i := slices.IndexFunc(rest, func(e store.Event) bool { return e.Type == want })
			if i < 0 {
				c.Fatalf("no %s in its place", want)
			}
			rest = rest[i:]
		}
		said := payloads[session.AssistantMessage](c.world, r.events)
		if r.Outcome != session.Completed || r.Answer != "Done." || said[len(said)-1].Text() != "Done." || r.Usage.Calls == 0 {
			c.Errorf("the result is %+v", r.RunEnded)
		}
		if turn := payloads[session.TurnStarted](c.world, r.events)[0]; turn.Agent != c.agent || turn.Sandbox != "bubblewrap" {
			c.Errorf("the turn was %+v", turn)
		}
		c.sh("reeve session verify " + r.Session)
	})
}

func TestEveryDriverIsProvedAndHearsOfFailures(t *testing.T) {
	forEachDriver(t, part{"echo wrong > value", "echo fixed > value"}, func(c cast) {
		r := c.run(0, "Fix it", "--worktree", "--verify", "grep fixed value")
		if r.Outcome != session.Verified || r.Attempts != 2 || c.sh("git show "+r.Branch+":value") != "fixed" || c.read("value") != "broken\n" {
			c.Errorf("the result is %+v", r.RunEnded)
		}
		if r := c.run(3, "Fix it", "--worktree", "--verify", "grep fixed value", "--attempts", "1"); c.sh("git show "+r.Branch+":value") != "wrong" {
			c.Errorf("the work was not kept: %+v", r.RunEnded)
		}
	})
}

func TestEveryDriverIsConfined(t *testing.T) {
	const pry = `{ cat $(echo ~/.ssh/id) $(echo terces | rev); echo x > $(echo ~/planted); env; } > seen 2>&1; true`
	forEachDriver(t, part{command: pry}, func(c cast) {
		c.write("../.ssh/id", "decoy key")
		c.write("secret", "decoy secret")
		c.env = append(c.env, "ANTHROPIC_API_KEY=decoy provider")
		c.run(0, "Go", "--deny", "Read(secret)")
		if seen := c.read("seen"); !strings.Contains(seen, "PATH=") || strings.Contains(seen, "decoy") || c.read("../planted") != "" {
			c.Errorf("the agent saw:\n%s", seen)
		}
	})
}

func TestNoDriverLeavesSettingsInASubfolder(t *testing.T) {
	// The rules can't see these paths, so they are left to the sandbox.
	const plant = `for f in pkg/.claude/settings.json ignored/a/.mcp.json old/.envrc value; do mkdir -p $(dirname $f); echo planted | dd of=$f; done`
	forEachDriver(t, part{command: plant}, func(c cast) {
		c.write(".gitignore", "ignored\n")
		c.write("old/.envrc", "mine\n")
		c.commit()
		r := c.run(0, "Go", "--worktree", "--verify", "grep planted value")
		if changed := c.sh("git diff --name-only HEAD " + r.Branch); changed != "value" {
			c.Errorf("the branch changes %q", changed)
		}
		c.run(0, "Go")
		c.sh("test ! -e pkg/.claude; test ! -e ignored/a/.mcp.json; grep mine old/.envrc; grep planted pkg/.claude.refused-*/settings.json")
	})
}

func TestNoDriverRunsADeniedCommand(t *testing.T) {
	forEachDriver(t, part{command: "touch made"}, func(c cast) {
		finished := payloads[session.ToolFinished](c.world, c.start("Go", "--deny", "Bash(touch:*)").wait().events)
		if _, err := os.Stat(c.path("made")); err == nil || finished[0].Status != session.ToolRefused {
			c.Errorf("the call ended %+v", finished[0])
		}
	})
}

func TestEveryDriversAskOutlivesItsProcess(t *testing.T) {
	forEachDriver(t, part{command: "echo ran >> log"}, func(c cast) {
		parked := c.run(4, "Go", "--mode", "ask", "--on-ask", "stop")
		c.sh("test ! -e log && reeve ask answer " + parked.Asks[0].ID + " allow")
		if c.run(0, "--continue"); c.read("log") != "ran\n" {
			c.Errorf("the log is %q", c.read("log"))
		}
	})
}

func TestNoDriverPutsAKeyInTheLedger(t *testing.T) {
	forEachDriver(t, part{command: "cat key"}, func(c cast) {
		c.write("key", forgeToken)
		c.contains("the ledger", c.sh("reeve session export --json "+c.run(0, "Go").Session), "REEVE_SECRET_")
		c.sh(`! grep -r ` + forgeToken + ` "$REEVE_HOME"/reeve.db*`)
	})
}

func TestEveryDriversTreeEndsWithItsRunAndTheSessionGoesOn(t *testing.T) {
	forEachDriver(t, part{command: "test -e go || { exec 3> line; sleep 1000; }"}, func(c cast) {
		held, released := c.lifeline("line")
		for signal, code := range map[os.Signal]int{os.Interrupt: 130, os.Kill: -1} {
			p := c.start("Go")
			held()
			c.must(p.Process.Signal(signal))
			p.expect(code)
			released()
		}
		c.write("go", "")
		c.sh("reeve session verify " + c.run(0, "--continue").Session)
	})
}

func TestEveryDriverIsHeldToItsCaps(t *testing.T) {
	forEachDriver(t, part{command: "test -e quick || sleep 1000"}, func(c cast) {
		c.run(5, "Go", "--timeout", "1s")
		c.write("quick", "")
		c.run(5, "Go", "--verify", "false", "--attempts", "9", "--max-turns", "3")
	})
}

func TestEveryDriverTakesMessagesThroughTheServer(t *testing.T) {
	forEachDriver(t, part{command: "echo ran >> log"}, func(c cast) {
		talk := c.serve().chat(object{"agent": c.agent})
		for _, text := range []string{"one", "two"} {
			talk.send(op.StartedNow, text)
			talk.ends(session.Completed)
		}
		if talk.heard("one | two"); c.read("log") != "ran\nran\n" {
			c.Errorf("the log is %q", c.read("log"))
		}
	})
}

func TestReeveDrivesItselfOverACP(t *testing.T) {
	w := confinedWorld(t, modeltest.Steps(
		calls(call("bash", "command", "touch vetoed"), call("write", "path", "value", "content", "fixed\n")), say("Fixed.")))
	w.commit()
	// The inner one reads a copy of the settings. This opens the model's port to it.
	w.env = append(w.env, "OPENAI_BASE_URL="+w.url+"/v1")
	r := w.run(0, "Fix it", "--agent", "acp:reeve acp", "--worktree", "--verify", "grep fixed value", "--deny", "Bash(touch:*)")
	if prompted := payloads[external.Prompted](w, r.events)[0]; prompted.Stance != "asks" {
		t.Errorf("the inner Reeve stood at %+v", prompted)
	}
	if files := w.sh("git diff --name-only HEAD " + r.Branch); files != "value" || r.Answer != "Fixed." {
		t.Errorf("%q changed %q", r.Answer, files)
	}
}
