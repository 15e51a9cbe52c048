//go:build e2e

package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// Each toolchain has a test that passes only once the file value says "right". Go's
// imports little, as it is built in an empty cache.
var projects = map[string]string{
	"value":      "wrong",
	".gitignore": "target\nCargo.lock\n__pycache__\n.pytest_cache\n",

	"go.mod": "module sample\n\ngo 1.22\n",
	"sample_test.go": `package sample

import ("net"; "os"; "testing")

func TestValue(t *testing.T) {
	server, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil { t.Fatal(err) }
	if _, err := net.Dial("tcp", server.Addr().String()); err != nil { t.Fatal(err) }
	if value, _ := os.ReadFile("value"); string(value) != "right" { t.Fatal(string(value)) }
}
`,
	"package.json":   `{"name": "sample", "scripts": {"test": "node --test sample.test.js"}}`,
	"sample.test.js": `require("node:test")("value", () => require("node:assert").equal(require("node:fs").readFileSync("value", "utf8"), "right"))`,
	"test_sample.py": "def test_value(tmp_path):\n    (tmp_path / 'x').write_text('x')\n    assert open('value').read() == 'right'\n",
	"Cargo.toml":     "[package]\nname = \"sample\"\nversion = \"0.1.0\"\nedition = \"2021\"\n",
	"src/lib.rs":     `#[test] fn value() { assert_eq!(std::fs::read_to_string("value").unwrap(), "right"); }`,
}

// TestOrdinaryWorkAsksNothingInTheSandbox has a scripted agent run four real
// toolchains and commit, and Reeve run them again as checks.
func TestOrdinaryWorkAsksNothingInTheSandbox(t *testing.T) {
	python := need(t, "REEVE_E2E_PYTHON", "a Python with pytest")
	commands := []string{"go test ./...", "npm test", python + " -m pytest -q", "cargo test --lib"}
	script := `- calls: [{name: write, arguments: {path: value, content: right}}]` + "\n"
	args := []string{"Fix the value", "--worktree", "--on-ask", "stop", "--attempts", "1"}
	for _, command := range append(commands, "git commit -qam mine") {
		script += fmt.Sprintf("- calls: [{name: bash, arguments: {command: %q}}]\n", command)
	}
	for _, command := range commands {
		args = append(args, "--verify", command)
	}
	sysroot, err := exec.CommandContext(t.Context(), "rustc", "--print", "sysroot").Output()
	must(t, err)

	for _, level := range []string{"bubblewrap", "landlock"} {
		t.Run(level, func(t *testing.T) {
			u, scriptFile := newUser(t, "sandbox: {level: "+level+"}"), filepath.Join(t.TempDir(), "script.yaml")
			// This user's home has no rustup, so the toolchain is named outright.
			u.env = append(u.env, "PATH="+strings.TrimSpace(string(sysroot))+"/bin:"+os.Getenv("PATH"))
			must(t, os.WriteFile(scriptFile, []byte(script+"- text: Done.\n"), 0o600))
			must(t, os.Mkdir(filepath.Join(u.dir, "src"), 0o700))
			for name, content := range projects {
				must(t, os.WriteFile(filepath.Join(u.dir, name), []byte(content), 0o600))
			}
			u.git("init", "-q")
			u.git("add", "-A")
			u.git("-c", "user.name=P", "-c", "user.email=p@example.com", "commit", "-qm", "start")

			r := u.run(0, append(args, "--model", "scripted/"+scriptFile)...)
			for _, result := range eventsOf[struct{ Summary, Status, Output string }](t, r, "tool.finished") {
				if result.Status != "ok" {
					t.Errorf("%s: %s\n%s", result.Summary, result.Status, result.Output)
				}
			}
			for _, c := range r.Checks {
				if c.Label != "fixed" {
					t.Errorf("%s: %s", c.Command, c.Label)
				}
			}
			if got := eventsOf[struct{ Sandbox string }](t, r, "turn.started")[0].Sandbox; got != level {
				t.Errorf("the sandbox was %s", got)
			}
			if asks, log := eventsOf[json.RawMessage](t, r, "ask.opened"), u.git("log", "--format=%s", r.Branch); len(asks) > 0 || log != "Fix the value\nmine\nstart" {
				t.Errorf("asks %s, commits:\n%s", asks, log)
			}
		})
	}
}
