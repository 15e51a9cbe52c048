package tui

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"reeve/internal/op"
	"reeve/internal/platform/text"
	"reeve/internal/surface/tui/paint"
	"reeve/internal/work/board"
	"reeve/internal/work/review"
)

// changes is a task's diff, with a cursor on a line and the comments under theirs.
type changes struct {
	table
	diff  op.Diff
	notes []review.Note
	// places has where each row with an id is, and files the rows that begin one.
	places map[string]review.Place
	files  []int
	// width is what the rows were wrapped to.
	width int
	// trouble is why there is no diff.
	trouble string
	reading refresher
}

// readChanges reads the comments, and the diff too until that of work at rest has been shown.
func (s *taskScreen) readChanges() {
	c := &s.changes
	c.reading.run(s.app, watchRest, func() func() step {
		diff, seen := c.diff, s.seen
		return func() step {
			var err error
			isNew := seen == ""
			if isNew {
				diff, seen, err = s.readWork()
			}
			notes, errNotes := op.ListNotes().Call(s.ctx, s.node, op.NotesInput{TaskID: s.id})
			return func() {
				if c.notes, c.width, c.trouble = notes.Items, 0, "Nothing has changed yet."; isNew {
					c.diff, s.seen = diff, seen
				}
				if err = cmp.Or(err, errNotes); err != nil {
					c.trouble = err.Error()
				}
			}
		}
	})
}

// readWork returns the diff, and the tree that it shows if the task was at rest both before and after.
func (s *taskScreen) readWork() (diff op.Diff, tree string, err error) {
	before, errBefore := op.ShowTask().Call(s.ctx, s.node, s.id)
	diff, err = s.readDiff(op.DiffInput{DiffScope: op.DiffScope{TaskID: s.id}})
	after, errAfter := op.ShowTask().Call(s.ctx, s.node, s.id)
	if err = cmp.Or(errBefore, err, errAfter); err == nil && isAtRest(before) && isAtRest(after) && before.Tree == after.Tree {
		tree = after.Tree
	}
	return diff, tree, err
}

func isAtRest(t op.TaskDetail) bool { return !t.Due && (t.State.Ended() || t.State == board.Waiting) }

func (s *taskScreen) readDiff(in op.DiffInput) (whole op.Diff, err error) {
	whole, err = op.TaskDiff().Call(s.ctx, s.node, in)
	for n := 1; n < maxPages && err == nil && whole.Next != ""; n++ {
		var more op.Diff
		in.From, in.To, in.Cursor = whole.From, whole.To, whole.Next
		more, err = op.TaskDiff().Call(s.ctx, s.node, in)
		whole.Files, whole.Next = append(whole.Files, more.Files...), more.Next
	}
	return whole, err
}

func (c *changes) size(a *app) string {
	return text.Count(c.diff.ChangedFiles, "file") + " " + a.In(paint.Good, fmt.Sprint("+", c.diff.Added)) + " " + a.In(paint.Bad, fmt.Sprint("-", c.diff.Deleted))
}

func (c *changes) key(name string) {
	at, isStart := slices.BinarySearch(c.files, c.at)
	switch {
	case name == "n" && at+either(isStart, 1, 0) < len(c.files):
		c.moveTo(c.files[at+either(isStart, 1, 0)], 1)
		c.top = c.at
	case name == "p" && at > 0:
		c.moveTo(c.files[at-1], 1)
	default:
		c.move(name)
	}
}

func (c *changes) view(a *app, height int) []string {
	if len(c.diff.Files) == 0 {
		return a.Hang("  ", a.Line(paint.Dim, cmp.Or(c.trouble, "Reading the changes…")))
	} else if c.width != a.Width {
		c.arrange(a)
	}
	return c.lines(height)
}

func (c *changes) arrange(a *app) {
	rows := []tableRow{fixedRow("  " + c.size(a) + a.In(paint.Dim, either(c.diff.Live, " · as the files are at this moment", "")))}
	c.width, c.places, c.files = a.Width, map[string]review.Place{}, nil
	fixed := func(lines ...string) {
		for _, line := range lines {
			rows = append(rows, fixedRow(line))
		}
	}
	unplaced := slices.Clone(c.notes)
	add := func(at review.Place, lines []string, hasNote func(review.Note) bool) {
		id := fmt.Sprint(at)
		c.places[id], rows = at, append(rows, tableRow{id, func(picked bool) string { return a.pointer(picked) + lines[0] }})
		for _, line := range lines[1:] {
			fixed("  " + line)
		}
		unplaced = slices.DeleteFunc(unplaced, func(note review.Note) bool {
			if hasNote(note) {
				fixed(a.noteLines(note)...)
			}
			return hasNote(note)
		})
	}
	narrower := a.Painter
	narrower.Width -= 2
	for _, f := range c.diff.Files {
		fixed("")
		c.files = append(c.files, len(rows))
		about := text.Dotted(string(f.Status), fmt.Sprintf("+%d -%d", f.Added, f.Deleted), either(f.Binary, "binary", ""), either(f.OldMode == f.NewMode || f.OldMode == "" || f.NewMode == "", "", "mode "+f.OldMode+" → "+f.NewMode))
		add(review.Place{File: f.Path}, narrower.Break("", a.In(paint.Bold, oneLine(f.Path))+"  "+a.In(paint.Dim, about)), func(n review.Note) bool {
			return n.File == f.Path && (n.Line == 0 || n.Outdated)
		})
		for _, hunk := range f.Hunks {
			fixed("  " + a.Line(paint.Accent, hunk.Header()))
			for _, l := range hunk.Lines {
				at := either(l.Kind == review.Deleted, review.Place{File: f.Path, Line: l.Old, Side: review.Old}, review.Place{File: f.Path, Line: l.New, Side: review.New})
				sign, style := " ", paint.None
				if l.Kind != review.Context {
					sign, style = either(l.Kind == review.Added, "+", "-"), either(l.Kind == review.Added, paint.Good, paint.Bad)
				}
				code := a.In(style, oneLine(strings.TrimSuffix(l.Text, "\r"))) + either(l.Cut, a.In(paint.Warn, " … the line is cut"), "")
				add(at, narrower.Break(a.In(paint.Dim, fmt.Sprintf("%4d ", at.Line))+a.In(style, sign), code), func(n review.Note) bool { return n.Place == at })
			}
		}
		if f.Truncated {
			fixed(a.In(paint.Warn, "  ! This file's diff is cut here. See all of it with: reeve task diff "+c.diff.Task))
		}
	}
	if more := c.diff.ChangedFiles - len(c.diff.Files); more > 0 {
		fixed("", a.In(paint.Warn, "  ! "+text.Count(more, "more file")+". See them with: reeve task diff "+c.diff.Task))
	}
	for _, note := range unplaced {
		fixed(append([]string{"", a.Line(paint.Dim, fmt.Sprint("  ", note.File, ":", note.Line))}, a.noteLines(note)...)...)
	}
	// The cursor can then reach whatever follows the last line.
	c.places["end"] = review.Place{File: c.diff.Files[len(c.diff.Files)-1].Path}
	c.setRows(append(rows, tableRow{"end", func(picked bool) string { return a.pointer(picked) + a.In(paint.Dim, "The end") }}))
}

func (a *app) noteLines(note review.Note) (lines []string) {
	bar := "       " + a.In(paint.Warn, "┃ ")
	said := a.Line(paint.Dim, text.Dotted(note.By, string(note.Severity), string(note.State), either(note.Outdated, "its line has changed", ""))) + "\n" + paint.Clean(note.Text)
	for _, reply := range note.Replies {
		said += "\n" + a.Line(paint.Dim, reply.By+":") + " " + paint.Clean(reply.Text)
	}
	narrower := a.Painter
	narrower.Width -= paint.Width(bar)
	for _, line := range narrower.Hang("", said) {
		lines = append(lines, bar+line)
	}
	return lines
}
