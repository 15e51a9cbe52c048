package sandbox

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os/exec"
	"strings"
	"testing"
	"time"
)

func TestLongOutputKeepsBothEnds(t *testing.T) {
	var all bytes.Buffer
	for i := range 1_500_000 {
		fmt.Fprintln(&all, i)
	}
	for _, size := range []int{keptEnd + 1, 2 * keptEnd, all.Len()} {
		var c collector
		printed := all.Bytes()[:size]
		for rest := printed; len(rest) > 0; rest = rest[min(len(rest), 30_011):] {
			c.add(rest[:min(len(rest), 30_011)])
		}
		want := string(printed)
		if size > 2*keptEnd {
			want = want[:keptEnd] + gapLine(int64(size-2*keptEnd)) + want[size-keptEnd:]
		}
		if out := c.take(); out.Size() != int64(size) || string(out.Bytes()) != want {
			t.Errorf("of %d bytes, it counted %d and kept the wrong %d", size, out.Size(), len(out.Bytes()))
		}
	}
}

func TestTextCutsBetweenLines(t *testing.T) {
	out := run(t, newBox(t), "seq 1000 1999").Output
	if got, want := out.Text(24), "1000\n1001\n[… 4981 bytes left out …]\n1998\n1999\n"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
	if out.Fits(4999) || !out.Fits(5000) {
		t.Error("5000 bytes should fit in 5000, and no less")
	}
}

func TestWriteGivesUpOnACommandThatDoesNotRead(t *testing.T) {
	p := start(t, newBox(t), Command{Script: "sleep 600", Input: OpenedInput})
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
	defer cancel()
	if n, err := p.Write(ctx, make([]byte, 2*maxPipe)); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("wrote %d: %v", n, err)
	}
	p.Stop()
	if _, err := p.Write(t.Context(), []byte("x")); !errors.Is(err, ErrNoInput) {
		t.Errorf("got %v, want ErrNoInput", err)
	}
}

func TestPlainShRunsTheSameScripts(t *testing.T) {
	args, env := plainShell().invocation("cd /usr; echo hi; exit 3", "/")
	// The shell's report of its folder joins its output.
	cmd := exec.Command("/bin/sh", append([]string{"-c", fmt.Sprintf(`exec "$@" %d>&1`, plainShell().dirFD), "sh"}, args...)...)
	cmd.Env = env
	out, _ := cmd.CombinedOutput()
	if cmd.ProcessState.ExitCode() != 3 || !strings.HasPrefix(string(out), "hi\n/usr\x00") {
		t.Errorf("got %q and %v", out, cmd.ProcessState)
	}
}
