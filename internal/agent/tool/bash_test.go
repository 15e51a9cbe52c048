package tool

import (
	"context"
	"errors"
	"os"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"

	"reeve/internal/guard/rules"
)

func command(script string) args { return args{"command": script} }

func inBackground(script string) args { return args{"command": script, "background": true} }

// meet returns once a command opens the FIFO to write, and again closes it.
func (b bench) meet(fifo string) {
	if _, err := os.ReadFile(b.path(fifo)); err != nil {
		b.t.Error(err)
	}
}

func TestBashReportsOutputAndStatus(t *testing.T) {
	b := newBench(t, nil)
	b.exactly("bash", command("echo hi; cat; cat /dev/stdin"), "hi\n")
	b.exactly("bash", command("true"), "[No output; exit code 0]")
	b.fails("bash", command("printf oops >&2; exit 3"), "oops\n[Exit code 3]")
	b.fails("bash", args{"command": "sleep 600", "timeout": 0.05}, "timed out")
	r := b.ok("bash", command("seq 100000"), "1\n2\n", "bytes left out", "100000\n[The output was cut")
	if !strings.Contains(string(r.Full), "\n50000\n") {
		t.Error("the middle is not kept in Full")
	}
}

func TestRipgrepIsNotGivenAPipeToSearch(t *testing.T) {
	newBench(t, nil).exactly("bash", command("rg() { test -p /dev/stdin || echo folder; }; rg x"), "folder\n")
}

func TestFolderCarriesOver(t *testing.T) {
	b := newBench(t, map[string]string{"a/b/f": "", "top": "top"})
	moved := b.fails("bash", command("cd a; exit 1"), "folder is now "+b.path("a")).State
	b.ok("bash", inBackground("cd b"))
	b.ok("job", args{"id": 1, "wait": 60}, "exit 0")
	b.exactly("bash", command("pwd"), b.path("a")+"\n")
	b.ok("read", args{"path": "top"})

	resumed := bench{NewSet(Options{Dir: b.dir, Box: b.box}), t}
	resumed.Restore(moved)
	if got := resumed.prepare("bash", command("ls")).Action; got != (rules.Action{Kind: rules.Bash, Path: b.path("a"), Command: "ls"}) {
		t.Errorf("got %+v", got)
	}

	must(t, os.RemoveAll(b.path("a")))
	b.ok("bash", command("pwd"), b.dir+"\n", "is gone")
	b.exactly("bash", command("pwd"), b.dir+"\n")
}

func TestCancelledCommandReportsItsOutputSoFar(t *testing.T) {
	b := newBench(t, nil)
	must(t, syscall.Mkfifo(b.path("ready"), 0o666))
	ctx, cancel := context.WithCancelCause(t.Context())
	go func() { b.meet("ready"); cancel(errors.New("the person said stop")) }()
	b.check(b.prepare("bash", command("echo begun; : >ready; sleep 600")).Run(ctx), true, "begun\n", "the person said stop")
	b.check(b.prepare("write", args{"path": "f", "content": ""}).Run(ctx), true, "not run")
}

func TestJobIsReadWrittenAndStopped(t *testing.T) {
	b := newBench(t, nil)
	b.ok("bash", inBackground(`read a; echo "got $a"; cat; exit 4`), "job 1")
	write := args{"id": 1, "action": "write", "input": "one"}
	if got := b.prepare("job", write).Action; got != (rules.Action{Kind: rules.Input, Command: "one\n"}) {
		t.Errorf("got %+v", got)
	}
	output := b.ok("job", write, "Job 1 is running").Text
	output += b.fails("job", args{"id": 1, "action": "write", "input": "two\x04", "wait": 60}, "two\n[Job 1 has ended: exit 4]").Text
	if strings.Count(output, "got one\n") != 1 {
		t.Errorf("the job printed %q", output)
	}
	b.fails("job", write, "input is closed")

	b.ok("bash", inBackground("sleep 600"), "job 2")
	b.ok("job", args{"id": "2", "action": "stop"}, "Job 2 is stopped")
	b.fails("job", args{"id": 2, "action": "read"}, "Job 2 has ended: exit 143")
	b.rejects("job", args{"id": 2, "action": "pause"}, "read, write or stop")
	b.rejects("job", args{"id": 3}, "there is no job 3")
}

func TestLongCommandBecomesAJobThatTakesInput(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux can give a pipe a new writer")
	}
	b := newBench(t, nil)
	b.yieldAfter = time.Millisecond
	must(t, syscall.Mkfifo(b.path("go"), 0o666))
	if r := b.ok("bash", command(`: >go; read a; echo "got $a"; cd /`), "as job 1"); r.State.Job != 1 {
		t.Errorf("the state is %+v", r.State)
	}
	b.meet("go")
	b.ok("job", args{"id": 1, "action": "write", "input": "it", "wait": 60}, "got it\n[Job 1 has ended: exit 0]")
	b.exactly("bash", args{"command": "pwd", "timeout": 60}, b.dir+"\n")
}

func TestJobNumbersGoOnAfterAResume(t *testing.T) {
	b := newBench(t, nil)
	b.Restore(State{Job: 4})
	b.ok("bash", inBackground("sleep 600"), "job 5")
	b.rejects("job", args{"id": 4}, "ended with the earlier run")
	must(t, b.box.Close())
	b.fails("job", args{"id": 5}, "its sandbox closed")
}

func TestJobsAreBounded(t *testing.T) {
	b := newBench(t, nil)
	b.yieldAfter = time.Millisecond
	for range maxJobs {
		b.ok("bash", inBackground("read x"))
	}
	b.fails("bash", inBackground("true"), "stop one of [1 2")
	b.fails("bash", command("sleep 600"), "was stopped", "stop one of")
	b.ok("job", args{"id": 3, "action": "stop"})
	b.ok("bash", inBackground("true"), "job 17")
	b.rejects("job", args{"id": 3}, "its output is gone")
}
