// Package sandbox is where every command runs. No command waits for a terminal,
// its output takes constant memory, and nothing that it starts outlives the
// sandbox, even when Reeve itself is killed.
//
// The commands are children of a supervisor: a second copy of this program,
// which ends them all when its socket to Reeve closes.
package sandbox

import (
	"context"
	"crypto/rand"
	"errors"
	"os"
	"sync"
	"time"
)

var (
	// ErrClosed is the fate of a command that was running when its sandbox closed.
	ErrClosed = errors.New("the command was ended because its sandbox closed")
	// ErrLost is the fate of a command whose supervisor was killed.
	ErrLost = errors.New("the process that supervises commands was killed, so every running command was ended")
)

// A Spec says what a sandbox is like.
type Spec struct {
	// Owner names whose commands these are, for EndAll.
	Owner string
	// Env is the whole environment of each command. Nil means this process's own.
	Env []string
}

// A Command is a shell script, and how to run it.
type Command struct {
	Script string
	// Dir is the folder to start in. Empty means this process's own.
	Dir string
	// Timeout, unless zero, is when the command's whole tree is ended.
	Timeout time.Duration
	Input   Input
}

// An Exit is how a command ended.
type Exit struct {
	// Code is the shell's exit status: 128+n after signal n, -1 if unknown.
	Code     int
	TimedOut bool
	Duration time.Duration
	// Dir is the folder that the shell was in at its end, or "" if unknown.
	Dir    string
	Output Output
}

// A Sandbox runs commands, any number at once. It costs nothing until the first.
type Sandbox struct {
	spec Spec

	mu   sync.Mutex
	link *link // nil while no supervisor runs
}

// New returns a sandbox. The program must call Supervise first.
func New(spec Spec) *Sandbox {
	if spec.Owner == "" {
		spec.Owner = rand.Text()
	}
	if spec.Env == nil {
		spec.Env = os.Environ()
	}
	return &Sandbox{spec: spec}
}

// Level names how strongly commands are confined.
func (*Sandbox) Level() string { return "none" }

// Run runs a command until its shell ends. A child that it leaves behind lives
// until the sandbox closes. If ctx ends first, so does the command's whole
// tree, and Run returns ctx's cause beside the output so far.
func (s *Sandbox) Run(ctx context.Context, c Command) (Exit, error) {
	p, err := s.Start(ctx, c)
	if err != nil {
		return Exit{Code: -1}, err
	}
	defer p.Release()
	select {
	case <-p.Done():
		return p.Wait()
	case <-ctx.Done():
		p.Stop()
		exit, _ := p.Wait() // The cause matters more than how the shell took it.
		return exit, context.Cause(ctx)
	}
}

// Start starts a command, which goes on whatever becomes of ctx.
func (s *Sandbox) Start(ctx context.Context, c Command) (*Process, error) {
	if err := context.Cause(ctx); err != nil {
		return nil, err
	}
	c, err := c.checked()
	if err != nil {
		return nil, err
	}
	l, err := s.connect()
	if err != nil {
		return nil, err
	}
	return l.start(c)
}

// Close ends every process that a command started, and waits until they are
// gone. The sandbox can be used again.
func (s *Sandbox) Close() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.link == nil {
		return nil
	}
	err := s.link.close()
	s.link = nil
	return err
}

// connect returns the link to a live supervisor, starting one if need be.
func (s *Sandbox) connect() (*link, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.link != nil && !s.link.isBroken() {
		return s.link, nil
	}
	if s.link != nil {
		_ = s.link.close() // A process that can't be ended is no reason to refuse new ones.
	}
	var err error
	s.link, err = launch(s.spec)
	return s.link, err
}
