package ui

import (
	"context"
	"fmt"
	"html"
	"io"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/a-h/templ"
	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	gfm "github.com/yuin/goldmark/extension/ast"
	"github.com/yuin/goldmark/parser"
	"github.com/yuin/goldmark/renderer"
	markup "github.com/yuin/goldmark/renderer/html"
	"github.com/yuin/goldmark/util"

	"reeve/internal/platform/text"
	"reeve/internal/surface/syntax"
)

// A text that passes one of these is shown plain. A table costs its columns times its rows,
// links that never close cost their square, and each use of a reference repeats its address.
const (
	maxMarkdown = 64 << 10 // bytes
	maxCells    = 50_000
	maxLinks    = 1000
	maxHTML     = 1 << 20 // bytes
)

// Markdown renders anyone's text. HTML in it stays text, an image becomes a link,
// and a link leads only to the web or to mail, in a tab of its own.
func Markdown(source string) templ.Component {
	return templ.ComponentFunc(func(ctx context.Context, w io.Writer) error {
		var page bounded
		if isCostly(source) || markdown().Convert([]byte(text.Clean(source)), &page) != nil {
			return Output(source).Render(ctx, w)
		}
		_, err := io.WriteString(w, `<div class="prose">`+string(page)+`</div>`)
		return err
	})
}

func isCostly(source string) bool {
	if len(source) > maxMarkdown || strings.Count(source, "](") > maxLinks {
		return true
	}
	columns, rows := 0, 0
	for line := range strings.Lines(text.Clean(source)) {
		columns, rows = max(columns, strings.Count(line, "|")), rows+1
	}
	return columns*rows > maxCells
}

// bounded takes at most maxHTML bytes.
type bounded []byte

func (b *bounded) Write(data []byte) (int, error) {
	if len(*b)+len(data) > maxHTML {
		return 0, io.ErrShortWrite
	}
	*b = append(*b, data...)
	return len(data), nil
}

// markdown returns the converter for one text. It has no parser for HTML, so none can come through.
func markdown() goldmark.Markdown {
	parsesHTML := func(p util.PrioritizedValue) bool {
		return p.Value == any(parser.NewHTMLBlockParser()) || p.Value == any(parser.NewRawHTMLParser())
	}
	return goldmark.New(
		goldmark.WithParser(parser.NewParser(
			parser.WithBlockParsers(slices.DeleteFunc(parser.DefaultBlockParsers(), parsesHTML)...),
			parser.WithInlineParsers(slices.DeleteFunc(parser.DefaultInlineParsers(), parsesHTML)...),
			parser.WithParagraphTransformers(parser.DefaultParagraphTransformers()...),
		)),
		goldmark.WithExtensions(
			extension.NewTable(extension.WithTableCellAlignMethod(extension.TableCellAlignAttribute)),
			extension.Strikethrough, extension.Linkify, extension.TaskList,
		),
		goldmark.WithRendererOptions(markup.WithHardWraps(), renderer.WithNodeRenderers(util.Prioritized(tamed{time.Now().Add(syntax.Patience)}, 1))),
	)
}

// tamed renders the nodes that goldmark would let do more than show text.
type tamed struct {
	// deadline is that for the colours of all the text's code.
	deadline time.Time
}

// RegisterFuncs implements renderer.NodeRenderer.
func (t tamed) RegisterFuncs(r renderer.NodeRendererFuncRegisterer) {
	for _, kind := range []ast.NodeKind{
		ast.KindHeading, ast.KindLink, ast.KindImage, ast.KindAutoLink, ast.KindCodeBlock, ast.KindFencedCodeBlock, gfm.KindTaskCheckBox, gfm.KindTable,
	} {
		r.Register(kind, func(w util.BufWriter, source []byte, n ast.Node, entering bool) (ast.WalkStatus, error) {
			before, after := t.around(n, source, entering)
			_, err := w.WriteString(Either(entering, before, after))
			return ast.WalkContinue, err
		})
	}
}

// around returns what stands before and after a node's children.
func (t tamed) around(node ast.Node, source []byte, entering bool) (before, after string) {
	switch n := node.(type) {
	case *ast.Heading:
		// The page's own headings come first.
		level := min(n.Level+2, 6)
		return fmt.Sprintf("<h%d>", level), fmt.Sprintf("</h%d>", level)
	case *ast.Link:
		return link(string(util.URLEscape(n.Destination, true)))
	case *ast.Image:
		before, after = link(string(util.URLEscape(n.Destination, true)))
		return before + "Image: ", after
	case *ast.AutoLink:
		before, after = link(Either(n.AutoLinkType == ast.AutoLinkEmail, "mailto:", "") + string(n.URL(source)))
		return before + html.EscapeString(string(n.Label(source))), after
	case *gfm.TaskCheckBox:
		return Either(n.IsChecked, "☑ ", "☐ "), ""
	case *gfm.Table:
		return `<table tabindex="0">`, "</table>"
	}
	if !entering {
		return "", ""
	}
	var language []byte
	if fenced, ok := node.(*ast.FencedCodeBlock); ok {
		language = fenced.Language(source)
	}
	return codeBlock(syntax.Until(string(language), t.deadline), string(node.Lines().Value(source))), ""
}

func link(destination string) (before, after string) {
	to, err := url.Parse(destination)
	if err != nil || to.Scheme != "mailto" && (to.Host == "" || to.Scheme != "http" && to.Scheme != "https") {
		return "", ""
	}
	address := html.EscapeString(to.String())
	return `<a href="` + address + `" title="` + address + `" target="_blank" rel="noopener noreferrer">`, "</a>"
}
