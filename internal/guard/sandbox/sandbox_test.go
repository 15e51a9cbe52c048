package sandbox

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

func TestMain(m *testing.M) {
	Supervise()
	if len(os.Args) > 2 && os.Args[1] == "act" {
		if err := act(os.Args[2:]); err != nil {
			fmt.Println(err)
			syscall.Exit(1)
		}
		syscall.Exit(0)
	}
	if script := os.Getenv("HOLDER_SCRIPT"); script != "" {
		// This process stands in for a Reeve that a test is about to kill.
		spec := Spec{Owner: os.Getenv("HOLDER_OWNER"), Level: Level(os.Getenv("HOLDER_LEVEL"))}
		spec.Bounds = func() (Bounds, error) { return Bounds{Checkout: os.Getenv("C"), Home: os.Getenv("HOME")}, nil }
		if _, err := New(spec).Start(context.Background(), Command{Script: script}); err == nil {
			_, _ = io.Copy(io.Discard, os.Stdin)
		}
		os.Exit(1)
	}
	os.Exit(m.Run())
}

func newBox(t testing.TB, env ...string) *Sandbox {
	box := New(Spec{Env: append(os.Environ(), env...)})
	t.Cleanup(func() {
		if err := box.Close(); err != nil {
			t.Error(err)
		}
	})
	return box
}

func run(t testing.TB, box *Sandbox, script string) Exit {
	t.Helper()
	exit, err := box.Run(t.Context(), Command{Script: script, Dir: "/"})
	if err != nil {
		t.Fatal(err)
	}
	return exit
}

func TestRunReportsStatusOutputAndFolder(t *testing.T) {
	box := newBox(t, "PAGER=less", "FORCE_COLOR=1", "OWN=kept")
	for _, c := range []struct {
		name, script, output, dir string
		code                      int
	}{
		{"empty", "", "", "/", 0},
		{"streams are merged in order", "echo a; echo b >&2; echo c", "a\nb\nc\n", "/", 0},
		{"exit", "cd /usr; exit 3", "", "/usr", 3},
		{"errexit", "set -eu; cd /usr; false; echo no", "", "/usr", 1},
		{"own trap", "trap 'echo bye' EXIT; cd /usr; false", "bye\n", "/usr", 1},
		{"own descriptors", "exec 3>&1 9>&1; cd /usr", "", "/usr", 0},
		{"subshell", "(cd /usr); echo $(cd /dev; pwd)", "/dev\n", "/", 0},
		{"tracing shows only the script", "set -x; true", "++ true\n", "/", 0},
		{"signal", "kill -9 $$", "", "", 137},
		{"stdin is empty", "cat; read x || echo eof", "eof\n", "/", 0},
		{"no terminal", "{ : </dev/tty; } 2>/dev/null || echo none", "none\n", "/", 0},
		{"environment", "echo $PAGER $GIT_EDITOR $OWN ${FORCE_COLOR-unset}; env | grep -c REEVE_SCRIPT", "cat true kept unset\n0\n", "/", 1},
		{"escapes and bad bytes", `printf '\033[31mred\033]0;title\a \377'`, "red \ufffd", "/", 0},
		{"SIGPIPE is not ignored", "yes | head -1", "y\n", "/", 0},
		{"long script", "x='" + strings.Repeat("x", 400_000) + "'; echo ${#x}", "400000\n", "/", 0},
	} {
		t.Run(c.name, func(t *testing.T) {
			exit := run(t, box, c.script)
			if got := exit.Output.Text(1000); got != c.output || exit.Code != c.code || exit.Dir != c.dir {
				t.Errorf("got %q, code %d, in %q; want %q, code %d, in %q", got, exit.Code, exit.Dir, c.output, c.code, c.dir)
			}
		})
	}
}

func TestCommandThatCannotStartSaysWhy(t *testing.T) {
	box := newBox(t)
	for want, c := range map[string]Command{
		"put it in a file": {Script: strings.Repeat(" ", MaxScript+1)},
		"NUL":              {Script: "echo \x00"},
		"missing: no such": {Script: "true", Dir: filepath.Join(t.TempDir(), "missing")},
	} {
		if _, err := box.Run(t.Context(), c); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestSandboxWorksAfterCloseAndAfterLosingItsSupervisor(t *testing.T) {
	box := newBox(t)
	job, err := box.Start(t.Context(), Command{Script: "sleep 600"})
	if err != nil {
		t.Fatal(err)
	}
	if err := box.Close(); err != nil {
		t.Fatal(err)
	}
	if _, err := job.Wait(); !errors.Is(err, ErrClosed) {
		t.Errorf("the job ended with %v, want ErrClosed", err)
	}
	if _, err := box.Run(t.Context(), Command{Script: "kill -9 $PPID; sleep 600"}); !errors.Is(err, ErrLost) {
		t.Errorf("got %v, want ErrLost", err)
	}
	if got := run(t, box, "echo again").Output.Text(100); got != "again\n" {
		t.Errorf("got %q", got)
	}
}

func BenchmarkTrue(b *testing.B) {
	box := newBox(b)
	run(b, box, "true")
	for b.Loop() {
		run(b, box, "true")
	}
}

// BenchmarkBareBash is the floor for BenchmarkTrue.
func BenchmarkBareBash(b *testing.B) {
	for b.Loop() {
		if _, err := exec.Command("bash", "-c", "true").CombinedOutput(); err != nil {
			b.Fatal(err)
		}
	}
}
