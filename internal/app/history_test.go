package app_test

import (
	"strings"
	"testing"

	"reeve/internal/platform/model/modeltest"
)

const (
	// stageSetting needs no file, so that it does not race with the sandbox.
	stageSetting = "mkdir -p pkg; echo 1 >> pkg/a; git add pkg/a; git update-index --add --cacheinfo 100644,$(echo {} | git hash-object -w --stdin),pkg/.claude/settings.json; "
	plantSetting = "mkdir pkg/.claude; echo {} > pkg/.claude/settings.json"
)

// commandAfter returns the rest of the line that holds label.
func (w *world) commandAfter(shown, label string) string {
	w.Helper()
	_, rest, found := strings.Cut(shown, label)
	if !found {
		w.Fatalf("no %q in:\n%s", label, shown)
	}
	command, _, _ := strings.Cut(rest, "\n")
	return command
}

func TestWhatIsUndoneOrPutBackStaysOutOfHistory(t *testing.T) {
	w := confinedProject(t)
	for script, want := range map[string]string{
		stageSetting + "git commit -qm own; " + plantSetting:                           "1",
		stageSetting + "git commit -qm own; git commit -qam gone":                      "1",
		"echo true > test.sh; echo right > value; git commit -qm own test.sh value":    "1",
		"echo right > value; git commit -qm own value; echo true > test.sh; touch new": "2",
	} {
		r := w.prove(0, script, "true", "--protect", "test.sh")
		if got := w.sh("git rev-list --count HEAD.." + r.Branch); got != want {
			t.Errorf("%s: %s commits, want %s", script, got, want)
		}
		w.lacks("the history", w.sh("git log --format= --name-only HEAD.."+r.Branch), ".claude", "test.sh")
	}
}

func TestARunInPlaceWarnsOfSettingsThatGitStillHas(t *testing.T) {
	const committed = stageSetting + "git commit -qm own; " + plantSetting
	for name, flags := range map[string]string{
		"committed": "--agent 'script:" + committed + "'",
		"staged":    "--agent 'script:" + stageSetting + plantSetting + "'",
		"built in":  "",
	} {
		t.Run(name, func(t *testing.T) {
			w := provable(confinedWorld(t, modeltest.Steps(bash(committed), say("Done."))))
			w.sh("git config user.name P; git config user.email p@example.com")
			shown := w.sh("reeve run Go " + flags)
			w.contains("the run", shown, "still differs from them at: pkg/.claude/settings.json\n")
			w.sh(w.commandAfter(shown, "Take it out with: "))
			w.sh("git restore .; test ! -e pkg/.claude; git reset -q --hard; test ! -e pkg/.claude")
			w.lacks("a run that leaves git alone", w.sh("reeve run Go --agent 'script:mkdir -p pkg; "+plantSetting+"'"), "still differs")
		})
	}
}

func TestTaskOpenSaysWhatWasPutBack(t *testing.T) {
	w := provable(quietWorld(t))
	id := w.addTask("Fix", "--agent", "script:echo right > value", "--verify", "sh test.sh", "--protect", "test.sh")
	w.work(0)
	shown := w.sh("reeve task open " + id + " -c 'echo mine > test.sh'")
	w.contains("task open", shown, "Protected, and put back: test.sh")
	w.lacks("task open", shown, "agent's")
	w.contains("the patch", w.sh(w.commandAfter(shown, "as a patch: ")), "+mine")
}

func TestACheckThatFailedAtTheBaselineIsNotRed(t *testing.T) {
	w := provable(quietWorld(t))
	try := func(code int, test string, more ...string) result {
		return w.prove(code, "echo right > value; mkdir tests; echo '"+test+"' > tests/new.sh", "sh test.sh", append(more, "--red-green", "--attempts", "1")...)
	}
	const tests = "test ! -f tests/new.sh || sh tests/new.sh"
	w.contains("the reason", try(3, "test -f value", "--verify", tests).Reason, "already failed at the baseline")
	try(0, "grep right value", "--verify", tests)
	try(0, "test -f value")
}
