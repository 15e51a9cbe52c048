package sandbox

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"reeve/internal/platform/fspath"

	"github.com/bmatcuk/doublestar/v4"
)

const (
	// maxMatches keeps within bubblewrap's limit on arguments.
	maxMatches = 1000
	// A search for a glob's matches looks at this many names in the folders
	// that commands can write, and at this many elsewhere.
	maxSearchInside, maxSearchOutside = 2_000_000, 20_000
)

// realGlobs adds to globs their forms with links resolved. A final /** goes,
// since a match on the folder says the same.
func realGlobs(globs []string) (resolved []string) {
	for _, glob := range globs {
		base, rest := fspath.SplitGlob(strings.TrimSuffix(glob, "/**"))
		for _, start := range slices.Compact([]string{base, realPath(base)}) {
			if filepath.IsAbs(start) {
				resolved = append(resolved, filepath.Join(fspath.EscapeGlob(start), rest))
			}
		}
	}
	return resolved
}

// expand returns the paths that globs match today, and those that they name
// outright, whether or not those exist.
func (p policy) expand(globs []string) ([]string, error) {
	var paths []string
	for _, glob := range globs {
		base, rest := fspath.SplitGlob(glob)
		if rest == "" {
			paths = append(paths, base)
			continue
		}
		starts := slices.DeleteFunc(slices.Concat(p.writable, p.Also, []string{p.Checkout}), func(root string) bool { return !fspath.Within(root, base) })
		if fspath.Within(base, p.Checkout) || nearest(base, slices.Concat(p.writable, p.Also)) != "" {
			starts = append(starts, base)
		} else {
			found, _ := p.search(glob, []string{base}, maxSearchOutside)
			paths = append(paths, found...)
		}
		found, complete := p.search(glob, sorted(starts), maxSearchInside)
		if paths = sorted(append(paths, found...)); !complete || len(paths) > maxMatches {
			return nil, fmt.Errorf("the pattern %s covers too many files for the sandbox to guard one by one: name their folder instead", glob)
		}
	}
	return sorted(paths), nil
}

// search looks for matches under the folders in queue, the shallowest first.
func (p policy) search(glob string, queue []string, budget int) (found []string, complete bool) {
	anyDepth, depth := strings.Contains(glob, "**"), strings.Count(glob, "/")
	for ; len(queue) > 0 && budget > 0; queue = queue[1:] {
		entries, _ := os.ReadDir(queue[0]) // What can't be listed has no matches to find.
		budget -= len(entries)
		for _, entry := range entries {
			path := filepath.Join(queue[0], entry.Name())
			switch {
			case doublestar.MatchUnvalidated(glob, path):
				found = append(found, path)
			case entry.IsDir() && (anyDepth || strings.Count(path, "/") < depth) && path != "/sys" && !slices.Contains(p.secrets, path):
				queue = append(queue, path)
			}
		}
	}
	return found, len(queue) == 0
}

// sorted puts paths in order, each once, so that a folder precedes its contents.
func sorted(paths []string) []string {
	return slices.Compact(slices.Sorted(slices.Values(paths)))
}
