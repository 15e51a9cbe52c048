// Package changes shows a task's diff, with its comments, findings and walkthrough
// at their lines. However large the diff, a page renders only its start: the rest
// comes a piece at a time, from the same two trees, as it is scrolled to.
package changes

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"
	"strconv"

	"github.com/a-h/templ"

	"reeve/internal/op"
	"reeve/internal/platform/git"
	"reeve/internal/surface/web/task"
	"reeve/internal/surface/web/ui"
	"reeve/internal/work/review"
)

const (
	// A page starts with the files that have firstLines changed lines between them, and at least one.
	firstLines = 100
	// pieceLines is how many lines of a file are rendered at once.
	pieceLines = 100
	// briefFiles is how many files a brief lists.
	briefFiles = 30
)

// Routes lists the tab and its parts.
func Routes() []ui.Route {
	return []ui.Route{
		{Path: "/tasks/{id}/changes", Show: show},
		{Path: "/tasks/{id}/changes/piece", Show: showPiece},
		{Path: "/tasks/{id}/changes/brief", Show: showBrief},
	}
}

// A view is one way to look at one diff of a task.
type view struct {
	task string
	span review.Span
	// scope is "", "review", or the number of a turn.
	scope string
	split bool
	// brief leaves out all that is for reviewing.
	brief bool
	// whole is the file that is shown with all its lines, if any.
	whole string
	// here is the page's URL.
	here  string
	notes []review.Note
	tour  review.Tour
	// read has the files whose lines have been read, if they have any.
	read map[string]bool
	// twins has the other name of each file that was moved, and not changed.
	twins map[string]string
}

func viewOf(r *ui.Request, id string) view {
	return view{
		task: id, scope: r.Query("scope"), whole: r.URL.Query().Get("whole"), here: r.Here(), brief: r.Query("layout") == "brief",
		split: cmp.Or(r.Query("layout"), r.Preference("diff")) == "split",
	}
}

func (v view) input(r *ui.Request) op.DiffInput {
	in := op.DiffInput{DiffScope: op.DiffScope{TaskID: op.TaskID{ID: v.task}, SinceReview: v.scope == "review", From: v.span.From, To: v.span.To}}
	if v.scope != "" && !in.SinceReview {
		in.Turn = new(r.Number("scope"))
	}
	return in
}

// A tab is all that the page shows.
type tab struct {
	view
	op.TaskDetail
	diff  op.Diff
	turns []review.Turn
	// touring is set if the walkthrough is shown in place of the files.
	touring bool
}

func show(r *ui.Request) ui.Page {
	page := task.Frame(r, "changes", func(t op.TaskDetail) templ.Component {
		p := tab{view: viewOf(r, t.ID), TaskDetail: t, touring: r.Query("view") == "walkthrough"}
		if p.turns = ui.Read(r, op.ListTurns(), op.TurnsInput{TaskID: op.TaskID{ID: t.ID}}).Items; t.Session == "" || len(p.turns) == 0 && t.Result == nil && t.WorkDir == "" {
			return unstarted()
		}
		p.diff = p.readFiles(r, op.Paging{Cursor: r.Query("cursor")})
		p.readNotes(r)
		if t.Review.HasWalkthrough {
			p.readTour(r)
		}
		return p.page()
	})
	page.Scripts = []string{"changes.js"}
	page.Watch.On = "task ask run turn checks tool.finished"
	return page
}

// readFiles lists a page of files, gives the first of them their hunks, and pins the view to their trees.
func (v *view) readFiles(r *ui.Request, page op.Paging) op.Diff {
	in := v.input(r)
	in.Stat, in.Paging = true, page
	diff := ui.Read(r, op.TaskDiff(), in)
	v.span, v.twins, v.read = diff.Span, twinsOf(diff.Files), map[string]bool{}
	first, lines := 0, 0
	for ; first < len(diff.Files) && diff.Files[first].Path != v.whole; first++ {
		// Even a file of one line takes the room of several.
		if lines += diff.Files[first].Added + diff.Files[first].Deleted + 10; lines > firstLines && first > 0 {
			break
		}
	}
	if first > 0 {
		in = v.input(r)
		in.Paging = op.Paging{Cursor: page.Cursor, Limit: first}
		for i, f := range ui.Read(r, op.TaskDiff(), in).Files {
			if !f.Truncated {
				diff.Files[i], v.read[f.Path] = f, true
			}
		}
	}
	return diff
}

func twinsOf(files []review.File) map[string]string {
	twins, gone := map[string]string{}, map[string]string{}
	for _, f := range files {
		if f.Status == git.Deleted && (f.Deleted > 0 || f.Binary) {
			gone[f.Blob] = f.Path
		}
	}
	for _, f := range files {
		if from := gone[f.Blob]; f.Status == git.Added && from != "" {
			twins[from], twins[f.Path] = f.Path, from
			delete(gone, f.Blob)
		}
	}
	return twins
}

func (v *view) readNotes(r *ui.Request) {
	in := op.NotesInput{TaskID: op.TaskID{ID: v.task}, All: true}
	for more := true; more; more = in.Cursor != "" {
		page := ui.Read(r, op.ListNotes(), in)
		v.notes, in.Cursor = append(v.notes, page.Items...), page.Next
	}
}

func (v *view) readTour(r *ui.Request) {
	v.tour = ui.Read(r, op.ShowWalkthrough(), op.TaskID{ID: v.task})
}

// showPiece renders some lines of a file. The URL says whether it has remarks, which are dear to read.
func showPiece(r *ui.Request) ui.Page {
	v := viewOf(r, r.PathValue("id"))
	v.span = review.Span{From: r.Query("from"), To: r.Query("to")}
	in := v.input(r)
	in.File = r.URL.Query().Get("file")
	in.Whole = in.File == v.whole
	diff := ui.Read(r, op.TaskDiff(), in)
	if r.Query("notes") != "" {
		v.readNotes(r)
	}
	if r.Query("steps") != "" {
		v.readTour(r)
	}
	// A file that has become a folder is listed with what that holds.
	i := slices.IndexFunc(diff.Files, func(f review.File) bool { return f.Path == in.File })
	if i < 0 {
		return ui.Fragment(templ.NopComponent)
	}
	return ui.Fragment(v.piece(diff.Files[i], r.Number("at")))
}

// region is that of a piece. Its URL changes whenever what it shows does.
func (v view) region(f review.File, at int) ui.Region {
	var notes, steps string
	if own := v.notesOn(f.Path); len(own) > 0 {
		notes = digest(own)
	}
	if own := v.stepsOn(f.Path); len(own) > 0 {
		steps = digest(own)
	}
	return ui.Region{
		ID: fmt.Sprint(v.anchor(f.Path), "-", at), Lazy: true, Fixed: true,
		Src: ui.With(ui.TaskURL(v.task, "changes/piece"), "file", f.Path, "at", strconv.Itoa(at), "from", v.span.From, "to", v.span.To, "scope", v.scope,
			"layout", v.layout(), "whole", ui.Either(v.whole == f.Path, v.whole, ""), "notes", notes, "steps", steps),
	}
}

func (v view) layout() string {
	return ui.Either(v.brief, "brief", ui.Either(v.split, "split", "unified"))
}

// anchor is the id of a file's element.
func (v view) anchor(path string) string { return "file-" + digest(v.task+" "+path) }

func digest(value any) string { return fmt.Sprintf("%.6x", sha256.Sum256(fmt.Append(nil, value))) }

func briefRegion(t op.TaskDetail) ui.Region {
	version := ""
	if t.Result != nil {
		version = t.Result.Tree
	}
	return ui.Region{ID: "brief-" + t.ID, Src: ui.With(ui.TaskURL(t.ID, "changes/brief"), "version", version), Lazy: true, Fixed: true}
}

func showBrief(r *ui.Request) ui.Page {
	t := ui.Read(r, op.ShowTask(), op.TaskID{ID: r.PathValue("id")})
	v := view{task: t.ID, brief: true}
	diff := v.readFiles(r, op.Paging{Limit: briefFiles})
	return ui.Fragment(v.briefOf(t, diff))
}
