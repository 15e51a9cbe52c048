package ui

import (
	"context"
	"fmt"
	"html"
	"io"
	"net/url"
	"slices"
	"strings"
	"sync"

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
)

// maxMarkdown is the length, in bytes, of the longest text that is parsed. Some
// texts take the square of their length.
const maxMarkdown = 64 << 10

// Markdown renders anyone's text. HTML in it stays text, an image becomes a link,
// and a link leads only to the web or to mail, in a tab of its own.
func Markdown(source string) templ.Component {
	return templ.ComponentFunc(func(ctx context.Context, w io.Writer) error {
		if len(source) > maxMarkdown {
			return Output(source).Render(ctx, w)
		}
		var b strings.Builder
		if err := markdown().Convert([]byte(text.Clean(source)), &b); err != nil {
			return err
		}
		_, err := io.WriteString(w, `<div class="prose">`+b.String()+`</div>`)
		return err
	})
}

// markdown has no parser for HTML, so none can come through.
var markdown = sync.OnceValue(func() goldmark.Markdown {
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
		goldmark.WithRendererOptions(markup.WithHardWraps(), renderer.WithNodeRenderers(util.Prioritized(tamed{}, 1))),
	)
})

// tamed renders the nodes that goldmark would let do more than show text.
type tamed struct{}

// RegisterFuncs implements renderer.NodeRenderer.
func (tamed) RegisterFuncs(r renderer.NodeRendererFuncRegisterer) {
	for _, kind := range []ast.NodeKind{
		ast.KindHeading, ast.KindLink, ast.KindImage, ast.KindAutoLink, ast.KindCodeBlock, ast.KindFencedCodeBlock, gfm.KindTaskCheckBox, gfm.KindTable,
	} {
		r.Register(kind, func(w util.BufWriter, source []byte, n ast.Node, entering bool) (ast.WalkStatus, error) {
			before, after := around(n, source, entering)
			_, err := w.WriteString(Either(entering, before, after))
			return ast.WalkContinue, err
		})
	}
}

// around returns what stands before and after a node's children.
func around(node ast.Node, source []byte, entering bool) (before, after string) {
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
	return codeBlock(string(language), string(node.Lines().Value(source))), ""
}

func link(destination string) (before, after string) {
	to, err := url.Parse(destination)
	if err != nil || to.Scheme != "mailto" && (to.Host == "" || to.Scheme != "http" && to.Scheme != "https") {
		return "", ""
	}
	address := html.EscapeString(to.String())
	return `<a href="` + address + `" title="` + address + `" target="_blank" rel="noopener noreferrer">`, "</a>"
}
