package tool

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/aymanbagabas/go-udiff"

	"reeve/internal/platform/text"
)

// A fitting finds the places of a file's hunks, each after the one before.
type fitting struct {
	// lines are the view's, with no line ends, and starts their offsets and then its size.
	lines  []string
	starts []int
	next   int
	until  time.Time
}

// patched returns a file's bytes after its hunks. Lines of context keep their own.
func (s *Set) patched(t target, hunks []hunk) ([]byte, error) {
	if isBinary(t.raw) && len(hunks) > 0 {
		return nil, errors.New("it is binary")
	}
	// With the last line ended like any other, no hunk is a special case.
	whole, shown := t.text, t.shown
	unended := whole != "" && !strings.HasSuffix(whole, "\n")
	if unended {
		whole, shown = whole+"\n", shown+"\n"
	}
	f := fitting{starts: []int{0}, until: time.Now().Add(fileTime)}
	for line := range strings.Lines(shown) {
		f.lines, f.starts = append(f.lines, line[:len(line)-1]), append(f.starts, f.starts[len(f.lines)]+len(line))
	}
	var edits []udiff.Edit
	for i, h := range hunks {
		at, err := f.place(s, &h)
		if err != nil {
			return nil, fmt.Errorf("hunk %d: %w", i+1, err)
		}
		for _, line := range h.lines {
			start, _ := t.locate(f.starts[at])
			e := udiff.Edit{Start: start, End: start}
			switch line[0] {
			case ' ':
				at++
				continue
			case '-':
				at++
				e.End, _ = t.locate(f.starts[at])
			default:
				e.New = line[1:] + "\n"
			}
			edits = append(edits, e)
		}
	}
	var b strings.Builder
	done := 0
	for _, e := range edits {
		b.WriteString(whole[done:e.Start])
		if done = e.End; e.New == "" {
			continue
		}
		restored, err := s.masker.Restore(e.New, t.text)
		if err != nil {
			return nil, err
		}
		b.WriteString(restored)
	}
	after := b.String() + whole[done:]
	if unended {
		after = strings.TrimSuffix(after, "\n")
	}
	return t.apply(differences(t.text, after)), nil
}

// place returns the line at which a hunk begins.
func (f *fitting) place(s *Set, h *hunk) (at int, err error) {
	for _, anchor := range h.anchors {
		anchor = s.masker.Mask(visible(anchor))
		if at = f.find([]string{anchor}, false); at < 0 {
			at = slices.IndexFunc(f.lines[f.next:], func(line string) bool { return strings.HasPrefix(strings.TrimSpace(line), anchor) })
			if at < 0 {
				return 0, fmt.Errorf("there is no line %q after line %d", text.Shorten(anchor, 100), f.next)
			}
			at += f.next
		}
		// The hunk may repeat its anchor as its first line.
		f.next = at
	}
	old := h.side('-')
	if len(old) == 0 {
		if f.next++; len(h.anchors) == 0 || h.atEnd {
			f.next = len(f.lines)
		}
		return f.next, nil
	}
	for i := range old {
		old[i] = s.masker.Mask(visible(old[i]))
	}
	at = f.find(old, h.atEnd)
	// An empty last line may only part one hunk from the next.
	if last := len(h.lines) - 1; at < 0 && h.lines[last] == " " && len(old) > 1 {
		old, h.lines = old[:len(old)-1], h.lines[:last]
		at = f.find(old, h.atEnd)
	}
	if time.Now().After(f.until) {
		return 0, errors.New("looking for its place took too long")
	} else if at < 0 {
		return 0, fmt.Errorf("these lines are not in the file after line %d:\n%s\nRead the file again, and give the hunks in the file's order", f.next, text.Shorten(strings.Join(old, "\n"), 600))
	}
	f.next = at + len(old)
	return at, nil
}

// find returns the first place of some lines, or -1. Only if they are nowhere as written
// does it overlook white space: first at their ends, then at their starts too.
func (f *fitting) find(wanted []string, atEnd bool) int {
	first, last := f.next, len(f.lines)-len(wanted)
	if atEnd {
		first = max(first, last)
	}
	for _, same := range []func(a, b string) bool{
		func(a, b string) bool { return a == b },
		func(a, b string) bool { return strings.TrimRight(a, " \t") == strings.TrimRight(b, " \t") },
		func(a, b string) bool { return strings.TrimSpace(a) == strings.TrimSpace(b) },
	} {
		for at := first; at <= last && (at%1024 != 0 || time.Now().Before(f.until)); at++ {
			if slices.EqualFunc(f.lines[at:at+len(wanted)], wanted, same) {
				return at
			}
		}
	}
	return -1
}
