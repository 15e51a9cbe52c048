package op

import (
	"cmp"
	"context"
	"errors"
	"net/http"

	"reeve/internal/agent/ask"
	"reeve/internal/agent/session"
	"reeve/internal/guard/access"
	"reeve/internal/platform/fspath"
	"reeve/internal/platform/store"
	"reeve/internal/work/audit"
	"reeve/internal/work/board"
	"reeve/internal/work/checkout"
	"reeve/internal/work/dispatch"
	"reeve/internal/work/glance"
	"reeve/internal/work/service"
	"reeve/internal/work/tie"
	"reeve/internal/work/verify"
	"reeve/internal/work/worker"
)

func taskOps() []Operation {
	return []Operation{AddTask(), ListTasks(), CountTasks(), ShowTask(), ListTaskEvents(), TaskProof(), WorkBoard()}
}

// A Task is a task as people and programs see it.
type Task struct {
	board.Card
	// Usage is that of all its sessions.
	Usage session.Usage `json:"usage"`
	// Outcome is that of what stopped it, if anything has.
	Outcome session.Outcome `json:"outcome,omitempty"`
	// Unpushed is set if it has landed, but the push that was asked for failed.
	Unpushed bool `json:"unpushed,omitempty"`
	// Tree is that of its proved work, for binding an approval or a landing to it.
	Tree string `json:"tree,omitempty"`
	// Commit is what its target moved to, once it has landed.
	Commit string        `json:"commit,omitempty"`
	Glance glance.Glance `json:"glance"`
}

// A TaskDetail is a Task with its evidence, and all that belongs to it. Its usage includes
// that of its ways, or of a goal's tasks.
type TaskDetail struct {
	Task
	Options Options `json:"options"`
	// Steps are those of its workflow.
	Steps []string `json:"steps"`
	// WorkDir is where its agent works, and Port the first of its ten ports.
	WorkDir string `json:"work_dir,omitempty"`
	Port    int    `json:"port"`
	// Result is that of the run that proved it, or else of its latest.
	Result *verify.RunEnded `json:"result,omitempty"`
	// Flags are those of the audit that no person has let pass.
	Flags      []audit.Flag   `json:"flags"`
	Landing    *board.Landing `json:"landing,omitempty"`
	Reverted   *board.Landing `json:"reverted,omitempty"`
	Asks       []ask.Ask      `json:"asks"`
	Sessions   []string       `json:"sessions"`
	Subtasks   []string       `json:"subtasks"`
	Dependents []string       `json:"dependents"`
	// Ways counts those in which it is tried, if that is more than one.
	Ways     int             `json:"ways,omitempty"`
	Comments []board.Comment `json:"comments"`
	Review   TaskReview      `json:"review"`
	// Source is the issue or pull request that it came from, and Trouble says why that service can't be read.
	Source      *service.Link `json:"source,omitempty"`
	PullRequest *tie.Pull     `json:"pull_request,omitempty"`
	Trouble     string        `json:"trouble,omitempty"`
	// AwaitsSignal is set if only `task finish` has yet to complete its step.
	AwaitsSignal bool `json:"awaits_signal,omitempty"`
	// Due is set if it waits for a worker.
	Due bool `json:"due,omitempty"`
	// Rechecking is set if that is to run its checks, with no agent.
	Rechecking bool `json:"rechecking,omitempty"`
	// Saved has what its checkout held beside the work, when that was deleted.
	Saved checkout.Saved `json:"saved,omitzero"`
	Attended
}

// TaskID names one task.
type TaskID struct {
	ID string `json:"id" arg:"ID" doc:"the task's id, such as t12"`
}

// AddTaskInput is a new task.
type AddTaskInput struct {
	TaskDraft
	Ways
	PullOptions
	Once
}

// AddTask puts a task on the board.
func AddTask() Op[AddTaskInput, TaskDetail] {
	return define((*Node).addTask, Spec{
		Name: "task add", Summary: "Put a piece of work on the board", Route: "POST /v1/tasks", Scope: access.Run, Status: http.StatusCreated,
	})
}

func (n *Node) addTask(ctx context.Context, in AddTaskInput) (d TaskDetail, err error) {
	if a := agentOf(ctx); a != nil {
		return n.delegate(ctx, *a, in)
	}
	if in.Role != "" {
		return d, errNoRole()
	}
	var parent board.Task
	if in.Parent != "" {
		if parent, err = board.Find(n.Store.Read(ctx), in.Parent); err != nil || parent.Study != "" {
			return d, cmp.Or(err, parent.RefuseRehearsal())
		}
	}
	var t board.Task
	y, unfit := n.tieDraft(ctx, &in.TaskDraft, in.PullOptions, nil)
	if unfit == nil {
		t, unfit = (&drafter{Node: n}).draftAsked(ctx, in, parent)
	}
	id, err := n.create(ctx, in.Once, "", func(tx *store.Tx) (string, error) {
		// A repeat gets its answer even if the request would no longer do.
		if unfit != nil {
			return "", unfit
		}
		t, _, err := y.bind(tx, t)
		return t.ID, cmp.Or(err, worker.Stir(tx))
	})
	if err != nil {
		return d, err
	}
	return n.showTask(ctx, TaskID{id})
}

func (n *Node) describeTask(ctx context.Context, t board.Task) (d Task, sessions []session.Session, err error) {
	d = Task{Card: t.Card, Usage: session.NoUsage()}
	if t.Stop != nil {
		d.Outcome = t.Stop.Outcome
	} else if t.Proof != nil && t.State != board.Running {
		d.Tree = t.Proof.Tree
	}
	if t.Landing != nil && len(t.Landing.Moves) > 0 {
		d.Commit, d.Unpushed = t.Landing.Moves[0].To, t.Landing.Unpushed
	}
	if t.State == board.Running {
		held, err := n.Store.Held(ctx, dispatch.Lease(t.Card))
		if err != nil {
			return d, nil, err
		}
		// It may have ended since it was read.
		if now, err := board.Find(n.Store.Read(ctx), t.ID); !held && err == nil && now.Updated.Equal(t.Updated) {
			d.State, d.Reason, d.Hint = board.Open, "interrupted", "Go on with: reeve work"
		}
	}
	if t.State == board.Open && !t.Due.IsZero() {
		if reason, advice := n.unstaffed(ctx, t); reason != "" {
			d.Reason, d.Hint = reason, advice
		}
		if paused, _ := n.Store.Held(ctx, pausedLease); paused {
			d.Reason, d.Hint = "the server has paused, after three like failures", "Mend their cause. Then retry, cancel or archive one of those tasks."
		}
	}
	if t.Study != "" {
		d.Hint = "It is a rehearsal of a workflow. See: reeve optimize show " + t.Study
	}
	t.State = d.State
	if d.Glance, err = glance.Of(n.Store.Read(ctx), t); err == nil && t.Started {
		sessions, err = session.OfTask(n.Store.Read(ctx), t.ID)
	}
	for _, s := range sessions {
		d.Usage = d.Usage.And(s.Usage)
	}
	return d, sessions, err
}

// describeWhole is describeTask, with the usage of a goal's tasks or of a task's ways added, as their one budget counts it.
func (n *Node) describeWhole(ctx context.Context, t board.Task) (Task, []session.Session, error) {
	d, sessions, err := n.describeTask(ctx, t)
	if err != nil || t.Pursuit == nil && t.Contest == nil {
		return d, sessions, err
	}
	tab, err := t.Tab(n.Store.Read(ctx))
	d.Usage = tab.Usage
	return d, sessions, err
}

// ShowTask describes a task.
func ShowTask() Op[TaskID, TaskDetail] {
	return define((*Node).showTask, Spec{Name: "task show", Summary: "Show a task's state, cost and evidence", Route: "GET /v1/tasks/{id}", Scope: access.Read})
}

func (n *Node) showTask(ctx context.Context, in TaskID) (d TaskDetail, err error) {
	r := n.Store.Read(ctx)
	t, err := board.Find(r, in.ID)
	if err != nil {
		return d, err
	}
	d = TaskDetail{Steps: t.Flow.Names(), Port: t.Port(), Flags: t.Flags(), Landing: t.Landing, Reverted: t.Reverted, Due: !t.Due.IsZero() && t.Study == ""}
	if d.Rechecking, d.Saved = t.Head().Alone, t.Saved; t.Contest != nil {
		d.Ways = len(t.Contest.Ways)
	}
	d.AwaitsSignal = t.State == board.Waiting && len(t.Agenda) == 0 && t.Proof != nil && t.CurrentStep().Signal && t.Signal == nil
	var errs [8]error
	var y tie.Tie
	y, errs[7] = tie.Of(r, t.ID)
	d.Source, d.PullRequest, d.Trouble = y.Source, y.Pull, y.Trouble
	var sessions []session.Session
	d.Task, sessions, errs[0] = n.describeWhole(ctx, t)
	d.Options, errs[1] = optionsOf(t)
	d.Result, errs[2] = t.Evidence().Read(r)
	d.Dependents, errs[3] = board.Dependents(r, t.ID)
	d.Comments, errs[4] = board.Comments(r, t.ID)
	d.Attended, errs[5] = n.attended(ctx)
	d.Review, errs[6] = reviewOf(r, t)
	plan, errPlan := t.Plan(r)
	subtasks, err := board.Subtasks(r, t.ID)
	if fspath.IsDir(plan.Dir) {
		d.WorkDir = plan.Dir
	}
	for _, s := range subtasks {
		d.Subtasks = append(d.Subtasks, s.ID)
	}
	for _, s := range sessions {
		asks, errAsks := ask.ListOpen(r, s.ID, store.Place{}, MaxPage)
		d.Sessions, d.Asks, err = append(d.Sessions, s.ID), append(d.Asks, asks...), cmp.Or(err, errAsks)
	}
	return d, errors.Join(err, errPlan, errors.Join(errs[:]...))
}

// TaskEventsInput picks a page of a task's own events.
type TaskEventsInput struct {
	TaskID
	EventFilter
	Paging
}

// ListTaskEvents lists a task's timeline.
func ListTaskEvents() Op[TaskEventsInput, Page[store.Event]] {
	list := func(n *Node, ctx context.Context, in TaskEventsInput) (Page[store.Event], error) {
		r := n.Store.Read(ctx)
		t, err := board.Find(r, in.ID)
		if err != nil {
			return Page[store.Event]{}, err
		}
		src, err := ofStream(r, t.ID, in.EventFilter)
		if err != nil {
			return Page[store.Event]{}, err
		}
		return src.page(r, in.Paging)
	}
	return define(list, Spec{Name: "task events", Summary: "List what has happened to a task, in order", Route: "GET /v1/tasks/{id}/events", Scope: access.Read})
}
