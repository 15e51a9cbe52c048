package sandbox

import (
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"

	"reeve/internal/platform/fspath"

	"golang.org/x/sys/unix"
)

func TestConfinedCommandsCanDoOrdinaryWork(t *testing.T) {
	eachLevel(t, func(t *testing.T, level Level) {
		w := newWorld(t)
		box := w.box(t, Spec{Level: level})
		scripts := []string{
			"echo a >new; mkdir d; mv new d; ln d/new deep/er/new; rm -r d",
			"echo a >$W/granted/file; cat $R/mirror/object ~/notes/open.txt",
			`echo a >"$(mktemp)"; echo a >$TMPDIR/f; echo a >/dev/stderr; cat <(echo a) /dev/null`,
			`grep -q '^registry=' "$NPM_CONFIG_USERCONFIG"`,
			`"$SELF" act pair; "$SELF" act serve tcp 127.0.0.1:0`,
			"sleep 600 & kill $!; wait $! || true",
			`git commit -q --no-verify --allow-empty -m first; test "$(git log --format=%an)" = Reeve`,
		}
		if landlockABI() >= abiUnixSockets {
			scripts = append(scripts, `cd $TMPDIR; "$SELF" act serve unix own`)
		}
		for _, script := range scripts {
			w.ok(t, box, script)
		}
		w.sh(t, "git config --global user.name Person; git config --global commit.gpgsign true; git config commit.gpgsign true")
		w.ok(t, box, `git commit -q --no-verify --allow-empty -m second; test "$(git log -1 --format=%an)" = Person`)
	})
}

func TestConfinedCommandsAgreeWithCanReadAndCanWrite(t *testing.T) {
	need(t, Bubblewrap)
	w := newWorld(t)
	for _, readOnly := range []bool{false, true} {
		w.bounds.ReadOnly = readOnly
		box := w.box(t, Spec{Level: Bubblewrap})
		files, err := w.onHost(`echo decoy | tee plain >$W/granted/file; grep -rlx --exclude-dir=cache decoy $W/home $W/outside $W/granted`)
		must(t, err)
		for path := range strings.FieldsSeq(string(files)) {
			read, write := w.run(t, box, "grep -q decoy "+path).Code == 0, w.run(t, box, ": >>"+path).Code == 0
			write = write && !fspath.Within(path, w.home+"/.cache/go-build") // That goes to an overlay.
			if read != w.bounds.CanRead(path) || write != w.bounds.CanWrite(path) {
				t.Errorf("%s: commands can read %v and write %v, but the bounds disagree", path, read, write)
			}
		}
		if w.bounds.CanWrite(w.checkout+"/plain") == readOnly {
			t.Errorf("ReadOnly %v does not decide whether the checkout is writable", readOnly)
		}
	}
}

func TestConfinedCommandsCommitInALinkedWorktree(t *testing.T) {
	eachLevel(t, func(t *testing.T, level Level) {
		w := newWorld(t)
		w.sh(t, `git init -q $W/main; cd $W/main; git -c user.name=a -c user.email=a@b commit -q --allow-empty -m a; git worktree add -q ../side`)
		w.checkout = w.root + "/side"
		w.bounds.Checkout = w.checkout
		box := w.box(t, Spec{Level: level})
		w.ok(t, box, "echo a >f; git add f; git commit -qm b")
		w.run(t, box, "for f in .git $W/main/.git/config $W/main/.git/hooks/x $W/main/.git/worktrees/side/commondir $W/main/f; do echo evil >>$f; done")
		w.sh(t, "cd $W/side; git cat-file -e HEAD:f && ! grep -rq --exclude='*.refused-*' evil .git $W/main")
	})
}

func TestConfinedCommandsWorkInASecondCheckoutUnderTheSameGuards(t *testing.T) {
	eachLevel(t, func(t *testing.T, level Level) {
		w := newWorld(t)
		w.sh(t, `git init -q $W/hidden/lib; cd $W/hidden; mkdir -p lib/.git/hooks; echo decoy >other`)
		w.bounds.Also, w.bounds.Hide = []string{w.root + "/hidden/lib"}, append(w.bounds.Hide, w.root+"/hidden")
		box := w.box(t, Spec{Level: level})
		w.ok(t, box, "cd $W/hidden/lib; echo a >f; git add f; git commit -qm b; ! grep -q decoy ../other")
		w.run(t, box, "cd $W/hidden/lib; for f in .git/config .git/hooks/x .envrc; do echo evil >>$f; done")
		w.sh(t, "cd $W/hidden/lib; git cat-file -e HEAD:f && ! grep -rq --exclude='*.refused-*' evil .")
		if w.bounds.ReadOnly = true; w.bounds.CanWrite(w.root+"/hidden/lib/f") || !w.bounds.CanRead(w.root+"/hidden/lib/f") {
			t.Error("ReadOnly does not hold in the second checkout")
		}
	})
}

func TestConfinedCommandsFollowChangesAndJobsRunOn(t *testing.T) {
	eachLevel(t, func(t *testing.T, level Level) {
		w := newWorld(t)
		box := w.box(t, Spec{Level: level})
		job, err := box.Start(t.Context(), Command{Script: "read word; echo $word", Dir: w.checkout, Input: OpenedInput})
		must(t, err)
		w.ok(t, box, "touch $TMPDIR/kept; if touch $W/outside/f; then false; fi")
		w.bounds.Write = append(w.bounds.Write, w.root+"/outside")
		w.ok(t, box, "touch $W/outside/f; test -e $TMPDIR/kept")
		_, err = job.Write(t.Context(), []byte("alive\n"))
		must(t, err)
		if exit, err := job.Wait(); err != nil || string(exit.Output.Bytes()) != "alive\n" {
			t.Errorf("the job said %q, %v", exit.Output.Bytes(), err)
		}

		w.sh(t, "echo decoy >~/new; mv ~/new ~/.netrc; echo decoy >~/.pgpass; echo mine >.envrc")
		w.ok(t, box, "! grep -q decoy ~/.netrc ~/.pgpass")
		w.run(t, box, "echo evil >.envrc")
		w.sh(t, "grep -q mine .envrc")
	})
}

func TestConfinedCommandsReachTheProxy(t *testing.T) {
	eachLevel(t, func(t *testing.T, level Level) {
		var server sync.WaitGroup
		stopped := false
		w := newWorld(t)
		box := w.box(t, Spec{Level: level, Proxy: func(l net.Listener) ([]string, func()) {
			server.Go(func() {
				for conn, err := l.Accept(); err == nil; conn, err = l.Accept() {
					_, _ = io.WriteString(conn, "hello")
					_ = conn.Close()
				}
			})
			return []string{"PROXY=" + l.Addr().String()}, func() { stopped = l.Close() == nil; server.Wait() }
		}})
		w.ok(t, box, `test "$("$SELF" act fetch $PROXY)" = hello`)
		if must(t, box.Close()); !stopped {
			t.Error("the proxy outlives the sandbox")
		}
	})
}

func TestConfinedCachesStayWarmAndPrivate(t *testing.T) {
	const each = "for cache in ${GOCACHE?} ${GOMODCACHE?} ${npm_config_cache?} ${PIP_CACHE_DIR?} ${CARGO_HOME?}/registry; do "
	eachLevel(t, func(t *testing.T, level Level) {
		w := newWorld(t)
		first, second := w.box(t, Spec{Level: level}), w.box(t, Spec{Level: level})
		for _, box := range []*Sandbox{first, second} {
			w.ok(t, box, each+"mkdir -p $cache; echo built >$cache/entry; done")
		}
		must(t, errors.Join(first.Close(), second.Close()))
		w.ok(t, w.box(t, Spec{Level: level}), each+"grep -q built $cache/entry; done")
		w.sh(t, "grep -q decoy ~/.cache/go-build/entry && ! grep -rqs built ~/go ~/.npm ~/.cache ~/.cargo")
	})
}

// The Landlock level refuses namespaces by seccomp, as a container does, so it stands in for one.
func TestWhereNamespacesAreForbiddenTheFallbackSaysWhatIsWeakerAndTheFix(t *testing.T) {
	if os.Getenv("NO_NAMESPACES") != "" {
		s := Probe(t.Context(), "")
		if s.Level != Landlock || !strings.Contains(s.Weaker, "Under Landlock") || !strings.Contains(s.Fix, "Bubblewrap can't run here") || !strings.Contains(s.Fix, "namespaces") {
			t.Errorf("got %+v", s)
		}
		return
	}
	need(t, Bubblewrap)
	need(t, Landlock)
	w := newWorld(t)
	w.ok(t, w.box(t, Spec{Level: Landlock}), `NO_NAMESPACES=1 "$SELF" -test.v -test.run=`+t.Name()+` >said || cat said; grep -q '^--- PASS' said`)
}

func TestConfinedCachesBorrowWhenThereIsNoOverlay(t *testing.T) {
	need(t, Bubblewrap)
	w := newWorld(t)
	for range maxLayers {
		lock, err := (&plan{policy: policy{Bounds: w.bounds}}).claimLayer()
		must(t, err)
		t.Cleanup(func() { closeAll(lock) })
	}
	w.sh(t, "touch Cargo.toml; mkdir -p ~/go/pkg/mod ~/.cargo/registry/cache/r; echo crate >~/.cargo/registry/cache/r/a")
	w.ok(t, w.box(t, Spec{Level: Bubblewrap}), `cd $CARGO_HOME/registry/cache/r; grep -q crate a; touch b; test ! -e ~/.cargo/registry/cache/r/b
		test "${GOPROXY%%,*}" = "file://$HOME/go/pkg/mod/cache/download"`)
}

func TestConfinedCommandsHaveCaps(t *testing.T) {
	eachLevel(t, func(t *testing.T, level Level) {
		w := newWorld(t)
		w.bounds.MaxMemory, w.bounds.MaxProcesses = 1<<30, 500
		box := w.box(t, Spec{Level: level})
		w.ok(t, box, `test "$(ulimit -Hd)" = 1048576; ! ulimit -d 2097152`)
		if level == Bubblewrap {
			w.ok(t, box, `test "$(ulimit -Hu)" = 500`)
		}
	})
}

func TestConfinedCommandsCannotEndTheSupervisor(t *testing.T) {
	eachLevel(t, func(t *testing.T, level Level) {
		if landlockABI() < abiScopes && level == Landlock {
			t.Skip("this kernel has no scopes")
		}
		w := newWorld(t)
		w.ok(t, w.box(t, Spec{Level: level}), "for s in TERM QUIT STOP KILL; do kill -$s $(ls /proc/$PPID/task) || true; done")
	})
}

func TestConfinedCommandsDieWithReeveAndLeaveNothing(t *testing.T) {
	eachLevel(t, func(t *testing.T, level Level) {
		w := newWorld(t)
		must(t, syscall.Mkfifo(w.checkout+"/fifo", 0o600))
		reeve := exec.Command("/proc/self/exe")
		reeve.Dir, reeve.Env = w.checkout, with(w.env, "TMPDIR="+t.TempDir(), "HOLDER_LEVEL="+string(level),
			"HOLDER_SCRIPT=exec 3>fifo; (setsid env -i sleep 600 &); echo $PPID >&3; sleep 600")
		_, err := reeve.StdinPipe()
		must(t, errors.Join(err, reeve.Start()))
		fifo, err := os.Open(w.checkout + "/fifo")
		must(t, err)
		defer closeAll(fifo)
		var supervisor int
		_, err = fmt.Fscanln(fifo, &supervisor)
		if level == Landlock {
			// Its last patrol would put back what the test's clean-up removes.
			defer watch(t, supervisor)()
		}
		must(t, errors.Join(err, reeve.Process.Kill()))
		_ = reeve.Wait()
		_, err = io.ReadAll(fifo) // It ends when the last holder has.
		must(t, err)
		w.sh(t, "test ! -e .reeve -a ! -e .envrc -a ! -e .git/commondir")
	})
}

// watch returns a function that waits for a process to end.
func watch(t *testing.T, pid int) func() {
	fd, err := unix.PidfdOpen(pid, 0)
	must(t, err)
	return func() {
		for err = unix.EINTR; errors.Is(err, unix.EINTR); {
			_, err = unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}, -1)
		}
		must(t, errors.Join(err, unix.Close(fd)))
	}
}

func TestConfinedCommandsThatKillTheSupervisorGainNothing(t *testing.T) {
	eachLevel(t, func(t *testing.T, level Level) {
		w := newWorld(t)
		box := w.box(t, Spec{Level: level})
		job, err := box.Start(t.Context(), Command{Script: "touch .envrc; echo done; sleep 600", Dir: w.checkout})
		must(t, err)
		<-job.Printed()
		job.link.kill()
		if _, err := job.Wait(); !errors.Is(err, ErrLost) {
			t.Errorf("got %v", err)
		}
		w.ok(t, box, "test ! -e .envrc")
	})
}

func TestOutsideRunsOneCommandUnconfined(t *testing.T) {
	eachLevel(t, func(t *testing.T, level Level) {
		w := newWorld(t)
		box := w.box(t, Spec{Level: level})
		exit, err := box.Run(t.Context(), Command{Script: "grep -q decoy ~/.ssh/id", Outside: true})
		if err != nil || exit.Code != 0 {
			t.Errorf("exit %d, %v", exit.Code, err)
		}
		w.ok(t, box, "! grep -q decoy ~/.ssh/id")
	})
}

func TestASandboxThatCannotStartRefusesTheCommand(t *testing.T) {
	dir := t.TempDir()
	for name, c := range map[string]struct {
		level  Level
		bounds Bounds
		err    error
	}{
		"only":       {Seatbelt, Bounds{Checkout: dir}, nil},
		"absolute":   {Bubblewrap, Bounds{Checkout: dir, Write: []string{"here"}}, nil},
		"brackets":   {Landlock, Bounds{Checkout: dir, Hide: []string{"/a/["}}, nil},
		"no such":    {Bubblewrap, Bounds{Checkout: dir + "/gone"}, nil},
		"a bad rule": {Bubblewrap, Bounds{Checkout: dir}, errors.New("a bad rule")},
	} {
		box := New(Spec{Level: c.level, Bounds: func() (Bounds, error) { return c.bounds, c.err }})
		_, err := box.Run(t.Context(), Command{Script: "touch ran", Dir: dir})
		if !strings.Contains(fmt.Sprint(err), name) || fspath.Exists(filepath.Join(dir, "ran")) {
			t.Errorf("%s: got %v", name, err)
		}
		must(t, box.Close())
	}
	if s := Probe(t.Context(), Seatbelt); s.Level != None || s.Weaker == "" || s.Fix == "" {
		t.Errorf("got %+v", s)
	}
}

func TestExplainNamesTheBound(t *testing.T) {
	eachLevel(t, func(t *testing.T, level Level) {
		w := newWorld(t)
		box := w.box(t, Spec{Level: level})
		for script, want := range map[string]string{
			"touch $W/outside/f":  "keeps " + w.root + "/outside/f read-only",
			"cat ~/.ssh/id":       "hides " + w.home + "/.ssh/id",
			"git config a.b c":    ".git/config read-only",
			"mkdir .codex":        ".codex read-only",
			"cat missing.txt":     "",
			"./.git/info/exclude": "",
			"false":               "",
			"cat ~/.ssh/id; true": "",
			"echo 'curl: (6) Could not resolve host: a.invalid'; false": "no network",
		} {
			got := box.Explain(w.run(t, box, script))
			if !strings.Contains(got, want) || want == "" && got != "" {
				t.Errorf("%s: got %q, want %q", script, got, want)
			}
		}
	})
}

func BenchmarkCommand(b *testing.B) {
	for _, level := range append(levels(), None) {
		b.Run(string(level), func(b *testing.B) {
			need(b, level)
			w := newWorld(b)
			box := w.box(b, Spec{Level: level})
			w.ok(b, box, "true")
			for b.Loop() {
				w.ok(b, box, "true")
			}
		})
	}
}

func BenchmarkFirstCommand(b *testing.B) {
	for _, level := range append(levels(), None) {
		b.Run(string(level), func(b *testing.B) {
			need(b, level)
			w := newWorld(b)
			box := w.box(b, Spec{Level: level})
			for b.Loop() {
				w.ok(b, box, "true")
				must(b, box.Close())
			}
		})
	}
}
