// Package sandbox is where every command runs. No command waits for a terminal,
// its output takes constant memory, and nothing that it starts outlives the
// sandbox, even when Reeve itself is killed.
//
// The commands are children of a supervisor: a second copy of this program,
// which ends them all when its socket to Reeve closes. Given Bounds, the
// supervisor is confined once, and every command inherits that.
package sandbox

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"os"
	"slices"
	"strings"
	"sync"
	"time"
)

var (
	// ErrClosed is the fate of a command that was running when its sandbox closed.
	ErrClosed = errors.New("the command was ended because its sandbox closed")
	// ErrLost is the fate of a command whose supervisor was killed.
	ErrLost = errors.New("the process that supervises commands was killed, so every running command was ended")
)

// MaxLoopback bounds Spec.Loopback.
const MaxLoopback = 16

// A Spec says what a sandbox is like.
type Spec struct {
	// Owner names whose commands these are, for EndAll.
	Owner string
	// Env is the whole environment of each command. Nil means this process's own.
	Env []string
	// Level is how commands are confined, as Probe found. "" is None.
	Level Level
	// Sealed is for commands and variables of somebody who does not own the machine. None
	// runs unconfined, and no variable steers what runs before the bounds hold.
	Sealed bool
	// Bounds is called before each command, and an error refuses that. When they
	// change, later commands get a new sandbox while running ones keep the old.
	// Nil leaves commands unconfined.
	Bounds func() (Bounds, error)
	// Proxy serves a listener that confined commands can reach, and returns the
	// variables that point them to it. Nil means no network.
	Proxy func(net.Listener) (env []string, stop func())
	// Loopback lists up to MaxLoopback addresses on the host's loopback that confined
	// commands can reach. Where they have a loopback of their own, Forward serves a
	// listener that stands in for each.
	Loopback []netip.AddrPort
	Forward  func(listener net.Listener, address netip.AddrPort) (stop func())
	// Filter, unless nil, wraps the writer that takes a command's output. It is
	// closed when the shell ends, and another takes what its children print later.
	Filter func(io.Writer) io.WriteCloser
	// Paused, unless nil, is the total time so far that a person has spent
	// deciding. A command's Timeout does not count it.
	Paused func() time.Duration
	// Executor, unless nil, runs the commands, and needs Bounds. Of the variables that
	// this process was started with, only those that Carried names go there.
	Executor Executor
	Carried  []string
}

// A Command is a shell script, and how to run it.
type Command struct {
	Script string
	// Dir is the folder to start in. Empty means this process's own.
	Dir string
	// Timeout, unless zero, is when the command's whole tree is ended.
	Timeout time.Duration
	Input   Input
	// Stdout, if set, takes the command's standard output, raw. Only stderr is then collected.
	Stdout *os.File
	// Outside runs the command unconfined, though still supervised.
	Outside bool
	// Here runs it on this machine, even if there is an executor.
	Here bool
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

	undone []string
	plan   *plan // nil if the command was unconfined
	// away is set if an executor ran it, and bound is what that had to explain.
	away  bool
	bound string
}

// A Sandbox runs commands, any number at once. It costs nothing until the first.
type Sandbox struct {
	spec      Spec
	remote    Remote // nil without an executor
	followers sync.WaitGroup

	mu      sync.Mutex
	link    *link   // the unconfined supervisor; nil while none runs
	inside  *link   // the confined one, likewise
	bounds  Bounds  // what inside was made from
	retired []*link // confined by earlier bounds, and still running something
	scratch scratch
}

// New returns a sandbox. The program must call Supervise first.
func New(spec Spec) *Sandbox {
	if spec.Owner == "" {
		spec.Owner = rand.Text()
	}
	if spec.Env == nil {
		spec.Env = os.Environ()
	}
	if spec.Sealed {
		spec.Env = slices.DeleteFunc(slices.Clone(spec.Env), actsOutside)
	}
	if spec.Bounds == nil || spec.Level == "" {
		spec.Level = None
	}
	if spec.Paused == nil {
		spec.Paused = func() time.Duration { return 0 }
	}
	s := &Sandbox{spec: spec}
	if spec.Executor != nil {
		s.remote = spec.Executor.Open(spec)
	}
	return s
}

// actsOutside reports a variable that the loader of the wrapper heeds, or that names a file which a plan copies in.
func actsOutside(variable string) bool {
	return slices.ContainsFunc(strings.Fields(`LD_ DYLD_ GCONV_PATH= GLIBC_TUNABLES= LOCPATH= NLSPATH= MALLOC_
		GOENV= GOROOT= NPM_CONFIG_USERCONFIG= GIT_CONFIG_SYSTEM= GIT_CONFIG_GLOBAL=`), func(prefix string) bool {
		return strings.HasPrefix(strings.ToUpper(variable), prefix)
	})
}

// Level names how strongly commands are confined.
func (s *Sandbox) Level() string {
	if s.remote != nil {
		return s.spec.Executor.Level()
	}
	return string(s.spec.Level)
}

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
	if s.spec.Sealed && (c.Outside || s.spec.Level == None) {
		return nil, errors.New("a tenant's commands run only in the sandbox")
	}
	if s.remote != nil && !c.Here {
		return s.startAway(ctx, c)
	} else if s.remote != nil && s.spec.Level == None && s.spec.Executor.Confines() {
		return nil, errNoneHere
	}
	connect := s.connectOutside
	if !c.Outside && s.spec.Level != None {
		bounds, err := s.spec.Bounds()
		if err != nil {
			return nil, err
		}
		connect = func() (*link, error) { return s.connectInside(bounds) }
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	l, err := connect()
	if err != nil {
		return nil, err
	}
	return l.start(ctx, c, s.spec)
}

// Close ends every process that a command started, and waits until they are
// gone. The sandbox can be used again.
func (s *Sandbox) Close() (err error) {
	if s.remote != nil {
		err = s.remote.Close()
		s.followers.Wait()
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	// The oldest sentry has the last word, as it saw the files before any of the commands did.
	for _, l := range slices.Backward(append(s.retired, s.inside, s.link)) {
		if l != nil {
			err = errors.Join(err, l.close())
		}
	}
	err = errors.Join(err, s.scratch.Remove())
	s.link, s.inside, s.retired, s.scratch = nil, nil, nil, scratch{}
	return err
}

// connectOutside returns the link to a live unconfined supervisor, starting one
// if need be.
func (s *Sandbox) connectOutside() (_ *link, err error) {
	if s.link != nil && !s.link.isBroken() {
		return s.link, nil
	}
	if s.link != nil {
		_ = s.link.close() // A process that can't be ended is no reason to refuse new ones.
	}
	s.link, _, err = launch(s.spec, launcher{env: s.spec.Env})
	return s.link, err
}

// connectInside does the same for a supervisor that is confined to bounds.
func (s *Sandbox) connectInside(bounds Bounds) (*link, error) {
	if s.inside != nil && !s.inside.isBroken() && s.bounds.equal(bounds) && !s.inside.plan.isStale() {
		return s.inside, nil
	}
	s.retire()
	l, p, err := s.confined(bounds)
	if err != nil {
		return nil, fmt.Errorf("starting the %s sandbox: %w", s.spec.Level, err)
	}
	s.inside, s.bounds, l.plan = l, bounds.clone(), p
	return l, nil
}

// retire gives the confined supervisor no more commands, and closes those that
// have nothing left to run.
func (s *Sandbox) retire() {
	if s.inside != nil {
		s.retired, s.inside = append(s.retired, s.inside), nil
	}
	s.retired = slices.DeleteFunc(s.retired, func(l *link) bool {
		if !l.isBroken() && l.retire() {
			return false
		}
		_ = l.close() // A process that can't be ended is no reason to refuse new ones.
		return true
	})
}
