package backlog

import (
	"bufio"
	"cmp"
	"encoding/csv"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"reeve/internal/platform/config"
)

// MediaType is that of a file in the format.
func (f Format) MediaType() string {
	if f == JSON || f == YAML {
		return "application/" + string(f)
	}
	return "text/" + string(f)
}

// A Writer writes a backlog a task at a time. JSON and YAML hold all that a task's own
// JSON does; CSV and Markdown hold what a task can be given, and its state.
type Writer struct {
	// out keeps its first error for Close.
	out     *bufio.Writer
	format  Format
	terms   map[string]bool
	columns []string
	started bool
}

// NewWriter returns a Writer, to be closed. The terms are those of a Source.
func NewWriter(to io.Writer, format Format, terms map[string]bool) *Writer {
	w := &Writer{out: bufio.NewWriter(to), format: format, terms: terms}
	w.columns = strings.Fields("id title description state priority labels verify after parent agent workflow external_id archived workspace")
	own := len(w.columns)
	for name := range terms {
		if !slices.Contains(w.columns, name) {
			w.columns = append(w.columns, name)
		}
	}
	if slices.Sort(w.columns[own:]); format == CSV {
		w.row(w.columns)
	}
	return w
}

// Write adds a task.
func (w *Writer) Write(task any) error {
	data, err := json.Marshal(task)
	if err != nil {
		return err
	}
	defer func() { w.started = true }()
	if w.format == JSON {
		_, err := w.out.WriteString(w.either("[\n", ",\n") + string(data))
		return err
	}
	tree, err := readJSON("the task", string(data))
	switch {
	case err != nil:
	case w.format == YAML:
		data, err = yaml.Marshal([]*yaml.Node{yamlOf(tree)})
		_, _ = w.out.Write(data)
	case w.format == CSV:
		w.row(w.cells(flatten(tree)))
	default:
		_, _ = w.out.WriteString(w.item(flatten(tree)))
	}
	_, errWrite := w.out.Write(nil)
	return cmp.Or(err, errWrite)
}

// Close ends the file.
func (w *Writer) Close() error {
	switch w.format {
	case JSON:
		_, _ = w.out.WriteString(w.either("[]\n", "\n]\n"))
	case YAML:
		_, _ = w.out.WriteString(w.either("[]\n", ""))
	default:
	}
	return w.out.Flush()
}

func (w *Writer) either(atFirst, later string) string {
	if w.started {
		return later
	}
	return atFirst
}

func yamlOf(n config.Node) *yaml.Node {
	node := &yaml.Node{Kind: yaml.ScalarNode, Value: n.Value}
	switch n.Shape {
	case config.Text:
		// The library's blocks don't read back if they start with a space or hold a tab.
		if node.Tag = "!!str"; n.Value != strings.TrimSpace(n.Value) || strings.ContainsAny(n.Value, "\t\u00a0\u0085\u2028\u2029") {
			node.Style = yaml.DoubleQuotedStyle
		}
	case config.List:
		node.Kind = yaml.SequenceNode
	case config.Keys:
		node.Kind = yaml.MappingNode
	default:
	}
	for _, child := range n.Children {
		if n.Shape == config.List {
			node.Content = append(node.Content, yamlOf(child))
		} else if child.Shape != config.Null {
			node.Content = append(node.Content, &yaml.Node{Kind: yaml.ScalarNode, Value: child.Key}, yamlOf(child))
		}
	}
	return node
}

// flatten returns the values of a task's fields and options.
func flatten(task config.Node) map[string][]string {
	fields := map[string][]string{}
	for _, f := range slices.Concat(task.Children, member(task, "options").Children) {
		if name := fieldOf(f.Key); f.Value != "false" || f.Shape != config.Word {
			fields[name], _ = valuesOf(f, "") // What is nested has no column.
		}
	}
	if len(fields["shares"]) > 0 {
		fields["share"] = []string{"true"}
	}
	return fields
}

func (w *Writer) cells(fields map[string][]string) (cells []string) {
	for _, name := range w.columns {
		values := fields[name]
		cell := strings.Join(values, "\n")
		if w.terms[name] && len(values) > 0 && (strings.Count(cell, "\n") >= len(values) || json.Valid([]byte(cell))) {
			data, _ := json.Marshal(values) // Strings can't fail.
			cell = string(data)
		}
		if isFormula(cell) {
			cell = "'" + cell
		}
		cells = append(cells, cell)
	}
	return cells
}

func (w *Writer) row(cells []string) {
	rows := csv.NewWriter(w.out)
	_ = rows.WriteAll([][]string{cells})
}

// item writes a task as a person would, but fences off whatever would be read otherwise.
func (w *Writer) item(fields map[string][]string) string {
	one := func(name string) string { return strings.Join(fields[name], "") }
	title, description := one("title"), one("description")
	standing := cmp.Or(standingOf("state", one("state")), standingOf("archived", cmp.Or(one("archived"), "no")))
	box := fmt.Sprintf("- [%c] ", " x-"[standing])
	var b strings.Builder
	if w.readsAs(box+title, title, "") {
		b.WriteString(box + title + "\n")
	} else {
		b.WriteString(box + "\n" + fencedField("title", title))
	}
	for _, name := range w.columns {
		for _, value := range fields[name] {
			switch {
			case among(name, "title description archived"), among(name+"="+value, "priority=normal state=open"):
			case strings.ContainsAny(value, "\n`") || strings.Contains(value, "<!--"):
				b.WriteString(fencedField(name, value))
			case name == "verify":
				fmt.Fprintf(&b, "  - %s: `%s`\n", name, value)
			default:
				fmt.Fprintf(&b, "  - %s: %s\n", name, value)
			}
		}
	}
	switch {
	case description == "":
	case w.readsAs("- [ ] T\n\n"+indented(description, "  ")+"- [ ] T", "T", description):
		b.WriteString("\n" + indented(description, "  "))
	default:
		b.WriteString(fencedField("description", description))
	}
	return b.String()
}

// readsAs reports whether Markdown gives a task with just these words, and ends cleanly.
func (w *Writer) readsAs(source, title, description string) bool {
	r := &reader{terms: w.terms}
	r.markdown(source)
	return r.mistakes.Err() == nil && len(r.Entries) > 0 && r.Entries[0].Title == title && r.Entries[0].Description == description &&
		!strings.HasPrefix(title, "~~")
}

func fencedField(name, value string) string {
	fence := "```"
	for strings.Contains(value, fence) {
		fence += fence
	}
	return "  - " + name + ":\n" + indented(fence+"\n"+value+"\n"+fence, "    ")
}

func indented(lines, margin string) string {
	var b strings.Builder
	for line := range strings.SplitSeq(lines, "\n") {
		if line != "" {
			b.WriteString(margin)
		}
		b.WriteString(line + "\n")
	}
	return b.String()
}
