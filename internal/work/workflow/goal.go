package workflow

import (
	"errors"
	"fmt"
	"slices"

	"reeve/internal/platform/hint"
	"reeve/internal/work/goal"
)

// ForGoals names the workflow of a goal that names none.
const ForGoals = "goal"

// Planning returns the step in which a goal is planned, if the workflow is for goals.
func (w Workflow) Planning() (Step, bool) {
	return w.find(func(s Step) bool { return s.Does(TakePlan) })
}

// Taking returns the step that a goal goes to by its intake: for a plan the first that runs
// one, and else the first whose agent only reads, or the first whose agent may write.
func (w Workflow) Taking(intake goal.Intake) (Step, bool) {
	return w.find(func(s Step) bool {
		if intake == goal.AsPlan {
			return s.Does(RunPlan)
		}
		return s.Does(StartAgent) && !s.Does(TakePlan) && s.Mode == "plan" == (intake == goal.AsTurn)
	})
}

func (w Workflow) find(wanted func(Step) bool) (Step, bool) {
	if i := slices.IndexFunc(w.Steps, wanted); i >= 0 {
		return w.Steps[i], true
	}
	return Step{}, false
}

// intakes returns the steps that take_plan leads to.
func (w Workflow) intakes() (names []string) {
	for _, intake := range []goal.Intake{goal.AsTurn, goal.AsTask, goal.AsPlan} {
		if s, ok := w.Taking(intake); ok {
			names = append(names, s.Name)
		}
	}
	return names
}

func (c *checker) checkGoal() {
	const advice = "Start from the built-in one: reeve workflow export goal"
	planning, plans := c.Planning()
	switch line := c.line(max(c.index(planning.Name), 0)); {
	case !plans && (c.Does(RunPlan) || c.Plan != nil):
		c.mistakes.At(line, hint.With(errors.New("run_plan and a plan need a step with take_plan"), advice))
	case plans && len(c.intakes()) < 3:
		c.mistakes.At(line, hint.With(errors.New("take_plan needs a step with run_plan, one with start_agent in plan mode, and one with start_agent that may write"), advice))
	}
	if err := c.Params.Check(); err != nil {
		c.mistakes.At(max(c.lineOf("params"), 1), err)
	}
	if c.Plan != nil {
		if _, err := c.Plan.Check(goal.Bounds{}); err != nil {
			c.mistakes.At(max(c.lineOf("plan"), 1), err)
		}
	}
}

// checkGoalAction keeps a goal's own files as they are while it is planned, and while its tasks run.
func checkGoalAction(s Step, t Trigger, j int) error {
	switch a := t.Actions[j]; {
	case a.Arg != "":
		return fmt.Errorf("%s takes no argument", a.Kind)
	case s.Mode != "plan":
		return fmt.Errorf("a step with %s needs the mode plan", a.Kind)
	case a.Kind == TakePlan && (t.Name != "on_turn_complete" || j < len(t.Actions)-1):
		return errors.New("take_plan is the last action of on_turn_complete")
	case a.Kind == RunPlan && t.Name != "on_enter":
		return errors.New("run_plan is an action of on_enter")
	}
	return nil
}
