package edit

import (
	"slices"
	"strings"

	"github.com/charmbracelet/x/ansi"
)

// A row is the bytes of the text that one row of the screen holds, without a line's end.
type row struct{ start, end int }

// shown gives a tab a width that does not depend on where it falls.
func shown(words string) string { return strings.ReplaceAll(words, "\t", "    ") }

func widthOf(words string) int { return ansi.StringWidth(shown(words)) }

// rows wraps at spaces, and keeps a column free for the cursor.
func (t *Text) rows() (rows []row, cursor int) {
	all, width := t.String(), max(t.width-1, 1)
	start, used, afterSpace := 0, 0, 0
	for at := 0; at < len(all); {
		unit := t.first(all[at:])
		if used += widthOf(unit); unit == "\n" {
			rows, start, used = append(rows, row{start, at}), at+1, 0
		}
		// What follows the last space may be too wide by itself.
		for used > width && at > start {
			cut := at
			if afterSpace > start {
				cut = afterSpace
			}
			rows, start, used = append(rows, row{start, cut}), cut, widthOf(all[cut:at+len(unit)])
		}
		if at += len(unit); unit == " " {
			afterSpace = at
		}
	}
	rows = append(rows, row{start, len(all)})
	if cursor = slices.IndexFunc(rows, func(r row) bool { return r.start > len(t.before) }); cursor < 0 {
		cursor = len(rows)
	}
	return rows, cursor - 1
}

// Layout returns up to height rows around the cursor, and where that is among them.
func (t *Text) Layout(width, height int) (lines []string, x, y int) {
	t.width = width
	rows, cursor := t.rows()
	all, top := t.String(), max(cursor-height+1, 0)
	for _, r := range rows[top:min(top+height, len(rows))] {
		lines = append(lines, shown(all[r.start:r.end]))
	}
	return lines, widthOf(t.before[rows[cursor].start:]), cursor - top
}

// climb moves to the row above or below, and reports whether there is one.
func (t *Text) climb(by int) bool {
	rows, cursor := t.rows()
	if t.width == 0 || cursor+by < 0 || cursor+by >= len(rows) {
		return false
	}
	column, to := widthOf(t.before[rows[cursor].start:]), rows[cursor+by]
	t.move(to.start - len(t.before))
	// The end of a row that is wrapped is the start of the next.
	isWrapped := cursor+by+1 < len(rows) && rows[cursor+by+1].start == to.end
	for len(t.before) < to.end {
		unit := t.first(t.after)
		if column -= widthOf(unit); column < 0 || isWrapped && len(t.before)+len(unit) >= to.end {
			break
		}
		t.move(len(unit))
	}
	return true
}
