package secret

import (
	"encoding/json"
	"strings"
)

// MaskJSON masks what each string in data means, however it is escaped, and
// keeps every other byte. It returns data itself if that holds no secret.
func (m *Masker) MaskJSON(data []byte, knownOnly bool) []byte {
	if m == nil {
		return data
	}
	var out []byte
	text, done := string(data), 0
	for start, end := nextLiteral(text, 0); end > 0; start, end = nextLiteral(text, end+1) {
		value := unescapeJSON(text[start-1 : end+1])
		if masked := m.mask(value, knownOnly); masked != value {
			out = append(append(out, text[done:start]...), escapeJSON(masked, false)...)
			done = end
		}
	}
	if done == 0 {
		return data
	}
	return append(out, text[done:]...)
}

// nextLiteral returns the inside of the next string, or zeros if there is none.
func nextLiteral(text string, from int) (start, end int) {
	quote := strings.IndexByte(text[from:], '"')
	if quote < 0 {
		return 0, 0
	}
	start = from + quote + 1
	for end = start; end < len(text); end++ {
		switch text[end] {
		case '\\':
			end++
		case '"':
			return start, end
		}
	}
	return 0, 0
}

func unescapeJSON(literal string) (value string) {
	if !strings.Contains(literal, `\`) || json.Unmarshal([]byte(literal), &value) != nil {
		return literal[1 : len(literal)-1]
	}
	return value
}
