package app_test

import (
	"errors"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"reeve/internal/agent/session"
	"reeve/internal/op"
	"reeve/internal/platform/store"
	"reeve/internal/platform/store/pgtest"
)

// inOwnMounts runs the test again where it may mount, and reports whether this is that run.
func inOwnMounts(t *testing.T) bool {
	const flag = "REEVE_TEST_MOUNTS"
	if os.Getenv(flag) != "" {
		return true
	}
	t.Parallel()
	cmd := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$", "-test.timeout=2m")
	cmd.Env = append(os.Environ(), flag+"=1")
	cmd.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags:  syscall.CLONE_NEWUSER | syscall.CLONE_NEWNS,
		UidMappings: []syscall.SysProcIDMap{{HostID: os.Getuid(), Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{HostID: os.Getgid(), Size: 1}},
	}
	out, err := cmd.CombinedOutput()
	if _, ran := errors.AsType[*exec.ExitError](err); err != nil && !ran || strings.Contains(string(out), "no mounts") {
		lacking(t, "user namespaces")
	} else if err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	return false
}

func TestAFullDiskGivesClearErrorsAndThenRecovery(t *testing.T) {
	pgtest.OnlySQLite(t)
	if !inOwnMounts(t) {
		return
	}
	w, fake := puppetWorld(t)
	if err := syscall.Mount("small", w.home, "tmpfs", 0, "size=16m,mode=700"); err != nil {
		t.Fatal("no mounts: ", err)
	}
	t.Cleanup(func() { _ = syscall.Unmount(w.home, syscall.MNT_DETACH) })
	w.settings("")
	c := w.serve().chat(nil)
	c.send(op.StartedNow, "one")
	(<-fake).with(bash("echo ran >> log"))
	held := <-fake

	// What the database has set aside for itself is used up too.
	w.sh(`cat /dev/zero > "$REEVE_HOME/filler" || true`)
	acknowledged, big := 1, strings.Repeat("x", 200_000)
	for {
		got, err := c.try("POST "+c.path+"/messages", object{"text": big})
		if w.must(err); got.status != 202 {
			break
		}
		acknowledged++
	}
	problem := c.refused(507, "POST "+c.path+"/messages", object{"text": big})
	w.contains("the problem", problem.Detail+problem.Hint, "full", "room")
	held.with(say(big))
	for !strings.Contains(c.log(), "will be tried again") && c.show().Status != op.Idle {
		continue
	}
	c.restart()
	c.rejoin()
	c.expect(200, "GET "+c.path, nil)

	w.must(os.Remove(w.home + "/filler"))
	go func() {
		for {
			select {
			case call := <-fake:
				call.with(say("ok"))
			case <-t.Context().Done():
				return
			}
		}
	}()
	c.expect(202, "POST "+c.path+"/messages", object{"text": "last"})
	for last := ""; last != "last"; {
		last = payloads[session.UserMessage](w, []store.Event{c.await("user.message")})[0].Text
	}
	c.ends(session.Completed)
	if heard := len(payloads[session.UserMessage](w, c.ledger())); heard != acknowledged+1 || w.read("log") != "ran\n" {
		t.Errorf("%d of %d messages are in the ledger, and the log is %q", heard, acknowledged+1, w.read("log"))
	}
	w.sh("reeve session verify " + c.id)
}
