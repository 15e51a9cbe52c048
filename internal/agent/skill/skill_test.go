package skill

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"unicode/utf8"

	"reeve/internal/platform/config"
)

func libraryOf(t testing.TB, files map[string]string) (Library, string) {
	dir := t.TempDir()
	for name, content := range files {
		if err := config.WriteFile(filepath.Join(dir, name), []byte(content)); err != nil {
			t.Fatal(err)
		}
	}
	return Read(In(dir, config.User, ""), nil), dir
}

func TestFrontMatterIsReadAsPeopleWriteIt(t *testing.T) {
	const want = "Use when: it's a #1 bug"
	for _, source := range []string{
		"---\ndescription: Use when: it's a #1 bug\n---\nBody",
		"\ufeff\r\n---  \r\nname: x\r\n\r\nDescription:   Use when: it's a #1 bug  \r\n---\r\n\r\nBody\r\n",
		"---\n# a comment\ndescription: >-\n  Use when: it's\n  a #1 bug\nmetadata:\n  description: other\n---\nBody",
		"---\ndescription: 'Use when: it''s a #1 bug' # why\nhint: [a] [b]\n---\nBody",
		"---\ndescription: Use when:\n\tit's a #1 bug\n---\nBody",
	} {
		l, _ := libraryOf(t, map[string]string{"skills/X/skill.md": source})
		if e, _ := l.Find("/x"); e.Description != want || e.Body != "Body" {
			t.Errorf("%q gives %+v", source, e)
		}
	}
}

func TestOnlyCommandsAndPromptsAreWrittenOut(t *testing.T) {
	l, dir := libraryOf(t, map[string]string{
		"commands/all.md": "<$ARGUMENTS>", "commands/two.md": "$2 after $1", "commands/zero.md": "$0 then $1 and $ARGUMENTS[0]", "commands/usr.md": "Users",
		"commands/cost.md": `$1.50, $100, \$1, $HOME`, "commands/named.md": "---\narguments: [from, to]\n---\n$from>$to", "commands/git/log.md": "Log",
		"skills/quiet/SKILL.md": "---\nuser-invocable: No\n---\nx", "prompts/tone.md": "be brief, @tone $1", "prompts/prompts.md": "never",
	})
	for typed, want := range map[string]string{
		"/all a  $1 b":                        "<a  $1 b>",
		"/ALL\nnext line":                     "<next line>",
		`/two "a b" it's`:                     "it's after a b",
		"/two a":                              "$2 after a",
		"/two a b c":                          "b after a\n\nARGUMENTS: a b c",
		"/zero a b":                           "a then b and a",
		"/cost a":                             "$1.50, $100, $1, $HOME\n\nARGUMENTS: a",
		"/named a b":                          "a>b",
		"/git:log":                            "Log",
		"Go (@tone). @Tone.":                  "Go (be brief, @tone $1). be brief, @tone $1.",
		"/all @tone":                          "<be brief, @tone $1>",
		"/usr/bin is full":                    "",
		"/missing x":                          "",
		"/quiet":                              "",
		"see\n\n/all":                         "",
		"me@tone, @tone.go, @tone/x, @tone@x": "",
		"`a @tone` @prompts @ @@":             "",
		"```\n@tone\n```":                     "",
	} {
		if want == "" {
			want = typed
		}
		if got, err := l.Expand(typed, Setting{Dir: dir}); got != want || err != nil {
			t.Errorf("%q gives %q, %v", typed, got, err)
		}
	}
}

func TestWhatIsWrittenOutHasALimit(t *testing.T) {
	l, _ := libraryOf(t, map[string]string{"commands/echo.md": strings.Repeat("$ARGUMENTS", 20_000), "prompts/big.md": strings.Repeat("x", 200_000)})
	for _, typed := range []string{"/echo " + strings.Repeat("y", 100_000), strings.Repeat("@big ", 10_000)} {
		if _, err := l.Expand(typed, Setting{}); err == nil {
			t.Errorf("%.20s has no limit", typed)
		}
	}
}

func TestALinkInARepositoryOpensNothingOutsideIt(t *testing.T) {
	_, outside := libraryOf(t, map[string]string{"private/SKILL.md": "secret"})
	_, root := libraryOf(t, map[string]string{"skills/good/SKILL.md": "fine"})
	root, _ = filepath.EvalSymlinks(root)
	if err := os.Symlink(outside+"/private", root+"/skills/bad"); err != nil {
		t.Fatal(err)
	}
	l := Read(In(root, config.Repository, root), nil)
	if bad, _ := l.Find("/bad"); bad.Problem == "" || bad.Body != "" || len(l.Folders) != 1 || l.Folders[0] != root+"/skills" {
		t.Errorf("%+v", l)
	}
}

func FuzzExpand(f *testing.F) {
	f.Add("---\narguments: a b\ndescription: \"x\n---\n$a \\$1 $ARGUMENTS[1] ${CLAUDE_SKILL_DIR}$", "/x 'a b' @x `@x`")
	f.Fuzz(func(t *testing.T, source, typed string) {
		e := Entry{Name: "x", Kind: Command}
		_, _ = e.parse(source)
		prompt := e
		prompt.Kind = Prompt
		got, err := Library{Entries: []Entry{e, prompt}}.Expand(typed, Setting{Brief: true})
		if err == nil && (utf8.ValidString(typed) && !utf8.ValidString(got) || !strings.ContainsAny(typed, "/@") && got != typed) {
			t.Errorf("it gives %q", got)
		}
	})
}
