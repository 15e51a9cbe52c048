package rules

import (
	"slices"
	"testing"
)

func TestOtherCheckoutsOfATaskAreJudgedAsItsWorkspace(t *testing.T) {
	p := Policy{
		Mode: SandboxedMode, Private: []string{"/reeve"}, Workspace: "/reeve/t/app", Origin: "/src/app",
		Also: []Copy{{"/reeve/t/lib", "/src/lib"}},
	}
	for _, rule := range []string{"Read(./.env)", "Edit(/src/lib/vendor/**)"} {
		r, err := Parse(rule, Deny, Source{})
		if err != nil {
			t.Fatal(err)
		}
		p.Rules = append(p.Rules, r)
	}
	for path, want := range map[string]Decision{
		"/reeve/t/lib/main.go": Allow, "/reeve/t/app/vendor/x": Allow, "/reeve/t/lib/.git/hooks/x": Ask, "/src/lib/main.go": Ask,
		"/reeve/t/lib/.env": Deny, "/src/lib/.env": Deny, "/reeve/t/lib/vendor/x": Deny, "/reeve/t/other": Deny,
	} {
		if v := p.Decide(Action{Kind: Edit, Path: path}); v.Decision != want {
			t.Errorf("%s: got %+v, want %s", path, v, want)
		}
	}
	if hide := p.Paths().Hide; !slices.Contains(hide, "/reeve/t/lib/.env") {
		t.Errorf("the sandbox hides only %q", hide)
	}
}
