package board

import (
	"fmt"
	"math"
	"strings"

	"reeve/internal/platform/store"
	"reeve/internal/work/workflow"
)

// A Filter picks tasks. What it leaves unset picks all, except that archived tasks
// are listed only apart, and rehearsals never.
type Filter struct {
	Workspace, Workflow, Parent, Step, Label string
	// Agent is the one that last worked on a task, or else the one that is to.
	Agent    string
	State    State
	Priority Priority
	// Words must each be in the title, description, labels or external id.
	Words []string
	// Linked picks those that wait on a task, or that one waits on.
	Linked bool
	// Busy picks those that are running, or in a land queue.
	Busy     bool
	Archived bool
}

// A query is one that is being built. Each filter has one of its own, so that each
// can use its index.
type query struct {
	text string
	args []any
}

// add appends words, in which each %d is the number of a value's parameter.
func (q *query) add(words string, values ...any) {
	numbers := make([]any, len(values))
	for i, value := range values {
		q.args = append(q.args, value)
		numbers[i] = len(q.args) + 1
	}
	q.text += fmt.Sprintf(words, numbers...) + " "
}

func (f Filter) query(selection string) *query {
	q := &query{text: selection}
	// The row of a rehearsal counts as archived, so only that list has to leave them out.
	if q.add(`AND archived = $%d`, f.Archived); f.Archived {
		q.add(`AND study = ''`)
	}
	where := func(condition, value string) {
		if value != "" {
			q.add("AND "+condition, value)
		}
	}
	where(`workspace = $%d`, f.Workspace)
	where(`workflow = $%d`, strings.ToLower(f.Workflow))
	where(`parent <> '' AND parent = $%d`, f.Parent)
	where(`state = $%d`, string(f.State))
	where(`step = $%d`, strings.ToLower(f.Step))
	where(`coalesce((SELECT nullif(g.agent, '') FROM glances g WHERE g.tenant = $1 AND g.task = tasks.id), agent) = $%d`, f.Agent)
	if f.Priority != "" {
		q.add(`AND priority = $%d`, f.Priority.rank())
	}
	if f.Label != "" {
		where(`labels LIKE $%d ESCAPE '!'`, containing(labelled(f.Label)))
	}
	for _, word := range f.Words {
		where(`words LIKE $%d ESCAPE '!'`, containing(strings.ToLower(word)))
	}
	if f.Busy {
		q.add(`AND due > 0 AND (state = $%d OR lane > '')`, Running)
	}
	if f.Linked {
		q.add(`AND id IN (SELECT task FROM dependencies WHERE tenant = $1 UNION SELECT needed FROM dependencies WHERE tenant = $1)`)
	}
	return q
}

func containing(s string) string {
	return "%" + strings.NewReplacer("!", "!!", "%", "!%", "_", "!_").Replace(s) + "%"
}

// List returns the tasks that come after a number, in order.
func List(r store.Reader, f Filter, after int64, limit int) ([]Task, error) {
	q := f.query(selectTasks)
	q.add(`AND number > $%d ORDER BY number LIMIT $%d + 0`, after, limit)
	return store.All(r, scan, q.text, q.args...)
}

// Each hands over every task that a filter picks.
func Each(r store.Reader, f Filter, handle func(Task) error) error {
	const batch = 200
	for after := int64(0); ; {
		tasks, err := List(r, f, after, batch)
		for i := 0; i < len(tasks) && err == nil; i++ {
			after, err = Number(tasks[i].ID), handle(tasks[i])
		}
		if err != nil || len(tasks) < batch {
			return err
		}
	}
}

// Newest is List backwards: the tasks before a number, or from the last if that is 0.
func Newest(r store.Reader, f Filter, before int64, limit int) ([]Task, error) {
	if before == 0 {
		before = math.MaxInt64
	}
	q := f.query(selectTasks)
	q.add(`AND number < $%d ORDER BY number DESC LIMIT $%d + 0`, before, limit)
	return store.All(r, scan, q.text, q.args...)
}

// Stacked returns the tasks that come after a Place, as a column has them: by priority
// and then by age, and below those the ones that are over, the latest first.
func Stacked(r store.Reader, f Filter, after store.Place, limit int) ([]Task, error) {
	q := f.query(selectTasks)
	q.add(`AND (place, number) > ($%d, $%d) ORDER BY place, number LIMIT $%d + 0`, after.Rank, Number(after.ID), limit)
	return store.All(r, scan, q.text, q.args...)
}

// Place says where the task is among those that are Stacked.
func (t Task) Place() store.Place { return store.Place{Rank: t.place(), ID: t.ID} }

func (t *Task) place() int64 {
	_, leadsOn := t.Flow.Destination(t.Step, workflow.Next)
	if t.State == Landed || t.State == Cancelled || t.State.Succeeded() && !leadsOn {
		return math.MaxInt64 - t.Updated.UnixMicro()
	}
	return int64(t.Priority.rank())
}

// A Count is the number of a workspace's tasks in one step and state.
type Count struct {
	Workspace string `json:"workspace"`
	Workflow  string `json:"workflow"`
	// Step is in lower case.
	Step  string `json:"step"`
	State State  `json:"state"`
	Tasks int    `json:"tasks"`
	// Occupying is how many of them count against the step's limit.
	Occupying int `json:"occupying"`
}

// maxCounts bounds the rows that Counts returns.
const maxCounts = 5000

// Counts counts the tasks that a filter picks.
func Counts(r store.Reader, f Filter) ([]Count, error) {
	scan := func(row store.Row) (c Count, err error) {
		err = row.Scan(&c.Workspace, &c.Workflow, &c.Step, &c.State, &c.Tasks, &c.Occupying)
		return c, err
	}
	q := f.query(`SELECT workspace, workflow, step, state, count(*), count(*) FILTER (WHERE occupies) FROM tasks WHERE tenant = $1 `)
	q.add(`GROUP BY workflow, step, state, workspace ORDER BY workflow, step, state, workspace LIMIT $%d + 0`, maxCounts)
	return store.All(r, scan, q.text, q.args...)
}
