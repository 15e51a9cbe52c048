package chat

import (
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestAPieceThatIsSentNeverChanges(t *testing.T) {
	bits := []string{"\n", "\n\n", "```go\n", "```\n", "~~~~\n", "  - item", "é", "`", strings.Repeat("word ", 300), strings.Repeat("語", 6000)}
	rapid.Check(t, func(t *rapid.T) {
		source := strings.Join(rapid.SliceOfN(rapid.SampledFrom(bits), 0, 60).Draw(t, "bits"), "")
		runes := []rune(source)
		early, late := pieces(string(runes[:rapid.IntRange(0, len(runes)).Draw(t, "written")])), pieces(source)
		if settled := len(early) - 1; len(late) < len(early) || !slices.Equal(early[:settled], late[:settled]) {
			t.Fatal("more text changed a piece before the last")
		}
		rest := source
		for _, piece := range late {
			if len(piece) > 2*longestPiece {
				t.Fatalf("a piece has %d bytes", len(piece))
			}
			if !strings.HasPrefix(rest, piece) {
				_, piece, _ = strings.Cut(piece, "\n") // It opens a block of code again.
			}
			rest = strings.TrimPrefix(rest, piece)
		}
		if rest != "" {
			t.Fatalf("%d bytes are lost", len(rest))
		}
	})
}

func TestALongBlockOfCodeStaysCodeInEachPiece(t *testing.T) {
	all := pieces("```go\n" + strings.Repeat("# code\n\n", 5000) + "```\n\nThe end.")
	if len(all) != 4 || !strings.HasPrefix(all[2], "```go\n") || all[3] != "The end." {
		t.Errorf("the pieces are %.20q", all)
	}
}
