package rules

import (
	"errors"
	"strings"
)

// A commandPattern is what a Bash rule holds.
type commandPattern struct {
	// words has its quotes removed and a gap between words.
	words wildcard
	// open lets more words follow.
	open bool
	// line is the pattern as written, if it is more than one plain command.
	line string
}

// parseCommandPattern also returns the canonical spelling.
func parseCommandPattern(pattern string) (commandPattern, string, error) {
	var c commandPattern
	for _, ending := range []string{":*", " *"} {
		if start, ok := strings.CutSuffix(pattern, ending); ok && !c.open && !endsInEscape(start) {
			pattern, c.open = start, true
		}
	}
	words, spellings, compound, err := splitPattern(pattern)
	c.words, pattern = wildcard(strings.Join(words, gap)), strings.Join(spellings, " ")
	if compound {
		c.line = pattern
	}
	switch {
	case pattern == "" || pattern == "*":
		return commandPattern{words: anything, open: true}, "", err
	case c.open:
		pattern += ":*"
	}
	return c, pattern, err
}

func endsInEscape(s string) bool { return (len(s)-len(strings.TrimRight(s, `\`)))%2 == 1 }

// splitPattern splits as a shell does, and returns each word's value and its
// spelling. Only a backslash or single quotes make a * plain.
func splitPattern(pattern string) (words, spellings []string, compound bool, err error) {
	var word []byte
	var quote byte
	start := 0
	for i := 0; i <= len(pattern); i++ {
		if i == len(pattern) || pattern[i] == ' ' && quote == 0 {
			if i > start {
				words, spellings = append(words, string(word)), append(spellings, pattern[start:i])
			}
			word, start = word[:0], i+1
			continue
		}
		switch c := pattern[i]; {
		case c == quote:
			quote = 0
		case quote == '\'':
			word = append(word, c)
		case c == '\\' && i+1 == len(pattern):
			return nil, nil, false, errors.New("it ends in a lone backslash")
		case c == '\\' && (quote == 0 || strings.IndexByte("\\\"$`*", pattern[i+1]) >= 0):
			i++
			word = append(word, pattern[i])
		case c == '*':
			word = append(word, anything...)
		case quote == 0 && (c == '"' || c == '\''):
			quote = c
		default:
			compound = compound || c == '$' || c == '`' || quote == 0 && strings.IndexByte("|&;<>()", c) >= 0
			word = append(word, c)
		}
	}
	if quote != 0 {
		err = errors.New("a quote is not closed")
	}
	return words, spellings, compound, err
}

// matches takes words that are joined by gaps.
func (c commandPattern) matches(words string) bool {
	return c.words.matches(words) || c.open && (c.words+gap+anything).matches(words)
}

// quoteWord spells a word so that a pattern matches it and nothing else.
func quoteWord(word string) string {
	if word != "" && !strings.ContainsAny(word, " \\'\"*$`|&;<>()") {
		return word
	}
	return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
}
