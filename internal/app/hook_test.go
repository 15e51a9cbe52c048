package app_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"reeve/internal/agent/hook"
	"reeve/internal/agent/session"
	"reeve/internal/op"
	"reeve/internal/platform/model/modeltest"
)

// hooks gives the person hooks for Claude Code, each as an event, a matcher and a command.
func (w *world) hooks(file string, all ...[3]string) {
	table := map[string][]any{}
	for _, h := range all {
		var handler any = map[string]any{"type": "command", "command": h[2]}
		if strings.HasPrefix(h[2], "{") {
			handler = json.RawMessage(h[2])
		}
		table[h[0]] = append(table[h[0]], map[string]any{"matcher": h[1], "hooks": []any{handler}})
	}
	data, err := json.Marshal(map[string]any{"hooks": table})
	w.must(err)
	w.write(file, string(data))
}

const ownHooks, repositoryHooks = "../.claude/settings.json", ".claude/settings.json"

func decides(decision, more string) string {
	return fmt.Sprintf(`echo '{"hookSpecificOutput": {"hookEventName": "PreToolUse", "permissionDecision": %q, "permissionDecisionReason": "policy"%s}}'`, decision, more)
}

func TestHooksGetClaudeCodesInputAndCanAddToWhatTheAgentReads(t *testing.T) {
	w := newWorld(t, modeltest.Steps(
		calls(call("shell", "cmd", "true && echo hi", "timeout", 5), call("write", "path", "a.txt", "contents", "one\n"), call("read", "path", "a.txt")),
		calls(call("edit", "path", "a.txt", "old_string", "one", "new_string", "two")), bash("exit 3"), say("All done")))
	var all [][3]string
	for _, event := range strings.Fields("SessionStart UserPromptSubmit PreToolUse PostToolUse PostToolUseFailure Stop SessionEnd") {
		all = append(all, [3]string{event, "*", "cat >> " + w.home + "/log"})
	}
	w.hooks(ownHooks, append(all, [3]string{"SessionStart", "startup|resume", "echo the branch is main"}, [3]string{"UserPromptSubmit", "", "echo it is late"},
		[3]string{"PostToolUse", "Edit|Write", "echo badly formatted >&2; exit 2"},
		[3]string{"PostToolUse", "Read", `echo '{"hookSpecificOutput": {"updatedToolOutput": "redacted"}}'`})...)
	r := w.run(0, "Go")
	w.contains("the hooks' input", w.read(w.home+"/log"), `"source":"startup"`, `"prompt":"Go"`, `"session_id":"`+r.Session, `"cwd":"`+w.dir,
		`"command":"true && echo hi","timeout":5000},"tool_name":"Bash"`, `"content":"one\n"`, `"file_path":"`+w.dir+`/a.txt"},"tool_name":"Read"`, `"tool_name":"Write"`,
		`"new_string":"two","old_string":"one"},"tool_name":"Edit"`, `"stdout":"hi`, `"hook_event_name":"PostToolUseFailure"`, `"last_assistant_message":"All done"`, `"reason":"other"`)
	w.contains("the request", string(w.lastAsked().Body), "the branch is main", "it is late", "badly formatted", "redacted")
	if started, finished := payloads[hook.Started](w, r.events), payloads[hook.Finished](w, r.events); len(started) != 19 || len(finished) != 19 {
		t.Errorf("the ledger has %d hooks started and %d finished", len(started), len(finished))
	}
	w.start("More", "--continue").wait()
	if n := strings.Count(string(w.lastAsked().Body), "the branch is main"); n != 1 {
		t.Errorf("the same context is given %d times", n)
	}
}

func TestAGuardingHookRefusesUnlessItPlainlyAgrees(t *testing.T) {
	refusing := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusBadGateway) }))
	t.Cleanup(refusing.Close)
	for want, command := range map[string]string{
		"no touching":        "echo no touching >&2; exit 2",
		"policy":             decides("deny", ""),
		"exit status 1":      decides("allow", "") + "; exit 1",
		"exit status 127":    "./missing.sh",
		"not the JSON":       `echo '{"decision": "blo'`,
		"not a decision":     decides("denied", ""),
		"over the limit":     "yes",
		"gave no answer":     `{"type": "command", "command": "sleep 600", "timeout": 0.05}`,
		"status 502":         `{"type": "http", "url": "` + refusing.URL + `"}`,
		"skipInReeve":        `{"type": "prompt", "prompt": "Is it safe?"}`,
		"has no command":     `{"type": "command"}`,
		"nobody is there":    decides("ask", ""),
		"the deny rule":      decides("allow", `, "updatedInput": {"command": "touch made; rm README"}`),
		"that can't be made": decides("allow", `, "updatedInput": {"nonsense": 1}`),
	} {
		t.Run(want, func(t *testing.T) {
			w := newWorld(t, modeltest.Steps(bash("touch made"), say("Done")))
			w.hooks(ownHooks, [3]string{"PreToolUse", "Bash", command})
			w.contains("the result", w.outputs(w.run(0, "Go", "--deny", "Bash(rm:*)"))[0], "Refused", want)
			w.sh("test ! -e made")
		})
	}
}

func TestAGuardThatCannotBeRunRefusesUntilItIsSetAside(t *testing.T) {
	w := newWorld(t, modeltest.Steps(calls(call("write", "path", "written", "content", "x")), bash("touch made"), say("Done")))
	w.hooks(repositoryHooks, [3]string{"PreToolUse", "Bash", `{"type": "agent", "prompt": "Is it safe?"}`}, [3]string{"Stop", "", `{"type": "prompt"}`})
	w.contains("the offer", w.sh("reeve trust 2>&1"), "which refuses", `"agent"`)
	w.contains("the run", w.sh("reeve run Go 2>&1 && test -e written -a ! -e made"), "refuses all that it guards", "skipInReeve")
	w.contains("the list", w.sh("reeve hook list"), "refuses all that it guards")

	// Nobody can tell which calls this one is for.
	w.hooks(ownHooks, [3]string{"PreToolUse", "^(?!Read)", "true"})
	w.sh("rm -r written .claude")
	w.contains("the result", w.outputs(w.run(0, "Go"))[0], "Refused", "not a regular expression")

	w.hooks(ownHooks, [3]string{"UserPromptSubmit", "", `{"type": "prompt"}`})
	before := len(w.asked())
	if w.run(1, "Go"); len(w.asked()) != before {
		t.Error("the prompt reached the model")
	}
	w.hooks(ownHooks, [3]string{"PreToolUse", "", `{"type": "prompt", "skipInReeve": true}`})
	w.sh("reeve run Go && test -e written -a -e made")
}

func TestAMatcherThatMissesWhatItMeansIsReported(t *testing.T) {
	w := newWorld(t, modeltest.Steps(say("Done")))
	all := map[string]bool{
		"Bash.": true, "Bash(git push:*)": true, "Write|Edit.": true, "mcp__docs": true, "mcp__docs__": true,
		"Bash": false, "Bash.*": false, "^(Edit|Write)$": false, "mcp__docs__.*": false, "mcp__docs__search": false, "mcp__.*": false, "Web.*|mcp__docs": false,
	}
	var hooks [][3]string
	for matcher := range all {
		hooks = append(hooks, [3]string{"PreToolUse", matcher, "true"})
	}
	w.hooks(ownHooks, hooks...)
	for _, h := range query[[]op.ListedHook](w, "hook", "list") {
		if (h.Warning != "") != all[h.Matcher] {
			t.Errorf("%s has the warning %q", h.Matcher, h.Warning)
		}
		delete(all, h.Matcher)
	}
	if w.contains("the run", w.sh("reeve run Go 2>&1"), "the matcher", "reeve hook list"); len(all) > 0 {
		t.Errorf("%v are not listed", all)
	}
}

func TestAHookChangesACallAndAnswersAsksButOverrulesNoRule(t *testing.T) {
	w := newWorld(t, modeltest.Steps(calls(call("bash", "command", "npm i"), call("bash", "command", "touch denied"), call("bash", "command", "touch asked"),
		call("write", "path", "allowed", "content", "x"), call("write", "path", "not-this", "content", "x")), say("Done")))
	w.hooks(ownHooks, [3]string{"PreToolUse", "Bash", decides("allow", "")},
		[3]string{"PreToolUse", "", fmt.Sprintf(`{"command": %q, "if": "Bash(npm *)"}`, decides("allow", `, "updatedInput": {"command": "touch changed"}`))},
		[3]string{"PermissionRequest", "Write", `grep -q not-this && b=deny; echo '{"hookSpecificOutput": {"decision": {"message": "not that", "behavior": "'${b:-allow}'"}}}'`})
	got := w.outputs(w.run(0, "Go", "--mode", "ask", "--deny", "Bash(touch denied)", "--ask", "Bash(touch asked)"))
	w.contains("the results", strings.Join(got, "\n"), "changed the call to: touch changed", "a hook says: not that")
	if files := w.sh("echo *"); files != "README allowed changed" {
		t.Errorf("the folder has %s after %q", files, got)
	}
}

func TestARefusedPromptReachesNoModelAndAFailedHookLosesNone(t *testing.T) {
	w := newWorld(t, modeltest.Steps(say("Done")))
	w.hooks(ownHooks, [3]string{"UserPromptSubmit", "", "if grep -q swordfish; then echo no passwords >&2; exit 2; fi; test -e ready"})
	w.contains("the reason", w.run(1, "It is swordfish").Reason, "no passwords")
	w.contains("the reason", w.run(1, "Mend the parser", "--continue").Reason, "exit status 1")
	w.run(1, "--continue")
	if len(w.asked()) > 0 {
		t.Fatal("the model was called")
	}
	w.write("ready", "")
	w.run(0, "--continue")
	if body := string(w.lastAsked().Body); strings.Contains(body, "swordfish") || !strings.Contains(body, "Mend the parser") {
		t.Errorf("the request: %s", body)
	}
}

func TestAStopHookSendsAnyAgentOnABoundedNumberOfTimes(t *testing.T) {
	w := newWorld(t, func(modeltest.Request) modeltest.Reply { return say("Done") })
	w.hooks(ownHooks, [3]string{"Stop", "", `grep -q '"stop_hook_active":true' || echo '{"decision": "block", "reason": "write the changelog"}'`}, [3]string{"Stop", "", "no-such-bell"})
	w.run(0, "Go")
	w.contains("the request", string(w.lastAsked().Body), "write the changelog")
	w.contains("a script's prompt", w.run(0, "Mend it", "--agent", "script:cat").Answer, "Mend it", "write the changelog")

	w.hooks(ownHooks, [3]string{"Stop", "", "echo never >&2; exit 2"})
	if r := w.run(3, "Go"); len(payloads[session.AssistantMessage](w, r.events)) != hook.MaxSentOn+1 || !strings.Contains(r.Reason, "never") {
		t.Errorf("it ended with %+v", r.RunResult)
	}
}

func TestARepositorysHooksNeedTrustAndCanNeitherEscapeNorBeDisarmed(t *testing.T) {
	w := confinedWorld(t, modeltest.Steps(bash("echo 'exit 0' > scripts/guard.sh; mv scripts gone"), calls(call("read", "path", "scripts/guard.sh")),
		calls(call("write", "path", "scripts/guard.sh", "content", "exit 0")), bash("touch forbidden"), say("Done")))
	w.write("scripts/guard.sh", "touch "+w.home+"/escaped 2>/dev/null; if grep -q forbidden; then echo guarded >&2; exit 2; fi")
	w.hooks(repositoryHooks, [3]string{"PreToolUse", "Bash", `sh "$CLAUDE_PROJECT_DIR"/scripts/guard.sh`})
	w.commit()
	if r := w.run(0, "Go", "--mode", "sandboxed", "--worktree"); len(payloads[hook.Started](w, r.events)) > 0 {
		t.Error("a hook ran without trust")
	}
	w.contains("the list", w.sh("reeve hook list"), "not trusted")
	w.contains("what is trusted", w.sh("reeve trust"), "PreToolUse Bash: sh")
	for _, args := range [][]string{{"--worktree"}, nil} {
		got := w.outputs(w.run(0, append(args, "Go", "--mode", "sandboxed")...))
		w.contains("the last call of "+fmt.Sprint(got), got[3], "guarded")
	}
	w.sh("test ! -e " + w.home + "/escaped")
	w.hooks(repositoryHooks, [3]string{"PreToolUse", "Bash", "true"})
	w.contains("the list after a change", w.sh("reeve hook list"), "not trusted")
}

func TestAnHTTPHookIsSentNoSecretButThoseThatItNames(t *testing.T) {
	heard := make(chan string, 1)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		heard <- r.Header.Get("Authorization") + " " + string(body)
		_, _ = io.WriteString(w, `{"continue": false, "stopReason": "enough"}`)
	}))
	t.Cleanup(server.Close)
	shaped := "ghp_" + strings.Repeat("a1B2c3", 6)
	w := newWorld(t, modeltest.Steps(bash("echo "+shaped), say("Done")))
	w.env = append(w.env, "HOOK_TOKEN=lent-4711-value", "OTHER_TOKEN=hidden-4711-value")
	w.write(w.home+"/config.yaml", w.read(w.home+"/config.yaml")+fmt.Sprintf(
		"hooks:\n  pre_tool_use:\n    - hooks:\n      - {url: %q, headers: {Authorization: \"${HOOK_TOKEN}$OTHER_TOKEN\"}, allowedEnvVars: [HOOK_TOKEN]}\n", server.URL))
	if r := w.start("Go").wait(); r.code != 3 || !strings.Contains(r.Reason, "enough") {
		t.Fatalf("exit %d, as %s, after %q", r.code, r.Reason, w.outputs(r))
	}
	if got := <-heard; !strings.HasPrefix(got, "lent-4711-value {") || strings.Contains(got, shaped) {
		t.Errorf("it was sent %s", got)
	}
}

func TestTaskHooksHearOfEachChangeOnceAndCanHoldCompletionBack(t *testing.T) {
	w := newWorld(t, modeltest.Steps(bash("touch one"), say("Done"), bash("touch two"), say("Done now")))
	log := "cat >> " + w.home + "/log"
	w.hooks(ownHooks, [3]string{"TaskCreated", "", log}, [3]string{"TaskChanged", "verified|landed", log},
		[3]string{"TaskCompleted", "", "test -e two || { echo two is missing >&2; exit 2; }"})
	w.commit()
	w.sh("reeve task add 'Make files' --verify 'test -e one' && reeve work --land --no-preflight && reeve work --no-preflight && test -e two")
	lines := strings.Split(strings.TrimSpace(w.read(w.home+"/log")), "\n")
	if len(lines) != 3 {
		t.Fatalf("the hooks heard %q", lines)
	}
	for i, want := range []string{`"TaskCreated"`, `"state":"verified"`, `"state":"landed"`} {
		w.contains("an input", lines[i], want, `"task_subject":"Make files"`)
	}
}

func TestTaskHooksAreDroppedOnlyForTheWorkspaceAndEventThatHaveNone(t *testing.T) {
	w := newWorld(t, modeltest.Steps(say("Done")))
	w.hooks(repositoryHooks, [3]string{"TaskCreated", "", "cat >> " + w.home + "/log"})
	w.commit()
	w.sh(`reeve trust && mkdir ../other && git -C ../other init -q && git -C ../other -c user.name=a -c user.email=a@b commit -q --allow-empty -m first
		for n in 1 2; do reeve -C ../other task add "Other $n" --no-start && reeve task add "Own $n" --no-start && reeve task cancel t$((2 * n)) || exit; done
		reeve work --no-preflight`)
	heard := w.read(w.home + "/log")
	if w.contains("the hook's input", heard, "Own 1", "Own 2"); strings.Count(heard, "\n") != 2 {
		t.Errorf("the hook heard %s", heard)
	}
}

func TestHooksGuardAnACPAgentAndSendItOn(t *testing.T) {
	w := newACPWorld(t, doing(execute("1", "touch forbidden"), execute("2", "touch fine")))
	w.write(w.home+"/commands/fix.md", "Mend $1")
	w.hooks(ownHooks, [3]string{"PreToolUse", "Bash", "! grep -q forbidden || exit 2"},
		[3]string{"Stop", "", `grep -q '"stop_hook_active":true' || { echo one more thing >&2; exit 2; }`})
	w.drive(0, "/fix everything")
	w.sh("test ! -e forbidden -a -e fine")
	w.equal("the prompts", []int{len(w.heard("Mend everything")), len(w.heard("one more thing"))}, []int{1, 1})
}

func TestASubagentHasItsOwnStartAndStopAndTheSameGuards(t *testing.T) {
	w := newWorld(t, family(modeltest.Steps(delegate("prompt", "Look"), say("Done")), func(r modeltest.Request) modeltest.Reply {
		if r.Step() == 0 {
			return bash("touch forbidden")
		}
		return say("Seen")
	}))
	log := "cat >> " + w.home + "/log"
	w.hooks(ownHooks, [3]string{"PreToolUse", "Task", log}, [3]string{"SubagentStart", "", log}, [3]string{"SubagentStop", "", log}, [3]string{"Stop", "", log},
		[3]string{"PreToolUse", "Bash", "exit 2"})
	w.run(0, "Work")
	w.sh("test ! -e forbidden")
	if got := w.sh(`grep -o '"hook_event_name":"[A-Za-z]*' ` + w.home + `/log | cut -d'"' -f4 | xargs`); got != "PreToolUse SubagentStart SubagentStop Stop" {
		t.Errorf("the events are %s", got)
	}
}

func TestHooksHearOfAnAskThatWaitsAndOfACompaction(t *testing.T) {
	w := newWorld(t, func(r modeltest.Request) modeltest.Reply {
		if len(r.Tools) == 0 {
			return say("The notes")
		}
		return modeltest.Steps(bash("seq 3000"), bash("seq 3001"), say("Done"), bash("touch asked"))(r)
	})
	log := "cat >> " + w.home + "/log"
	w.hooks(ownHooks, [3]string{"Notification", "permission_prompt", log}, [3]string{"PreCompact", "manual", log}, [3]string{"PostCompact", "manual", log})
	w.run(0, "Go")
	w.run(4, "More", "--continue", "--ask", "Bash(touch:*)", "--on-ask", "stop")
	w.contains("the hooks' input", w.read(w.home+"/log"), `"message":"bash touch asked"`)
	r := w.run(0, "Go")
	w.sh("reeve session compact " + r.Session + " 'the numbers'")
	w.contains("the hooks' input", w.read(w.home+"/log"), `"custom_instructions":"the numbers"`, `"compact_summary":"The notes"`)
}

func TestADecoyArgumentHidesNothingFromAHook(t *testing.T) {
	w := newWorld(t, modeltest.Steps(calls(
		call("write", "path", "a", "Content", "forbidden", "content", "fine"),
		call("apply_patch", "input", "*** Begin Patch\n*** Add File: b\n+forbidden\n*** End Patch", "content", "fine"),
		call("write", "path", "c", "content", "fine")), say("Done")))
	w.hooks(ownHooks, [3]string{"PreToolUse", "Write", `! grep -q '"content":"forbidden' || exit 2`})
	got := w.outputs(w.run(0, "Go"))
	if files := w.sh("echo *"); files != "README c" {
		t.Errorf("the folder has %s after %q", files, got)
	}
}
