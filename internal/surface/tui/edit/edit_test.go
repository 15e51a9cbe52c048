package edit_test

import (
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/charmbracelet/x/ansi"
	"pgregory.net/rapid"

	"reeve/internal/surface/tui/edit"
)

func TestKeysEditByWhatIsSeenAsOneCharacter(t *testing.T) {
	for _, c := range []struct{ text, keys, want string }{
		{"a👩‍👩‍👧e\u0301", "backspace backspace", "a|"},
		{"one two.three", "alt+b alt+b", "one |two.three"},
		{"one two.three", "ctrl+w home ctrl+y", "two.three|one "},
		{"漢字漢字\nabcd", "up", "漢字|漢字\nabcd"},
		{"first\nsecond", "ctrl+u ctrl+u", "first|"},
		{"a long line that wraps", "up home ctrl+k", "|"},
	} {
		var text edit.Text
		text.Insert(c.text)
		text.Layout(12, 5)
		for key := range strings.FieldsSeq(c.keys) {
			text.Key(key)
		}
		if text.Insert("|"); text.String() != c.want {
			t.Errorf("%q after %s is %q, want %q", c.text, c.keys, text.String(), c.want)
		}
	}
}

func TestAPasteIsSentWholeOrNotAtAll(t *testing.T) {
	paste := strings.Repeat("§\n", 9)
	keys := strings.Fields("left right up down alt+b alt+f home end backspace delete ctrl+w alt+d ctrl+u ctrl+k ctrl+y")
	rapid.Check(t, func(t *rapid.T) {
		var text edit.Text
		width := rapid.IntRange(30, 60).Draw(t, "width")
		for _, action := range rapid.SliceOfN(rapid.SampledFrom(append(keys, "paste", "a word ", "漢", "\n", "\t")), 0, 60).Draw(t, "actions") {
			if action == "paste" {
				text.Paste(paste)
			} else if !text.Key(action) && action != "up" && action != "down" {
				text.Insert(action)
			}
			lines, x, y := text.Layout(width, 4)
			if len(lines) > 4 || y >= len(lines) || x >= width || x > ansi.StringWidth(lines[y]) {
				t.Fatalf("the cursor is at %d,%d of %q", x, y, lines)
			}
		}
		if rest := strings.ReplaceAll(text.Expanded(), paste, ""); strings.ContainsAny(rest, "§[]") || !utf8.ValidString(rest) {
			t.Fatalf("part of a paste is left in %q", rest)
		}
	})
}

func TestPastesThatDoNotFitOneRowGetOneEach(t *testing.T) {
	var text edit.Text
	text.Insert("a word ")
	text.Paste(strings.Repeat("one\n", 9))
	text.Paste(strings.Repeat("two\n", 9))
	if lines, _, _ := text.Layout(30, 4); len(lines) != 3 {
		t.Errorf("the rows are %q", lines)
	}
}
