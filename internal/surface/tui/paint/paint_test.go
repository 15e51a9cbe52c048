package paint_test

import (
	"regexp"
	"slices"
	"strings"
	"testing"
	"unicode"

	"github.com/google/go-cmp/cmp"

	"reeve/internal/surface/tui/paint"
)

const sample = "# Title\nSome **bold** and `code`, with [a link](http://a.example) that is long enough to wrap.\n\n" +
	"1. one\n2. two\n   - inner\n\n   more\n\n> quoted\n\n| a | b |\n|---|---|\n| 漢字 | a cell that is too wide for its column |\n\n" +
	"```go\n\tx := 1 // a line that is not wrapped, however long\n\n```\nSee [1].\n\n[1]: http://b.example\n<b>&#27;</b>"

func TestMarkdownIsLaidOutToTheWidth(t *testing.T) {
	want := `# Title

Some **bold** and ` + "`code`" + `, with
a link (http://a.example) that
is long enough to wrap.

1. one
2. two
   • inner

   more

│ quoted

a     b
────  ────────────────────────
漢字  a cell that is too wide
      for its column

` + "```go" + `
    x := 1 // a line that is not wrapped, however long

` + "```" + `

See [1].

[1]: http://b.example
<b>&#27;</b>`
	if diff := cmp.Diff(want, strings.Join(paint.Painter{Width: 30}.Markdown(sample), "\n")); diff != "" {
		t.Error(diff)
	}
}

func TestADeletedCommentIsNotTakenForAFileHeader(t *testing.T) {
	got := paint.Painter{Colour: true}.Hunks("--- a/x.sql\n+++ b/x.sql\n@@ -1 +1 @@\n--- gone\n+++ come\n")
	if want := []string{"\x1b[36m@@ -1 +1 @@\x1b[0m", "\x1b[31m--- gone\x1b[0m", "\x1b[32m+++ come\x1b[0m"}; !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}

var colours = regexp.MustCompile("\x1b\\[[0-9;]*m")

// However an answer is cut into pieces, it reads the same, and holds no escape but colours.
func FuzzStream(f *testing.F) {
	f.Add(sample, 3, 30)
	f.Add("\x1b]0;x\a- a\r\n~~~\n\x1b[31m\n"+strings.Repeat("> ", 40)+"deep\n- \n\n\n    code", 1, 5)
	f.Add(strings.Repeat("123456789. ", 8)+"***", 7, 79)
	f.Fuzz(func(t *testing.T, source string, step, width int) {
		p := paint.Painter{Colour: true, Width: 1 + int(uint(width)%100)}
		var s paint.Stream
		var streamed []string
		for piece := range slices.Chunk([]byte(source), 1+int(uint(step)%20)) {
			streamed = append(streamed, s.Add(p, string(piece))...)
			s.Pending(p)
		}
		got := colours.ReplaceAllString(strings.Join(append(streamed, s.End(p)...), "\n"), "")
		if want := colours.ReplaceAllString(strings.Join(p.Markdown(source), "\n"), ""); got != want {
			t.Errorf("streamed: %q\nwhole: %q", got, want)
		}
		if strings.ContainsFunc(got, func(r rune) bool { return unicode.IsControl(r) && r != '\n' }) {
			t.Errorf("a control character is in %q", got)
		}
	})
}
