package console_test

import (
	"io"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"reeve/internal/platform/text"
	"reeve/internal/work/console"
)

type sink struct{ strings.Builder }

func (*sink) Close() error { return nil }

func TestOutputIsCleanedTheSameHoweverItIsSplit(t *testing.T) {
	words := rapid.SampledFrom([]string{"a", "é", "🙂", "\n", "\r", "\r\n", "\x1b[1;31m", "\x1b[K", "\x1b]0;title\a", "\x1b]8;;x\x1b\\", "\xff", "\x00"})
	rapid.Check(t, func(t *rapid.T) {
		all := strings.Join(rapid.SliceOf(words).Draw(t, "words"), "")
		var got sink
		w := console.Cleaned(&got)
		for rest := all; rest != ""; {
			n := rapid.IntRange(1, min(len(rest), 6)).Draw(t, "n")
			_, _ = io.WriteString(w, rest[:n])
			rest = rest[n:]
		}
		if err := w.Close(); err != nil || got.String() != text.Clean(all) {
			t.Fatalf("%q became %q, want %q: %v", all, got.String(), text.Clean(all), err)
		}
	})
}

func FuzzNoEscapeGetsThroughWhereverOutputIsCut(f *testing.F) {
	f.Add("a\x1b[1", ";31mé\r\x1b]0;t\a\xf0\x9f")
	f.Fuzz(func(t *testing.T, first, second string) {
		var got sink
		w := console.Cleaned(&got)
		_, _ = io.WriteString(w, first)
		_, _ = io.WriteString(w, second)
		if err := w.Close(); err != nil || got.String() != text.Clean(got.String()) {
			t.Errorf("passed on %q: %v", got.String(), err)
		}
	})
}
