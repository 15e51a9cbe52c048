package changes

import (
	"slices"

	"reeve/internal/surface/web/ui"
	"reeve/internal/work/review"
)

// A step is one of the walkthrough, with its number.
type step struct {
	review.Step
	number int
}

func (v view) notesOn(file string) []review.Note {
	return slices.DeleteFunc(slices.Clone(v.notes), func(n review.Note) bool { return n.File != file })
}

// stepsOn has none unless the walkthrough was written for the diff that is shown.
func (v view) stepsOn(file string) (steps []step) {
	for i, stop := range v.tour.Stops {
		if stop.File == file && v.tour.From == v.span.From && v.tour.To == v.span.To {
			steps = append(steps, step{stop.Step, i + 1})
		}
	}
	return steps
}

// A spot is a line of one side of a file.
type spot struct {
	side review.Side
	line int
}

// spotOf returns a note's line in this diff, which is 0 if it has none there.
func (v view) spotOf(n review.Note) spot {
	switch {
	case n.Origin.Tree == ui.Either(n.Side == review.Old, v.span.From, v.span.To):
		return spot{n.Side, n.Origin.Line}
	case !n.Outdated && (v.scope == "" || v.scope == "review" && n.Side == review.New):
		return spot{n.Side, n.Line}
	}
	return spot{}
}

// lineRemarks is what is said of the lines of a file.
type lineRemarks struct {
	notes map[spot][]review.Note
	steps map[spot][]step
}

func (v view) onLines(file string) lineRemarks {
	all := lineRemarks{map[spot][]review.Note{}, map[spot][]step{}}
	for _, n := range v.notesOn(file) {
		all.notes[v.spotOf(n)] = append(all.notes[v.spotOf(n)], n)
	}
	for _, s := range v.stepsOn(file) {
		last := spot{ui.Either(s.Side == review.Old, review.Old, review.New), max(s.Line, s.EndLine)}
		all.steps[last] = append(all.steps[last], s)
	}
	return all
}

// at returns what is said of the old side of one line and the new side of another.
func (r lineRemarks) at(before, after *line) (notes []review.Note, steps []step) {
	add := func(l *line, side review.Side) {
		if l != nil && l.on(side) > 0 {
			notes, steps = append(notes, r.notes[spot{side, l.on(side)}]...), append(steps, r.steps[spot{side, l.on(side)}]...)
		}
	}
	add(before, review.Old)
	add(after, review.New)
	return notes, steps
}

// offLines returns the notes on a file that are on none of the lines that it shows.
func (v view) offLines(f review.File) []review.Note {
	shown := map[spot]bool{}
	for _, h := range f.Hunks {
		for _, l := range h.Lines {
			shown[spot{review.Old, l.Old}], shown[spot{review.New, l.New}] = l.Old > 0, l.New > 0
		}
	}
	return slices.DeleteFunc(v.notesOn(f.Path), func(n review.Note) bool { return shown[v.spotOf(n)] })
}

// strays returns the notes on files that a page of the diff lacks.
func (v view) strays(files []review.File) []review.Note {
	return slices.DeleteFunc(slices.Clone(v.notes), func(n review.Note) bool {
		return !isOpen(n) || slices.ContainsFunc(files, func(f review.File) bool { return f.Path == n.File })
	})
}

func isOpen(n review.Note) bool { return n.State.IsOpen() || n.Blocks() }

func (v view) openOn(file string) int {
	return len(slices.DeleteFunc(v.notesOn(file), func(n review.Note) bool { return !isOpen(n) }))
}
