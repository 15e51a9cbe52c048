package rules

import "strings"

// No argument of a program can hold a NUL, and no rule a control character.
const (
	// gap stands between the words of a command.
	gap = "\x00"
	// anything stands for any text, so that a * can stand for itself.
	anything = "\x01"
)

// A wildcard is literal text in which anything may occur.
type wildcard string

func starred(pattern string) wildcard { return wildcard(strings.ReplaceAll(pattern, "*", anything)) }

func (w wildcard) matches(s string) bool {
	piece, rest, more := strings.Cut(string(w), anything)
	s, ok := strings.CutPrefix(s, piece)
	if !ok || !more {
		return ok && s == ""
	}
	for {
		if piece, rest, more = strings.Cut(rest, anything); !more {
			return strings.HasSuffix(s, piece)
		}
		if _, s, ok = strings.Cut(s, piece); !ok {
			return false
		}
	}
}

// canFollow reports whether something that starts with s could match.
func (w wildcard) canFollow(s string) bool {
	start, _, open := strings.Cut(string(w), anything)
	return strings.HasPrefix(start, s) || open && strings.HasPrefix(s, start)
}
