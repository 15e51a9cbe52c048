package executor

import (
	"bytes"
	"slices"
)

// A glossary turns the paths of one side into those of the other, wherever text has them.
// The longest comes first.
type glossary []term

type term struct{ from, to []byte }

func (g glossary) with(from, to string) glossary {
	g = append(slices.Clone(g), term{[]byte(from), []byte(to)})
	slices.SortStableFunc(g, func(a, b term) int { return len(b.from) - len(a.from) })
	return g
}

func (g glossary) of(s string) string {
	t := translator{glossary: g}
	return string(t.next([]byte(s), true))
}

// A translator is a glossary for text that comes in pieces.
type translator struct {
	glossary
	// held may be the start of a path, and before is the two bytes that it follows.
	held   []byte
	before [2]byte
}

// next returns what can be passed on of the text so far: with last, all of it.
func (t *translator) next(piece []byte, last bool) (out []byte) {
	rest := append(t.held, piece...) //nolint:gocritic // held is replaced below.
	t.held = nil
	for len(rest) > 0 {
		n := bytes.IndexByte(rest, '/')
		if n < 0 {
			n = len(rest)
		}
		passed := rest[:max(n, 1)]
		taken := passed
		// In JSON, a path can follow the n of an escaped newline.
		if n == 0 && (!inName(t.before[1]) || t.before[0] == '\\') {
			for _, term := range t.glossary {
				if !last && bytes.HasPrefix(term.from, rest) {
					t.held = bytes.Clone(rest)
					return out
				}
				if after, ok := bytes.CutPrefix(rest, term.from); ok && (len(after) == 0 || !inName(after[0])) {
					passed, taken = term.to, term.from
					break
				}
			}
		}
		for _, b := range taken[max(len(taken)-2, 0):] {
			t.before = [2]byte{t.before[1], b}
		}
		out, rest = append(out, passed...), rest[len(taken):]
	}
	return out
}

func inName(b byte) bool {
	return b >= 0x80 || b >= '0' && b <= '9' || b|0x20 >= 'a' && b|0x20 <= 'z' || b == '_' || b == '-' || b == '.'
}
