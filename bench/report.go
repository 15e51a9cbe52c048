package main

import (
	"fmt"
	"os"
	"slices"
	"strings"
)

// The page that -write keeps, and the marks around its results.
const (
	page      = "docs/performance.md"
	beginMark = "<!-- bench: begin -->\n"
	endMark   = "<!-- bench: end -->\n"
)

type report struct {
	setting  string
	sections []section
}

// A section is the result of one measurement: a table, and the targets that
// rest on it.
type section struct {
	columns []string
	rows    []row
	targets []target
}

// A row has a value for each column, shown in one fmt format.
type row struct {
	label, format string
	values        []float64
}

// A target promises that a figure stays within a limit.
type target struct {
	promise, format string
	got, limit      float64
}

func (t target) missed() bool { return t.got > t.limit }

func (r report) targets() (all []target) {
	for _, s := range r.sections {
		all = append(all, s.targets...)
	}
	return all
}

func (r report) missed() bool { return slices.ContainsFunc(r.targets(), target.missed) }

// String is the report in Markdown.
func (r report) String() string {
	blocks := []string{r.setting + "\n"}
	for _, s := range r.sections {
		if len(s.rows) > 0 {
			blocks = append(blocks, s.table())
		}
	}
	targets := heading("Target", "Reeve", "Limit", "Result")
	for _, t := range r.targets() {
		result := "met"
		if t.missed() {
			result = "**missed**"
		}
		targets += line(t.promise, fmt.Sprintf(t.format, t.got), fmt.Sprintf(t.format, t.limit), result)
	}
	return strings.Join(append(blocks, targets), "\n")
}

func (s section) table() string {
	table := heading("", s.columns...)
	for _, r := range s.rows {
		var cells []string
		for _, v := range r.values {
			cells = append(cells, fmt.Sprintf(r.format, v))
		}
		table += line(r.label, cells...)
	}
	return table
}

func heading(label string, columns ...string) string {
	return line(label, columns...) + "|---|" + strings.Repeat("--:|", len(columns)) + "\n"
}

func line(label string, cells ...string) string {
	return "| " + label + " | " + strings.Join(cells, " | ") + " |\n"
}

// writeInto replaces what stands between the marks in a file.
func (r report) writeInto(path string) error {
	old, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	before, rest, _ := strings.Cut(string(old), beginMark)
	_, after, found := strings.Cut(rest, endMark)
	if !found {
		return fmt.Errorf("%s has no place for the results: add the lines %q and %q", path, beginMark, endMark)
	}
	return os.WriteFile(path, []byte(before+beginMark+r.String()+endMark+after), 0o644)
}
