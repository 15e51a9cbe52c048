package rules

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// workspace holds a.go, sub/, links to a file and a folder outside, a file named
// like an option, and a folder that looks like a bare repository.
func workspace(t testing.TB) string {
	t.Helper()
	top, err := filepath.EvalSymlinks(t.TempDir())
	ws := filepath.Join(top, "ws")
	for _, file := range []string{"secret", "ws/a.go", "ws/sub/b.go", "ws/bare/HEAD", "ws/odd/-oa.go"} {
		file = filepath.Join(top, file)
		err = errors.Join(err, os.MkdirAll(filepath.Dir(file), 0o700), os.WriteFile(file, nil, 0o600))
	}
	if err = errors.Join(err, os.Symlink("../secret", ws+"/link.txt"), os.Symlink(top, ws+"/out")); err != nil {
		t.Fatal(err)
	}
	return ws
}

func TestEachModeDecidesAsTheManualSays(t *testing.T) {
	ws := workspace(t)
	for action, want := range map[Action]string{
		{Kind: Internal}:                             "allow allow allow allow",
		{Kind: Read, Path: ws + "/a.go"}:             "allow allow allow allow",
		{Kind: Read, Path: ws + "-other/a.go"}:       "ask ask ask allow",
		{Kind: Edit, Path: ws + "/a.go"}:             "deny ask allow allow",
		{Kind: Edit, Path: "/etc/passwd"}:            "deny ask ask allow",
		{Kind: Edit, Path: ws + "/.GIT/hooks/x"}:     "deny ask ask allow",
		{Kind: Edit, Path: ws + "/.reeve/c.yaml"}:    "deny ask ask allow",
		{Kind: Bash, Path: ws, Command: "ls"}:        "allow allow allow allow",
		{Kind: Bash, Path: "/", Command: "ls"}:       "deny ask ask allow",
		{Kind: Bash, Path: ws, Command: "make test"}: "deny ask ask allow",
		{Kind: Input, Command: "y\n"}:                "deny ask ask allow",
		{Kind: "teleport"}:                           "deny deny deny deny",
	} {
		var got []string
		for _, mode := range []Mode{PlanMode, AskMode, EditsMode, FullMode} {
			got = append(got, string(Policy{Mode: mode, Workspace: ws}.Decide(action).Decision))
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%+v: got %v, want %s", action, got, want)
		}
	}
	if got := (Policy{Workspace: ws}).Decide(Action{Kind: Internal}); got.Decision != Deny {
		t.Errorf("no mode: %v", got)
	}
}

func TestCommandsThatOnlyReadNeedNoAsk(t *testing.T) {
	ws := workspace(t)
	for _, command := range []string{
		`ls -la`, `cat a.go | head -5`, `cd sub && cat b.go`, `wc -l *.go`, `grep -rn "a\|b; rm" . 2>/dev/null`,
		`git status --short; git log --oneline HEAD~3..HEAD 2>&1`, `sed -n '1,20p' a.go`, `find . -name '*.go'`,
		`(pwd || true) && echo "done /"`, `sort < a.go | uniq -c`, `cat ` + ws + `/a.go`, `cat missing`,
	} {
		if !(Policy{Mode: AskMode, Workspace: ws}).onlyReads(command, ws) {
			t.Errorf("asks about %s", command)
		}
	}
}

func TestNoOtherCommandPassesAsARead(t *testing.T) {
	ws := workspace(t)
	for _, command := range []string{
		`rm a.go`, `ls; rm a.go`, `ls && rm a.go`, `ls | sh`, "ls\nrm a.go", `ls $(rm a.go)`, "ls `rm a.go`", `ls "$(rm a.go)"`,
		`cat <(rm a.go)`, `echo x > a.go`, `echo x >> a.go`, `echo x >& a.go`, `ls &`, `PATH=. ls`, `./ls`, `ls() { rm a.go; }`,
		`cat ../secret`, `cat /etc/passwd`, `cat ~/x`, `cat $HOME/x`, `cat link.txt`, `cat *.txt`, `cat out/secret`, `cat .*/secret`,
		`cat < ../secret`, `cat {..,x}/secret`, `cat \../secret`, `cat $'\x2e./secret'`, `cat out/ws/../secret`, `cat < /dev/tcp/localhost/1`,
		`cd .. && cat secret`, `cd out; cat secret`, `cd; ls`, `cd -`, `cd sub || cat ../secret`, `grep -R x .`, `grep --file=../secret a.go`,
		`find . -delete`, `find . -exec rm {} +`, `find -L .`, `sort -ro a.go a.go`, `sort --out=a.go`, `cd odd && sort *`, `uniq a.go b.go`,
		`sed -i s/a/b/ a.go`, `sed -n 1p -i a.go`, `sed -n '1w x' a.go`, `rg --pre sh x`, `git commit`, `git -c core.pager=sh log`,
		`git diff --output=a.go`, `git branch -D main`, `cd bare && git status`, `ls "unclosed`, "ls #\rx\\\r\nrm a.go",
	} {
		if (Policy{Mode: AskMode, Workspace: ws}).onlyReads(command, ws) {
			t.Errorf("allows %s", command)
		}
	}
}

func FuzzAWriteAfterAnyCommandIsNeverARead(f *testing.F) {
	ws := workspace(f)
	f.Add(`cat "a.go" | sort && cd sub`)
	f.Fuzz(func(t *testing.T, command string) {
		p := Policy{Mode: AskMode, Workspace: ws}
		if p.onlyReads(command, ws) && p.onlyReads(command+"\n\nrm a.go", ws) {
			t.Errorf("%q hides the command after it", command)
		}
	})
}
