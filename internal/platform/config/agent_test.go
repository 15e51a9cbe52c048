package config_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"reeve/internal/platform/config"
	"reeve/internal/platform/hint"
)

const (
	reviewerKeys = "description: Reads changes\nmodel: compat/m\ntools: [read, grep]\n" +
		"permissions:\n  mode: plan\n  deny:\n    - Read(.env)\ncaps: {timeout: 5m}\n"
	reviewerMarkdown = "---\n" + reviewerKeys + "---\nBe brief.\n\n---\nkey: value\n"
)

func distrusting(config.Offer) bool { return false }

// withAgent loads settings whose repository has one agent's file.
func withAgent(t testing.TB, name, content string) (config.Settings, error) {
	t.Helper()
	home, root := lay(t, "caps: {max_cost: 5}", "")
	put(t, root+"/.reeve/agents/"+name, content)
	return config.Load(home, root, env(), trusting)
}

func TestAgentFilesAsPeopleSaveThemReadAlike(t *testing.T) {
	want := config.Agent{
		Name: "reviewer", Description: "Reads changes", Driver: "builtin", Model: "compat/m", Tools: []string{"read", "grep"},
		Instructions: "Be brief.\n\n---\nkey: value",
		Permissions:  config.AgentPermissions{Mode: "plan", Deny: []string{"Read(.env)"}}, Caps: config.AgentCaps{Timeout: "5m"},
	}
	for _, c := range []struct {
		name, content string
		line          int
	}{
		{"reviewer.md", reviewerMarkdown, 8},
		{"Reviewer.MD", "\ufeff" + strings.ReplaceAll("\n\n"+reviewerMarkdown, "\n", "\r\n"), 10},
		{"reviewer.md", strings.NewReplacer("deny", "Deny", "grep", "GREP", "---\nBe", "--- \n\nBe").Replace(reviewerMarkdown), 8},
		{"reviewer.yml", reviewerKeys + "name: Reviewer\ninstructions: |\n  Be brief.\n\n  ---\n  key: value\n", 7},
	} {
		s, err := withAgent(t, c.name, c.content)
		must(t, err)
		rule := config.Rule{Decision: "deny", Text: "Read(.env)", Scope: "agent", File: ".reeve/agents/" + c.name, Line: c.line}
		if diff := cmp.Diff([]any{want, []config.Rule{rule}}, []any{s.Agents[0].Agent, s.Agents[0].Rules()}); diff != "" || len(s.Rules) > 0 {
			t.Errorf("%s: rules for all %v\n%s", c.name, s.Rules, diff)
		}
	}
	if got := want.Caps.Over(config.Caps{MaxTurns: 3, Timeout: time.Hour}); got != (config.Caps{MaxTurns: 3, Timeout: 5 * time.Minute}) {
		t.Errorf("got %+v", got)
	}
}

func TestABrokenAgentFileStopsEverything(t *testing.T) {
	for _, c := range [][]string{
		{"a.md", "---\npermissionz: {deny: Bash}\n---\n", "a.md:2: ", `Did you mean "permissions"?`},
		{"a.md", "---\n\ndeny: Bash\n---\n", "a.md:3: ", `"deny" under "permissions"`},
		{"a.md", "# Title\n" + reviewerMarkdown, "a.md:1: ", "front matter"},
		{"a.md", "\n---\n" + reviewerKeys, "a.md:2: ", "never ends"},
		{"a.md", "---\ninstructions: x\n---\ny", "a.md:2: ", "twice"},
		{"a.md", "---\nmodel: a/b\ndescription: a: b\n---\n", "a.md:3: not valid YAML"},
		{"a.yaml", "", "a.yaml:1: the file is empty"},
		{"a.yaml", "\nname: b", "a.yaml:2: ", "not that of the file"},
		{"a.yaml", "driver: telnet", "unknown driver"},
		{"a.yaml", "driver: ACP", "needs a command or a profile"},
		{"a.yaml", "driver: script", "needs a command"},
		{"a.yaml", "command: gemini --acp", "has no use for command"},
		{"a.yaml", "{profile: claude, tools: [read]}", "has no use for tools"},
		{"a.yaml", "{profile: claude, ports: [http]}", "not a port"},
		{"a.yaml", "model: opus", "not PROVIDER/MODEL"},
		{"a.yaml", "tools: [reed]", `Did you mean "read"?`},
		{"a.yaml", "caps: {timeout: soon}", "length of time"},
		{"a.yaml", "model: scripted/x", "can't set a scripted model"},
		{"a.yaml", "\npermissions: {mode: full}", "a.yaml:2: ", "from sandboxed to full"},
		{"a.yaml", "caps: {max_cost: 6}", "from 5 to 6"},
		{"a.yaml", strings.Repeat("# padding\n", 30000), "256 KiB"},
		{"my agent.yaml", reviewerKeys, "can't be an agent's name"},
	} {
		_, err := withAgent(t, c[0], c[1])
		refused(t, err, append(c[2:], ".reeve/agents/"+c[0])...)
	}
}

func TestAnAgentsFolderIsBoundedAndHasEachNameOnce(t *testing.T) {
	home, _ := lay(t, "", "")
	for _, name := range []string{"README.md", ".#a.md", "a.md~", "a.yaml"} {
		put(t, home.Config+"/agents/"+name, "description: x")
	}
	if s, err := config.Load(home, "", env(), trusting); err != nil || len(s.Agents) != 1 {
		t.Fatalf("got %v, %v", s.Agents, err)
	}
	put(t, home.Config+"/agents/A.md", reviewerMarkdown)
	_, err := config.Load(home, "", env(), trusting)
	refused(t, err, "both define the agent a")
	for i := range 200 {
		put(t, fmt.Sprintf("%s/agents/%d.txt", home.Config, i), "")
	}
	_, err = config.Load(home, "", env(), trusting)
	refused(t, err, "limit of 200 files")
}

func TestARepositorysAgentsNeedTrustAgainWhenTheyChange(t *testing.T) {
	home, root := lay(t, "", "")
	put(t, root+"/.reeve/agents/reviewer.md", reviewerMarkdown)
	before, err := config.Load(home, root, env(), distrusting)
	if err != nil || len(before.Agents) > 0 || len(before.UntrustedAgents) != 1 || fmt.Sprint(before.Offer.Parts()) != "[agents]" {
		t.Fatalf("got %+v, %v", before, err)
	}
	put(t, root+"/.reeve/agents/reviewer.md", reviewerMarkdown+"And one thing more.")
	after, err := config.Load(home, root, env(), distrusting)
	if err != nil || after.Offer.Digest() == before.Offer.Digest() {
		t.Errorf("the digest stays, or %v", err)
	}
	home.Data = t.TempDir()
	put(t, home.Data+"/checkouts/abc/.reeve/agents/reviewer.md", reviewerMarkdown)
	if s, err := config.Load(home, home.Data+"/checkouts/abc", env(), trusting); err != nil || len(s.Agents) > 0 {
		t.Errorf("a checkout gives %v, %v", s.Agents, err)
	}
}

func TestAnAgentFromNoFileIsCheckedAlike(t *testing.T) {
	got, err := config.CheckAgent(config.Agent{Name: "A", Model: "COMPAT/M", Instructions: "“x”\n\t! y: z", Caps: config.AgentCaps{MaxCost: 1e-7}})
	want := config.Agent{Name: "a", Driver: "builtin", Model: "compat/M", Instructions: "“x”\n\t! y: z", Caps: config.AgentCaps{MaxCost: 1e-7}}
	if diff := cmp.Diff(want, got); err != nil || diff != "" {
		t.Error(err, diff)
	}
	for want, a := range map[string]config.Agent{
		"can't be an agent's name": {},
		"caps.max_turns: must be":  {Name: "a", Caps: config.AgentCaps{MaxTurns: -1}},
		"unknown mode":             {Name: "a", Permissions: config.AgentPermissions{Mode: "yolo"}},
		"256 KiB":                  {Name: "a", Instructions: strings.Repeat("x", 300<<10)},
	} {
		_, err := config.CheckAgent(a)
		refused(t, err, want)
	}
}

func FuzzARepositorysAgentNeverWidens(f *testing.F) {
	for _, seed := range []string{reviewerMarkdown, "---\n---\nx", "---\ncaps: &c {<<: *c}\n---", "\n---"} {
		f.Add(seed)
	}
	home, root := lay(f, "caps: {max_cost: 5}", "")
	f.Fuzz(func(t *testing.T, source string) {
		put(t, root+"/.reeve/agents/a.md", source)
		s, err := config.Load(home, root, env(), trusting)
		if err != nil {
			if !hint.IsInvalid(err) || !strings.HasPrefix(err.Error(), ".reeve/agents/a.md:") || strings.Contains(err.Error(), "md:0:") {
				t.Fatalf("the error has no place: %v", err)
			}
			return
		}
		if a := s.Agents[0].Agent; a.Caps.MaxCost > 5 || a.Permissions.Mode == "auto" || a.Permissions.Mode == "full" {
			t.Fatalf("widened to %+v", a)
		}
	})
}
