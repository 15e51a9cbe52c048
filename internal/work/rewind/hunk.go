package rewind

import (
	"cmp"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"reeve/internal/platform/hint"
)

// Accepted is the event by which a person keeps some hunks.
type Accepted struct {
	Hunks []string `json:"hunks"`
	By    string   `json:"by"`
}

func (Accepted) EventType() string { return "hunks.accepted" }

// A Hunk is a change by one author, between the files as the session found them and as they are.
type Hunk struct {
	// ID holds for as long as the hunk's own lines stay.
	ID   string `json:"id"`
	Path string `json:"path"`
	Who
	Accepted bool `json:"accepted,omitempty"`
	Patch

	from, to version
	// old and now are its lines in the two, by their first and the one past their last.
	old, now [2]int
	kind     hunkKind
}

type hunkKind int

const (
	ofLines hunkKind = iota
	ofMode
	ofWhole
)

// A line is one of a file, with where it is from.
type line struct {
	text string
	// origin is its place in the first version, or -1 if who has added it.
	origin int
	who    Who
}

// A blame follows the lines of a file through its steps.
type blame struct {
	lines []line
	// removers has who removed each line of the first version.
	removers []Who
	// gone has the lines that were removed, by their text, for a rewind that brings them back.
	gone map[string][]line
}

func linesOf(s string) []string { return slices.Collect(strings.Lines(s)) }

func newBlame(first string) *blame {
	b := &blame{gone: map[string][]line{}}
	for i, text := range linesOf(first) {
		b.lines, b.removers = append(b.lines, line{text, i, Who{By: Unknown}}), append(b.removers, Who{By: Unknown})
	}
	return b
}

func (b *blame) follow(to string, who Who) {
	var from strings.Builder
	for _, l := range b.lines {
		from.WriteString(l.text)
	}
	rest, at := b.lines, 0
	b.lines = nil
	for _, e := range edits(from.String(), to) {
		for ; at < e.End; rest = rest[1:] {
			if l := rest[0]; at < e.Start {
				b.lines = append(b.lines, l)
			} else if b.gone[l.text] = append(b.gone[l.text], l); l.origin >= 0 && who.By != reeve {
				b.removers[l.origin] = who
			}
			at += len(rest[0].text)
		}
		for text := range strings.Lines(e.New) {
			b.lines = append(b.lines, b.added(text, who))
		}
	}
	b.lines = append(b.lines, rest...)
}

func (b *blame) added(text string, who Who) line {
	gone := b.gone[text]
	switch {
	case who.By != reeve:
		return line{text, -1, who}
	case len(gone) == 0:
		return line{text, -1, Who{By: Unknown}}
	}
	b.gone[text] = gone[:len(gone)-1]
	return gone[len(gone)-1]
}

// hunks parts the difference between the first version and the last by its authors.
func (b *blame) hunks(first, last string) (hunks []Hunk) {
	old, now, at := 0, 0, 0
	for _, e := range edits(first, last) {
		same := strings.Count(first[at:e.Start], "\n")
		old, now, at = old+same, now+same, e.End
		oldEnd, nowEnd := old+len(linesOf(first[e.Start:e.End])), now+len(linesOf(e.New))
		for old < oldEnd || now < nowEnd {
			h := Hunk{old: [2]int{old}, now: [2]int{now}}
			// Lines that nobody is said to replace come before the others.
			if now < nowEnd && (old == oldEnd || !slices.Contains(b.removers[old:oldEnd], b.lines[now].who)) {
				h.Who = b.lines[now].who
			} else {
				h.Who = b.removers[old]
			}
			for old < oldEnd && b.removers[old] == h.Who {
				old++
			}
			for now < nowEnd && b.lines[now].who == h.Who {
				now++
			}
			h.old[1], h.now[1] = old, now
			hunks = append(hunks, h)
		}
	}
	return hunks
}

// Hunks lists the session's changes in the order of their paths, or those of one file or folder.
func (h *History) Hunks(under string) (all []Hunk, err error) {
	for _, path := range h.paths() {
		if !within(path, under) {
			continue
		}
		hunks, err := h.hunksOf(path)
		if err != nil {
			return nil, err
		}
		all = append(all, hunks...)
	}
	return all, nil
}

func (h *History) hunksOf(path string) (hunks []Hunk, err error) {
	steps := h.steps[path]
	from := steps[0].from
	to, err := h.current(path)
	if err != nil || from == to || to.Mode == leftOut || !from.hasContent() && !to.hasContent() {
		return nil, err
	}
	first, errFirst := h.content(from)
	last, err := h.content(to)
	if err = cmp.Or(errFirst, err); err != nil {
		return nil, err
	}
	hasLines := func(v version, content string) bool { return v.absent() || v.isFile() && isText(content) }
	if from.isFile() && to.isFile() && from.Mode != to.Mode {
		hunks = append(hunks, Hunk{kind: ofMode, Who: soleAuthor(steps, func(s step) bool { return s.from.Mode != s.to.Mode })})
	}
	switch {
	case from.ID == to.ID && len(hunks) > 0:
	case first == last || !hasLines(from, first) || !hasLines(to, last):
		hunks = []Hunk{{kind: ofWhole, Who: soleAuthor(steps, func(step) bool { return true })}}
	default:
		b, err := h.blame(steps, first, last)
		if err != nil {
			return nil, err
		}
		hunks = append(hunks, b.hunks(first, last)...)
	}
	lines, alike := linesOf(last), map[string]int{}
	for i := range hunks {
		k := &hunks[i]
		about := fmt.Sprint(path, k.kind, k.old, k.By, k.Turn, lines[k.now[0]:k.now[1]], map[hunkKind]version{ofMode: {Mode: to.Mode}, ofWhole: to}[k.kind])
		alike[about]++
		k.ID, k.Path, k.from, k.to = idOf(fmt.Append(nil, about, alike[about]))[:10], path, from, to
		k.Accepted = h.accepted[k.ID]
	}
	return hunks, nil
}

func (h *History) blame(steps []step, first, last string) (*blame, error) {
	b := newBlame(first)
	for i, s := range steps {
		if i+1 < len(steps) && steps[i+1].who == s.who {
			continue
		}
		content, err := h.content(s.to)
		if err != nil {
			return nil, err
		}
		b.follow(content, s.who)
	}
	// The file may have been out of the snapshots for a while.
	b.follow(last, Who{By: Unknown})
	return b, nil
}

// soleAuthor is the latest author of the steps that count, unless those are of several kinds.
func soleAuthor(steps []step, counts func(step) bool) (who Who) {
	for _, s := range steps {
		switch {
		case s.who.By == reeve || !counts(s):
		case who.By != "" && who.By != s.who.By:
			return Who{By: Unknown}
		default:
			who = s.who
		}
	}
	return cmp.Or(who, Who{By: Unknown})
}

// Hunk finds one by its id, or by the start of that.
func (h *History) Hunk(id string) (Hunk, error) {
	all, err := h.Hunks("")
	all = slices.DeleteFunc(all, func(k Hunk) bool { return len(id) < 4 || !strings.HasPrefix(k.ID, strings.ToLower(id)) })
	if err != nil || len(all) == 1 {
		return append(all, Hunk{})[0], err
	}
	return Hunk{}, hint.With(hint.NotFound.Refusef("%.40q names no one hunk of session %s; its lines may have changed", id, h.session),
		"List them with: reeve session changes %s", h.session)
}

// RevertHunk plans to take one hunk back.
func (h *History) RevertHunk(k Hunk) (*Plan, error) {
	p, then := h.newPlan(), k.from
	switch k.kind {
	case ofMode:
		then.ID = k.to.ID
	case ofLines:
		first, errFirst := h.content(k.from)
		last, err := h.content(k.to)
		if err = cmp.Or(errFirst, err); err != nil {
			return nil, err
		}
		lines := slices.Replace(linesOf(last), k.now[0], k.now[1], linesOf(first)[k.old[0]:k.old[1]]...)
		for i := 0; i+1 < len(lines); i++ {
			lines[i] = strings.TrimSuffix(lines[i], "\n") + "\n"
		}
		if len(lines) > 0 || !k.from.absent() {
			then = version{cmp.Or(k.to.Mode, k.from.Mode) & fs.ModePerm, p.add(strings.Join(lines, ""))}
		}
	case ofWhole:
	}
	p.set(k.Path, k.to, then)
	return p, p.fit()
}
