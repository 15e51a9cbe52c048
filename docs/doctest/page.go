// Package doctest reads the project's own Markdown, for the tests that keep it true.
package doctest

import (
	"bytes"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	"github.com/yuin/goldmark/text"
)

// A Page is one file, with what a reader might type or follow.
type Page struct {
	// Path is from the repository's root.
	Path  string
	Code  []Code
	Links []Link
	// Anchors are those that GitHub gives its headings.
	Anchors []string
}

// Code is a fenced block, or a span in a sentence.
type Code struct {
	Text, Language string
	Inline         bool
	Line           int
}

// A Link leads to a page, a file or a picture.
type Link struct {
	To   string
	Line int
}

// Read returns every page of the repository at root.
func Read(root string) (pages []Page, err error) {
	for _, pattern := range []string{"*.md", "docs/*.md", "docs/*/*.md", "examples/README.md", "examples/*/README.md", "sdk/*/README.md"} {
		paths, _ := fs.Glob(os.DirFS(root), pattern) // The patterns are sound.
		for _, path := range paths {
			page, err := ReadPage(root, path)
			if err != nil {
				return nil, err
			}
			pages = append(pages, page)
		}
	}
	return pages, nil
}

// ReadPage returns one of them.
func ReadPage(root, path string) (Page, error) {
	source, err := os.ReadFile(filepath.Join(root, path))
	if err != nil {
		return Page{}, err
	}
	p, headings := Page{Path: path}, map[string]int{}
	tree := goldmark.New(goldmark.WithExtensions(extension.Table)).Parser().Parse(text.NewReader(source))
	err = ast.Walk(tree, func(n ast.Node, entering bool) (ast.WalkStatus, error) {
		if !entering {
			return ast.WalkContinue, nil
		}
		switch n := n.(type) {
		case *ast.FencedCodeBlock:
			p.Code = append(p.Code, Code{Text: string(n.Lines().Value(source)), Language: string(n.Language(source)), Line: lineOf(n, source)})
		case *ast.CodeSpan:
			p.Code = append(p.Code, Code{Text: words(n, source), Inline: true, Line: lineOf(n, source)})
		case *ast.Link:
			p.Links = append(p.Links, Link{string(n.Destination), lineOf(n, source)})
		case *ast.Image:
			p.Links = append(p.Links, Link{string(n.Destination), lineOf(n, source)})
		case *ast.Heading:
			anchor := strings.ReplaceAll(punctuation.ReplaceAllString(strings.ToLower(words(n, source)), ""), " ", "-")
			if headings[anchor]++; headings[anchor] > 1 {
				anchor += fmt.Sprint("-", headings[anchor]-1)
			}
			p.Anchors = append(p.Anchors, anchor)
		}
		return ast.WalkContinue, nil
	})
	return p, err
}

var punctuation = regexp.MustCompile(`[^\pL\pN _-]`)

func lineOf(n ast.Node, source []byte) int {
	return 1 + bytes.Count(source[:max(n.Pos(), 0)], []byte("\n"))
}

// words returns the text within a node, on one line.
func words(n ast.Node, source []byte) (all string) {
	if t, ok := n.(*ast.Text); ok {
		return strings.ReplaceAll(string(t.Value(source)), "\n", " ")
	}
	for child := n.FirstChild(); child != nil; child = child.NextSibling() {
		all += words(child, source)
	}
	return all
}
