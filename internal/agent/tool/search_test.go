package tool

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"
)

func (b bench) git(args ...string) string {
	b.t.Helper()
	cmd := exec.Command("git", append([]string{"-c", "user.name=T", "-c", "user.email=t@example.com", "-c", "core.excludesFile=", "-c", "core.ignoreCase=false"}, args...)...)
	cmd.Dir = b.dir
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "GIT_CONFIG_NOSYSTEM=1"}
	out, err := cmd.Output()
	must(b.t, err)
	return string(out)
}

func TestGrepFindsTextInOrder(t *testing.T) {
	b := newBench(t, map[string]string{
		"a.go": "x\nHit one\r\n", "d/b.go": "\ufeffhit two", "d/c.txt": "hit \x1b[1m\xe9\n", ".hidden": "hit\n",
		"binary": "hit\n\x00\x00", "wide": "\xff\xfeh\x00i\x00t\x00", ".git/config": "hit",
	})
	outside := newBench(t, map[string]string{"f": "hit"})
	must(t, os.Symlink(outside.dir, b.path("out")))
	must(t, os.Symlink(outside.path("f"), b.path("link")))
	must(t, syscall.Mkfifo(b.path("pipe"), 0o666))
	b.exactly("grep", args{"pattern": "^hit"}, ".hidden:1:hit\nd/b.go:1:hit two\nd/c.txt:1:hit ␛[1mé\nwide:1:hit\n")
	b.exactly("grep", args{"pattern": "hit (one|two)$", "-i": true, "glob": "*.go"}, "a.go:2:Hit one\nd/b.go:1:hit two\n")
	for _, glob := range []string{"!*.txt", "d/*.go", "**/*.{go,rs}"} {
		b.exactly("grep", args{"pattern": "hit", "path": "d", "glob": glob}, "d/b.go:1:hit two\n")
	}
	b.exactly("grep", args{"pattern": "x", "path": "a.go"}, "a.go:1:x\n")
	b.ok("grep", args{"pattern": "absent"}, "No matches")
	b.fails("grep", args{"pattern": "x", "path": "absent"}, "does not exist")
	b.exactly("glob", args{"pattern": "**/f"}, "[No matches. What git ignores is skipped, unless path names it]")
}

func TestSearchesAreBounded(t *testing.T) {
	b := newBench(t, nil)
	var first string
	for i := range 600 {
		if b.put(fmt.Sprintf("%03d", i), "hit\n"); i < maxMatches {
			first += fmt.Sprintf("%03d:1:hit\n", i)
		}
	}
	b.exactly("grep", args{"pattern": "hit"}, first+"[Only the first 200 lines are shown. Narrow the pattern or the path]")
	b.ok("glob", args{"pattern": "*"}, "499\n[Only the first 500 files")
	ctx, cancel := context.WithCancelCause(t.Context())
	cancel(errSlowSearch)
	m, err := newMatcher("hit", nil)
	must(t, err)
	b.check(b.grep(ctx, m, b.dir, ""), true, "Unfinished: the search took too long")
}

func TestGrepCountsLinesAcrossBlocks(t *testing.T) {
	b := newBench(t, map[string]string{
		"many": strings.Repeat("filler\n", 400_000) + "needle\n",
		"long": strings.Repeat("x", blockSize-3) + "needle" + strings.Repeat("x", blockSize) + "needle\n",
	})
	r := b.ok("grep", args{"pattern": "needle"}, "long:1:…x", "xneedlex", "many:400001:needle\n")
	if r.Brief != "2 lines" {
		t.Errorf("found %s", r.Brief)
	}
}

func joined(least, most int, with string, from *rapid.Generator[string]) *rapid.Generator[string] {
	return rapid.Map(rapid.SliceOfN(from, least, most), func(s []string) string { return strings.Join(s, with) })
}

func oneOf(choices ...string) *rapid.Generator[string] { return rapid.SampledFrom(choices) }

func TestNeedlesNeverHideAMatch(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		m, err := newMatcher(joined(1, 5, "", oneOf("a", "S", "k", "é", "(?i)", "|", "(a|Sk)", "(k|)", "a*", "k+", "S?", ".", "[ak]", "[Ss]", "^", "a{0,2}")).Draw(t, "pattern"), nil)
		if err != nil {
			t.Fatal(err)
		}
		for _, line := range rapid.SliceOfN(joined(0, 6, "", oneOf("a", "A", "s", "S", "ſ", "k", "K", "\u212a", "é", "É", "\xff")), 30, 30).Draw(t, "lines") {
			if m.re.MatchString(line) && !m.mayMatch([]byte(line)) {
				t.Fatalf("%q is ruled out by %q", line, m.needles)
			}
		}
	})
}

func TestGlobMatchesPaths(t *testing.T) {
	b := newBench(t, map[string]string{"a.go": "", "src/b.go": "", "src/c.ts": "", "src/in/d.ts": ""})
	b.exactly("glob", args{"pattern": "*.go"}, "a.go\n")
	b.exactly("glob", args{"pattern": "**/*.go"}, "a.go\nsrc/b.go\n")
	b.exactly("glob", args{"pattern": "./src/*.{go,ts}"}, "src/b.go\nsrc/c.ts\n")
	b.exactly("glob", args{"pattern": "*/*.ts", "path": "src"}, "src/in/d.ts\n")
	b.exactly("glob", args{"pattern": b.path("src/in") + "/"}, "src/in/d.ts\n")
	b.exactly("glob", args{"pattern": "*.ts"}, "src/c.ts\nsrc/in/d.ts\n[Nothing matched at the top, so these match **/*.ts]")
	if got := b.prepare("glob", args{"pattern": "../*"}).Action.Path; got != filepath.Dir(b.dir) {
		t.Errorf("a pattern that leaves the project is judged as %s", got)
	}
}

func TestIgnoreRulesComeFromTheRepositoryAround(t *testing.T) {
	b := newBench(t, map[string]string{
		".gitignore": "*.log\nvendor/\n", "sub/a.log": "", "sub/a.tmp": "", "sub/kept": "", "vendor/v.log": "", "inner/i.log": "",
	})
	b.exactly("glob", args{"pattern": "sub/*"}, "sub/a.tmp\nsub/kept\n")
	b.git("init", "-q")
	b.git("commit", "-q", "--allow-empty", "-m", "First")
	b.git("worktree", "add", "-q", "tree")
	b.git("init", "-q", "inner")
	b.put(".git/info/exclude", "*.tmp\n")
	b.put("tree/b.tmp", "")
	b.put("tree/b.log", "")
	b.exactly("glob", args{"pattern": "**"}, ".gitignore\ninner/i.log\nsub/kept\ntree/b.log\n")
	b.exactly("glob", args{"pattern": "*", "path": "vendor"}, "vendor/v.log\n")
	bench{NewSet(Options{Box: b.box, Dir: b.path("sub")}), t}.exactly("glob", args{"pattern": "*"}, "kept\n")
}

func TestIgnoringAgreesWithGit(t *testing.T) {
	b := newBench(t, nil)
	b.git("init", "-q")
	for _, dir := range []string{"", "a/", "b/", "a/a/", "a/b/", "b/a/b/"} {
		for _, name := range []string{"ab", "a.b", "c", "c ", "#c", "!c", "*", "[", "]", "-", "1", "{a,b}"} {
			b.put(dir+name, "")
		}
	}
	piece := oneOf("a", "b", "c", "*", "?", ".b", "[ab]", "[!a]", "[^a-b]", "[]c]", "[a-]", "[/a]", "[[:digit:]]", "[[:alpha:]-]", "[", `\*`, `\#`, `\!`, `\ `, `\[`, "{a,b}")
	// Git takes "**" straight after a pattern's literal start for a whole
	// segment, against its own manual, so here it only ever is one.
	name := joined(1, 3, "", piece).Filter(func(s string) bool { return !strings.Contains(s, "**") })
	segment := rapid.OneOf(oneOf("a", "b", "*", "**"), name)
	line := rapid.Custom(func(t *rapid.T) string {
		return oneOf("", "", "!", "/", "!/", "#").Draw(t, "start") + joined(1, 3, "/", segment).Draw(t, "path") +
			oneOf("", "", "", "/", " ", "\r", `\`).Draw(t, "end")
	})
	rapid.Check(t, func(t *rapid.T) {
		for _, name := range []string{".git/info/exclude", ".gitignore", "a/.gitignore", "b/a/.gitignore"} {
			b.put(name, joined(0, 5, "\n", line).Draw(t, name)+"\n")
		}
		want := strings.FieldsFunc(b.git("ls-files", "-z", "--others", "--exclude-standard"), func(r rune) bool { return r == 0 })
		got := slices.DeleteFunc(strings.Split(b.ok("glob", args{"pattern": "**"}).Text, "\n"), func(s string) bool {
			return s == "" || strings.HasPrefix(s, "[No matches")
		})
		slices.Sort(got)
		slices.Sort(want)
		if diff := cmp.Diff(want, got); diff != "" {
			t.Fatalf("-git +ours:\n%s", diff)
		}
	})
}

func FuzzAnIgnoreFileCanNameAnyFile(f *testing.F) {
	f.Add("\ufeff*.o\r\n!/a/**/[[:alpha:]!-]?\\ \n[a/\n**\\/\n", "a [b]*.o ")
	f.Fuzz(func(t *testing.T, content, name string) {
		if name == "" || name == "." || name == ".." || strings.ContainsAny(name, "/\r\n\x00") {
			return
		}
		parseIgnore("/top", content).ignores("/top/a/"+name, true)
		escaped := ""
		for _, c := range []byte(name) {
			escaped += string([]byte{'\\', c})
		}
		// The last rule that matches decides.
		for rule, want := range map[string]bool{escaped: true, "!" + escaped: false, "/a/" + escaped: true, "!**/" + escaped: false} {
			if parseIgnore("/top", content+"\n"+rule).ignores("/top/a/"+name, false) != want {
				t.Errorf("%q does not decide for %q", rule, name)
			}
		}
	})
}
