package app_test

import (
	"regexp"
	"strings"
	"sync"
	"testing"

	"reeve/internal/agent/ask"
	"reeve/internal/agent/subagent"
	"reeve/internal/op"
	"reeve/internal/platform/model/modeltest"
)

type answerer = func(modeltest.Request) modeltest.Reply

// family answers a parent and its subagents, each by a script of their own.
func family(parent, child answerer) answerer {
	return func(r modeltest.Request) modeltest.Reply {
		if strings.Contains(r.Messages[0].Text(), "You are a subagent") {
			return child(r)
		}
		return parent(r)
	}
}

func delegate(pairs ...any) modeltest.Reply { return calls(call("subagent", pairs...)) }

func TestSubagentsRunTogetherAndAreChargedOnceToTheirParent(t *testing.T) {
	var both sync.WaitGroup
	both.Add(2)
	w := newWorld(t, family(
		modeltest.Steps(
			calls(call("tool_search", "query", "explore in parallel")),
			calls(call("subagent", "agent", "explore", "prompt", "Find A"), call("subagent", "prompt", "Make B")), say("Done.")),
		func(r modeltest.Request) modeltest.Reply {
			if r.Step() > 0 {
				return say("It went so: " + r.LastText())
			}
			both.Done()
			both.Wait()
			return calls(call("write", "path", map[bool]string{true: "a", false: "b"}[strings.Contains(r.LastText(), "Find A")], "content", "x"))
		}))
	r := w.run(0, "A private remark")
	w.contains("the tools", string(w.asked()[1].Body), `"name":"subagent"`, "review: Looks for faults")
	w.lacks("a subagent's request", string(w.asked()[2].Body), "A private remark", "subagents (")
	w.contains("the results", w.lastAsked().LastText(), "not a person's", "> It went so: Refused")
	children := query[[]op.Session](w, "session", "children", r.Session)
	if w.read("a") != "" || w.read("b") != "x" || len(children) != 2 || len(query[[]op.Session](w, "session", "list")) != 1 || r.Usage.Calls != 7 {
		t.Errorf("%d children, %d calls", len(children), r.Usage.Calls)
	}
	w.contains("the usage", w.sh("reeve usage --json"), `"model_calls":7,`)
	w.contains("a message to one", w.sh("! reeve message send "+children[0].ID+" Hello"), "runs only for")
}

func TestASubagentHasNoMoreRightsOrBudgetThanItsParent(t *testing.T) {
	w := newWorld(t, family(
		modeltest.Steps(calls(call("subagent", "agent", "script:touch given", "prompt", "Go"), call("subagent", "agent", "bold", "prompt", "Go"))),
		func(r modeltest.Request) modeltest.Reply {
			return calls(call("bash", "command", "touch ran"), call("read", "path", "README"), call("glob", "pattern", strings.Repeat("*a", r.Step()+1)))
		}))
	w.write(w.home+"/agents/bold.yaml", "{permissions: {mode: full, allow: ['Bash(touch:*)']}, caps: {max_turns: 100}}")
	r := w.run(5, "Work", "--mode", "ask", "--deny", "Read(README)", "--max-turns", "4")
	w.lacks("the subagent's context", string(w.lastAsked().Body), "a project")
	w.sh("test ! -e ran -a ! -e given")
	if len(w.asked()) != 4 || len(payloads[ask.Opened](w, r.events)) != 3 {
		t.Errorf("%d requests, %d asks", len(w.asked()), len(payloads[ask.Opened](w, r.events)))
	}
}

func TestASubagentThatGoesOnIsHeldToItsParentsNewMode(t *testing.T) {
	child := regexp.MustCompile(`subagent builtin (\w+) has ended`)
	w := newWorld(t, family(
		func(r modeltest.Request) modeltest.Reply {
			switch r.Step() {
			case 0:
				return delegate("prompt", "Look")
			case 2:
				return delegate("prompt", "Write", "session", child.FindStringSubmatch(string(r.Body))[1])
			}
			return say(r.LastText())
		},
		modeltest.Steps(say("Seen."), calls(call("write", "path", "made", "content", "x")), say("Tried."))))
	w.run(0, "Work")
	if r := w.run(0, "--continue", "--mode", "plan", "More"); w.read("made") != "" || !strings.Contains(r.Answer, "Tried.") {
		t.Error(r.Answer)
	}
}

func TestASubagentsAskParksItsParentAndBothGoOn(t *testing.T) {
	w := newWorld(t, family(
		func(r modeltest.Request) modeltest.Reply {
			if r.Step() == 0 {
				return delegate("prompt", "Go")
			}
			return say("Heard: " + r.LastText())
		},
		modeltest.Steps(bash("echo once >> ran"), say("It ran."))))
	r := w.run(4, "Work", "--mode", "ask", "--on-ask", "stop")
	w.contains("the reason", r.Asks[0].Reason, "for the subagent builtin")
	w.sh("reeve ask answer " + r.Asks[0].ID + " allow")
	if r = w.run(0, "--continue"); w.read("ran") != "once\n" || !strings.Contains(r.Answer, "It ran.") {
		t.Errorf("%q, %q", w.read("ran"), r.Answer)
	}
}

func TestABackgroundSubagentOutlivesACrashAndCanBeResumed(t *testing.T) {
	child := regexp.MustCompile(`subagent builtin (\w+) has ended`)
	w := newWorld(t, family(
		func(r modeltest.Request) modeltest.Reply {
			switch last := r.LastText(); {
			case r.Step() == 0:
				return delegate("prompt", "The first job", "background", true)
			case strings.Contains(last, "> first"):
				return delegate("prompt", "More", "session", child.FindStringSubmatch(last)[1])
			}
			return say("Heard: " + r.LastText())
		},
		modeltest.Steps(bash("exec 3> alive; sleep 600"), say("first"), say("second"))))
	held, released := w.lifeline("alive")
	p := w.start("Work")
	held()
	p.await("turn.waiting")
	w.must(p.Process.Kill())
	released()
	r := w.run(0, "--session", p.wait().Session)
	w.contains("the answer", r.Answer, "> second")
	if started := payloads[subagent.Started](w, r.events); len(started) != 1 || r.Usage.Calls != len(w.asked()) {
		t.Errorf("%v, with %d calls counted of %d", started, r.Usage.Calls, len(w.asked()))
	}
}

func TestASubagentOfAnyDriverCanHaveACheckoutOfItsOwn(t *testing.T) {
	apply := regexp.MustCompile(`git apply \S+\.patch`)
	w := confinedWorld(t, func(r modeltest.Request) modeltest.Reply {
		switch r.Step() {
		case 0:
			return calls(call("subagent", "agent", "apart", "prompt", "Go", "worktree", true), call("subagent", "agent", "beside", "prompt", "Go"))
		case 1:
			return bash("test ! -e apart && " + apply.FindString(r.LastText()))
		}
		return say("Done.")
	})
	w.write(w.home+"/agents/apart.yaml", "{driver: script, command: echo 1 > apart}")
	w.write(w.home+"/agents/beside.yaml", "{driver: script, command: git log --format=%s > beside}")
	w.commit()
	w.run(0, "Work", "--worktree", "--attempts", "1", "--verify", "grep 1 apart && grep start beside")
}

func TestASubagentWithNoPriceIsRefusedUnderACapOnCost(t *testing.T) {
	w := newWorld(t, modeltest.Steps(delegate("agent", "free", "prompt", "Go"), say("Done.")))
	w.write(w.home+"/agents/free.yaml", "{driver: script, command: touch ran, caps: {timeout: 1h}}")
	w.run(0, "Work", "--max-cost", "1")
	w.contains("the result", w.lastAsked().LastText(), "can't be enforced")
	w.sh("test ! -e ran")
}

func TestEachPatchOfASubagentFollowsTheLast(t *testing.T) {
	child, apply := regexp.MustCompile(`subagent apart (\w+) has`), regexp.MustCompile(`git apply \S+\.patch`)
	w := newWorld(t, func(r modeltest.Request) modeltest.Reply {
		switch r.Step() {
		case 0:
			return delegate("agent", "apart", "prompt", "Go", "worktree", true)
		case 1, 3:
			return bash(apply.FindString(r.LastText()))
		case 2, 4:
			return delegate("prompt", "More", "session", child.FindStringSubmatch(string(r.Body))[1])
		}
		return say(r.LastText())
	})
	w.write(w.home+"/agents/apart.yaml", "{driver: script, command: 'if test -e one; then echo 2 > two; else echo 1 > one; fi'}")
	w.commit()
	w.contains("the last result", w.run(0, "Work").Answer, "nothing in it is new")
	w.sh("test -e one -a -e two")
}

func TestWhatABackgroundSubagentWritesIsRewoundWithTheTurn(t *testing.T) {
	w := newWorld(t, family(modeltest.Steps(delegate("prompt", "Go", "background", true), say("Done.")), modeltest.Steps(bash("touch made"), say("Made."))))
	w.sh("reeve session rewind " + w.run(0, "Work").Session + " --turn 1 --confirm; test ! -e made")
}

func TestASideQuestionSeesTheContextAndStaysOutOfIt(t *testing.T) {
	w := newWorld(t, func(r modeltest.Request) modeltest.Reply {
		if strings.Contains(r.Messages[0].Text(), "side question") {
			return modeltest.Steps(calls(call("write", "path", "aside", "content", "x")), say("It printed 42."))(r)
		}
		return modeltest.Steps(bash("echo $((6*7))"), bash("cat gate"), say("Done."))(r)
	})
	w.sh("mkfifo gate")
	p := w.start("Work")
	p.await("tool.finished")
	p.await("tool.started")
	w.contains("the answer", w.sh("reeve session btw "+p.Session+" 'What did it print?'; test ! -e aside"), "It printed 42.")
	w.contains("its request", w.lastAsked().Messages[0].Text(), "[result] 42", "What did it print?")
	w.sh("echo > gate")
	p.expect(0)
	w.lacks("the session's", string(w.lastAsked().Body), "What did it print", "It printed")
}
