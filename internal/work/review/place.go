package review

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"reeve/internal/platform/git"
	"reeve/internal/platform/hint"
	"reeve/internal/platform/text"
)

// maxQuote is how many bytes of its line a note keeps.
const maxQuote = 500

// A Side is one of the two trees of a diff.
type Side string

// The sides.
const (
	Old Side = "old"
	New Side = "new"
)

// A Place is a line of a task's diff, or with no line a whole file.
type Place struct {
	File string `json:"file"`
	Line int    `json:"line,omitempty"`
	Side Side   `json:"side"`
	// Outdated is set if the line has been changed or removed. Line is then where it was made.
	Outdated bool `json:"outdated,omitempty"`
}

func (p Place) String() string {
	words := p.File
	if p.Line > 0 {
		words += fmt.Sprint(":", p.Line)
	}
	if p.Side == Old {
		words += " (before the change)"
	}
	return words
}

// An Origin is the line that a note was made on, and the tree that has it.
type Origin struct {
	Tree  string `json:"tree"`
	Line  int    `json:"line,omitempty"`
	Quote string `json:"quote"`
}

func (s Span) tree(side Side) string {
	if side == Old {
		return s.From
	}
	return s.To
}

func (l Line) on(side Side) int {
	if side == Old {
		return l.Old
	}
	return l.New
}

// file completes a place, and returns its file. One that is deleted has only an old side.
func (c *Change) file(ctx context.Context, s Span, p *Place) (File, error) {
	if p.Side = Side(strings.ToLower(string(p.Side))); p.Side != "" && p.Side != Old && p.Side != New {
		return File{}, hint.Invalidf("the side must be old or new, not %.40q", p.Side)
	}
	changes, err := c.Changes(ctx, s, p.File)
	if p.File = c.clean(p.File); err != nil {
		return File{}, err
	}
	if len(changes) == 0 || changes[0].Path != p.File {
		return File{}, c.unchanged(p.File, changes)
	}
	if changes[0].Status == git.Deleted {
		p.Side = cmp.Or(p.Side, Old)
	}
	p.Side = cmp.Or(p.Side, New)
	files, err := c.Files(ctx, s, changes[:1], true)
	if err != nil {
		return File{}, err
	}
	return files[0], nil
}

// Anchor ties a note to its line in a span. A comment may be on any line of a changed file.
// A finding must be on one that the diff shows, which catches a reviewer that has miscounted.
func (c *Change) Anchor(ctx context.Context, s Span, n *Note) error {
	f, err := c.file(ctx, s, &n.Place)
	if n.Origin = (Origin{Tree: s.tree(n.Side), Line: n.Line}); err != nil || n.Line == 0 {
		return err
	}
	if n.Severity != "" && !f.Truncated && len(f.clip(n.Side, n.Line, n.Line)) == 0 {
		return f.lacks(n.Side, n.Line, n.Line)
	}
	content, ok, err := c.view.ReadFile(ctx, n.Origin.Tree, n.File, maxWholeSize)
	if err != nil {
		return err
	}
	count := 0
	for line := range strings.Lines(c.masker.Mask(content)) {
		if count++; count == n.Line && ok && !f.Binary {
			n.Origin.Quote = text.Head(strings.TrimRight(line, "\r\n"), maxQuote)
			return nil
		}
	}
	return hint.With(hint.Invalidf("the %s side of %s has no line %d", n.Side, n.File, n.Line), "Give no line to speak of the whole file.")
}

// clip returns the parts of a file's hunks from one line of a side to another. Lines of
// the other side that lie among them, or just before, come along.
func (f File) clip(side Side, first, last int) (clipped []Hunk) {
	within := func(l Line) bool { return l.on(side) > 0 && first <= l.on(side) && l.on(side) <= last }
	for _, h := range f.Hunks {
		start := slices.IndexFunc(h.Lines, within)
		if start < 0 {
			continue
		}
		end := start
		for end < len(h.Lines) && h.Lines[end].on(side) <= last {
			end++
		}
		for start > 0 && h.Lines[start-1].on(side) == 0 {
			start--
		}
		h.Lines = h.Lines[start:end]
		clipped = append(clipped, h)
	}
	return clipped
}

func (f File) lacks(side Side, first, last int) error {
	var ranges []string
	for _, h := range f.Hunks {
		if shown := slices.DeleteFunc(slices.Clone(h.Lines), func(l Line) bool { return l.on(side) == 0 }); len(shown) > 0 {
			ranges = append(ranges, fmt.Sprintf("%d-%d", shown[0].on(side), shown[len(shown)-1].on(side)))
		}
	}
	lines := fmt.Sprint("line ", first)
	if last != first {
		lines += fmt.Sprint(" to ", last)
	}
	return hint.With(hint.Invalidf("the diff of %s does not show %s of its %s side", f.Path, lines, side),
		"It shows the lines: %s. Give no line to speak of the whole file.", cmp.Or(text.Shorten(strings.Join(ranges, ", "), 500), "none"))
}

// Locate carries notes to where their lines are in the task's latest diff, or marks them outdated.
func (c *Change) Locate(ctx context.Context, notes []Note) error {
	moved := map[Span]map[string][]*Note{} // by path
	for i := range notes {
		n := &notes[i]
		if s := (Span{From: n.Origin.Tree, To: c.tree(n.Side)}); s.From != s.To {
			if moved[s] == nil {
				moved[s] = map[string][]*Note{}
			}
			moved[s][n.File] = append(moved[s][n.File], n)
		}
	}
	for s, byPath := range moved {
		err := c.sections(ctx, s, slices.Collect(maps.Keys(byPath)), false, maxPageSize, func(sec *section) error {
			gone := slices.ContainsFunc(sec.header, func(line string) bool {
				return strings.HasPrefix(line, "deleted file") || strings.HasPrefix(line, "Binary files")
			})
			for _, n := range byPath[sec.path] {
				line, ok := follow(sec.hunks, n.Origin.Line)
				if n.Outdated = n.Outdated || gone || sec.truncated || !ok; !n.Outdated {
					n.Line = line
				}
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// follow returns the number that an old line has after hunks. One that they delete is
// taken to have moved if they add its words, however indented, in just one place.
func follow(hunks []Hunk, line int) (int, bool) {
	shift := 0
	for _, h := range hunks {
		if line == 0 || h.OldStart > line || h.OldStart == line && h.OldLines == 0 {
			break
		}
		switch i := slices.IndexFunc(h.Lines, func(l Line) bool { return l.Old == line }); {
		case i < 0:
			shift += h.NewLines - h.OldLines
		case h.Lines[i].Kind == Context:
			return h.Lines[i].New, true
		default:
			return movedTo(hunks, strings.TrimSpace(h.Lines[i].Text))
		}
	}
	return line + shift, true
}

func movedTo(hunks []Hunk, words string) (line int, ok bool) {
	counts := map[Kind]int{}
	for _, h := range hunks {
		for _, l := range h.Lines {
			if strings.TrimSpace(l.Text) != words {
				continue
			}
			if counts[l.Kind]++; l.Kind == Added {
				line = l.New
			}
		}
	}
	// A brace or a blank line says too little to be known again.
	const telling = 4
	return line, counts[Added] == 1 && counts[Deleted] == 1 && len(words) >= telling
}
