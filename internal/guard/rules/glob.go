package rules

import (
	"path/filepath"
	"slices"
	"strings"

	"reeve/internal/platform/fspath"
)

// maxMatches bounds the paths that one glob is expanded to.
const maxMatches = 1000

func hasGlob(pattern string) bool {
	lastBracket := strings.LastIndexByte(pattern, ']')
	for i := 0; i < len(pattern); i++ {
		switch c := pattern[i]; {
		case c == '\\':
			i++
		case c == '*', c == '?', c == '[' && i < lastBracket:
			return true
		}
	}
	return false
}

// glob returns what the shell would make of a pattern today. Where that can't
// be told in full, one of the values is anything.
func (r *reader) glob(pattern string) (found []string) {
	for _, dir := range r.dirs {
		if dir == lost && pattern[0] != '/' {
			found = append(found, anything)
			continue
		}
		matches, complete := r.globIn(dir, pattern)
		if len(matches) == 0 {
			matches = []string{unescape(pattern, "")}
		}
		if found = append(found, matches...); !complete {
			found = append(found, anything)
		}
	}
	return found
}

func (r *reader) globIn(dir, pattern string) (matches []string, complete bool) {
	matches, complete = []string{""}, !strings.Contains(pattern, "[:") && !strings.Contains(pattern, "[]")
	for _, name := range strings.SplitAfter(pattern, "/") {
		if !hasGlob(name) {
			for i := range matches {
				matches[i] += unescape(name, "")
			}
			continue
		}
		bare := strings.TrimSuffix(name, "/")
		var deeper []string
		for _, start := range matches {
			if r.listed >= maxListed {
				return nil, false
			}
			names, whole := r.namesMatching(from(dir, start), bare)
			complete = complete && whole && len(deeper)+len(names) <= maxMatches
			for _, match := range names[:min(len(names), maxMatches-len(deeper))] {
				deeper = append(deeper, start+match+name[len(bare):])
			}
		}
		matches = deeper
	}
	return slices.DeleteFunc(matches, func(match string) bool { return !fspath.Exists(from(dir, match)) }), complete
}

func (r *reader) namesMatching(dir, pattern string) (names []string, complete bool) {
	entries := list(dir)
	r.listed += 1 + len(entries)
	candidates := []string{".."} // Older shells match it with .* too.
	for _, entry := range entries {
		candidates = append(candidates, entry.Name())
	}
	pattern = strings.ReplaceAll(pattern, "[!", "[^")
	for _, name := range candidates {
		matches, err := filepath.Match(pattern, name)
		if err != nil {
			return nil, false
		}
		if matches && (name[0] != '.' || hasAnyPrefix(pattern, ".", `\.`)) {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names, len(entries) < maxEntries
}
