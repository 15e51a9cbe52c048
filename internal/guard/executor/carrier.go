package executor

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"sync"
	"syscall"
	"time"

	"reeve/internal/platform/hint"
	"reeve/internal/platform/text"
)

const (
	// patience is how long the far side has for what takes no time: to stop a command, or to leave.
	patience = 30 * time.Second
	// arrivalTime bounds a start, which may have an image to fetch or this program to send.
	arrivalTime = 15 * time.Minute
	// maxChatter is how much a login may print before the outpost's greeting.
	maxChatter = 64 << 10
)

// A carrier is the program whose input and output lead to the outpost: ssh, or a container's engine.
type carrier struct {
	cmd        *exec.Cmd
	to, from   *os.File
	r          *bufio.Reader
	complaints lastWords
	gone       chan struct{}
	// tidy, if set, runs once it is gone.
	tidy func(clean bool)
}

// command returns one of the system's programs, in a session of its own so that it has no
// terminal to ask at, and Ctrl-C leaves it to Reeve.
func (x *Executor) command(ctx context.Context, args ...string) (*exec.Cmd, error) {
	cmd := exec.CommandContext(ctx, x.Kind, args...)
	if cmd.Err != nil {
		return nil, hint.With(fmt.Errorf("%s is not on the PATH", x.Kind), "Install it, or choose another executor.")
	}
	cmd.Dir, cmd.Env, cmd.SysProcAttr, cmd.WaitDelay = "/", x.Environ, &syscall.SysProcAttr{Setsid: true}, time.Second
	return cmd, nil
}

// output runs one to its end.
func (x *Executor) output(ctx context.Context, args ...string) (string, error) {
	cmd, err := x.command(ctx, args...)
	if err != nil {
		return "", err
	}
	var complaints lastWords
	cmd.Stderr = &complaints
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%s %s: %w", x.Kind, args[0], cmp.Or(context.Cause(ctx), complaints.or(err)))
	}
	return string(out), nil
}

func (x *Executor) carry(args ...string) (*carrier, error) {
	cmd, err := x.command(context.Background(), args...)
	if err != nil {
		return nil, err
	}
	stdin, to, errIn := os.Pipe()
	from, stdout, errOut := os.Pipe()
	defer closeAll(stdin, stdout)
	c := &carrier{cmd: cmd, to: to, from: from, r: bufio.NewReaderSize(from, maxChatter), gone: make(chan struct{})}
	cmd.Stdin, cmd.Stdout, cmd.Stderr = stdin, stdout, &c.complaints
	if err = errors.Join(errIn, errOut); err == nil {
		err = cmd.Start()
	}
	if err != nil {
		closeAll(to, from)
		return nil, err
	}
	go func() { // leave waits for it.
		defer close(c.gone)
		_ = cmd.Wait() // Its state has the outcome.
	}()
	return c, nil
}

// arrive reads up to the outpost's greeting. hear gets each line before that.
func (c *carrier) arrive(ctx context.Context, hear func(line string) error) error {
	ctx, cancel := context.WithTimeoutCause(ctx, arrivalTime, fmt.Errorf("it did not start within %v", arrivalTime))
	defer cancel()
	defer context.AfterFunc(ctx, c.cut)()
	for heard := 0; heard < maxChatter; {
		raw, err := c.r.ReadSlice('\n')
		line := strings.TrimSpace(string(raw))
		switch heard += len(raw); {
		case err != nil:
		case strings.HasSuffix(line, greeting):
			return nil
		case strings.Contains(line, "reeve-outpost "):
			return hint.With(errors.New("its program is another version of Reeve"), "Give program: a build of this version.")
		default:
			err = hear(line)
		}
		if hint.Of(err) != "" {
			return err
		} else if err != nil {
			c.leave()
			return cmp.Or(context.Cause(ctx), c.complaints.or(fmt.Errorf("%s ended with %v", c.cmd.Args[0], c.cmd.ProcessState)))
		}
	}
	return fmt.Errorf("it printed more than %d KiB at login", maxChatter>>10)
}

// cut ends the far side's input, and every wait for it here.
func (c *carrier) cut() {
	closeAll(c.to)
	_ = c.from.SetReadDeadline(time.Now()) // It fails only once that is closed.
}

// leave cuts the link, and waits until the program is gone.
func (c *carrier) leave() {
	c.cut()
	var drained sync.WaitGroup
	_ = c.from.SetReadDeadline(time.Time{})
	drained.Go(func() { _, _ = io.Copy(io.Discard, c.from) })
	select {
	case <-c.gone:
	case <-time.After(patience / 3):
		_ = c.cmd.Process.Kill() // It fails only if the program is gone already.
		<-c.gone
	}
	closeAll(c.from)
	if drained.Wait(); c.tidy != nil {
		c.tidy(c.cmd.ProcessState.Success())
		c.tidy = nil
	}
}

// lastWords keeps the end of what a program prints.
type lastWords struct {
	mu   sync.Mutex
	tail []byte
}

func (w *lastWords) Write(p []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.tail = append(w.tail, p...)
	w.tail = bytes.Clone(w.tail[max(len(w.tail)-maxSaid, 0):])
	return len(p), nil
}

func (*lastWords) Close() error { return nil }

// or returns the words as an error, or with none the one given.
func (w *lastWords) or(err error) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if words := strings.TrimSpace(text.Clean(string(w.tail))); words != "" {
		return errors.New(words)
	}
	return err
}

// program returns the file that is to be the outpost on a system.
func (x *Executor) program(system string) (string, error) {
	if x.Program != "" {
		return Expand(x.Program, x.Home), nil
	}
	if own := runtime.GOOS + "/" + runtime.GOARCH; system != own {
		return "", hint.With(fmt.Errorf("it is %s, and this Reeve is built for %s", text.Shorten(text.Line(system), 40), own),
			"Give executors.%s.program the path of a Reeve of this version for that system.", x.Title)
	}
	return os.Executable()
}

// closeAll closes pipes and locks, for which closing can lose nothing. A nil or closed file is skipped.
func closeAll(files ...*os.File) {
	for _, f := range files {
		_ = f.Close()
	}
}

// lock takes a file's lock, as flock(2) does. It lasts until the file is closed, or the process ends.
func lock(path string, how int) (*os.File, error) {
	f, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	if err := syscall.Flock(int(f.Fd()), how); err != nil {
		closeAll(f)
		return nil, err
	}
	return f, nil
}
