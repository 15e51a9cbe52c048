package verify

import (
	"slices"
	"strings"

	"reeve/internal/platform/text"
)

// The size of an excerpt.
const (
	excerptBytes = 3000
	lineBytes    = 300
	// closingLines are always kept, since most tools sum up at the end.
	closingLines = 6
	// The lines that are kept around each sign of failure.
	linesBefore, linesAfter = 2, 5
)

// excerpt picks from a failed command's output the lines that say what went
// wrong, earliest first because later faults often follow from them. The result
// is empty or ends in a newline.
func excerpt(output string) string {
	output = strings.Trim(text.Clean(output), "\n")
	if output == "" {
		return ""
	}
	if len(output) <= excerptBytes {
		return output + "\n"
	}
	s := selection{lines: slices.DeleteFunc(strings.Split(output, "\n"), isNoise), room: excerptBytes}
	s.kept = make([]bool, len(s.lines))
	s.keep(len(s.lines)-closingLines, len(s.lines))
	for _, isSign := range []func(string) bool{isVerdict, isComplaint} {
		for i := 0; i < len(s.lines) && s.room > 0; i++ {
			if isSign(s.lines[i]) {
				s.keep(i, i+1)
				s.keep(i-linesBefore, i+1+linesAfter)
			}
		}
	}
	for i := len(s.lines); i > 0 && s.room > excerptBytes/2; i-- {
		s.keep(i-1, i)
	}
	return s.String()
}

type selection struct {
	lines []string
	kept  []bool
	room  int
}

func (s *selection) keep(from, to int) {
	for i := max(from, 0); i < min(to, len(s.lines)) && s.room > 0; i++ {
		if !s.kept[i] {
			s.kept[i] = true
			s.room -= min(len(s.lines[i]), lineBytes) + len("…\n")
		}
	}
}

func (s *selection) String() string {
	var b strings.Builder
	for i, line := range s.lines {
		switch {
		case s.kept[i] && len(line) > lineBytes:
			b.WriteString(text.Head(line, lineBytes) + "…\n")
		case s.kept[i]:
			b.WriteString(line + "\n")
		case i == 0 || s.kept[i-1]:
			b.WriteString("…\n")
		}
	}
	return b.String()
}

// isNoise matches the lines on which test runners report what went well.
func isNoise(line string) bool {
	line = strings.TrimSpace(line)
	return line == "" || strings.HasSuffix(line, "... ok") || strings.Contains(line, " PASSED") ||
		startsWithAny(line, "=== RUN", "=== PAUSE", "=== CONT", "=== NAME", "--- PASS", "ok ", "?   ", "PASS ", "✓", "✔")
}

// isVerdict matches the lines on which test runners and compilers name a failure.
func isVerdict(line string) bool {
	return startsWithAny(strings.TrimSpace(line), "--- FAIL", "FAIL", "panic:", "not ok", "E   ", "error:", "error[", "Traceback", "✗", "✖", "●", "# ") ||
		containsAny(line, ": error", "panicked at", "AssertionError", " FAILED")
}

func isComplaint(line string) bool {
	return containsAny(strings.ToLower(line), "fail", "error", "fatal", "exception", "expected", "assert", "undefined", "cannot ")
}

func startsWithAny(s string, prefixes ...string) bool {
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(s, prefix) })
}

func containsAny(s string, parts ...string) bool {
	return slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(s, part) })
}
