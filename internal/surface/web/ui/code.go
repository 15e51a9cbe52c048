package ui

import (
	"html"
	"path"
	"strings"
	"time"

	"github.com/a-h/templ"
	"github.com/alecthomas/chroma/v3"
	"github.com/alecthomas/chroma/v3/lexers"
)

// Past either bound, the rest of a text has no colours.
const (
	maxColoured = 512 << 10
	colourTime  = 400 * time.Millisecond
)

// A Span is a run of text in one class, or in none.
type Span struct{ Class, Text string }

// A Line is the spans of one line, without its end.
type Line []Span

// Highlight splits code into lines, coloured by the syntax that a file's name or a
// language's name stands for. The lines hold exactly the code.
func Highlight(name, code string) []Line {
	lines := []Line{nil}
	add := func(class, words string) {
		for i, part := range strings.Split(words, "\n") {
			if i > 0 {
				lines = append(lines, nil)
			}
			lines[len(lines)-1] = lines[len(lines)-1].plus(Span{class, part})
		}
	}
	rest, deadline := code, time.Now().Add(colourTime)
	for token := range tokens(name, code) {
		// A lexer may add a last newline, or mend what is not UTF-8.
		if !strings.HasPrefix(rest, token.Value) || time.Now().After(deadline) {
			break
		}
		add(classOf(token.Type), token.Value)
		rest = rest[len(token.Value):]
	}
	add("", rest)
	return lines
}

func (l Line) plus(s Span) Line {
	switch last := len(l) - 1; {
	case s.Text == "":
	case last >= 0 && l[last].Class == s.Class:
		l[last].Text += s.Text
	default:
		return append(l, s)
	}
	return l
}

func tokens(name, code string) func(func(chroma.Token) bool) {
	if ext := path.Ext(name); ext != "" {
		name = ext[1:]
	}
	if name != "" && len(code) <= maxColoured {
		if lexer := lexers.Get(path.Base(name)); lexer != nil {
			if all, err := chroma.Coalesce(lexer).Tokenise(&chroma.TokeniseOptions{State: "root"}, code); err == nil {
				return all
			}
		}
	}
	return chroma.Literator()
}

// classOf keeps to a few colours, with short names: a diff has thousands of spans.
func classOf(t chroma.TokenType) string {
	switch {
	case t.InCategory(chroma.Comment):
		return "c"
	case t == chroma.KeywordType, t == chroma.NameBuiltin, t == chroma.NameClass, t == chroma.NameAttribute:
		return "t"
	case t.InCategory(chroma.Keyword), t == chroma.NameTag, t == chroma.GenericHeading, t == chroma.GenericSubheading, t == chroma.GenericDeleted:
		return "k"
	case t.InSubCategory(chroma.LiteralString), t == chroma.GenericInserted:
		return "s"
	case t.InCategory(chroma.Literal), t == chroma.NameConstant:
		return "n"
	case t == chroma.NameFunction, t == chroma.NameDecorator:
		return "f"
	}
	return ""
}

func (l Line) html() string {
	var b strings.Builder
	for _, s := range l {
		if s.Class == "" {
			b.WriteString(html.EscapeString(s.Text))
		} else {
			b.WriteString(`<i class="` + html.EscapeString(s.Class) + `">` + html.EscapeString(s.Text) + `</i>`)
		}
	}
	return b.String()
}

// Show renders the line. It is coloured inside an element of the class "code".
func (l Line) Show() templ.Component { return templ.Raw(l.html()) }

func codeBlock(name, code string) string {
	var lines []string
	for _, line := range Highlight(name, code) {
		lines = append(lines, line.html())
	}
	return `<pre class="code output" tabindex="0"><code>` + strings.TrimSuffix(strings.Join(lines, "\n"), "\n") + `</code></pre>`
}

// Code is a block of code, coloured as Highlight does.
func Code(name, code string) templ.Component { return templ.Raw(codeBlock(name, code)) }
