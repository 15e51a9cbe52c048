// Package kanban is the board: a workflow's columns, the same tasks as a list or as a
// graph of what waits on what, and the form for a new task. What is shown is all in the
// URL, and a page reads only the tasks that it shows, however many there are.
package kanban

import (
	"slices"
	"strings"

	"github.com/a-h/templ"

	"reeve/internal/op"
	"reeve/internal/platform/hint"
	"reeve/internal/surface/web/ui"
	"reeve/internal/work/board"
	"reeve/internal/work/workflow"
	"reeve/internal/work/workspace"
)

// Routes lists the board's pages.
func Routes() []ui.Route {
	return []ui.Route{{Path: "/board", Show: show}, {Path: "/board/new", Show: showForm}}
}

// watched are the events that change a card.
const watched = "task ask run setup checks check command turn.started tool model.called"

// A view is one way to look at the tasks.
type view string

const (
	asColumns view = ""
	asList    view = "list"
	asGraph   view = "graph"
)

// A scene is what the views have in common.
type scene struct {
	*ui.Request
	view   view
	filter op.TaskFilter
	// matching counts the tasks that the filter picks in any workflow, and all those of its workspace.
	matching, all op.TaskCounts
	workspaces    []workspace.Workspace
	// shown are the tasks on the page, and steps those that they can be moved to.
	shown []op.Task
	steps []string
}

func show(r *ui.Request) ui.Page {
	s := &scene{Request: r, view: view(r.Query("view")), filter: readFilter(r)}
	s.workspaces = ui.Read(r, op.ListWorkspaces(), op.WorkspacesInput{}).Items
	s.count()
	var body templ.Component
	switch s.view {
	case asColumns:
		body = columnsView(s, s.readColumns())
	case asList:
		body = listView(s, s.readList())
	case asGraph:
		body = graphView(s, s.readGraph())
	default:
		r.Fail(hint.Invalidf("the view must be list or graph, not %.40q", s.view))
	}
	return ui.Page{Title: "Board", Section: "/board", Body: frame(s, body), Watch: ui.Watch{On: watched}, Scripts: []string{"board.js"}}
}

func (s *scene) count() {
	narrow := s.filter
	narrow.Workflow = ""
	s.matching = ui.Read(s.Request, op.CountTasks(), narrow)
	s.all = s.matching
	if wide := (op.TaskFilter{Workspace: s.filter.Workspace}); narrow != wide {
		s.all = ui.Read(s.Request, op.CountTasks(), wide)
	}
}

// tally sums the groups of a workflow and a step. An empty name stands for any.
func tally(counts op.TaskCounts, flow, step string) (tasks int) {
	for _, g := range counts.Groups {
		if (flow == "" || g.Workflow == flow) && (step == "" || g.Step == strings.ToLower(step)) {
			tasks += g.Tasks
		}
	}
	return tasks
}

// workflows names those that have tasks, the default one first.
func workflows(groups ...[]board.Count) (names []string) {
	for _, g := range slices.Concat(groups...) {
		names = append(names, g.Workflow)
	}
	slices.Sort(names)
	if names = slices.Compact(names); slices.Contains(names, workflow.Default) {
		return slices.Insert(slices.DeleteFunc(names, func(name string) bool { return name == workflow.Default }), 0, workflow.Default)
	}
	return names
}

// definition returns a workflow's steps as they are defined, and then those that only its
// tasks still have, since a task keeps the workflow that it was made with.
func (s *scene) definition(name string) workflow.Workflow {
	groups := slices.DeleteFunc(slices.Concat(s.matching.Groups, s.all.Groups), func(g board.Count) bool { return g.Workflow != name })
	within := op.Within{Workspace: s.filter.Workspace}
	if len(groups) > 0 {
		within.Workspace = groups[0].Workspace
	}
	d, err := ui.Try(s.Request, op.ShowWorkflow(), op.ShowWorkflowInput{WorkflowName: op.WorkflowName{Name: name}, Within: within})
	if len(groups) == 0 {
		s.Fail(err)
	}
	for _, g := range groups {
		if d.Has(g.Step) {
			continue
		}
		for _, step := range s.stepsOfATaskIn(g) {
			if !d.Has(step) {
				d.Steps = append(d.Steps, workflow.Step{Name: step})
			}
		}
	}
	return d.Workflow
}

func (s *scene) stepsOfATaskIn(g board.Count) []string {
	for _, archived := range []bool{false, true} {
		in := op.TasksInput{TaskFilter: op.TaskFilter{Workflow: g.Workflow, Step: g.Step, Archived: archived}, Paging: op.Paging{Limit: 1}}
		if found := ui.Read(s.Request, op.ListTasks(), in).Items; len(found) > 0 {
			return ui.Read(s.Request, op.ShowTask(), op.TaskID{ID: found[0].ID}).Steps
		}
	}
	return nil
}

// workspaceName names a task's workspace, if the page may show those of several.
func (s *scene) workspaceName(id string) string {
	if s.filter.Workspace != "" || len(s.workspaces) < 2 {
		return ""
	}
	return nameIn(s.workspaces, id)
}

func nameIn(all []workspace.Workspace, id string) string {
	if i := slices.IndexFunc(all, func(w workspace.Workspace) bool { return w.ID == id }); i >= 0 {
		return all[i].Name
	}
	return id
}

// terms are those of a task that is added from the board. An empty board does not
// overrule the workspace's own workflow.
func (s *scene) terms() op.TaskTerms {
	terms := op.TaskTerms{Workspace: s.UsualWorkspace(s.workspaces)}
	if s.all.Total > 0 || s.Query("workflow") != "" {
		terms.Workflow = s.filter.Workflow
	}
	return terms
}
