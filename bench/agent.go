package main

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"reeve/internal/platform/model/modeltest"
)

const prompt = "Do as the steps say."

// An agent is a program under measurement, set up to speak the Responses API if it can,
// with no sandbox, and with a window so large that it never compacts.
type agent struct {
	name string
	// command runs one piece of work, given as one more argument.
	command []string
	// confinedCommand is command with the sandbox on, if the agent has one.
	confinedCommand []string
	// app opens the terminal app, with appEnv besides env.
	app, appEnv []string
	// emptyPrompt is on the screen once the app shows its prompt, and promptStart goes before what is typed there.
	emptyPrompt, promptStart string
	// serve starts its server on $PORT, if it has one, and readyPath then answers 200.
	serve     []string
	readyPath string
	// precondition, if set, goes before each shell command.
	precondition string
	env          []string
	// settings is written to settingsPath in the home. There and in env, $ORIGIN, $URL and $WORK are filled in.
	settingsPath, settings string
	// shellTool takes shellArguments, with the command in place of %q.
	shellTool, shellArguments string
}

func (a agent) shell(command string) modeltest.Call {
	return modeltest.Call{Name: a.shellTool, Arguments: fmt.Sprintf(a.shellArguments, a.precondition+command)}
}

func buildReeve(ctx context.Context, dir string) error {
	progress("Building Reeve")
	cmd := exec.CommandContext(ctx, "go", "build", "-o", filepath.Join(dir, "reeve"), ".")
	cmd.Env = append(os.Environ(), "CGO_ENABLED=0")
	_, err := output(cmd)
	return err
}

func reeve(dir string) agent {
	return agent{
		name:            "Reeve",
		command:         []string{filepath.Join(dir, "reeve"), "run", "--mode", "full"},
		confinedCommand: []string{filepath.Join(dir, "reeve"), "run", "--mode", "sandboxed"},
		app:             []string{filepath.Join(dir, "reeve")},
		appEnv:          []string{"REEVE_MODE=full"},
		emptyPrompt:     "Ask, or type / for commands", promptStart: "› ",
		settingsPath: ".config/reeve/config.yaml",
		settings: `model: openai/bench
providers:
  openai: {base_url: "$URL", api_key_env: BENCH_KEY, context_window: 1000000}
`,
		shellTool: "bash", shellArguments: `{"command":%q}`,
	}
}

// A peer is an agent that comes from npm.
type peer struct {
	id, pkg, version string
	agent            func(modules string) (agent, error)
}

func choosePeers(ids []string) (chosen []peer, err error) {
	known := []peer{
		{"pi", "@mariozechner/pi-coding-agent", "0.73.1", pi},
		{"codex", "@openai/codex", "0.177.3", codex},
		{"opencode", "opencode-ai", "1.19.5", opencode},
		{"gemini", "@google/gemini-cli", "0.72.0", gemini},
	}
	for _, id := range ids {
		i := slices.IndexFunc(known, func(p peer) bool { return p.id == id })
		if i < 0 {
			return nil, fmt.Errorf("the peer %q is unknown or repeated: -with takes pi, codex, opencode and gemini", id)
		}
		chosen = append(chosen, known[i])
		known = slices.Delete(known, i, i+1)
	}
	return chosen, nil
}

func pi(modules string) (agent, error) {
	return agent{
		name:        "pi",
		command:     []string{filepath.Join(modules, ".bin", "pi"), "--provider", "bench", "--model", "bench", "--print"},
		app:         []string{filepath.Join(modules, ".bin", "pi"), "--provider", "bench", "--model", "bench"},
		emptyPrompt: "────────", promptStart: "\n",
		env:          []string{"PI_OFFLINE=1", "PI_TELEMETRY=0"},
		settingsPath: ".pi/agent/models.json",
		settings: `{"providers": {"bench": {"baseUrl": "$URL", "api": "openai-responses", "apiKey": "BENCH_KEY",
  "models": [{"id": "bench", "contextWindow": 1000000}]}}}
`,
		shellTool: "bash", shellArguments: `{"command":%q}`,
	}, nil
}

// codex is the native binary, without the Node.js program that npm puts in
// front of it. Its shell is no login shell, since the others' are not.
func codex(modules string) (agent, error) {
	found, _ := filepath.Glob(filepath.Join(modules, "@openai", "codex-linux-*", "vendor", "*", "bin", "codex"))
	if len(found) != 1 {
		return agent{}, fmt.Errorf("%s holds %d native binaries of Codex, not 1: give -peers an empty folder", modules, len(found))
	}
	return agent{
		name:            "Codex",
		command:         []string{found[0], "exec", "--dangerously-bypass-approvals-and-sandbox"},
		confinedCommand: []string{found[0], "exec", "--sandbox", "workspace-write"},
		app:             []string{found[0], "--dangerously-bypass-approvals-and-sandbox"},
		emptyPrompt:     "› Ask Codex", promptStart: "› ",
		settingsPath: ".codex/config.toml",
		settings: `model = "bench"
model_provider = "bench"
model_context_window = 1000000
check_for_update_on_startup = false
analytics = {enabled = false}
features = {plugins = false, apps = false}
model_providers.bench = {name = "bench", base_url = "$URL", env_key = "BENCH_KEY", wire_api = "responses"}
projects."$WORK".trust_level = "trusted"
`,
		shellTool: "exec_command", shellArguments: `{"cmd":%q,"login":false}`,
	}, nil
}

// opencode is the native binary too. Given a title, it asks the model for none.
func opencode(modules string) (agent, error) {
	binary := filepath.Join(modules, "opencode-linux-"+strings.Replace(runtime.GOARCH, "amd64", "x64", 1), "bin", "opencode")
	_, err := os.Stat(binary)
	return agent{
		name:    "OpenCode",
		command: []string{binary, "run", "--title", "Bench"},
		serve:   []string{binary, "serve", "--port", "$PORT"}, readyPath: "/global/health",
		env:          []string{"OPENCODE_DISABLE_AUTOUPDATE=1", "OPENCODE_DISABLE_MODELS_FETCH=1", "OPENCODE_DISABLE_DEFAULT_PLUGINS=1"},
		settingsPath: ".config/opencode/opencode.json",
		settings: `{"model": "openai/bench", "permission": {"bash": "allow"}, "provider": {"openai": {
  "options": {"baseURL": "$URL", "apiKey": "{env:BENCH_KEY}"}, "models": {"bench": {"limit": {"context": 1000000, "output": 32000}}}}}}
`,
		shellTool: "bash", shellArguments: `{"command":%q,"description":"A step"}`,
	}, err
}

// gemini speaks only Google's API. It is kept from starting itself a second time, and from asking the model whether it is looping.
func gemini(modules string) (agent, error) {
	const name = "Gemini CLI"
	return agent{
		name:         name,
		command:      []string{filepath.Join(modules, ".bin", "gemini"), "--model", "gemini-2.5-pro", "--yolo", "--prompt"},
		env:          []string{"GOOGLE_GEMINI_BASE_URL=$ORIGIN", "GEMINI_API_KEY=" + name, "GEMINI_CLI_TRUST_WORKSPACE=true", "GEMINI_CLI_NO_RELAUNCH=true"},
		settingsPath: ".gemini/settings.json",
		settings: `{"privacy": {"usageStatisticsEnabled": false}, "general": {"enableAutoUpdate": false}, "tools": {"useRipgrep": false},
  "security": {"auth": {"selectedType": "gemini-api-key"}}, "model": {"disableLoopDetection": true}}
`,
		shellTool: "run_shell_command", shellArguments: `{"command":%q}`,
	}, nil
}

// install fetches the peers that dir lacks at their pinned versions. It runs
// none of their scripts, because the network is still in reach.
func install(ctx context.Context, dir string, peers []peer) error {
	var missing []string
	for _, p := range peers {
		if !p.installed(dir) {
			missing = append(missing, p.pkg+"@"+p.version)
		}
	}
	if len(missing) == 0 {
		return nil
	}
	progress("Installing %s in %s", strings.Join(missing, " and "), dir)
	args := []string{"install", "--prefix", dir, "--save-exact", "--ignore-scripts", "--no-audit", "--no-fund"}
	_, err := output(exec.CommandContext(ctx, "npm", append(args, missing...)...))
	return err
}

func (p peer) installed(dir string) bool {
	var manifest struct{ Version string }
	data, err := os.ReadFile(filepath.Join(dir, "node_modules", p.pkg, "package.json"))
	return err == nil && json.Unmarshal(data, &manifest) == nil && manifest.Version == p.version
}
