package backlog

import (
	"encoding/csv"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"reeve/internal/platform/config"
	"reeve/internal/platform/hint"
)

// maxPreamble is how many rows may come before the header, such as a sheet's title.
const maxPreamble = 10

// maxColumns leaves room for a tracker that gives each comment a column.
const maxColumns = 5000

// A table reads rows of a bounded length.
type table struct {
	*csv.Reader
	rest *io.LimitedReader
}

func newTable(source string, separator rune) *table {
	rest := &io.LimitedReader{R: strings.NewReader(source)}
	r := csv.NewReader(rest)
	r.Comma, r.FieldsPerRecord, r.TrimLeadingSpace = separator, -1, separator != '\t'
	return &table{r, rest}
}

func (t *table) next() (row []string, fits bool, err error) {
	const readAhead = 4 << 10
	t.rest.N = maxPiece + readAhead + 1
	row, err = t.Read()
	return row, t.rest.N > 0, err
}

// findHeader returns the first row that names a title, and a reader of the rows after it.
// Of the separators that give one, it takes that which gives the most columns.
func findHeader(source string) (header []string, rows *table, found bool) {
	for _, separator := range ",;\t" {
		r := newTable(source, separator)
		for i := range maxPreamble {
			row, fits, _ := r.next() // A row that can't be read is no header.
			if !fits {
				break
			}
			isTitle := func(cell string) bool { return fieldOf(fold(cell)) == "title" && !strings.ContainsAny(cell, "#:") }
			if slices.ContainsFunc(row, isTitle) && len(row) > len(header) && (len(row) > 1 || i == 0) {
				header, rows = row, r
				break
			}
		}
	}
	return header, rows, rows != nil
}

func (r *reader) csv(source string) {
	header, rows, found := findHeader(source)
	if !found {
		r.mistakes.At(1, hint.With(errors.New("there is no header with a title column"), "Write the file as:\n%s", CSV.example()))
		return
	}
	if len(header) > maxColumns {
		r.mistakes.At(1, hint.TooLarge.Refusef("the header has more than the limit of %d columns", maxColumns))
		return
	}
	isFilled := func(cell string) bool { return strings.TrimSpace(cell) != "" }
	for !r.mistakes.Full() && !r.isFull() {
		start := rows.InputOffset()
		row, fits, err := rows.next()
		if !fits {
			r.mistakes.At(1+strings.Count(source[:start], "\n"), hint.With(tooLong("row"), `Look for a " that is not closed.`))
			return
		}
		if errors.Is(err, io.EOF) {
			return
		}
		if bad, ok := errors.AsType[*csv.ParseError](err); ok {
			r.mistakes.At(bad.StartLine, hint.With(fmt.Errorf("not valid CSV: %w", bad.Err), `Put quotes around the whole cell, and double each " within it.`))
			continue
		}
		switch line, _ := rows.FieldPos(0); {
		case !slices.ContainsFunc(row, isFilled), slices.Equal(row, header):
		case slices.ContainsFunc(row[min(len(row), len(header)):], isFilled):
			r.mistakes.At(line, hint.With(fmt.Errorf("the row has %d cells, and the header %d", len(row), len(header)), "Put quotes around a cell that holds %q.", rows.Comma))
		default:
			task := config.Node{Shape: config.Keys, Line: line}
			for i, cell := range row[:min(len(row), len(header))] {
				task.Children = append(task.Children, r.cell(header[i], cell, line))
			}
			r.entry(task, nil)
		}
	}
}

// cell reads a list as one value a line, or as a JSON array.
func (r *reader) cell(column, cell string, line int) config.Node {
	if strings.HasPrefix(cell, "'") && isFormula(cell) {
		cell = cell[1:]
	}
	if name := fieldOf(fold(column)); !r.terms[name] && name != "after" {
		return config.Node{Shape: config.Text, Line: line, Key: column, Value: cell}
	}
	var values []string
	if json.Unmarshal([]byte(cell), &values) != nil {
		values = strings.Split(cell, "\n")
	}
	return listNode(column, line, values)
}

func listNode(key string, line int, values []string) config.Node {
	list := config.Node{Shape: config.List, Line: line, Key: key}
	for _, value := range values {
		list.Children = append(list.Children, config.Node{Shape: config.Text, Line: line, Value: value})
	}
	return list
}

// isFormula reports whether a spreadsheet would compute a cell, but for any quotes before it.
func isFormula(cell string) bool {
	return strings.IndexAny(strings.TrimLeft(cell, "' \n"), "=+-@\t\r＝＋－＠") == 0
}
