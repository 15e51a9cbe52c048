package rewind

import (
	"cmp"
	"slices"
	"strings"

	"github.com/aymanbagabas/go-udiff"

	"reeve/internal/agent/tool"
)

func isText(s string) bool { return !strings.Contains(s, "\x00") }

// edits returns those of whole lines between two texts, with none next to another.
func edits(from, to string) (joined []udiff.Edit) {
	for _, e := range tool.ChangedLines(from, to) {
		if last := len(joined) - 1; last >= 0 && joined[last].End == e.Start {
			joined[last].End, joined[last].New = e.End, joined[last].New+e.New
		} else {
			joined = append(joined, e)
		}
	}
	return joined
}

// merge makes the changes from base to each of two texts. If they touch the same lines,
// or add lines at the same place, it returns the first such line of base, from 1.
func merge(base, ours, theirs string) (merged string, conflict int) {
	all := slices.Concat(edits(base, ours), edits(base, theirs))
	slices.SortStableFunc(all, func(a, b udiff.Edit) int { return cmp.Or(a.Start-b.Start, a.End-b.End) })
	all = slices.Compact(all)
	var b strings.Builder
	// A last line with no line end must not run into another.
	write := func(lines string) bool {
		open := b.Len() > 0 && !strings.HasSuffix(b.String(), "\n")
		b.WriteString(lines)
		return !open || lines == ""
	}
	at := 0
	for i, e := range all {
		if e.Start < at || i > 0 && e.End == all[i-1].Start || !write(base[at:e.Start]) || !write(e.New) {
			return "", strings.Count(base[:e.Start], "\n") + 1
		}
		at = e.End
	}
	if !write(base[at:]) {
		return "", strings.Count(base[:at], "\n") + 1
	}
	return b.String(), 0
}

// pick is a three-way merge of values that have no parts.
func pick[T comparable](base, ours, theirs T) (_ T, ok bool) {
	if ours == base {
		return theirs, true
	}
	return ours, theirs == base || theirs == ours
}
