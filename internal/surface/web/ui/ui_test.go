package ui_test

import (
	"encoding/xml"
	"errors"
	"io"
	"net/url"
	"slices"
	"strings"
	"testing"

	"reeve/internal/surface/syntax"
	"reeve/internal/surface/web/ui"
)

func render(t *testing.T, source string) string {
	var b strings.Builder
	if err := ui.Markdown(source).Render(t.Context(), &b); err != nil {
		t.Fatal(err)
	}
	return b.String()
}

func TestMarkdownShowsAndNeverActs(t *testing.T) {
	for source, want := range map[string]string{
		"**a** `b`":                         "<strong>a</strong> <code>b</code>",
		"<script>alert(1)</script>":         "&lt;script&gt;alert(1)&lt;/script&gt;",
		"a <b onclick=x>b</b> <!-- c -->":   "a &lt;b onclick=x&gt;b&lt;/b&gt; &lt;!-- c --&gt;",
		"![cat](https://example.com/c.png)": `rel="noopener noreferrer">Image: cat</a>`,
		"[a](javascript:alert(1))":          "<p>a</p>",
		"[a](/signin?code=1) [b](//x.com)":  "<p>a b</p>",
		"# Title":                           "<h3>Title</h3>",
		"- [x] done":                        "☑ done",
		"```go\nfunc f() {}\n```":           `<i class="k">func</i>`,
		"\x1b[31mred":                       "<p>red</p>",
	} {
		if got := render(t, source); !strings.Contains(got, want) {
			t.Errorf("%q gives %q, want %q in it", source, got, want)
		}
	}
}

func FuzzMarkdownMakesOnlyHarmlessElements(f *testing.F) {
	for _, seed := range []string{
		"<img src=x onerror=y>", "![a](http://x/\"y \"z\")", "[a]: <javascript:b>\n\n[a]", "<jav&#x61;script:1> www.a.com/\"x a@b.co", "```\"><b>\n<i>\n```",
		"|a|b|\n|:-:|-|\n|<u>|[c](JAVASCRIPT:1)|", "[a](data:text/html,<b>)", "> 7. ~~a~~  \n> b\n\n---\n    <c>",
	} {
		f.Add(seed)
	}
	elements := strings.Fields("div p a em strong del code pre i ul ol li blockquote hr br h3 h4 h5 h6 table thead tbody tr th td")
	attributes := strings.Fields("class href title target rel tabindex align start")
	f.Fuzz(func(t *testing.T, source string) {
		page := render(t, source)
		reader := xml.NewDecoder(strings.NewReader(strings.NewReplacer("\ufffe", "", "\uffff", "").Replace(page)))
		reader.Strict = false
		for {
			token, err := reader.RawToken()
			if _, unfit := errors.AsType[*xml.SyntaxError](err); errors.Is(err, io.EOF) || unfit && strings.Contains(err.Error(), "illegal character") {
				return
			} else if err != nil {
				t.Fatalf("%v in %q", err, page)
			}
			element, _ := token.(xml.StartElement)
			if name := element.Name.Local; name != "" && !slices.Contains(elements, name) {
				t.Fatalf("%q has the element %s", page, name)
			}
			for _, a := range element.Attr {
				to, _ := url.Parse(a.Value)
				if !slices.Contains(attributes, a.Name.Local) || a.Name.Local == "href" && (to == nil || !slices.Contains([]string{"http", "https", "mailto"}, to.Scheme)) {
					t.Fatalf("%q has the attribute %v", page, a)
				}
			}
		}
	})
}

func FuzzHighlightKeepsEveryByte(f *testing.F) {
	f.Add("a.go", "package a\r\n/* b\nc */ \xff\n")
	f.Add("Makefile", "all:\n\techo $@")
	f.Add("a.md", "```js\nlet a\n```\n\n")
	f.Add("[", "")
	f.Fuzz(func(t *testing.T, name, code string) {
		var lines []string
		for _, line := range syntax.Of(name).Lines(code) {
			lines = append(lines, "")
			for _, span := range line {
				lines[len(lines)-1] += span.Text
			}
		}
		if !slices.Equal(lines, strings.Split(code, "\n")) {
			t.Fatalf("%q became %q", code, lines)
		}
	})
}

func TestMarkdownThatWouldSwellIsShownPlain(t *testing.T) {
	for name, source := range map[string]string{
		"a wide table":     strings.Repeat("|a", 1000) + "|\n" + strings.Repeat("|-", 1000) + "|\n" + strings.Repeat("x\n", 1000),
		"a long reference": "[a]: http://x.example/" + strings.Repeat("y", 8000) + "\n\n" + strings.Repeat("[a] ", 2000),
		"unclosed links":   strings.Repeat("[a](", 15_000),
	} {
		if got := render(t, source); !strings.HasPrefix(got, "<pre") || len(got) > 2*len(source) {
			t.Errorf("%s of %d bytes gives %d: %.40s", name, len(source), len(got), got)
		}
	}
}

func TestCommonFilesHaveColours(t *testing.T) {
	for name, code := range map[string]string{
		"a/b.go": "func", "A.PY": "def a(): pass", "a.h": "return", "a.tsx": "const", "Dockerfile": "FROM a", "a.yml": "a: 1", "shell": "if", "a.rs": "fn",
	} {
		if line := syntax.Of(name).Lines(code + "\n")[0]; line[0].Class == "" {
			t.Errorf("%s: %v", name, line)
		}
	}
}
