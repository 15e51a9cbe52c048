package text

import (
	"fmt"
	"strings"
	"unicode/utf8"
)

// Head returns at most the first n bytes of s, ending on a whole character.
func Head(s string, n int) string {
	if len(s) <= n {
		return s
	}
	for n > 0 && !utf8.RuneStart(s[n]) {
		n--
	}
	return s[:n]
}

// Tail returns at most the last n bytes of s, starting on a whole character.
func Tail(s string, n int) string {
	if len(s) <= n {
		return s
	}
	i := len(s) - n
	for i < len(s) && !utf8.RuneStart(s[i]) {
		i++
	}
	return s[i:]
}

// Shorten returns s in at most n characters, the last an ellipsis if it was cut.
func Shorten(s string, n int) string {
	count, kept := 0, 0
	for i := range s {
		if count++; count == n {
			kept = i
		} else if count > n {
			return strings.TrimRight(s[:kept], " ") + "…"
		}
	}
	return s
}

// Ends keeps n bytes of s, half from each end, and says how much lay between.
func Ends(s string, n int) string {
	if len(s) <= n {
		return s
	}
	head, tail := Head(s, n/2), Tail(s, n/2)
	return fmt.Sprintf("%s\n[… %d bytes left out …]\n%s", head, len(s)-len(head)-len(tail), tail)
}

// Count writes a number with its noun: "1 file", "3 files".
func Count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
