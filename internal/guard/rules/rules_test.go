package rules

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"reeve/internal/platform/fspath"
)

// reach stands for a sandbox that hides ~/.ssh and ~/.config/gh/, and can write
// the workspace but for its .envrc.
type reach struct{ home, workspace string }

func (r reach) CanRead(path string) bool {
	return !fspath.Within(path, r.home+"/.ssh") && !fspath.Within(path, r.home+"/.config/gh") && !fspath.Within(path, r.home+"/.reeve")
}

func (r reach) CanWrite(path string) bool {
	return fspath.Within(path, r.workspace) && path != r.workspace+"/.envrc"
}

// world returns a policy in ask mode, with no rules and no sandbox. Its
// workspace is ~/ws, and has links that lead in and out, a file named like an
// option, and a folder that looks like a bare repository.
func world(t testing.TB) Policy {
	t.Helper()
	home, err := filepath.EvalSymlinks(t.TempDir())
	for file := range strings.FieldsSeq(`secret notes/a.md .ssh/id .config/gh/hosts.yml .reeve/vault ws/a.go ws/.env ws/sub/b.go ws/sub/.env
		ws/bare/HEAD ws/odd/-oa.go ws/vault/key ws/gen/x.go`) {
		file = filepath.Join(home, file)
		err = errors.Join(err, os.MkdirAll(filepath.Dir(file), 0o700), os.WriteFile(file, nil, 0o600))
	}
	ws := home + "/ws"
	for link, target := range map[string]string{"link.txt": "../secret", "out": home, "alias": ".env", "safe": "vault", "dangling": "../new"} {
		err = errors.Join(err, os.Symlink(target, ws+"/"+link))
	}
	if err != nil {
		t.Fatal(err)
	}
	return Policy{Mode: AskMode, Workspace: ws, Home: home, Private: []string{home + "/.reeve"}, Reach: reach{home, ws}}
}

type failer interface{ Fatalf(string, ...any) }

// with adds rules such as "deny Read(.env)". "grant" is a remembered allow.
func with(t failer, p Policy, rules ...string) Policy {
	p.Rules = p.Rules[:len(p.Rules):len(p.Rules)]
	for _, line := range rules {
		decision, text, _ := strings.Cut(line, " ")
		source := Source{Layer: "user"}
		if decision == "grant" {
			decision, source.Layer = "allow", "session"
		}
		rule, err := Parse(text, Decision(decision), source)
		if err != nil {
			t.Fatalf("%v", err)
		}
		p.Rules = append(p.Rules, rule)
	}
	return p
}

func granted(t failer, p Policy, grants []string) Policy {
	for _, grant := range grants {
		p = with(t, p, "grant "+grant)
	}
	return p
}

// outcome is the decision, or "person" for an ask that no model may answer.
func outcome(v Verdict) string {
	if v.PersonOnly {
		return "person"
	}
	return string(v.Decision)
}

func modes() []Mode {
	return []Mode{PlanMode, AskMode, EditsMode, SandboxedMode, AutoMode, FullMode}
}

func (p Policy) bash(command string) Verdict {
	return p.Decide(Action{Kind: Bash, Path: p.Workspace, Command: command})
}

func TestEachModeDecidesAsTheManualSays(t *testing.T) {
	p := with(t, world(t), "deny Bash(git push:*)", "ask Bash(npm publish:*)", "allow Bash(make:*)", "deny Net(bad.example)")
	ws, home := p.Workspace, p.Home
	for _, c := range []struct {
		Action
		confined, unconfined string // plan, ask, edits, sandboxed, auto, full
	}{
		{Action{Kind: Internal}, "allow allow allow allow allow allow", ""},
		{Action{Kind: "teleport"}, "deny deny deny deny deny deny", ""},
		{Action{Kind: Read, Path: "a.go"}, "deny deny deny deny deny deny", ""},
		{Action{Kind: Read, Path: ws + "/a.go"}, "allow allow allow allow allow allow", ""},
		{Action{Kind: Read, Path: ws + "-other/a"}, "allow allow allow allow allow allow", "ask ask ask ask ask allow"},
		{Action{Kind: Read, Path: home + "/.ssh/id"}, "person person person person person allow", ""},
		{Action{Kind: Read, Path: home + "/.reeve/vault"}, "deny deny deny deny deny allow", ""},
		{Action{Kind: Edit, Path: ws + "/a.go"}, "deny ask allow allow allow allow", ""},
		{Action{Kind: Edit, Path: home + "/secret"}, "deny ask ask ask ask allow", ""},
		{Action{Kind: Edit, Path: ws + "/dangling"}, "deny ask ask ask ask allow", ""},
		{Action{Kind: Edit, Path: ws + "/.GIT/hooks/x"}, "deny person person person person allow", ""},
		{Action{Kind: Edit, Path: ws + "/.reeve/c.yaml"}, "deny person person person person allow", ""},
		{Action{Kind: Edit, Path: ws + "/.envrc"}, "deny person person person person allow", ""},
		{Action{Kind: Edit, Path: ws + "/a.go", Widen: true}, "deny allow allow allow allow allow", ""},
		{Action{Kind: Edit, Path: home + "/notes", Widen: true}, "deny person person person person allow", ""},
		{Action{Kind: Edit, Path: home, Widen: true}, "deny deny deny deny deny allow", ""},
		{Action{Kind: Read, Path: "/", Widen: true}, "deny deny deny deny deny allow", ""},
		{Action{Kind: Bash, Command: "ls"}, "allow allow allow allow allow allow", ""},
		{Action{Kind: Bash, Command: "ls", Path: "/"}, "allow allow allow allow allow allow", "deny ask ask ask ask allow"},
		{Action{Kind: Bash, Command: "make test"}, "allow allow allow allow allow allow", "deny allow allow allow allow allow"},
		{Action{Kind: Bash, Command: "go test"}, "allow ask ask allow allow allow", "deny ask ask ask ask allow"},
		{Action{Kind: Bash, Command: "echo > a.go"}, "deny ask ask allow allow allow", "deny ask ask ask ask allow"},
		{Action{Kind: Bash, Command: "$CMD"}, "allow ask ask allow allow person", "deny person person person person person"},
		{Action{Kind: Bash, Command: "git push"}, "deny deny deny deny deny deny", ""},
		{Action{Kind: Bash, Command: "npm publish"}, "person person person person person person", "deny person person person person person"},
		{Action{Kind: Bash, Command: "cat ~/.reeve/vault"}, "deny deny deny deny deny allow", ""},
		{Action{Kind: Bash, Command: "make", Outside: true}, "deny person person person person allow", ""},
		{Action{Kind: Bash, Command: "$CMD", Outside: true}, "deny person person person person person", ""},
		{Action{Kind: Bash, Command: "cat ~/.ssh/id", Outside: true}, "deny person person person person allow", ""},
		{Action{Kind: Bash, Command: "git push", Outside: true}, "deny deny deny deny deny deny", ""},
		{Action{Kind: Input, Command: "y\n"}, "allow ask ask allow allow allow", "ask ask ask ask ask allow"},
		{Action{Kind: Input, Command: "git push\r"}, "deny deny deny deny deny deny", ""},
		{Action{Kind: Net, Host: "example.com", Port: 443}, "ask ask ask ask ask allow", ""},
		{Action{Kind: Net, Host: "bad.example", Widen: true}, "deny deny deny deny deny deny", ""},
		{Action{Kind: Mcp, Command: "db.query"}, "ask ask ask ask ask allow", ""},
	} {
		for _, p.Confined = range []bool{true, false} {
			var got []string
			for _, p.Mode = range modes() {
				v := p.Decide(c.Action)
				if got = append(got, outcome(v)); v.Reason == "" || c.Outside && v.Grants != nil {
					t.Errorf("%+v in %s: %+v", c.Action, p.Mode, v)
				}
			}
			want := c.confined
			if !p.Confined && c.unconfined != "" {
				want = c.unconfined
			}
			if strings.Join(got, " ") != want {
				t.Errorf("%+v, confined %v: got %v, want %s", c.Action, p.Confined, got, want)
			}
		}
	}
	if v := (Policy{}).Decide(Action{Kind: Internal}); v.Decision != Deny {
		t.Errorf("no mode: %v", v)
	}
}

func TestAnAskSaysThatThereIsNoSandbox(t *testing.T) {
	p := world(t)
	p.Mode = SandboxedMode
	if v := p.bash("make"); !strings.HasPrefix(v.Reason, "there is no sandbox") {
		t.Error(v.Reason)
	}
}

func TestTheStrictestRuleDecidesAndIsNamed(t *testing.T) {
	p := with(t, world(t), "allow Bash", "ask Bash(git:*)", "deny Bash(git push:*)")
	for command, want := range map[string]string{"make": "Bash", "make; git log": "Bash(git:*)", "git log; git push": "Bash(git push:*)"} {
		if v := p.bash(command); v.Rule == nil || v.Rule.Text != want || !strings.Contains(v.Reason, want) || v.Grants != nil {
			t.Errorf("%s: %+v", command, v)
		}
	}
}

func TestRulesMatchPathsHostsAndTools(t *testing.T) {
	base := world(t)
	for _, c := range []struct{ rule, tool, argument, want string }{
		{"deny Read(.env)", "read", "sub/.env", "deny"},
		{"deny Read(.env)", "read", "alias", "deny"},
		{"deny Read(.env)", "write", ".env", "deny"},
		{"deny Read(.env)", "read", ".env.example", "allow"},
		{"deny Read(./.env)", "read", "sub/.env", "allow"},
		{"deny Read(sub/b.go)", "grep", "sub/../sub/b.go", "deny"},
		{"deny Read(vault/)", "read", "sub/vault/a/b", "deny"},
		{"deny Read(safe)", "read", "vault/key", "deny"},
		{"deny Read(./safe/**)", "read", "vault/key", "deny"},
		{"deny Read(*.txt)", "read", "~/secret", "deny"},
		{"deny Read(*.{pem,key})", "read", "a/b/c.key", "deny"},
		{"deny Read(~/secret)", "read", "link.txt", "deny"},
		{"deny Read(//etc/**)", "read", "/etc/passwd", "deny"},
		{"deny Read(../notes)", "read", "~/notes/a.md", "deny"},
		{"deny Edit(gen)", "read", "gen/x.go", "allow"},
		{"ask Edit(gen)", "edit", "gen/x.go", "person"},
		{"allow Edit(*.go)", "edit", "sub/b.go", "allow"},
		{"allow Edit(./out/**)", "edit", "out/secret", "ask"},
		{"allow Edit(./sub/**)", "edit", "sub/../../secret", "ask"},
		{"allow Edit(~/notes)", "read", "~/notes/a.md", "allow"},
		{"allow Read(~/notes)", "edit", "~/notes/a.md", "ask"},
		{"allow Edit(.git/**)", "edit", ".git/config", "person"},
		{"allow Edit", "edit", "~/.ssh/id", "person"},
		{"allow Read", "read", "~/secret", "allow"},
		{"allow Read", "read", "~/.ssh/id", "person"},
		{"allow Read(~/**)", "read", "~/.ssh/id", "person"},
		{"allow Read(~/.config)", "read", "~/.config/gh/hosts.yml", "person"},
		{"allow Read(~/.ssh/**)", "read", "~/.ssh/id", "allow"},
		{"allow Read(~/.reeve)", "read", "~/.reeve/vault", "deny"},
		{"allow Net(Example.com)", "net", "https://example.com./a", "allow"},
		{"allow Net(example.com)", "net", "a.example.com", "ask"},
		{"allow Net(*.example.com)", "net", "a.b.example.com", "allow"},
		{"allow Net(*.example.com)", "net", "badexample.com", "ask"},
		{"allow Net(*.example.com)", "net", "example.com", "ask"},
		{"allow Net(example.com:443)", "net", "https://example.com", "allow"},
		{"allow Net(example.com:443)", "net", "example.com:22", "ask"},
		{"allow Net(example.com:443)", "net", "example.com", "ask"},
		{"deny Net(example.com:443)", "net", "example.com", "deny"},
		{"allow Net([::1]:80)", "net", "[0:0::1]:80", "allow"},
		{"deny Net(192.0.2.1)", "net", "::ffff:192.0.2.1", "deny"},
		{"allow Net(example.com)", "net", "localhost:5432", "person"},
		{"allow Mcp(db)", "mcp", "db.query", "allow"},
		{"allow Mcp(db.*)", "MCP", "db2.query", "ask"},
		{"deny Mcp(db.drop_*)", "mcp", "DB.drop_table", "deny"},
	} {
		a, err := ParseAction(c.tool, c.argument, base.Workspace, base.Home)
		if v := with(t, base, c.rule).Decide(a); err != nil || outcome(v) != c.want {
			t.Errorf("%v: %+v, %v", c, v, err)
		}
	}
}

func TestAWorkspaceInReevesHomeIsOpenAndItsNeighboursAreNot(t *testing.T) {
	home := world(t).Home
	p := Policy{Mode: EditsMode, Workspace: home + "/.reeve/tasks/1", Private: []string{home + "/.reeve"}}
	for path, want := range map[string]Decision{"/.reeve/tasks/1/a": Allow, "/.reeve/tasks/12/a": Deny} {
		if v := p.Decide(Action{Kind: Edit, Path: home + path}); v.Decision != want || p.Hider()(home+path) != (want == Deny) {
			t.Errorf("%s: %+v", path, v)
		}
	}
}

func TestPathsGiveTheSandboxItsBounds(t *testing.T) {
	p := with(t, world(t), "deny Read(.env)", "ask Read(./safe)", "deny Edit(gen/*.go)", "allow Read(~/notes/**)", "grant Edit(~/new)", "deny Bash",
		"allow Read", "allow Edit(~/**)", "allow Read(~/.ssh/*.pub)", "allow Edit(./out/notes)", "allow Read(~/.reeve/vault)", "allow Edit(~/a/.git)")
	got := p.Paths()
	lists := []string{strings.Join(got.Hide, " "), strings.Join(got.Protect, " "), strings.Join(got.Read, " "), strings.Join(got.Write, " ")}
	const want = "~/ws/**/.env ~/ws/safe ~/ws/vault; ~/ws/gen/*.go; ~/notes; ~/new"
	if got := strings.ReplaceAll(strings.Join(lists, "; "), p.Home, "~"); got != want {
		t.Errorf("got %s", got)
	}
	hides := p.Hider()
	for path, want := range map[string]bool{"/ws/sub/.env": true, "/ws/vault/key": true, "/.reeve/vault": true, "/ws/gen/x.go": false} {
		if hides(p.Home+path) != want {
			t.Errorf("%s: want hidden %v", path, want)
		}
	}
}
