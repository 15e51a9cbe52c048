package tool

import (
	"cmp"
	"strings"
)

// These follow git's wildcards, which unlike doublestar's work on bytes, have no
// braces and have named classes. After a mismatch only the latest star takes
// more, so no pattern costs more than its length times the path's.

// splitPattern cuts a pattern at each slash that is not inside a set.
func splitPattern(pattern string) (segments []string) {
	start := 0
	for i := 0; i < len(pattern); i++ {
		switch rest := pattern[i:]; {
		case rest[0] == '/':
			segments, start = append(segments, pattern[start:i]), i+1
		case strings.HasPrefix(rest, `\/`):
			segments, start = append(segments, pattern[start:i]), i+2
			i++
		case rest[0] == '\\':
			i++
		case rest[0] == '[':
			size, _ := readSet(rest, 0)
			i += cmp.Or(size, len(rest)) - 1
		}
	}
	return append(segments, pattern[start:])
}

// matchPath matches a relative path against a pattern's segments.
func matchPath(segments []string, path string) bool {
	star, resume := -1, ""
	i := 0
	for path != "" {
		name, rest, _ := strings.Cut(path, "/")
		switch {
		case i < len(segments) && len(segments[i]) > 1 && strings.Trim(segments[i], "*") == "":
			if i == len(segments)-1 {
				return true
			}
			star, resume = i, rest
			i++
		case i < len(segments) && matchName(segments[i], name):
			i, path = i+1, rest
		case star >= 0:
			i, path = star, resume
		default:
			return false
		}
	}
	return i == len(segments)
}

// matchName matches one name against a pattern with no slash.
func matchName(pattern, name string) bool {
	star, resume := -1, 0
	p := 0
	for n := 0; n < len(name); {
		if p < len(pattern) && pattern[p] == '*' {
			star, resume = p, n+1
			p++
		} else if size := matchByte(pattern[p:], name[n]); size > 0 {
			p, n = p+size, n+1
		} else if star >= 0 {
			p, n = star, resume
		} else {
			return false
		}
	}
	return strings.Trim(pattern[p:], "*") == ""
}

// matchByte returns the size of the pattern's first item if c matches it, or 0.
func matchByte(pattern string, c byte) int {
	switch {
	case pattern == "":
	case pattern[0] == '[':
		if size, matches := readSet(pattern, c); matches {
			return size
		}
	case pattern[0] == '\\':
		if len(pattern) > 1 && pattern[1] == c {
			return 2
		}
	case pattern[0] == '?', pattern[0] == c:
		return 1
	}
	return 0
}

// readSet measures the set in brackets that pattern starts with, and tries c
// against it. One left open has no size, and matches nothing.
func readSet(pattern string, c byte) (size int, matches bool) {
	rest := pattern[1:]
	negated := strings.HasPrefix(rest, "!") || strings.HasPrefix(rest, "^")
	if negated {
		rest = rest[1:]
	}
	found := false
	for first := true; rest != ""; first = false {
		if rest[0] == ']' && !first {
			return len(pattern) - len(rest) + 1, found != negated
		}
		if class, after, ok := strings.Cut(rest, ":]"); ok && strings.HasPrefix(class, "[:") && !strings.Contains(class, "]") {
			found, rest = found || inClass(class[2:], c), after
			continue
		}
		var low, high byte
		low, rest = unescape(rest)
		if len(rest) > 1 && rest[0] == '-' && rest[1] != ']' {
			high, rest = unescape(rest[1:])
		}
		found = found || c == low || low <= c && c <= high
	}
	return 0, false
}

func unescape(s string) (c byte, rest string) {
	if s[0] == '\\' && len(s) > 1 {
		return s[1], s[2:]
	}
	return s[0], s[1:]
}

func inClass(class string, c byte) bool {
	// Each is the first and last byte of its ranges.
	ranges := map[string]string{
		"alnum": "09AZaz", "alpha": "AZaz", "blank": "  \t\t", "cntrl": "\x00\x1f\x7f\x7f", "digit": "09", "graph": "!~",
		"lower": "az", "print": " ~", "punct": "!/:@[`{~", "space": "  \t\n\r\r", "upper": "AZ", "xdigit": "09AFaf",
	}[class]
	for ; ranges != ""; ranges = ranges[2:] {
		if ranges[0] <= c && c <= ranges[1] {
			return true
		}
	}
	return false
}
