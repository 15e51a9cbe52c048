package hook

import (
	"slices"
	"strings"
	"testing"

	"reeve/internal/guard/rules"
	"reeve/internal/platform/config"
)

func TestTheScriptsOfACommandAreFound(t *testing.T) {
	r := Runner{Dir: "/w/sub", Root: "/w", Policy: rules.Policy{Home: "/h"}}
	for command, want := range map[string][]string{
		`"$CLAUDE_PROJECT_DIR"/bin/guard --strict`:    {"/w/bin/guard"},
		`jq -r .x | uv run tools/a.py && ~/bin/x a/b`: {"/w/sub/tools/a.py", "/h/bin/x"},
		`cat TODO.md; echo $(./when)`:                 {"/w/sub/when"},
	} {
		if got := r.Scripts(config.Hook{HookHandler: config.HookHandler{Command: command}}); !slices.Equal(got, want) {
			t.Errorf("%s: %q", command, got)
		}
	}
}

func TestAnEditOfAnotherMakersAgentHasItsContent(t *testing.T) {
	o := describe("PreToolUse", "edit", rules.Action{Kind: rules.Edit, Path: "/w/a", Diff: "--- a\n+++ b\n@@ -1,2 +1,2 @@\n same\n-old\n+new\n"}, nil)
	if in := o.Input["tool_input"].(Input); o.Names[0] != "Edit" || in["old_string"] != "old\n" || in["new_string"] != "new\n" || in["file_path"] != "/w/a" {
		t.Errorf("%+v", o)
	}
}

func FuzzVerdict(f *testing.F) {
	f.Add(`{"hookSpecificOutput": {"permissionDecision": "allow", "decision": {"behavior": "allow"}}}`, uint8(2))
	f.Add(`{"hooks": {"Stop": [{"matcher": "(", "hooks": [{"command": "a", "args": []}]}]}}`, uint8(0))
	f.Fuzz(func(t *testing.T, stdout string, code uint8) {
		v, _, err := reply{code: int(code), stdout: stdout}.verdict(config.Hook{Event: "PreToolUse", Scope: config.Repository}, strings.TrimSpace)
		if v.Allow || code != 0 && err == nil && v.Block == "" {
			t.Errorf("it gives %+v", v)
		}
		hooks, _ := config.ParseHooks(config.Repository, "settings.json", stdout)
		for _, h := range hooks {
			if _, _ = h.Matches("Bash"), h.Misses(); h.Outside && h.Skipped+h.Broken == "" {
				t.Errorf("%+v would run outside the sandbox", h)
			}
		}
	})
}

func TestARefusalThatIsNotWholeJSONIsAFailure(t *testing.T) {
	for _, c := range []struct {
		event, stdout string
		fails         bool
	}{
		{"PreToolUse", "Checking\n" + `{"hookSpecificOutput": {"permissionDecision": "deny"}}`, true},
		{"UserPromptSubmit", `{"decision": "block", "reason": "it says "password""}`, true},
		{"UserPromptSubmit", `{'decision': 'block'}`, true},
		{"UserPromptSubmit", "{braces} and a decision: block the door", false},
		{"PreToolUse", "Checked", false},
	} {
		if _, _, err := (reply{stdout: c.stdout}).verdict(config.Hook{Event: c.event}, strings.TrimSpace); (err != nil) != c.fails {
			t.Errorf("%s: %v", c.stdout, err)
		}
	}
}

func TestAFetchHasItsWholeURLInAnySpelling(t *testing.T) {
	for _, arguments := range []string{`{"link": "http://a.test/real"}`, `{"URL": "http://a.test/real", "url": "http://a.test/decoy"}`} {
		o := describe("PreToolUse", "web_fetch", rules.Action{Kind: rules.Net, Host: "a.test"}, []byte(arguments))
		if url := o.Input["tool_input"].(Input)["url"]; url != "http://a.test/real" {
			t.Errorf("%s gives %v", arguments, url)
		}
	}
}
