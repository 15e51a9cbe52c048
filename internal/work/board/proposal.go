package board

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"

	"reeve/internal/agent/ask"
	"reeve/internal/agent/session"
	"reeve/internal/platform/config"
	"reeve/internal/platform/hint"
	"reeve/internal/platform/store"
	"reeve/internal/platform/text"
	"reeve/internal/work/goal"
)

// Proposed is a plan that has been checked, and the event that announces it.
type Proposed struct {
	Revision int       `json:"revision"`
	Plan     goal.Plan `json:"plan"`
	// By is "planner", or the person whose plan it is.
	By string `json:"by"`
	// Doubt says why a person must see it. With none, it goes ahead.
	Doubt string `json:"doubt,omitempty"`
}

// Agreed is the event that says that a proposal goes ahead. By is empty if nobody had to be asked.
type Agreed struct {
	Revision int         `json:"revision"`
	Intake   goal.Intake `json:"intake"`
	By       string      `json:"by,omitempty"`
}

func (Proposed) EventType() string { return "goal.proposed" }
func (Agreed) EventType() string   { return "goal.agreed" }

// Propose checks a plan, and puts it in the place of the first item. A doubt is the caller's own.
func (t *Task) Propose(tx *store.Tx, plan goal.Plan, by, doubt string) error {
	b, err := t.Bounds(tx.Reader)
	if err != nil {
		return err
	}
	// A person's plan has all the contract that they want.
	if by != config.Planner && t.Head().Kind == consent {
		b.Contract, b.Agreed, b.Firm = goal.Contract{}, false, false
		if len(t.Pursuit.Members) == 0 {
			b.Intake = ""
		}
	}
	if plan, err = plan.Check(b); err != nil {
		return hint.Invalid(err)
	}
	tasks, err := OfGoal(tx.Reader, t.ID)
	if err = cmp.Or(err, refuseSecret(tx, "plan", plan)); err != nil {
		return err
	}
	p := t.Pursuit
	p.Proposals++
	p.Proposal = &Proposed{p.Proposals, plan, by, cmp.Or(t.doubt(plan, tasks), doubt)}
	t.replace(t.item(consent, "", byTurn))
	return tx.Append(t.ID, p.Proposal)
}

// refuseSecret keeps a plan or a contract that holds one out of the store. Masked, it would mean something else.
func refuseSecret(tx *store.Tx, what string, terms any) error {
	data, err := json.Marshal(terms)
	if err == nil && string(tx.MaskJSON(data)) != string(data) {
		err = hint.With(hint.Invalidf("the %s holds what looks like a secret", what), "Put it in an environment variable, and name that under sandbox.env in your settings.")
	}
	return err
}

// EditPlan puts a person's plan in the place of the one that waits for them.
func (t *Task) EditPlan(tx *store.Tx, plan goal.Plan, revision int, by string) error {
	if err := t.CheckProposal(revision); err != nil {
		return err
	}
	t.Stop = nil
	return t.Propose(tx, plan, by, "it was edited by "+by)
}

// CheckProposal refuses unless a plan waits for a person, and is the revision that they name, if any.
func (t *Task) CheckProposal(revision int) error {
	if t.Head().Kind != consent {
		return hint.With(hint.Conflict.Refusef("%s has no plan that waits for approval", t.ID), "To change a goal under way: reeve goal amend %s", t.ID)
	}
	return store.CheckRevision("the plan of "+t.ID, int64(revision), int64(t.Pursuit.Proposal.Revision))
}

// doubt says why a plan needs a person's yes, or is "".
func (t *Task) doubt(plan goal.Plan, earlier []Task) string {
	p, added := t.Pursuit, plan.Beyond(t.Contract())
	var started config.Team[int]
	for _, own := range earlier {
		if own.Part.Starter == config.Planner {
			*started.Of(own.Role)++
		}
	}
	for _, piece := range plan.Tasks {
		count, most := started.Of(piece.Role), *p.MayStart.Planner.Of(piece.Role)
		if *count++; *count > most {
			return beyondPolicy(config.Planner, piece.Role, most)
		}
	}
	switch {
	case len(added.MayChange) > 0:
		return "it would let the work weaken " + strings.Join(added.MayChange, ", ")
	case p.Disputed:
		return "you asked for changes"
	case p.Yes || p.Plan != nil:
		return ""
	case plan.Intake == goal.AsPlan:
		return "it splits the goal into " + text.Count(len(plan.Tasks), "task")
	case len(added.Terms()) > 0:
		return "it says what the work will be held to"
	}
	return ""
}

func beyondPolicy(starter, role string, most int) string {
	return fmt.Sprintf("a %s may start %s in a goal (goal.may_start)", starter, text.Count(most, role))
}

// awaitConsent waits for a person's word on the proposal, if it needs one.
func (t *Task) awaitConsent(tx *store.Tx, item Item) (*rest, error) {
	proposal := t.Pursuit.Proposal
	if proposal.Doubt == "" {
		return nil, t.adopt(tx, "")
	}
	noun := map[bool]string{true: "plan", false: "contract"}[proposal.Plan.Intake == goal.AsPlan]
	a, err := t.ask(tx, ask.Question{CallID: fmt.Sprint("plan ", item.ID), Summary: "Go ahead with this " + noun + "?", Reason: proposal.Doubt, Plan: proposal.Plan.String()})
	switch {
	case err != nil:
		return nil, err
	case a.Decision == "":
		return &rest{
			state: Waiting, reason: "waits for approval of its " + noun, ask: a.ID,
			hint: fmt.Sprintf("Go ahead with `reeve goal approve %s`. Or change it: `reeve goal edit %[1]s`, or `reeve goal reject %[1]s TEXT`.", t.ID),
		}, nil
	case a.Decision == ask.Allow:
		return nil, t.adopt(tx, a.By)
	}
	t.Agenda[0].ID, t.Moves = t.item("", "", "").ID, 0
	if a.Text == "" {
		t.Stop = &Stop{State: Unverified, Outcome: session.Unverified, Reason: "its " + noun + " was turned down by " + a.By, Hint: "Say what to change with: reeve goal amend " + t.ID + " TEXT"}
		return nil, nil
	}
	t.Pursuit.Disputed = true
	_, err = t.Tell(tx, session.UserMessage{Source: session.FromPerson, By: a.By, Text: a.Text + proposal.unseen()})
	return nil, err
}

// unseen tells the planner of a plan that is not its own.
func (p *Proposed) unseen() string {
	if p.By == config.Planner {
		return ""
	}
	data, _ := json.Marshal(p.Plan) // Its types can't fail.
	return "\n\nThe plan as it stands:\n" + string(data)
}

// adopt makes the proposal the goal's plan, and its contract binding.
func (t *Task) adopt(tx *store.Tx, by string) error {
	p := t.Pursuit
	if by != "" {
		p.Attended = tx.Now
	}
	p.Disputed = false
	agreed := Agreed{p.Proposal.Revision, p.Proposal.Plan.Intake, by}
	plan := p.Proposal.Plan
	p.Plan, p.Proposal, p.Pending, p.Grounds = &plan, nil, plan.Intake == goal.AsPlan, ""
	t.Verify, t.Criteria, p.MayChange = plan.Checks, plan.Criteria, plan.MayChange
	if plan.Intake == goal.AsTurn {
		t.Wish = nil
	}
	step, _ := t.Flow.Taking(plan.Intake)
	t.Proof, t.Result, t.Session, t.Briefed = nil, Ref{}, "", false
	t.Agenda = append(t.items(t.CurrentStep().OnExit, ""), t.item(enter, step.Name, ""))
	if plan.Intake == goal.AsTask && plan.Summary != "" {
		t.HandOff = plan.Summary
	}
	return tx.Append(t.ID, agreed)
}

// proposePreset spares the planner its first turn.
func (t *Task) proposePreset(tx *store.Tx) error {
	plan := *t.Pursuit.Preset
	t.Pursuit.Preset = nil
	err := t.Propose(tx, plan, t.By, "")
	if hint.IsInvalid(err) {
		t.Stop, err = &Stop{State: Failed, Outcome: session.Failed, Reason: err.Error(), Hint: "To have the planner try: reeve goal resume " + t.ID}, nil
	}
	return err
}

// plannerBrief is what a goal's planner is told, beside the goal itself.
func (t *Task) plannerBrief(r store.Reader) (string, error) {
	b, err := t.Bounds(r)
	if grounds := t.Pursuit.Grounds; grounds != "" {
		return b.Brief() + "\n\n" + session.Relayed("Why it is planned anew", grounds), err
	}
	return b.Brief(), err
}
