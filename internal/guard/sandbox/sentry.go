package sandbox

import (
	"crypto/rand"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"reeve/internal/platform/fspath"
)

const (
	patrolEvery = 50 * time.Millisecond
	// Of a guarded folder, a sentry keeps this many entries, this far down.
	maxKept, maxKeptDepth = 256, 2
	// maxUndone is how many paths one notice names.
	maxUndone = 20
)

// A sentry guards the paths that the kernel can't: under bubblewrap links and
// those that don't exist, which have nothing to mount on, and under Landlock
// all that lie in a writable folder. While any process can run, it renames what
// appears or changes there, and puts back what was. It runs in the supervisor,
// so it is confined itself and outlasts a Reeve that is killed.
//
// A seccomp listener could refuse the write itself, but would let a signal
// fail an innocent open or mkdir with EINTR.
type sentry struct {
	paths  []string
	kept   map[string]*relic
	ticker *time.Ticker // nil while no process can run
	undone []string
}

// A relic is a file, link or folder as it was. Nil is the absence of one.
type relic struct {
	info    fs.FileInfo
	content string            // a file's, or a link's target
	entries map[string]*relic // a folder's; nil if it has too many, or lies too deep
}

// post starts a watch, unless one is on. Changes until then are the person's.
func (s *sentry) post() {
	if s.ticker != nil || len(s.paths) == 0 {
		return
	}
	kept := map[string]*relic{}
	for _, path := range s.paths {
		kept[path] = remember(path, s.kept[path], maxKeptDepth)
	}
	s.kept, s.ticker = kept, time.NewTicker(patrolEvery)
}

func (s *sentry) dismiss() {
	if s.ticker != nil {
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
		s.restore(path, s.kept[path], path)
	}
}

// report returns the paths put back since the last report.
func (s *sentry) report() (undone []string) {
	undone, s.undone = s.undone, nil
	return undone
}

func remember(path string, before *relic, depth int) *relic {
	info, err := os.Lstat(path)
	if err != nil {
		return nil
	}
	if !info.IsDir() && before != nil && isUnchanged(before.info, info) {
		return before
	}
	r := &relic{info: info, content: contentOf(path, info)}
	if !info.IsDir() || depth == 0 {
		return r
	}
	if entries, err := os.ReadDir(path); err == nil && len(entries) <= maxKept {
		r.entries = map[string]*relic{}
		for _, entry := range entries {
			var old *relic
			if before != nil {
				old = before.entries[entry.Name()]
			}
			r.entries[entry.Name()] = remember(filepath.Join(path, entry.Name()), old, depth-1)
		}
	}
	return r
}

func contentOf(path string, info fs.FileInfo) string {
	if info.Mode().IsRegular() {
		return readSettings(path)
	}
	target, _ := os.Readlink(path) // Only a link has one.
	return target
}

// isUnchanged goes by the time of change, which no command can set back.
func isUnchanged(was, is fs.FileInfo) bool {
	return os.SameFile(was, is) && was.Size() == is.Size() && changedAt(was.Sys().(*syscall.Stat_t)) == changedAt(is.Sys().(*syscall.Stat_t))
}

func (r *relic) matches(path string, info fs.FileInfo) bool {
	if r == nil || info == nil {
		return r == nil && info == nil
	}
	return r.info.Mode() == info.Mode() && (info.IsDir() || isUnchanged(r.info, info) || r.content == contentOf(path, info))
}

// restore puts back path, which is top or lies in it.
func (s *sentry) restore(path string, was *relic, top string) {
	info, err := os.Lstat(path)
	if os.IsPermission(err) {
		unlockAbove(path)
		info, _ = os.Lstat(path) // Nil stands for what is not there.
	}
	if !was.matches(path, info) {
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
			s.restore(filepath.Join(path, entry.Name()), nil, top)
		}
	}
	for name, entry := range was.entries {
		s.restore(filepath.Join(path, name), entry, top)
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
	if was != nil && was.info.Mode().IsRegular() && was.info.Size() > maxSettings {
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
	p.link.mu.Lock()
	defer p.link.mu.Unlock()
	paths, p.link.undone = p.link.undone, nil
	return paths
}

func undoneNotice(paths []string) string {
	return fmt.Sprintf("\nreeve: read-only in the sandbox, and so put back: %s. What was written is kept as *%s*.\n",
		strings.Join(paths, ", "), refusedSuffix)
}
