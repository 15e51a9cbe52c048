package audit

import (
	"path"
	"strings"
)

// A language is a family with one way to write comments and blocks.
type language int

const (
	plain    language = iota // read by lines
	braced                   // comments after //, blocks in braces
	indented                 // comments after #
)

func languageOf(file string) language {
	switch ext := path.Ext(file); {
	case oneOf(ext, ".go .js .jsx .mjs .cjs .ts .tsx .mts .cts .rs .java .kt .cs .c .cc .cpp .swift .php .scala .dart"):
		return braced
	case oneOf(ext, ".py .rb .exs"):
		return indented
	}
	return plain
}

// A token is a word, a mark or a string. A string has one double quote before
// it and none after, however it was quoted.
type token struct {
	text string
	line int
	// first is set if a line begins with it, at column.
	first  bool
	column int
}

func isString(text string) bool { return strings.HasPrefix(text, `"`) }

func isWord(text string) bool { return text != "" && isWordByte(text[0]) }

func isWordByte(b byte) bool {
	return b == '_' || b == '$' || b >= 0x80 || '0' <= b && b <= '9' || 'a' <= b|0x20 && b|0x20 <= 'z'
}

// maxPattern bounds the search for the end of a regular expression or a one-line string.
const maxPattern = 2000

// lex divides source into tokens, and drops its comments.
func lex(lang language, src string) (tokens []token) {
	line, lineStart, first, previous := 1, 0, true, ""
	for i := 0; i < len(src); {
		size, text := next(lang, src[i:], previous)
		if text != "" {
			tokens, first, previous = append(tokens, token{text, line, first, i - lineStart}), false, text
		}
		if breaks := strings.Count(src[i:i+size], "\n"); breaks > 0 && src[i] != '\\' {
			line, lineStart, first = line+breaks, i+size, text == ""
		} else {
			line += breaks
		}
		i += size
	}
	return tokens
}

// next returns the size of what rest begins with, and its text if that is a token.
func next(lang language, rest, previous string) (size int, text string) {
	switch c := rest[0]; {
	case c <= ' ':
		return 1, ""
	case strings.HasPrefix(rest, "\\\n"):
		return 2, ""
	case lang == indented && c == '#', lang == braced && strings.HasPrefix(rest, "//"):
		comment, _, _ := strings.Cut(rest, "\n")
		return len(comment), ""
	case lang == braced && strings.HasPrefix(rest, "/*"):
		comment, _, _ := strings.Cut(rest[2:], "*/")
		return min(len(comment)+len("/**/"), len(rest)), ""
	case strings.HasPrefix(rest, `"""`), strings.HasPrefix(rest, `'''`), c == '`':
		quote := rest[:1]
		if c != '`' {
			quote = rest[:3]
		}
		body, _, _ := strings.Cut(rest[len(quote):], quote)
		return min(len(body)+2*len(quote), len(rest)), `"` + strings.Join(strings.Fields(body), " ")
	case c == '"', c == '\'', c == '/' && lang == braced && oneOf(previous, "( , = : [ ! & | ?"):
		if end := closing(rest[:min(len(rest), maxPattern)]); end > 0 {
			return end + 1, `"` + strings.ReplaceAll(strings.ReplaceAll(rest[1:end], `\'`, `'`), `\"`, `"`)
		}
	case isWordByte(c):
		for size < len(rest) && isWordByte(rest[size]) {
			size++
		}
		return size, rest[:size]
	case beginsWith(rest, "=> ->"):
		return 2, rest[:2]
	}
	return 1, rest[:1]
}

// closing finds the mark that s begins with again on its line, or returns 0.
func closing(s string) int {
	for i := 1; i < len(s) && s[i] != '\n'; i++ {
		switch s[i] {
		case '\\':
			i++
		case s[0]:
			return i
		}
	}
	return 0
}
