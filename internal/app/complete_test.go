package app_test

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"reeve/internal/op"
	"reeve/internal/platform/model/modeltest"
)

// offers returns what Tab offers at the end of a line, and then cobra's directive.
func (w *world) offers(line string) (offers []string, directive string) {
	w.Helper()
	out, err := w.command(append([]string{"__complete"}, strings.Split(line, " ")...)...).Output()
	w.must(err)
	lines := strings.Split(strings.TrimSuffix(string(out), "\n"), "\n")
	return lines[:len(lines)-1], lines[len(lines)-1]
}

func (w *world) offersExactly(line string, want ...string) {
	w.Helper()
	if got, _ := w.offers(line); !slices.Equal(got, want) {
		w.Errorf("%q is completed by %q, want %q", line, got, want)
	}
}

func TestTabOffersFixedWords(t *testing.T) {
	w := newWorld(t, modeltest.Steps())
	for line, want := range map[string]string{
		"run --mode ":                       "plan ask edits sandboxed auto full",
		"session edit x --mode=a":           "ask auto",
		"run --on-ask ":                     "deny wait stop",
		"run --thinking m":                  "minimal medium max",
		"task land t1 --strategy ":          "merge squash rebase",
		"task list --priority ":             "urgent high normal low",
		"task list --state la":              "landed",
		"outbox list --state ":              "pending sent failed unknown dropped",
		"message send x --delivery ":        "follow_up steer interrupt",
		"session export x --format ":        "markdown jsonl",
		"serve --log-level ":                "debug info warn error",
		"ask answer x ":                     "allow deny",
		"policy add ":                       "allow ask deny",
		"review finding t1 f x --severity ": "blocker major minor nit",
	} {
		w.offersExactly(line, strings.Fields(want)...)
	}
	for line, want := range map[string]string{"run --attach ": ":0", "backup ": ":0", "task list -C ": ":16", "task add ": ":36"} {
		if _, got := w.offers(line); got != want {
			t.Errorf("%q has the directive %s, want %s", line, got, want)
		}
	}
	if got := w.shell("reeve completion tcsh"); got.code != 2 || got.stdout != "" {
		t.Errorf("an unknown shell gives %+v", got)
	}
}

func TestTabOffersWhatTheHomeOrServerHoldsTheLatestFirst(t *testing.T) {
	w := newWorld(t, modeltest.Steps(bash("touch new")))
	w.commit()
	first := w.run(4, "First", "--mode", "ask", "--on-ask", "stop")
	query[any](w, "session", "rename", first.Session, "Red \x1b[31m\tand  wide")
	second := w.run(4, "Second", "--mode", "ask", "--on-ask", "stop")
	var backlog strings.Builder
	for i := range op.MaxPage + 5 {
		fmt.Fprintf(&backlog, "- [ ] Task %d\n", i+1)
	}
	w.write(w.home+"/backlog.md", backlog.String())
	w.sh(`reeve task import "$REEVE_HOME/backlog.md" --no-start && reeve agent create terse --description "Says little"`)
	check := func(w *world) {
		for _, line := range []string{"session show ", "message send ", "run --session ", "--resume ", "hunk accept "} {
			w.offersExactly(line, second.Session+"\tSecond", first.Session+"\tRed and wide")
		}
		w.offersExactly("ask answer ", second.Asks[0].ID+"\ttouch new", first.Asks[0].ID+"\ttouch new")
		// t2 is on the second page.
		tasks, _ := w.offers("task add Next --after t2")
		if len(tasks) != 17 || tasks[0] != "t205\tTask 205" || tasks[16] != "t2\tTask 2" {
			t.Errorf("the tasks that begin with t2 are %q", tasks)
		}
		if tasks, _ = w.offers("review list "); len(tasks) != 100 {
			t.Errorf("%d tasks are offered, want 100", len(tasks))
		}
		w.offersExactly("run --agent ter", "terse\tSays little")
		w.offersExactly("agent show ter", "terse\tSays little")
		w.offersExactly("agent create ter")
		w.offersExactly("run --model compat/", "compat/fake")
	}
	check(w)
	check(w.serve().remote())
}

func TestTabMakesNoHomeAndKeepsQuietAboutFailures(t *testing.T) {
	w := newWorld(t, modeltest.Steps())
	w.must(os.RemoveAll(w.home))
	for _, setting := range []string{"", "REEVE_SERVER=nonsense", "REEVE_DATABASE_URL=x"} {
		got := w.shell(setting + ` reeve __complete session show ""`)
		if got.code != 0 || got.stdout != ":36\n" || strings.Count(got.stderr, "\n") != 1 { // The line is cobra's, and no shell shows it.
			t.Errorf("with %q: %+v", setting, got)
		}
	}
	if _, err := os.Stat(w.home); !os.IsNotExist(err) {
		t.Errorf("the home was made: %v", err)
	}
}

func TestTheManualHasEveryCommandAndFlag(t *testing.T) {
	w := newWorld(t, modeltest.Steps())
	page := w.sh("reeve man")
	w.contains("the page", page, `.SH "ENVIRONMENT"`, `.SH "EXIT STATUS"`, `.B "\(ti/.config/reeve/config.yaml"`, `.B ".reeve/config.yaml"`, `task\(aqs`)
	entries := strings.Split(strings.ReplaceAll(page, `\-`, "-"), `.SS "reeve `)
	for _, o := range op.All() {
		name := o.Describe().Name
		// A command comes before those that it holds.
		i := slices.IndexFunc(entries, func(e string) bool { return strings.HasPrefix(e, name+" ") || strings.HasPrefix(e, name+`"`) })
		if i < 0 {
			t.Fatalf("%s has no entry", name)
		}
		in, _ := o.Types()
		for _, f := range op.Fields(in) {
			if f.Tag.Get("arg") == "" && f.Tag.Get("cli") == "" && f.Type.String() != "io.Reader" {
				w.contains("the entry of "+name, entries[i], "--"+f.Flag())
			}
		}
	}
}
