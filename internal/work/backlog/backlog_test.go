package backlog_test

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"reeve/internal/platform/hint"
	"reeve/internal/work/backlog"
)

func terms() map[string]bool {
	return map[string]bool{"verify": true, "labels": true, "agent": false, "priority": false, "setup": false, "share": false}
}

func read(name, source string) (backlog.Backlog, error) {
	onBoard := func(name string) string { return map[string]string{"t7": "t7"}[name] }
	return backlog.Read(backlog.Source{Name: name, Content: strings.NewReader(source), Terms: terms(), OnBoard: onBoard})
}

// outline spells out the open entries, with "|" between them.
func outline(b backlog.Backlog) string {
	var all []string
	name := func(l backlog.Link) string {
		if l.Entry == nil {
			return l.Task
		}
		return l.Entry.Title
	}
	for _, e := range b.Entries {
		s := e.Title
		if e.Description != "" {
			s += fmt.Sprintf(" %q", e.Description)
		}
		if e.Parent != nil {
			s += " in " + name(*e.Parent)
		}
		for _, l := range e.After {
			s += " after " + name(l)
		}
		for _, t := range e.Terms {
			s += fmt.Sprintf(" %s=%s", t.Name, strings.Join(t.Values, "&"))
		}
		if e.Standing == backlog.Open {
			all = append(all, s)
		}
	}
	return strings.Join(all, "|")
}

type sample struct{ name, source, want string }

func samples() []sample {
	const md, yaml, json, csv = "b.md", "b.yaml", "b.json", "b.csv"
	return []sample{
		{md, "# H\nProse.\n- [ ] a\n* [ ] b\n+ [] c\n1. [ ] d\n2) [X] e\n- [-] f\n- [ ] ~~g~~\n- [ ]\n- plain\n- [x](link)", "a|b|c|d"},
		{md, "\ufeff- [ ] a\r\n\tone\r\n\r\n\t  two\r\n\t- [ ] b\r\n\t\t- [ ] c\r\n - [ ] d\r\n", `a "one\n\n  two"|b in a|c in b|d`},
		{md, "```\n- [ ] no\n```\n<!--\n- [ ] no\n-->\n- [ ] a <!-- x --> `<!--`\n  ~~~\n  verify: no\n  - [ ] no\n  ~~~", "a  `<!--` \"~~~\\nverify: no\\n- [ ] no\\n~~~\""},
		{md, "- [ ] a\n  - **Verify:** `x`, `y`\n  * **verify**: z\n  `verify: w`\n  Note: hi\n  Setup: prose\n  setup: make", `a "Note: hi\nSetup: prose" verify=x&y&z&w setup=make`},
		{md, "- [ ] a\nverify: x\n- [ ] b\n  verify:\n    - y\n    - `z`\n  verify:\n  ```sh\n  cd w\n  make\n  ```", "a verify=x|b verify=y&z&cd w\nmake"},
		{md, "1. [ ] a, or b\n   after: 2, t7\n2. [ ] c\n   after: none\n3. [ ] d\n   Depends on: A, or B", "a, or b after c after t7|c|d after a, or b"},
		{yaml, "tasks:\n- Title: a\n  dependsOn: [2]\n  tags: x\n  subtasks: [c]\n- {key: 2, summary: b, body: d, type: bug}\n- {title: e, status: Done}", `a after b labels=x|c in a|b "d"`},
		{json, `[{"number": 4, "title": "a", "labels": [{"name": "x"}], "comments": 3}, {"title": "b", "after": "#4", "state": "OPEN"}]`, "a labels=x|b after a"},
		{json, "{\"title\": \"a\"}\n\n{\"title\": \"b\", \"parent\": \"a\"}\n", "a|b in a"},
		{csv, "sep=;\nMy sheet;;\nIssue id;Summary;Issue key;Labels;Labels;Parent\n;;;\n10;a, too;K-1;x;y;\n11;b;K-2;;;10\n", "a, too labels=x&y|b in a, too"},
		{csv, "title\tverify\n'=a\t\"x\ny\"\nb\t[ -f z ]\n", "=a verify=x&y|b verify=[ -f z ]"},
	}
}

func TestFilesAreReadAsPeopleWriteThemWithOrWithoutAName(t *testing.T) {
	for _, s := range samples() {
		for _, name := range []string{s.name, ""} {
			if b, err := read(name, s.source); err != nil || outline(b) != s.want {
				t.Errorf("%q as %q:\n got %s (%v)\nwant %s", s.source, name, outline(b), err, s.want)
			}
		}
	}
}

func TestMistakesNameTheirLines(t *testing.T) {
	for _, s := range []sample{
		{"b.md", "- [ ] a\n```\n- [ ] b", "b.md:2: the code fence never ends"},
		{"b.md", "- [ ] a\n  verfy: x", `b.md:2: unknown field "verfy"`},
		{"b.md", "- [ ] a\n- [ ] a\n- [ ] b\n  after: a", "b.md:4: after: \"a\" names the tasks on both lines 1 and 2"},
		{"b.md", "- [ ] a\n  after: 7", `b.md:2: after: there is no task "7"`},
		{"b.md", "- [ ] a\n  agent: x\n  agent: y", "b.md:3: agent is also given on line 2"},
		{"b.md", "- [ ] a\n  after: b\n  - [ ] b\n    share: yes", "wait on each other: a → b → a"},
		{"b.md", "- [ ]\n", "b.md:1: there is no task"},
		{"b.md", "- [ ]\n  verify: x", "b.md:1: the task has no title"},
		{"b.md", strings.Repeat("- [ ] a\n", backlog.MaxTasks+1), "b.md:10001: a file takes at most"},
		{"b.yaml", "- title: a\n  verify: ! grep x", `b.yaml:2: YAML reads the "!"`},
		{"b.yaml", "verify: x\ntasks: [a]", `b.yaml:1: "verify" is outside any task`},
		{"b.yaml", "- {id: 1, title: a}\n- {id: 1, title: b}", `b.yaml:2: the id "1" is also`},
		{"b.yaml", "- {title: a, parent: b}\n- {title: b, parent: a}", "subtasks of each other"},
		{"b.yaml", "- &a [*a]", "b.yaml:1: "},
		{"b.json", "[\n{\"title\": \"a\"},\n{\"title\" \"b\"}]", "b.json:3: not valid JSON"},
		{"b.json", "[\n{\"title\": \"a\"}", "b.json:2: not valid JSON"},
		{"b.csv", "title,verify\n\"a\nb\",x\nc,y,z", "b.csv:4: the row has 3 cells"},
		{"b.csv", "a,b\n1,2", "b.csv:1: there is no header"},
	} {
		if _, err := read(s.name, s.source); !hint.IsInvalid(err) || !strings.Contains(err.Error(), s.want) {
			t.Errorf("%.80q: got %v, want %s", s.source, err, s.want)
		}
	}
}

func TestATaskWithNoIDKeepsOneAsTheFileIsEdited(t *testing.T) {
	ids := func(source string) (ids []string) {
		b, _ := read("", source)
		for _, e := range b.Entries {
			ids = append(ids, e.ExternalID)
		}
		return ids
	}
	before := ids("- [ ] a\n  - [ ] test\n- [ ] test\n- [ ] test")
	after := ids("- [ ] new\n- [ ] A\n  More words.\n  - [ ] test\n- [x] test\n- [ ] test")
	if !slices.Equal(before, after[1:]) || len(slices.Compact(slices.Sorted(slices.Values(after)))) != 5 {
		t.Errorf("before %v, after %v", before, after)
	}
}

func TestWhatIsWrittenIsReadAgain(t *testing.T) {
	pieces := []string{"a", " ", "  ", "\n", "\t", "- [ ] ", "verify: ", "```", "`", "<!--", "-->", "~~", "=", "'", `"`, ",", ";", "#", ": ", "[", "]", "null", "é", "! "}
	words := rapid.Custom(func(t *rapid.T) string {
		return strings.TrimSpace(strings.Join(rapid.SliceOfN(rapid.SampledFrom(pieces), 0, 8).Draw(t, ""), ""))
	})
	rapid.Check(t, func(t *rapid.T) {
		title := strings.Join(strings.Fields(words.Draw(t, "title")+" x"), " ")
		description, check := words.Draw(t, "description"), strings.TrimSpace(words.Draw(t, "check")+" x")
		for _, format := range []backlog.Format{backlog.Markdown, backlog.YAML, backlog.JSON, backlog.CSV} {
			var file bytes.Buffer
			w := backlog.NewWriter(&file, format, terms())
			task := map[string]any{"id": "t1", "title": title, "description": description, "verify": []string{check}}
			if w.Write(task) != nil || w.Write(map[string]any{"title": "last", "state": "landed"}) != nil || w.Close() != nil {
				t.Fatal("it can't be written")
			}
			b, err := read("b."+string(format), file.String())
			if err != nil || len(b.Entries) != 2 || b.Entries[1].Standing != backlog.Done {
				t.Fatalf("%v:\n%s", err, &file)
			}
			if e := b.Entries[0]; e.Title != title || e.Description != description || len(e.Terms) != 1 || !slices.Equal(e.Terms[0].Values, []string{check}) {
				t.Fatalf("got %+v from:\n%s", e, &file)
			}
		}
	})
}

func FuzzRead(f *testing.F) {
	for _, s := range samples() {
		f.Add(s.source)
	}
	f.Fuzz(func(t *testing.T, source string) {
		for _, name := range []string{"", "b.md", "b.yaml", "b.json", "b.csv"} {
			b, err := read(name, source)
			if err != nil && !hint.IsInvalid(err) || err == nil && (len(b.ParentsFirst()) != len(b.Entries) || len(b.AwaitedFirst()) != len(b.Entries)) {
				t.Fatalf("as %q: %v", name, err)
			}
		}
	})
}
