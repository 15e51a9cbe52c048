package sandbox

import (
	"crypto/rand"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"reeve/internal/platform/fspath"
)

const (
	patrolEvery = 50 * time.Millisecond
	// Of a guarded folder, a sentry keeps this many entries, this far down.
	maxKept, maxKeptDepth = 256, 2
	// maxKeptBytes is how much it keeps of all paths together, where an entry counts as
	// entryBytes more than its content. It keeps as much again of those in subfolders.
	maxKeptBytes, entryBytes = 64 << 20, 512
	// maxUndone is how many paths one notice names.
	maxUndone = 20
)

// A sentry guards the paths that the kernel can't: under bubblewrap links and
// those that don't exist, which have nothing to mount on, and under Landlock
// all that lie in a writable folder. While any process can run, it renames what
// appears or changes there, and puts back what was. It runs in the supervisor,
// so it is confined itself and outlasts a Reeve that is killed.
//
// It patrols those paths often. The settings in the checkout's subfolders take a
// walk to find, so it sweeps those only when a command ends or is frozen.
//
// A seccomp listener could refuse the write itself, but would let a signal
// fail an innocent open or mkdir with EINTR.
type sentry struct {
	paths  []string
	kept   map[string]*relic
	ticker *time.Ticker // nil while no process can run
	undone []string

	subfolders subfolders
	// tell passes on what Reeve needs to stand in for the sentry.
	tell func(message)
}

// post starts a watch, unless one is on. Changes until then are the person's.
func (s *sentry) post() {
	if s.ticker == nil && (len(s.paths) > 0 || s.subfolders.Top != "") {
		s.adopt(s.look(), s.subfolders.survey())
		s.ticker = time.NewTicker(patrolEvery)
	}
}

// look returns the paths as they are.
func (s *sentry) look() map[string]*relic { return rememberAll(s.paths, s.kept, maxKeptDepth) }

// adopt makes what was seen the state to keep.
func (s *sentry) adopt(kept map[string]*relic, seen survey) {
	for path := range seen.kept {
		if _, told := s.subfolders.last.kept[path]; !told {
			s.tell(message{Verb: verbFound, Dir: []byte(path)})
		}
	}
	if seen.depth != s.subfolders.last.depth {
		s.tell(message{Verb: verbSurveyed, Code: seen.depth})
	}
	s.kept, s.subfolders.last = kept, seen
}

func (s *sentry) dismiss() {
	if s.subfolders.release(); s.ticker != nil {
		s.ticker.Stop()
		s.ticker = nil
	}
}

func (s *sentry) due() <-chan time.Time {
	if s.ticker == nil {
		return nil
	}
	return s.ticker.C
}

func (s *sentry) patrol() {
	if s.ticker == nil {
		return
	}
	for _, path := range s.paths {
		s.restore(path, s.kept[path], path, true)
	}
}

// sweep is a patrol that covers the subfolders too. Settings whose folder is gone are
// let go with it.
func (s *sentry) sweep() {
	if s.patrol(); s.ticker == nil {
		return
	}
	last := s.subfolders.last
	found, _ := s.subfolders.walk(last.depth, nil)
	for _, path := range sorted(slices.AppendSeq(found, maps.Keys(last.kept))) {
		if _, err := os.Lstat(path); os.IsPermission(err) {
			unlockAbove(path)
		}
		if isPlain(filepath.Dir(path)) {
			s.restore(path, last.kept[path], path, last.trusted)
		}
	}
}

// report returns the paths put back since the last report.
func (s *sentry) report() (undone []string) {
	undone, s.undone = s.undone, nil
	return undone
}

// restore puts back path, which is top or lies in it. Unless was is trusted, it only sets
// aside what differs.
func (s *sentry) restore(path string, was *relic, top string, trusted bool) {
	info, err := os.Lstat(path)
	if os.IsPermission(err) {
		unlockAbove(path)
		info, _ = os.Lstat(path) // Nil stands for what is not there.
	}
	if !was.matches(path, info) {
		if !trusted {
			was = nil
		}
		if was == nil && info == nil {
			return
		}
		unlockAbove(path)
		putBack(path, was, top)
		s.undone = noteUndone(s.undone, path)
	}
	if was == nil || was.entries == nil {
		return
	}
	entries, _ := os.ReadDir(path) // A folder that can't be listed fails again at the next patrol.
	for _, entry := range entries {
		if _, known := was.entries[entry.Name()]; !known {
			s.restore(filepath.Join(path, entry.Name()), nil, top, trusted)
		}
	}
	for name, entry := range was.entries {
		s.restore(filepath.Join(path, name), entry, top, trusted)
	}
}

// unlockAbove undoes a command's attempt to keep the sentry out by a folder's mode.
func unlockAbove(path string) {
	if dir := filepath.Dir(path); dir != path {
		unlockAbove(dir)
		if info, err := os.Stat(dir); err == nil && info.IsDir() && info.Mode()&0o700 != 0o700 && dir != "/" {
			_ = os.Chmod(dir, info.Mode()|0o700) // It fails on a folder that is not the commands' to lock.
		}
	}
}

const refusedSuffix = ".refused-"

// putBack destroys nothing, since the change may have been the person's. What
// fails is tried again at the next patrol.
func putBack(path string, was *relic, top string) {
	if was != nil && was.partial {
		return
	}
	_ = os.Rename(path, top+refusedSuffix+rand.Text()[:6])
	if was == nil {
		return
	}
	switch mode := was.info.Mode(); {
	case mode&fs.ModeSymlink != 0:
		_ = os.Symlink(was.content, path)
	case mode.IsDir():
		_, _ = os.Mkdir(path, mode), os.Chmod(path, mode)
	case mode.IsRegular():
		_, _ = os.WriteFile(path, []byte(was.content), mode), os.Chmod(path, mode)
	}
}

// lastPatrol returns what stands in for the sentry of a supervisor that is
// killed: it sets aside whichever of paths have appeared since this call.
func lastPatrol(paths []string) func() {
	absent := slices.DeleteFunc(slices.Clone(paths), fspath.Exists)
	return func() {
		for _, path := range absent {
			if fspath.Exists(path) && isPlain(filepath.Dir(path)) {
				unlockAbove(path)
				putBack(path, nil, path)
			}
		}
	}
}

func noteUndone(undone []string, path string) []string {
	if len(undone) == maxUndone || slices.Contains(undone, path) {
		return undone
	}
	return append(undone, path)
}

// TakeUndone returns up to 20 guarded paths that the command's sandbox has put back
// since the last call. It is up to date once that is frozen or closed.
func (p *Process) TakeUndone() (paths []string) {
	if p.link == nil {
		return p.remote.TakeUndone()
	}
	p.link.mu.Lock()
	defer p.link.mu.Unlock()
	paths, p.link.undone = p.link.undone, nil
	return paths
}

const undonePrefix = "reeve: read-only in the sandbox, and so put back: "

// TellsOfUndoing reports whether a command's output says that a write was undone.
func TellsOfUndoing(output string) bool { return strings.Contains(output, undonePrefix) }

func undoneNotice(paths []string) string {
	return fmt.Sprintf("\n"+undonePrefix+"%s. What was written is kept as *%s*.\n",
		strings.Join(paths, ", "), refusedSuffix)
}
