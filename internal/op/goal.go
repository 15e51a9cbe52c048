package op

import (
	"cmp"
	"context"
	"encoding/json"
	"net/http"

	"reeve/internal/guard/access"
	"reeve/internal/platform/config"
	"reeve/internal/platform/hint"
	"reeve/internal/platform/store"
	"reeve/internal/work/board"
	"reeve/internal/work/goal"
	"reeve/internal/work/worker"
	"reeve/internal/work/workflow"
)

func goalOps() []Operation {
	return []Operation{
		AddGoal(), ListGoals(), ShowGoal(), ApproveGoal(), RejectGoal(), EditGoal(), AmendGoal(), PauseGoal(), ResumeGoal(), CancelGoal(), SaveGoal(),
	}
}

// GoalInput is a new goal. Its caps are for all of its work together.
type GoalInput struct {
	Text   string   `json:"text" arg:"TEXT" audit:"-" doc:"what is to be reached, or the URL of an issue"`
	Intake string   `json:"intake,omitempty" value:"WORD" doc:"auto (the default), or else turn for an answer, task for one agent's change, or plan"`
	Yes    bool     `json:"yes,omitempty" doc:"go ahead with the plan unseen, unless it asks for more than its agents have"`
	Roles  []string `json:"roles,omitempty" flag:"role" value:"ROLE=AGENT" doc:"the agent of the planner, worker, reviewer or tester; repeatable"`
	Plan   string   `json:"plan,omitempty" audit:"-" cli:"or-file" value:"FILE" doc:"start from this plan, and not the planner's: YAML or JSON, or on the command line its file"`
	Params []string `json:"params,omitempty" flag:"param" value:"NAME=VALUE" doc:"a parameter of the plan that --workflow has; repeatable"`
	After  []string `json:"after,omitempty" value:"ID" doc:"a task that must be proved first; repeatable"`
	// Attachments go to its planner.
	Attachments []Attachment `json:"attachments,omitempty" cli:"-" doc:"files that go with it"`
	TaskTerms
	PullOptions
	Once
	// description follows a Text that is only a title.
	description string
}

// AddGoal puts a goal on the board.
func AddGoal() Op[GoalInput, GoalDetail] {
	return define((*Node).addGoal, Spec{
		Name: "goal", Summary: "Take a goal from one sentence to a planned, parallel and judged result", Route: "POST /v1/goals", Scope: access.Run, Status: http.StatusCreated,
	})
}

func (n *Node) addGoal(ctx context.Context, in GoalInput) (GoalDetail, error) {
	var t board.Task
	in.Workflow = cmp.Or(in.Workflow, workflow.ForGoals)
	draft := TaskDraft{Title: in.Text, TaskTerms: in.TaskTerms}
	y, unfit := n.tieDraft(ctx, &draft, in.PullOptions, nil)
	if in.Text, in.description, in.TaskTerms = draft.Title, draft.Description, draft.TaskTerms; unfit == nil {
		t, unfit = n.draftGoal(ctx, in)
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
		return GoalDetail{}, err
	}
	return n.showGoal(ctx, TaskID{id})
}

func (n *Node) draftGoal(ctx context.Context, in GoalInput) (t board.Task, err error) {
	p := &board.Pursuit{Yes: in.Yes, Firm: len(in.Verify)+len(in.Criteria) > 0, MayChange: in.MayChange}
	if p.Chosen, err = goal.ParseIntake(in.Intake); err != nil {
		return t, err
	}
	if in.Yes {
		if err := access.From(ctx).Need(access.Approve); err != nil {
			return t, err
		}
	}
	d := &drafter{Node: n, forGoal: true}
	in.Workflow, in.Strict, in.Persist, in.MayChange = cmp.Or(in.Workflow, workflow.ForGoals), true, true, nil
	if err := (&ProofOptions{MayChange: p.MayChange}).check(); err != nil {
		return t, err
	}
	if t, err = d.draft(ctx, TaskDraft{Title: in.Text, Description: in.description, After: in.After, Attachments: in.Attachments, TaskTerms: in.TaskTerms}, board.Task{}); err != nil {
		return t, err
	}
	l, err := d.lookAt(ctx, t.Dir)
	if err != nil {
		return t, err
	}
	if t.Pursuit, p.MayStart = p, l.ws.settings.Goal.MayStart; len(t.Verify) == 0 && p.Chosen != goal.AsTurn {
		if t.Verify, err = t.AtRoot(l.ws.settings.Verify), l.ws.trustedChecks(); err != nil {
			return t, err
		}
	}
	if p.TaskFlow, err = d.flow(ctx, l.ws, workflow.Default); err != nil {
		return t, err
	}
	if err := n.muster(ctx, &t, in.Roles, l.ws.settings.Goal.Roles); err != nil {
		return t, err
	}
	switch {
	case p.Chosen == goal.AsPlan && t.Repositories[0].Base == "":
		return t, hint.With(hint.Invalidf("%s is no git repository, so a plan's tasks have no branch to land on", t.Dir), "Use --intake task, or: git init")
	case p.Chosen == goal.AsTurn && p.Firm:
		return t, hint.Invalidf("--intake turn changes nothing, so it takes no --verify or --criterion")
	}
	preset, err := presetOf(t, in)
	if err != nil {
		return t, err
	}
	t.Preset(preset)
	return t, n.checkCrew(ctx, &t)
}

// changeGoal is changeTask for a goal.
func (n *Node) changeGoal(ctx context.Context, id string, change func(*store.Tx, *board.Task) error) (GoalDetail, error) {
	t, err := board.FindGoal(n.Store.Read(ctx), id)
	if err == nil {
		err = n.notFromWithinTask(ctx, t)
	}
	if err == nil {
		_, err = n.changeTask(ctx, t.ID, change)
	}
	if err != nil {
		return GoalDetail{}, err
	}
	return n.showGoal(ctx, TaskID{t.ID})
}

// steeringGoal defines an operation that takes a goal's id and no more.
func steeringGoal(verb, summary string, change func(*board.Task, *store.Tx, string) error) Op[TaskID, GoalDetail] {
	do := func(n *Node, ctx context.Context, in TaskID) (GoalDetail, error) {
		return n.changeGoal(ctx, in.ID, func(tx *store.Tx, t *board.Task) error { return change(t, tx, access.From(ctx).Name) })
	}
	return define(do, Spec{Name: "goal " + verb, Summary: summary, Route: "POST /v1/goals/{id}/" + verb, Scope: access.Run})
}

// PauseGoal stops a goal and its tasks for now.
func PauseGoal() Op[TaskID, GoalDetail] {
	return steeringGoal("pause", "Stop a goal and its tasks for now", (*board.Task).Pause)
}

// CancelGoal stops a goal and its tasks, and keeps their work.
func CancelGoal() Op[TaskID, GoalDetail] {
	return steeringGoal("cancel", "Stop a goal and its tasks, and keep their work", (*board.Task).Cancel)
}

// ResumeGoal has a goal go on, however it stopped.
func ResumeGoal() Op[TaskID, GoalDetail] {
	return steeringGoal("resume", "Go on with a goal that was paused, killed, capped or stuck", func(t *board.Task, tx *store.Tx, _ string) error {
		return t.Resume(tx)
	})
}

// SeenPlan names a goal, and the plan of it that a person has looked at.
type SeenPlan struct {
	TaskID
	Revision int `json:"revision,omitempty" value:"N" doc:"the revision of the plan that you read; this is refused if there is another by now"`
}

// ApproveGoal says yes to a goal's contract and plan.
func ApproveGoal() Op[SeenPlan, GoalDetail] {
	approve := func(n *Node, ctx context.Context, in SeenPlan) (GoalDetail, error) {
		return n.changeGoal(ctx, in.ID, func(tx *store.Tx, t *board.Task) error {
			if err := t.CheckProposal(in.Revision); err != nil {
				return err
			}
			if t.Stop != nil && t.Stop.Paused {
				return hint.With(hint.Conflict.Refusef("%s is paused", t.ID), "First: reeve goal resume %s", t.ID)
			}
			return t.Approve(tx, access.From(ctx).Name)
		})
	}
	return define(approve, Spec{Name: "goal approve", Summary: "Go ahead with a goal's contract and plan", Route: "POST /v1/goals/{id}/approve", Scope: access.Approve})
}

// RejectGoal asks a goal's planner for changes. With no words it turns the plan down.
func RejectGoal() Op[TaskText, GoalDetail] {
	reject := func(n *Node, ctx context.Context, in TaskText) (GoalDetail, error) {
		return n.changeGoal(ctx, in.ID, func(tx *store.Tx, t *board.Task) error {
			if err := cmp.Or(in.check(MaxAnswerText), t.CheckProposal(0)); err != nil {
				return err
			}
			return t.Reject(tx, in.Text, access.From(ctx).Name)
		})
	}
	return define(reject, Spec{Name: "goal reject", Summary: "Ask for changes to a goal's plan in words, or turn it down", Route: "POST /v1/goals/{id}/reject", Scope: access.Approve})
}

// EditGoalInput is a person's own plan.
type EditGoalInput struct {
	SeenPlan
	Plan string `json:"plan" audit:"-" cli:"or-file" value:"FILE" doc:"the whole plan, in YAML or JSON: its text, or on the command line its file"`
}

// EditGoal puts a person's plan in the place of the one that waits for approval.
func EditGoal() Op[EditGoalInput, GoalDetail] {
	edit := func(n *Node, ctx context.Context, in EditGoalInput) (GoalDetail, error) {
		plan, err := goal.ReadFile("the plan", in.Plan)
		if err != nil {
			return GoalDetail{}, err
		}
		return n.changeGoal(ctx, in.ID, func(tx *store.Tx, t *board.Task) error {
			return t.EditPlan(tx, plan, in.Revision, access.From(ctx).Name)
		})
	}
	return define(edit, Spec{Name: "goal edit", Summary: "Edit the contract and plan that wait for approval", Route: "PUT /v1/goals/{id}/plan", Scope: access.Approve})
}

// AmendInput is a change to a goal. Checks, criteria and paths take the place of those that it has.
type AmendInput struct {
	TaskText
	Intake string   `json:"intake,omitempty" value:"WORD" doc:"start over as a turn, a task or a plan"`
	Roles  []string `json:"roles,omitempty" flag:"role" value:"ROLE=AGENT" doc:"another agent for a role's tasks to come; repeatable"`
	Options
}

// AmendGoal changes a goal's words, contract, intake, agents or caps. Only a person can.
func AmendGoal() Op[AmendInput, GoalDetail] {
	return define((*Node).amendGoal, Spec{
		Name: "goal amend", Summary: "Change a goal's words, contract, intake, agents or caps", Route: "PATCH /v1/goals/{id}", Scope: access.Approve,
	})
}

func (n *Node) amendGoal(ctx context.Context, in AmendInput) (d GoalDetail, err error) {
	read, errGoal := board.FindGoal(n.Store.Read(ctx), in.ID)
	intake, err := goal.ParseIntake(in.Intake)
	if err = cmp.Or(errGoal, err, in.TaskText.check(MaxAnswerText), in.Options.check()); err != nil {
		return d, err
	}
	given := goal.Contract{Checks: in.Verify, Criteria: in.Criteria, MayChange: in.MayChange}
	in.Verify, in.Criteria, in.MayChange = nil, nil, nil
	kept := config.Team[string]{}
	for _, role := range config.Roles() {
		if agent := read.Pursuit.Crew.Of(role).Agent; agent != read.Agent && (in.Agent == "" || role != config.Worker) {
			*kept.Of(role) = agent
		}
	}
	wanted := read
	if err := n.chooseFor(ctx, &wanted, in.Options); err != nil {
		return d, err
	}
	if err := n.muster(ctx, &wanted, in.Roles, kept); err != nil {
		return d, err
	}
	return n.changeGoal(ctx, read.ID, func(tx *store.Tx, t *board.Task) error {
		if err := store.CheckRevision("goal "+t.ID, read.Revision, t.Revision); err != nil {
			return err
		}
		t.Revision++
		t.Agent, t.Options, t.Pursuit.Crew = wanted.Agent, wanted.Options, wanted.Pursuit.Crew
		if err := t.ChangeOwn(tx, func(own *board.Task) error {
			return amendTask(own, in.Options, read.Agent == t.Agent && own.Agent == t.Agent)
		}); err != nil {
			return err
		}
		had := t.Contract()
		contract := goal.Contract{Checks: orElse(given.Checks, had.Checks), Criteria: orElse(given.Criteria, had.Criteria), MayChange: orElse(given.MayChange, had.MayChange)}
		return t.Amend(tx, board.Amended{Text: in.Text, Intake: intake, Contract: contract, By: access.From(ctx).Name})
	})
}

// amendTask lays a goal's new options over those of one of its tasks, whoever added that. The task
// keeps its agent, and so takes a model only if that is the goal's agent too.
func amendTask(t *board.Task, given Options, sameAgent bool) error {
	if given.Agent, given.OutputSchema, given.AllowEmpty = "", "", false; !sameAgent {
		given.Model, given.BaseURL, given.AgentMode, given.Fallbacks = "", "", "", nil
	}
	given.anchor(t.Dir)
	had, errHad := optionsOf(board.Task{Options: t.Options})
	o, err := given.over(had)
	if err = cmp.Or(errHad, err); err == nil {
		t.Options, err = json.Marshal(o)
	}
	return err
}

// pauseGoals pauses those that a dead process left under way, if the settings say so.
func (n *Node) pauseGoals(ctx context.Context) error {
	if n.usableSettings().Goal.OnRestart != "pause" {
		return nil
	}
	for after := int64(0); ; {
		goals, err := board.Goals(n.Store.Read(ctx), "", after, MaxPage)
		for i := 0; i < len(goals) && err == nil; i++ {
			after, err = board.Number(goals[i].ID), n.pauseOrphan(ctx, goals[i])
		}
		if err != nil || len(goals) < MaxPage {
			return err
		}
	}
}

func (n *Node) pauseOrphan(ctx context.Context, g board.Task) error {
	if !g.Started || g.Stop != nil || g.State.Ended() {
		return nil
	}
	due, held, err := n.activity(ctx, g)
	if err != nil || !due || held {
		return err
	}
	return n.Store.Write(ctx, func(tx *store.Tx) error {
		return alter(tx, g.ID, func(t *board.Task) error { return t.Pause(tx, "a restart (goal.on_restart)") })
	})
}
