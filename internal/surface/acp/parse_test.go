package acp

import (
	"bytes"
	"encoding/json"
	"strings"
	"testing"

	"github.com/aymanbagabas/go-udiff"
	"pgregory.net/rapid"
)

func TestDiffGivesBackItsOldAndNewText(t *testing.T) {
	line := rapid.SampledFrom([]string{"a", "b", "", "@@ -1 +1 @@", "--- x", "+y", `\ z`})
	rapid.Check(t, func(t *rapid.T) {
		before := strings.Join(rapid.SliceOfN(line, 0, 8).Draw(t, "before"), "\n")
		after := strings.Join(rapid.SliceOfN(line, 0, 8).Draw(t, "after"), "\n")
		diff, err := udiff.ToUnified("a/f", "b/f", before, udiff.Lines(before, after), 100)
		if err != nil || before == after {
			t.Skip()
		}
		content, _ := changesIn("/f", diff)
		if d := content[0].Diff; len(content) != 1 || d == nil || *d.OldText != before || d.NewText != after {
			t.Fatalf("%+v from:\n%s", d, diff)
		}
	})
}

func FuzzAnyTextIsReadWithoutHarm(f *testing.F) {
	f.Add(`{"jsonrpc":"2.0","id":7,"result":{"content":"cut`)
	f.Add("{\"id\":\"x\",\"method\":\"session/prompt\",\"params\":{")
	f.Add("@@ -1 +1 @@\n\\ No newline\n-a\n\\ No newline\n+b\n[cut]\n")
	f.Fuzz(func(t *testing.T, s string) {
		changesIn("/f", s)
		if line := bytes.TrimSpace(standIn([]byte(s))); len(line) > 0 && !json.Valid(line) {
			t.Errorf("the stand-in is %q", line)
		}
	})
}
