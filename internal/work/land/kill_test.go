package land_test

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"reeve/internal/work/checkout"
	"reeve/internal/work/land"
)

// jobVariable has the test program call Advance, as a Reeve that can be killed.
const jobVariable = "LAND_TEST_JOB"

type job struct {
	Data      string
	Plan      checkout.Plan
	Candidate land.Candidate
}

func advanceJob(encoded string) int {
	var j job
	err := json.Unmarshal([]byte(encoded), &j)
	if err == nil {
		_, err = land.Advance(context.Background(), checkout.Open(j.Data, "", j.Plan), j.Candidate)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		return 1
	}
	return 0
}

// reeve starts Advance in a process, and a process group, of its own.
func (k *task) reeve(c land.Candidate, env ...string) *exec.Cmd {
	encoded, err := json.Marshal(job{k.data, k.plan, c})
	k.must(err)
	cmd := exec.Command(os.Args[0])
	cmd.Env, cmd.Stderr = append(append(os.Environ(), env...), jobVariable+"="+string(encoded)), os.Stderr
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	k.must(cmd.Start())
	return cmd
}

// killedAt runs Advance with a git that kills Reeve as the nth command starts,
// and then carries on as that command would. It reports whether there was one.
func (k *task) killedAt(n int, c land.Candidate) bool {
	program, err := exec.LookPath("git")
	k.must(err)
	bin := k.TempDir()
	k.must(os.WriteFile(filepath.Join(bin, "n"), fmt.Appendln(nil, n), 0o600))
	k.sh(bin, fmt.Sprintf(`cat >git <<'END'
#!/bin/sh
read n <%[1]q; echo $((n-1)) >%[1]q
[ $n -eq 1 ] && kill -9 $PPID
exec %[2]q "$@"
END
chmod +x git`, filepath.Join(bin, "n"), program))
	cmd := k.reeve(c, "PATH="+bin+":"+os.Getenv("PATH"))
	if err := cmd.Wait(); cmd.ProcessState.ExitCode() > 0 {
		k.Fatal(err)
	}
	return !cmd.ProcessState.Success()
}

func TestLandingHappensOnceWheneverReeveIsKilled(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct{ script, branch string }{
		"checked out":     {"touch mine", "trunk"},
		"not checked out": {"git checkout -q --detach", "trunk"},
		"parked":          {"put 9 mine", "reeve/landed/trunk"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t, test.script)
			local, k := w.person("git status --porcelain"), w.start("one")
			for n, killed := 1, true; killed; n++ {
				c := k.does(fmt.Sprint("put 1 round", n)).merge(land.BySquash)
				killed = k.killedAt(n, c)
				k.advance(c)
				w.equal(w.person("git rev-list --count "+test.branch+"; find .git -name '*.lock'"), fmt.Sprint(n+1))
				w.equal(w.person("git status --porcelain"), local)
			}
		})
	}
}

// stalled starts a landing, and returns once git has written half of its files
// in the person's work tree. Git waits there until something is written to ../go.
func stalled(t *testing.T) (k *task, c land.Candidate, reeve *exec.Cmd, git int) {
	w := newWorld(t, `echo old | tee m z gone; save second; echo staged >sub/b; git add sub; touch mine; mkfifo ../reached ../go
		echo 'm filter=t' >.git/info/attributes
		git config filter.t.smudge 'if mkdir ../once 2>/dev/null; then echo $PPID >../reached; read x <../go; fi; cat'`)
	k = w.start("one").does("put 1 one; rm gone; mkdir b; ln -s a link; echo new | tee b/new m z")
	c = k.merge(land.ByMerge)
	reeve = k.reeve(c)
	pid, err := os.ReadFile(filepath.Join(w.top, "reached"))
	w.must(err)
	git, err = strconv.Atoi(strings.TrimSpace(string(pid)))
	w.must(err)
	w.equal(w.person("head -1 a; cat z; ls .git/index.lock"), "one,old,.git/index.lock")
	return k, c, reeve, git
}

func (w *world) kill(group int) { w.Helper(); w.must(syscall.Kill(-group, syscall.SIGKILL)) }

const outcome = "git log --format=%s; git status --porcelain; cat m z; find .git -name '*.lock'"

func TestFastForwardIsFinishedThoughReeveIsKilledInTheMiddle(t *testing.T) {
	t.Parallel()
	k, c, reeve, _ := stalled(t)
	k.kill(reeve.Process.Pid)
	_ = reeve.Wait()
	k.person("echo >../go")
	// Taking the turn waits for git, and moves nothing.
	mover, err := k.files().Mover(t.Context())
	k.must(err)
	mover.Close()
	for range 2 {
		k.equal(k.person(outcome), "do one,second,first,M  sub/b,?? mine,new,new")
		k.advance(c)
	}
}

func TestFastForwardIsRepairedIfGitIsKilledToo(t *testing.T) {
	t.Parallel()
	k, c, reeve, git := stalled(t)
	k.kill(reeve.Process.Pid)
	k.kill(git)
	_ = reeve.Wait()
	k.equal(k.advance(c), []land.Parked(nil))
	k.equal(k.person(outcome), "do one,second,first,M  sub/b,?? mine,new,new")
}

func TestRepairKeepsWhatThePersonHasEditedSince(t *testing.T) {
	t.Parallel()
	k, c, reeve, git := stalled(t)
	k.kill(reeve.Process.Pid)
	k.kill(git)
	_ = reeve.Wait()
	k.person("head -3 a >cut; mv cut a")
	k.equal(len(k.advance(c)), 1)
	k.equal(k.person(outcome+"; cat a; ls"), "second,first, M a,M  sub/b,?? mine,old,old,one,2,3,a,gone,m,mine,sub,z")
}
