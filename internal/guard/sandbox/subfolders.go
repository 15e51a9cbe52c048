package sandbox

import (
	"math"
	"os"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"reeve/internal/platform/fspath"
)

const (
	// surveyTime is how long a survey may take. Reeve waits for it, with patience.
	surveyTime = patience / 2
	// maxSubfolderDepth is how far down a sentry keeps the settings of a subfolder.
	maxSubfolderDepth = 8
)

// subfolders is a sentry's hold on the settings below the checkout's top. They get no
// mounts, which would keep their folders from being removed, as `npm ci` must.
type subfolders struct {
	territory
	last survey
	// claim shows other sentries that commands may be running in the territory.
	claim *os.File
}

// A survey is the settings of the subfolders as they were.
type survey struct {
	kept  map[string]*relic
	depth int
	// trusted is false if another sandbox's commands were running. What they had written
	// is then among the relics, and must not be put back once their sentry has undone it.
	trusted bool
}

// survey claims the territory, and returns its settings and where those that are links lead.
func (s *subfolders) survey() survey {
	if s.Top == "" {
		return survey{}
	}
	alone, began := s.stake(), time.Now()
	found, depth := s.walk(math.MaxInt32, func(entered int) bool { return entered > maxFolders || time.Since(began) > surveyTime })
	for _, path := range found {
		if target := realPath(path); target != path && target != s.Top && fspath.Within(target, s.Top) && nearest(target, s.Closed) == "" {
			found = append(found, target)
		}
	}
	return survey{rememberAll(sorted(found), s.last.kept, maxSubfolderDepth), depth, alone && s.isAlone()}
}

// stake takes a read lock on the top, which hinders nobody: no folder can be locked for
// writing. It reports whether that is the only one.
func (s *subfolders) stake() (alone bool) {
	if s.claim == nil {
		s.claim, _ = os.Open(s.Top) // With no locks to be had, each sentry takes itself to be alone.
		_ = unix.FcntlFlock(s.claim.Fd(), setOwnLock, &unix.Flock_t{Type: unix.F_RDLCK})
	}
	return s.isAlone()
}

func (s *subfolders) isAlone() bool {
	lock := unix.Flock_t{Type: unix.F_WRLCK}
	return unix.FcntlFlock(s.claim.Fd(), getOwnLock, &lock) != nil || lock.Type == unix.F_UNLCK
}

func (s *subfolders) release() {
	closeAll(s.claim)
	s.claim = nil
}

// A census is what Reeve knows of a sentry's surveys, to stand in for one that is killed.
type census struct {
	territory
	known []string
	depth int // 0 until the first survey is told whole
}

func (c *census) hear(m message) {
	switch m.Verb {
	case verbFound:
		c.known = append(c.known, string(m.Dir))
	case verbSurveyed:
		c.depth = m.Code
	default:
	}
}

// setAsideTheRest sets aside the settings that no survey has found.
func (c *census) setAsideTheRest() {
	found, _ := c.walk(c.depth, nil)
	for _, path := range found {
		if !slices.Contains(c.known, path) && isPlain(filepath.Dir(path)) {
			unlockAbove(path)
			putBack(path, nil, path)
		}
	}
}
