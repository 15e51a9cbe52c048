package sandbox

import (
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
	// maxFolders is how many folders' listings are kept, and about how many a survey enters.
	maxFolders = 200_000
	// coarsestClock is how long after a folder's change another can get the same time.
	coarsestClock = 2 * time.Second
)

// A territory is a writable checkout, as searched for the settings of its subfolders.
// A search lists only the folders that have changed since the last.
type territory struct {
	// Top is "" if there is none. Closed are the paths in it that commands can't write.
	Top    string
	Closed []string

	listings map[string]listing
}

// A listing is what matters of a folder, as paths.
type listing struct {
	of                fs.FileInfo
	folders, settings []string
}

func (p *plan) territory() (t territory) {
	if p.Disposable || !p.canWrite(p.Checkout) {
		return t
	}
	for _, r := range p.regions {
		if r.access != readWrite && fspath.Within(r.path, p.Checkout) {
			t.Closed = append(t.Closed, r.path)
		}
	}
	t.Top = p.Checkout
	return t
}

// isSetting reports whether path is one of folderSettings, in whatever case.
func isSetting(path string) bool {
	return slices.ContainsFunc(folderSettings(), func(name string) bool {
		start := len(path) - len(name)
		return start > 0 && path[start-1] == '/' && strings.EqualFold(path[start:], name)
	})
}

// inSettings reports whether path is, or lies in, the settings of a folder of the checkout.
func inSettings(checkout, path string) bool {
	if checkout == "" || !fspath.Within(path, checkout) {
		return false
	}
	for ; path != checkout; path = filepath.Dir(path) {
		if isSetting(path) {
			return true
		}
	}
	return false
}

// GuardsSetting reports whether a path from a checkout's top is, or lies in, the settings
// of a folder at any depth.
func GuardsSetting(path string) bool { return inSettings("/", filepath.Join("/", path)) }

// walk returns the settings of the subfolders, down to a depth at which the top is 1.
// It follows no link. Unless nil, enough ends it early, and it returns the depth that
// it has covered whole.
func (t *territory) walk(depth int, enough func(entered int) bool) (found []string, covered int) {
	if t.Top == "" {
		return nil, 0
	}
	next, entered := map[string]listing{}, 0
	var unlocked []func()
	defer func() {
		t.listings = next
		for _, relock := range slices.Backward(unlocked) {
			relock()
		}
	}()
	for level := []string{t.Top}; len(level) > 0 && covered < depth; covered++ {
		var below []string
		for _, dir := range level {
			if entered++; enough != nil && enough(entered) {
				return found, covered
			}
			info, err := os.Lstat(dir)
			if err != nil || !info.IsDir() {
				continue
			}
			// A folder that can't be listed can still be worked in.
			if info.Mode()&0o500 != 0o500 && os.Chmod(dir, info.Mode()|0o500) == nil {
				unlocked = append(unlocked, func() { _ = os.Chmod(dir, info.Mode()) })
			}
			l, lasting := t.list(dir, info)
			if lasting && len(next) < maxFolders {
				next[dir] = l
			}
			found, below = append(found, l.settings...), append(below, l.folders...)
		}
		level = below
	}
	return found, depth
}

// list reads a folder, unless it is as it was. The listing is lasting if any later change
// will show in the folder's time.
func (t *territory) list(dir string, info fs.FileInfo) (l listing, lasting bool) {
	if old, ok := t.listings[dir]; ok && isUnchanged(old.of, info) {
		return old, true
	}
	changed := changedAt(info.Sys().(*syscall.Stat_t))
	lasting = time.Since(time.Unix(changed.Unix())) > coarsestClock
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		path := strings.TrimSuffix(dir, "/") + "/" + entry.Name()
		// Through a link, any folder could stand for .github.
		guarded := isSetting(path) || entry.Type()&fs.ModeSymlink != 0 && isSetting(path+"/hooks")
		switch {
		case !guarded && !entry.IsDir(), slices.Contains(t.Closed, path):
		case !guarded:
			l.folders = append(l.folders, path)
		case dir != t.Top && (dir != filepath.Join(t.Top, ".github") || isSetting("/"+entry.Name())): // The top's are in the plan.
			l.settings = append(l.settings, path)
		}
	}
	l.of = info
	return l, lasting && err == nil
}
