package op

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"reeve/internal/agent/ask"
	"reeve/internal/agent/session"
	"reeve/internal/guard/access"
	"reeve/internal/platform/config"
	"reeve/internal/platform/store"
	"reeve/internal/work/board"
	"reeve/internal/work/dispatch"
	"reeve/internal/work/goal"
	"reeve/internal/work/verify"
)

// A Goal is a goal as people and programs see it. Its usage is that of all its tasks too.
type Goal struct {
	Task
	// Intake is empty until it is agreed.
	Intake goal.Intake `json:"intake,omitempty" doc:"turn, task or plan"`
	Paused bool        `json:"paused,omitempty"`
	// Working is set while a process is at work on it or its tasks, and Due while there is anything for one to do.
	Working bool `json:"working,omitempty"`
	Due     bool `json:"due,omitempty"`
	// Tasks are those of its plans, and those that agents have added.
	Tasks []GoalTask `json:"tasks"`
}

// A GoalTask is a task with its place in a goal.
type GoalTask struct {
	Task
	// Key is its name in its plan, and Round counts the plans from 1.
	Key   string `json:"key,omitempty"`
	Round int    `json:"round,omitempty"`
	// Dropped is set if a later plan has taken its place.
	Dropped bool `json:"dropped,omitempty"`
}

// A Clause is a check or a criterion of a goal, and what is known of it.
type Clause struct {
	Text   string `json:"text"`
	By     string `json:"by" doc:"command or model"`
	Status string `json:"status" doc:"holds, fails or unchecked"`
	Detail string `json:"detail,omitempty"`
}

// A GoalDetail is a Goal with its contract, its plan and its evidence.
type GoalDetail struct {
	Goal
	Contract  []Clause `json:"contract"`
	MayChange []string `json:"may_change,omitempty"`
	// Proposal waits for approval, and Plan is the latest that went ahead.
	Proposal *board.Proposed     `json:"proposal,omitempty"`
	Plan     *goal.Plan          `json:"plan,omitempty"`
	Roles    config.Team[string] `json:"roles"`
	Caps     session.Caps        `json:"caps"`
	// Setbacks says why it was planned anew, each time.
	Setbacks []string `json:"setbacks"`
	// Result is that of its own latest run: the last check, or the work or answer where there is no plan.
	Result *verify.RunEnded `json:"result,omitempty"`
	// Asks are its own and its tasks'.
	Asks    []ask.Ask      `json:"asks"`
	Landing *board.Landing `json:"landing,omitempty"`
	Attended
}

// activity reports whether a goal has anything for a worker to do, and whether one is at it.
func (n *Node) activity(ctx context.Context, g board.Task) (due, held bool, err error) {
	tasks, err := board.OfGoal(n.Store.Read(ctx), g.ID)
	for _, t := range append(tasks, g) {
		if due = due || !t.Due.IsZero(); !t.Due.IsZero() && !held && err == nil {
			held, err = n.Store.Held(ctx, dispatch.Lease(t.Card))
		}
	}
	return due, held, err
}

func (n *Node) describeGoal(ctx context.Context, g board.Task) (d Goal, sessions []session.Session, err error) {
	d = Goal{Intake: g.Intake(), Paused: g.Stop != nil && g.Stop.Paused, Tasks: []GoalTask{}}
	if d.Task, sessions, err = n.describeWhole(ctx, g); err != nil {
		return d, nil, err
	}
	if d.Due, d.Working, err = n.activity(ctx, g); err != nil {
		return d, nil, err
	}
	// On the board it waits for its tasks.
	if d.State == board.Blocked && d.Due {
		d.State = map[bool]board.State{true: board.Running, false: board.Open}[d.Working]
	}
	if g.Stop == nil && !d.Due {
		d.Outcome = outcomeOf(g, false)
	}
	tasks, err := board.OfGoal(n.Store.Read(ctx), g.ID)
	for _, t := range tasks {
		own, its, errOwn := n.describeTask(ctx, t)
		m := g.Pursuit.Member(t.ID)
		d.Tasks = append(d.Tasks, GoalTask{own, m.Key, m.Round, m.Dropped})
		sessions, err = append(sessions, its...), cmp.Or(err, errOwn)
	}
	return d, sessions, err
}

// ShowGoal says how a goal stands: what holds, what doesn't, and what was tried.
func ShowGoal() Op[TaskID, GoalDetail] {
	return define((*Node).showGoal, Spec{Name: "goal show", Summary: "Show a goal's contract, plan, tasks and cost", Route: "GET /v1/goals/{id}", Scope: access.Read})
}

func (n *Node) showGoal(ctx context.Context, in TaskID) (d GoalDetail, err error) {
	r := n.Store.Read(ctx)
	g, err := board.FindGoal(r, in.ID)
	if err != nil {
		return d, err
	}
	p := g.Pursuit
	d = GoalDetail{MayChange: p.MayChange, Plan: p.Plan, Setbacks: append([]string{}, p.Setbacks...), Asks: []ask.Ask{}, Landing: g.Landing}
	if g.CheckProposal(0) == nil {
		d.Proposal = p.Proposal
	}
	for _, role := range config.Roles() {
		*d.Roles.Of(role) = cmp.Or(p.Crew.Of(role).Agent, g.UsualAgent)
	}
	// Settings that are broken must not hide the goal.
	d.Caps, _ = n.capsOf(ctx, g)
	if o, _ := optionsOf(g); o.Timeout == "" {
		d.Caps.TimeoutMS = 0
	}
	var errs [3]error
	var sessions []session.Session
	d.Goal, sessions, errs[0] = n.describeGoal(ctx, g)
	d.Attended, errs[1] = n.attended(ctx)
	if !g.Planning() {
		d.Result, errs[2] = g.Evidence().Read(r)
	}
	d.Contract = clausesOf(g, d.Result)
	for _, s := range sessions {
		asks, errAsks := ask.ListOpen(r, s.ID, store.Place{}, MaxPage)
		d.Asks, err = append(d.Asks, asks...), cmp.Or(err, errAsks)
	}
	return d, cmp.Or(err, cmp.Or(errs[:]...))
}

// clausesOf goes by a result only while no more work has been set going.
func clausesOf(g board.Task, result *verify.RunEnded) []Clause {
	if result == nil || g.Stop == nil && g.Proof == nil {
		result = &verify.RunEnded{}
	}
	status := map[bool]string{true: "holds", false: "fails"}
	terms := []Clause{}
	for _, command := range g.Verify {
		term := Clause{Text: command, By: "command", Status: "unchecked"}
		if i := slices.IndexFunc(result.Checks, func(c verify.Result) bool { return c.Command == command && !c.Stale }); i >= 0 {
			term.Status, term.Detail = status[result.Checks[i].Passed], result.Checks[i].Status()
		}
		terms = append(terms, term)
	}
	for _, criterion := range g.Criteria {
		term := Clause{Text: criterion, By: "model", Status: "unchecked"}
		if i := slices.IndexFunc(result.Judgements, func(j verify.Judgement) bool { return j.Criterion == criterion && !j.Stale }); i >= 0 {
			j := result.Judgements[i]
			if term.Detail = fmt.Sprintf("%s: %s", j.Telling().Model, j.Telling().Reason); j.Passed || !j.Telling().Void && !j.Telling().Accepted {
				term.Status = status[j.Passed]
			}
		}
		terms = append(terms, term)
	}
	return terms
}

// GoalsInput picks a page of goals.
type GoalsInput struct {
	Workspace string `json:"workspace,omitempty" value:"ID" doc:"only this workspace's"`
	Paging
}

// ListGoals lists the goals on the board.
func ListGoals() Op[GoalsInput, Page[Goal]] {
	list := func(n *Node, ctx context.Context, in GoalsInput) (Page[Goal], error) {
		fetch := func(after store.Place, limit int) ([]Goal, error) {
			found, err := board.Goals(n.Store.Read(ctx), in.Workspace, after.Rank, limit)
			goals := make([]Goal, len(found))
			for i := 0; i < len(found) && err == nil; i++ {
				goals[i], _, err = n.describeGoal(ctx, found[i])
			}
			return goals, err
		}
		return page(in.Paging, fetch, func(g Goal) store.Place { return store.Place{Rank: board.Number(g.ID)} })
	}
	return define(list, Spec{Name: "goal list", Summary: "List the goals", Route: "GET /v1/goals", Scope: access.Read})
}
