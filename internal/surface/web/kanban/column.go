package kanban

import (
	"cmp"
	"fmt"
	"strings"

	"reeve/internal/op"
	"reeve/internal/surface/web/ui"
	"reeve/internal/work/workflow"
)

// A column shows firstCards, and moreCards more each time that it is scrolled to its
// end, up to mostCards. The list has the rest.
const firstCards, moreCards, mostCards = 12, 48, 3 * op.MaxPage

// A column is a step and the first of its tasks.
type column struct {
	workflow.Step
	tasks []op.Task
	// total counts the tasks that the filter picks, and occupying those that count against
	// the limit in the workspace that has the most of them.
	total, occupying int
	// takesNew is set for the step that new tasks are put in.
	takesNew bool
}

func (s *scene) readColumns() (columns []column) {
	s.filter.Workflow = cmp.Or(s.filter.Workflow, cmp.Or(workflows(s.matching.Groups)...), cmp.Or(workflows(s.all.Groups)...), workflow.Default)
	flow := s.definition(s.filter.Workflow)
	s.steps = flow.Names()
	for _, step := range flow.Steps {
		c := column{Step: step, total: tally(s.matching, s.filter.Workflow, step.Name), occupying: s.occupying(step), takesNew: step.Name == flow.First().Name}
		if c.total > 0 {
			c.tasks = s.readCards(step.Name, min(max(s.Number(c.depthName()), firstCards), mostCards))
		}
		columns, s.shown = append(columns, c), append(s.shown, c.tasks...)
	}
	return columns
}

func (s *scene) readCards(step string, most int) (tasks []op.Task) {
	in := op.TasksInput{TaskFilter: s.filter, Order: op.BoardOrder}
	for in.Step = step; len(tasks) < most; {
		in.Limit = most - len(tasks)
		page := ui.Read(s.Request, op.ListTasks(), in)
		if tasks, in.Cursor = append(tasks, page.Items...), page.Next; page.Next == "" {
			break
		}
	}
	return tasks
}

func (s *scene) occupying(step workflow.Step) (most int) {
	byWorkspace := map[string]int{}
	for _, g := range s.all.Groups {
		if g.Workflow == s.filter.Workflow && g.Step == strings.ToLower(step.Name) {
			byWorkspace[g.Workspace] += g.Occupying
			most = max(most, byWorkspace[g.Workspace])
		}
	}
	return most
}

// depthName is that of the part of the URL's query which says how many cards are shown.
func (c column) depthName() string { return "cards." + strings.ToLower(c.Name) }

func (s *scene) deeper(c column) string {
	return s.Here(c.depthName(), fmt.Sprint(len(c.tasks)+moreCards))
}

// listRows is how many tasks one page of the list has.
const listRows = 50

func (s *scene) readList() op.Page[op.Task] {
	in := op.TasksInput{TaskFilter: s.filter, Order: op.BoardOrder, Paging: op.Paging{Limit: listRows, Cursor: s.Query("cursor")}}
	page := ui.Read(s.Request, op.ListTasks(), in)
	s.shown = page.Items
	// Steps are a workflow's, so the tasks of several can only be moved on or back.
	if names := workflows(s.matching.Groups); s.filter.Workflow != "" || len(names) == 1 {
		s.steps = s.definition(cmp.Or(s.filter.Workflow, cmp.Or(names...))).Names()
	} else {
		s.steps = []string{workflow.Next, workflow.Previous}
	}
	return page
}
