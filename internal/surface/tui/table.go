package tui

import (
	"slices"

	"reeve/internal/surface/tui/paint"
)

// A table is the rows of a screen, of which the cursor rests on those with an id.
type table struct {
	rows []tableRow
	// picked is the id of the row at the cursor, which stays with it as rows come and go.
	picked          string
	at, top, height int
}

type tableRow struct {
	id   string
	draw func(picked bool) string
}

func (t *table) setRows(rows []tableRow) {
	t.rows = rows
	if i := slices.IndexFunc(rows, func(r tableRow) bool { return r.id != "" && r.id == t.picked }); i >= 0 {
		t.at = i
	} else {
		t.moveTo(t.at, 1)
	}
}

// moveTo rests on the first row with an id from one on, in a direction, or else in the other.
func (t *table) moveTo(row, direction int) {
	t.picked, row = "", max(min(row, len(t.rows)-1), 0)
	for _, by := range []int{direction, -direction} {
		for i := row; 0 <= i && i < len(t.rows); i += by {
			if t.rows[i].id != "" {
				t.at, t.picked = i, t.rows[i].id
				return
			}
		}
	}
}

func (t *table) move(key string) bool {
	by := strideOf(key, t.height)
	if by != 0 {
		t.moveTo(t.at+by, either(by < 0, -1, 1))
	}
	return by != 0
}

func (t *table) lines(height int) (lines []string) {
	// The rows around it stay in sight too, as one may be a heading, or say that there are more.
	t.top = scrolled(t.top, min(t.at+1, len(t.rows)-1), height, len(t.rows))
	t.height, t.top = height, scrolled(min(t.top, max(t.at-1, 0)), t.at, height, len(t.rows))
	for _, row := range first(t.rows[min(t.top, len(t.rows)):], height) {
		lines = append(lines, row.draw(row.id != "" && row.id == t.picked))
	}
	return lines
}

func fixedRow(line string) tableRow { return tableRow{draw: func(bool) string { return line }} }

func (a *app) pointer(picked bool) string { return either(picked, a.In(paint.Accent, "▸ "), "  ") }
