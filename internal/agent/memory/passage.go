package memory

import (
	"fmt"
	"strings"

	"reeve/internal/guard/secret"
	"reeve/internal/platform/text"
)

// A passage ends at a blank line once it has fairPassage bytes, and at maxPassage at the latest.
const fairPassage, maxPassage = 600, 1200

// A Passage is some lines of a file.
type Passage struct {
	File     string `json:"file"`
	Line     int    `json:"line"`
	LastLine int    `json:"last_line"`
	Text     string `json:"text"`
}

// Place names the file and the lines.
func (p Passage) Place() string {
	if p.Line == p.LastLine {
		return fmt.Sprintf("%s:%d", p.File, p.Line)
	}
	return fmt.Sprintf("%s:%d-%d", p.File, p.Line, p.LastLine)
}

// scrubbed masks a text's secrets, and leaves every line at its number.
func scrubbed(s string, m *secret.Masker) string {
	var b strings.Builder
	at := 0
	for span := range m.Find(s) {
		b.WriteString(s[at:span.Start] + span.Placeholder + strings.Repeat("\n", strings.Count(s[span.Start:span.End], "\n")))
		at = span.End
	}
	return b.String() + s[at:]
}

// cut parts a text into passages, at headings and blank lines where it can.
func cut(s string) (all []Passage) {
	var p Passage
	end := func() {
		if p.Text = strings.TrimRight(p.Text, " \t\n"); p.Text != "" {
			p.LastLine = p.Line + strings.Count(p.Text, "\n")
			all = append(all, p)
		}
		p = Passage{}
	}
	number, afterBlank := 0, false
	for line := range strings.SplitSeq(s, "\n") {
		number++
		line = text.Clean(line)
		if afterBlank && (len(p.Text) >= fairPassage || strings.HasPrefix(line, "#") && len(p.Text) >= fairPassage/4) {
			end()
		}
		if afterBlank = strings.TrimSpace(line) == ""; afterBlank && p.Text != "" {
			p.Text += "\n"
		}
		for !afterBlank && line != "" {
			piece := text.Head(line, maxPassage)
			if line = line[len(piece):]; len(p.Text)+len(piece) > maxPassage {
				end()
			}
			if p.Text == "" {
				p.Line = number
			}
			p.Text += piece + "\n"
		}
	}
	end()
	return all
}
