package sandbox

import (
	"bufio"
	"context"
	"crypto/rand"
	"errors"
	"io"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"
)

// A family is a script whose children try every way to get lost. Each holds one
// FIFO open, so reading that to its end waits for them all to die.
type family struct {
	t      *testing.T
	script string
	fifo   *os.File
	pids   []int
}

func newFamily(t *testing.T, extra ...string) *family {
	path := filepath.Join(t.TempDir(), "fifo")
	if err := syscall.Mkfifo(path, 0o600); err != nil {
		t.Fatal(err)
	}
	fifo, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { closeAll(fifo) })
	ways := []string{"%s &", "(%s &)", "(env -i PATH=\"$PATH\" %s &)", "(trap '' TERM; %s) &"}
	if _, err := exec.LookPath("setsid"); err == nil {
		ways = append(append(ways, "(setsid %s &)"), extra...)
	}
	f := &family{t: t, fifo: fifo, script: "exec 3>" + path + "\n", pids: make([]int, len(ways))}
	for _, way := range ways {
		f.script += strings.Replace(way, "%s", "sh -c 'echo $$ >&3; exec sleep 600'", 1) + "\n"
	}
	f.script += "wait"
	return f
}

// vanish leaves its parent, its session and its environment.
const vanish = `(env -i PATH="$PATH" setsid %s &)`

func (f *family) awaitBirth() {
	// A FIFO with no writer reads as ended, so the test is one for the moment.
	writer, err := os.OpenFile(f.fifo.Name(), os.O_WRONLY, 0)
	if err != nil {
		f.t.Error(err)
	}
	defer closeAll(writer)
	_ = syscall.SetNonblock(int(f.fifo.Fd()), false) // macOS can't poll a FIFO.
	lines := bufio.NewScanner(f.fifo)
	for i := range f.pids {
		lines.Scan()
		if f.pids[i], err = strconv.Atoi(lines.Text()); err != nil {
			f.t.Error(err)
		}
	}
}

func (f *family) wantAlive(want bool) {
	f.t.Helper()
	for i, pid := range f.pids {
		if _, alive := describe(pid); alive != want {
			f.t.Errorf("child %d: alive is %v", i, alive)
		}
	}
}

func start(t *testing.T, box *Sandbox, c Command) *Process {
	t.Helper()
	p, err := box.Start(t.Context(), c)
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func TestCancelEndsTheWholeTree(t *testing.T) {
	f := newFamily(t, vanish)
	ctx, cancel := context.WithCancelCause(t.Context())
	cause := errors.New("enough")
	go func() { f.awaitBirth(); cancel(cause) }()
	exit, err := newBox(t).Run(ctx, Command{Script: "echo so far\n" + f.script + "; echo ran on"})
	if !errors.Is(err, cause) || exit.Output.Text(100) != "so far\n" {
		t.Errorf("got %q and %v", exit.Output.Text(100), err)
	}
	f.wantAlive(false)
}

func TestStopSparesOtherCommands(t *testing.T) {
	box, left, kept, doomed := newBox(t), newFamily(t, vanish), newFamily(t, vanish), newFamily(t)
	first := start(t, box, Command{Script: strings.TrimSuffix(left.script, "wait")})
	left.awaitBirth()
	<-first.Done()
	p := start(t, box, Command{Script: doomed.script})
	doomed.awaitBirth()
	start(t, box, Command{Script: kept.script})
	kept.awaitBirth()

	p.Stop()
	doomed.wantAlive(false)
	left.wantAlive(true)
	kept.wantAlive(true)

	if err := box.Close(); err != nil {
		t.Fatal(err)
	}
	if adoptsOrphans {
		left.wantAlive(false)
	}
	kept.wantAlive(false)
}

func TestTimeoutEndsTheWholeTree(t *testing.T) {
	f, born := newFamily(t, vanish), make(chan struct{})
	// The clock can't be read until all the children are there.
	box := New(Spec{Env: os.Environ(), Paused: func() time.Duration { <-born; return 0 }})
	defer box.Close() //nolint:errcheck // The command has ended by then.
	p := start(t, box, Command{Script: f.script, Timeout: time.Millisecond})
	f.awaitBirth()
	close(born)
	if exit, err := p.Wait(); err != nil || !exit.TimedOut {
		t.Errorf("timed out %v, %v", exit.TimedOut, err)
	}
	f.wantAlive(false)
}

func TestTimeoutEndsACommandThatPrintsWithoutEnd(t *testing.T) {
	exit, err := newBox(t).Run(t.Context(), Command{Script: "yes", Timeout: 100 * time.Millisecond})
	if err != nil || !exit.TimedOut || exit.Code != 128+int(syscall.SIGTERM) {
		t.Errorf("got code %d, timed out %v, %v", exit.Code, exit.TimedOut, err)
	}
}

func TestChildLeftBehindLivesOnAndMayPrint(t *testing.T) {
	box, dir := newBox(t), t.TempDir()
	script := "cd " + dir + "; mkfifo go done; (: <go; seq 300000 && echo alive >done) & echo started"
	if got := run(t, box, script).Output.Text(100); got != "started\n" {
		t.Errorf("got %q", got)
	}
	if got := run(t, box, "cd "+dir+"; : >go; cat done").Output.Text(100); got != "alive\n" {
		t.Errorf("got %q", got)
	}
}

// hold runs a family in a Reeve of its own.
func hold(t *testing.T, owner string, f *family) *exec.Cmd {
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	holder := exec.Command(self)
	holder.Env = append(os.Environ(), "HOLDER_OWNER="+owner, "HOLDER_SCRIPT="+f.script)
	if _, err := holder.StdinPipe(); err != nil {
		t.Fatal(err)
	}
	if err := holder.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _, _ = holder.Process.Kill(), holder.Wait() })
	f.awaitBirth()
	return holder
}

func TestCommandsDieWithReeve(t *testing.T) {
	f := newFamily(t, vanish)
	if err := hold(t, rand.Text(), f).Process.Kill(); err != nil {
		t.Fatal(err)
	}
	if _, err := io.ReadAll(f.fifo); err != nil {
		t.Fatal(err)
	}
}

func onlyChild(t *testing.T, parent int) int {
	table, err := processes()
	maps.DeleteFunc(table, func(_ int, p process) bool { return p.parent != parent })
	if err != nil || len(table) != 1 {
		t.Fatalf("the children of %d are %v (%v)", parent, table, err)
	}
	return eldestFirst(table)[0].pid
}

func TestEndAllNeedsNoSupervisor(t *testing.T) {
	owner, f, other := rand.Text(), newFamily(t), newFamily(t)
	start(t, newBox(t), Command{Script: other.script})
	other.awaitBirth()
	holder := hold(t, owner, f)
	supervisor := onlyChild(t, holder.Process.Pid)
	// Frozen first, neither can clean up after the other.
	for _, signal := range []syscall.Signal{syscall.SIGSTOP, syscall.SIGKILL} {
		if err := errors.Join(syscall.Kill(supervisor, signal), holder.Process.Signal(signal)); err != nil {
			t.Fatal(err)
		}
	}
	f.wantAlive(true)
	if err := EndAll(t.Context(), owner); err != nil {
		t.Fatal(err)
	}
	f.wantAlive(false)
	other.wantAlive(true)
}

func TestCommandsLeakNoDescriptors(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("it counts in /proc")
	}
	count := func() int { open, _ := os.ReadDir("/proc/self/fd"); return len(open) }
	box := newBox(t)
	inSupervisor := func() int {
		return len(strings.Fields(run(t, box, "ls /proc/$PPID/fd").Output.Text(1000)))
	}
	inSupervisor()
	ours, theirs := count(), inSupervisor()
	for i := range 60 {
		_, _ = box.Run(t.Context(), Command{Script: "true", Input: Input(i % 3), Dir: []string{"/", "/missing"}[i%2]})
	}
	// A few are open for a moment around each start.
	if now, theirsNow := count(), inSupervisor(); now > ours+5 || theirsNow > theirs+5 {
		t.Errorf("%d became %d here, and %d became %d in the supervisor", ours, now, theirs, theirsNow)
	}
}

func (f *family) wantStopped(want bool) {
	f.t.Helper()
	for i, pid := range f.pids {
		if p, alive := describe(pid); !alive || p.stopped != want {
			f.t.Errorf("child %d: alive is %v, and stopped is %v", i, alive, p.stopped)
		}
	}
}

func TestFreezeStopsDaemonsTooAndTheyStillEndOnClose(t *testing.T) {
	box, f := newBox(t), newFamily(t, vanish)
	start(t, box, Command{Script: f.script})
	f.awaitBirth()
	for i, change := range []func() error{box.Freeze, box.Thaw, box.Freeze} {
		if err := change(); err != nil {
			t.Fatal(err)
		}
		f.wantStopped(i != 1)
	}
	if err := box.Close(); err != nil {
		t.Fatal(err)
	}
	f.wantAlive(false)
}

func TestFrozenCommandsDieWithReeve(t *testing.T) {
	f, owner := newFamily(t, vanish), rand.Text()
	holder := hold(t, owner, f)
	if err := freezeTrees(func(p process) bool { return slices.Contains(f.pids, p.pid) }); err != nil {
		t.Fatal(err)
	}
	f.wantStopped(true)
	if err := holder.Process.Kill(); err != nil {
		t.Fatal(err)
	}
	if _, err := io.ReadAll(f.fifo); err != nil {
		t.Fatal(err)
	}
}
