package sandbox

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
)

const (
	readSize = 32 << 10
	// maxPipe is the most that a pipe holds.
	maxPipe = 1 << 20
	// minWait keeps a command that is paused near its time limit from spinning.
	minWait = 10 * time.Millisecond
)

// A Process is a command that has started. Its methods may be called at once.
type Process struct {
	link     *link // nil if it runs at an executor, which remote and running then stand for
	remote   Remote
	running  Running
	id       int
	stdin    *stdin
	output   collector
	filter   func(io.Writer) io.WriteCloser
	paused   func() time.Duration
	stopping sync.Once
	timedOut atomic.Bool

	done chan struct{}
	exit Exit // set before done closes, as is err
	err  error
}

func (l *link) start(ctx context.Context, c Command, spec Spec) (*Process, error) {
	id, err := l.admit()
	if err != nil {
		return nil, err
	}
	defer l.workers.Done()
	p := &Process{link: l, id: id, filter: spec.Filter, paused: spec.Paused, done: make(chan struct{})}
	if p.output.printed = make(chan struct{}, 1); c.Stdout == nil {
		p.output.seenBy, _ = ctx.Value(seenKey{}).(func([]byte))
	}
	exited := l.expect(verbExited, id)
	began := time.Now()
	pipe, err := p.spawn(c)
	if err != nil {
		l.forget(verbExited, id)
		return nil, fmt.Errorf("starting the command: %w", err)
	}
	l.workers.Go(func() { p.follow(pipe, exited, began, c.Timeout) })
	return p, nil
}

// spawn has the supervisor start the shell, and returns the pipe of its output.
func (p *Process) spawn(c Command) (*os.File, error) {
	pipe, stdout, err := p.connect(c.Input)
	if err != nil {
		return nil, err
	}
	defer closeAll(stdout)
	fds := []int{int(p.stdin.reader.Fd()), int(cmp.Or(c.Stdout, stdout).Fd()), int(stdout.Fd())}
	start := message{Verb: verbStart, ID: p.id, Script: []byte(c.Script), Dir: []byte(c.Dir), Env: p.link.env, Terminal: c.Input == TerminalInput, fds: fds}
	if _, err := p.link.ask(start, verbStarted); err != nil {
		closeAll(pipe)
		p.stdin.close()
		return nil, err
	}
	p.stdin.handedOver()
	return pipe, nil
}

// connect makes the command's input, and returns both ends of its output.
func (p *Process) connect(input Input) (ours, theirs *os.File, err error) {
	if input == TerminalInput {
		if p.stdin, ours, err = openTerminal(); err != nil {
			return nil, nil, err
		}
		return ours, p.stdin.reader, nil
	}
	if ours, theirs, err = os.Pipe(); err != nil {
		return nil, nil, err
	}
	if p.stdin, err = newStdin(input); err != nil {
		closeAll(ours, theirs)
	}
	return ours, theirs, err
}

// follow collects output until the shell ends, and announces the end. It then
// reads on for the children left behind, which would block or die of SIGPIPE.
func (p *Process) follow(pipe *os.File, exited <-chan message, began time.Time, timeout time.Duration) {
	defer closeAll(pipe)
	buf := make([]byte, readSize)
	sink := p.newSink()
	interrupt := collect(sink, pipe, buf, nil)
	m, err := p.await(exited, timeout)
	interrupt()
	// All that the shell wrote is in the pipe by now.
	for left, n := maxPipe, 1; left > 0 && n > 0; left -= n {
		n = readReady(pipe, buf)
		_, _ = sink.Write(buf[:n]) // A filter that fails passes nothing on.
	}
	if len(m.Undone) > 0 {
		_, _ = io.WriteString(sink, undoneNotice(m.Undone))
	}
	_ = sink.Close()
	p.stdin.close()
	p.exit, p.err = Exit{Code: m.Code, TimedOut: p.timedOut.Load(), Duration: time.Since(began), Dir: string(m.Dir), undone: m.Undone, plan: p.link.plan}, err
	if p.exit.TimedOut {
		p.stopTree() // This waits for the rest of the tree.
	}
	close(p.done)
	p.output.ended()

	ended := make(chan struct{})
	sink = p.newSink()
	defer sink.Close() //nolint:errcheck // A filter that fails passes nothing on.
	defer collect(sink, pipe, buf, ended)()
	select {
	case <-ended:
	case <-p.link.gone:
	}
}

// newSink returns the way into the command's output.
func (p *Process) newSink() io.WriteCloser {
	if p.filter == nil {
		return &p.output
	}
	return p.filter(&p.output)
}

// collect reads pipe until interrupt is called. If reading ends, it closes ended.
func collect(sink io.Writer, pipe *os.File, buf []byte, ended chan struct{}) (interrupt func()) {
	var reader sync.WaitGroup
	reader.Go(func() {
		for n, err := pipe.Read(buf); err == nil; n, err = pipe.Read(buf) {
			_, _ = sink.Write(buf[:n]) // A filter that fails passes nothing on.
		}
		if ended != nil {
			close(ended)
		}
	})
	return func() {
		_ = pipe.SetReadDeadline(time.Now()) // An open pipe always takes a deadline.
		reader.Wait()
		_ = pipe.SetReadDeadline(time.Time{})
	}
}

// await waits for the shell's end, and brings that about once the shell has run
// for timeout, not counting the time that a person spends deciding.
func (p *Process) await(exited <-chan message, timeout time.Duration) (message, error) {
	if timeout <= 0 {
		return p.link.await(exited)
	}
	began, pausedBefore := time.Now(), p.paused()
	for left := timeout; left > 0; left = timeout - time.Since(began) + p.paused() - pausedBefore {
		select {
		case m := <-exited:
			return m, nil
		case <-p.link.gone:
			return p.link.await(exited)
		case <-time.After(max(left, minWait)):
		}
	}
	p.timedOut.Store(true)
	p.stopTree()
	return p.link.await(exited)
}

func (p *Process) stopTree() {
	p.stopping.Do(func() {
		if p.running != nil {
			p.running.Stop()
			return
		}
		// A shell that resists would hold up Wait for ever. Losing the
		// supervisor ends every wait.
		if _, err := p.link.ask(message{Verb: verbStop, ID: p.id}, verbStopped); err != nil && !p.link.isBroken() {
			p.link.kill()
		}
	})
}

// readReady reads what a pipe holds, and does not wait for more.
func readReady(pipe *os.File, buf []byte) (n int) {
	if raw, err := pipe.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { n, _ = syscall.Read(int(fd), buf) }) // Any failure is nothing read.
	}
	return max(n, 0)
}

// Done is closed when the command's shell has ended.
func (p *Process) Done() <-chan struct{} { return p.done }

// Wait returns how the shell ended, with the output that has not been taken.
// The error is ErrClosed or ErrLost if it did not end by itself or by Stop.
func (p *Process) Wait() (Exit, error) {
	<-p.done
	exit := p.exit
	exit.Output = p.Take()
	return exit, p.err
}

// Stop ends the command's whole tree, or what it left behind, and waits.
func (p *Process) Stop() {
	p.stopTree()
	<-p.done
}

// Take returns what was printed since the last Take or Wait.
func (p *Process) Take() Output { return p.output.take() }

// Printed yields a value when there is output to take.
func (p *Process) Printed() <-chan struct{} { return p.output.printed }

// Tap has see called with the output that is not taken yet, with all that follows, and
// with nil when the shell ends. It must be quick, and keep none of the bytes.
func (p *Process) Tap(see func([]byte)) { p.output.tap(see) }

// Release says that nobody will take more output, so none is kept.
func (p *Process) Release() {
	if p.output.discard(); p.running != nil {
		p.running.Release()
	}
}
