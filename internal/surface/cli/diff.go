package cli

import (
	"slices"
	"strings"

	"reeve/internal/platform/text"
)

// diff prints a unified diff that is already safe to show. With a limit, it
// keeps to the first so many changed lines.
func (s *screen) diff(diff string, limit int) {
	lines := strings.Split(strings.TrimSuffix(diff, "\n"), "\n")
	first := slices.IndexFunc(lines, func(line string) bool { return strings.HasPrefix(line, "@@") })
	if diff == "" || first < 0 && limit > 0 {
		return
	}
	lines = lines[max(first, 0):]
	if limit > 0 {
		lines = slices.DeleteFunc(lines, func(line string) bool { return diffStyle(line) == dim })
	}
	s.indented(lines, limit, diffStyle)
}

func diffStyle(line string) style {
	switch {
	case strings.HasPrefix(line, "+"):
		return green
	case strings.HasPrefix(line, "-"):
		return red
	}
	return dim
}

// indented prints lines under the one before. With a limit, it prints at most
// so many, each cut to the screen.
func (s *screen) indented(lines []string, limit int, styleOf func(string) style) {
	for i, line := range lines {
		if limit > 0 {
			if i == limit && len(lines) > limit+1 {
				s.line("      " + s.paint(dim, "… "+text.Count(len(lines)-i, "more line")))
				return
			}
			line = fit(strings.ReplaceAll(line, "\t", "    "), s.width()-7)
		}
		s.line("      " + s.paint(styleOf(line), line))
	}
}
