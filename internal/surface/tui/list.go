package tui

import (
	"slices"
	"strings"

	"reeve/internal/platform/text"
	"reeve/internal/surface/tui/paint"
)

// A choice is one thing that a person can pick. Its words may be from outside.
type choice struct {
	label, detail string
	act           step
	// final is set for a completion after which nothing need be typed.
	final bool
}

// A list is choices, of which one is picked.
type list struct {
	choices []choice
	at, top int
}

func (l *list) set(choices []choice) { *l = list{choices: choices} }

func (l *list) picked() (_ choice, ok bool) {
	if l.at < 0 || l.at >= len(l.choices) {
		return choice{}, false
	}
	return l.choices[l.at], true
}

// move reports whether a key is one that moves through the list.
func (l *list) move(key string) bool {
	n := len(l.choices)
	switch {
	case n == 0:
		return false
	case key == "up", key == "ctrl+p":
		l.at = (max(l.at, 0) + n - 1) % n
	case key == "down", key == "ctrl+n":
		l.at = (l.at + 1) % n
	case key == "pgup":
		l.at = max(l.at-menuRows, 0)
	case key == "pgdown":
		l.at = min(l.at+menuRows, n-1)
	default:
		return false
	}
	return true
}

// scrolled returns the first of so many rows, moved as little as shows the row at.
func scrolled(top, at, rows, total int) int {
	return max(min(top, at, total-rows), at-rows+1, 0)
}

func (a *app) listLines(l *list, rows int) (lines []string) {
	if rows <= 0 {
		return nil
	}
	l.top = scrolled(l.top, max(l.at, 0), rows, len(l.choices))
	shown, width := first(l.choices[l.top:], rows), 0
	for _, c := range shown {
		width = max(width, paint.Width(text.Line(c.label)))
	}
	for i, c := range shown {
		label, picked := text.Line(c.label), l.top+i == l.at
		if c.detail != "" {
			label = paint.Pad(label, min(width, max(a.Width*3/5, a.Width-paint.Width(c.detail)-4)))
		}
		mark := either(picked, a.In(paint.Accent, "▸ "), "  ")
		if !picked && (i == 0 && l.top > 0 || i == rows-1 && l.top+rows < len(l.choices)) {
			mark = a.In(paint.Dim, either(i == 0, "↑ ", "↓ "))
		}
		lines = append(lines, strings.TrimRight(mark+a.In(either(picked, paint.Accent.And(paint.Bold), paint.None), label)+"  "+a.Line(paint.Dim, c.detail), " "))
	}
	return lines
}

// matching keeps the choices that begin with a query, then those that hold its words, then those that have its letters in order.
func matching(all []choice, query string, details bool) (found []choice) {
	query = strings.ToLower(strings.TrimSpace(query))
	var ranks [4][]choice
	for _, c := range all {
		label := strings.ToLower(strings.TrimPrefix(c.label, "/"))
		whole := either(details, label+" "+strings.ToLower(c.detail), label)
		switch {
		case label == query:
			ranks[0] = append(ranks[0], c)
		case strings.HasPrefix(label, query):
			ranks[1] = append(ranks[1], c)
		case !slices.ContainsFunc(strings.Fields(query), func(word string) bool { return !strings.Contains(whole, word) }):
			ranks[2] = append(ranks[2], c)
		case len(label) <= 80 && hasInOrder(label, query):
			ranks[3] = append(ranks[3], c)
		}
	}
	return slices.Concat(ranks[:]...)
}

func hasInOrder(words, letters string) (ok bool) {
	for _, letter := range letters {
		if _, words, ok = strings.Cut(words, string(letter)); !ok {
			return false
		}
	}
	return true
}
