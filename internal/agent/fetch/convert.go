package fetch

import (
	"bytes"
	"context"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/JohannesKaufmann/html-to-markdown/v2/converter"
	"github.com/JohannesKaufmann/html-to-markdown/v2/plugin/base"
	"github.com/JohannesKaufmann/html-to-markdown/v2/plugin/commonmark"
	"github.com/JohannesKaufmann/html-to-markdown/v2/plugin/table"
	"golang.org/x/net/html"

	"reeve/internal/platform/pdf"
	"reeve/internal/platform/text"
)

// Past these a page is given as plain text: the converter's work can grow with their squares.
const maxNodes, maxDepth, maxSpan = 100_000, 100, 99

// So is one that would swell: a table is padded to a full grid, and each link gets the page's address.
const maxCells, maxLinkBytes = 1_000_000, 32 << 20

// text returns an answer as Markdown, or as the text that it is.
func (a answer) text(ctx context.Context) (string, error) {
	switch kind := a.kind(); {
	case kind == "application/pdf":
		found, err := pdf.Read(ctx, a.body, 1, maxBody)
		if err != nil {
			return "", fmt.Errorf("the PDF can't be read: %w", err)
		}
		return fmt.Sprintf("[%d of %s]\n%s", len(found.Pages), text.Count(found.Total, "page"), strings.Join(found.Pages, "\n\n")), nil
	case bytes.IndexByte(a.body[:min(len(a.body), 8000)], 0) >= 0:
		return "", fmt.Errorf("it is binary (%s); download it with bash", text.Shorten(kind, 60))
	case kind == "text/html", kind == "application/xhtml+xml":
		return markdown(a.decoded(), a.url)
	}
	return a.decoded(), nil
}

// decoded reads what is not UTF-8 as Latin-1.
func (a answer) decoded() string {
	if a.cut || utf8.Valid(a.body) {
		return strings.ToValidUTF8(strings.TrimPrefix(string(a.body), "\ufeff"), "")
	}
	var b strings.Builder
	for _, c := range a.body {
		b.WriteRune(rune(c))
	}
	return b.String()
}

func markdown(page string, at *url.URL) (string, error) {
	if isTooBigToParse(page) {
		return bareWords(page), nil
	}
	root, err := html.Parse(strings.NewReader(page))
	if err != nil {
		return bareWords(page), nil //nolint:nilerr // It fails only on nesting that is too deep.
	}
	if nodes, depth := prune(root); nodes > maxNodes || depth > maxDepth || swells(root, len(at.String())) {
		var b strings.Builder
		for n := range root.Descendants() {
			if words := strings.TrimSpace(n.Data); n.Type == html.TextNode && words != "" {
				b.WriteString(words + "\n")
			}
		}
		return b.String(), nil
	}
	plugins := converter.WithPlugins(base.NewBasePlugin(), commonmark.NewCommonmarkPlugin(), table.NewTablePlugin(table.WithCellPaddingBehavior(table.CellPaddingBehaviorMinimal)))
	converted, err := converter.NewConverter(plugins).ConvertNode(root, converter.WithDomain(at.String()))
	return string(converted), err
}

// maxParsed bounds the nodes that a page may make before it is pruned.
const maxParsed = 5 * maxNodes

// isTooBigToParse counts without making a tree, in which three bytes can take hundreds.
func isTooBigToParse(page string) bool {
	// The parser opens each of these that is left open again, in every later block.
	formatting := strings.Fields("b big code em font i nobr s small strike strong tt u")
	open, unclosed, nodes := map[string]int{}, 0, 0
	for tokens := html.NewTokenizer(strings.NewReader(page)); nodes <= maxParsed; {
		kind := tokens.Next()
		tag, _ := tokens.TagName()
		switch name := string(tag); {
		case kind == html.ErrorToken:
			return false
		case kind == html.EndTagToken && open[name] > 0:
			open[name], unclosed = open[name]-1, unclosed-1
		case kind != html.EndTagToken && slices.Contains(formatting, name):
			open[name], unclosed, nodes = open[name]+1, unclosed+1, nodes+1
		default:
			nodes += 1 + unclosed
		}
	}
	return true
}

// bareWords returns the text of a page that can't be made a tree.
func bareWords(page string) string {
	var b strings.Builder
	tokens, isCode := html.NewTokenizer(strings.NewReader(page)), false
	for kind := tokens.Next(); kind != html.ErrorToken; kind = tokens.Next() {
		if kind != html.TextToken {
			tag, _ := tokens.TagName()
			isCode = kind != html.EndTagToken && (string(tag) == "script" || string(tag) == "style")
		} else if words := bytes.TrimSpace(tokens.Text()); len(words) > 0 && !isCode {
			b.Write(words)
			b.WriteByte('\n')
		}
	}
	return b.String()
}

func swells(root *html.Node, addressSize int) bool {
	cells, linkBytes := 0, 0
	for n := range root.Descendants() {
		switch {
		case n.Type != html.ElementNode:
		case n.Data == "table":
			cells += grid(n)
		case n.Data == "a", n.Data == "img":
			linkBytes += addressSize
		}
	}
	return cells > maxCells || linkBytes > maxLinkBytes
}

// grid returns no fewer than the cells that a table has once it is padded.
func grid(table *html.Node) int {
	var rows, tallest, width, widest, pushed int
	for n := range table.Descendants() {
		switch {
		case n.Type != html.ElementNode:
		case n.Data == "tr":
			rows, width = rows+1, 0
		case n.Data == "td", n.Data == "th":
			across, down := span(n, "colspan"), span(n, "rowspan")
			width += across
			if tallest, widest = max(tallest, down), max(widest, width); down > 1 {
				pushed += across // It moves the cells of the rows below.
			}
		}
	}
	return (rows + tallest) * (widest + pushed)
}

func span(cell *html.Node, key string) int {
	for _, a := range cell.Attr {
		if n, err := strconv.Atoi(a.Val); a.Key == key && err == nil {
			return max(n, 1)
		}
	}
	return 1
}

// prune removes what a reader would not see or want, and measures the rest.
func prune(n *html.Node) (nodes, depth int) {
	n.Attr = slices.DeleteFunc(n.Attr, func(a html.Attribute) bool {
		return strings.HasPrefix(a.Val, "data:") || strings.HasSuffix(a.Key, "span") && len(a.Val) > len(fmt.Sprint(maxSpan))
	})
	for _, child := range slices.Collect(n.ChildNodes()) {
		hidden := slices.ContainsFunc(child.Attr, func(a html.Attribute) bool { return a.Key == "hidden" })
		if child.Type == html.ElementNode && (hidden || slices.Contains([]string{"script", "style", "svg", "template", "nav"}, child.Data)) {
			n.RemoveChild(child)
			continue
		}
		below, deep := prune(child)
		nodes, depth = nodes+below, max(depth, deep)
	}
	return nodes + 1, depth + 1
}
