package tool

import (
	"fmt"
	"iter"
	"slices"
	"strings"

	"reeve/internal/platform/text"
)

const (
	maxPlacesShown = 10
	maxNearLines   = 40
	// maxNearSearch is how much of a file is searched for a near match.
	maxNearSearch = 4 << 20
)

// ambiguous shows each place where an edit could apply.
func ambiguous(name, content string, places []int) Result {
	count := fmt.Sprint(len(places))
	if len(places) > maxPlacesShown {
		count, places = fmt.Sprint("more than ", maxPlacesShown), places[:maxPlacesShown]
	}
	var b strings.Builder
	for _, at := range places {
		at += len(content[at:]) - len(strings.TrimLeft(content[at:], "\n"))
		line, _, _ := strings.Cut(content[strings.LastIndexByte(content[:at], '\n')+1:], "\n")
		b.WriteString(numbered(lineAt(content, at), text.Shorten(line, 200)))
	}
	return failure(count+" matches", "old_string occurs %s times in %s, so nothing was changed. "+
		"Add the lines around the one that you mean, or set replace_all.\n%s", count, name, &b)
}

// absent shows the part of a file that an edit most likely meant.
func (e edit) absent(name, content string) Result {
	report := fmt.Sprintf("old_string is not in %s, so nothing was changed.", name)
	if len(strings.TrimSpace(e.to)) >= 10 && !strings.Contains(e.from, e.to) {
		if at := strings.Index(content, e.to); at >= 0 {
			report += fmt.Sprintf(" new_string is already at line %d.", lineAt(content, at))
		}
	}
	lines := slices.Collect(strings.Lines(text.Head(content, maxNearSearch)))
	first, end := nearest(lines, e.from)
	if first == end {
		return failure("no match", "%s Nothing in it is close: read it again.", report)
	}
	if strings.Contains(squeeze(strings.Join(lines[first:end], "")), squeeze(e.from)) {
		report += " It differs only in white space from these lines; copy them exactly:\n"
	} else {
		report += " The nearest lines are these; copy from them exactly, without their numbers:\n"
	}
	for i := first; i < min(end, first+maxNearLines); i++ {
		report += numbered(i+1, text.Shorten(strings.TrimSuffix(lines[i], "\n"), 500))
	}
	return failure("no match", "%s", report)
}

// nearest returns the run of lines most like wanted, or an empty one. Likeness
// is shared triples of bytes, which one pass over the file can count.
func nearest(lines []string, wanted string) (first, end int) {
	known, total := map[string]bool{}, 0
	for line := range strings.Lines(wanted) {
		for triple := range triples(line) {
			known[triple] = true
			total++
		}
	}
	// hits[i] and misses[i] sum the lines before i.
	hits, misses := make([]int, len(lines)+1), make([]int, len(lines)+1)
	for i, line := range lines {
		hits[i+1], misses[i+1] = hits[i], misses[i]
		for triple := range triples(line) {
			if known[triple] {
				hits[i+1]++
			} else {
				misses[i+1]++
			}
		}
	}
	height, best := min(len(lines), 1+strings.Count(strings.Trim(wanted, "\n"), "\n")), 0
	for i := 0; i+height <= len(lines); i++ {
		hit, miss := hits[i+height]-hits[i], misses[i+height]-misses[i]
		shared := min(hit, total)
		// What is extra counts for little, since wanted may be part of a line.
		score := 4*shared - min(miss+hit-shared, 2*shared)
		if 3*shared >= total && score > best {
			first, end, best = i, i+height, score
		}
	}
	return first, end
}

func triples(line string) iter.Seq[string] {
	line = squeeze(line)
	return func(yield func(string) bool) {
		for i := range len(line) - 2 {
			if !yield(line[i : i+3]) {
				return
			}
		}
	}
}

func squeeze(s string) string { return strings.Join(strings.Fields(s), "") }
