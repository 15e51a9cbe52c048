package config_test

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"

	"reeve/internal/platform/config"
	"reeve/internal/platform/hint"
)

const commented = `# Mine.
model:   compat/a   # the usual

providers:
    compat:
        # Local.
        base_url: http://127.0.0.1:1/v1
        headers: {X-Team: Blue}

# Money.
caps: {max_cost: 5} # a night's
Verify:
- a
- |
  b
  # still b

# The end.
`

func accept(config.Settings) error { return nil }

func set(home config.Home, key, value string) error {
	return config.EditUserFile(home, env(), 0, func(f config.UserFile) (string, error) {
		if value == "-" {
			return f.Unset(key)
		}
		return f.Set(key, value)
	}, accept)
}

func content(t testing.TB, home config.Home) string {
	data, err := os.ReadFile(home.Config + "/config.yaml")
	must(t, err)
	return string(data)
}

func TestSettingAKeyKeepsTheRestOfTheFile(t *testing.T) {
	for _, c := range []struct{ key, value, was, becomes string }{
		{"model", "compat/b", "model:   compat/a   # the usual", "model: compat/b # the usual"},
		{"MODEL", "-", "model:   compat/a   # the usual\n", ""},
		{"attempts", "5", "# still b\n", "# still b\nattempts: 5\n"},
		{"attempts", "-", "", ""},
		{"caps.timeout", "1h", "5}", "5, timeout: 1h}"},
		{"caps.max_cost", "-", "{max_cost: 5}", "{}"},
		{"verify", "! grep 'a: b' # c", "\n- a\n- |\n  b\n  # still b", ` '! grep ''a: b'' # c'`},
		{"verify", `["x", "y"]`, "\n- a\n- |\n  b\n  # still b", ` ["x", "y"]`},
		{"worktree.setup", "null", "# still b\n", "# still b\nworktree:\n  setup: \"null\"\n"},
		{"providers.compat.base_url", "http://h", "http://127.0.0.1:1/v1", "http://h"},
		{"providers.Compat.headers.X.Y", "z", "Blue}", "Blue, X.Y: z}"},
		{"providers.compat.models.q-2.5.top_k", "3", "Blue}\n", "Blue}\n        models:\n          q-2.5:\n            top_k: 3\n"},
		{"providers.x.price", "{input: 1, output: 2}", "Blue}\n", "Blue}\n    x:\n      price: {input: 1, output: 2}\n"},
	} {
		for _, spell := range []func(string) string{
			func(s string) string { return s },
			func(s string) string { return "\ufeff" + strings.ReplaceAll("---\n"+s+"...\n", "\n", "\r\n") },
		} {
			home, _ := lay(t, spell(commented), "")
			err := set(home, c.key, c.value)
			if diff := cmp.Diff(spell(strings.Replace(commented, c.was, c.becomes, 1)), content(t, home)); err != nil || diff != "" {
				t.Errorf("%s = %s: %v\n%s", c.key, c.value, err, diff)
			}
		}
	}
}

func TestSettingAKeyInAFileOfAnyShape(t *testing.T) {
	for before, after := range map[string]string{
		"":                       "caps:\n  timeout: 1h\n",
		"verify: 'a\n  # b'\n":   "verify: 'a\n  # b'\ncaps:\n  timeout: 1h\n",
		"# none":                 "# none\ncaps:\n  timeout: 1h\n",
		"caps:\n# no\n":          "caps:\n  timeout: 1h\n# no\n",
		"caps: # why\n":          "caps: # why\n  timeout: 1h\n",
		"# a\n{\"attempts\": 1}": "# a\n{\"attempts\": 1, caps: {timeout: 1h}}\n",
	} {
		home, _ := lay(t, before, "")
		if err := set(home, "caps.timeout", "1h"); err != nil || content(t, home) != after {
			t.Errorf("%q became %q, %v", before, content(t, home), err)
		}
	}
}

func TestABadEditChangesNothing(t *testing.T) {
	before := commented + "server: &s {}\nbudgets: *s\n"
	home, _ := lay(t, before, "")
	for _, c := range [][]string{
		{"caps.max_cots", "1", `Did you mean "max_cost"?`},
		{"providers.compat.base_ulr", "x", `Did you mean "base_url"?`},
		{"providers.compat.api_key", "SECRET", "api_key_env"},
		{"model.x", "1", "no keys under it"},
		{"attempts", "0", "nothing was changed", "at least 1"},
		{"attempts", " ", "settings unset"},
		{"verify", "[a", "not valid YAML"},
		{"permissions.forbid_modes", "full", "only an administrator"},
		{"budgets.day", "1", "an alias"},
	} {
		refused(t, set(home, c[0], c[1]), c[2:]...)
	}
	replace := func(config.UserFile) (string, error) { return "budgets: {day: 9}", nil }
	managed := env("REEVE_MANAGED_CONFIG", put(t, t.TempDir()+"/managed.yaml", "budgets: {day: 5}"))
	refused(t, config.EditUserFile(home, managed, 0, replace, accept), "from 5 to 9")
	if err := config.EditUserFile(home, env(), 2, replace, accept); !errors.Is(err, hint.Conflict) || content(t, home) != before {
		t.Errorf("got %v, and:\n%s", err, content(t, home))
	}
}

func TestEditsAtOnceAllLandThroughALinkThatStays(t *testing.T) {
	home, target := config.Home{Config: t.TempDir()}, put(t, t.TempDir()+"/dotfile", "")
	must(t, errors.Join(os.Chmod(target, 0o640), os.Symlink(target, home.Config+"/config.yaml")))
	var editors sync.WaitGroup
	for i := range 8 {
		editors.Go(func() {
			if err := set(home, fmt.Sprintf("providers.p%d.retries", i), "1"); err != nil {
				t.Error(err)
			}
		})
	}
	editors.Wait()
	data, _ := os.ReadFile(target)
	if info, err := os.Stat(target); err != nil || info.Mode().Perm() != 0o640 || strings.Count(string(data), "retries") != 8 {
		t.Errorf("got %v, %v, and:\n%s", info, err, data)
	}
}

var withSecrets = []string{
	"providers:\n  a:\n    headers:\n      é: \"Bearer SECRET\" # c\n      B: &b SECRET\n  b: {headers: {C: *b, D: 'SECRET'}}\n",
	"worktree: {setup: &s SECRET}\nproviders: {a: {headers: {<<: {A: *s}}}}\n",
	"providers: {a: {base_url: 'http://h/v1?key=SECRET'}}\n",
	"providers: {a: {haeders: {A: SECRET}, api_key: SECRET, token:SECRET}}\n",
}

func TestMaskedTextHoldsNoSecretAndTurnsBack(t *testing.T) {
	for _, source := range withSecrets {
		f := config.UserFile{Text: source, Revision: 1}
		masked, ok := f.Masked()
		if back, err := f.Unmask(masked); !ok || strings.Contains(masked, "SECRET") || err != nil || back != source {
			t.Errorf("%v, %v: masked as\n%s\nand back as\n%s", ok, err, masked, back)
		}
		if _, err := (config.UserFile{Text: source, Revision: 3}).Unmask(masked); !errors.Is(err, hint.Conflict) {
			t.Errorf("another revision's placeholders give %v", err)
		}
	}
	for _, source := range []string{"headers: {A: SECRET", "headers:\n  A: >\n    SECRET\n", `headers: {A: "SECRE\x54"}`} {
		if masked, ok := (config.UserFile{Text: source}).Masked(); ok {
			t.Errorf("shown as %s", masked)
		}
	}
}

func FuzzAnEditChangesOnlyItsKey(f *testing.F) {
	for _, seed := range append(withSecrets, commented, sample, "---\n", "{}", "worktree:\n  setup: \"a\n  # b\"\n") {
		f.Add(seed, "make")
	}
	home, _ := lay(f, "", "")
	f.Fuzz(func(t *testing.T, source, value string) {
		put(t, home.Config+"/config.yaml", source)
		if file, err := config.ReadUserFile(home); err == nil {
			file.Masked()
		}
		want, broken := config.Load(home, "", env(), trusting)
		if err := set(home, "worktree.setup", value); err != nil || broken != nil || strings.Contains(source, "&") {
			return
		}
		got, err := config.Load(home, "", env(), trusting)
		want.Worktree.Setup = got.Worktree.Setup
		if diff := cmp.Diff(want.Shown(), got.Shown()); err != nil || diff != "" || value == "make" && got.Worktree.Setup != value {
			t.Fatalf("%v\n%s\n%s", err, content(t, home), diff)
		}
	})
}
