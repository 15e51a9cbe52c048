package changes

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/aymanbagabas/go-udiff/lcs"

	"reeve/internal/platform/text"
	"reeve/internal/surface/syntax"
	"reeve/internal/surface/web/ui"
	"reeve/internal/work/review"
)

// maxWords is how many words a line may have, for those that changed to be marked.
const maxWords = 300

// A line is one of a diff, as it is shown. The zero one is a gap on one side of a split diff.
type line struct {
	review.Line
	code syntax.Line
}

func (l line) on(side review.Side) int { return ui.Either(side == review.Old, l.Old, l.New) }

// side is the one that a comment on the line is made on.
func (l line) side() review.Side { return ui.Either(l.Kind == review.Deleted, review.Old, review.New) }

// A run is the part of a hunk that lies in a piece.
type run struct {
	review.Hunk
	// opens is set if the hunk starts here.
	opens bool
}

// cut parts a file's hunks into pieces of about pieceLines lines.
func cut(hunks []review.Hunk) (pieces [][]run) {
	room := 0
	for _, h := range hunks {
		for rest := h.Lines; len(rest) > 0; {
			if room <= 0 {
				pieces, room = append(pieces, nil), pieceLines
			}
			// A change stays whole, so that its sides can be compared, unless it is very long.
			n := min(len(rest), room)
			if end := slices.IndexFunc(rest[n:min(len(rest), n+pieceLines)], func(l review.Line) bool { return l.Kind == review.Context }); end >= 0 {
				n += end
			} else if len(rest) <= n+pieceLines {
				n = len(rest)
			}
			part := run{h, len(rest) == len(h.Lines)}
			part.Lines, rest, room = rest[:n], rest[n:], room-n
			pieces[len(pieces)-1] = append(pieces[len(pieces)-1], part)
		}
	}
	return pieces
}

func height(piece []run) (rows int) {
	for _, r := range piece {
		rows += len(r.Lines) + 1
	}
	return rows
}

// colour gives each line its syntax, and marks the words that a change replaced.
func colour(language syntax.Syntax, given []review.Line) []line {
	lines := make([]line, len(given))
	for i, l := range given {
		lines[i].Line = l
	}
	pairs := pair(lines)
	for _, p := range pairs {
		// A line's end is spelled out only where nothing else has changed.
		if p.replaces() && strings.TrimSuffix(p[0].Text, "\r") == strings.TrimSuffix(p[1].Text, "\r") {
			p[0].Text, p[1].Text = text.Reveal(p[0].Text), text.Reveal(p[1].Text)
		}
	}
	for i := range lines {
		lines[i].Text = text.Reveal(strings.TrimSuffix(lines[i].Text, "\r"))
	}
	colourSide(language, lines, review.Old)
	colourSide(language, lines, review.New)
	for _, p := range pairs {
		if p.replaces() {
			markWords(p[0], p[1])
		}
	}
	return lines
}

// colourSide reads a side's lines as one text, since a string or a comment may span several.
func colourSide(language syntax.Syntax, lines []line, side review.Side) {
	var own []*line
	var code strings.Builder
	for i := range lines {
		if l := &lines[i]; l.on(side) > 0 {
			own = append(own, l)
			code.WriteString(l.Text + "\n")
		}
	}
	if slices.ContainsFunc(own, func(l *line) bool { return l.side() == side }) {
		for i, coloured := range language.Lines(code.String())[:len(own)] {
			own[i].code = coloured
		}
	}
}

// A couple is what stands in one row of a split diff: the old line and the new. Either may be nil.
type couple [2]*line

func (c couple) replaces() bool { return c[0] != nil && c[1] != nil && c[0] != c[1] }

func pair(lines []line) (couples []couple) {
	unmatched := 0 // how many of the last couples are deletions that no addition has met
	for i := range lines {
		switch l := &lines[i]; {
		case l.Kind == review.Deleted:
			couples, unmatched = append(couples, couple{l, nil}), unmatched+1
		case l.Kind == review.Added && unmatched > 0:
			couples[len(couples)-unmatched][1] = l
			unmatched--
		case l.Kind == review.Added:
			couples = append(couples, couple{nil, l})
		default:
			couples, unmatched = append(couples, couple{l, l}), 0
		}
	}
	return couples
}

// markWords leaves lines alone that have too little in common for marks to help.
func markWords(before, after *line) {
	a, b := words(before.Text), words(after.Text)
	if max(len(a), len(b)) > maxWords {
		return
	}
	var gone, come [][2]int
	changed, length := 0, func(words []string) int { return len(strings.Join(words, "")) }
	for _, d := range lcs.DiffLines(a, b) {
		gone = append(gone, [2]int{length(a[:d.Start]), length(a[:d.End])})
		come = append(come, [2]int{length(b[:d.ReplStart]), length(b[:d.ReplEnd])})
		changed += length(a[d.Start:d.End])
	}
	if 3*changed <= 2*len(strings.TrimSpace(before.Text)) {
		before.code, after.code = marked(before.code, gone), marked(after.code, come)
	}
}

// words splits a line into its words, and each character between them.
func words(s string) (all []string) {
	for s != "" {
		end := strings.IndexFunc(s, func(r rune) bool { return r != '_' && !unicode.IsLetter(r) && !unicode.IsDigit(r) })
		switch {
		case end < 0:
			end = len(s)
		case end == 0:
			_, end = utf8.DecodeRuneInString(s)
		}
		all, s = append(all, s[:end]), s[end:]
	}
	return all
}

// marked adds the class w to the ranges of a line's bytes, which are in order.
func marked(l syntax.Line, ranges [][2]int) (out syntax.Line) {
	at := 0
	for _, span := range l {
		for span.Text != "" {
			for len(ranges) > 0 && ranges[0][1] <= at {
				ranges = ranges[1:]
			}
			n, class := len(span.Text), span.Class
			if len(ranges) > 0 && at < ranges[0][0] {
				n = min(n, ranges[0][0]-at)
			} else if len(ranges) > 0 {
				n, class = min(n, ranges[0][1]-at), strings.TrimSpace(class+" w")
			}
			out = append(out, syntax.Span{Class: class, Text: span.Text[:n]})
			span.Text, at = span.Text[n:], at+n
		}
	}
	return out
}
