package op

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"reeve/internal/agent/session"
	"reeve/internal/guard/rules"
	"reeve/internal/platform/config"
	"reeve/internal/platform/hint"
	"reeve/internal/platform/store"
	"reeve/internal/work/board"
	"reeve/internal/work/goal"
	"reeve/internal/work/verify"
)

// goalCalls caps the model calls of a whole goal that has no such cap.
const goalCalls = 2000

// muster gives each role of a goal its agent and options. A role that is neither given
// nor usual has the goal's own agent.
func (n *Node) muster(ctx context.Context, t *board.Task, given []string, usual config.Team[string]) error {
	named := usual
	if t.Agent != "" && t.Revision == 0 {
		named.Worker = ""
	}
	for _, pair := range given {
		role, agent, _ := strings.Cut(pair, "=")
		place := named.Of(strings.ToLower(strings.TrimSpace(role)))
		if place == nil || strings.TrimSpace(agent) == "" {
			return hint.With(hint.Invalidf("--role takes ROLE=AGENT, not %.60q", pair), "The roles are %s.", strings.Join(config.Roles(), ", "))
		}
		*place = strings.TrimSpace(agent)
	}
	pursuit := *t.Pursuit
	t.Pursuit = &pursuit
	own := *t
	// The goal's agent is the worker, and does the work itself where there is no plan.
	for _, role := range config.Roles() {
		hand, err := n.handFor(ctx, own, role, *named.Of(role))
		if err != nil {
			return fmt.Errorf("the %s: %w", role, err)
		}
		if *pursuit.Crew.Of(role) = hand; role == config.Worker && hand.Agent != own.Agent {
			if err := n.chooseFor(ctx, t, Options{Agent: hand.Agent}); err != nil {
				return err
			}
		}
	}
	return nil
}

// handFor lays a role's agent over a goal's options.
func (n *Node) handFor(ctx context.Context, t board.Task, role, agent string) (board.Hand, error) {
	l, err := n.lookFor(ctx, t)
	if err != nil {
		return board.Hand{}, err
	}
	own, err := n.resolveAgent(ctx, l.ws, cmp.Or(t.Agent, t.UsualAgent))
	// A script plans only if it is named for that, and the model that came with it is the planner's.
	if role == config.Planner && own.Driver == config.ScriptDriver && (agent == "" || agent == config.BuiltinAgent) {
		t.Agent, agent = config.BuiltinAgent, ""
	}
	if t.Pursuit = nil; err == nil && agent != "" {
		err = l.layOver(ctx, &t, Options{Agent: agent})
	}
	o, errOptions := optionsOf(t)
	o.Agent, o.Verify, o.Criteria, o.OutputSchema, o.AllowEmpty = "", nil, nil, "", false
	data, errData := json.Marshal(o)
	return board.Hand{Agent: t.Agent, Options: data}, cmp.Or(err, errOptions, errData)
}

// lookFor returns a launch that has a task's settings and secrets.
func (n *Node) lookFor(ctx context.Context, t board.Task) (*launch, error) {
	l := &launch{Node: n, session: session.Session{ID: store.NewID(), Dir: t.Dir}, task: &assignment{Task: t}}
	return l, l.look(ctx)
}

// checkCrew finds an agent or a judge that can't be used, before any other is paid for.
func (n *Node) checkCrew(ctx context.Context, t *board.Task) error {
	p := t.Pursuit
	// With no model to plan by, a script goes straight to work on the criteria that it has.
	if err := n.checkHand(ctx, *t, p.Crew.Planner); err != nil && p.Preset == nil {
		if p.Chosen != "" || !t.Checked() || p.Crew.Planner.Agent == t.Agent || p.Crew.Planner.Agent != config.BuiltinAgent {
			return fmt.Errorf("the planner: %w", err)
		}
		p.Chosen = goal.AsTask
		t.Preset(nil)
	}
	for _, role := range config.Roles()[1:] {
		if err := n.checkHand(ctx, *t, *p.Crew.Of(role)); err != nil {
			return fmt.Errorf("the %s: %w", role, err)
		}
	}
	return nil
}

func (n *Node) checkHand(ctx context.Context, t board.Task, hand board.Hand) error {
	t.Agent, t.Options, t.Pursuit, t.Step = hand.Agent, hand.Options, nil, ""
	l, err := n.lookFor(ctx, t)
	if err == nil {
		err = l.choose(ctx, false)
	}
	if err != nil {
		return err
	}
	h, errHire := l.hire(ctx)
	run := verify.RunStarted{Criteria: t.Criteria, Persist: true}
	if run.Caps, err = l.resolve(l.ws.settings.Caps); err != nil || errHire != nil {
		return cmp.Or(err, errHire)
	}
	return cmp.Or(meterable(h.unpriced, run.Caps), l.planCounsel(ctx, &run, h))
}

// planForGoal holds a run to the goal that its task is, or works for.
func (l *launch) planForGoal(ctx context.Context, run *verify.RunStarted) error {
	t := l.task
	if t.Goal == "" || run.Reading {
		return nil
	}
	g, err := board.Find(l.Store.Read(ctx), t.Goal)
	if err != nil {
		return err
	}
	if o, _ := optionsOf(g); o.Timeout != "" {
		run.Caps.TimeoutMS, _ = duration("--timeout", o.Timeout, 0) // It was checked when it was given.
		run.ClockFrom = cmp.Or(g.Pursuit.Attended, g.Created)
	}
	run.MayChange, run.Later = union(run.MayChange, g.Pursuit.MayChange), board.Union(run.Later, g.Verify)
	switch {
	case t.judging():
		run.Persist = run.Persist && !t.alone()
	case t.Planning():
		run.Reading, run.Checks, run.Persist, run.OutputSchema = true, nil, false, goal.PlanSchema
	case run.Mode == planMode:
		run.Reading, run.Checks, run.Persist, run.OutputSchema = true, nil, false, l.OutputSchema
	}
	if t.Part != nil && !t.judging() {
		run.OutputSchema = t.Part.Output
	}
	return nil
}

// vetPlan says what is wrong with a planner's answer, so that it can mend that itself.
func (o outfitter) vetPlan(ctx context.Context, answer json.RawMessage) error {
	r := o.Store.Read(ctx)
	t, err := board.Find(r, o.task.ID)
	if err != nil {
		return err
	}
	bounds, errBounds := t.Bounds(r)
	plan, err := goal.Read(answer)
	if err = cmp.Or(errBounds, err); err == nil {
		_, err = plan.Check(bounds)
	}
	return err
}

// Doubt implements dispatch.Hands. Checks pass no gate, so those that a model has written
// are first held to the rules of the agents that will do the work.
func (h hands) Doubt(ctx context.Context, t board.Task, commands []string) (string, error) {
	worker := t.Pursuit.Crew.Worker
	t.Agent, t.Options, t.Pursuit, t.Step = worker.Agent, worker.Options, nil, ""
	l, err := h.node.lookFor(ctx, t)
	if err == nil {
		err = l.choose(ctx, false)
	}
	if err != nil {
		return "", err
	}
	g, _, err := l.gate(ctx, l.ws, l.RuleOptions, t.Checkout.Root)
	if err != nil {
		return "", err
	}
	for _, command := range commands {
		if v := g.Policy.Decide(rules.Action{Kind: rules.Bash, Command: command, Path: t.Checkout.Dir}); v.Decision != rules.Allow {
			return fmt.Sprintf("its agents could not run the check %.200q unasked, as %s", command, v.Reason), nil
		}
	}
	return "", nil
}

func errNoRole() error {
	return hint.Invalidf("only the agents of a goal give their subtasks a role")
}

// castRole gives a subtask that an agent adds its role, and that role's agent. It keeps
// the rules that it has from the session.
func (n *Node) castRole(ctx context.Context, t *board.Task, parent board.Task, role string) error {
	switch t.Role = cmp.Or(strings.ToLower(strings.TrimSpace(role)), config.Worker); {
	case parent.Goal == "" && role != "":
		return errNoRole()
	case parent.Goal == "":
		t.Role = ""
		return nil
	case !slices.Contains(config.Roles(), t.Role):
		return hint.Invalidf("the role must be one of %s, not %.40q", strings.Join(config.Roles(), ", "), role)
	}
	g, err := board.Find(n.Store.Read(ctx), parent.Goal)
	if err != nil {
		return err
	}
	own, errOwn := optionsOf(*t)
	o, errHand := optionsOf(board.Task{Options: g.Pursuit.Crew.Of(t.Role).Options})
	o.Deny, o.Ask, o.Protect = union(o.Deny, own.Deny), union(o.Ask, own.Ask), union(o.Protect, own.Protect)
	t.Options, err = json.Marshal(o)
	return cmp.Or(errOwn, errHand, err)
}
