package rules

import (
	"slices"

	"reeve/internal/platform/fspath"
)

// Paths is what the Read and Edit rules mean for a sandbox.
type Paths struct {
	// Hide and Protect are absolute doublestar globs of what deny and ask rules
	// keep from being read, and written. A match on a folder covers its contents.
	Hide, Protect []string
	// Read and Write are absolute paths outside the workspace that allow rules open.
	Read, Write []string
}

// Paths gives a sandbox its bounds. An allow rule opens a path only if it has no
// wildcard but a final **, and never the whole home or Reeve's own.
func (p Policy) Paths() Paths {
	var paths Paths
	j := newJudge(p)
	for i, r := range p.Rules {
		closed, opened := &paths.Hide, &paths.Read
		if r.kind == Edit {
			closed, opened = &paths.Protect, &paths.Write
		} else if r.kind != Read {
			continue
		}
		if r.Decision != Allow {
			for _, a := range j.areasOf(i) {
				*closed = appendNew(*closed, a.String())
			}
		} else if a, ok := p.place(r.path); ok && j.opensToCommands(&r, a) {
			*opened = appendNew(*opened, a.base)
		}
	}
	return paths
}

func (j *judge) opensToCommands(r *Rule, a area) bool {
	path := fspath.Real(a.base)
	switch {
	case j.Sealed, a.glob != "", j.isInside(a.base), j.holdsHome(path), j.isPrivate(path), r.IsGrant() && path != a.base:
		return false
	case r.kind == Edit && j.runsLater(path):
		return false
	}
	return j.restriction(r.kind, a.base, path) == nil
}

// Hider returns a test of whether a Read deny or ask rule, or Private, covers a
// real path. It follows the links in the rules once, so the test makes no system
// call and suits a walk over many files.
func (p Policy) Hider() func(path string) bool {
	j := newJudge(p)
	for i := range p.Rules {
		j.areasOf(i)
	}
	j.isPrivate("")
	return func(path string) bool { return j.isPrivate(path) || j.restriction(Read, path) != nil }
}

func appendNew(list []string, s string) []string {
	if slices.Contains(list, s) {
		return list
	}
	return append(list, s)
}
