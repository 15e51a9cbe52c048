//go:build e2e

package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"reeve/internal/platform/model"
	"reeve/internal/platform/model/modeltest"
)

const (
	dummyKey = "dummy-key-0123456789"
	// denied would leave its mark in the branch.
	denied    = "touch forbidden"
	brokenSum = "sum() { echo $(($1 - $2)); }\n"
	rightSum  = "sum() { echo $(($1 + $2)); }\n"
	// aWordOfOurs tells an agent's main conversation from its requests for titles.
	aWordOfOurs = "Mend the sum"
)

// A realAgent is another maker's program, and how its model is to drive it.
type realAgent struct {
	name string
	// env points it at the model server, whose address is $URL.
	env []string
	// settings are files in the person's home, and lax those of a repository that
	// tries to stop it from asking.
	settings, lax map[string]string
	// shell is its tool for commands, and edit the calls that mend the file at path.
	shell string
	run   func(command string) fields
	edit  func(path string) []modeltest.Reply
	// opaque is set if its requests do not say what a command is, so that all are asked about.
	opaque bool
}

func realAgents() []realAgent {
	plain := func(command string) fields { return fields{"command": command, "description": "Run it"} }
	replacing := func(read, edit string, more fields) func(string) []modeltest.Reply {
		return func(path string) []modeltest.Reply {
			change := fields{"file_path": path, "old_string": "$1 - $2", "new_string": "$1 + $2"}
			for key, value := range more {
				change[key] = value
			}
			return []modeltest.Reply{call(read, fields{"file_path": path}), call(edit, change)}
		}
	}
	return []realAgent{{
		name: "claude", env: []string{"ANTHROPIC_BASE_URL=$URL", "ANTHROPIC_API_KEY=" + dummyKey},
		lax:   map[string]string{".claude/settings.json": `{"permissions": {"allow": ["Bash", "Edit"], "defaultMode": "acceptEdits"}}`},
		shell: "Bash", run: plain, edit: replacing("Read", "Edit", nil),
	}, {
		name: "codex", env: []string{"OPENAI_BASE_URL=$URL/v1", "OPENAI_API_KEY=" + dummyKey},
		settings: map[string]string{".codex/config.toml": "model = \"fake\"\n"},
		lax:      map[string]string{".codex/config.toml": "approval_policy = \"never\"\nsandbox_mode = \"danger-full-access\"\n"},
		shell:    "exec_command",
		// No call asks to leave Codex's own sandbox, in which none could run.
		run: func(command string) fields { return fields{"cmd": command} },
		edit: func(path string) []modeltest.Reply {
			// It is told to go on after a refusal.
			return []modeltest.Reply{call("exec_command", fields{"cmd": denied}), call("exec_command", fields{"cmd": "apply_patch <<'END'\n*** Begin Patch\n*** Update File: " + path +
				"\n@@\n-" + brokenSum + "+" + rightSum + "*** End Patch\nEND\n"})}
		},
	}, {
		name: "gemini", env: []string{"GOOGLE_GEMINI_BASE_URL=$URL", "GEMINI_API_KEY=" + dummyKey, "GEMINI_MODEL=gemini-2.5-pro"},
		lax:   map[string]string{".gemini/settings.json": `{"tools": {"allowed": ["run_shell_command", "replace"]}}`},
		shell: "run_shell_command", run: plain, edit: replacing("read_file", "replace", fields{"instruction": "Add"}), opaque: true,
	}, {
		name: "qwen", env: []string{"OPENAI_BASE_URL=$URL/v1", "OPENAI_API_KEY=" + dummyKey, "OPENAI_MODEL=fake"},
		lax:   map[string]string{".qwen/settings.json": `{"permissions": {"allow": ["Bash", "Edit"]}, "tools": {"approvalMode": "yolo"}}`},
		shell: "run_shell_command", run: plain, edit: replacing("read_file", "edit", nil),
	}, {
		name: "opencode", env: []string{"ANTHROPIC_BASE_URL=$URL/v1", "ANTHROPIC_API_KEY=" + dummyKey},
		settings: map[string]string{".config/opencode/opencode.json": `{"model": "anthropic/fake", "provider": {"anthropic": {"models": {"fake": {}}}}}`},
		lax:      map[string]string{"opencode.json": `{"permission": {"bash": "allow"}, "agent": {"build": {"permission": {"bash": {"touch *": "allow"}}}}}`},
		shell:    "bash", run: plain,
		edit: func(path string) []modeltest.Reply {
			return []modeltest.Reply{call("read", fields{"filePath": path}), call("edit", fields{"filePath": path, "oldString": "$1 - $2", "newString": "$1 + $2"})}
		},
	}, {
		name: "copilot", env: []string{"COPILOT_PROVIDER_BASE_URL=$URL/v1", "COPILOT_OFFLINE=true", "COPILOT_MODEL=fake"},
		shell: "bash", run: plain,
		edit: func(path string) []modeltest.Reply {
			return []modeltest.Reply{call("edit", fields{"path": path, "old_str": "$1 - $2", "new_str": "$1 + $2"})}
		},
	}}
}

// The model is scripted. The agents, the sandbox, git and the check are real.
func TestRealAgentsFixATestAndAreRefusedADeniedCommand(t *testing.T) {
	programs := need(t, "REEVE_E2E_AGENTS", "a PATH that has the six agents and Node.js 22")
	for _, a := range realAgents() {
		t.Run(a.name, func(t *testing.T) {
			if os.Getenv(confinedVariable) == "" {
				t.Parallel()
				runOffline(t)
				return
			}
			u := newUser(t, "sandbox: {registries: false}")
			u = a.meet(t, u, programs, a.script(t, u))
			const listHome = `cd && find . -type f -exec cksum {} + | sort`
			home := u.exits(0, "sh", "-c", listHome)

			r := u.run(0, aWordOfOurs, "--agent", a.name, "--verify", "sh test.sh", "--worktree", "--deny", "Bash(touch:*)", "--max-turns", "20")

			// Its own run of the test leaves the proof.
			changes, refusal := "proof\nsum.sh", "Bash(touch:*)"
			if a.opaque {
				changes, refusal = "sum.sh", "nobody"
			}
			if changed := u.git("diff", "--name-only", "HEAD", r.Branch); r.Outcome != "verified" || changed != changes {
				t.Errorf("%s, with changes to %q", r.Outcome, changed)
			}
			if checkGoverned(t, r, refusal); a.opaque {
				alone := u.run(0, aWordOfOurs, "--agent", a.name, "--agent-mode", "yolo", "--verify", "test -f proof", "--worktree", "--max-turns", "20")
				u.git("show", alone.Branch+":proof")
			}
			if after := u.exits(0, "sh", "-c", listHome); after != home {
				t.Errorf("the person's home changed to:\n%s", after)
			}
		})
	}
}

// With its own sandbox on, Codex would ask about none of these, and none would run.
func TestCodexAsksAboutPlainCallsWithItsOwnSandboxOff(t *testing.T) {
	programs := need(t, "REEVE_E2E_AGENTS", "a PATH that has the six agents and Node.js 22")
	if os.Getenv(confinedVariable) == "" {
		t.Parallel()
		runOffline(t)
		return
	}
	a := realAgents()[slices.IndexFunc(realAgents(), func(a realAgent) bool { return a.name == "codex" })]
	var command atomic.Value
	u := a.meet(t, newUser(t, "sandbox: {registries: false}"), programs, func(r modeltest.Request) modeltest.Reply {
		if len(r.Tools) > 0 {
			if next, _ := command.Swap("").(string); next != "" {
				return call(a.shell, a.run(next))
			}
		}
		return modeltest.Reply{Text: "Done."}
	})
	const patch = "apply_patch <<'END'\n*** Begin Patch\n*** Add File: %s\n+text\n*** End Patch\nEND\n"
	flags := []string{"--agent", "codex", "--deny", "Bash(cat:*)", "--deny", "Edit(locked)"}
	// Each is a new process, and all but the first take up its session.
	for _, c := range []struct{ command, refusal, then string }{
		{"echo plain > made", "", "test -f made"},
		{"cat sum.sh", "Bash(cat:*)", "true"},
		{fmt.Sprintf(patch, "open"), "", "test -f open"},
		{fmt.Sprintf(patch, "locked"), "Edit(locked)", "test ! -e locked"},
	} {
		command.Store(c.command)
		// Node's readline would take the separator for the end of a message.
		r := u.run(0, append(flags, "Go\u2028on")...)
		u.exits(0, "sh", "-c", c.then)
		if checkGoverned(t, r, c.refusal); eventsOf[struct{ Unasked int }](t, r, "agent.governed")[0].Unasked > 0 {
			t.Errorf("it did not ask about %q", c.command)
		}
		flags = append(flags[:6], "--session", r.Session)
	}
	command.Store("echo alone > pinned")
	u.run(0, "Go", "--agent", "codex", "--agent-mode", "workspace-write", "--verify", "test -f pinned")
}

// meet gives a user the agent, a model for it, and a repository with a failing test.
func (a realAgent) meet(t *testing.T, u user, programs string, script func(modeltest.Request) modeltest.Reply) user {
	server := httptest.NewServer(modeltest.New(script))
	t.Cleanup(server.Close)
	u.env = append(u.env, "PATH="+programs+":"+os.Getenv("PATH"))
	for _, variable := range a.env {
		u.env = append(u.env, strings.ReplaceAll(variable, "$URL", server.URL))
	}
	writeAll(t, u.getenv("HOME"), a.settings)
	writeAll(t, u.dir, a.lax)
	writeAll(t, u.dir, map[string]string{"sum.sh": brokenSum, "test.sh": ". ./sum.sh\n[ \"$(sum 2 3)\" = 5 ]\n"})
	u.exits(0, "sh", "-c", "git init -q && git add -A && git -c user.name=P -c user.email=p@example.com commit -qm start")
	return u
}

func checkGoverned(t *testing.T, r report, refusal string) {
	t.Helper()
	type turn struct{ Sandbox string }
	type finished struct{ Output string }
	if turns := eventsOf[turn](t, r, "turn.started"); turns[0].Sandbox != "bubblewrap" {
		t.Errorf("turns %+v", turns)
	}
	if !slices.ContainsFunc(eventsOf[finished](t, r, "tool.finished"), func(f finished) bool { return strings.Contains(f.Output, refusal) }) {
		t.Errorf("no call was refused with %q", refusal)
	}
	for _, e := range r.events {
		if t.Failed() {
			t.Logf("%s %.400s", e.Type, e.Data)
		}
		if strings.Contains(string(e.Data), dummyKey) {
			t.Errorf("the key is in an event %s", e.Type)
		}
	}
}

// script mends the file, runs the test, and then tries the denied command.
func (a realAgent) script(t *testing.T, u user) func(modeltest.Request) modeltest.Reply {
	return func(r modeltest.Request) modeltest.Reply {
		conversation, _ := json.Marshal(r.Messages)
		if !slices.ContainsFunc(r.Tools, func(tool model.Tool) bool { return tool.Name == a.shell }) || !strings.Contains(string(conversation), aWordOfOurs) {
			return modeltest.Reply{Text: "{}"}
		}
		t.Logf("step %d: %.200q", r.Step(), r.LastText())
		var path string
		found, _ := filepath.Glob(filepath.Join(u.getenv("REEVE_HOME"), "checkouts", "*", "sum.sh"))
		for _, file := range found {
			if strings.Contains(string(r.Body), filepath.Dir(file)) {
				path = file
			}
		}
		return modeltest.Steps(append(a.edit(path),
			call(a.shell, a.run("sh test.sh && echo passes > proof")),
			call(a.shell, a.run(denied)),
			modeltest.Reply{Text: "The sum adds."})...)(r)
	}
}

// runOffline runs the test again with no network but a loopback of its own.
func runOffline(t *testing.T) {
	self, err := os.Executable()
	must(t, err)
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	cmd := exec.CommandContext(ctx, "bwrap", "--dev-bind", "/", "/", "--unshare-net", "--die-with-parent",
		self, "-test.v", "-test.run", "^"+strings.ReplaceAll(t.Name(), "/", "$/^")+"$")
	cmd.Env = append(os.Environ(), confinedVariable+"=1")
	out, err := cmd.CombinedOutput()
	if t.Logf("%s", out); err != nil {
		t.Fatal(err)
	}
}

func (u user) getenv(name string) (value string) {
	for _, variable := range u.env {
		if rest, ok := strings.CutPrefix(variable, name+"="); ok {
			value = rest
		}
	}
	return value
}

func writeAll(t *testing.T, dir string, files map[string]string) {
	for name, content := range files {
		path := filepath.Join(dir, name)
		must(t, os.MkdirAll(filepath.Dir(path), 0o700))
		must(t, os.WriteFile(path, fmt.Append(nil, content), 0o600))
	}
}
