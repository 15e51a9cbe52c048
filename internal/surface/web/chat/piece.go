package chat

import (
	"strings"

	"reeve/internal/agent/session"
	"reeve/internal/platform/text"
)

// A piece of an answer that is being written ends at the first paragraph after
// usualPiece bytes, and after longestPiece bytes wherever it stands.
const usualPiece, longestPiece = 2 << 10, 16 << 10

// A draft is the pieces of an unfinished answer, from the first that a page lacks.
type draft struct {
	session.Draft
	first  int
	pieces []string
}

func newDraft(d session.Draft, first int) *draft {
	all := pieces(d.Text)
	first = min(first, len(all)-1)
	return &draft{d, first, all[first:]}
}

// last is the number of the piece that is still growing.
func (d *draft) last() int { return d.first + len(d.pieces) - 1 }

// pieces cuts Markdown into parts that can each be rendered alone. More text at its
// end changes only the last, so those before it are rendered and sent once.
func pieces(source string) (all []string) {
	var piece strings.Builder
	var fence, opener string // of the code block that is open, if one is
	afterBlank := false
	for source != "" {
		line := text.Head(source, longestPiece)
		if end := strings.IndexByte(line, '\n'); end >= 0 {
			line = line[:end+1]
		} else if line == "" {
			line = source[:min(len(source), longestPiece)] // It is not UTF-8.
		}
		source = source[len(line):]
		beginsBlock := afterBlank && fence == "" && !strings.ContainsAny(line[:1], " \t\r\n")
		if piece.Len() >= longestPiece || piece.Len() >= usualPiece && beginsBlock {
			all = append(all, piece.String())
			piece.Reset()
			piece.WriteString(opener)
		}
		piece.WriteString(line)
		switch marks, rest := fenceOf(line); {
		case fence == "" && marks != "" && !strings.Contains(rest, "`"):
			fence, opener = marks, text.Head(marks+rest, 100)+"\n"
		case fence != "" && strings.HasPrefix(marks, fence) && rest == "":
			fence, opener = "", ""
		}
		afterBlank = strings.TrimSpace(line) == ""
	}
	return append(all, piece.String())
}

// fenceOf splits a line that could open or close a block of code.
func fenceOf(line string) (marks, rest string) {
	if line = strings.TrimSpace(line); !strings.HasPrefix(line, "```") && !strings.HasPrefix(line, "~~~") {
		return "", ""
	}
	rest = strings.TrimLeft(line, line[:1])
	return line[:len(line)-len(rest)], rest
}
