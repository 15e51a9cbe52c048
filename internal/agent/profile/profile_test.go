package profile_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"reeve/internal/agent/profile"
	"reeve/internal/platform/config"
)

func load(t *testing.T, files map[string]string) (profile.Set, error) {
	t.Helper()
	home := t.TempDir()
	if err := os.Mkdir(filepath.Join(home, "profiles"), 0o700); err != nil {
		t.Fatal(err)
	}
	for name, content := range files {
		if err := os.WriteFile(filepath.Join(home, "profiles", name), []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	settings, err := config.Load(config.Home{Config: home, Data: home}, "", func(string) string { return "" }, func(config.Offer) bool { return false })
	return profile.NewSet(settings.Profiles), err
}

func TestEveryBuiltInProfileIsWholeAndMatchesItsOwnVersion(t *testing.T) {
	var set profile.Set
	if names := strings.Join(set.Names(), " "); names != "claude codex copilot gemini opencode qwen reeve" {
		t.Errorf("got %s", names)
	}
	for _, name := range set.Names() {
		p, found := set.Find(name)
		installable := p.Package != "" && p.Login.Command != "" || name == "reeve"
		if !found || !installable || len(p.State) == 0 || len(p.Hosts) == 0 || len(p.Modes.Asks) == 0 && !p.Always {
			t.Fatalf("%s: %+v", name, p)
		}
		if matched, _ := set.Match(strings.ToUpper(p.Reports[0]), "v"+p.Version+"-preview"); matched.Name != name {
			t.Errorf("%s matches %q", name, matched.Name)
		}
	}
}

func TestOnlyTheProfileThatStartedAnAgentVouchesThatItAsks(t *testing.T) {
	var set profile.Set
	stranger, _ := set.Match("OpenCode", "1.19.5")
	started, _ := set.Starting("opencode").Match("OpenCode", "1.19.5")
	_, later := set.Starting("opencode").Match("OpenCode", "2.0.0")
	if stranger.Always || !started.Always || later {
		t.Errorf("got %t, %t and %t", stranger.Always, started.Always, later)
	}
}

func TestACommandGetsOnlyTheProfileThatItPlainlyStarts(t *testing.T) {
	for command, want := range map[string]string{
		"gemini --acp -m pro": "gemini", `exec "/opt/my tools/qwen" --acp`: "qwen", "~/bin/opencode acp": "opencode",
		"npx -y @google/gemini-cli@latest --acp":               "gemini",
		"node /usr/lib/node_modules/@github/copilot/index.js":  "copilot",
		"node /usr/lib/node_modules/@github/copilot/../x/y.js": "",
		"npx @google/gemini-cli@npm:other":                     "",
		"npx @google/gemini-cli-other":                         "",
		"./gemini --acp":                                       "",
		"node_modules/.bin/gemini":                             "",
		"PATH=. gemini":                                        "",
		"gemini --acp; other":                                  "",
		"gemini $(other)":                                      "",
		"other gemini":                                         "",
		"$AGENT":                                               "",
		"gemini '":                                             "",
	} {
		if p, err := (profile.Set{}).Of(config.Agent{Driver: config.ACPDriver, Command: command}); p.Name != want || err != nil {
			t.Errorf("%s: got %q, %v", command, p.Name, err)
		}
	}
}

func FuzzAnyCommandIsReadWithoutAPanic(f *testing.F) {
	f.Add("exec npx -y '@a/b@1' \"$x\" | node /node_modules/")
	f.Fuzz(func(t *testing.T, command string) {
		if p, _ := (profile.Set{}).Of(config.Agent{Driver: config.ACPDriver, Command: command}); p.Name != "" && profile.Program(command) == "" {
			t.Errorf("%q gets %s", command, p.Name)
		}
	})
}

func TestAUsersKeysLieOverTheBuiltInOnesHoweverTheyAreTyped(t *testing.T) {
	for _, content := range []string{
		"hosts: [llm.example.com]\nports: [8080]\nset: {A: b}\nlogin: {paths: [.claude/x]}",
		"\ufeffHOSTS: LLM.Example.com.\r\nPorts: '8080'\r\nSet:\r\n  A: b  \r\nlogin:\r\n  paths: ~/.claude//x\r\n",
		"---\nhosts:\u00a0[\"llm.example.com:443\"] # ours\nports:\n- 8080\nset: {A: \"b\"}\nlogin: {paths: ./.claude/x}\nnode:\n",
	} {
		set, err := load(t, map[string]string{"Claude.YML": content, "README.md": "notes", "notes.md": "more"})
		p, _ := set.Find("claude")
		if err != nil || !slices.Equal(p.Hosts, []string{"llm.example.com"}) || !slices.Equal(p.Ports, []int{8080}) || p.Login.Paths[0] != ".claude/x" ||
			p.Set["A"] != "b" || len(p.Set) < 2 || p.Login.Command == "" || p.Node != 22 {
			t.Errorf("%q: %+v, %v", content, p, err)
		}
	}
}

func TestAMistakeInAProfileNamesItsLine(t *testing.T) {
	for line, want := range map[string]string{
		"host: a.com": `unknown key "host"`, "hosts: https://a.com/v1": "not a host", "hosts: '*'": "not a host", "hosts: '*.com'": "not a host",
		"hosts: localhost:80": "not reached through the proxy", "ports: [0]": "not a port", "ports: 70000": "not a port", "ports: 8o": "not a port",
		"env: [A=b]": "not the name", "env: REEVE_TOKEN": "never given", "set: {1A: b}": "not the name", "package: --global": "not the name of an npm",
		"package: a@1": "not the name of an npm", "version: ^1.2": "not a version", "settings: [../x]": "not a path", "settings: a -> /etc/x": "not a path",
		"state: {A: $HOME/x}": "not a path", "files: {/etc/x: y}": "not a path", "modes: {option: x}": "needs modes.value", "command: b": "duplicate key",
	} {
		if _, err := load(t, map[string]string{"a.yaml": "command: a\n" + line}); err == nil || !strings.Contains(err.Error(), "a.yaml:2: ") || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", line, err, want)
		}
	}
	for want, files := range map[string]map[string]string{
		"is empty": {"a.yaml": "# nothing"}, "both define": {"a.yaml": "node: 1", "A.yml": "node: 1"}, "has no profile": {"builtin.yaml": "node: 1"},
		"larger than": {"a.yaml": strings.Repeat("#", 1<<20)},
	} {
		if _, err := load(t, files); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}
