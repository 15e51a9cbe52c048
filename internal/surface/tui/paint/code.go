package paint

import (
	"strings"

	"reeve/internal/surface/syntax"
)

// Code colours clean source code, by a file's name or a language's. It wraps nothing,
// so that what is copied from the terminal is the code.
func (p Painter) Code(name, code string) (lines []string) {
	if !p.Colour || name == "" {
		return strings.Split(code, "\n")
	}
	for _, spans := range syntax.Of(name).Lines(code) {
		var line strings.Builder
		for _, s := range spans {
			line.WriteString(p.In(styleOfClass(s.Class), s.Text))
		}
		lines = append(lines, line.String())
	}
	return lines
}

func styleOfClass(class string) Style {
	switch class {
	case "c":
		return Dim
	case "k":
		return "35"
	case "t", "n":
		return Accent
	case "s":
		return Good
	case "f":
		return Bold
	}
	return None
}

// Diff colours a unified diff, and spells out what is invisible in it.
func (p Painter) Diff(diff string) []string {
	lines := Split(Reveal(diff))
	for i, line := range lines {
		switch {
		case isFileHeader(lines, i):
			lines[i] = p.In(Dim, line)
		case strings.HasPrefix(line, "@@"):
			lines[i] = p.In(Accent, line)
		case strings.HasPrefix(line, "+"):
			lines[i] = p.In(Good, line)
		case strings.HasPrefix(line, "-"):
			lines[i] = p.In(Bad, line)
		}
	}
	return lines
}

// isFileHeader tells the lines that name a file from a deleted "-- comment", by the hunk that follows them.
func isFileHeader(lines []string, i int) bool {
	begins := func(offset int, prefix string) bool {
		return i+offset < len(lines) && strings.HasPrefix(lines[i+offset], prefix)
	}
	return begins(0, "--- ") && begins(1, "+++ ") && begins(2, "@@") || begins(0, "+++ ") && begins(1, "@@") && i > 0 && strings.Contains(lines[i-1], "--- ")
}

// Hunks is Diff, less the name of a file if it is the only one.
func (p Painter) Hunks(diff string) []string {
	lines, headers := Split(Reveal(diff)), 0
	for i := range lines {
		if isFileHeader(lines, i) {
			headers++
		}
	}
	if headers == 2 && isFileHeader(lines, 0) {
		return p.Diff(diff)[2:]
	}
	return p.Diff(diff)
}
