package board

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"reeve/internal/agent/session"
	"reeve/internal/platform/config"
	"reeve/internal/platform/hint"
	"reeve/internal/platform/store"
	"reeve/internal/platform/text"
	"reeve/internal/work/checkout"
	"reeve/internal/work/goal"
	"reeve/internal/work/verify"
	"reeve/internal/work/workflow"
)

// Replanned is the event that says why what is left of a goal is planned anew.
type Replanned struct {
	Reason string `json:"reason"`
}

func (Replanned) EventType() string { return "goal.replanned" }

// runPlan puts on the agenda what it takes to get a plan's work into the goal's files.
func (t *Task) runPlan(tx *store.Tx) error {
	if t.Intake() != goal.AsPlan {
		t.Pursuit.Plan, t.Pursuit.Chosen = nil, goal.AsPlan
		return t.planAnew(tx, "reeve")
	}
	t.replace(t.item(Spawn, "", ""), t.item(awaitTasks, "", ""), t.item(Gather, "", ""))
	return nil
}

// Spawn makes the tasks of a goal's plan, to land on its branches. They take the place of
// those of an earlier plan that are not finished.
func (t *Task) Spawn(tx *store.Tx, branches []checkout.Origin) error {
	p := t.Pursuit
	if t.Branch, p.Branches = branches[0].Base, branches; !p.Pending {
		return nil
	}
	earlier, err := OfGoal(tx.Reader, t.ID)
	if err != nil {
		return err
	}
	ids, round := map[string]string{}, 1
	p.Members, p.Pending = slices.Clone(p.Members), false
	for i, m := range p.Members {
		delivered := slices.ContainsFunc(earlier, func(own Task) bool { return own.ID == m.Task && own.hasDelivered() })
		if p.Members[i].Dropped, round = !delivered, m.Round+1; delivered {
			ids[m.Key] = m.Task
		}
	}
	for _, piece := range p.Plan.Tasks {
		member := Task{Card: Card{
			Workspace: t.Workspace, Title: piece.Title, Description: piece.Description, Priority: t.Priority, Labels: t.Labels, Parent: t.ID,
			Verify: piece.Checks, Criteria: piece.Criteria, Repositories: branches, ByAgent: true, By: "the planner of " + t.ID,
		}, Dir: t.Dir}
		member.Delegation.Root, member.UsualAgent = t.ID, t.UsualAgent
		member.enlist(t, piece.Role, Part{Starter: config.Planner, OnBranch: true, Output: string(piece.Output)})
		for _, key := range piece.After {
			member.After = append(member.After, ids[key])
		}
		if member, err = Add(tx, member); err != nil {
			return err
		}
		ids[piece.Key], t.Delegation.Delegates = member.ID, append(t.Delegation.Delegates, member.ID)
		p.Members = append(p.Members, Member{Task: member.ID, Key: piece.Key, Round: round, Covers: piece.Covers})
	}
	return nil
}

// enlist gives a new task a role in a goal.
func (t *Task) enlist(g *Task, role string, part Part) {
	hand := g.Pursuit.Crew.Of(role)
	t.Goal, t.Role, t.Part, t.Agent, t.Flow = g.ID, role, &part, hand.Agent, g.Pursuit.TaskFlow
	// One that an agent adds keeps the rules of the session that added it.
	if t.Options == nil {
		t.Options = hand.Options
	}
	if role == config.Reviewer || role == config.Planner {
		t.Verify, t.Criteria, t.Flow.Steps = nil, nil, slices.Clone(t.Flow.Steps)
		for i := range t.Flow.Steps {
			t.Flow.Steps[i].Mode, t.Flow.Steps[i].Proof, t.Flow.Steps[i].Verify = "plan", workflow.None, nil
		}
	} else if part.OnBranch && t.Shares == "" {
		t.Wish = &Wish{}
	}
}

// recruit enlists a task that an agent of a goal adds. Beyond the policy, it first asks a person.
func (t *Task) recruit(r store.Reader, parent Task) error {
	g, errGoal := Find(r, parent.Goal)
	tasks, err := OfGoal(r, parent.Goal)
	if err = cmp.Or(errGoal, err); err != nil {
		return err
	}
	part, role := Part{Starter: parent.Role}, cmp.Or(t.Role, config.Worker)
	if part.OnBranch = parent.OnGoalBranch(); parent.Pursuit != nil {
		part.Starter = map[bool]string{true: config.Planner, false: config.Worker}[parent.Planning()]
	}
	t.enlist(&g, role, part)
	started := slices.DeleteFunc(tasks, func(own Task) bool { return own.Part.Starter != part.Starter || own.Role != role })
	if most := *g.Pursuit.MayStart.Of(part.Starter).Of(role); len(started) >= most {
		t.Agenda = []Item{t.item(workflow.Approval, fmt.Sprintf("%s has added it, but %s. Start it?", parent.ID, beyondPolicy(part.Starter, role, most)), "")}
	}
	return nil
}

// OnGoalBranch reports whether the task works on a goal's own branch, whose result is checked last.
func (t *Task) OnGoalBranch() bool { return t.Part != nil && t.Part.OnBranch }

// wishOfGoal returns the wish that outlasts a cancel: a goal's tasks always land on its branch.
func (t *Task) wishOfGoal() *Wish {
	if t.OnGoalBranch() {
		return t.Wish
	}
	return nil
}

// RoomToSpawn refuses a plan whose tasks the goal has no room for.
func (t *Task) RoomToSpawn() error {
	// Some are left to those that agents and people add.
	if most := MaxSubtasks / 2; t.Pursuit.Pending && len(t.Pursuit.Members)+len(t.Pursuit.Plan.Tasks) > most {
		return hint.With(hint.Invalidf("the plans of a goal make at most %d tasks in all", most), "Start another goal, with: --from %s", t.Branch)
	}
	return nil
}

// hasDelivered reports whether a goal has all that it will get from one of its tasks.
func (t *Task) hasDelivered() bool {
	return t.State == Landed || t.State.Succeeded() && t.Wish == nil && len(t.Agenda) == 0
}

// A tally is how a goal's tasks stand. Those that wait for one that has failed are in no list.
type tally struct {
	planned, delivered             int
	moving, asking, failed, capped []Task
}

func (t *Task) tally(r store.Reader) (y tally, err error) {
	tasks, err := OfGoal(r, t.ID)
	stuck := stuckAmong(tasks)
	for _, own := range tasks {
		m := t.Pursuit.Member(own.ID)
		planned := m.Key != "" && !m.Dropped
		if planned {
			y.planned++
		}
		switch {
		case own.Ask != "", own.State == Waiting:
			y.asking = append(y.asking, own)
		case own.hasDelivered() && !own.movesBranch():
			if planned {
				y.delivered++
			}
		case own.hasStopped():
			if planned && own.Stop != nil && own.Stop.Outcome == session.Limit {
				y.capped = append(y.capped, own)
			} else if planned {
				y.failed = append(y.failed, own)
			}
		case !stuck[own.ID]:
			y.moving = append(y.moving, own)
		}
	}
	return y, err
}

// movesBranch reports whether a task may yet move its target: to land, to revert, or to bring
// it up to a landing that went beside it.
func (t *Task) movesBranch() bool {
	return t.Lane != "" || slices.ContainsFunc(t.Agenda, func(i Item) bool { return i.Kind == notice })
}

func (t *Task) hasStopped() bool {
	return !t.hasDelivered() && (t.State.GaveUp() || t.Held || t.Archived)
}

// stuckAmong returns the tasks that have stopped, and all that wait for those.
func stuckAmong(tasks []Task) map[string]bool {
	stuck := map[string]bool{}
	for known := -1; known < len(stuck); {
		known = len(stuck)
		for _, t := range tasks {
			behind := slices.ContainsFunc(t.After, func(id string) bool { return stuck[id] })
			if t.hasStopped() || behind && t.Due.IsZero() && !t.hasDelivered() {
				stuck[t.ID] = true
			}
		}
	}
	return stuck
}

// awaitMembers waits for as long as any of a goal's tasks can move, so that a failure
// costs none of the others their work.
func (t *Task) awaitMembers(tx *store.Tx) (*rest, error) {
	y, err := t.tally(tx.Reader)
	progress := fmt.Sprintf("%d of %s finished", y.delivered, text.Count(y.planned, "task"))
	switch {
	case err != nil:
		return nil, err
	case t.Resuming:
		return &rest{state: Blocked, reason: progress}, nil
	case len(y.asking) > 0:
		return &rest{state: Waiting, reason: text.Shorten(progress+"; waits for "+describeAll(y.asking), 400), hint: y.asking[0].Hint}, nil
	case slices.ContainsFunc(y.moving, func(own Task) bool { return !own.Due.IsZero() || own.QueuedFor != "" }):
		return &rest{state: Blocked, reason: progress}, nil
	case len(y.moving) > 0:
		idle := y.moving[0]
		return &rest{state: Waiting, reason: text.Shorten(fmt.Sprintf("%s; %s does not go on: %s", progress, idle.ID, idle.Reason), 400), hint: idle.Hint}, nil
	case len(y.capped) > 0:
		t.Stop = &Stop{State: Failed, Outcome: session.Limit, Reason: y.capped[0].Reason, Hint: t.adviceAtCap()}
	case t.Pursuit.Amended:
		t.Pursuit.Amended, t.Pursuit.Replans = false, -1
		t.setBack("a person amended the goal", "A person has amended the goal, as its text says.")
	case len(y.failed) > 0:
		return nil, t.noteFailures(tx.Reader, y.failed)
	case y.delivered < y.planned:
		t.setBack("some of its tasks wait for what will not come", "")
	default:
		t.replace()
	}
	return nil, nil
}

func (t *Task) adviceAtCap() string {
	return fmt.Sprintf("Raise the cap with `reeve goal amend %s --max-cost USD` (or --max-turns, --timeout). Then: reeve goal resume %[1]s", t.ID)
}

func (t *Task) noteFailures(r store.Reader, failed []Task) error {
	var grounds strings.Builder
	for _, own := range failed {
		ended, err := own.Result.Read(r)
		if err != nil {
			return err
		}
		fmt.Fprintf(&grounds, "The task %s (%s) is %s: %s\n%s\n", t.Pursuit.Member(own.ID).Key, own.Title, own.State, own.Reason, complaints(ended))
	}
	t.setBack(fmt.Sprintf("%s is %s: %s", failed[0].ID, failed[0].State, failed[0].Reason), grounds.String())
	return nil
}

// complaints says what a run was turned down for.
func complaints(ended *verify.RunEnded) (all string) {
	if ended == nil {
		return ""
	}
	for _, c := range ended.Checks {
		all += c.Complaint()
	}
	for _, j := range ended.Judgements {
		all += j.Complaint()
	}
	return all
}

// setBack has a goal planned anew, from the work that has landed. If it is out of replans, that
// work is checked first, so that the goal can say what holds.
func (t *Task) setBack(reason, grounds string) {
	t.Pursuit.Grounds = text.Ends(cmp.Or(grounds, reason), maxReports)
	t.Agenda = []Item{t.item(Gather, "", ""), t.item(replan, text.Shorten(text.Line(reason), 300), "")}
	if t.Pursuit.Replans >= goal.MaxReplans && t.CurrentStep().Does(workflow.RunPlan) {
		t.Agenda = slices.Insert(t.Agenda, 1, t.recheck(""))
	}
}

// failsLast takes the news that a plan's whole result was turned down, and reports whether that is what it was.
func (t *Task) failsLast(item Item, ended verify.RunEnded) bool {
	undecided := slices.ContainsFunc(ended.Judgements, func(j verify.Judgement) bool { return j.Telling().Void })
	switch {
	case t.Intake() != goal.AsPlan || !item.Judging || t.CurrentStep().Wants() != workflow.None || ended.Outcome != session.Unverified:
		return false
	case len(t.Agenda) > 1 && t.Agenda[1].Kind == replan:
		t.replace()
	case undecided:
		return false
	default:
		t.setBack("its tasks have landed, but "+ended.Reason, "Every task has landed, but the contract does not hold: "+ended.Reason+"\n"+complaints(&ended))
	}
	return true
}

func (t *Task) replan(tx *store.Tx, item Item) error {
	p := t.Pursuit
	if t.Proof = nil; p.Replans >= goal.MaxReplans {
		t.Stop = &Stop{
			State: Unverified, Outcome: session.Unverified, Reason: fmt.Sprintf("stuck after %d replans: %s", goal.MaxReplans, item.Arg),
			Hint: fmt.Sprintf("What was proved is on %s. Say what to change with `reeve goal amend %s TEXT`, or allow more replans with `reeve goal resume %[2]s`.", t.Branch, t.ID),
		}
		return nil
	}
	p.Replans, p.Setbacks = p.Replans+1, append(p.Setbacks, item.Arg)
	return cmp.Or(tx.Append(t.ID, Replanned{item.Arg}), t.planAnew(tx, "reeve"))
}
