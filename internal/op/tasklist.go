package op

import (
	"context"
	"slices"
	"strings"

	"reeve/internal/guard/access"
	"reeve/internal/platform/hint"
	"reeve/internal/platform/store"
	"reeve/internal/work/board"
)

// maxSearchWords bounds a search of the board.
const maxSearchWords = 10

// A TaskFilter picks tasks.
type TaskFilter struct {
	Workspace string `json:"workspace,omitempty" value:"ID" doc:"only those of this workspace"`
	Workflow  string `json:"workflow,omitempty" value:"NAME" doc:"only those of this workflow"`
	State     string `json:"state,omitempty" value:"STATE" doc:"only those in this state, such as verified"`
	Step      string `json:"step,omitempty" value:"NAME" doc:"only those in this step"`
	Label     string `json:"label,omitempty" value:"WORD" doc:"only those with this label"`
	Priority  string `json:"priority,omitempty" value:"WORD" doc:"only those of this priority"`
	Agent     string `json:"agent,omitempty" value:"NAME" doc:"only those that this agent last worked on, or is to start"`
	Parent    string `json:"parent,omitempty" value:"ID" doc:"only this task's subtasks"`
	Search    string `json:"search,omitempty" value:"WORDS" doc:"only those whose title, description, labels or external id hold all these words"`
	Linked    bool   `json:"linked,omitempty" doc:"only those that wait on a task, or that one waits on"`
	Busy      bool   `json:"busy,omitempty" doc:"only those that are running, or in a land queue"`
	Archived  bool   `json:"archived,omitempty" doc:"the archived ones instead"`
}

func (in TaskFilter) read(r store.Reader) (f board.Filter, err error) {
	f = board.Filter{
		Workflow: in.Workflow, State: board.State(strings.ToLower(in.State)), Step: in.Step, Label: in.Label, Agent: in.Agent,
		Words: strings.Fields(in.Search), Linked: in.Linked, Busy: in.Busy, Archived: in.Archived,
	}
	switch {
	case f.State != "" && !slices.Contains(board.States(), f.State):
		return f, hint.With(hint.Invalidf("%.40q is not a state", in.State), "The states are %v.", board.States())
	case len(f.Words) > maxSearchWords || max(len(in.Search), len(in.Label), len(in.Step), len(in.Workflow)) > MaxName:
		return f, hint.Invalidf("a search takes at most %d words and %d bytes", maxSearchWords, MaxName)
	case in.Parent != "":
		parent, err := board.Find(r, in.Parent)
		if f.Parent = parent.ID; err != nil {
			return f, err
		}
	}
	if in.Priority != "" {
		if f.Priority, err = board.ParsePriority(in.Priority); err != nil {
			return f, err
		}
	}
	f.Workspace, err = workspaceID(r, in.Workspace)
	return f, err
}

// The orders of tasks, besides the oldest first.
const (
	// BoardOrder is that of a column.
	BoardOrder  = "board"
	NewestOrder = "newest"
)

// TasksInput picks a page of tasks.
type TasksInput struct {
	TaskFilter
	Order string `json:"order,omitempty" value:"ORDER" doc:"oldest (the default), newest, or board: by priority and age, then those that are over, the latest first"`
	Paging
}

// ListTasks lists the board.
func ListTasks() Op[TasksInput, Page[Task]] {
	return define((*Node).listTasks, Spec{Name: "task list", Summary: "List tasks, the oldest first", Route: "GET /v1/tasks", Scope: access.Read})
}

func (n *Node) listTasks(ctx context.Context, in TasksInput) (p Page[Task], err error) {
	r := n.Store.Read(ctx)
	filter, err := in.TaskFilter.read(r)
	if err != nil {
		return p, err
	}
	var found Page[board.Task]
	switch order := strings.ToLower(in.Order); order {
	case "", "oldest", NewestOrder:
		fetch := func(after store.Place, limit int) ([]board.Task, error) {
			if order == NewestOrder {
				return board.Newest(r, filter, after.Rank, limit)
			}
			return board.List(r, filter, after.Rank, limit)
		}
		found, err = page(in.Paging, fetch, func(t board.Task) store.Place { return store.Place{Rank: board.Number(t.ID)} })
	case BoardOrder:
		fetch := func(after store.Place, limit int) ([]board.Task, error) {
			return board.Stacked(r, filter, after, limit)
		}
		found, err = page(in.Paging, fetch, board.Task.Place)
	default:
		err = hint.Invalidf("the order must be oldest, newest or board, not %.40q", in.Order)
	}
	p = Page[Task]{make([]Task, len(found.Items)), found.Next}
	for i := 0; i < len(p.Items) && err == nil; i++ {
		p.Items[i], _, err = n.describeTask(ctx, found.Items[i])
	}
	return p, err
}

// TaskCounts are the numbers of the tasks that a filter picks.
type TaskCounts struct {
	Total  int           `json:"total"`
	Groups []board.Count `json:"groups"`
}

// CountTasks counts tasks by workspace, workflow, step and state.
func CountTasks() Op[TaskFilter, TaskCounts] {
	count := func(n *Node, ctx context.Context, in TaskFilter) (c TaskCounts, err error) {
		r := n.Store.Read(ctx)
		filter, err := in.read(r)
		if err != nil {
			return c, err
		}
		c.Groups, err = board.Counts(r, filter)
		for _, group := range c.Groups {
			c.Total += group.Tasks
		}
		return c, err
	}
	return define(count, Spec{Name: "task count", Summary: "Count tasks by workflow, step and state", Route: "GET /v1/tasks/count", Scope: access.Read})
}
