package sandbox

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"syscall"
	"time"
)

// settling is how long a process gets to show that it has stopped. One that waits
// in the kernel, as for a stopped child of vfork, runs no code before it stops too.
const settling = time.Second

var errWoke = errors.New("a frozen process woke up, so all were ended")

// Freeze stops every process that a command has started, daemons too, and returns
// once none runs. Until Thaw, a change to a guarded path is the person's, and stays.
// If one of them wakes meanwhile, the sandbox closes or Reeve ends, they are killed.
func (s *Sandbox) Freeze() error { return s.askAll(verbFreeze) }

// Thaw lets them run again.
func (s *Sandbox) Thaw() error { return s.askAll(verbThaw) }

func (s *Sandbox) askAll(v verb) (err error) {
	if s.remote != nil && v == verbFreeze {
		err = s.remote.Freeze()
	} else if s.remote != nil {
		err = s.remote.Thaw()
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, l := range slices.Concat(s.retired, []*link{s.inside, s.link}) {
		if l != nil && !l.isBroken() {
			_, failed := l.ask(message{Verb: v}, verbSwitched)
			if err = errors.Join(err, failed); failed == nil || v == verbThaw {
				l.standIn(v == verbThaw)
			}
		}
	}
	return err
}

// freeze lets the sentry rest once nothing runs.
func (s *supervisor) freeze() {
	s.endRest()
	err := freezeTrees(s.owns)
	if err == nil {
		s.frozen, err = takePulse(s.owns)
	}
	s.sentry.sweep()
	s.reply(message{Verb: verbSwitched, Undone: s.sentry.report()}, err)
}

// thaw puts the sentry back on duty before anything runs.
func (s *supervisor) thaw() {
	err := errWoke
	if s.endRest() {
		err = thawTrees(s.owns)
	}
	s.reply(message{Verb: verbSwitched}, err)
}

// keepWatch is the sentry's round. While the commands are frozen, it takes in what the
// person changes.
func (s *supervisor) keepWatch() {
	if s.frozen == nil {
		s.sentry.patrol()
	} else if kept := s.sentry.look(); s.stayedFrozen() {
		s.sentry.kept = kept
	}
}

// endRest takes in all that the person has changed since the commands were frozen, and
// reports whether they stayed so.
func (s *supervisor) endRest() bool {
	if s.frozen == nil {
		return true
	}
	kept, survey := s.sentry.look(), s.sentry.subfolders.survey()
	if !s.stayedFrozen() {
		return false
	}
	s.frozen = nil
	s.sentry.adopt(kept, survey)
	return true
}

// stayedFrozen reports whether no command has run since they were frozen. A stopped
// process can be woken in more ways than can be foreseen. Then all are killed, and what
// has changed since the sentry last took anything in is undone.
func (s *supervisor) stayedFrozen() bool {
	if s.frozen.isFlat() {
		return true
	}
	s.frozen = nil
	_ = endTrees(context.Background(), 0, s.owns) // The sentry stays on duty for any that are left.
	s.sentry.sweep()
	return false
}

// freezeTrees stops each process that isRoot picks, with all its kin. It looks
// again until none runs, since they may fork meanwhile.
func freezeTrees(isRoot func(process) bool) error {
	began := time.Now()
	told := map[int]time.Time{}
	for pause := time.Millisecond; time.Since(began) < patience/2; pause = min(2*pause, 25*time.Millisecond) {
		table, err := processes()
		if err != nil {
			return fmt.Errorf("listing processes: %w", err)
		}
		settled := true
		for _, p := range eldestFirst(kin(table, isRoot)) {
			if _, ok := told[p.pid]; !ok {
				// Even a stopped one may have forked since the table was read.
				told[p.pid], settled = time.Now(), false
			}
			if p.stopped {
				continue
			}
			if err := syscall.Kill(p.pid, syscall.SIGSTOP); errors.Is(err, syscall.EPERM) {
				return fmt.Errorf("process %d can't be stopped: it belongs to another user", p.pid)
			}
			settled = settled && time.Since(told[p.pid]) > settling
		}
		if settled {
			return nil
		}
		time.Sleep(pause)
	}
	return errors.New("processes start faster than they can be stopped")
}

// thawTrees continues the youngest first, so that no parent finds its child stopped.
func thawTrees(isRoot func(process) bool) error {
	table, err := processes()
	if err != nil {
		return fmt.Errorf("listing processes: %w", err)
	}
	for _, p := range slices.Backward(eldestFirst(kin(table, isRoot))) {
		_ = syscall.Kill(p.pid, syscall.SIGCONT) // It fails only for one that has ended.
	}
	return nil
}
