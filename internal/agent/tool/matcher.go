package tool

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"regexp"
	"regexp/syntax"
	"slices"
	"strings"
	"unicode"

	"reeve/internal/guard/secret"
	"reeve/internal/platform/text"
)

const (
	// blockSize is how much of a file is searched at once. A longer line is
	// searched in pieces that overlap.
	blockSize    = 1 << 20
	blockOverlap = 4 << 10
	maxMatchText = 300
	maxNeedles   = 16
)

// A matcher finds the lines that match a regular expression.
type matcher struct {
	re *regexp.Regexp
	// masker comes before re, or a pattern could test a guess at a secret.
	masker *secret.Masker
	// Every match holds one of the needles, if there are any. Looking for them
	// is many times faster than the expression, and rules out most text.
	needles [][]byte
	folded  bool // the needles are for text in lower case
}

// A match is a line, or the part of a long one around the match.
type match struct {
	line int
	text string
}

func newMatcher(pattern string, masker *secret.Masker) (*matcher, error) {
	re, err := text.Pattern(pattern)
	if err != nil {
		return nil, fmt.Errorf(`%s; the syntax is RE2, with no look-around, so put \ before a literal ( [ { . * + or ?`, text.Shorten(text.Line(err.Error()), 200))
	}
	tree, err := syntax.Parse(pattern, syntax.Perl)
	if err != nil {
		return nil, err
	}
	m := &matcher{re: re, masker: masker}
	literals := requiredLiterals(tree)
	m.folded = slices.ContainsFunc(literals, func(l *syntax.Regexp) bool { return l.Flags&syntax.FoldCase != 0 })
	for _, l := range literals {
		m.needles = append(m.needles, m.fold([]byte(string(l.Rune))))
	}
	if m.folded {
		m.needles = append(m.needles, []byte("ſ")) // It folds to s, yet is its own lower case.
	}
	return m, nil
}

// requiredLiterals returns ASCII literals, one of which is in every match, or nil.
func requiredLiterals(re *syntax.Regexp) (literals []*syntax.Regexp) {
	switch re.Op {
	case syntax.OpLiteral:
		if slices.Max(re.Rune) <= unicode.MaxASCII {
			return []*syntax.Regexp{re}
		}
	case syntax.OpCapture, syntax.OpPlus:
		return requiredLiterals(re.Sub[0])
	case syntax.OpConcat:
		for _, sub := range re.Sub {
			if other := requiredLiterals(sub); shortest(other) > shortest(literals) {
				literals = other
			}
		}
	case syntax.OpAlternate:
		for _, sub := range re.Sub {
			more := requiredLiterals(sub)
			if literals = append(literals, more...); more == nil || len(literals) > maxNeedles {
				return nil
			}
		}
	}
	return literals
}

func shortest(literals []*syntax.Regexp) int {
	if literals == nil {
		return 0
	}
	return len(slices.MinFunc(literals, func(a, b *syntax.Regexp) int { return len(a.Rune) - len(b.Rune) }).Rune)
}

func (m *matcher) fold(data []byte) []byte {
	if m.folded {
		return bytes.ToLower(data)
	}
	return data
}

func (m *matcher) mayMatch(data []byte) bool {
	data = m.fold(data)
	return m.needles == nil || slices.ContainsFunc(m.needles, func(needle []byte) bool { return bytes.Contains(data, needle) })
}

// serve carries out searches until there are no more.
func (m *matcher) serve(ctx context.Context, searches <-chan *search) {
	buf := make([]byte, blockSize)
	for s := range searches {
		s.matches, s.err = m.searchFile(ctx, s.file, buf)
		s.file.close()
		close(s.done)
	}
}

func (m *matcher) searchFile(ctx context.Context, f io.Reader, buf []byte) ([]match, error) {
	n, err := fill(f, buf[:sniffSize])
	if err != nil || isBinary(buf[:n]) {
		return nil, err
	}
	start := bytes.Clone(buf[:n])
	content := io.MultiReader(bytes.NewReader(bytes.TrimPrefix(start, []byte(string(byteOrderMark)))), f)
	if wideOrder(start) != nil {
		raw, err := io.ReadAll(io.LimitReader(content, maxFile))
		if err != nil {
			return nil, err
		}
		content = strings.NewReader(newDocument(raw).text)
	}
	return m.searchText(ctx, masked(m.masker, content), buf)
}

// searchText stops at one match more than can be shown.
func (m *matcher) searchText(ctx context.Context, content io.Reader, buf []byte) (found []match, err error) {
	for line, held := 1, 0; len(found) <= maxMatches && ctx.Err() == nil; {
		n, err := fill(content, buf[held:])
		if held += n; err != nil || held < len(buf) {
			return m.searchBlock(ctx, found, buf[:held], line), err
		}
		end := bytes.LastIndexByte(buf, '\n') + 1
		block := buf[:end]
		if end == 0 {
			block, end = buf, len(buf)-blockOverlap
		}
		found = m.searchBlock(ctx, found, block, line)
		line += bytes.Count(block, []byte{'\n'})
		held = copy(buf, buf[end:])
	}
	return found, nil
}

func (m *matcher) searchBlock(ctx context.Context, found []match, block []byte, number int) []match {
	if !m.mayMatch(block) {
		return found
	}
	for line := range bytes.Lines(block) {
		line = bytes.TrimSuffix(bytes.TrimSuffix(line, []byte{'\n'}), []byte{'\r'})
		isNew := len(found) == 0 || found[len(found)-1].line != number
		if isNew && m.mayMatch(line) && m.re.Match(line) {
			found = append(found, match{number, m.excerpt(line)})
		}
		if number++; len(found) > maxMatches || ctx.Err() != nil {
			break
		}
	}
	return found
}

func (m *matcher) excerpt(line []byte) string {
	if len(line) <= maxMatchText {
		return string(line)
	}
	at := m.re.FindIndex(line)[0]
	before := text.Tail(string(line[max(at-maxMatchText, 0):at]), maxMatchText/3)
	if len(before) < at {
		before = "…" + before
	}
	after := text.Head(string(line[at:min(at+maxMatchText, len(line))]), 2*maxMatchText/3)
	if at+len(after) < len(line) {
		after += "…"
	}
	return before + after
}

// fill reads until buf is full or there is no more.
func fill(r io.Reader, buf []byte) (int, error) {
	n, err := io.ReadFull(r, buf)
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		err = nil
	}
	return n, err
}
