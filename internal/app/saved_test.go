package app_test

import (
	"encoding/binary"
	"os"
	"regexp"
	"strings"
	"testing"
	"unicode/utf16"

	"reeve/internal/platform/model/modeltest"
)

func asUTF16(order binary.AppendByteOrder, s string) string {
	var data []byte
	for _, unit := range utf16.Encode([]rune("\ufeff" + s)) {
		data = order.AppendUint16(data, unit)
	}
	return string(data)
}

// savings are the ways in which people and their programs save one text.
func savings() map[string]func(string) string {
	crlf := strings.NewReplacer("\n", "\r\n").Replace
	keys := regexp.MustCompile(`(?m)^[ -]*[a-z_]+[:=]|^title,.*`)
	return map[string]func(string) string{
		"clean":          func(s string) string { return s },
		"a BOM and CRLF": func(s string) string { return "\ufeff" + crlf(s) },
		"UTF-16":         func(s string) string { return asUTF16(binary.LittleEndian, crlf(s)) },
		"UTF-16BE":       func(s string) string { return asUTF16(binary.BigEndian, s) },
		"Windows-1252":   strings.NewReplacer("é", "\xe9", "’", "\x92").Replace,
		"keys in capitals, and blank lines": func(s string) string {
			return "\n\n" + strings.ReplaceAll(keys.ReplaceAllStringFunc(s, strings.ToUpper), "\n", "\n\n")
		},
		"semicolons and a title row": func(s string) string {
			if strings.HasPrefix(s, "title,") {
				return "Our backlog;;\n;;\n" + strings.ReplaceAll(s, ",", ";")
			}
			return s
		},
	}
}

func TestAFileReadsTheSameHoweverItWasSaved(t *testing.T) {
	t.Parallel()
	const words, password = "Zoé’s", "hunter2hunter2"
	const check = "go vet " + words
	files := []struct {
		name, content string
		// command prints what was read. With none, the model is told of it.
		command string
		wants   []string
	}{
		{"../reeve/config.yaml", "permissions:\n  mode: full\nverify:\n  - echo " + words + "\n", "settings show", []string{"echo " + words, "full"}},
		{"../reeve/workflows/ship.yaml", "description: " + words + "\nsteps:\n  - name: Build\n    wip: 7\n", "workflow show ship", []string{"ship · " + words, "holds  7"}},
		{".reeve/automations/night.yaml", "description: " + words + "\non:\n  cron: 0 3 * * mon\ndo:\n  task:\n    title: Update\n", "automation show night", []string{words, "0 3 * * mon"}},
		{"../reeve/agents/critic.md", "---\ndescription: " + words + "\ntools: [grep]\n---\nFind faults.\n", "agent show critic --json",
			[]string{`"description":"` + words + `"`, `"tools":["grep"]`, `"instructions":"Find faults."`}},
		{"../reeve/skills/release/SKILL.md", "---\ndescription: " + words + "\n---\nTag it.\n", "skill show release --json", []string{`"description":"` + words + `"`, `"body":"Tag it."`}},
		{"../reeve/commands/fix.md", "---\ndescription: " + words + "\n---\nFix $1.\n", "skill show fix --json", []string{`"description":"` + words + `"`, `"body":"Fix $1."`}},
		{"../reeve/memory/user/note.md", "---\nby: critic\n---\n" + words + "\n", "memory list --json", []string{`"text":"` + words + `"`, `"by":"critic"`}},
		{"../kit/pack.yaml", "name: kit\nversion: 1.2.0\ndescription: " + words + "\n", "pack install ../kit --yes", []string{"1.2.0", words}},
		{"b.md", "- [ ] Fix it\n  verify: " + check + "\n", "task import b.md --dry-run --json", []string{`"title":"Fix it"`, `"verify":["` + check + `"]`}},
		{"b.yaml", "- title: Fix it\n  verify: " + check + "\n", "task import b.yaml --dry-run --json", []string{`"title":"Fix it"`, `"verify":["` + check + `"]`}},
		{"b.json", "[\n{\"title\": \"Fix it\", \"verify\": \"" + check + "\"}\n]\n", "task import b.json --dry-run --json", []string{`"title":"Fix it"`, `"verify":["` + check + `"]`}},
		{"b.csv", "title,verify,priority\nFix it," + check + ",high\n", "task import b.csv --dry-run --json", []string{`"title":"Fix it"`, `"verify":["` + check + `"]`, `"high"`}},
		{"AGENTS.md", "Follow " + words + " rules.\n", "", []string{"Follow " + words + " rules."}},
		// A program that reads the file prints its values in UTF-8.
		{".env", "db_password=" + password + "\n", "", []string{"it is "}},
	}
	for name, save := range savings() {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, modeltest.Steps(bash("echo it is hunter2''hunter2"), say("Done.")))
			w.write("../kit/commands/a.md", "Do it.")
			w.write(".gitignore", ".env\n")
			for _, f := range files {
				w.write(f.name, save(f.content))
			}
			w.commit()
			w.run(0, "hi", "--worktree", "--copy", ".env", "--allow-empty", "--model", "compat/fake", "--base-url", w.url+"/v1")
			told := string(w.lastAsked().Body)
			if strings.Contains(told, password) {
				t.Error("the password of .env reached the model")
			}
			w.sh("reeve trust")
			for _, f := range files {
				if got := told; f.command == "" {
					w.contains(f.name, got, f.wants...)
				} else {
					w.contains(f.name, w.sh("reeve "+f.command), f.wants...)
				}
			}
		})
	}
}

func TestAFileThatIsPassedOverForItsNameSaysSo(t *testing.T) {
	w := newWorld(t, modeltest.Steps())
	for name, command := range map[string]string{
		".reeve/Config.YAML": "run hi", ".reeve/config.yaml.txt": "run hi", "kit/Pack.yaml": "pack install ./kit --yes", "kit/pack.yml": "pack install ./kit --yes",
		"../reeve/agents/a.md.txt": "run hi", "../reeve/workflows/w.yaml.txt": "task add a --workflow w",
	} {
		if w.write(name, "name: kit\n"); w.read(strings.ToLower(name)) != "" && name != strings.ToLower(name) {
			t.Skip("this file system takes no heed of letter case")
		}
		w.contains(name, w.sh("! reeve "+command), "is not read, because of its name", "Rename it")
		w.must(os.Remove(w.path(name)))
	}
}

func TestNotesBesideProfilesAndWorkflowsArePassedOver(t *testing.T) {
	w := newWorld(t, modeltest.Steps())
	for _, name := range []string{"profiles/notes.md", "profiles/ideas.md.txt", "workflows/notes.md", "workflows/ideas.md.txt"} {
		w.write("../reeve/"+name, "# To do\n")
	}
	if listed := w.sh("reeve workflow list && reeve agent list"); strings.Contains(listed, "notes") || strings.Contains(listed, "ideas") {
		t.Errorf("a note is listed:\n%s", listed)
	}
}
