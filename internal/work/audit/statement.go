package audit

import (
	"cmp"
	"slices"
	"strings"
)

// A statement is the tokens of one statement, of the head of a block, or of one
// row in a table of cases, whatever their layout.
type statement struct {
	words []string
	line  int
	// depth is how many blocks it is in, or how far it is indented.
	depth int
	isRow bool
	// table is where among its words its first row begins, or 0.
	table int
}

// key is the same for statements that differ only in layout, or in names for which renamed holds.
func (s statement) key(renamed func(name string) bool) string {
	var b strings.Builder
	for _, word := range s.words {
		switch {
		case oneOf(word, ", ; ( ) var let const function =>"):
		case renamed != nil && isWord(word) && renamed(word):
			b.WriteString("_ ")
		default:
			b.WriteString(word + " ")
		}
	}
	return b.String()
}

// at returns the i'th word, or "" if there is none.
func (s statement) at(i int) string {
	if i < 0 || i >= len(s.words) {
		return ""
	}
	return s.words[i]
}

// parse divides a file into statements. In a language that it does not know, each line is one.
func parse(file, src string) []statement {
	lang := languageOf(file)
	if lang == plain {
		return lines(src)
	}
	p := parser{lang: lang}
	for _, t := range lex(lang, src) {
		p.add(t)
	}
	p.end()
	return p.done
}

func lines(src string) (all []statement) {
	for i, line := range strings.Split(src, "\n") {
		if words := strings.Fields(line); len(words) > 0 && !beginsWith(words[0], "# //") {
			all = append(all, statement{words: words, line: i + 1})
		}
	}
	return all
}

// A bracket is one that is open.
type bracket struct {
	mark              string
	isBlock, isStruct bool
	// row is where in the statement a row of a table begins, or 0; and line is that row's.
	row, line int
}

// A parser needs no grammar: brackets and line ends say where statements end.
type parser struct {
	lang    language
	done    []statement
	current statement
	// open has the brackets, and since those that the current statement has opened.
	open   []bracket
	since  int
	blocks int
	// closedStruct is set if the last bracket to close was that of a struct's fields.
	inRow, closedStruct bool
	// heading is set from a word that begins a function or a block until its brace.
	heading bool
}

func (p *parser) add(t token) {
	last := p.current.at(len(p.current.words) - 1)
	continues := oneOf(last, ", . = + & | ? =>") || oneOf(t.text, ". ? & | {")
	if p.since == 0 && t.first && !continues {
		p.end()
	}
	// Each link of a chain such as request().expect().expect() stands alone, so that one can be added.
	if p.since == 0 && t.text == "expect" && last == "." && p.current.at(len(p.current.words)-2) == ")" {
		p.current.words = p.current.words[:len(p.current.words)-1]
		p.end()
	}
	switch {
	case t.text == "{" && p.lang == braced && p.opensBlock(last):
		p.end()
		p.open, p.blocks = append(p.open, bracket{isBlock: true}), p.blocks+1
	case oneOf(t.text, "{ [ ("):
		p.openBracket(t, last)
	case oneOf(t.text, "} ] )") && len(p.open) > 0:
		p.closeBracket(t)
	case t.text == ";" && p.since == 0 && !oneOf(p.current.at(0), "if for"):
		p.end()
	default:
		p.heading = p.heading || oneOf(t.text, "func fn") || len(p.current.words) == 0 && oneOf(t.text, "if for switch while match class mod impl public private void namespace")
		p.push(t)
	}
}

func (p *parser) opensBlock(last string) bool {
	words := p.current.words
	// In `range []T{` and `struct {` the brace is not yet the block's.
	isType := last == "struct" || p.current.at(0) == "for" && (last == "}" && p.closedStruct || isWord(last) && p.current.endsInElementType())
	return oneOf(last, ") => -> | else try do finally") || p.heading && !isType && (p.since == 0 || slices.Contains(words[max(len(words)-maxSignature, 0):], "func"))
}

// endsInElementType reports an end such as []T, []*T or []pkg.T.
func (s statement) endsInElementType() bool {
	i := len(s.words) - 2
	if s.at(i) == "." {
		i -= 2
	}
	return s.at(i) == "]" || s.at(i) == "*" && s.at(i-1) == "]"
}

// maxSignature is how many tokens may lie between func and its brace, inside other brackets.
const maxSignature = 24

func (p *parser) push(t token) {
	if len(p.current.words) == 0 {
		p.current.line, p.current.depth = t.line, p.blocks
		if p.lang == indented {
			p.current.depth = t.column
		}
	}
	p.current.words = append(p.current.words, t.text)
}

func (p *parser) openBracket(t token, last string) {
	b := bracket{mark: t.text, isStruct: last == "struct"}
	if p.since > 0 && !p.inRow && p.open[len(p.open)-1].mark != "(" && oneOf(last, "{ [ ,") {
		b.row, b.line, p.inRow = len(p.current.words), t.line, true
		p.current.table = cmp.Or(p.current.table, b.row)
	}
	p.open, p.since = append(p.open, b), p.since+1
	p.push(t)
}

func (p *parser) closeBracket(t token) {
	b := p.open[len(p.open)-1]
	if p.open = p.open[:len(p.open)-1]; b.isBlock {
		p.end()
		p.blocks--
		return
	}
	// The statement that opened it may have ended at a block.
	if p.since == 0 {
		return
	}
	p.since, p.closedStruct = p.since-1, b.isStruct
	if p.push(t); b.row > 0 {
		p.done, p.inRow = append(p.done, statement{p.current.words[b.row:], b.line, p.current.depth, true, 0}), false
	}
}

func (p *parser) end() {
	// A statement comes before its rows.
	if at := len(p.done); len(p.current.words) > 0 {
		for at > 0 && p.done[at-1].isRow && p.done[at-1].line >= p.current.line {
			at--
		}
		p.done = slices.Insert(p.done, at, p.current)
	}
	p.current, p.since, p.heading, p.inRow = statement{}, 0, false, false
}
