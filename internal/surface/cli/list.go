package cli

import (
	"context"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"reeve/internal/op"
	"reeve/internal/platform/text"
)

// maxCell is the width of the widest column of a table, besides its last.
const maxCell = 70

// A listing says how a list looks to a person: as a table, by columns and cells, or
// else by header and row.
type listing[T any] struct {
	// columns names them, with spaces between.
	columns string
	cells   func(T) []string

	header string
	row    func(T)
	// empty says what to do next when there is nothing to list.
	empty string

	shown  int
	widths widths
}

// paged is an input that holds op.Paging.
type paged[In any] interface {
	*In
	Pages() *op.Paging
}

// list makes a command that prints a whole list, a page at a time.
//
//go:noinline
func list[In any, P paged[In], T any](c *cli, o op.Op[In, op.Page[T]], look listing[T]) *cobra.Command {
	return command(c, o, func(ctx context.Context, n *op.Node, in In) error {
		return look.print(c, P(&in).Pages(), func() (op.Page[T], error) { return o.Call(ctx, n, in) })
	})
}

// eachPage moves paging on between fetches, to the end of the list or its limit.
func eachPage[T any](paging *op.Paging, fetch func() (op.Page[T], error), use func([]T)) error {
	for limit, got := paging.Limit, 0; ; {
		page, err := fetch()
		if err != nil {
			return err
		}
		use(page.Items)
		if got += len(page.Items); page.Next == "" || limit > 0 && got >= limit {
			return nil
		}
		paging.Cursor, paging.Limit = page.Next, max(limit-got, 0)
	}
}

func (l *listing[T]) print(c *cli, paging *op.Paging, fetch func() (op.Page[T], error)) error {
	switch err := eachPage(paging, fetch, func(items []T) { l.show(c, items) }); {
	case err != nil:
		return err
	case c.json && l.shown == 0:
		c.out.write("[]\n")
	case c.json:
		c.out.write("\n]\n")
	case l.shown == 0:
		c.err.line(l.empty)
	}
	return nil
}

func (l *listing[T]) show(c *cli, items []T) {
	if l.cells != nil && !c.json {
		l.widths.measure(strings.Fields(l.columns))
		for _, item := range items {
			l.widths.measure(l.cells(item))
		}
		l.header, l.row = l.widths.align(strings.Fields(l.columns), nil), func(item T) { c.out.line(l.widths.align(l.cells(item), nil)) }
	}
	for _, item := range items {
		switch l.shown++; {
		case c.json && l.shown == 1:
			c.out.write("[\n" + encode(item))
		case c.json:
			c.out.write(",\n" + encode(item))
		case l.shown == 1 && l.header != "":
			c.out.line(c.out.paint(dim, l.header))
			fallthrough
		default:
			l.row(item)
		}
	}
}

// widths are those of a table's columns.
type widths []int

// measure widens the columns to hold a row. A later page may widen them again.
func (w *widths) measure(cells []string) {
	for i, cell := range cells {
		if i == len(*w) {
			*w = append(*w, 0)
		}
		(*w)[i] = max((*w)[i], min(utf8.RuneCountInString(text.Line(cell)), maxCell))
	}
}

// align lays out a row. The paint, if any, colours a cell.
func (w widths) align(cells []string, paint func(column int, padded string) string) string {
	var row strings.Builder
	for i, cell := range cells {
		if cell = text.Line(cell); i < len(cells)-1 {
			cell = fmt.Sprintf("%-*s  ", w[i], text.Shorten(cell, maxCell))
		}
		if paint != nil {
			cell = paint(i, cell)
		}
		row.WriteString(cell)
	}
	return strings.TrimRight(row.String(), " ")
}

// grid prints a whole table, under its first row as a heading.
func (s *screen) grid(rows [][]string, paint func(row, column int, padded string) string) {
	var w widths
	for _, row := range rows {
		w.measure(row)
	}
	s.line(s.paint(dim, w.align(rows[0], nil)))
	for r, row := range rows[1:] {
		s.line(w.align(row, func(column int, cell string) string { return paint(r, column, cell) }))
	}
}

// A field is a named value, for a person to read.
type field struct{ name, value string }

// fields prints those that have a value, aligned, each line of a value under its first.
func (s *screen) fields(indent string, all ...field) {
	width := 0
	for _, f := range all {
		if f.value != "" {
			width = max(width, utf8.RuneCountInString(text.Line(f.name)))
		}
	}
	for _, f := range all {
		name := text.Line(f.name)
		for line := range strings.Lines(text.Clean(f.value)) {
			s.linef("%s%s  %s", indent, s.paint(dim, fmt.Sprintf("%-*s", width, name)), strings.TrimSuffix(line, "\n"))
			name = ""
		}
	}
}
