package config_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"reeve/internal/platform/config"
)

const claudeSettings = "\ufeff{\r\n\t\"env\": {},\r\n\t\"permissions\": {\r\n" +
	"\t\t\"allow\": [\"Bash(npm test:*)\", \"WebSearch\",\r\n\t\t\t\"WebFetch(domain:example.com)\", \"mcp__docs\"],\r\n" +
	"\t\t\"deny\": [\"Read(//etc/shadow)\", \"Write(/migrations/**)\", \"mcp__db__drop\", \"Grep\"]\r\n\t}\r\n}"

func put(t testing.TB, path, content string) string {
	t.Helper()
	must(t, os.MkdirAll(filepath.Dir(path), 0o700))
	must(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

func listed(s config.Settings) (rules []string) {
	for _, r := range s.Rules {
		rules = append(rules, fmt.Sprintf("%s %s %s %s:%d", r.Decision, r.Text, r.Scope, filepath.Base(r.File), r.Line))
	}
	return rules
}

func TestRulesAddUpAndARepositorysAllowsNeedTrust(t *testing.T) {
	home, root := lay(t, "permissions:\n  allow:\n    - Bash(make)\nverify: mine\n",
		"permissions:\n  allow: [Bash]\n  deny: [Read(.env)]\nverify: []\nworktree: {setup: npm ci}\n")
	put(t, root+"/.claude/settings.json", claudeSettings)
	managed := env("REEVE_MANAGED_CONFIG", put(t, t.TempDir()+"/managed.yaml", "permissions: {ask: Bash(git push:*)}"))

	s, err := config.Load(home, root, managed, func(config.Offer) bool { return false })
	must(t, err)
	want := []string{
		"ask Bash(git push:*) managed managed.yaml:1", "allow Bash(make) user config.yaml:3", "deny Read(.env) repository config.yaml:3",
		"deny Read(/etc/shadow) repository settings.json:6", "deny Edit(./migrations/**) repository settings.json:6",
		"deny Mcp(db.drop) repository settings.json:6", "deny Read repository settings.json:6",
	}
	if diff := cmp.Diff(want, listed(s)); diff != "" || s.Worktree.Setup != "" || fmt.Sprint(s.Verify) != "[mine]" {
		t.Errorf("set-up %q, checks %q, rules:\n%s", s.Worktree.Setup, s.Verify, diff)
	}

	s, err = config.Load(home, root, managed, trusting)
	must(t, err)
	all := strings.Join(listed(s), "\n")
	for _, rule := range []string{"allow Bash repository config.yaml:2", "allow Net(example.com) repository settings.json:5", "allow Mcp(docs.*)"} {
		if !strings.Contains(all, rule) || s.Worktree.Setup != "npm ci" {
			t.Errorf("set-up %q, and no %q in:\n%s", s.Worktree.Setup, rule, all)
		}
	}
}

func TestOnlyAnAdministratorForbidsAndARepositoryPicksNoGuards(t *testing.T) {
	s, err := load(t, "", "", "REEVE_MANAGED_CONFIG", put(t, t.TempDir()+"/managed.yaml", "permissions: {forbid_modes: [FULL]}"))
	must(t, err)
	must(t, s.Restrictions.CheckMode("auto"))
	refused(t, s.Restrictions.CheckMode("full"), "forbidden by", "managed.yaml")

	_, err = load(t, "permissions: {forbid_modes: []}", "")
	refused(t, err, "only an administrator")
	_, err = load(t, "", "sandbox: {level: none}")
	refused(t, err, "can't set sandbox")
	_, err = load(t, "", "", "REEVE_MANAGED_CONFIG", t.TempDir()+"/absent.yaml")
	refused(t, err, "absent.yaml")
}

func TestATypoInClaudesSettingsDropsNoDenyRule(t *testing.T) {
	home, root := lay(t, "", "")
	put(t, root+"/.claude/settings.local.json", "{\n\"permissions\": {\"deny\": [\"Bash(rm:*)\",]}}")
	_, err := config.Load(home, root, env(), trusting)
	refused(t, err, ".claude/settings.local.json:2: not valid JSON")
}

func TestSettingsAreNeverReadFromATasksCheckout(t *testing.T) {
	home := config.Home{Config: t.TempDir(), Data: t.TempDir()}
	put(t, home.Data+"/checkouts/abc/.reeve/config.yaml", "verify: 'true'")
	s, err := config.Load(home, home.Data+"/checkouts/abc", env(), trusting)
	if err != nil || len(s.Verify) > 0 {
		t.Errorf("checks %q, %v", s.Verify, err)
	}
}

func FuzzClaudesSettingsAllowNothingUntrusted(f *testing.F) {
	f.Add(claudeSettings)
	home, root := lay(f, "", "")
	f.Fuzz(func(t *testing.T, source string) {
		put(t, root+"/.claude/settings.json", source)
		s, _ := config.Load(home, root, env(), func(config.Offer) bool { return false })
		for _, r := range s.Rules {
			if r.Decision == "allow" || r.Line < 1 {
				t.Errorf("got %+v", r)
			}
		}
	})
}
