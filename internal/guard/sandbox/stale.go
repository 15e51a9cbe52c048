package sandbox

import (
	"path/filepath"
	"slices"
)

// An identity tells a file from one that has taken its place. Zero is no file. The
// number alone won't do: a second save by rename often gets the first one's back.
type identity struct {
	inode uint64
	born  int64
}

// A landmark is a path, and what was there when a plan was made.
type landmark struct {
	path string
	was  identity
}

// survey notes what is at each marked path.
func (p *plan) survey(marked []string) {
	for _, path := range marked {
		if path != "/dev" && path != "/proc" {
			p.landmarks = append(p.landmarks, landmark{path, identify(path)})
		}
	}
}

func (p *plan) landmarkPaths() (paths []string) {
	for _, l := range p.landmarks {
		paths = append(paths, l.path)
	}
	return paths
}

// isStale reports whether a path that the plan rests on has come, gone or been
// replaced. A mount does not outlast the replacing of its file.
func (p *plan) isStale() bool {
	return slices.ContainsFunc(p.landmarks, func(l landmark) bool { return identify(l.path) != l.was })
}

// findFragile picks the landmarks that bubblewrap guards with a mount, or would if
// they existed. Those that a command can make are the sentry's.
func (p *plan) findFragile() {
	for _, l := range p.landmarks {
		above := p.accessAt(filepath.Dir(l.path))
		if p.accessAt(l.path) < above && (above == readOnly || isPlain(l.path)) {
			p.fragile = append(p.fragile, l)
		}
	}
}

// Stale reports whether a path that the command's sandbox rests on has come, gone or
// been replaced, so that a new sandbox would differ.
func (p *Process) Stale() bool { return p.link != nil && p.link.plan != nil && p.link.plan.isStale() }

// Exposed returns a path that the command's sandbox is to hide or keep read-only and
// can't, since it was changed from outside, or "". No command can bring that about.
func (p *Process) Exposed() string {
	if p.link == nil || p.link.plan == nil {
		return ""
	}
	plan := p.link.plan
	for _, l := range plan.fragile {
		// What is gone can't be read, but where commands write it can be made.
		if is := identify(l.path); is != l.was && (is != identity{} || plan.canWrite(filepath.Dir(l.path))) {
			return l.path
		}
	}
	return ""
}
