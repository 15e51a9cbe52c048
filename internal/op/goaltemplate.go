package op

import (
	"bytes"
	"cmp"
	"context"

	"reeve/internal/guard/access"
	"reeve/internal/platform/hint"
	"reeve/internal/work/board"
	"reeve/internal/work/goal"
)

// SaveGoalInput says how a goal's plan becomes a template.
type SaveGoalInput struct {
	TaskID
	WorkflowName
	Params  []string `json:"params,omitempty" flag:"param" value:"NAME=VALUE" doc:"make this text of the plan a parameter; repeatable"`
	Replace bool     `json:"replace,omitempty" doc:"take the name even if a workflow has it"`
}

// SaveGoal saves a goal's workflow with its plan, so that other goals can skip the planner.
func SaveGoal() Op[SaveGoalInput, SavedWorkflows] {
	return define((*Node).saveGoal, Spec{Name: "goal save", Summary: "Save a goal's plan as a workflow, with parameters", Route: "POST /v1/goals/{id}/save", Scope: access.Admin})
}

func (n *Node) saveGoal(ctx context.Context, in SaveGoalInput) (out SavedWorkflows, err error) {
	r := n.Store.Read(ctx)
	g, errGoal := board.FindGoal(r, in.ID)
	values, err := goal.ParseParams(in.Params)
	if err = cmp.Or(errGoal, err); err != nil {
		return out, err
	}
	plan, err := g.WholePlan(r)
	if err != nil {
		return out, err
	}
	if plan, err = plan.Abstract(values); err != nil {
		return out, err
	}
	w := g.Flow
	w.Name, w.Description, w.Plan, w.Params = in.Name, "A saved plan, first made for: "+g.Title, &plan, goal.Params{}
	for name := range values {
		w.Params[name] = ""
	}
	data, err := w.YAML()
	if err != nil {
		return out, err
	}
	return n.importWorkflows(ctx, ImportWorkflowInput{WorkflowFileInput: WorkflowFileInput{Content: bytes.NewReader(data), File: "the plan of " + g.ID}, New: !in.Replace})
}

// presetOf returns the plan that a new goal starts from: the person's own, or its workflow's.
func presetOf(t board.Task, in GoalInput) (*goal.Plan, error) {
	given, err := goal.ParseParams(in.Params)
	plan := t.Flow.Plan
	switch {
	case err != nil:
		return nil, err
	case in.Plan != "":
		plan = new(goal.Plan)
		if *plan, err = goal.ReadFile("the plan", in.Plan); err != nil {
			return nil, err
		}
	case plan == nil && len(given) > 0:
		return nil, hint.With(hint.Invalidf("--param is for a workflow with a plan, and %s has none", t.Flow.Name), "Make one with: reeve goal save ID NAME --param NAME=VALUE")
	case plan == nil:
		return nil, nil
	}
	filled, err := plan.Fill(t.Flow.Params, given)
	if err != nil {
		return nil, err
	}
	_, err = filled.Check(goal.Bounds{Intake: t.Pursuit.Chosen, Contract: t.Contract(), Firm: t.Pursuit.Firm, Unbranched: t.Repositories[0].Base == ""})
	return &filled, hint.Invalid(err)
}
