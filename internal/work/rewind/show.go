package rewind

import (
	"cmp"
	"fmt"
	"io/fs"
	"strings"

	"github.com/aymanbagabas/go-udiff"

	"reeve/internal/guard/secret"
	"reeve/internal/platform/text"
)

const (
	// maxPatch bounds the diff of a hunk or a file, and maxPatches those of a plan.
	maxPatch, maxPatches = 32 << 10, 1 << 20
	contextLines         = 3
)

// A Patch is a change as people may see it.
type Patch struct {
	Diff string `json:"diff,omitempty" doc:"unified, with secrets masked; at most 32 KiB"`
	Note string `json:"note,omitempty" doc:"what the diff does not show"`
}

// A Veil says what people may not see.
type Veil struct {
	Masker *secret.Masker
	// Hides takes a whole path.
	Hides func(path string) bool
}

// mask hides secrets and keeps the lines, so that a part of a key that spans several is hidden too.
func (v Veil) mask(s string) string {
	var b strings.Builder
	at := 0
	for span := range v.Masker.Find(s) {
		b.WriteString(s[at:span.Start])
		for piece := range strings.Lines(s[span.Start:span.End]) {
			if b.WriteString("[secret]"); strings.HasSuffix(piece, "\n") {
				b.WriteByte('\n')
			}
		}
		at = span.End
	}
	return b.String() + s[at:]
}

// sides returns two versions as masked text, or else a note in their place.
func (p *Plan) sides(v Veil, path string, m move) (from, to, note string, err error) {
	if v.Hides(p.h.Whole(path)) {
		return "", "", "not shown, as a Read rule covers it or it was copied in", nil
	}
	from, errFrom := p.content(m.from)
	to, err = p.content(m.to)
	if err = cmp.Or(errFrom, err); err != nil || !isText(from) || !isText(to) {
		return "", "", "binary", err
	}
	v.Masker.Follow(from, to)
	return v.mask(from), v.mask(to), "", nil
}

// remark says what a move does beside changing lines.
func (m move) remark() string {
	switch {
	case m.to.Mode.IsDir() && !m.from.Mode.IsDir(), m.from.Mode.IsDir() && m.to.absent():
		return "a folder"
	case m.to.Mode == fs.ModeSymlink, m.from.Mode == fs.ModeSymlink && m.to.absent():
		return "a link"
	case !m.from.absent() && !m.to.absent() && m.from.Mode != m.to.Mode:
		return fmt.Sprintf("mode %s to %s", m.from.Mode, m.to.Mode)
	}
	return ""
}

func (m move) status() string {
	switch {
	case m.from.absent():
		return "added"
	case m.to.absent():
		return "deleted"
	}
	return "modified"
}

// A Change is what a plan does to one path.
type Change struct {
	Path    string `json:"path"`
	Status  string `json:"status" doc:"added, deleted or modified"`
	Unknown bool   `json:"unknown,omitempty" doc:"it takes back a change whose author is unknown"`
	Patch
}

// Changes describes the plan's first so many.
func (p *Plan) Changes(v Veil, most int) ([]Change, error) {
	changes, room := []Change{}, maxPatches
	for _, path := range p.paths()[:min(p.Size(), most)] {
		m := p.moves[path]
		c := Change{Path: v.Masker.Mask(path), Status: m.status(), Unknown: p.doubted[path], Patch: Patch{Note: m.remark()}}
		if room > 0 {
			from, to, note, err := p.sides(v, path, m)
			if err != nil {
				return nil, err
			}
			diff, _ := udiff.ToUnified("now", "then", from, edits(from, to), contextLines) // It fails only on edits that overlap.
			c.Patch = Patch{text.Ends(diff[max(strings.Index(diff, "@@"), 0):], maxPatch), text.Dotted(c.Note, note)}
			room -= len(c.Diff)
		}
		changes = append(changes, c)
	}
	return changes, nil
}

// Describe fills in the patches of some hunks.
func (h *History) Describe(v Veil, hunks []Hunk) error {
	var path, note string
	var old, now []string
	for i := range hunks {
		k := &hunks[i]
		m := move{k.from, k.to}
		if k.Path != path {
			from, to, why, err := h.newPlan().sides(v, k.Path, m)
			if err != nil {
				return err
			}
			path, note, old, now = k.Path, why, linesOf(from), linesOf(to)
		}
		switch k.Path = v.Masker.Mask(k.Path); {
		case k.kind == ofMode:
			k.Note = m.remark()
		case k.kind == ofWhole, note != "":
			k.Note = text.Dotted(m.status(), m.remark(), note)
		default:
			if k.Diff = k.diff(old, now); k.from.absent() || k.to.absent() {
				k.Note = "file " + m.status()
			}
		}
	}
	return nil
}

func (k Hunk) diff(old, now []string) string {
	before, after := now[max(k.now[0]-contextLines, 0):k.now[0]], now[k.now[1]:min(k.now[1]+contextLines, len(now))]
	around := len(before) + len(after)
	var b strings.Builder
	fmt.Fprintf(&b, "@@ -%d,%d +%d,%d @@\n", max(k.old[0]-len(before), 0)+1, k.old[1]-k.old[0]+around, k.now[0]-len(before)+1, k.now[1]-k.now[0]+around)
	for i, lines := range [][]string{before, old[k.old[0]:k.old[1]], now[k.now[0]:k.now[1]], after} {
		for _, line := range lines {
			b.WriteString(" -+ "[i:i+1] + strings.TrimSuffix(line, "\n") + "\n")
		}
	}
	return text.Ends(b.String(), maxPatch)
}
