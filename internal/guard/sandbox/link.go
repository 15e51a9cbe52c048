package sandbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"
)

// A link is Reeve's hold on one supervisor.
type link struct {
	supervisor *exec.Cmd
	wire       *wire
	mark       mark
	env        []string  // what the proxy adds to each command
	complaints collector // from the program that confines the supervisor
	release    func()
	plan       *plan    // nil if it is unconfined
	watched    []string // by the sentry
	workers    sync.WaitGroup
	// gone is closed once the supervisor and all its commands are.
	gone     chan struct{}
	leftover error // why some of them are not; set before gone closes

	mu      sync.Mutex
	fate    error // ErrClosed or ErrLost, once no more commands are taken
	lastID  int
	waiting map[expectation]chan message
	// lastPatrol stands in for the sentry. undone is what that has put back, until it is taken.
	lastPatrol func()
	undone     []string
	// subfolders is what the supervisor has told of them, for the last patrol.
	subfolders census
}

// An expectation names a reply that someone waits for.
type expectation struct {
	verb verb
	id   int
}

// launch starts a supervisor, in its own session so that Ctrl-C and the end of
// Reeve's process group leave it alive to clean up. It returns the descriptors
// that a confined one hands out.
func launch(spec Spec, how launcher) (*link, []int, error) {
	l := &link{mark: ownerMark(spec.Owner).newSupervisor(), gone: make(chan struct{}), waiting: map[expectation]chan message{}, release: how.release}
	if l.release == nil {
		l.release = func() {}
	}
	if how.confinement != nil {
		l.watched, l.subfolders.territory = how.confinement.Watch, how.confinement.Subfolders
	}
	l.standIn(true)
	if err := l.spawn(how); err != nil {
		l.release()
		return nil, nil, err
	}
	l.workers.Go(l.listen)
	if how.confinement == nil {
		return l, nil, nil
	}
	ready, err := l.ask(message{Verb: verbConfine, Confinement: how.confinement}, verbReady)
	if err != nil {
		_ = l.close() // It has run no command.
		return nil, nil, errors.New(firstLine(string(l.complaints.take().Bytes()), err))
	}
	return l, ready.fds, nil
}

func (l *link) spawn(how launcher) error {
	self, err := executable()
	if err != nil {
		return fmt.Errorf("finding Reeve's own program: %w", err)
	}
	ours, theirs, err := socketPair()
	if err != nil {
		return fmt.Errorf("making a socket for the command supervisor: %w", err)
	}
	defer closeAll(theirs)
	if l.wire, err = newWire(ours); err != nil {
		return fmt.Errorf("making a socket for the command supervisor: %w", err)
	}
	l.supervisor = &exec.Cmd{
		Path:        self,
		Args:        []string{"reeve", superviseFlag, string(l.mark)},
		Env:         l.mark.on(append(without(how.env, "FORCE_COLOR", "CLICOLOR_FORCE"), unattended()...)),
		Dir:         "/",
		ExtraFiles:  append([]*os.File{theirs}, how.files...),
		SysProcAttr: &syscall.SysProcAttr{Setsid: true},
	}
	if how.wrapper != nil {
		l.supervisor.Path, l.supervisor.Stderr, l.supervisor.WaitDelay = how.wrapper[0], &l.complaints, patience
		l.supervisor.Args = slices.Concat(how.wrapper, []string{cmp.Or(how.program, self)}, l.supervisor.Args[1:])
	}
	if err := l.supervisor.Start(); err != nil {
		return errors.Join(fmt.Errorf("starting the command supervisor: %w", err), l.wire.conn.Close())
	}
	return nil
}

// firstLine returns what a program said of its failure, or else err.
func firstLine(said string, err error) string {
	line, _, _ := strings.Cut(strings.TrimSpace(said), "\n")
	return cmp.Or(line, err.Error())
}

// listen hands out replies until the supervisor goes, and then does its last
// duty for it if it could not.
func (l *link) listen() {
	defer close(l.gone)
	defer l.release()
	for m, err := l.wire.receive(); err == nil; m, err = l.wire.receive() {
		key := expectation{m.Verb, m.ID}
		l.mu.Lock()
		for _, path := range m.Undone {
			l.undone = noteUndone(l.undone, path)
		}
		l.subfolders.hear(m)
		if reply, ok := l.waiting[key]; ok {
			reply <- m
			delete(l.waiting, key)
		}
		l.mu.Unlock()
	}
	l.seal(ErrLost)
	_ = l.wire.conn.Close()
	if l.supervisor.Wait() != nil {
		l.leftover = l.mark.endAll(context.Background())
		l.mu.Lock()
		defer l.mu.Unlock()
		l.lastPatrol()
	}
}

// standIn readies the last patrol over the files as they are, or calls it off.
func (l *link) standIn(onDuty bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.lastPatrol = func() {}; onDuty {
		patrol := lastPatrol(l.watched)
		l.lastPatrol = func() {
			patrol()
			l.subfolders.setAsideTheRest()
		}
	}
}

// seal takes no more commands. The first reason stands.
func (l *link) seal(fate error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.fate == nil {
		l.fate = fate
	}
}

func (l *link) isBroken() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.fate != nil
}

// admit numbers a new command, and keeps close waiting until workers.Done.
func (l *link) admit() (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.fate != nil {
		return 0, l.fate
	}
	l.workers.Add(1)
	l.lastID++
	return l.lastID, nil
}

func (l *link) expect(v verb, id int) <-chan message {
	reply := make(chan message, 1)
	l.mu.Lock()
	defer l.mu.Unlock()
	l.waiting[expectation{v, id}] = reply
	return reply
}

func (l *link) forget(v verb, id int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	delete(l.waiting, expectation{v, id})
}

// await returns a reply, or the reason that none will come.
func (l *link) await(reply <-chan message) (message, error) {
	select {
	case m := <-reply:
		return m, nil
	case <-l.gone:
	}
	if len(reply) > 0 {
		return <-reply, nil
	}
	return message{Code: -1}, l.fate
}

// ask sends a request and waits for its answer. A supervisor that gives none,
// because a command has frozen it, is killed.
func (l *link) ask(request message, answer verb) (message, error) {
	reply := l.expect(answer, request.ID)
	defer time.AfterFunc(patience, l.kill).Stop()
	if l.wire.send(request) != nil && !l.isBroken() {
		l.kill()
	}
	m, err := l.await(reply)
	if m.Error != "" {
		return m, errors.New(m.Error)
	}
	return m, err
}

// retire lets the supervisor go once its processes have, and reports whether
// any is left.
func (l *link) retire() (busy bool) {
	m, err := l.ask(message{Verb: verbRetire}, verbRetiring)
	return err == nil && m.Code != 0
}

func (l *link) kill() {
	_ = l.supervisor.Process.Kill() // It fails only if the supervisor is gone already.
}

func (l *link) close() error {
	l.seal(ErrClosed)
	defer time.AfterFunc(patience, l.kill).Stop()
	_ = l.wire.conn.CloseWrite() // It fails only if the supervisor is gone already.
	l.workers.Wait()
	return l.leftover
}
