package board

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"reeve/internal/agent/session"
	"reeve/internal/platform/config"
	"reeve/internal/platform/hint"
	"reeve/internal/platform/store"
	"reeve/internal/work/checkout"
	"reeve/internal/work/goal"
	"reeve/internal/work/workflow"
)

// A Pursuit is what makes a task a goal. The task's own checks and criteria are its contract.
type Pursuit struct {
	// Chosen is the person's intake, and Firm is set if they gave criteria.
	Chosen goal.Intake `json:"chosen,omitempty"`
	Firm   bool        `json:"firm,omitempty"`
	// Yes is set if they approved the plan unseen.
	Yes       bool     `json:"yes,omitempty"`
	MayChange []string `json:"may_change,omitempty"`
	// Crew does the work, and MayStart is how many tasks each role may start unasked.
	Crew     config.Team[Hand]             `json:"crew"`
	MayStart config.Team[config.Team[int]] `json:"may_start"`
	// TaskFlow is the workflow of its tasks.
	TaskFlow workflow.Workflow `json:"task_flow"`

	// Disputed is set from when they ask for changes until they have agreed to what comes of it.
	Disputed bool `json:"disputed,omitempty"`
	// Preset is a plan that is proposed in place of the planner's first.
	Preset *goal.Plan `json:"preset,omitempty"`
	// Proposal waits for a yes, and Proposals counts all that there have been.
	Proposal  *Proposed `json:"proposal,omitempty"`
	Proposals int       `json:"proposals,omitempty"`
	// Plan is the latest that was agreed, and Pending is set until its tasks are made.
	Plan    *goal.Plan `json:"plan,omitempty"`
	Pending bool       `json:"pending,omitempty"`
	// Branches are where its tasks land.
	Branches []checkout.Origin `json:"branches,omitempty"`
	Members  []Member          `json:"members,omitempty"`
	// Replans counts those since a person last had it go on, and Setbacks says why there were any.
	Replans  int      `json:"replans,omitempty"`
	Setbacks []string `json:"setbacks,omitempty"`
	// Grounds is what the next planner is told of the latest.
	Grounds string `json:"grounds,omitempty"`
	// Amended is set from a person's new words until a planner has them.
	Amended bool `json:"amended,omitempty"`
	// Attended is when it started or a person last acted on it, from which its time cap counts.
	Attended time.Time `json:"attended,omitzero"`
}

// A Hand is the agent of a role, with the options of its runs.
type Hand struct {
	Agent   string          `json:"agent,omitempty"`
	Options json.RawMessage `json:"options,omitempty"`
}

// A Member is a task that a plan has made.
type Member struct {
	Task string `json:"task"`
	Key  string `json:"key"`
	// Round counts the plans that made tasks, from 1.
	Round  int      `json:"round"`
	Covers []string `json:"covers,omitempty"`
	// Dropped is set once a new plan has taken its place.
	Dropped bool `json:"dropped,omitempty"`
}

// A Part is what a task knows of its place in a goal.
type Part struct {
	// Starter is the role that started it.
	Starter string `json:"starter"`
	// OnBranch is set if it lands on the goal's own branch.
	OnBranch bool `json:"on_branch,omitempty"`
	// Output is the JSON Schema of its answer.
	Output string `json:"output,omitempty"`
	// Dropped is set once a new plan has taken its place, after which it does no more.
	Dropped bool `json:"dropped,omitempty"`
}

// Planning reports whether the task is a goal in the step where it is planned.
func (t *Task) Planning() bool { return t.Pursuit != nil && t.CurrentStep().Does(workflow.TakePlan) }

// Intake returns the way that a goal was taken, or none until that is agreed.
func (t *Task) Intake() goal.Intake {
	if t.Pursuit == nil || t.Pursuit.Plan == nil {
		return ""
	}
	return t.Pursuit.Plan.Intake
}

// Contract returns what a goal is held to.
func (t *Task) Contract() goal.Contract {
	return goal.Contract{Checks: t.Verify, Criteria: t.Criteria, MayChange: t.Pursuit.MayChange}
}

// FindGoal is Find for a task that must be a goal.
func FindGoal(r store.Reader, typed string) (Task, error) {
	t, err := Find(r, typed)
	if err == nil && t.Pursuit == nil {
		err = hint.With(hint.NotFound.Refusef("%s is no goal", t.ID), "List them with: reeve goal list")
	}
	return t, err
}

// Goals returns those that come after a number, in order. Archived ones are left out.
func Goals(r store.Reader, workspace string, after int64, limit int) ([]Task, error) {
	return store.All(r, scan, selectTasks+`AND goal <> '' AND goal = id AND NOT archived AND $2 IN ('', workspace) AND number > $3 ORDER BY number LIMIT $4 + 0`,
		workspace, after, limit)
}

// OfGoal returns, in order, the tasks that work for a goal, or the ways of a task.
func OfGoal(r store.Reader, id string) ([]Task, error) {
	return store.All(r, scan, selectTasks+`AND goal <> '' AND goal = $2 AND id <> $2 ORDER BY number`, id)
}

// Member returns what a goal's plans say of a task. It is zero for one that an agent has added.
func (p *Pursuit) Member(id string) Member {
	if i := slices.IndexFunc(p.Members, func(m Member) bool { return m.Task == id }); i >= 0 {
		return p.Members[i]
	}
	return Member{}
}

// Bounds returns what a goal's next plan must keep to.
func (t *Task) Bounds(r store.Reader) (goal.Bounds, error) {
	p := t.Pursuit
	b := goal.Bounds{Intake: cmp.Or(t.Intake(), p.Chosen), Contract: t.Contract(), Agreed: p.Plan != nil, Firm: p.Firm, Unbranched: t.Repositories[0].Base == ""}
	tasks, err := OfGoal(r, t.ID)
	for _, own := range tasks {
		if m := p.Member(own.ID); m.Key != "" && own.hasDelivered() {
			b.Finished = append(b.Finished, goal.Piece{Key: m.Key, Covers: m.Covers, Checks: own.Verify, Criteria: own.Criteria})
		}
	}
	return b, err
}

// WholePlan returns a plan that would reach the goal from its start: the tasks that have
// delivered under earlier plans, and then those of the latest.
func (t *Task) WholePlan(r store.Reader) (goal.Plan, error) {
	p := t.Pursuit
	latest := p.Plan
	if p.Proposal != nil {
		latest = &p.Proposal.Plan
	}
	if latest == nil || latest.Intake == goal.AsTurn {
		return goal.Plan{}, hint.Conflict.Refusef("%s has no plan or contract to save", t.ID)
	}
	plan := *latest
	tasks, err := OfGoal(r, t.ID)
	var earlier []goal.Piece
	for _, own := range tasks {
		m := p.Member(own.ID)
		if m.Key == "" || !own.hasDelivered() || slices.ContainsFunc(plan.Tasks, func(piece goal.Piece) bool { return piece.Key == m.Key }) {
			continue
		}
		piece := goal.Piece{Key: m.Key, Title: own.Title, Description: own.Description, Role: own.Role, Checks: own.Verify, Criteria: own.Criteria, Covers: m.Covers, Output: goal.Schema(own.Part.Output)}
		for _, id := range own.After {
			piece.After = append(piece.After, p.Member(id).Key)
		}
		earlier = append(earlier, piece)
	}
	// What came later was planned with the earlier work in its files.
	plan.Tasks = slices.Clone(plan.Tasks)
	for i := range plan.Tasks {
		for _, piece := range earlier {
			plan.Tasks[i].After = Union(plan.Tasks[i].After, []string{piece.Key})
		}
	}
	if plan.Tasks = append(earlier, plan.Tasks...); p.Proposal != nil {
		return plan.Under(plan.Contract).Covering(), err
	}
	return plan.Under(t.Contract()).Covering(), err
}

// Pause stops a goal and its tasks until Retry. Their work is kept.
func (t *Task) Pause(tx *store.Tx, by string) error {
	if err := t.takesWork(); err != nil || t.Stop != nil && t.Stop.Paused {
		return err
	}
	if t.Stop != nil || t.State.Ended() {
		return hint.With(hint.Conflict.Refusef("%s is %s, and not under way", t.ID, t.State), "%s", t.Hint)
	}
	return t.standStill(tx, by)
}

// Resume has a goal go on, and those of its tasks that stopped through no fault of their own.
func (t *Task) Resume(tx *store.Tx) error {
	if t.Held = false; t.Stop != nil {
		return t.Retry(tx)
	}
	return t.ChangeOwn(tx, func(own *Task) error {
		if !own.isHalted() {
			return nil
		}
		return own.Retry(tx)
	})
}

func (t *Task) standStill(tx *store.Tx, by string) error {
	t.Stop = &Stop{State: Waiting, Outcome: session.Aborted, Reason: "paused by " + by, Hint: "Go on with: reeve goal resume " + t.Goal, Paused: true}
	return t.stopTurns(tx, by)
}

// Amended is the event that has a person's change to a goal.
type Amended struct {
	Text     string        `json:"text,omitempty"`
	Intake   goal.Intake   `json:"intake,omitempty"`
	Contract goal.Contract `json:"contract"`
	By       string        `json:"by"`
}

func (Amended) EventType() string { return "goal.amended" }

// Amend changes what a goal is, or is held to. One that is paused stays so.
func (t *Task) Amend(tx *store.Tx, a Amended) error {
	if err := cmp.Or(t.takesWork(), refuseSecret(tx, "contract", a.Contract), tx.Append(t.ID, a)); err != nil {
		return err
	}
	p, stop, had := t.Pursuit, t.Stop, t.Contract()
	changed, waits := fmt.Sprintf("%q", a.Contract) != fmt.Sprintf("%q", had), t.Head().Kind == consent
	t.Verify, t.Criteria, p.MayChange, p.Firm = a.Contract.Checks, a.Contract.Criteria, a.Contract.MayChange, p.Firm || changed
	if a.Text = tx.Mask(a.Text); a.Text != "" {
		t.Description = strings.TrimSpace(t.Description + "\n\nAmended: " + a.Text)
	}
	var err error
	switch {
	case a.Intake != "" && a.Intake != t.Intake():
		err = t.overrule(tx, a)
	case a.Text == "" && !changed, t.Planning() && !t.Briefed && !waits:
	case a.Text == "" && waits && p.Proposal.By != config.Planner:
		plan := p.Proposal.Plan
		if err = t.EditPlan(tx, plan.Under(a.Contract.With(plan.Beyond(had))), 0, a.By); hint.IsInvalid(err) {
			err = hint.With(err, "Change the plan along with its contract: reeve goal edit %s", t.ID)
		}
	case t.Intake() == goal.AsPlan && !t.Planning():
		err = t.amendProject(tx, a)
	default:
		words := a.Text
		if changed {
			words += "\n\nI have changed the contract. It is now:\n" + a.Contract.String()
		}
		if waits {
			words += p.Proposal.unseen()
		}
		// The run under way is held to the contract that it began with.
		if i := t.turnOf(t.Session); changed && i >= 0 && t.State == Running && !t.Planning() {
			t.Agenda = slices.Insert(t.Agenda, i+1, t.item(workflow.Verify, "", ""))
		}
		t.Proof = nil
		_, err = t.Tell(tx, session.UserMessage{Source: session.FromPerson, By: a.By, Text: strings.TrimSpace(words), Delivery: session.Steer})
	}
	if stop != nil && stop.Paused {
		t.Stop = stop
	}
	return err
}

// overrule has a goal start over, with the intake that a person has chosen.
func (t *Task) overrule(tx *store.Tx, a Amended) error {
	p := t.Pursuit
	if len(p.Members) > 0 {
		return hint.With(hint.Conflict.Refusef("%s has tasks already, so it stays a plan", t.ID), "To have what is left planned anew: reeve goal amend %s TEXT", t.ID)
	}
	p.Chosen, p.Plan, p.Proposal, p.Pending = a.Intake, nil, nil, false
	t.Preset(nil)
	return t.planAnew(tx, a.By)
}

// Preset gives a goal its first proposal. With none, it spares the planner where the person has said all.
func (t *Task) Preset(plan *goal.Plan) {
	p := t.Pursuit
	if p.Preset = plan; plan == nil && (p.Chosen == goal.AsTurn || p.Chosen == goal.AsTask && t.Checked()) {
		p.Preset = &goal.Plan{Intake: p.Chosen}
	}
}

// amendProject lets the tasks under way finish. New words then replan what is left, and a
// new contract is what the result is checked by.
func (t *Task) amendProject(tx *store.Tx, a Amended) error {
	t.Pursuit.Amended = t.Pursuit.Amended || a.Text != ""
	return t.backToTasks(tx, a.By)
}

// backToTasks has a goal wait for its tasks again, and then check what they have landed.
func (t *Task) backToTasks(tx *store.Tx, by string) error {
	if t.Head().Kind == awaitTasks || t.Head().Kind == Spawn {
		return nil
	}
	step, _ := t.Flow.Taking(goal.AsPlan)
	err := t.stopTurns(tx, by)
	t.Stop, t.Proof, t.Session, t.Briefed, t.Agenda = nil, nil, "", false, []Item{t.item(enter, step.Name, byPerson)}
	return err
}

// planAnew takes a goal to its planner, who has a fresh context.
func (t *Task) planAnew(tx *store.Tx, by string) error {
	step, _ := t.Flow.Planning()
	err := t.stopTurns(tx, by)
	t.Stop, t.Proof, t.Session, t.Briefed, t.Agenda = nil, nil, "", false, []Item{t.item(enter, step.Name, "")}
	return err
}
