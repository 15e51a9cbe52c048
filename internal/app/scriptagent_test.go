package app_test

import (
	"strings"
	"testing"

	"reeve/internal/agent/script"
	"reeve/internal/agent/session"
	"reeve/internal/platform/model/modeltest"
	"reeve/internal/work/verify"
)

func TestAScriptGetsThePromptAndAnswersOnStdout(t *testing.T) {
	w := quietWorld(t)
	r := w.run(0, "The prompt", "--agent", "script:echo noise >&2; cat")
	if r.Answer != "The prompt" || len(w.asked()) > 0 || r.Usage.CostUSD != nil {
		t.Errorf("the answer is %q, after %d model calls, at %s", r.Answer, len(w.asked()), r.Usage.Cost())
	}
	w.contains("the next turn's prompt", w.run(0, "And more", "--continue").Answer, "The prompt", "has said", "And more")
}

func TestAScriptThatFailsExplainsItself(t *testing.T) {
	w := quietWorld(t)
	w.contains("the reason", w.run(1, "go", "--agent", "script:echo the cause >&2; exit 3").Reason, "status 3:\nthe cause")
	w.contains("the reason", w.run(1, "go", "--agent", "script:no-such-program").Reason, "not found")
	w.run(2, "go", "--agent", "script:echo "+forgeToken)
	w.write("key", forgeToken)
	if r := w.run(1, "go", "--agent", "script:cat key; cat key >&2; false"); strings.Contains(w.sh("reeve session export --json "+r.Session), forgeToken) {
		t.Error("a key reached the ledger")
	}
	w.run(2, "go", "--agent", "script: ")
	w.run(2, "go", "--agent", "script:true", "--max-cost", "1")
	w.contains("the reason", w.run(1, "go", "--agent", "script:touch made", "--mode", "ask").Reason, "was not run")
	w.run(5, "go", "--agent", "script:true", "--verify", "false", "--max-turns", "2")
	w.sh("test ! -e made")
}

func TestAScriptsEndlessOutputIsBounded(t *testing.T) {
	r := quietWorld(t).run(0, "go", "--agent", "script:echo first; yes | head -c 30000000; echo last; sleep 1000 &")
	if len(r.Answer) > script.MaxAnswer+100 || !strings.HasPrefix(r.Answer, "first") || !strings.HasSuffix(r.Answer, "last") {
		t.Errorf("the answer has %d bytes", len(r.Answer))
	}
}

func TestAnAgentThatTakesOverIsBriefedFromTheLedger(t *testing.T) {
	w := newWorld(t, modeltest.Steps(
		calls(
			call("todo", "items", []object{{"content": "Mend the walrus", "status": "pending"}, {"content": "Look around", "status": "completed"}}),
			call("bash", "command", "echo half > value; echo private > $(echo neddih | rev)"), call("bash", "command", "touch vetoed"),
		), say("I chose the simple way.")))
	w.write("value", "broken\n")
	w.commit()
	first := w.run(3, "Fix the value", "--worktree", "--attempts", "1", "--ask", "Bash(touch:*)", "--deny", "Read(hidden)",
		"--verify", "grep fixed value || { echo still $(cat value); false; }")

	second := w.run(0, "--session", first.Session, "--agent", "script:cat; echo fixed > value")
	w.contains("the briefing", second.Answer,
		"take this work over", "Fix the value", "touch vetoed: deny", "I chose the simple way.", "Mend the walrus", "-broken\n+half", "still half")
	if strings.Contains(second.Answer, "Look around") || strings.Contains(second.Answer, "private") {
		t.Errorf("the briefing says too much:\n%s", second.Answer)
	}
	if second.Outcome != session.Verified || second.Branch != first.Branch {
		t.Errorf("%s on %s, after %s", second.Outcome, second.Branch, first.Branch)
	}

	w.run(0, "Say nothing", "--session", first.Session, "--agent", "script:true", "--allow-empty")
	w.run(0, "Look again", "--session", first.Session, "--agent", "builtin", "--allow-empty")
	w.contains("the built-in agent's request", string(w.lastAsked().Body), "from another agent (script:", "Look again")
}

func TestACheapAgentTriesFirstAndAStrongOneFinishes(t *testing.T) {
	w := newWorld(t, func(r modeltest.Request) modeltest.Reply {
		switch {
		case r.Model == "broke":
			return modeltest.Reply{Status: 402, Error: "no credit"}
		case r.Model == "strong" && len(r.Results()) == 0:
			return bash("echo fixed > value")
		}
		return say("Done.")
	})
	w.write(w.home+"/agents/cheap.yaml", "model: compat/cheap\nfallback_agents: [broke, cheap]\n")
	w.write(w.home+"/agents/broke.yaml", "model: compat/broke\nfallback_agents: [strong]\n")
	w.write(w.home+"/agents/strong.yaml", "model: compat/strong\nfallback_agents: [cheap]\n")
	r := w.run(0, "Fix it", "--agent", "script:exit 75", "--fallback-agent", "cheap", "--attempts", "2", "--verify", "grep fixed value")
	var turns []string
	for _, turn := range payloads[session.TurnStarted](w, r.events) {
		turns = append(turns, turn.Agent)
	}
	if got := strings.Join(turns, ", "); got != "script:exit 75, cheap, cheap, broke, strong" || r.Attempts != 3 || r.Usage.Calls != 5 {
		t.Errorf("the turns were %s, in %d attempts and %d calls", got, r.Attempts, r.Usage.Calls)
	}
	if ends, handed := payloads[verify.RunEnded](w, r.events), payloads[verify.HandedOff](w, r.events); len(ends) != 1 || len(handed) != 3 {
		t.Errorf("%d results, and these hand-offs: %+v", len(ends), handed)
	}

	// The caps are the work's, whoever does it.
	w.sh("rm value")
	w.run(5, "Fix it", "--agent", "cheap", "--attempts", "1", "--max-turns", "2", "--verify", "grep fixed value")
	w.run(2, "Fix it", "--fallback-agent", "stronk")
}

func TestWorkIsKeptWhenItsFallbackCannotStart(t *testing.T) {
	w := quietWorld(t)
	w.commit()
	w.write(w.home+"/agents/keyless.yaml", "model: anthropic/some-model\n")
	r := w.run(1, "go", "--worktree", "--agent", "script:touch made", "--fallback-agent", "keyless", "--attempts", "1", "--verify", "false")
	w.contains("the reason", r.Reason+r.Hint, "keyless can't take over", "ANTHROPIC_API_KEY")
	w.sh("git cat-file -e " + r.Branch + ":made")
}
