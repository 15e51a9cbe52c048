// Package goals shows goals with their plans, and tasks that are tried several ways.
package goals

import (
	"slices"

	"github.com/a-h/templ"

	"reeve/internal/op"
	"reeve/internal/surface/web/task"
	"reeve/internal/surface/web/ui"
	"reeve/internal/work/board"
	"reeve/internal/work/goal"
)

// Routes lists this package's pages.
func Routes() []ui.Route {
	return []ui.Route{
		{Path: "/goals", Show: list},
		{Path: "/goals/{id}", Show: func(r *ui.Request) ui.Page { return ui.Redirect(ui.TaskURL(r.PathValue("id"), "plan")) }},
		{Path: "/tasks/{id}/plan", Show: plan},
		{Path: "/tasks/{id}/compare", Show: compare},
	}
}

func list(r *ui.Request) ui.Page {
	page := ui.Read(r, op.ListGoals(), op.GoalsInput{Paging: op.Paging{Cursor: r.Query("cursor")}})
	next := ui.Either(page.Next == "", "", r.Here("cursor", page.Next))
	workspaces := ui.Read(r, op.ListWorkspaces(), op.WorkspacesInput{}).Items
	return ui.Page{Title: "Goals", Section: "/board", Body: listOf(page.Items, workspaces, next), Watch: ui.Watch{On: "task goal"}}
}

// family is task.Frame for a page that shows other tasks too, some of which are yet to be made.
func family(r *ui.Request, tab string, content func(op.TaskDetail) templ.Component) ui.Page {
	page := task.Frame(r, tab, content)
	page.Watch, page.Scripts = ui.Watch{On: "task goal contest ask run criteria model.called"}, []string{"board/graph.js"}
	return page
}

func plan(r *ui.Request) ui.Page {
	return family(r, "plan", func(t op.TaskDetail) templ.Component {
		return planOf(ui.Read(r, op.ShowGoal(), op.TaskID{ID: t.ID}))
	})
}

func compare(r *ui.Request) ui.Page {
	return family(r, "compare", func(t op.TaskDetail) templ.Component {
		return comparisonOf(ui.Read(r, op.CompareWays(), op.TaskID{ID: t.ID}))
	})
}

// proposed returns a plan's tasks as cards that are named by their keys.
func proposed(p goal.Plan) (cards []op.Task) {
	for _, piece := range p.Tasks {
		cards = append(cards, op.Task{Card: board.Card{ID: piece.Key, Title: piece.Title, Step: piece.Role, After: piece.After}})
	}
	return cards
}

// current leaves out the tasks that a later plan took the place of before they began.
func current(g op.GoalDetail) (cards []op.Task) {
	for _, t := range slices.DeleteFunc(slices.Clone(g.Tasks), func(t op.GoalTask) bool { return t.Dropped && t.State == board.Cancelled }) {
		t.Step = ui.Either(t.Dropped, "replanned", t.Role)
		cards = append(cards, t.Task)
	}
	return cards
}
