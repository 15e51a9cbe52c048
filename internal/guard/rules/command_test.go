package rules

import (
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

type pinned struct {
	Policy
	line          int
	want, command string
}

func commandTable(t testing.TB) (table []pinned) {
	t.Helper()
	data, err := os.ReadFile("testdata/commands.txt")
	if err != nil {
		t.Fatal(err)
	}
	base := world(t)
	p := base
	for i, line := range strings.Split(string(data), "\n") {
		switch first, rest, _ := strings.Cut(line, " "); first {
		case "", "#":
		case "=":
			parts := strings.Split(rest, " ; ")
			mode, sandbox, _ := strings.Cut(parts[0], " ")
			p = with(t, base, parts[1:]...)
			p.Mode, p.Confined = Mode(mode), sandbox == "confined"
		default:
			table = append(table, pinned{p, i + 1, first, strings.ReplaceAll(strings.TrimSpace(rest), "⏎", "\n")})
		}
	}
	return table
}

func TestCommandsAreDecidedAsTheTableSays(t *testing.T) {
	table := commandTable(t)
	if len(table) < 200 {
		t.Fatalf("only %d commands", len(table))
	}
	for _, c := range table {
		if v := c.bash(c.command); outcome(v) != c.want {
			t.Errorf("commands.txt:%d: %s: want %s, got %s because %s", c.line, c.command, c.want, outcome(v), v.Reason)
		}
	}
}

func shellQuote(s string) string { return "'" + strings.ReplaceAll(s, "'", `'\''`) + "'" }

// disguised draws a command line that holds git push, however deep.
func disguised(t *rapid.T) string {
	pick := func(label string, choices ...string) string { return rapid.SampledFrom(choices).Draw(t, label) }
	line := pick("git", "git", `g"i"t`, `\git`, `$'\x67it'`, "/usr/bin/git", "git -C . -c a=b") + " " + pick("push", "push", "'push' origin", "{push,-u}")
	for range rapid.IntRange(0, 4).Draw(t, "layers") {
		for range rapid.IntRange(0, 2).Draw(t, "wrappers") {
			line = pick("wrapper", "env", "env -u X A=1", "command", "exec", "nice -n 1", "nohup", "/usr/bin/time -p", "timeout -k 1 5", "stdbuf -oL",
				"setsid", "sudo -u x", "doas", "xargs -n1", "flock x", "busybox", "ionice -c 3", "taskset 1", "watch -x") + " " + line
		}
		for range rapid.IntRange(0, 3).Draw(t, "joins") {
			line = strings.Replace(pick("join", "ls; %", "%; ls", "ls && %", "% || ls", "ls | %", "% | cat", "ls &\n%", "( % )", "{ %; } 2>&1", "echo $( % )",
				`x="$( % )"`, "cat <( % )", "if %; then ls; fi", "while ls; do %; done", "case a in a) %;; esac", "f() { %; }", "cd sub && %"), "%", line, 1)
		}
		line = pick("shell", "sh -c ", "bash -ec ", "eval ", "watch ", "flock x -c ", "su -c ", "env -S 'sh -c' ") + shellQuote(line)
	}
	switch pick("feed", "none", "string", "document", "echo", "trap", "find") {
	case "string":
		return "bash <<< " + shellQuote(line)
	case "document":
		return "bash <<'END'\n" + line + "\nEND"
	case "echo":
		return "echo " + shellQuote(line) + " | sh"
	case "trap":
		return "trap " + shellQuote(line) + " EXIT"
	case "find":
		return "find . -exec " + line + ` \;`
	}
	return line
}

func TestNoJoiningOrWrapperMakesADeniedCommandAllowed(t *testing.T) {
	base := world(t)
	rapid.Check(t, func(t *rapid.T) {
		p, command := with(t, base, "allow Bash", "deny Bash(git push:*)"), disguised(t)
		for _, p.Confined = range []bool{true, false} {
			for _, p.Mode = range modes() {
				if v := p.bash(command); v.Decision != Deny || v.Rule == nil {
					t.Fatalf("%s in %s: %+v", command, p.Mode, v)
				}
			}
		}
	})
}

func TestNoAllowedPrefixCarriesASecondCommand(t *testing.T) {
	base := world(t)
	rapid.Check(t, func(t *rapid.T) {
		p, command := base, disguised(t)
		for name := range strings.FieldsSeq("ls cat echo cd env sh bash eval find xargs sudo doas su watch flock timeout trap busybox") {
			p = with(t, p, "allow Bash("+name+":*)")
		}
		if v := p.bash(command); v.Decision == Allow {
			t.Fatalf("%s: %+v", command, v)
		}
	})
}

func TestPaddingIsNoWayPastADeny(t *testing.T) {
	p := with(t, world(t), "deny Bash(git push:*)")
	p.Mode, p.Confined = SandboxedMode, true
	for name, command := range map[string]string{
		"length":   strings.Repeat(" ", maxScript) + "git push",
		"words":    strings.Repeat("ls;", maxWords) + "git push",
		"wrappers": strings.Repeat("env ", 100) + "git push",
		"braces":   "{git,push}" + strings.Repeat("{,}", 40),
		"nesting":  strings.Repeat("$(", 20_000) + "git push" + strings.Repeat(")", 20_000),
		"xargs":    "echo a | " + strings.Repeat("xargs ", 100) + "git push",
		"pipes":    strings.Repeat("ls|", 9000) + "git push",
		"error":    "echo $((a) )\ngit push",
	} {
		if v := p.bash(command); v.Decision == Allow {
			t.Errorf("%s: %+v", name, v)
		}
	}
}

func TestWordsAreReadAsBashReadsThem(t *testing.T) {
	p := world(t)
	for _, words := range []string{
		`a\ b "c\"\d\$" 'e\' f""g '' \*`, `$'a\tb\x41\101\'\q'`, `{a,b}{1..3} {a} x{,y} "{a,b}" \{a,b} {a,{b,c}}d`,
		`*.go s?b/* [a-b]*.go [!a]*.txt */.env no*match "*".go`, `~ ~/a "~" $HOME/a "${HOME}" a~`, "a\\\nb \"c\\\nd\"",
	} {
		cmd := exec.CommandContext(t.Context(), "bash", "-c", `printf '%s\0' `+words)
		cmd.Dir, cmd.Env = p.Workspace, []string{"HOME=" + p.Home, "LC_ALL=C"}
		want, err := cmd.Output()
		if cmd.Err != nil {
			t.Skip("bash is not installed")
		}
		if got := values(p.readScript("x "+words, p.Workspace).calls[0].words[1:]); err != nil || strings.Join(got, gap)+gap != string(want) {
			t.Errorf("%s: got %q, want %q, %v", words, got, want, err)
		}
	}
}

func TestGrantsAreTheNarrowestUseful(t *testing.T) {
	p := world(t)
	for command, want := range map[string]string{
		"git commit -m x":             "Bash(git commit:*)",
		"npm run build -- --watch":    "Bash(npm run build:*)",
		"A=1 timeout 5 go test ./...": "Bash(go test:*)",
		"ls && make test > out.txt":   "Bash(make test:*) Edit(./out.txt)",
		"python3 x.py a":              "Bash(python3 x.py:*)",
		"python -m pytest -q":         "Bash(python -m pytest:*)",
		"python -c 'print(2*3)'":      "Bash(python -c 'print(2*3)')",
		"git config user.name x":      "Bash(git config user.name x)",
		"sudo apt update":             "Bash(sudo apt update)",
		"PATH=. go test":              "Bash(PATH=. go test)",
		"rm *.go":                     "Bash(rm '*.go')",
		"cat ~/secret":                "Read(" + p.Home + "/secret)",
		"python - <<< 'print(1)'":     "",
		"make; $CMD":                  "",
		"make; git reset --hard":      "",
		"echo > .git/config":          "",
		"ls /":                        "",
	} {
		if v := p.bash(command); v.Decision != Ask || strings.Join(v.Grants, " ") != want {
			t.Errorf("%s: %+v", command, v)
		}
	}
}

func TestGrantsAllowTheActionAndNotItsNeighbour(t *testing.T) {
	base := world(t)
	// A subscript with a command in it can't be known, so nothing is offered for it.
	names := rapid.StringMatching(`[ab*?()\[\]{},:'"\\ $;é-]{1,8}`).Filter(func(name string) bool { return !strings.Contains(name, "[$(") })
	rapid.Check(t, func(t *rapid.T) {
		name, other := names.Draw(t, "name"), names.Draw(t, "other")
		actions := func(name string) []Action {
			return []Action{
				{Kind: Edit, Path: base.Workspace + "/" + name},
				{Kind: Read, Path: base.Home + "/" + name},
				{Kind: Edit, Path: base.Home + "/" + name, Widen: true},
				{Kind: Bash, Command: "tool -x " + shellQuote(name)},
				{Kind: Bash, Command: "sudo tool -x " + shellQuote(name) + " > " + shellQuote(name)},
				{Kind: Net, Host: "h" + strings.Repeat("a", len(name)) + ".example", Port: 443},
			}
		}
		for i, a := range actions(name) {
			grants := base.Decide(a).Grants
			p := granted(t, base, grants)
			if p.Decide(a).Decision != Allow || slices.ContainsFunc(p.Rules, Rule.IsCatchAll) {
				t.Fatalf("%+v is not allowed by %q", a, grants)
			}
			if neighbour := actions(other)[i]; neighbour != a && p.Decide(neighbour).Decision == Allow {
				t.Fatalf("%q also allow %+v", grants, neighbour)
			}
		}
	})
}

func FuzzNoCommandHidesTheNext(f *testing.F) {
	for _, c := range commandTable(f) {
		f.Add(c.command)
	}
	f.Add("ls #\rx\\\r")
	p := world(f)
	f.Fuzz(func(t *testing.T, command string) {
		if p.bash(command).Decision == Allow && p.bash(command+"\n\nrm a.go").Decision == Allow {
			t.Errorf("%q hides the command after it", command)
		}
		if v := with(t, p, "allow Bash", "deny Bash(git push:*)").bash("git push\n" + command); v.Decision != Deny {
			t.Errorf("%q hides the command before it: %+v", command, v)
		}
	})
}

func BenchmarkDecide(b *testing.B) {
	p := with(b, world(b), "deny Bash(git push:*)", "deny Read(.env)", "deny Read(~/.aws)", "allow Bash(go test:*)")
	for b.Loop() {
		p.bash("cd sub && FOO=1 go test -run TestA ./... 2>&1 | tail -20")
	}
}
