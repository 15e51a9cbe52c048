package rules

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"reeve/internal/platform/fspath"

	"github.com/bmatcuk/doublestar/v4"
)

// maxBranches bounds the {a,b} and ** in a pattern, as each multiplies the time
// that a match can take.
const maxBranches = 6

// A pathPattern is what a Read or Edit rule holds.
type pathPattern struct {
	// anchor is "/", "~", or "." for the workspace.
	anchor string
	// base is a plain path from the anchor, and glob is what follows it.
	base, glob string
}

func parsePathPattern(pattern string) (pathPattern, error) {
	p, rest := pathPattern{anchor: "."}, cmp.Or(pattern, "/")
	switch errSize := fspath.CheckGlob(rest); {
	case errSize != nil:
		return p, errSize
	case !doublestar.ValidatePattern(rest):
		return p, errors.New("a bracket or brace is not closed, or it ends in a lone backslash")
	case strings.Count(rest, "**")+strings.Count(rest, "{")-strings.Count(rest, `\{`) > maxBranches:
		return p, fmt.Errorf("it has too many ** and braces, at over %d: split it into several rules", maxBranches)
	case rest[0] == '!':
		return p, errors.New("a pattern can't be negated: name what it is to cover")
	case rest == "~" || strings.HasPrefix(rest, "~/"):
		p.anchor, rest = "~", rest[1:]
	case rest[0] == '/':
		p.anchor = "/"
	case rest != "." && rest != ".." && !strings.Contains(strings.TrimRight(rest, "/"), "/"):
		rest = "**/" + rest
	}
	// A match on a folder covers its contents, so a final ** adds nothing.
	rest = filepath.Clean("./" + rest)
	for rest == "**" || strings.HasSuffix(rest, "/**") {
		rest = filepath.Dir(rest)
	}
	p.base, p.glob = fspath.SplitGlob(rest)
	return p, nil
}

func (p pathPattern) isEverything() bool {
	a := area{filepath.Join("/", p.base), p.glob}
	return p.anchor == "/" && a.covers("/any/file") && a.covers("/other/place.txt")
}

// An area is a pattern that has been given its place: what matches glob under
// the absolute path base, with all that is in it.
type area struct{ base, glob string }

func (a area) covers(path string) bool {
	if !fspath.Within(path, a.base) {
		return false
	}
	if a.glob == "" {
		return true
	}
	for rel := strings.TrimPrefix(path[len(a.base):], "/"); rel != ""; rel = rel[:max(0, strings.LastIndex(rel, "/"))] {
		if doublestar.MatchUnvalidated(a.glob, rel) {
			return true
		}
	}
	return false
}

// catches is covers for a deny, which a change of letter case must not defeat
// where the file system ignores it.
func (a area) catches(path string) bool {
	return a.covers(path) || runtime.GOOS == "darwin" && area{strings.ToLower(a.base), strings.ToLower(a.glob)}.covers(strings.ToLower(path))
}

func (a area) String() string { return filepath.Join(fspath.EscapeGlob(a.base), a.glob) }

// withTargets returns a, and the places that links along it lead to.
func (a area) withTargets(anchor string) []area {
	areas := []area{a}
	add := func(b area) {
		if !slices.Contains(areas, b) {
			areas = append(areas, b)
		}
	}
	add(area{fspath.RealFrom(anchor, a.base), a.glob})
	// Links at any depth would take a walk of the tree to find.
	first, rest, _ := strings.Cut(strings.TrimPrefix(a.glob, "**/"), "/")
	if name, glob := fspath.SplitGlob(first); first != "" && glob == "" {
		if target, err := os.Readlink(a.base + "/" + name); err == nil {
			add(area{fspath.Real(from(a.base, target)), rest})
		}
	} else if first != "" && doublestar.ValidatePattern(first) {
		for _, entry := range list(a.base) {
			if entry.Type() == fs.ModeSymlink && doublestar.MatchUnvalidated(first, entry.Name()) {
				add(area{fspath.Real(a.base + "/" + entry.Name()), rest})
			}
		}
	}
	return areas
}

// maxEntries is the number of names that are read from one folder.
const maxEntries = 4096

// list returns nothing for what is not a readable folder.
func list(dir string) []fs.DirEntry {
	f, err := os.Open(dir + "/.") // The dot keeps a FIFO from being opened.
	if err != nil {
		return nil
	}
	defer f.Close()                     //nolint:errcheck // Nothing was written.
	entries, _ := f.ReadDir(maxEntries) // What can't be listed has no matches.
	return entries
}

func escape(s, special string) string {
	var b strings.Builder
	for i := range len(s) {
		if strings.IndexByte(special, s[i]) >= 0 {
			b.WriteByte('\\')
		}
		b.WriteByte(s[i])
	}
	return b.String()
}

// from joins without cleaning, so that links are followed before .. is.
func from(dir, path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return dir + "/" + path
}
