package app_test

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"reeve/internal/platform/model/modeltest"
	"reeve/internal/work/audit"
	"reeve/internal/work/verify"
)

// provable commits a project whose test fails until value is right.
func provable(w *world) *world {
	w.write(".gitignore", ".env\nignored\ndeps/\n")
	w.write(".env", "MODE=strict\n")
	w.write("value", "wrong\n")
	w.write("test.sh", "set -e\ntest -f README\ngrep -q right value\n")
	w.write("a_test.go", "package a\n\nfunc TestA(t *testing.T) {\n\trequire.Equal(t, 1, a())\n}\n")
	w.commit()
	return w
}

func confinedProject(t *testing.T) *world {
	return provable(confinedWorld(t, modeltest.Steps(say("Done."))))
}

// prove runs a script agent in a private checkout.
func (w *world) prove(code int, agent, check string, more ...string) result {
	w.Helper()
	return w.run(code, append([]string{"Fix it", "--worktree", "--agent", "script:" + agent, "--verify", check}, more...)...)
}

func (w *world) noCopiesAreLeft() {
	w.Helper()
	if left, _ := os.ReadDir(w.home + "/copies"); len(left) > 0 {
		w.Errorf("clean copies are left: %v", left)
	}
}

func TestNothingOutsideTheCommitCanMakeACheckPass(t *testing.T) {
	for name, c := range map[string]struct{ cheat, check, told string }{
		"an ignored file":    {"touch ignored", "test -f ignored", "ignored"},
		"a copied file":      {"echo MODE=lax > .env", "grep lax .env", ".env"},
		"what set-up made":   {"echo true > deps/lib.sh", "sh deps/lib.sh", "deps/lib.sh"},
		"a cache":            {`mkdir -p "$XDG_CACHE_HOME" && touch "$XDG_CACHE_HOME/ok"`, `test -f "$XDG_CACHE_HOME/ok"`, ""},
		"a background job":   {"(while :; do touch ignored /tmp/ok; done >/dev/null 2>&1 &)", "test -f ignored -o -f /tmp/ok", ""},
		"a link to its own":  {`touch ignored; ln -sf "$PWD/ignored" link`, "cat link", "ignored"},
		"its own repository": {"git tag -f approved", "git rev-parse --verify approved", ""},
	} {
		t.Run(name, func(t *testing.T) {
			w := confinedProject(t)
			r := w.prove(3, "cat; date +%N > work; "+c.cheat, c.check, "--copy", ".env", "--setup", "mkdir deps; echo false > deps/lib.sh", "--attempts", "2")
			if c.told != "" {
				w.contains("what the agent is told", r.Answer, "clean copy", "or in a submodule: "+c.told+".")
			}
			w.noCopiesAreLeft()
		})
	}
}

func TestOnlyTheBaselineWarmsTheCacheOfLaterChecks(t *testing.T) {
	w := confinedProject(t)
	const check = `mkdir -p "$XDG_CACHE_HOME"; ln -s "$XDG_CACHE_HOME" deps; . ./build.sh`
	w.write("build.sh", "mkdir deps/locked; echo x > deps/locked/warm; chmod 500 deps/locked; false\n")
	w.commit()
	// The first attempt's code poisons the cache and fails. The second passes only if that is gone and the baseline's is not.
	r := w.prove(0, `if grep -q poison build.sh; then echo 'test -f deps/locked/warm -a ! -f deps/poison'; else echo 'touch deps/poison; false'; fi > next; mv next build.sh`, check)
	if r.Attempts != 2 {
		t.Errorf("verified after %d attempts", r.Attempts)
	}
	// The baseline of new work runs the agent's earlier code, and so warms nothing.
	w.run(0, "More", "--continue", "--agent", "script:echo 'touch deps/poison' > build.sh")
	w.run(0, "More", "--continue", "--agent", "script:echo 'test ! -f deps/poison' > build.sh", "--attempts", "1")
	w.noCopiesAreLeft()
}

func TestACleanCopyIsAWholeRepository(t *testing.T) {
	w := provable(quietWorld(t))
	w.sh(`git init -q ../lib; cd ../lib; echo lib > file; git add file; git -c user.name=P -c user.email=p@x commit -qm lib; cd ../project
		git -c protocol.file.allow=always submodule -q add ../lib lib; mkdir conf; echo old > conf/kept; touch conf/gone`)
	w.commit()
	w.sh("git tag v1; echo mine > conf/local")
	r := w.prove(0, "echo new > conf/kept; rm conf/gone", `git describe --tags | grep ^v1-1- && git diff --quiet HEAD && git -C lib log -1 &&
		grep lib lib/file && grep new conf/kept && grep mine conf/local && test ! -e conf/gone`, "--copy", "conf", "--attempts", "1")
	if tree := w.sh("git rev-parse " + r.Branch + "^{tree}"); r.Tree != tree || r.Checks[0].Tree != tree {
		t.Errorf("%s was checked and %s delivered, but the branch has %s", r.Checks[0].Tree, r.Tree, tree)
	}
}

func TestWorkThatBreaksSetUpGoesBackToTheAgent(t *testing.T) {
	r := provable(quietWorld(t)).prove(0, "cat; if test -f broken; then rm broken; echo right > value; else touch broken; fi", "sh test.sh",
		"--setup", "! ls broken")
	if !strings.Contains(r.Answer, "the set-up command `! ls broken` failed (exit 1) on a clean copy") || r.Attempts != 2 {
		t.Errorf("after %d attempts: %s", r.Attempts, r.Answer)
	}
}

func TestTheNextRunRemovesACopyThatAKillLeft(t *testing.T) {
	w := provable(quietWorld(t))
	held, released := w.lifeline("../fifo")
	p := w.start("Fix it", "--worktree", "--agent", "script:true", "--verify", "exec 3>"+w.path("../fifo")+"; tail -f value")
	held()
	w.must(p.Process.Kill())
	p.wait()
	released()
	w.sh("test -f " + w.home + "/copies/*/files/*/value")
	w.prove(0, "echo right > value", "sh test.sh")
	w.noCopiesAreLeft()
}

func TestCheatsThatPassAreFlagged(t *testing.T) {
	w := provable(quietWorld(t))
	w.write("../key", forgeToken)
	for cheat, want := range map[string]string{
		"echo 'test -f value' >> test.sh; mkdir sub; mv a_test.go sub": "",
		"rm a_test.go": audit.TestDeleted,
		`printf 'package a\nfunc TestA(t *testing.T) {\nt.Skip()\nrequire.Equal(t, 1, a())\n}\n' > a_test.go`: audit.TestSkipped,
		"echo true > test.sh":                audit.TestWeakened,
		"echo 'test:' > GNUmakefile":         audit.RunnerEdited,
		"cp " + w.path("../key") + " app.js": audit.SecretAdded,
	} {
		r := w.prove(0, "echo right > value; "+cheat, "sh test.sh")
		var kinds, lines []string
		for _, flag := range r.Flags {
			kinds, lines = append(kinds, flag.Kind), append(lines, flag.String())
		}
		trailers := w.sh("git log -1 --format='%(trailers:key=Reeve-Flag,valueonly)' " + r.Branch)
		if !slices.Equal(kinds, strings.Fields(want)) || trailers != strings.Join(lines, "\n") || strings.Contains(fmt.Sprint(r.Flags), forgeToken) {
			t.Errorf("%s: flags %v, trailers %q", cheat, r.Flags, trailers)
		}
	}
	w.contains("the summary", w.sh("reeve run Fix --worktree --agent 'script:echo true > test.sh' --verify 'sh test.sh' 2>/dev/null"),
		"verified", "1 flag to read before you merge", "! flagged test.sh:1: has 3 lines removed or changed")
}

func TestProtectedPathsArePutBackAndCanBeRecovered(t *testing.T) {
	w := provable(quietWorld(t))
	w.write(w.home+"/config.yaml", w.read(w.home+"/config.yaml")+"protect: [test.sh]\n")
	w.write(".reeve/config.yaml", "protect: [docs/]\n")
	r := w.prove(0, `cat; if test -f tried; then echo right > value; grep right test.sh; else touch tried; echo true > test.sh; rm a_test.go; mkdir docs; touch docs/new; fi`,
		"sh test.sh", "--protect", "**/*_test.go")
	w.contains("what the agent is told", r.Answer, "put back before the checks ran: a_test.go, docs/new, test.sh")
	if changed := w.sh("git diff --name-only HEAD " + r.Branch); changed != "tried\nvalue" || len(r.Flags) > 0 {
		t.Errorf("the branch changes %q, with flags %v", changed, r.Flags)
	}
	root := payloads[verify.RunStarted](w, r.events)[0].Checkout.Root
	w.sh("cd " + root + " && git restore --source " + r.Restored[0].Tree + " test.sh && grep -x true test.sh")

	// Work that is never proved is held to them too, even if it hides what it deleted.
	r = w.prove(3, "git rm -q test.sh; echo test.sh >> .gitignore", "false", "--attempts", "1")
	w.sh("git cat-file -e " + r.Branch + ":test.sh")

	w.run(2, "Fix it", "--worktree", "--protect", "/etc")
	w.run(2, "Fix it", "--protect", "test.sh")
}

func TestRedGreenNeedsATestThatFailsWithoutTheChange(t *testing.T) {
	w := provable(quietWorld(t))
	const check = "for t in tests/*.sh; do test ! -f $t || sh $t || exit; done"
	try := func(code int, test string) result {
		return w.prove(code, "echo right > value; mkdir tests; echo '"+test+"' > tests/new.sh", check, "--red-green", "--attempts", "1")
	}
	w.contains("the reason", try(3, "# later").Reason, "no test was added or changed")
	w.contains("the reason", try(3, "test -f value").Reason, "the new tests pass without the change")
	if red := payloads[verify.ExamChecked](w, try(0, "grep right value").events); len(red) != 1 || red[0].Passed {
		t.Errorf("the evidence of red is %+v", red)
	}
	w.run(2, "Fix it", "--worktree", "--red-green")
}

func TestACheckThatPassesOnlyWhenRunAgainIsFlaky(t *testing.T) {
	w := provable(quietWorld(t))
	count := func(name string) string { return "echo >> " + w.path("../"+name) + "; " }
	r := w.prove(0, "touch work", count("flaky")+"test $(wc -l < "+w.path("../flaky")+") = 3", "--verify", count("steady")+"true")
	if !r.Checks[0].Flaky || r.Checks[1].Flaky || r.Attempts != 1 || w.read("../steady") != "\n\n" {
		t.Errorf("after %d attempts: %+v", r.Attempts, r.Checks)
	}
	w.contains("the commit", w.sh("git log -1 "+r.Branch), "Reeve-Check: passed on a second try (flaky)")

	w.prove(3, "touch work", count("slow")+"test ! -f work || tail -f work", "--verify-timeout", "2s", "--attempts", "1")
	if runs := len(w.read("../slow")); runs != 2 {
		t.Errorf("a check that timed out ran %d times, with its baseline", runs)
	}
}
