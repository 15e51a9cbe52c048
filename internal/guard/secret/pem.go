package secret

import "strings"

const (
	// keyGap is how much other text may lie between the lines of a key: its
	// headers, or the quotes, line numbers and file names that surround them.
	keyGap     = 256
	maxKeyLine = 16 << 10
)

// A keyBlock is how far a scanner has got with a PEM private key.
type keyBlock struct {
	until   int  // no line of the key starts at or after this
	started bool // a line has been found
}

// keyHeader opens a block. The header itself is no secret.
func (s *scanner) keyHeader(_, body int) (start, end int) {
	label := s.run(body, 40, func(c byte) bool { return isUpper(c) || isDigit(c) || c == ' ' })
	if strings.Contains(s.text[body:label], "PRIVATE KEY") && s.has(label, "-----") {
		s.block = keyBlock{until: label + keyGap}
	}
	return 0, 0
}

// keyLine returns the line of the open block's key that starts at i, or zeros.
func (s *scanner) keyLine(i int) (start, end int) {
	if s.has(i, "-----END") {
		s.block = keyBlock{}
		return 0, 0
	}
	before := s.peek(i - 1)
	if before == '\\' && s.text[i] != '/' || isBase64(before) && s.peek(i-2) != '\\' {
		return 0, 0
	}
	digits := s.run(i, maxKeyLine, isBase64)
	if digits == i {
		return 0, 0
	}
	end = s.run(digits, 2, func(c byte) bool { return c == '=' })
	switch size := end - i; {
	case size >= 40:
	case !s.block.started || size < 4:
		return 0, 0
	case size < 20 && digits == end && !s.endsBlock(end), strings.Trim(s.text[i:end], "0123456789") == "":
		return 0, 0
	}
	s.block = keyBlock{until: end + keyGap, started: true}
	if s.text[i] == '+' && (end-i)%2 == 1 {
		i++ // It marks a new line in a diff.
	}
	return i, end
}

// endsBlock reports whether the footer is the next line after i.
func (s *scanner) endsBlock(i int) bool {
	i = s.run(i, 32, func(c byte) bool { return isDigit(c) || strings.IndexByte(" \t\r\n\\nr\"'+,", c) >= 0 })
	return s.has(i, "-----END") || s.has(i, "------END")
}
