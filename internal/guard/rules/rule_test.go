package rules

import (
	"strings"
	"testing"

	"reeve/internal/platform/hint"
)

func TestRulesHaveOneSpelling(t *testing.T) {
	for text, want := range map[string]string{
		" bash( git  push * ) ": "Bash(git push:*)", "BASH(*)": "Bash", "Write(a b)": "Edit(a b)", "grep(.env)": "Read(.env)",
		"net(EXAMPLE.com.:443)": "Net(example.com:443)", "Net([::1])": "Net(::1)", `Bash(echo 'a  b')`: `Bash(echo 'a  b')`,
	} {
		if r, err := Parse(text, Allow, Source{}); err != nil || r.Text != want {
			t.Errorf("%s: %q, %v", text, r.Text, err)
		}
	}
}

func TestBadRulesAreRefusedWithTheCause(t *testing.T) {
	for text, want := range map[string]string{
		"Bsah(ls)": `Did you mean "Bash"?`, "": "unknown tool", "Bash(ls": "closing parenthesis", "Bash()": "empty", `Bash(echo "a)`: "quote",
		"Read([a)": "bracket", "Read(!a)": "negated", "Net(https://a.example)": "not a host", "Net(a:99999)": "not a host", "Net(a*b)": "not a host",
		"Mcp(.x)": "server.tool", "Bash(a\nb)": "one line", "Read(" + strings.Repeat("a", maxRule) + ")": "longer",
		"Read(" + strings.Repeat("{a,b}", 20) + ")": "too many",
	} {
		if _, err := Parse(text, Deny, Source{}); !hint.IsInvalid(err) || !strings.Contains(err.Error()+hint.Of(err), want) {
			t.Errorf("%s: %v", text, err)
		}
	}
	for _, c := range [][2]string{{"bsh", "ls"}, {"bash", " "}, {"net", "a b"}, {"mcp", "db"}} {
		if _, err := ParseAction(c[0], c[1], "/", "/"); !hint.IsInvalid(err) {
			t.Errorf("%v: %v", c, err)
		}
	}
}

func TestCatchAllsAreKnownInEverySpelling(t *testing.T) {
	for want, texts := range map[bool][]string{
		true:  {"Bash", "Bash(*)", "Bash(*:*)", "Bash(** *)", "Bash(:*)", `Bash("*")`, "Read", "Read(/**)", "Edit(/)", "Edit(//**/*)", "Read(/a/../*)", "Net", "Net(*:443)", "Mcp(*)", "Mcp(*.*)"},
		false: {"Bash(git:*)", `Bash(\*)`, "Read(**)", "Read(/etc)", "Net(*.example.com)", "Mcp(db)"},
	} {
		for _, text := range texts {
			if r, err := Parse(text, Allow, Source{}); err != nil || r.IsCatchAll() != want {
				t.Errorf("%s: want %v; %v", text, want, err)
			}
		}
	}
}

func TestOnlyARuleWithNoWildcardNamesAHost(t *testing.T) {
	rules := with(t, Policy{}, "allow Net(db.example:5432)", "allow Net(*.example)", "allow Net([::1])").Rules
	if !rules[0].Names("DB.example") || rules[1].Names("db.example") || !rules[2].Names("0::1") {
		t.Error(rules)
	}
}

func FuzzARuleMeansWhatItsTextDoes(f *testing.F) {
	for _, seed := range []string{"Bash(git push *)", `bash(a\  'b*' "c" | d:*)`, "Read(~/{a,b}/**)", `Edit(a\ )`, "Net([::1]:80)", "Mcp(a.*)"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		r, err := Parse(text, Deny, Source{})
		if err != nil {
			return
		}
		if again, err := Parse(r.Text, Deny, Source{}); again != r {
			t.Errorf("%q is %#v, but its text is %#v, %v", text, r, again, err)
		}
	})
}
