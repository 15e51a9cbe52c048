// Package text makes text from outside safe to show and of a bounded size, and
// reads files the way people really save them.
package text

import (
	"strings"
	"unicode/utf8"
)

const escape = 0x1b

// Clean returns s as valid UTF-8 with no terminal escape sequences, and no
// control characters but newline and tab. A carriage return ends a line.
func Clean(s string) string {
	if isClean(s) {
		return s
	}
	var b strings.Builder
	b.Grow(len(s))
	for i := 0; i < len(s); {
		r, size := utf8.DecodeRuneInString(s[i:])
		switch {
		case r == escape:
			size = sequenceLength(s[i:])
		case r == '\r':
			if i+1 < len(s) && s[i+1] != '\n' && s[i+1] != '\r' {
				b.WriteByte('\n')
			}
		case !isControl(r):
			b.WriteRune(r)
		}
		i += size
	}
	return b.String()
}

// Line is Clean on one line, with each run of white space as one space.
func Line(s string) string {
	return strings.Join(strings.Fields(Clean(s)), " ")
}

// Reveal spells out, as \x1b or \u202e, all that Clean would drop and all that
// reorders or hides text. It is for text that a person is asked to approve.
func Reveal(s string) string {
	const hex = "0123456789abcdef"
	var b strings.Builder
	for i := 0; i < len(s); {
		r, size := utf8.DecodeRuneInString(s[i:])
		switch {
		case size == 1 && (r == utf8.RuneError || isControl(r)):
			b.Write([]byte{'\\', 'x', hex[s[i]>>4], hex[s[i]&15]})
		// Tag characters show as nothing, and models read them as letters.
		case 0xe0000 <= r && r <= 0xe007f:
			b.WriteString(`\U000e00` + string([]byte{hex[r>>4&15], hex[r&15]}))
		case isControl(r) || isInvisible(r):
			b.Write([]byte{'\\', 'u', hex[r>>12&15], hex[r>>8&15], hex[r>>4&15], hex[r&15]})
		default:
			b.WriteRune(r)
		}
		i += size
	}
	return b.String()
}

func isClean(s string) bool {
	return strings.IndexFunc(s, isControl) < 0 && utf8.ValidString(s)
}

func isControl(r rune) bool {
	return r < ' ' && r != '\n' && r != '\t' || 0x7f <= r && r <= 0x9f
}

// isInvisible reports zero-width characters and those that set text direction.
func isInvisible(r rune) bool {
	return 0x200b <= r && r <= 0x200f || 0x2028 <= r && r <= 0x202e || 0x2060 <= r && r <= 0x2069 || r == 0xfeff
}

// sequenceLength measures the ECMA-48 sequence that s begins with. One that is
// never closed ends with its line, so that it can't swallow the text after it.
func sequenceLength(s string) int {
	if len(s) < 2 {
		return 1
	}
	switch s[1] {
	case '[':
		return throughFinal(s, 2, 0x3f)
	case ']', 'P', 'X', '^', '_':
		end := strings.IndexAny(s[2:], "\a\x1b\n")
		switch {
		case end < 0:
			return len(s)
		case s[2+end] == '\a':
			return 2 + end + 1
		}
		return 2 + end
	}
	return throughFinal(s, 1, 0x2f)
}

// throughFinal skips bytes from space to last, and then one final byte.
func throughFinal(s string, i int, last byte) int {
	for i < len(s) && ' ' <= s[i] && s[i] <= last {
		i++
	}
	if i < len(s) && last < s[i] && s[i] <= '~' {
		i++
	}
	return i
}
