package tool

import (
	"fmt"
	"slices"
	"strings"

	"github.com/aymanbagabas/go-udiff"

	"reeve/internal/guard/secret"
	"reeve/internal/platform/text"
)

const (
	// maxDiff bounds the diff that is stored, and shown to a person.
	maxDiff = 1 << 20
	// maxAnchoredLines bounds the memory that anchors takes.
	maxAnchoredLines = 200_000
	// maxRefined is how much changed text is compared character by character.
	maxRefined = 256 << 10
)

// diff returns the masked, unified diff to content, and its size in lines.
func (t target) diff(masker *secret.Masker, name string, content []byte) (diff, brief string) {
	name = strings.TrimPrefix(text.Reveal(strings.ReplaceAll(name, "\n", `\n`)), "/")
	from, to := "a/"+name, "b/"+name
	if !t.exists {
		from = "/dev/null"
	}
	changed := newDocument(content).text
	masker.Follow(t.text, changed)
	before, after := masker.Mask(t.text), masker.Mask(changed)
	if before == after {
		// Only line ends or the encoding can differ, so those are spelled out.
		before, after = spelledOut(masker, t.raw), spelledOut(masker, content)
	}
	// It fails only on edits that overlap, and these don't.
	diff, _ = udiff.ToUnified(from, to, before, changedLines(before, after), udiff.DefaultContextLines)
	added, removed := strings.Count(diff, "\n+")-1, strings.Count(diff, "\n-")
	return text.Ends(diff, maxDiff), fmt.Sprintf("+%d -%d", max(added, 0), removed)
}

// spelledOut shows a file's very bytes, unless those would spell a secret in an
// encoding that the masker does not read.
func spelledOut(masker *secret.Masker, raw []byte) string {
	if d := newDocument(raw); d.wide != nil || d.isLatin1() {
		if v := newView(masker, d.text); len(v.masks) > 0 {
			return v.shown
		}
	}
	return text.Reveal(masker.Mask(string(raw)))
}

// differences returns small edits that turn one text into another: first by
// lines, and then by characters within the lines that changed.
func differences(before, after string) (edits []udiff.Edit) {
	budget := maxRefined
	for _, e := range changedLines(before, after) {
		if size := e.End - e.Start + len(e.New); size > budget {
			edits = append(edits, e)
		} else {
			budget -= size
			edits = append(edits, shifted(udiff.Strings(before[e.Start:e.End], e.New), e.Start)...)
		}
	}
	return edits
}

// changedLines is udiff.Lines between anchors. Alone, that bounds its time by
// giving up after 100 changes, and calls all that is left one change.
func changedLines(before, after string) (edits []udiff.Edit) {
	var last anchor
	for _, next := range append(anchors(before, after), anchor{len(before), len(after)}) {
		if a, b := before[last.before:next.before], after[last.after:next.after]; a != b {
			edits = append(edits, shifted(udiff.Lines(a, b), last.before)...)
		}
		last = next
	}
	return edits
}

// An anchor is where one and the same line starts in two texts.
type anchor struct{ before, after int }

// anchors returns the longest run of lines that occur once in each text and in
// the same order, as a patience diff does.
func anchors(before, after string) []anchor {
	if strings.Count(before, "\n")+strings.Count(after, "\n") > maxAnchoredLines {
		return nil
	}
	type link struct {
		anchor
		previous *link
	}
	inBefore, inAfter := uniqueLines(before), uniqueLines(after)
	ends := []*link{nil} // ends[n] is the run of n anchors that ends earliest
	for line := range strings.Lines(before) {
		at, shared := inAfter[line]
		if !shared || at < 0 || inBefore[line] < 0 {
			continue
		}
		n, _ := slices.BinarySearchFunc(ends[1:], at, func(l *link, at int) int { return l.after - at })
		ends = slices.Replace(ends, n+1, min(n+2, len(ends)), &link{anchor{inBefore[line], at}, ends[n]})
	}
	var run []anchor
	for l := ends[len(ends)-1]; l != nil; l = l.previous {
		run = append(run, l.anchor)
	}
	slices.Reverse(run)
	return run
}

// uniqueLines maps each line to where it starts, or to -1 if it is repeated.
func uniqueLines(s string) map[string]int {
	starts, at := map[string]int{}, 0
	for line := range strings.Lines(s) {
		if _, repeated := starts[line]; repeated {
			starts[line] = -1
		} else {
			starts[line] = at
		}
		at += len(line)
	}
	return starts
}

func shifted(edits []udiff.Edit, by int) []udiff.Edit {
	edits = slices.Clone(edits)
	for i := range edits {
		edits[i].Start += by
		edits[i].End += by
	}
	return edits
}
