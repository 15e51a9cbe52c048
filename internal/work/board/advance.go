package board

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"reeve/internal/agent/session"
	"reeve/internal/platform/store"
	"reeve/internal/work/workflow"
)

// A rest is where advance leaves a task.
type rest struct {
	state        State
	reason, hint string
	// due is from when a worker has something to do, in lane.
	due  time.Time
	lane string
	// ask is the one that it waits for.
	ask       string
	queuedFor string
}

// advance does all on the agenda that needs no worker and no person, and derives the
// task's state from what is left.
func (t *Task) advance(tx *store.Tx) (err error) {
	var r *rest
	for r == nil {
		if r, err = t.proceed(tx); err != nil {
			return err
		}
	}
	if t.Ask != "" && t.Ask != r.ask {
		if err := withdraw(tx, t.Ask); err != nil {
			return err
		}
	}
	// A task keeps its place in a land queue.
	if r.lane != "" && r.lane == t.Lane && !t.Due.IsZero() {
		r.due = t.Due
	}
	t.State, t.Reason, t.Hint, t.Due, t.Lane, t.Ask, t.QueuedFor = r.state, r.reason, r.hint, r.due, r.lane, r.ask, r.queuedFor
	return nil
}

// proceed takes one step, or returns the reason that there is none to take.
func (t *Task) proceed(tx *store.Tx) (*rest, error) {
	if r, err := t.restraint(tx.Reader); r != nil || err != nil {
		return r, err
	}
	if !t.Started {
		return &rest{state: Open, due: tx.Now}, nil
	}
	switch item := t.Head(); item.Kind {
	case "":
		if r, err := t.awaitSubtasks(tx.Reader); r != nil || err != nil || len(t.Agenda) > 0 {
			return r, err
		}
		return t.settle(), nil
	case workflow.Move:
		t.move(item)
		return nil, nil
	case enter:
		return t.enter(tx, item)
	case workflow.FreshContext:
		t.replace()
		if t.Briefed {
			t.Session, t.Briefed = "", false
		}
		return nil, nil
	case workflow.StartAgent:
		return nil, t.startAgent(tx, item)
	case workflow.Verify:
		return nil, t.startJudging(tx, item)
	case Turn:
		return t.awaitTurn(tx, item)
	case workflow.Approval:
		return t.awaitApproval(tx, item)
	case workflow.Land:
		return t.awaitLanding(tx, item)
	case consent:
		return t.awaitConsent(tx, item)
	case workflow.RunPlan:
		return nil, t.runPlan(tx)
	case awaitTasks:
		return t.awaitMembers(tx)
	case awaitWays:
		return t.awaitWays(tx)
	case replan:
		return nil, t.replan(tx, item)
	case notice:
		return t.awaitNotice(tx, item)
	case Revert, CatchUp:
		return &rest{state: Landed, reason: "waits in the land queue", due: tx.Now, lane: t.lane()}, nil
	default:
		return t.awaitWorker(item, tx.Now), nil
	}
}

// restraint returns what keeps a task from its agenda, if anything does.
func (t *Task) restraint(r store.Reader) (*rest, error) {
	var owner Task
	if t.Shares != "" {
		var err error
		if owner, err = Find(r, t.Shares); err != nil {
			return nil, err
		}
	}
	switch {
	case t.Stop != nil:
		return &rest{state: t.Stop.State, reason: t.Stop.Reason, hint: t.Stop.Hint}, nil
	case owner.Landing != nil && t.Proof != nil:
		return &rest{state: Landed, reason: "with " + owner.ID}, nil
	case owner.Reverted != nil:
		return &rest{state: Cancelled, reason: "reverted with " + owner.ID}, nil
	case t.Archived && t.State.Ended():
		return &rest{state: t.State}, nil
	case t.Archived:
		return &rest{state: Open, reason: "archived", hint: "Bring it back with: reeve task restore " + t.ID}, nil
	case t.Held:
		return &rest{state: Open, reason: "not started", hint: "Start it with: reeve task start " + t.ID}, nil
	case t.Shares != "" && (!owner.Fixed || owner.Landing != nil):
		return &rest{state: Blocked, reason: "needs the checkout of " + owner.describe()}, nil
	case t.Fixed:
		t.Early = false
		return nil, nil
	}
	needed, err := t.Dependencies(r)
	t.Early = slices.ContainsFunc(needed, t.awaitsLandingOf)
	if t.Early && (t.Wish != nil || t.OnGoalBranch()) {
		return &rest{state: Blocked, reason: "waits for the landing of " + describeAll(slices.DeleteFunc(needed, func(n Task) bool { return !t.awaitsLandingOf(n) }))}, err
	}
	if unmet := slices.DeleteFunc(needed, func(n Task) bool { return n.State.Succeeded() }); len(unmet) > 0 {
		return &rest{state: Blocked, reason: "waits for " + describeAll(unmet)}, err
	}
	return nil, err
}

// awaitsLandingOf reports whether a dependency has work that t's target lacks.
func (t *Task) awaitsLandingOf(needed Task) bool {
	return needed.State != Landed && needed.Owner() != t.Owner() && (needed.Branch != "" || !needed.State.Succeeded())
}

// describe names a task, with what a person must see to before it goes on.
func (t *Task) describe() string {
	switch {
	case t.State == Failed:
		return fmt.Sprintf("%s, which failed (%s)", t.ID, t.Reason)
	case t.State == Cancelled, t.State == Done, t.State == Landed:
		return fmt.Sprintf("%s, which is %s", t.ID, t.State)
	case t.State == Unverified, t.State == Waiting:
		return fmt.Sprintf("%s, which is %s (%s)", t.ID, t.State, t.Reason)
	case t.Held, t.Archived:
		return fmt.Sprintf("%s, which is %s", t.ID, t.Reason)
	}
	return t.ID
}

func describeAll(tasks []Task) string {
	const most = 5
	var names []string
	for _, t := range tasks[:min(len(tasks), most)] {
		names = append(names, t.describe())
	}
	if len(tasks) > most {
		names = append(names, fmt.Sprintf("%d more", len(tasks)-most))
	}
	return strings.Join(names, " and ")
}

func (t *Task) awaitWorker(item Item, due time.Time) *rest {
	switch {
	case t.Landing != nil:
		return &rest{state: Landed, due: due}
	case item.ID == t.InHand:
		return &rest{state: Running, due: due}
	}
	return &rest{state: Open, due: due}
}

// settle is for a task with nothing on its agenda. It puts there what follows by
// itself, or else says how the task has ended.
func (t *Task) settle() *rest {
	step := t.CurrentStep()
	puller, pulled := t.Flow.Puller(t.Step)
	switch {
	case t.Landing != nil:
		return &rest{state: Landed, reason: t.Landing.Note}
	case t.Proof != nil && step.Signal && t.Signal == nil:
		return &rest{
			state: Waiting, reason: fmt.Sprintf("the agent has not said that %s is finished", t.Step),
			hint: fmt.Sprintf("Answer it with `reeve task message %s TEXT`, or go on with `reeve task finish %[1]s`.", t.ID),
		}
	// The task that keeps a way asks about its flags, and a study sees to those of a rehearsal.
	case len(t.Flags()) > 0 && t.WayOf == "" && t.Study == "":
		t.first(t.item(workflow.Approval, "", byTurn))
	case pulled:
		t.first(t.item(workflow.Move, puller.Name, byTurn))
	case t.Proof == nil:
		return &rest{state: Open, reason: "nothing is done in " + t.Step, hint: fmt.Sprintf("Move it on with: reeve task move %s next", t.ID)}
	case t.Wish != nil:
		t.first(t.item(workflow.Land, "", byTurn))
	case t.Checked() && !t.Proof.Full:
		return &rest{
			state: Waiting, reason: fmt.Sprintf("its checks have not passed, and %s does not lead on", t.Step),
			hint: fmt.Sprintf("Move it on with `reeve task move %s next`, or run them with `reeve task verify %[1]s`.", t.ID),
		}
	default:
		return &rest{state: t.provedState()}
	}
	return nil
}

func (t *Task) provedState() State {
	if !t.Checked() {
		return Done
	}
	return Verified
}

// move is the first half of a move: all but the turns that wait gives way to it.
func (t *Task) move(item Item) {
	to, ok := t.Flow.Destination(t.Step, item.Arg)
	switch {
	case !ok:
		t.replace()
	case item.Cause == byPerson || t.mayGoRound():
		t.drop(func(i Item) bool { return !i.outlastsMoves() })
		t.first(append(t.items(t.CurrentStep().OnExit, item.Cause), t.item(enter, to.Name, item.Cause))...)
	}
}

// mayGoRound counts something that the task sets going by itself, and stops a task
// that has done so too often.
func (t *Task) mayGoRound() bool {
	most := cmp.Or(t.Flow.MaxMoves, workflow.DefaultMaxMoves)
	if t.Moves++; t.Moves > most {
		t.Stop = &Stop{
			State: Failed, Outcome: session.Limit, Reason: fmt.Sprintf("it has moved or started its agent %d times with no person acting (max_moves)", most),
			Hint: "Look for a loop in its workflow. To let it go on: reeve task retry " + t.ID,
		}
	}
	return t.Stop == nil
}

func (t *Task) enter(tx *store.Tx, item Item) (*rest, error) {
	step, _ := t.Flow.Step(item.Arg)
	if step.WIP > 0 && t.Landing == nil && t.Study == "" {
		others, err := store.One(tx.Reader, store.Column[int], `SELECT count(*) FROM tasks
			WHERE tenant = $1 AND workspace = $2 AND workflow = $3 AND step = $4 AND occupies AND id <> $5`,
			t.Workspace, t.Workflow, strings.ToLower(step.Name), t.ID)
		if err != nil || others >= step.WIP {
			return &rest{state: Blocked, reason: fmt.Sprintf("waits for a place in %s, which holds %d", step.Name, step.WIP), queuedFor: step.Name}, err
		}
	}
	if t.Signal != nil {
		t.HandOff = strings.TrimSpace(t.Signal.Summary + "\n\n" + t.Signal.HandOff)
	}
	if t.Step, t.Signal, t.ArchiveAt = step.Name, nil, (time.Time{}); step.AutoArchive > 0 {
		t.ArchiveAt = tx.Now.Add(time.Duration(step.AutoArchive))
	}
	t.replace(t.items(step.OnEnter, "")...)
	return nil, nil
}
