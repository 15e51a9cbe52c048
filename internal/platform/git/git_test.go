package git

import (
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"testing"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestRootIsFoundWithoutGit(t *testing.T) {
	top, err := filepath.EvalSymlinks(t.TempDir())
	must(t, err)
	cmd := exec.Command("sh", "-ec", `git init -q repo; git init -q --separate-git-dir elsewhere apart
		mkdir -p repo/a/.git repo/a/b plain; ln -s repo/a/b link`)
	cmd.Dir, cmd.Env = top, environment(redirects)
	must(t, cmd.Run())
	t.Setenv("PATH", "")
	for dir, want := range map[string]string{"repo": "/repo", "repo/a/b": "/repo", "link": "/repo", "apart": "/apart", "plain": "", "gone": ""} {
		if root, ok := Root(filepath.Join(top, dir)); strings.TrimPrefix(root, top) != want || ok != (want != "") {
			t.Errorf("Root(%s) = %q, %v", dir, root, ok)
		}
	}
}

// stuck starts a git that waits on a FIFO. It returns once git has opened it.
func stuck(t *testing.T, start func(fifo string)) {
	t.Helper()
	fifo := filepath.Join(t.TempDir(), "fifo")
	must(t, syscall.Mkfifo(fifo, 0o600))
	start(fifo)
	f, err := os.OpenFile(fifo, os.O_WRONLY, 0)
	must(t, err)
	t.Cleanup(func() { _ = f.Close() })
}

func TestCancellingEndsGit(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	done := make(chan error)
	stuck(t, func(fifo string) {
		go func() { done <- runner{}.run(ctx, "config", "--list", "--file", fifo) }()
	})
	cancel()
	if err := <-done; !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func TestGitHasItsOwnProcessGroupAndDiesWithReeve(t *testing.T) {
	if fifo := os.Getenv("STUCK_ON"); fifo != "" {
		must(t, runner{}.stream(t.Context(), nil, os.Stdout, "config", "--list", "--file", fifo))
		return
	}
	if runtime.GOOS != "linux" {
		t.Skip("only Linux signals a parent's death")
	}
	reeve := exec.Command(os.Args[0], "-test.run="+t.Name())
	out, err := reeve.StdoutPipe()
	must(t, err)
	stuck(t, func(fifo string) {
		reeve.Env = append(os.Environ(), "STUCK_ON="+fifo)
		must(t, reeve.Start())
	})
	stats, err := filepath.Glob("/proc/[0-9]*/stat")
	must(t, err)
	leaders := 0
	for _, stat := range stats {
		// The fields are pid, name, state, parent and process group.
		if f := strings.Fields(readText(stat)); len(f) > 4 && f[3] == strconv.Itoa(reeve.Process.Pid) && f[4] == f[0] {
			leaders++
		}
	}
	if leaders != 1 {
		t.Error("git shares Reeve's process group, and so its Ctrl-C")
	}
	must(t, reeve.Process.Kill())
	// The pipe ends only when git, which holds it too, is gone.
	_, err = io.ReadAll(out)
	must(t, err)
	_ = reeve.Wait()
}
