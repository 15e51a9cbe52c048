package sandbox

import (
	"errors"
	"fmt"
	"time"
)

// stilling is how long stopped processes get to leave the processor.
const stilling = 100 * time.Millisecond

// A pulse is a reading of stopped processes, by id, that none can run without changing.
type pulse map[int]beat

type beat struct {
	stopped bool
	ran     int64
}

func beatOf(pid int) beat {
	p, _ := describe(pid) // One that is gone is not stopped.
	return beat{p.stopped, ranFor(pid)}
}

// takePulse reads each process that isRoot picks, with all its kin. It fails if they are
// not going to stay stopped.
func takePulse(isRoot func(process) bool) (pulse, error) {
	before, errBefore := processes()
	reading, began := pulse{}, time.Now()
	for pid := range kin(before, isRoot) {
		for !isStill(pid) && time.Since(began) < stilling {
			time.Sleep(time.Millisecond)
		}
		if reading[pid] = beatOf(pid); setsAlarm(pid) {
			return nil, errors.New("a process has set a timer to wake itself")
		}
	}
	after, errAfter := processes()
	if err := errors.Join(errBefore, errAfter); err != nil {
		return nil, fmt.Errorf("listing processes: %w", err)
	}
	// One that woke before it was read may have forked.
	for pid := range kin(after, isRoot) {
		if _, read := reading[pid]; !read {
			return nil, errors.New("a process does not stay stopped")
		}
	}
	return reading, nil
}

// isFlat reports whether none of the processes has run since the reading.
func (p pulse) isFlat() bool {
	for pid, was := range p {
		if beatOf(pid) != was {
			return false
		}
	}
	return true
}
