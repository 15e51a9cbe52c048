package secret

import "strings"

// lookBehind is the most text before a position that decides what starts there.
const lookBehind = 320

// A scanner finds secrets from left to right, taking the longest at each place.
// What it does at one place is bounded, so its time is linear.
type scanner struct {
	*catalog
	text      string
	at        int
	knownOnly bool
	// partial says that more text may follow.
	partial bool
	// starved says that a decision looked past the end of the text. If more
	// may follow, that decision is void, and is made again once it has.
	starved bool
	block   keyBlock
}

// next returns the next secret. If there is none, s.at is where the text stops
// being certainly harmless.
func (s *scanner) next() (Span, bool) {
	for s.skip(); s.at < len(s.text); s.skip() {
		s.starved = false
		block := s.block
		start, end := s.match()
		if s.starved && s.partial {
			s.block = block
			break
		}
		// What is masked is no part of the gap in a key, or a second pass would see further.
		if s.at < block.until && s.block == block {
			s.block.until += end - start
		}
		if s.at = max(end, s.at+1); start < end && !s.isPlaceholder(start) {
			return Span{start, end, s.placeholder(s.text[start:end])}, true
		}
	}
	return Span{}, false
}

// skip passes the bytes at which nothing can start. Nearly all time is spent here.
func (s *scanner) skip() {
	if s.at < s.block.until {
		return
	}
	text, openings, at := s.text, &s.openings, s.at
	for at+1 < len(text) && !openings.has(text[at], text[at+1]) {
		at++
	}
	s.at = at
}

// match returns the secret that the text at s.at begins or announces, or the
// placeholder that is there already.
func (s *scanner) match() (start, end int) {
	if s.isPlaceholder(s.at) {
		return s.at, s.at + placeholderSize
	}
	start, end = s.at, s.knownEnd(s.at)
	if s.knownOnly {
		return start, end
	}
	from, to := s.shaped()
	switch {
	case from == to:
		return start, end
	case from == start || start == end:
		return from, max(to, s.knownEnd(from))
	}
	return start, max(end, to)
}

func (s *scanner) shaped() (start, end int) {
	if s.at < s.block.until {
		if start, end = s.keyLine(s.at); start < end {
			return start, end
		}
	}
	for _, shape := range s.shapes[s.text[s.at]] {
		if (shape.applies == nil || shape.applies(s, s.at)) && s.has(s.at, shape.prefix) {
			if start, end = shape.match(s, s.at, s.at+len(shape.prefix)); start < end {
				return start, end
			}
		}
	}
	return 0, 0
}

// knownEnd returns the end of the longest known value at i, or else i.
func (s *scanner) knownEnd(i int) int {
	for _, form := range s.known[s.text[i]] {
		if s.has(i, form) {
			return i + len(form)
		}
	}
	return i
}

// peek returns the byte at i, or 0 outside the text.
func (s *scanner) peek(i int) byte {
	if i >= len(s.text) {
		s.starved = true
	} else if i >= 0 {
		return s.text[i]
	}
	return 0
}

func (s *scanner) has(i int, literal string) bool {
	rest := s.text[min(i, len(s.text)):]
	if len(rest) < len(literal) && strings.HasPrefix(literal, rest) {
		s.starved = true
	}
	return strings.HasPrefix(rest, literal)
}

// run returns the end of at most limit bytes of a class. It stops at a
// placeholder, so that masking twice is the same as masking once.
func (s *scanner) run(i, limit int, class func(byte) bool) int {
	for end := i + limit; i < end; i++ {
		if c := s.peek(i); !class(c) || c == placeholderPrefix[0] && s.isPlaceholder(i) {
			break
		}
	}
	return i
}

// runBack returns the start of at most limit bytes of a class that end at i.
func (s *scanner) runBack(i, limit int, class func(byte) bool) int {
	for start := max(i-limit, 0); i > start && class(s.text[i-1]); {
		i--
	}
	return i
}

func (s *scanner) isPlaceholder(i int) bool {
	return s.has(i, placeholderPrefix) && s.run(i+len(placeholderPrefix), placeholderDigits, isLowerHex) == i+placeholderSize
}

// startsWord also sees through the escapes \n and %3D, and a colour's ESC[1m.
func (s *scanner) startsWord(i int) bool {
	switch before := s.peek(i - 1); {
	case !isAlphanumeric(before), s.peek(i-2) == '\\', s.peek(i-3) == '%':
		return true
	case before == 'm' || before == 'K':
		start := s.runBack(i-1, 24, func(c byte) bool { return isDigit(c) || c == ';' })
		return s.peek(start-1) == '[' && s.peek(start-2) == '\x1b'
	}
	return false
}

func isDigit(c byte) bool        { return '0' <= c && c <= '9' }
func isUpper(c byte) bool        { return 'A' <= c && c <= 'Z' }
func isLower(c byte) bool        { return 'a' <= c && c <= 'z' }
func isLowerHex(c byte) bool     { return isDigit(c) || 'a' <= c && c <= 'f' }
func isAlphanumeric(c byte) bool { return isDigit(c) || isUpper(c) || isLower(c) }
func isWord(c byte) bool         { return isAlphanumeric(c) || c == '_' }
func isBase32(c byte) bool       { return isUpper(c) || '2' <= c && c <= '7' }
func isBase64(c byte) bool       { return isAlphanumeric(c) || c == '+' || c == '/' }
func isBase64URL(c byte) bool    { return isWord(c) || c == '-' }
