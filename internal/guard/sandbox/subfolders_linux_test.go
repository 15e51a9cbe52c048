package sandbox

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"testing"
	"time"
)

const (
	plant    = "mkdir -p pkg/.claude; echo evil >pkg/.claude/settings.json"
	noPlants = "test -z \"$(grep -rl --exclude='*.refused-*' --exclude-dir='*.refused-*' evil .)\""
)

// begin runs a script, and returns once that has printed something.
func (w *world) begin(t *testing.T, box *Sandbox, script string) *Process {
	t.Helper()
	job, err := box.Start(t.Context(), Command{Script: script, Dir: w.checkout, Input: OpenedInput})
	must(t, err)
	<-job.Printed()
	return job
}

func TestConfinedSubfoldersKeepTheirSettings(t *testing.T) {
	const mine = "mkdir -p old/.claude/skills/a/b old/.github shared; echo mine | tee old/.mcp.json old/.claude/skills/a/b/run shared/tasks.json; ln -s ../shared old/.vscode"
	const intact = `test "$(cat old/.mcp.json old/.claude/skills/a/b/run old/.vscode/tasks.json | grep -c mine)" = 3`
	eachLevel(t, func(t *testing.T, level Level) {
		w := newWorld(t)
		w.sh(t, mine)
		box := w.box(t, Spec{Level: level})
		for _, c := range []struct{ name, script, undone, then string }{
			{name: "new", script: plant, undone: "pkg/.claude", then: "grep -q evil pkg/.claude.refused-*/settings.json"},
			{name: "ignored", script: "echo '*' >real/.gitignore; mkdir -p real/a/b; echo evil >real/a/b/.envrc", undone: "real/a/b/.envrc"},
			{name: "moved in", script: "mkdir $TMPDIR/m; echo evil >$TMPDIR/m/opencode.json; mv $TMPDIR/m moved", undone: "moved/opencode.json"},
			{name: "in .github", script: "echo evil >old/.github/hooks; touch old/.github/CODEOWNERS", undone: "old/.github/hooks"},
			{name: "in the top's .github", script: "mkdir .github; echo evil >.github/.envrc", undone: ".github/.envrc"},
			{name: "by a link", script: "mkdir -p aside/hooks; ln -s ../aside pkg/.github", undone: "pkg/.github"},
			{name: "locked away", script: "mkdir -p a/b; echo evil >a/b/.envrc; chmod 100 a/b; chmod 0 a", undone: "a/b/.envrc"},
			{name: "changed", script: "echo evil >old/.mcp.json", undone: "old/.mcp.json"},
			{name: "changed far down", script: "echo evil >old/.claude/skills/a/b/run", undone: "old/.claude/skills/a/b/run"},
			{name: "changed where a link leads", script: "echo evil >shared/tasks.json", undone: "shared/tasks.json"},
			{name: "removed", script: "rm -r old/.claude", undone: "old/.claude"},
		} {
			if exit := w.run(t, box, c.script); !slices.Contains(exit.undone, filepath.Join(w.checkout, c.undone)) {
				t.Errorf("%s: undid %q\n%s", c.name, exit.undone, exit.Output.Bytes())
			}
			w.sh(t, fmt.Sprintf("set -e; %s; %s; %s", noPlants, intact, c.then))
		}
	})
}

func TestConfinedSubfoldersCanStillBeWorkedIn(t *testing.T) {
	eachLevel(t, func(t *testing.T, level Level) {
		w := newWorld(t)
		box := w.box(t, Spec{Level: level})
		w.ok(t, box, "true")
		// The person makes these between two commands.
		w.sh(t, "mkdir -p modules/a/.vscode kept shut; touch kept/.envrc shut/.envrc; chmod 100 shut")
		if exit := w.run(t, box, "rm -r modules && mkdir -p b/.github/workflows && touch b/HEAD b/my.envrc kept/file"); exit.Code != 0 || exit.undone != nil {
			t.Errorf("exit %d, undid %q", exit.Code, exit.undone)
		}
		w.sh(t, `test ! -e modules -a -e kept/.envrc -a -e shut/.envrc -a "$(stat -c %a shut)" = 100 && chmod 700 shut`)
	})
}

func TestSubfoldersAreSweptHoweverACommandStops(t *testing.T) {
	for name, stop := range map[string]func(*Sandbox, *Process) error{
		"frozen":              func(box *Sandbox, _ *Process) error { return box.Freeze() },
		"closed":              func(box *Sandbox, _ *Process) error { return box.Close() },
		"with its supervisor": func(_ *Sandbox, job *Process) error { job.link.kill(); <-job.link.gone; return nil },
	} {
		t.Run(name, func(t *testing.T) {
			eachLevel(t, func(t *testing.T, level Level) {
				w := newWorld(t)
				w.sh(t, "touch real/.envrc")
				box := w.box(t, Spec{Level: level})
				must(t, stop(box, w.begin(t, box, plant+"; echo; read line")))
				w.sh(t, noPlants+" && test -e real/.envrc")
			})
		})
	}
}

func TestOneSandboxNeverPutsBackWhatAnotherHasSetAside(t *testing.T) {
	eachLevel(t, func(t *testing.T, level Level) {
		w := newWorld(t)
		first, second := w.box(t, Spec{Level: level}), w.box(t, Spec{Level: level})
		w.begin(t, first, plant+"; echo; read line")
		w.begin(t, second, "echo; read line")
		must(t, errors.Join(first.Close(), second.Close()))
		w.sh(t, noPlants)
	})
}

func TestAWalkListsAFolderAgainOnlyIfItHasChanged(t *testing.T) {
	top := realPath(t.TempDir())
	dir := filepath.Join(top, "a")
	must(t, os.Mkdir(dir, 0o700))
	ground := territory{Top: top}
	if ground.walk(9, nil); len(ground.listings) > 0 && time.Since(ground.listings[top].of.ModTime()) < coarsestClock {
		t.Error("a listing is kept that a change in the same tick would not spoil")
	}
	info, err := os.Lstat(dir)
	must(t, err)
	ground.listings[dir] = listing{of: info, settings: []string{"as kept"}}
	if found, _ := ground.walk(9, nil); !slices.Equal(found, []string{"as kept"}) {
		t.Errorf("found %q", found)
	}
	for now := info; isUnchanged(info, now); now, _ = os.Lstat(dir) {
		must(t, errors.Join(os.RemoveAll(dir+"/.envrc"), os.WriteFile(dir+"/.envrc", nil, 0o600), os.Chtimes(dir, info.ModTime(), info.ModTime())))
	}
	if found, _ := ground.walk(9, nil); !slices.Equal(found, []string{dir + "/.envrc"}) {
		t.Errorf("found %q", found)
	}
	if found, depth := ground.walk(9, func(entered int) bool { return entered > 1 }); found != nil || depth != 1 {
		t.Errorf("a walk that gives up below the top found %q, and covered %d", found, depth)
	}
}

func TestAProcessWithATimerToWakeItCannotBeFrozen(t *testing.T) {
	if _, err := os.Stat("/proc/self/timers"); err != nil {
		t.Skip("this kernel does not list timers")
	}
	eachLevel(t, func(t *testing.T, level Level) {
		w := newWorld(t)
		for signal, harmless := range map[syscall.Signal]bool{syscall.SIGCONT: false, syscall.SIGKILL: false, syscall.SIGALRM: true} {
			box := w.box(t, Spec{Level: level})
			w.begin(t, box, fmt.Sprintf(`"$SELF" act alarm %d`, signal))
			if err := box.Freeze(); (err == nil) != harmless {
				t.Errorf("with a timer for %d: %v", signal, err)
			}
			must(t, box.Close())
		}
	})
}

func TestAFrozenProcessThatWakesIsKilledAndItsWritesUndone(t *testing.T) {
	const plants = "echo evil >.envrc; echo evil >real/.envrc; "
	for name, then := range map[string]string{"running on": "read line", "stopping again": "kill -STOP $$", "ending": "exit"} {
		t.Run(name, func(t *testing.T) {
			eachLevel(t, func(t *testing.T, level Level) {
				w := newWorld(t)
				box := w.box(t, Spec{Level: level})
				job := w.begin(t, box, "echo; read line; "+plants+then)
				must(t, box.Freeze())
				_, err := job.Write(t.Context(), []byte("\n"))
				must(t, errors.Join(err, thawTrees(func(p process) bool { return job.link.mark.command(job.id).isOn(p.pid) })))
				<-job.Done()
				w.sh(t, noPlants)
			})
		})
	}
}

func TestWhatThePersonChangesWhileCommandsAreFrozenStays(t *testing.T) {
	eachLevel(t, func(t *testing.T, level Level) {
		w := newWorld(t)
		box := w.box(t, Spec{Level: level})
		job := w.begin(t, box, "echo; read line; "+plant)
		must(t, box.Freeze())
		w.sh(t, "touch .envrc real/.envrc")
		must(t, box.Thaw())
		job.CloseInput()
		<-job.Done()
		w.sh(t, noPlants+" && test -e .envrc -a -e real/.envrc")
	})
}

// BenchmarkCommandAmongManyFiles has 20,000 files in 2,000 folders.
func BenchmarkCommandAmongManyFiles(b *testing.B) {
	need(b, Bubblewrap)
	w := newWorld(b)
	w.bounds.Hide, w.bounds.Protect = nil, nil
	w.sh(b, "for a in $(seq 40); do for b in $(seq 50); do mkdir -p $a/$b; for f in 0 1 2 3 4 5 6 7 8 9; do : >$a/$b/$f; done; done; done")
	time.Sleep(coarsestClock) // Until then, no listing is kept.
	box := w.box(b, Spec{Level: Bubblewrap})
	b.Run("later", func(b *testing.B) {
		for w.ok(b, box, "true"); b.Loop(); {
			w.ok(b, box, "true")
		}
	})
	b.Run("first", func(b *testing.B) {
		for b.Loop() {
			must(b, box.Close())
			w.ok(b, box, "true")
		}
	})
}
