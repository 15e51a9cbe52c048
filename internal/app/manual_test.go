package app_test

import (
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"

	"reeve/docs/doctest"
	"reeve/internal/platform/model/modeltest"
)

// An excuse names the commands of a page that begin with some words, and says why no test types them.
type excuse struct{ page, begins, why string }

var notRun = []excuse{
	{"README.md", "go test ./...", "it is these tests"},
	{"README.md", "go install .", "it builds the program again"},
	{"docs/deploy.md", "docker ", "it needs Docker and a registry"},
	{"docs/deploy.md", "CGO_ENABLED=0 go build", "it installs on the machine, as root"},
	{"docs/deploy.md", "sudo ", "it needs root and systemd"},
	{"docs/deploy.md", "kubectl ", "it needs a cluster"},
	{"docs/proof.md", "go test -tags history", "it is a measurement, on the history of other projects"},
}

func (e excuse) covers(page string, c doctest.Command) bool {
	return page == e.page && strings.HasPrefix(c.Text, e.begins)
}

// A lesson types all the commands of one page, and checks what they do.
type lesson struct {
	page string
	read func(*reader)
	// model is versatile, unless it is set.
	model answer
}

func TestTheManualsCommandsWork(t *testing.T) {
	t.Parallel()
	for _, lesson := range lessons() {
		t.Run(lesson.page, func(t *testing.T) {
			w := confinedWorld(t, either(lesson.model == nil, versatile, lesson.model))
			lesson.read(goProject(w).reads("docs/" + lesson.page + ".md"))
		})
	}
}

func TestTheManualHasNoCommandThatNoTestTypes(t *testing.T) {
	pages, err := doctest.Read("../..")
	if err != nil {
		t.Fatal(err)
	}
	// That page's test is with the recipes.
	read, idle := map[string]bool{"docs/getting-started.md": true}, slices.Clone(notRun)
	for _, lesson := range lessons() {
		read["docs/"+lesson.page+".md"] = true
	}
	var blocks, commands int
	for _, page := range pages {
		ours := strings.HasPrefix(page.Path, "docs/") && path.Dir(page.Path) != "docs/reference"
		for _, code := range page.Code {
			if ours && code.Unlabelled() {
				t.Errorf("%s:%d: mark this block as sh, or as console if it shows output", page.Path, code.Line)
			}
			all, _ := code.Commands() // toType reports the error.
			for _, c := range all {
				idle = slices.DeleteFunc(idle, func(e excuse) bool { return e.covers(page.Path, c) })
			}
		}
		if !ours {
			continue
		}
		for _, block := range toType(t, page) {
			if blocks, commands = blocks+1, commands+len(block); !read[page.Path] {
				t.Errorf("%s:%d: no test runs this block: add its page to lessons, or the reason to notRun", page.Path, block[0].Line)
			}
		}
	}
	for _, e := range idle {
		t.Errorf("%s has no %q, which is excused as %s", e.page, e.begins, e.why)
	}
	t.Logf("%d commands are typed, in %d blocks", commands, blocks)
}

// goProject is the project of the manual's examples. To compile in each new sandbox would take minutes,
// so its go is a script, whose tests pass once there is some work.
func goProject(w *world) *world {
	settings := w.read(w.home + "/config.yaml")
	w.write("parse.go", strings.Repeat("// A line of the parser.\n", 50))
	projectFor(w).write(w.home+"/config.yaml", settings)
	w.program("../bin/go", `[ "$1" != test ] || ls *.work`)
	return w
}

// versatile plays whichever part it is given.
func versatile(r modeltest.Request) modeltest.Reply {
	return troupe{
		worker: diligent, judge: acceptsAll,
		planner: modeltest.Steps(say(`{"intake": "plan", "checks": ["go test ./..."], "tasks": [
			{"key": "move", "title": "Move the router of billing", "checks": ["go test ./..."], "covers": ["go test ./..."]}]}`)),
		umpire: func(r modeltest.Request) modeltest.Reply {
			var ways []string
			for _, found := range regexp.MustCompile(`The diff of (t\d+)`).FindAllStringSubmatch(r.LastText(), -1) {
				ways = append(ways, found[1])
			}
			return say(asJSON(object{"ranking": ways, "reason": "They are alike."}))
		},
	}.answer(r)
}
