package rules

import (
	"slices"
	"strconv"
	"strings"

	"reeve/internal/platform/fspath"

	"mvdan.cc/sh/v3/syntax"
)

// maxAlternatives bounds the words that the braces in one word stand for.
const maxAlternatives = 256

// A word is one argument of a command.
type word struct {
	// text has its quotes removed, and anything in place of what can't be known.
	text string
	// expanded is what a ~ or a glob turns it into, if it has one.
	expanded []string
	isGlob   bool
	// splits says that an unknown part may become any number of words.
	splits bool
}

func unknownWord() word { return word{text: anything, splits: true} }

func (w word) isKnown() bool { return !strings.Contains(w.text, anything) }

func (w word) values() []string {
	if w.expanded == nil {
		return []string{w.text}
	}
	return w.expanded
}

// part returns the piece of an option or assignment that holds its value.
func (w word) part(text string) word { return word{text: text, splits: w.splits} }

func texts(words []word) []string {
	list := make([]string, len(words))
	for i, w := range words {
		list[i] = w.text
	}
	return list
}

func values(words []word) []string {
	list := make([]string, 0, len(words))
	for _, w := range words {
		list = append(list, w.values()...)
	}
	return list
}

// expandAll makes a word of each value, as the program that gets them sees it.
func expandAll(words []word) []word {
	list := make([]word, 0, len(words))
	for _, w := range words {
		for _, value := range w.values() {
			list = append(list, w.part(value))
		}
	}
	return list
}

// expand does all that the shell does to words before it runs a command.
func (r *reader) expand(words ...*syntax.Word) (expanded []word) {
	for _, w := range words {
		braced := syntax.Word{Parts: slices.Clone(w.Parts)}
		syntax.SplitBraces(&braced)
		splits := slices.ContainsFunc(w.Parts, maySplit)
		for _, pattern := range r.patterns(braced.Parts) {
			if r.words++; r.words > maxWords {
				r.giveUp()
				return append(expanded, unknownWord())
			}
			if pattern != "" || slices.ContainsFunc(w.Parts, isQuoted) {
				next := r.wordFrom(pattern)
				next.splits = splits && !next.isKnown()
				expanded = append(expanded, next)
			}
		}
	}
	return expanded
}

func isQuoted(part syntax.WordPart) bool {
	switch part.(type) {
	case *syntax.SglQuoted, *syntax.DblQuoted:
		return true
	}
	return false
}

func maySplit(part syntax.WordPart) bool {
	if quoted, ok := part.(*syntax.DblQuoted); ok {
		return slices.ContainsFunc(quoted.Parts, func(inner syntax.WordPart) bool {
			param, ok := inner.(*syntax.ParamExp)
			return ok && (param.Index != nil || param.Param == nil || param.Param.Value == "@")
		})
	}
	_, isLiteral := part.(*syntax.Lit)
	return !isLiteral && !isQuoted(part)
}

// patterns returns a glob for each word that the braces in parts stand for.
// What was quoted is escaped.
func (r *reader) patterns(parts []syntax.WordPart) []string {
	patterns := []string{""}
	for i, part := range parts {
		var endings []string
		switch part := part.(type) {
		case *syntax.Lit:
			endings = []string{part.Value}
		case *syntax.BraceExp:
			endings = r.alternatives(part)
		default:
			endings = []string{escape(r.plain(parts[i:i+1], ""), `\*?[]~`)}
		}
		if len(patterns)*len(endings) > maxAlternatives || len(patterns)*len(parts) > maxWords {
			r.giveUp()
			return []string{anything}
		}
		starts := patterns
		patterns = nil
		for _, start := range starts {
			for _, ending := range endings {
				patterns = append(patterns, start+ending)
			}
		}
	}
	return patterns
}

func (r *reader) alternatives(braces *syntax.BraceExp) (list []string) {
	if !braces.Sequence {
		for _, element := range braces.Elems {
			list = append(list, r.patterns(element.Parts)...)
		}
		return list
	}
	first, last := braces.Elems[0].Lit(), braces.Elems[1].Lit()
	if len(braces.Elems) > 2 || len(first) != 1 || len(last) != 1 || first > last {
		return []string{anything}
	}
	for c := rune(first[0]); c <= rune(last[0]); c++ {
		list = append(list, escape(string(c), `\[]`))
	}
	return list
}

func (r *reader) wordFrom(pattern string) word {
	w := word{text: unescape(pattern, "")}
	if strings.HasPrefix(pattern, `\~/`) {
		// A folder named ~ must not pass for the home that a rule means.
		w = word{text: "./" + w.text, expanded: []string{w.text}}
	} else if strings.HasPrefix(pattern, "~") {
		if user, _, _ := strings.Cut(pattern, "/"); user != "~" || r.Home == "" {
			return word{text: w.text, expanded: []string{anything}}
		}
		pattern = fspath.EscapeGlob(r.Home) + pattern[1:]
		w.expanded = []string{unescape(pattern, "")}
	}
	if w.isGlob = hasGlob(pattern); w.isGlob && w.isKnown() {
		w.expanded = r.glob(pattern)
	}
	return w
}

// plain returns the text of parts where no glob or brace counts. A backslash
// quotes the characters in escapable, or all if that is empty.
func (r *reader) plain(parts []syntax.WordPart, escapable string) string {
	var b strings.Builder
	for _, part := range parts {
		switch part := part.(type) {
		case *syntax.Lit:
			b.WriteString(unescape(part.Value, escapable))
		case *syntax.SglQuoted:
			if part.Dollar {
				b.WriteString(decodeEscapes(part.Value))
			} else {
				b.WriteString(part.Value)
			}
		case *syntax.DblQuoted:
			b.WriteString(r.plain(part.Parts, "\\\"$`\n"))
		case *syntax.ParamExp:
			b.WriteString(r.parameter(part))
		case *syntax.ProcSubst:
			b.WriteString(pipeName)
		default:
			b.WriteString(anything)
		}
	}
	return b.String()
}

// pipeName is the sort of path that <(…) stands for.
const pipeName = "/dev/fd/63"

func unescape(s, escapable string) string {
	if !strings.Contains(s, `\`) {
		return s
	}
	var b strings.Builder
	for i := 0; i < len(s); i++ {
		if s[i] == '\\' && i+1 < len(s) && (escapable == "" || strings.IndexByte(escapable, s[i+1]) >= 0) {
			if i++; s[i] == '\n' {
				continue
			}
		}
		b.WriteByte(s[i])
	}
	return b.String()
}

// decodeEscapes reads the text of $'…', which ends at a NUL.
func decodeEscapes(s string) string {
	var b strings.Builder
	for {
		before, after, found := strings.Cut(s, `\`)
		if b.WriteString(before); !found || after == "" {
			decoded, _, _ := strings.Cut(b.String(), "\x00")
			return decoded
		}
		var value string
		value, s = decodeEscape(after)
		b.WriteString(value)
	}
}

func decodeEscape(s string) (value, rest string) {
	const names, meanings = `abeEfnrtv\'"?`, "\a\b\x1b\x1b\f\n\r\t\v\\'\"?"
	if i := strings.IndexByte(names, s[0]); i >= 0 {
		return meanings[i : i+1], s[1:]
	}
	base, digits, isRune := 16, s[1:], s[0] == 'u' || s[0] == 'U'
	width := 2 << max(0, strings.IndexByte("xuU", s[0]))
	if !isRune && s[0] != 'x' {
		base, digits, width = 8, s, 3
	}
	for n := min(width, len(digits)); n > 0; n-- {
		if code, err := strconv.ParseUint(digits[:n], base, 31); err == nil && isRune {
			return string(rune(code)), digits[n:]
		} else if err == nil {
			return string([]byte{byte(code)}), digits[n:]
		}
	}
	if s[0] == 'c' || s[0] == 'x' {
		return anything, s[1:]
	}
	return `\` + s[:1], s[1:]
}
