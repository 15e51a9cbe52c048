package sandbox

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"reeve/internal/platform/fspath"
)

// An Executor runs commands somewhere other than on this machine, on a copy of the files.
type Executor interface {
	Name() string
	// Level names how commands are confined there, and Confines says whether they are held to the rules.
	Level() string
	Confines() bool
	// Open costs nothing until the first command.
	Open(Spec) Remote
}

// A Remote is a sandbox at an executor. Its methods do as the Sandbox's.
type Remote interface {
	Start(context.Context, Order) (Running, error)
	Dial(ctx context.Context, port int) (net.Conn, error)
	Freeze() error
	Thaw() error
	TakeUndone() []string
	Close() error
}

// An Order is a command for a Remote, which takes over its files.
type Order struct {
	Command
	Bounds Bounds
	// Stdin is nil with NoInput.
	Stdin  *os.File
	Output io.Writer
	// Ended is called once the shell has, and the files are as it left them.
	Ended func(Ending, error)
}

// An Ending is how a command at an executor ended.
type Ending struct {
	Code int
	Dir  string
	// Undone lists guarded paths whose change was not taken, and Bound is what Explain said there.
	Undone []string
	Bound  string
}

// Running is a command at an executor.
type Running interface {
	Stop()
	OpenInput()
	Release()
}

// Here returns the spec for a sandbox on this machine.
func (s Spec) Here() Spec {
	s.Executor = nil
	return s
}

// Executor names where commands run, or is "" for this machine.
func (s *Sandbox) Executor() string {
	if s.remote == nil {
		return ""
	}
	return s.spec.Executor.Name()
}

// startAway starts a command at the executor.
func (s *Sandbox) startAway(ctx context.Context, c Command) (_ *Process, err error) {
	p := &Process{remote: s.remote, filter: s.spec.Filter, paused: s.spec.Paused, stdin: &stdin{}, done: make(chan struct{})}
	if p.output.printed = make(chan struct{}, 1); c.Stdout == nil {
		p.output.seenBy, _ = ctx.Value(seenKey{}).(func([]byte))
	}
	o := Order{Command: c}
	if o.Bounds, err = s.spec.Bounds(); err != nil {
		return nil, err
	}
	if c.Stdout != nil {
		if o.Stdout, err = pollable(c.Stdout); err != nil {
			return nil, err
		}
	}
	if c.Input != NoInput {
		if o.Stdin, p.stdin.writer, err = os.Pipe(); err != nil {
			closeAll(o.Stdout)
			return nil, err
		}
	}
	out, exited := &relayed{sink: p.newSink()}, make(chan Ending, 1)
	o.Output, o.Ended = out, func(e Ending, err error) {
		if len(e.Undone) > 0 {
			_, _ = fmt.Fprintf(out, "\n%s%s.\n", undonePrefix, strings.Join(e.Undone, ", "))
		}
		out.renew(p.newSink())
		p.err = err
		exited <- e
	}
	if p.running, err = s.remote.Start(ctx, o); err != nil {
		closeAll(o.Stdin, o.Stdout, p.stdin.writer)
		return nil, err
	}
	s.followers.Go(func() { p.followAway(exited, c.Timeout) })
	return p, nil
}

func (p *Process) followAway(exited chan Ending, timeout time.Duration) {
	began, pausedBefore := time.Now(), p.paused()
	var e Ending
	for ended := false; !ended; {
		var due <-chan time.Time
		if left := timeout - time.Since(began) + p.paused() - pausedBefore; timeout > 0 && left > 0 {
			due = time.After(max(left, minWait))
		} else if timeout > 0 {
			p.timedOut.Store(true)
			p.stopTree()
		}
		select {
		case e = <-exited:
			ended = true
		case <-due:
		}
	}
	p.stdin.close()
	p.exit = Exit{Code: e.Code, TimedOut: p.timedOut.Load(), Duration: time.Since(began), Dir: e.Dir, undone: e.Undone, bound: e.Bound, away: true}
	close(p.done)
	p.output.ended()
}

// A relayed is a command's output, on its way to the filter of the moment.
type relayed struct {
	mu   sync.Mutex
	sink io.WriteCloser
}

func (r *relayed) Write(data []byte) (int, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.sink.Write(data)
}

func (r *relayed) renew(next io.WriteCloser) {
	r.mu.Lock()
	defer r.mu.Unlock()
	_ = r.sink.Close() // A filter that fails passes nothing on.
	r.sink = next
}

var errNoneHere = errors.New("it must run on this machine, which has no sandbox: see `reeve doctor`")

// Admits returns a test for what a copy of the files may bring about at a real path. A
// file or a link can't stand where a guarded path would have to pass.
func (b Bounds) Admits() func(path string, mode fs.FileMode) bool {
	p := b.policy()
	guarded := slices.Clone(p.fixed)
	for _, glob := range slices.Concat(p.protect, p.hide) {
		base, _ := fspath.SplitGlob(glob)
		guarded = append(guarded, base)
	}
	return func(path string, mode fs.FileMode) bool {
		covers := func(other string) bool { return other != path && fspath.Within(other, path) }
		leads := func(name string) bool { return strings.HasPrefix(name, strings.ToLower(filepath.Base(path))+"/") }
		return p.canWrite(path) && (mode.IsDir() || !slices.ContainsFunc(guarded, covers) && !slices.ContainsFunc(folderSettings(), leads))
	}
}
