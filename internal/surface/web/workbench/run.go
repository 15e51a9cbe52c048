package workbench

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/a-h/templ"

	"reeve/internal/op"
	"reeve/internal/platform/hint"
	"reeve/internal/surface/web/task"
	"reeve/internal/surface/web/ui"
	"reeve/internal/work/board"
	"reeve/internal/work/console"
)

// A bench is what the Run tab shows.
type bench struct {
	op.TaskDetail
	op.Commands
	// shown is the command whose output is in view. Its number is 0 if there is none.
	shown op.Output
	// server is the latest dev server, which may have ended.
	server console.Command
}

func runPage(r *ui.Request) ui.Page {
	var owner string
	page := task.Frame(r, "run", func(t op.TaskDetail) templ.Component {
		id := op.TaskID{ID: t.ID}
		owner = cmp.Or(t.Shares, t.ID)
		if t.WorkDir == "" {
			if _, err := ui.Try(r, op.TaskFiles(), op.FileInput{TaskID: id}); errors.Is(err, hint.Conflict) {
				return notStarted("terminal", "Nothing to run in yet")
			}
		}
		b := bench{TaskDetail: t, Commands: ui.Read(r, op.ListCommands(), id)}
		if i := slices.IndexFunc(b.Items, func(c console.Command) bool { return c.Server }); i >= 0 {
			b.server = b.Items[i]
		}
		if len(b.Items) > 0 {
			b.shown = ui.Read(r, op.CommandOutput(), op.OutputInput{CommandName: b.name(cmp.Or(int64(r.Number("n")), b.Items[0].Number))})
		}
		return run(b)
	})
	page.Watch.Of = append(page.Watch.Of, owner)
	page.Signals, page.Scripts = append(page.Signals, owner), append(page.Scripts, "workbench.js")
	return page
}

func (b bench) id() op.TaskID { return op.TaskID{ID: b.ID} }

func (b bench) name(number int64) op.CommandName {
	return op.CommandName{TaskID: b.id(), Number: fmt.Sprint(number)}
}

func (b bench) url(c console.Command) string {
	return ui.With(ui.TaskURL(b.ID, "run"), "n", fmt.Sprint(c.Number))
}

// closed says why nothing more can be run, or is "".
func (b bench) closed(mayApprove bool) string {
	switch {
	case b.State == board.Landed || b.Landing != nil:
		return "This task has landed, so it has no checkout to run in. Its work is on its target."
	case b.Archived:
		return "This task is archived. Restore it to run commands."
	case !mayApprove:
		return "Running a command takes the approve scope, which this sign-in lacks."
	}
	return ""
}

// mark shows how a command stands.
func mark(c console.Command) templ.Component {
	switch {
	case c.State == console.Stopped:
		return ui.Mark(ui.Plain, "cancelled", "stopped")
	case c.State == console.Failed:
		return ui.Mark(ui.Bad, "failed", ui.Either(c.ExitCode == nil, "failed", c.Status()))
	case c.State == console.Passed:
		return ui.State(c.State)
	case c.Ready && c.Reason == "":
		return ui.Mark(ui.Good, "done", c.Status())
	}
	return ui.Mark(ui.Busy, "running", c.Status())
}
