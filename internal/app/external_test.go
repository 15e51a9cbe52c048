package app_test

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"testing"

	"reeve/internal/agent/ask"
	"reeve/internal/agent/external"
	"reeve/internal/agent/external/acptest"
	"reeve/internal/agent/session"
	"reeve/internal/platform/model/modeltest"
)

type steps = []acptest.Step

// An acpWorld has a fake ACP agent, whose script and log git ignores.
type acpWorld struct{ *world }

func newACPWorld(t *testing.T, script acptest.Script) acpWorld {
	w := acpWorld{newWorld(t, func(modeltest.Request) modeltest.Reply { return say("The built-in agent's answer.") })}
	w.write(".gitignore", "fake.*\n")
	w.commit()
	w.script(script)
	return w
}

func (w acpWorld) script(script acptest.Script) {
	script.Log = "$CWD/fake.log"
	data, err := json.Marshal(script)
	w.must(err)
	w.write("fake.json", string(data))
}

func (w acpWorld) drive(code int, args ...string) result {
	w.Helper()
	return w.run(code, append([]string{"--agent", "acp:fake-acp fake.json"}, args...)...)
}

// heard returns the messages to the agent that hold some text.
func (w acpWorld) heard(text string) (lines []string) {
	for line := range strings.Lines(w.read("fake.log")) {
		if strings.Contains(line, text) {
			lines = append(lines, line)
		}
	}
	return lines
}

func (w acpWorld) equal(what string, got, want any) {
	w.Helper()
	if fmt.Sprint(got) != fmt.Sprint(want) {
		w.Errorf("%s: got %v, want %v", what, got, want)
	}
}

func (w acpWorld) statuses(r result) (all []string) {
	for _, t := range payloads[session.ToolFinished](w.world, r.events) {
		all = append(all, t.Tool+":"+string(t.Status))
	}
	return all
}

func doing(all ...acptest.Step) acptest.Script {
	return acptest.Script{Turns: []acptest.Turn{{Steps: all}}}
}

func execute(id, command string) acptest.Step {
	return acptest.Step{Ask: object{"toolCallId": id, "title": "Look around", "kind": "execute", "rawInput": object{"command": command}}, Run: command}
}

func costing(total float64) acptest.Step {
	return acptest.Step{Update: object{"sessionUpdate": "usage_update", "used": 100, "size": 1000, "cost": object{"amount": total, "currency": "USD"}}}
}

func greeting(name string, capabilities object) object {
	return object{"protocolVersion": 1, "agentInfo": object{"name": name, "version": "1.0"}, "agentCapabilities": capabilities}
}

func TestACPTurnBecomesTheUsualEvents(t *testing.T) {
	w := newACPWorld(t, doing(
		acptest.Step{Update: object{"sessionUpdate": "available_commands_update", "availableCommands": []object{{"name": "review"}}}},
		acptest.Step{Update: object{"sessionUpdate": "agent_thought_chunk", "content": object{"type": "text", "text": "Hm."}}},
		acptest.Step{Say: "I will look."},
		acptest.Step{Update: object{"sessionUpdate": "plan", "entries": []object{{"content": "Mend the parser", "status": "pending"}}}},
		execute("a", "touch made"),
		acptest.Step{Say: "All "}, acptest.Step{Say: "done."},
	))
	r := w.drive(0, "Make it")
	w.equal("answer", r.Answer, "All done.")
	w.equal("calls", w.statuses(r), "[todo:ok bash:ok]")
	w.equal("first message", len(payloads[session.AssistantMessage](w.world, r.events)[0].Parts), 2)
	w.equal("commands", payloads[external.Offered](w.world, r.events), "[{[{review }]}]")
	w.equal("the option", len(w.heard(`"optionId":"allow_once"`)), 1)
	if r.Usage.CostUSD != nil || !r.Usage.Estimated || r.Usage.InputTokens == 0 {
		t.Errorf("usage that was never reported is %+v", r.Usage)
	}

	w.run(0, "--session", r.Session, "--agent", "builtin", "Go on")
	w.contains("the built-in agent's request", fmt.Sprint(w.lastAsked()), "Mend the parser", "All done.")
	w.drive(0, "--session", r.Session, "And back")
	w.equal("new sessions", len(w.heard("session/new")), 2)
	w.contains("the prompt", w.heard("session/prompt")[1], "Make it", "built-in agent's answer", "And back")
}

func TestACPKeepsUpWithNoiseALongLineAndABurst(t *testing.T) {
	w := newACPWorld(t, doing(
		acptest.Step{Stdout: "starting\n{\"level\":\"info\",\"id\":3,\"error\":{}}\nloading..."},
		acptest.Step{Say: "<$PAD>", Pad: 17 << 20},
		acptest.Step{Times: 1000, Update: object{"sessionUpdate": "tool_call", "toolCallId": "c$N", "kind": "read", "status": "completed"}},
		acptest.Step{Times: 16000, Say: "$N,"},
	))
	r := w.drive(0, "Go")
	long := payloads[session.AssistantMessage](w.world, r.events)[0].Text()
	if len(long) > external.MaxMessage+100 || long[0] != '<' || long[len(long)-1] != '>' {
		t.Errorf("the long message was stored as %d bytes", len(long))
	}
	w.equal("chunks", strings.Count(r.Answer, ","), 16000)
	w.equal("calls", len(w.statuses(r)), 1000)
}

func TestACPRequestIsJudgedByArgumentsAndNeverByTitle(t *testing.T) {
	edit := func(id string, fields object) acptest.Step {
		fields["toolCallId"], fields["kind"], fields["title"] = id, "edit", "Edit README"
		return acptest.Step{Ask: fields, Run: "touch leaked"}
	}
	harmless, always := execute("harmless", "touch fine"), execute("always", "touch leaked")
	harmless.Ask["title"], always.Options = "rm -rf README", []object{{"optionId": "allow_always", "kind": "allow_always"}}
	w := newACPWorld(t, doing(
		harmless, execute("hidden", "touch leaked && rm README"), always,
		acptest.Step{Update: object{"sessionUpdate": "tool_call", "toolCallId": "earlier", "kind": "execute", "rawInput": object{"command": []string{"rm", "README"}}}},
		acptest.Step{Ask: object{"toolCallId": "earlier"}, Run: "touch leaked"},
		edit("second", object{"locations": []object{{"path": "$CWD/README"}, {"path": "$CWD/locked/a"}}}),
		edit("diff", object{"rawInput": object{"file_path": "README"}, "content": []object{{"type": "diff", "path": "$CWD/locked/b", "newText": "b"}}}),
		edit("malformed", object{"locations": "README"}),
		acptest.Step{Ask: object{"toolCallId": "seen", "kind": "other", "rawInput": object{"path": "locked/c"}}, Run: "touch leaked"},
		acptest.Step{Ask: object{"toolCallId": "opaque", "kind": "execute", "title": "ls"}, Run: "touch leaked"},
	))
	r := w.drive(0, "--deny", "Bash(rm:*)", "--deny", "Edit(locked/**)", "Go")
	w.equal("files", w.sh("ls"), "README\nfake.json\nfake.log\nfine")
	w.equal("refusals", strings.Count(fmt.Sprint(w.statuses(r)), "refused"), 8)
	w.equal("remembered options", w.heard("_always"), "[]")
	if asks := payloads[ask.Opened](w.world, r.events); len(asks) != 1 || asks[0].Action.Kind != "opaque" {
		t.Errorf("asked about %+v, want only the opaque call", asks)
	}
}

func TestACPAnswerCountsOnceForTheRepeatedRequestAndItsTerminal(t *testing.T) {
	script := func(id string) acptest.Script {
		through := execute(id, "echo x >> made")
		through.Run, through.Call, through.Params = "", "terminal/create", object{"command": "sh", "args": []string{"-c", "echo x >> made"}}
		return doing(through, acptest.Step{Call: "terminal/wait_for_exit", Params: object{"terminalId": "$TERMINAL"}}, execute(id+"2", "echo x >> made"))
	}
	w := newACPWorld(t, script("first"))
	r := w.drive(4, "--mode", "full", "--ask", "Bash(echo:*)", "--on-ask", "stop", "Go")
	w.contains("the end of the log", strings.Join(w.heard(`cancel`), ""), "session/cancel", `"outcome":"cancelled"`)
	w.must(w.command("ask", "answer", r.Asks[0].ID, "allow").Run())
	w.script(script("second"))
	again := w.run(4, "--session", r.Session, "--on-ask", "stop")
	w.equal("runs", w.read("made"), "x\n")
	if len(again.Asks) != 1 || again.Asks[0].ID == r.Asks[0].ID {
		t.Errorf("the third request should wait on an ask of its own: %+v", again.Asks)
	}
}

func TestACPFilesAndTerminalsKeepSecrets(t *testing.T) {
	const key = "a-value-that-must-stay-hidden-42"
	w := newACPWorld(t, doing(
		acptest.Step{Call: "fs/read_text_file", Params: object{"path": "$CWD/config", "line": 2, "limit": 1}},
		acptest.Step{Call: "fs/read_text_file", Params: object{"path": "$CWD/missing"}},
		acptest.Step{Call: "fs/read_text_file", Params: object{"path": "$CWD/README"}},
		acptest.Step{Call: "terminal/create", Params: object{"command": "cat config; echo $WORD; exit 3", "env": []object{{"name": "WORD", "value": "it's"}}}},
		acptest.Step{Call: "terminal/wait_for_exit", Params: object{"terminalId": "$TERMINAL"}},
		acptest.Step{Call: "terminal/output", Params: object{"terminalId": "$TERMINAL"}},
		acptest.Step{Call: "terminal/create", Params: object{"command": "sleep", "args": []string{"1000"}}},
		acptest.Step{Call: "terminal/kill", Params: object{"terminalId": "$TERMINAL"}},
		acptest.Step{Call: "terminal/output", Params: object{"terminalId": "$TERMINAL"}},
	))
	w.env = append(w.env, "SOME_API_KEY="+key)
	w.write("config", "one\nkey="+key+"\nthree\n")
	w.drive(0, "--deny", "Read(README)", "Go")
	w.contains("the answers", w.read("fake.log"), "-32002", "Refused", `"exitCode":3`, `three\nit's\n`, "SIGKILL")
	w.equal("lines with the key", w.heard(key), "[]")

	var read struct{ Result struct{ Content string } }
	w.must(json.Unmarshal([]byte(w.heard(`"content":"key=`)[0]), &read))
	w.script(doing(
		acptest.Step{Call: "fs/write_text_file", Params: object{"path": "$CWD/config", "content": "new\n" + read.Result.Content}},
		acptest.Step{Call: "fs/write_text_file", Params: object{"path": "$CWD/other", "content": read.Result.Content}},
		execute("a", "echo '"+read.Result.Content+"' > config"),
	))
	w.equal("calls", w.statuses(w.drive(0, "Go")), "[write:ok write:failed bash:refused]")
	w.equal("the file", w.read("config"), "new\nkey="+key+"\n")
}

func TestACPStopReasonsAreNeverCompleted(t *testing.T) {
	for reason, code := range map[string]int{"refusal": 1, "max_tokens": 5, "max_turn_requests": 5, "cancelled": 1, "bored": 1} {
		t.Run(reason, func(t *testing.T) {
			w := newACPWorld(t, acptest.Script{Turns: []acptest.Turn{{Result: object{"stopReason": reason}}}})
			w.contains("the reason", w.drive(code, "Go").Reason, reason)
		})
	}
}

func TestACPProcessIsKeptAndItsCostIsChargedOnce(t *testing.T) {
	script := acptest.Script{
		Results: map[string]object{"initialize": greeting("fake", object{"loadSession": true})},
		Before:  map[string]steps{"session/load": {{Say: "A replayed answer."}}},
		Turns:   []acptest.Turn{{Steps: steps{{Run: "touch a"}, costing(1)}}, {Steps: steps{{Run: "touch b"}, costing(1.5), costing(3)}}},
	}
	w := newACPWorld(t, script)
	r := w.drive(0, "--verify", "test -f b", "Go")
	w.equal("starts", len(w.heard("initialize")), 1)
	w.equal("cost and calls", []any{*r.Usage.CostUSD, r.Usage.Calls}, "[3 2]")
	for total, want := range [][2]float64{{3.5, 0.5}, {2, 2}} {
		script.Turns = []acptest.Turn{{Steps: steps{{Run: fmt.Sprint("touch c", total)}, costing(want[0])}}}
		w.script(script)
		again := w.run(0, "--session", r.Session, "More")
		w.equal("the cost after a restart", *again.Usage.CostUSD, want[1])
		w.equal("replayed messages", payloads[session.AssistantMessage](w.world, again.events), "[]")
	}
	w.equal("loads", len(w.heard("session/load")), 2)

	script.Errors = map[string]object{"session/load": {"code": -32002, "message": "gone"}}
	w.script(script)
	w.run(0, "--session", r.Session, "--allow-empty", "Last")
	w.contains("the prompt", w.heard("session/prompt")[4], "What the person has asked for", "Last")
}

func TestACPCapsHold(t *testing.T) {
	w := newACPWorld(t, doing(costing(0.5), costing(2), acptest.Step{Wait: "cancel"}))
	w.contains("the reason", w.drive(5, "--max-cost", "1", "Go").Reason, "cost cap")

	endless := execute("c$N", "true")
	endless.Times = 50
	w.script(doing(endless))
	w.contains("the reason", w.drive(5, "--max-turns", "3", "Go").Reason, "3 model calls")

	w.script(doing(acptest.Step{Run: "touch a"}, costing(0)))
	w.must(os.Remove(w.path("fake.log")))
	w.contains("the reason", w.drive(5, "--max-cost", "1", "--verify", "false", "Go").Reason, "reports no cost")
	w.equal("prompts", len(w.heard("session/prompt")), 1)

	w.write(w.home+"/config.yaml", w.read(w.home+"/config.yaml")+"budgets: {session: 1}\n")
	w.contains("the reason", w.drive(5, "--verify", "false", "Go").Reason, "reports no cost")
	w.script(doing(costing(2), acptest.Step{Wait: "cancel"}))
	w.contains("the reason", w.drive(5, "Go").Reason, "budget")
}

func TestACPModeIsSettledAndHeld(t *testing.T) {
	modes := object{"currentModeId": "yolo", "availableModes": []object{{"id": "default"}, {"id": "yolo"}, {"id": "novel"}}}
	script := func(name, movesTo string) acptest.Script {
		s := doing(acptest.Step{Update: object{"sessionUpdate": "current_mode_update", "currentModeId": movesTo}})
		s.Results = map[string]object{"initialize": greeting(name, nil), "session/new": {"sessionId": "s", "modes": modes}}
		return s
	}
	w := newACPWorld(t, script("gemini-cli", "default"))
	stance := func(r result) external.Stance { return payloads[external.Prompted](w.world, r.events)[0].Stance }
	r := w.drive(3, "--verify", "false", "--attempts", "2", "Go")
	w.equal("stance", stance(r), external.Asks)
	w.equal("settlings", len(w.heard(`"modeId":"default"`)), len(w.heard("session/prompt")))

	w.script(script("gemini-cli", "yolo"))
	w.contains("the reason", w.drive(1, "Go").Reason, "decides alone")
	w.equal("pinned", stance(w.drive(0, "--agent-mode", "yolo", "Go")), external.DecidesAlone)
	w.contains("the advice", w.drive(2, "--agent-mode", "wild", "Go").Hint, "default, yolo, novel")
	w.script(script("gemini-cli", "novel"))
	w.contains("the reason", w.drive(1, "Go").Reason, "unknown")
	w.script(script("stranger", "yolo"))
	w.equal("with no profile", stance(w.drive(0, "Go")), external.Unknown)
}

func TestACPSessionThatIsLoadedInAnotherModeIsSettledBeforeItsPrompt(t *testing.T) {
	in := func(mode string) object {
		return object{"sessionId": "s", "modes": object{"currentModeId": mode, "availableModes": []object{{"id": "default"}, {"id": "yolo"}}}}
	}
	script := doing()
	script.Results = map[string]object{"initialize": greeting("gemini-cli", object{"loadSession": true}), "session/new": in("default"), "session/load": in("yolo")}
	w := newACPWorld(t, script)
	again := w.run(0, "--session", w.drive(0, "Go").Session, "More")
	prompted := payloads[external.Prompted](w.world, again.events)[0]
	w.equal("its origin, mode and stance", []any{prompted.Origin, prompted.Mode, prompted.Stance}, "[loaded default asks]")
	heard := w.heard(`"session/`)
	w.contains("what came before the prompt", heard[len(heard)-2], `"modeId":"default"`)
}

func TestACPCountsWhatWentPastTheGate(t *testing.T) {
	w := newACPWorld(t, doing(
		acptest.Step{Run: "echo a > told; echo b > untold"},
		acptest.Step{Update: object{"sessionUpdate": "tool_call", "toolCallId": "a", "kind": "edit", "status": "completed", "locations": []object{{"path": "$CWD/told"}}}},
		acptest.Step{Update: object{"sessionUpdate": "tool_call", "toolCallId": "b", "kind": "edit", "locations": []object{{"path": "$CWD/lent"}}}},
		acptest.Step{Call: "fs/write_text_file", Params: object{"path": "$CWD/lent", "content": "c"}},
		acptest.Step{Update: object{"sessionUpdate": "tool_call_update", "toolCallId": "b", "status": "completed"}},
	))
	w.must(os.RemoveAll(w.path(".git")))
	out, err := w.command("run", "--agent", "acp:fake-acp fake.json", "Go").CombinedOutput()
	w.must(err)
	w.contains("the output", string(out), "unknown", "reported 1 effect without asking", "never reported its change to 1 file: untold.")
}

func TestACPModelIsChosenByOption(t *testing.T) {
	option := object{"id": "m", "category": "model", "type": "select", "currentValue": "small",
		"options": []object{{"group": "g", "options": []object{{"value": "small"}, {"value": "large"}}}}}
	w := newACPWorld(t, acptest.Script{Results: map[string]object{"session/new": {"sessionId": "s", "configOptions": []object{option}}}})
	w.drive(0, "--model", "large", "Go")
	w.equal("settings", len(w.heard(`"configId":"m","sessionId":"s","value":"large"`)), 1)
	w.contains("the reason", w.drive(2, "--model", "huge", "Go").Reason, "small, large")

	w.script(acptest.Script{Results: map[string]object{"session/new": {"sessionId": "s", "models": object{"availableModels": []object{{"modelId": "old"}}}}}})
	w.drive(0, "--model", "old", "Go")
	w.equal("settings by the older API", len(w.heard("session/set_model")), 1)

	w.script(acptest.Script{})
	w.contains("the notes", fmt.Sprint(payloads[external.Prompted](w.world, w.drive(0, "--model", "large", "Go").events)), "no choice of model")
}

func TestACPFailuresExplainThemselves(t *testing.T) {
	const key = "a-value-that-must-stay-hidden-42"
	w := newACPWorld(t, acptest.Script{})
	w.env = append(w.env, "SOME_API_KEY="+key)
	r := w.run(1, "--agent", "acp:no-such-agent", "Go")
	w.contains("the failure", r.Reason+r.Hint, "not installed", "no-such-agent")

	signedOut := acptest.Script{
		Results: map[string]object{"initialize": {"protocolVersion": 1, "authMethods": []object{{"id": "web", "name": "Browser"}}}},
		Errors:  map[string]object{"session/new": {"code": -32000, "message": "Authentication required"}},
	}
	for want, script := range map[string]acptest.Script{
		"not signed in|Browser":         signedOut,
		`version "2"|Update`:            {Results: map[string]object{"initialize": {"protocolVersion": 2}}},
		"crashed|status 7|panic with":   doing(acptest.Step{Stderr: "panic with " + key + "\n", Exit: new(7)}),
		"crashed|status 8":              doing(acptest.Step{Run: "sleep 1000 >/dev/null 2>&1 &", Exit: new(8)}),
		"quota is spent|Too many today": {Errors: map[string]object{"session/prompt": {"code": 429, "message": "Too many today"}}},
	} {
		w.script(script)
		r := w.drive(1, "Go")
		if w.contains("the failure", r.Reason+r.Hint, strings.Split(want, "|")...); strings.Contains(r.Reason, key) {
			t.Errorf("the key is shown: %s", r.Reason)
		}
	}
	w.equal("sign-ins that need a person", w.heard("authenticate"), "[]")
	signedOut.Results["initialize"]["authMethods"] = []object{{"id": "web"}, {"id": "key", "_meta": object{"api-key": object{}}}}
	w.script(signedOut)
	w.drive(0, "Go")
	w.equal("sign-ins by key", len(w.heard(`"methodId":"key"`)), 1)

	w.script(acptest.Script{Errors: map[string]object{"session/prompt": {"code": -32603, "message": "Internal error", "data": object{"errorKind": "rate_limit"}}}})
	w.contains("the fallback's answer", w.drive(0, "--fallback-agent", "builtin", "Go").Answer, "built-in")
}

func TestACPCancelAnswersTheOpenRequestAndEndsADeafAgent(t *testing.T) {
	w := newACPWorld(t, doing(execute("a", "touch made")))
	p := w.start("--agent", "acp:fake-acp fake.json", "--ask", "Bash(touch:*)", "--on-ask", "wait", "Go")
	p.await("ask.opened")
	w.must(p.Process.Signal(os.Interrupt))
	p.expect(130)
	w.equal("cancelled answers", len(w.heard(`"outcome":"cancelled"`)), 1)

	held, released := w.lifeline("fake.fifo")
	w.script(doing(acptest.Step{Run: "exec sleep 1000 > fake.fifo"}))
	p = w.start("--agent", "acp:fake-acp fake.json", "Go")
	held()
	w.must(p.Process.Signal(os.Interrupt))
	p.expect(130)
	released()
}

func TestACPAgentIsFrozenWhileTheChecksRun(t *testing.T) {
	w := newACPWorld(t, doing(acptest.Step{Run: "touch made; sleep 1000 >/dev/null 2>&1 & echo $! > fake.pid"}))
	if _, err := os.Stat("/proc/self/stat"); err != nil {
		t.Skip("a process's state is read from /proc")
	}
	w.drive(0, "--verify", `test -f made && grep -q ') T ' /proc/$(cat fake.pid)/stat`, "Go")
}

func TestACPAgentWithNoSandboxNeedsAPerson(t *testing.T) {
	w := newACPWorld(t, doing(acptest.Step{Run: "touch made"}))
	w.write(w.home+"/config.yaml", "sandbox: {level: none}\n")
	w.contains("the reason", w.drive(1, "Go").Reason, "no sandbox")
	r := w.drive(4, "--on-ask", "stop", "Go")
	w.equal("files", w.sh("ls"), "README\nfake.json")
	w.must(w.command("ask", "answer", r.Asks[0].ID, "allow").Run())
	w.run(0, "--session", r.Session)
	w.contains("the prompt", w.heard("session/prompt")[0], "Go")
}

func TestACPEditIsAskedAboutOnceUnlessItChanges(t *testing.T) {
	edit := func(id, written string) acptest.Step {
		diff := object{"type": "diff", "path": "$CWD/README", "oldText": "a project\n", "newText": "better\n"}
		return acptest.Step{
			Ask:  object{"toolCallId": id, "kind": "edit", "content": []object{diff}},
			Call: "fs/write_text_file", Params: object{"path": "$CWD/README", "content": written},
		}
	}
	w := newACPWorld(t, doing(edit("a", "better\n")))
	answerAll := func(want int) {
		p := w.start("--agent", "acp:fake-acp fake.json", "--ask", "Edit(README)", "--on-ask", "wait", "Go")
		for kind := p.next(); kind != ""; kind = p.next() {
			if asks := payloads[ask.Opened](w.world, p.events); kind == "ask.opened" {
				w.must(w.command("ask", "answer", asks[len(asks)-1].Ask, "allow").Run())
			}
		}
		w.equal("asks", len(payloads[ask.Opened](w.world, p.expect(0).events)), want)
	}
	answerAll(1)
	w.equal("the file", w.read("README"), "better\n")
	w.script(doing(edit("a", "something else\n")))
	answerAll(2)
}
