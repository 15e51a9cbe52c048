package changes

import (
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"reeve/internal/platform/text"
	"reeve/internal/surface/syntax"
	"reeve/internal/surface/web/ui"
	"reeve/internal/work/review"
)

func hunks() *rapid.Generator[[]review.Hunk] {
	return rapid.SliceOfN(rapid.Custom(func(t *rapid.T) (h review.Hunk) {
		for range rapid.IntRange(1, 5).Draw(t, "stretches") {
			kind := rapid.SampledFrom([]review.Kind{review.Context, review.Added, review.Deleted}).Draw(t, "kind")
			words := rapid.StringOfN(rapid.SampledFrom([]rune("ab é\"/*\t\u202e(")), 0, 12, -1).Draw(t, "text")
			for range rapid.SampledFrom([]int{1, 2, 3, pieceLines, 2*pieceLines + 1}).Draw(t, "lines") {
				n := len(h.Lines) + 1
				h.Lines = append(h.Lines, review.Line{Kind: kind, Text: words, Old: ui.Either(kind == review.Added, 0, n), New: ui.Either(kind == review.Deleted, 0, n)})
			}
		}
		return h
	}), 0, 3)
}

func TestPiecesShowEveryLineOnceAndUnchanged(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		given := hunks().Draw(t, "hunks")
		var want, got []string
		for _, h := range given {
			for _, l := range h.Lines {
				want = append(want, string(l.Kind)+text.Reveal(l.Text))
			}
		}
		for _, piece := range cut(given) {
			if height(piece) > 2*pieceLines+len(piece) {
				t.Fatalf("a piece has %d rows", height(piece))
			}
			for _, r := range piece {
				lines, paired := colour(syntax.Of("a.json"), r.Lines), 0
				for _, c := range pair(lines) {
					paired += ui.Either(c.replaces(), 2, 1)
				}
				if paired != len(lines) {
					t.Fatalf("a split view has %d of %d lines", paired, len(lines))
				}
				for _, l := range lines {
					got = append(got, string(l.Kind)+spell(l.code, "", ""))
				}
			}
		}
		if !slices.Equal(got, want) {
			t.Fatalf("got %q, want %q", got, want)
		}
	})
}

func spell(l syntax.Line, open, shut string) (words string) {
	for _, span := range l {
		words += ui.Either(strings.HasSuffix(span.Class, "w"), open+span.Text+shut, span.Text)
	}
	return words
}

func TestChangedWordsAreMarked(t *testing.T) {
	for _, c := range [][3]string{
		{"return año + 1", "return años + 1", "return [años] + 1"},
		{"one two three", "nothing alike", "nothing alike"},
		{"same\r", "same too\r", "same[ too]"},
		{"only its end", "only its end\r", `only its end[\x0d]`},
	} {
		lines := colour(syntax.Syntax{}, []review.Line{{Kind: review.Deleted, Old: 1, Text: c[0]}, {Kind: review.Added, New: 1, Text: c[1]}})
		if got := spell(lines[1].code, "[", "]"); got != c[2] {
			t.Errorf("%q to %q shows as %q, want %q", c[0], c[1], got, c[2])
		}
	}
}
