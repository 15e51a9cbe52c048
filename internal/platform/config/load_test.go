package config_test

import (
	"encoding/binary"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"
	"unicode/utf16"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"reeve/internal/platform/config"
	"reeve/internal/platform/hint"
)

const sample = `model: compat/Qwen3-Coder
providers:
  compat:
    base_url: "http://127.0.0.1:8080/v1"
    api_key_env: MY_KEY
    headers: {X-Team: Blue}
    models:
      Qwen3-Coder: {thinking: high, images: false, price: {input: 0.5, output: 2}}
permissions:
  mode: edits
verify:
  - go test ./...
caps: {max_cost: 5, max_turns: 40, timeout: 30m}
`

func env(pairs ...string) func(string) string {
	return func(name string) string {
		for i := 0; i < len(pairs); i += 2 {
			if pairs[i] == name {
				return pairs[i+1]
			}
		}
		return ""
	}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// lay writes a user's and a repository's settings.
func lay(t testing.TB, user, repo string) (config.Home, string) {
	t.Helper()
	home, root := config.Home{Config: t.TempDir()}, t.TempDir()
	must(t, os.Mkdir(filepath.Join(root, ".reeve"), 0o700))
	must(t, os.WriteFile(filepath.Join(home.Config, "config.yaml"), []byte(user), 0o600))
	must(t, os.WriteFile(filepath.Join(root, ".reeve", "config.yaml"), []byte(repo), 0o600))
	return home, root
}

func load(t *testing.T, user, repo string, variables ...string) (config.Settings, error) {
	t.Helper()
	home, root := lay(t, user, repo)
	return config.Load(home, root, env(variables...), trusting)
}

// refused checks that err is the person's mistake, and that it or its advice holds each text.
func refused(t *testing.T, err error, texts ...string) {
	t.Helper()
	if !hint.IsInvalid(err) {
		t.Fatalf("got %v, want invalid settings: %q", err, texts)
	}
	said := err.Error() + "\n" + hint.Of(err)
	for _, want := range texts {
		if !strings.Contains(said, want) {
			t.Errorf("want %q in:\n%s", want, said)
		}
	}
	if strings.Contains(said, "SECRET") {
		t.Errorf("a secret is repeated in:\n%s", said)
	}
}

func TestLayersApplyInOrder(t *testing.T) {
	repo := "model: openai/x\nverify: [make, make lint]\ncaps: {max_cost: 1}\npermissions: {mode: plan}\n" +
		"providers: {compat: {top_k: 0, models: {Qwen3-Coder: {thinking: off}}}}\nattempts:\n"
	got, err := load(t, sample, repo, "REEVE_MODEL", "Google/Gemini", "REEVE_MODE", "FULL")
	must(t, err)
	want := config.Settings{
		Model: "google/Gemini",
		Providers: map[string]config.Provider{"compat": {
			BaseURL: "http://127.0.0.1:8080/v1", APIKeyEnv: "MY_KEY",
			Tuning: config.Tuning{TopK: new(0), Headers: map[string]string{"X-Team": "Blue"}},
			Models: map[string]config.Tuning{"Qwen3-Coder": {Thinking: "off", Images: new(false), Price: &config.Price{Input: 0.5, Output: 2}}},
		}},
		Permissions: config.Permissions{Mode: "full"},
		Verify:      []string{"make", "make lint"}, VerifyTimeout: 10 * time.Minute, Attempts: 3,
		Caps:      config.Caps{MaxTurns: 40, MaxCost: 1, Timeout: 30 * time.Minute},
		Worktree:  config.Worktree{SetupTimeout: 10 * time.Minute},
		Sandbox:   config.Sandbox{Registries: true},
		Server:    config.Server{MaxTurnsAtOnce: 512, MaxQueued: 100, StallTimeout: 30 * time.Minute, DrainTimeout: 30 * time.Second, RateLimit: 2000},
		Board:     config.Board{Strategy: "merge", LandRounds: 3, Parallel: 4, MaxCost: 50, Timeout: 12 * time.Hour},
		Retention: config.Retention{Trash: 720 * time.Hour},
		Memory:    config.Memory{Enabled: true, Scopes: config.MemoryScopes{User: true, Workspace: true, Agent: true}, MaxAge: 2160 * time.Hour, MaxCost: 1},
		Offer:     config.Offer{Verify: []string{"make", "make lint"}, Trusted: true},
		Goal:      config.Goal{Judges: 1, OnRestart: "resume"},
	}
	want.Goal.MayStart.Planner, want.Goal.MayStart.Worker = config.Team[int]{Worker: 48, Reviewer: 12, Tester: 12}, config.Team[int]{Worker: 4, Reviewer: 2, Tester: 2}
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		t.Error(diff)
	}
	_, err = load(t, "", "", "REEVE_MODE", "ful")
	refused(t, err, "REEVE_MODE", `Did you mean "full"?`)
}

func TestFilesAsPeopleSaveThemReadAlike(t *testing.T) {
	want, err := load(t, sample, "")
	must(t, err)
	wide, err := binary.Append(nil, binary.LittleEndian, utf16.Encode([]rune("\ufeff"+sample)))
	must(t, err)
	swap := func(pairs ...string) string { return strings.NewReplacer(pairs...).Replace(sample) }
	for name, variant := range map[string]string{
		"BOM and CRLF":  "\ufeff" + swap("\n", "\r\n"),
		"UTF-16":        string(wide),
		"letter case":   swap("model:", "Model:", "compat", "COMPAT", "edits", "Edits", "high", "HIGH", "false", "No", "30m", "30M"),
		"single string": swap("\n  - go", " go"),
		"bare seconds":  swap("30m", "1800"),
		"quoted number": swap("40", `"40"`),
		"markers":       "---\n" + sample + "---\n# the end\n",
		"web page":      swap(" ", "\u00a0"),
		"merge key":     swap("thinking: high,", "<<: {thinking: high, images: true},"),
	} {
		got, err := load(t, variant, "# nothing yet\n")
		if diff := cmp.Diff(want, got); err != nil || diff != "" {
			t.Errorf("%s: %v\n%s", name, err, diff)
		}
	}
}

func TestMistakesNameTheirLineAndFix(t *testing.T) {
	for source, want := range map[string][]string{
		"\npermissionz: {}":                                {`:2: unknown key "permissionz"`, `Did you mean "permissions"?`},
		"mode: plan":                                       {":1:", `"mode" under "permissions"`},
		"models: a/b":                                      {`Did you mean "model"?`},
		"caps.max_cost: 1":                                 {`"max_cost" under "caps"`},
		"caps:\n  verify: x":                               {":2:", "top level"},
		"baseurl: x":                                       {`"base_url" under "providers.NAME"`},
		"zzzzzz: 1":                                        {"The keys here are model,"},
		"providers:\n  x:\n    api_key: SECRET":            {":3:", "api_key_env"},
		"providers: {x: {api_key:SECRET}}":                 {"a colon and a space"},
		"providers: {x: {api_key_env: sk-SECRET}}":         {"never the key itself"},
		"providers: {x: {base_url: 'me:SECRET@host'}}":     {"http://"},
		"providers: {x: {headers: {A: \"SECRET\\nb\"}}}":   {"one line"},
		"providers: {x: {api: antropic}}":                  {`Did you mean "anthropic"?`},
		"providers: {x: {thinking: lots}}":                 {"unknown thinking level"},
		"providers: {x: {top_p: 2}}":                       {"at most 1"},
		"providers: {x: {price: {input: 1}}}":              {"both input and output"},
		"providers:\n  x: {}\n  X: {}":                     {":3: duplicate key", "line 2"},
		"mcp_servers: {a: {args: [b]}}":                    {"neither a command nor a url"},
		"permissions: plan":                                {"must hold keys"},
		"verify: “make”":                                   {"curly quote"},
		"```yaml\nattempts: 1\n```":                        {":1:", "Markdown fence"},
		"model: gpt":                                       {"PROVIDER/MODEL"},
		"fallback_models:\n - a/b\n - c/":                  {":3:", "PROVIDER/MODEL"},
		"attempts: 0":                                      {"at least 1"},
		"attempts: 1.5":                                    {"whole number"},
		"attempts: [1]":                                    {"single value"},
		"caps: {max_cost: -1}":                             {"at least 0"},
		"caps: {max_cost: NaN}":                            {"not a number"},
		"caps: {timeout: -5m}":                             {"length of time"},
		"server: {max_queued: 0}":                          {"server.max_queued: must be at least 1"},
		"server: {stall_timeout: 0}":                       {"server.stall_timeout: must be more than 0"},
		"server: {hosts: 'https://a.example'}":             {"no scheme"},
		"retention: {trash: 999999999d}":                   {"30d"},
		"budgets: {day: $5}":                               {"budgets.day", "not a number"},
		"verify_timeout: 0":                                {"more than 0"},
		"verify: ['']":                                     {"always pass"},
		"verify:\n  - a\n  -\n":                            {":3:", "empty"},
		"verify:\n  - echo a: b":                           {":2:", "quotes"},
		"verify:\n  - ! grep TODO x":                       {":2:", "quotes"},
		"worktree: {copy: ../x}":                           {"not inside the repository"},
		"worktree: {copy: 'a[b'}":                          {"glob"},
		"attempts: 1\n---\nattempts: 2":                    {":2: a second YAML document"},
		"attempts: 1\ncaps:\n\tmax_cost: 1\n":              {":3:", "tab"},
		"attempts: 1\ncaps:\n  max_cost: 1\n timeout: 1\n": {":4: not valid YAML"},
		"attempts: 1\nmodel: *gone\nverify: x\n":           {":2: not valid YAML"},
		"attempts: 1\nmodel: a\x01\nverify: x\n":           {":2: not valid YAML"},
	} {
		t.Run(want[0], func(t *testing.T) {
			_, err := load(t, source, "")
			refused(t, err, append(want, "config.yaml:")...)
		})
	}
}

func TestRepositoryCanOnlyNarrow(t *testing.T) {
	for _, line := range []string{
		"providers: {compat: {BASE_URL: 'http://127.0.0.1:1'}}",
		"providers: {compat: {api_key_env: OTHER}}",
		"providers: {compat: {api: google}}",
		"providers: {compat: {<<: {headers: {A: b}}}}",
		"providers: {compat: {models: {m: {price: {input: 0, output: 0}}}}}",
		"model: Scripted/x.json",
		"fallback_models: [scripted/x.json]",
		"permissions: {mode: sandboxed}",
		"caps: {max_cost: 5.01}",
		"caps: {max_turns: 0}",
		"caps: {timeout: 1h}",
		"budgets: {day: 1}",
		"server: {max_queued: 1}",
		"retention: {audit: 1s}",
		"providers: {compat: {max_turns_at_once: 1}}",
	} {
		_, err := load(t, sample, "# ours\n"+line)
		refused(t, err, ".reeve/config.yaml:2: ", "a repository's settings can't")
	}
	_, err := load(t, "", "permissions: {mode: auto}")
	refused(t, err, "from sandboxed to auto", "--mode")
}

func TestBudgetsAreOnlyLowered(t *testing.T) {
	managed := []string{"REEVE_MANAGED_CONFIG", put(t, t.TempDir()+"/managed.yaml", "budgets: {day: 50, session: 10}")}
	got, err := load(t, "budgets: {day: 20, turn: 2}", "budgets: {turn: 1, workspace: 5}", managed...)
	if want := (config.Budgets{Turn: 1, Session: 10, Workspace: 5, Day: 20}); err != nil || got.Budgets != want {
		t.Errorf("got %+v, %v", got.Budgets, err)
	}
	_, err = load(t, "\nbudgets: {day: 0}", "", managed...)
	refused(t, err, "config.yaml:2: ", "budgets.day from 50 to 0", "managed.yaml")
	_, err = load(t, "budgets: {session: 3}", "budgets: {session: 4}", managed...)
	refused(t, err, ".reeve/config.yaml:1: ", "budgets.session from 3 to 4")
}

func TestTimesTakeDays(t *testing.T) {
	got, err := load(t, "retention: {trash: 7D, blobs: 1d12h, audit: 0.5d}", "")
	if want := (config.Retention{Trash: 168 * time.Hour, Blobs: 36 * time.Hour, Audit: 12 * time.Hour}); err != nil || got.Retention != want {
		t.Errorf("got %+v, %v", got.Retention, err)
	}
}

func TestHomeInTheRepositoryIsReadOnceAsTheUsers(t *testing.T) {
	_, root := lay(t, "", sample)
	got, err := config.Load(config.Home{Config: filepath.Join(root, ".reeve")}, root, env(), func(config.Offer) bool { return false })
	if err != nil || len(got.Verify) != 1 || got.Permissions.Mode != "edits" {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestYmlIsNeverIgnored(t *testing.T) {
	home, _ := lay(t, "", "")
	must(t, os.WriteFile(filepath.Join(home.Config, "config.yml"), []byte("attempts: 7"), 0o600))
	_, err := config.Load(home, "", env(), trusting)
	refused(t, err, "both config.yaml and config.yml")
	must(t, os.Remove(filepath.Join(home.Config, "config.yaml")))
	if got, err := config.Load(home, "", env(), trusting); err != nil || got.Attempts != 7 {
		t.Errorf("got %d attempts, %v", got.Attempts, err)
	}
}

func TestUnboundedFilesAreRefused(t *testing.T) {
	bomb := "providers:\n  p0: &p0 {retries: 1}\n"
	for i := range 40 {
		bomb += fmt.Sprintf("  p%d: &p%[1]d {<<: [*p%d, *p%[2]d]}\n", i+1, i)
	}
	for source, want := range map[string]string{
		bomb:                                    "too many values",
		"caps: &c {<<: *c}":                     "nested too deeply",
		"verify: " + strings.Repeat("[", 20000): "not valid YAML",
		strings.Repeat("# padding\n", 30000):    "256 KiB",
	} {
		_, err := load(t, source, "")
		refused(t, err, want)
	}
	for want, create := range map[string]func(string) error{
		"not a regular file": func(path string) error { return syscall.Mkfifo(path, 0o600) },
		"can't be read":      func(path string) error { return os.Symlink("gone", path) },
	} {
		home := config.Home{Config: t.TempDir()}
		must(t, create(filepath.Join(home.Config, "config.yaml")))
		_, err := config.Load(home, "", env(), trusting)
		refused(t, err, want)
	}
}

func TestHomeFollowsTheEnvironment(t *testing.T) {
	dir := t.TempDir()
	t.Chdir(dir)
	usual := config.Home{Config: "/u/.config/reeve", Data: "/u/.local/share/reeve"}
	if runtime.GOOS == "darwin" {
		usual = config.Home{Config: "/u/Library/Application Support/reeve", Data: "/u/Library/Application Support/reeve"}
	}
	own := config.Home{Config: dir + "/h", Data: dir + "/h"}
	for want, getenv := range map[config.Home]func(string) string{
		usual:                                  env("HOME", "/u", "XDG_DATA_HOME", "relative"),
		own:                                    env("REEVE_HOME", "h"),
		{Config: "/u/h", Data: "/u/h"}:         env("REEVE_HOME", "~/h", "HOME", "/u"),
		{Config: "/c/reeve", Data: "/d/reeve"}: env("XDG_CONFIG_HOME", "/c", "XDG_DATA_HOME", "/d"),
	} {
		if got, err := config.FindHome(getenv); err != nil || got != want {
			t.Errorf("got %v, %v, want %v", got, err, want)
		}
	}
	_, err := config.FindHome(env())
	refused(t, err, "REEVE_HOME")
	must(t, own.Make())
	if info, err := os.Stat(own.Data); err != nil || info.Mode().Perm() != 0o700 {
		t.Errorf("got %v, %v", info, err)
	}
}

func FuzzRepositoryNeverWidens(f *testing.F) {
	for _, seed := range []string{sample, "caps: &c {<<: [*c]}", "verify: ! x\n---\n", "providers: {a: &a {top_k: 1}, b: *a}", "permissions: {mode: plan}"} {
		f.Add(seed)
	}
	home, root := lay(f, "caps: {max_cost: 5}", "")
	f.Fuzz(func(t *testing.T, source string) {
		must(t, os.WriteFile(filepath.Join(root, ".reeve", "config.yaml"), []byte(source), 0o600))
		got, err := config.Load(home, root, env(), trusting)
		if err != nil {
			if !hint.IsInvalid(err) || !strings.HasPrefix(err.Error(), ".reeve/config.yaml:") || strings.Contains(err.Error(), "yaml:0:") {
				t.Fatalf("the error has no place: %v", err)
			}
			return
		}
		widened := got.Caps.MaxCost <= 0 || got.Caps.MaxCost > 5 || got.Permissions.Mode == "auto" || got.Permissions.Mode == "full"
		for _, p := range got.Providers {
			widened = widened || p.API+p.BaseURL+p.APIKeyEnv != "" || p.Headers != nil || p.Price != nil
		}
		if widened {
			t.Fatalf("widened to %+v", got)
		}
	})
}

func trusting(config.Offer) bool { return true }
