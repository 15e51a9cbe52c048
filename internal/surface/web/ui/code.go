package ui

import (
	"html"
	"strings"

	"github.com/a-h/templ"

	"reeve/internal/surface/syntax"
)

func lineHTML(l syntax.Line) string {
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

// CodeLine renders a line. It is coloured inside an element of the class "code".
func CodeLine(l syntax.Line) templ.Component { return templ.Raw(lineHTML(l)) }

func codeBlock(s syntax.Syntax, code string) string {
	var lines []string
	for _, line := range s.Lines(code) {
		lines = append(lines, lineHTML(line))
	}
	return `<pre class="code output" tabindex="0"><code>` + strings.TrimSuffix(strings.Join(lines, "\n"), "\n") + `</code></pre>`
}

// Code is a block of code, coloured by a file's name or a language's.
func Code(name, code string) templ.Component { return templ.Raw(codeBlock(syntax.Of(name), code)) }
