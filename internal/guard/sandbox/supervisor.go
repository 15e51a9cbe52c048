package sandbox

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"os/signal"
	"runtime"
	"slices"
	"sync"
	"syscall"
)

const (
	// superviseFlag makes this program a supervisor. A test binary that forgets
	// to call Supervise rejects it, and so does not run its tests again.
	superviseFlag = "--supervise-commands"
	socketFD      = 3
	// programFD is how bubblewrap reaches this program, wherever its file is.
	programFD = 4
	// maxDirReport holds both of a shell's reports of its last folder.
	maxDirReport = 16 << 10
)

// Supervise must be the first call in main and in TestMain. It returns at once,
// unless this process was started as a supervisor: then it never returns.
func Supervise() {
	if len(os.Args) != 3 || os.Args[1] != superviseFlag {
		return
	}
	// It mostly waits, and more processors would only start and wake more threads.
	runtime.GOMAXPROCS(1)
	code := 0
	if err := supervise(mark(os.Args[2])); err != nil {
		code = 1
	}
	// os.Exit would wait a second under the race detector.
	syscall.Exit(code)
}

// A supervisor starts, reaps and ends the commands of one sandbox.
type supervisor struct {
	wire     *wire
	mark     mark
	shell    shell
	running  map[int]child // by process id
	stoppers sync.WaitGroup
	sentry   sentry
	sockets  []*os.File // the listeners that Reeve serves
	ownPorts []int      // their ports
	retiring bool
	frozen   pulse // nil unless the commands are
	// immune is set when any signal can only have come from a command.
	immune bool
}

// A child is a command's shell.
type child struct {
	id        int
	dirReport *os.File
}

func supervise(m mark) error {
	w, err := newWire(os.NewFile(socketFD, "socket"))
	if err != nil {
		return err
	}
	if err := adoptOrphans(); err != nil {
		return err
	}
	s := &supervisor{wire: w, mark: m, shell: findShell(), running: map[int]child{}}
	onOwnThread(func() {
		s.serve()
		err = s.endEverything()
		if undone := s.sentry.report(); len(undone) > 0 {
			s.reply(message{Verb: verbLeaving, Undone: undone}, nil)
		}
	})
	return err
}

// serve answers requests until the socket closes or a signal says to go.
func (s *supervisor) serve() {
	exits, quit := make(chan os.Signal, 1), make(chan os.Signal, 1)
	signal.Notify(exits, syscall.SIGCHLD)
	signal.Notify(quit, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGINT)
	requests := make(chan message)
	go func() { // It ends with the process.
		defer close(requests)
		for m, err := s.wire.receive(); err == nil; m, err = s.wire.receive() {
			requests <- m
		}
	}()
	for {
		select {
		case m := <-requests:
			switch m.Verb {
			case verbConfine:
				if s.confine(m.Confinement) != nil {
					return
				}
			case verbRetire:
				s.retiring = true
				s.reportRetiring()
			case verbStart:
				s.reply(message{Verb: verbStarted, ID: m.ID}, s.start(m))
			case verbStop:
				s.stop(m.ID)
			case verbDial:
				s.stoppers.Go(func() { s.dial(m) })
			case verbFreeze:
				s.freeze()
			case verbThaw:
				s.thaw()
			default:
				return
			}
		case <-exits:
			if !s.reap() && s.retiring && adoptsOrphans {
				return
			}
		case <-s.sentry.due():
			s.keepWatch()
		case <-quit:
			if !s.immune {
				return
			}
		}
	}
}

// confine restricts the thread that starts commands, and tells Reeve how it went.
func (s *supervisor) confine(c *confinement) (err error) {
	ready := message{Verb: verbReady}
	defer func() { s.reply(ready, err) }()
	if s.immune = c.Level == Bubblewrap; s.immune {
		signal.Notify(make(chan os.Signal, 1))
	}
	s.sentry.paths, s.sentry.subfolders.territory = c.Watch, c.Subfolders
	s.sentry.tell = func(m message) { s.reply(m, nil) }
	var addresses []netip.AddrPort
	if c.Level == Bubblewrap {
		addresses = c.Loopback
	}
	// The proxy comes last, so that it takes no port that is named.
	if c.Listen {
		addresses = append(addresses, netip.MustParseAddrPort("127.0.0.1:0"))
	}
	for _, address := range addresses {
		socket, err := listeningSocket(address)
		if err != nil {
			return err
		}
		s.sockets, ready.fds = append(s.sockets, socket), append(ready.fds, int(socket.Fd()))
		s.ownPorts = append(s.ownPorts, portOf(int(socket.Fd())))
	}
	return c.restrict()
}

func listeningSocket(address netip.AddrPort) (*os.File, error) {
	listener, err := net.ListenTCP("tcp", net.TCPAddrFromAddrPort(address))
	if errors.Is(err, syscall.EACCES) {
		return nil, fmt.Errorf("port %d can't be forwarded into the sandbox: use one above 1023", address.Port())
	} else if err != nil {
		return nil, err
	}
	socket, err := listener.File()
	return socket, errors.Join(err, listener.Close())
}

func (s *supervisor) reportRetiring() {
	m := message{Verb: verbRetiring}
	if s.reap() {
		m.Code = 1
	}
	s.reply(m, nil)
}

func (s *supervisor) reply(m message, err error) {
	if err != nil {
		m.Error = err.Error()
	}
	_ = s.wire.send(m) // If Reeve is gone, serve finds out by reading.
}

// start runs a command in a session of its own, and so without the person's terminal.
func (s *supervisor) start(m message) error {
	for _, fd := range m.fds {
		defer syscall.Close(fd) //nolint:errcheck,gocritic // The shell has its own copies by then.
	}
	if len(m.fds) != 3 {
		return errors.New("its pipes did not arrive: too many files may be open")
	}
	report, reporter, err := os.Pipe()
	if err != nil {
		return err
	}
	defer closeAll(reporter)
	files := slices.Repeat([]uintptr{^uintptr(0)}, s.shell.dirFD+1) // All ones means closed.
	files[0], files[1], files[2] = uintptr(m.fds[0]), uintptr(m.fds[1]), uintptr(m.fds[2])
	files[s.shell.dirFD] = reporter.Fd()
	args, env := s.shell.invocation(string(m.Script), string(m.Dir))
	s.endRest()
	s.sentry.post()
	pid, err := syscall.ForkExec(s.shell.path, args, &syscall.ProcAttr{
		Dir:   string(m.Dir),
		Env:   s.mark.command(m.ID).on(with(env, m.Env...)),
		Files: files,
		Sys:   &syscall.SysProcAttr{Setsid: true, Setctty: m.Terminal},
	})
	if err != nil {
		closeAll(report)
		return fmt.Errorf("%s in %s: %w", s.shell.path, m.Dir, err)
	}
	s.running[pid] = child{m.ID, report}
	return nil
}

// reap collects every child that has ended, adopted ones too, and reports
// whether any is left.
func (s *supervisor) reap() (busy bool) {
	ended, busy := s.collect()
	if len(ended) > 0 || !busy {
		s.sentry.sweep()
	}
	if !busy {
		s.frozen = nil
		s.sentry.dismiss()
	}
	for _, m := range ended {
		m.Undone = s.sentry.report()
		s.reply(m, nil)
	}
	return busy
}

func (s *supervisor) collect() (ended []message, busy bool) {
	for {
		var status syscall.WaitStatus
		pid, err := syscall.Wait4(-1, &status, syscall.WNOHANG, nil)
		if pid <= 0 {
			return ended, !errors.Is(err, syscall.ECHILD)
		}
		c, ok := s.running[pid]
		if !ok {
			continue
		}
		delete(s.running, pid)
		code := status.ExitStatus()
		if status.Signaled() {
			code = 128 + int(status.Signal())
		}
		ended = append(ended, message{Verb: verbExited, ID: c.id, Code: code, Dir: c.lastDir()})
	}
}

func (c child) lastDir() []byte {
	defer closeAll(c.dirReport)
	buf := make([]byte, maxDirReport)
	reports := bytes.Split(buf[:readReady(c.dirReport, buf)], []byte{0})
	if len(reports) < 2 {
		return nil
	}
	return reports[len(reports)-2]
}

// stop ends one command's tree, while the others carry on.
func (s *supervisor) stop(id int) {
	var shell process
	for pid, c := range s.running {
		if c.id == id {
			shell, _ = describe(pid)
		}
	}
	alone := shell.pid != 0 && len(s.running) == 1
	self, clock := os.Getpid(), now()
	belongs := func(p process) bool {
		if shell.pid != 0 && p.session == shell.pid || s.mark.command(id).isOn(p.pid) {
			return true
		}
		// A daemon may shed its parent, its session and its environment. If it
		// was born while only this command ran, it is this command's.
		return alone && p.parent == self && p.isYoungerThan(shell) && p.born <= clock && !s.mark.isOn(p.pid)
	}
	s.stoppers.Go(func() {
		s.reply(message{Verb: verbStopped, ID: id}, endTrees(context.Background(), grace, belongs))
	})
}

func (s *supervisor) owns(p process) bool { return p.parent == os.Getpid() || s.mark.isOn(p.pid) }

func (s *supervisor) endEverything() error {
	defer s.stoppers.Wait()
	notice := grace
	if s.frozen != nil {
		notice = 0 // Woken to end, it might run with mounts gone.
	}
	if s.endRest(); !s.reap() && adoptsOrphans {
		return nil
	}
	err := endTrees(context.Background(), notice, s.owns)
	clear(s.running) // Reeve is to learn that the sandbox closed, not that a shell was signalled.
	s.reap()
	return err
}
