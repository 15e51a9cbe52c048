package paint

import (
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	extra "github.com/yuin/goldmark/extension/ast"
	"github.com/yuin/goldmark/parser"
	source "github.com/yuin/goldmark/text"
	"github.com/yuin/goldmark/util"
)

// maxDepth is how deep quotes and lists are indented. What lies deeper is set level with that.
const maxDepth = 8

// markdownParser leaves the definitions of links as text: one may come after its
// use has been printed, and must not vanish.
var markdownParser = sync.OnceValue(func() parser.Parser {
	return parser.NewParser(
		parser.WithBlockParsers(parser.DefaultBlockParsers()...),
		parser.WithInlineParsers(append(parser.DefaultInlineParsers(), util.Prioritized(extension.NewStrikethroughParser(), 500))...),
		parser.WithParagraphTransformers(util.Prioritized(extension.NewTableParagraphTransformer(), 200)),
	)
})

// A rendering is the work on some clean Markdown. Entities stay as they are written, since one could spell an escape.
type rendering struct {
	Painter
	source []byte
	depth  int
}

func (p Painter) blocks(markdown string) []string {
	if strings.TrimSpace(markdown) == "" {
		return nil
	} else if len(markdown) > 2*maxBlock {
		return p.Hang("", strings.TrimRight(markdown, "\n"))
	}
	r := rendering{Painter: p, source: []byte(markdown)}
	return r.children(markdownParser().Parse(source.NewReader(r.source)))
}

func (r rendering) children(parent ast.Node) (lines []string) {
	for n := parent.FirstChild(); n != nil; n = n.NextSibling() {
		if len(lines) > 0 && (n.HasBlankPreviousLines() || parent.Kind() == ast.KindDocument && n.Kind() != ast.KindList) {
			lines = append(lines, "")
		}
		lines = append(lines, r.block(n)...)
	}
	return lines
}

func (r rendering) block(node ast.Node) []string {
	switch n := node.(type) {
	case *ast.Heading:
		if !r.Colour {
			return r.Hang(strings.Repeat("#", n.Level)+" ", r.inlines(n, None))
		}
		return r.Hang("", r.inlines(n, map[bool]Style{true: Bold.And(Accent), false: Bold}[n.Level <= 2]))
	case *ast.Paragraph, *ast.TextBlock:
		return r.Hang("", r.inlines(n, None))
	case *ast.ThematicBreak:
		return []string{r.In(Dim, strings.Repeat("─", min(max(r.Width, minWidth), 40)))}
	case *ast.Blockquote:
		return r.within(n, r.In(Dim, "│ "), r.In(Dim, "│ "))
	case *ast.List:
		return r.list(n)
	case *extra.Table:
		return r.table(n)
	case *ast.FencedCodeBlock:
		return r.Code(string(n.Language(r.source)), r.raw(n))
	case *ast.HTMLBlock:
		if n.HasClosure() {
			return Split(string(n.Lines().Value(r.source)) + string(n.ClosureLine.Value(r.source)))
		}
	case *ast.CodeBlock:
		return Split("    " + strings.ReplaceAll(r.raw(n), "\n", "\n    "))
	}
	return Split(r.raw(node))
}

func (r rendering) raw(n ast.Node) string {
	return strings.TrimRight(string(n.Lines().Value(r.source)), "\n")
}

// within renders a block's children after a prefix.
func (r rendering) within(n ast.Node, first, rest string) []string {
	if r.depth++; r.depth > maxDepth {
		return r.children(n)
	}
	r.Width -= Width(first)
	lines := r.children(n)
	if len(lines) == 0 {
		return []string{first}
	}
	for i, line := range lines {
		lines[i], first = strings.TrimRight(first+line, " "), rest
	}
	return lines
}

func (r rendering) list(l *ast.List) (lines []string) {
	for item, number := l.FirstChild(), l.Start; item != nil; item, number = item.NextSibling(), number+1 {
		marker := "• "
		if l.IsOrdered() {
			marker = fmt.Sprint(number, ". ")
		}
		lines = append(lines, r.within(item, marker, strings.Repeat(" ", Width(marker)))...)
	}
	return lines
}

// table narrows its widest columns until it fits, and wraps their cells.
func (r rendering) table(t *extra.Table) (lines []string) {
	var rows [][]string
	widths := make([]int, len(t.Alignments))
	for row, style := t.FirstChild(), Bold; row != nil; row, style = row.NextSibling(), None {
		cells := make([]string, len(widths))
		for i, cell := 0, row.FirstChild(); cell != nil && i < len(cells); i, cell = i+1, cell.NextSibling() {
			cells[i] = strings.ReplaceAll(r.inlines(cell, style), `\|`, "|")
			widths[i] = max(widths[i], min(Width(cells[i]), r.Width))
		}
		rows = append(rows, cells)
	}
	over := 2*(len(widths)-1) - r.Width
	for _, width := range widths {
		over += width
	}
	for ; over > 0 && slices.Max(widths) > minWidth; over-- {
		widths[slices.Index(widths, slices.Max(widths))]--
	}
	rule := make([]string, len(widths))
	for i, width := range widths {
		rule[i] = r.In(Dim, strings.Repeat("─", width))
	}
	for _, cells := range slices.Insert(rows, 1, rule) {
		lines = append(lines, r.row(cells, widths)...)
	}
	return lines
}

func (r rendering) row(cells []string, widths []int) (lines []string) {
	left := 0
	for i, cell := range cells {
		r.Width = widths[i]
		for n, part := range r.Hang("", cell) {
			if n == len(lines) {
				lines = append(lines, "")
			}
			lines[n] += strings.Repeat(" ", max(left-Width(lines[n]), 0)) + part
		}
		left += widths[i] + 2
	}
	return lines
}

func (r rendering) inlines(parent ast.Node, style Style) string {
	var b strings.Builder
	for n := parent.FirstChild(); n != nil; n = n.NextSibling() {
		b.WriteString(r.inline(n, style))
	}
	return b.String()
}

func (r rendering) inline(node ast.Node, style Style) string {
	switch n := node.(type) {
	case *ast.Text:
		words := n.Value(r.source)
		if !n.IsRaw() {
			words = util.UnescapePunctuations(words)
		}
		// Models end a line where they mean it to end.
		if n.SoftLineBreak() || n.HardLineBreak() {
			return r.In(style, string(words)) + "\n"
		}
		return r.In(style, string(words))
	case *ast.String:
		return r.In(style, string(n.Value))
	case *ast.CodeSpan:
		return r.marked(n, style, Accent, "`")
	case *ast.Emphasis:
		return r.marked(n, style, map[bool]Style{true: Bold, false: Italic}[n.Level > 1], strings.Repeat("*", n.Level))
	case *extra.Strikethrough:
		return r.marked(n, style, Struck, "~~")
	case *ast.AutoLink:
		return r.In(style.And(Underline), string(n.Label(r.source)))
	case *ast.Link:
		return r.link(n, style, string(n.Destination))
	case *ast.Image:
		return r.link(n, style, string(n.Destination))
	case *ast.RawHTML:
		return r.In(style, string(n.Segments.Value(r.source)))
	}
	return r.inlines(node, style)
}

// marked keeps the marks where there are no colours to stand for them.
func (r rendering) marked(n ast.Node, around, own Style, mark string) string {
	if !r.Colour {
		return mark + r.inlines(n, None) + mark
	} else if slices.Contains(strings.Split(string(around), ";"), string(own)) {
		own = None
	}
	return r.inlines(n, around.And(own))
}

// link spells its target out, so that its words can't disguise it.
func (r rendering) link(n ast.Node, style Style, target string) string {
	words := r.inlines(n, style)
	if words == r.In(style, target) || target == "" {
		return words
	}
	return words + r.In(Dim, " ("+target+")")
}
