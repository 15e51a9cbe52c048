// Package paint turns text into lines for a terminal. It cleans all text from outside,
// so that the only escape sequences in what it returns are its own colours.
//
// It keeps to the terminal's own palette and sets no background, and so suits any theme,
// light or dark, without asking the terminal anything.
package paint

import (
	"strings"

	"github.com/charmbracelet/x/ansi"

	"reeve/internal/platform/text"
)

// A Style is a terminal's code for a colour or a weight.
type Style string

// The styles.
const (
	None      Style = ""
	Bold      Style = "1"
	Dim       Style = "2"
	Italic    Style = "3"
	Underline Style = "4"
	Inverse   Style = "7"
	Struck    Style = "9"
	Bad       Style = "31"
	Good      Style = "32"
	Warn      Style = "33"
	Accent    Style = "36"
)

const (
	reset = "\x1b[0m"
	// minWidth is the narrowest that text is wrapped to, whatever is left beside its indent.
	minWidth = 8
)

// And combines two styles.
func (s Style) And(other Style) Style { return Style(strings.Trim(string(s+";"+other), ";")) }

// A Painter makes lines for one terminal.
type Painter struct {
	Colour bool
	Width  int
}

// In gives a style to words that are clean already, and hold none.
func (p Painter) In(s Style, words string) string {
	if !p.Colour || s == None || words == "" {
		return words
	}
	return "\x1b[" + string(s) + "m" + words + reset
}

// Line gives a style to words from outside, on one line.
func (p Painter) Line(s Style, words string) string { return p.In(s, text.Line(words)) }

// Clean is text.Clean with spaces for tabs, whose width depends on where they fall.
func Clean(words string) string { return strings.ReplaceAll(text.Clean(words), "\t", "    ") }

// Reveal is Clean for what a person is asked to approve: nothing is dropped.
func Reveal(words string) string {
	return strings.ReplaceAll(text.Reveal(strings.ReplaceAll(words, "\r\n", "\n")), "\t", "    ")
}

// Split returns the lines of a text, without the empty ones at its end.
func Split(words string) []string {
	if words = strings.TrimRight(words, " \n"); words == "" {
		return nil
	}
	return strings.Split(words, "\n")
}

// Width counts the columns that a line takes.
func Width(line string) int { return ansi.StringWidth(line) }

// Fit cuts a line to so many columns.
func Fit(line string, columns int) string { return ansi.Truncate(line, max(columns, 0), "…") }

// Pad fits a line to exactly so many columns.
func Pad(line string, columns int) string {
	line = Fit(line, columns)
	return line + strings.Repeat(" ", max(columns-Width(line), 0))
}

// Hang wraps painted words after a prefix, and lines the rest up with them.
func (p Painter) Hang(prefix, words string) []string {
	width := max(p.Width-Width(prefix), minWidth)
	// Wrap can leave a line too long where it breaks at a hyphen.
	return indent(prefix, carry(ansi.Hardwrap(ansi.Wrap(words, width, ""), width, true)))
}

// Break is Hang for text whose every space counts.
func (p Painter) Break(prefix, words string) []string {
	return indent(prefix, carry(ansi.Hardwrap(words, max(p.Width-Width(prefix), minWidth), true)))
}

// Reflow breaks the painted lines that are too wide.
func (p Painter) Reflow(lines []string) (rows []string) {
	for _, line := range lines {
		if len(line) <= p.Width || Width(line) <= p.Width {
			rows = append(rows, line)
		} else {
			rows = append(rows, p.Break("", line)...)
		}
	}
	return rows
}

// Rewrap is Reflow for prose, which keeps its indent.
func (p Painter) Rewrap(lines []string) (rows []string) {
	for _, line := range lines {
		if words := strings.TrimLeft(line, " "); Width(line) > p.Width {
			rows = append(rows, p.Hang(line[:len(line)-len(words)], words)...)
		} else {
			rows = append(rows, line)
		}
	}
	return rows
}

// Flow sets parts side by side, on as few lines as hold them whole.
func (p Painter) Flow(prefix, between string, parts ...string) (lines []string) {
	for _, part := range parts {
		switch last := len(lines) - 1; {
		case part == "":
		case last >= 0 && Width(lines[last]+between+part) <= p.Width:
			lines[last] += between + part
		default:
			lines = append(lines, Fit(prefix+part, p.Width))
		}
	}
	return lines
}

func indent(prefix string, lines []string) []string {
	under := strings.Repeat(" ", Width(prefix))
	for i := range lines {
		if i == 0 {
			lines[i] = prefix + lines[i]
		} else if lines[i] != "" {
			lines[i] = under + lines[i]
		}
	}
	return lines
}

// carry splits painted text so that each line opens and closes its own style.
func carry(painted string) []string {
	lines, open := strings.Split(painted, "\n"), ""
	for i, line := range lines {
		line, open = open+line, ""
		if at := strings.LastIndex(line, "\x1b["); at >= 0 && !strings.HasPrefix(line[at:], reset) {
			open = line[at : at+strings.IndexByte(line[at:], 'm')+1]
			line += reset
		}
		lines[i] = line
	}
	return lines
}
