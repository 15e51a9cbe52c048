package board

import (
	"time"

	"reeve/internal/agent/session"
	"reeve/internal/platform/store"
	"reeve/internal/work/checkout"
)

// What follows is for the workers.

// A Ticket is a task that is due.
type Ticket struct {
	ID string
	// Lane names its target, if it is due to land, and Owner the task whose checkout it needs.
	Lane, Owner string
	// Behind counts the tasks that wait behind it to land, if it is the first.
	Behind int
}

func scanTicket(row store.Row) (t Ticket, err error) {
	err = row.Scan(&t.ID, &t.Lane, &t.Owner, &t.Behind)
	return t, err
}

// A Scope says which tasks a worker takes.
type Scope struct {
	// Workspace and Task, if set, narrow it. A goal brings its tasks.
	Workspace, Task string
	// Study, if set, makes it that study's rehearsals, which are in no other scope.
	Study string
	// Landing is set if proved tasks land, so that others wait for that before they start.
	Landing bool
}

const inScope = `AND $2 IN ('', workspace) AND $3 IN ('', id, goal) `

// InScope is the condition that a column names a task in a scope, whose Workspace is $2 and Task $3.
func InScope(column string) string {
	return `EXISTS (SELECT 1 FROM tasks WHERE tenant = $1 ` + inScope + `AND id = ` + column + `)`
}

// Ready returns the first tasks that are due by a time: those for an agent or a command,
// by priority, and those of each land queue, as they came.
func Ready(r store.Reader, s Scope, by time.Time, limit int) (work, landings []Ticket, err error) {
	const due = `FROM tasks WHERE tenant = $1 ` + inScope + `AND due > 0 AND due <= $4 AND study = $5 `
	work, err = store.All(r, scanTicket, `SELECT id, lane, owner, 0 `+due+`AND lane = '' AND NOT (early AND $6) ORDER BY priority, number LIMIT $7 + 0`,
		s.Workspace, s.Task, by.UnixMicro(), s.Study, s.Landing, limit)
	if err != nil {
		return nil, nil, err
	}
	landings, err = store.All(r, scanTicket, `SELECT id, lane, owner, CASE place WHEN 1 THEN others ELSE 0 END FROM (
		SELECT id, lane, owner, count(*) OVER (PARTITION BY lane) - 1 AS others,
			row_number() OVER (PARTITION BY lane ORDER BY due, number) AS place `+due+`AND lane > '') AS queued WHERE place <= $6 ORDER BY place`,
		s.Workspace, s.Task, by.UnixMicro(), s.Study, limit)
	return work, landings, err
}

// Landable returns the ids of the proved tasks that nobody has said to land.
func Landable(r store.Reader, s Scope, limit int) ([]string, error) {
	return store.All(r, store.Column[string], `SELECT id FROM tasks WHERE tenant = $1 `+inScope+`AND landable ORDER BY number LIMIT $4 + 0`,
		s.Workspace, s.Task, limit)
}

// Expired returns the ids of the tasks that their steps would have archived by a time.
func Expired(r store.Reader, by time.Time, limit int) ([]string, error) {
	return store.All(r, store.Column[string], `SELECT id FROM tasks WHERE tenant = $1 AND archive_at > 0 AND archive_at <= $2 LIMIT $3 + 0`,
		by.UnixMicro(), limit)
}

// Take has a worker take up the next item that needs one, if it is in the worker's lane.
func (t *Task) Take(tx *store.Tx, lane string) error {
	if t.Pursuit != nil && !t.Started {
		t.Pursuit.Attended = tx.Now
	}
	t.Started = t.Started || !t.Due.IsZero()
	if err := t.advance(tx); err != nil {
		return err
	}
	if t.InHand = 0; !t.Due.IsZero() && !t.Due.After(tx.Now) && t.Lane == lane {
		t.InHand = t.Head().ID
	}
	return nil
}

// Holds reports whether an item that a worker took is still what the task is to do.
func (t *Task) Holds(item Item) bool {
	return t.Stop == nil && t.Head().ID == item.ID && !t.Due.IsZero()
}

// Finish takes an item off the agenda.
func (t *Task) Finish(item Item) { t.drop(func(i Item) bool { return i.ID == item.ID }) }

// Fail stops the task at an item that could not be done. One that has landed stays so.
func (t *Task) Fail(item Item, outcome session.Outcome, reason, advice string) {
	switch {
	case !t.Holds(item):
	case t.Landing != nil && t.Intent == nil:
		t.Finish(item)
		t.Landing.Note, t.Landing.Unpushed, t.Landing.Failed = reason, false, true
	default:
		t.Stop = &Stop{State: Failed, Outcome: outcome, Reason: reason, Hint: advice + "\nThen go on with: reeve task retry " + t.ID}
	}
}

// Plan returns where the task works. It is zero until that is settled.
func (t *Task) Plan(r store.Reader) (checkout.Plan, error) {
	if t.Shares == "" {
		return t.Checkout, nil
	}
	owner, err := Find(r, t.Shares)
	return owner.Checkout, err
}

// CountDue counts the tasks that a worker has, or is to take: for work, and for a landing.
func CountDue(r store.Reader, now time.Time) (work, landings int, err error) {
	_, err = store.One(r, func(row store.Row) (any, error) { return nil, row.Scan(&work, &landings) },
		`SELECT count(*) FILTER (WHERE lane = ''), count(*) FILTER (WHERE lane <> '') FROM tasks WHERE tenant = $1 AND due > 0 AND due <= $2`, now.UnixMicro())
	return work, landings, err
}
