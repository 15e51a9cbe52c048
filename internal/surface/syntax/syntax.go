// Package syntax tells the parts of source code apart, for the pages and the terminal
// to colour. It never changes the code, and never takes long.
package syntax

import (
	"cmp"
	"iter"
	"path"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/alecthomas/chroma/v3"
	"github.com/alecthomas/chroma/v3/lexers"
)

// Past either bound, the rest of a text has no colours.
const (
	maxColoured = 512 << 10
	Patience    = 400 * time.Millisecond
)

// A Span is a run of text in one class, or in none: c for a comment, k a keyword, t a type,
// s a string, n another literal, and f a function.
type Span struct{ Class, Text string }

// A Line is the spans of one line, without its end.
type Line []Span

// A Syntax colours the pieces of one text, all within Patience.
type Syntax struct {
	lexer    chroma.Lexer
	deadline time.Time
}

// Of returns the syntax that a file's name or a language's name stands for.
func Of(name string) Syntax { return Until(name, time.Now().Add(Patience)) }

// Until is Of, for texts that share a deadline.
func Until(name string, deadline time.Time) Syntax {
	name = strings.ToLower(path.Base(name))
	return Syntax{cmp.Or(lexersByName()[name], lexersByName()[strings.TrimPrefix(path.Ext(name), ".")]), deadline}
}

// lexersByName stands in for lexers.Get, which takes 12 ms to find that it has none.
var lexersByName = sync.OnceValue(func() map[string]chroma.Lexer {
	byName, all := map[string]chroma.Lexer{}, slices.Clone(lexers.GlobalLexerRegistry.Lexers)
	// The last to claim a name has it: the highest priority, and a language's own name above all.
	slices.SortStableFunc(all, func(a, b chroma.Lexer) int {
		return cmp.Compare(cmp.Or(a.Config().Priority, 1), cmp.Or(b.Config().Priority, 1))
	})
	for _, lexer := range all {
		for _, pattern := range lexer.Config().Filenames {
			byName[strings.ToLower(strings.TrimPrefix(pattern, "*."))] = lexer
		}
	}
	for _, lexer := range all {
		for _, alias := range append([]string{lexer.Config().Name}, lexer.Config().Aliases...) {
			byName[strings.ToLower(alias)] = lexer
		}
	}
	return byName
})

// Lines splits code into coloured lines, which hold exactly the code.
func (s Syntax) Lines(code string) []Line {
	lines := []Line{nil}
	add := func(class, words string) {
		for i, part := range strings.Split(words, "\n") {
			if i > 0 {
				lines = append(lines, nil)
			}
			lines[len(lines)-1] = lines[len(lines)-1].plus(Span{class, part})
		}
	}
	rest := code
	for token := range s.tokens(code) {
		// A lexer may add a last newline, or mend what is not UTF-8.
		if !strings.HasPrefix(rest, token.Value) || time.Now().After(s.deadline) {
			break
		}
		add(classOf(token.Type), token.Value)
		rest = rest[len(token.Value):]
	}
	add("", rest)
	return lines
}

func (l Line) plus(s Span) Line {
	switch last := len(l) - 1; {
	case s.Text == "":
	case last >= 0 && l[last].Class == s.Class:
		l[last].Text += s.Text
	default:
		return append(l, s)
	}
	return l
}

func (s Syntax) tokens(code string) iter.Seq[chroma.Token] {
	if s.lexer != nil && len(code) <= maxColoured && time.Now().Before(s.deadline) {
		if all, err := s.lexer.Tokenise(&chroma.TokeniseOptions{State: "root"}, code); err == nil {
			return all
		}
	}
	return chroma.Literator()
}

// classOf keeps to a few colours, with short names: a diff has thousands of spans.
func classOf(t chroma.TokenType) string {
	switch {
	case t.InCategory(chroma.Comment):
		return "c"
	case t == chroma.KeywordType, t == chroma.NameBuiltin, t == chroma.NameClass, t == chroma.NameAttribute:
		return "t"
	case t.InCategory(chroma.Keyword), t == chroma.NameTag, t == chroma.GenericHeading, t == chroma.GenericSubheading, t == chroma.GenericDeleted:
		return "k"
	case t.InSubCategory(chroma.LiteralString), t == chroma.GenericInserted:
		return "s"
	case t.InCategory(chroma.Literal), t == chroma.NameConstant:
		return "n"
	case t == chroma.NameFunction, t == chroma.NameDecorator:
		return "f"
	}
	return ""
}
