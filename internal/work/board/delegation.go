package board

import (
	"cmp"
	"slices"
	"time"

	"reeve/internal/agent/session"
	"reeve/internal/agent/spend"
	"reeve/internal/platform/config"
	"reeve/internal/platform/hint"
	"reeve/internal/platform/store"
	"reeve/internal/work/workflow"
)

// The bounds of what agents set going.
const (
	MaxAgentDepth    = 2  // levels of subtasks under a person's task
	MaxAgentSubtasks = 8  // of one task
	MaxDelegates     = 24 // under a person's task, in all
	MaxAgentSessions = 4  // in one task
	// MaxProds is how often agents may message, move or add a session to a task before
	// a person next acts on it.
	MaxProds = 20
)

// A Delegation is what agents have done to a task.
type Delegation struct {
	// Root is the person's task that this one, which an agent made, is under.
	Root string `json:"root,omitempty"`
	// Delegates lists all that have this one as their Root. With it they are a family.
	Delegates []string `json:"delegates,omitempty"`
	Prods     int      `json:"prods,omitempty"`
	Sessions  int      `json:"sessions,omitempty"`
	// Before is what the family had spent when a person last acted on this task.
	Before Outlay `json:"before,omitzero"`
	// FirstTitle is the one that an agent has replaced.
	FirstTitle string `json:"first_title,omitempty"`
	// Rebased is set if an agent has chosen the branch that it lands on.
	Rebased bool `json:"rebased,omitempty"`
}

// An Outlay is model calls, and what those with a price have cost.
type Outlay struct {
	Calls int     `json:"calls"`
	Cost  float64 `json:"cost"`
}

// Attend notes that a person has acted, which gives the task a fresh start against its bounds.
// A goal's budget is for all time, and only an amendment raises it.
func (t *Task) Attend(r store.Reader) (err error) {
	if t.Pursuit != nil {
		t.Pursuit.Attended = time.Now()
	}
	if t.Moves, t.Delegation.Prods = 0, 0; t.Started && t.Goal == "" {
		_, t.Delegation.Before, err = t.family(r)
	}
	return err
}

// AttendGoal notes that a person has answered one of a goal's agents, so that the wait does not use up its time cap.
func AttendGoal(tx *store.Tx, id string) error {
	t, err := Find(tx.Reader, id)
	if err == nil && t.Goal != "" {
		_, err = Change(tx, t.Goal, func(g *Task) error {
			g.Pursuit.Attended = tx.Now
			return nil
		})
	}
	return err
}

// Tab returns all that the task and its delegates have used.
func (t *Task) Tab(r store.Reader) (spend.Tab, error) { return spend.TabOf(r, nil, t.Family()) }

// Family lists the task, and its delegates.
func (t *Task) Family() []string { return append([]string{t.ID}, t.Delegation.Delegates...) }

// family returns the task's root, which may be itself, and all that its family has spent.
func (t *Task) family(r store.Reader) (root Task, spent Outlay, err error) {
	if root = *t; t.Delegation.Root != "" {
		if root, err = Find(r, t.Delegation.Root); err != nil {
			return root, spent, err
		}
	}
	tab, err := root.Tab(r)
	return root, Outlay{tab.Calls, tab.Known}, err
}

// Drawn returns the task's root, and what its family has spent since a person last acted.
// The root is zero if agents have set nothing going there.
func (t *Task) Drawn(r store.Reader) (root Task, spent Outlay, err error) {
	d := t.Delegation
	if t.Goal == "" && d.Root == "" && len(d.Delegates) == 0 && d.Prods == 0 {
		return root, spent, nil
	}
	root, spent, err = t.family(r)
	before := root.Delegation.Before
	return root, Outlay{max(spent.Calls-max(d.Before.Calls, before.Calls), 0), max(spent.Cost-max(d.Before.Cost, before.Cost), 0)}, err
}

// Delegate is Add for a subtask that an agent has written.
func Delegate(tx *store.Tx, t Task) (Task, error) {
	parent, errParent := Find(tx.Reader, t.Parent)
	root, errRoot := Find(tx.Reader, cmp.Or(parent.Delegation.Root, t.Parent))
	siblings, err := Subtasks(tx.Reader, t.Parent)
	depth := 1
	for above := parent; above.Delegation.Root != "" && err == nil; depth++ {
		above, err = Find(tx.Reader, above.Parent)
	}
	siblings = slices.DeleteFunc(siblings, func(s Task) bool { return !s.ByAgent })
	added := len(root.Delegation.Delegates)
	if root.Pursuit != nil {
		added -= len(root.Pursuit.Members)
		siblings = slices.DeleteFunc(siblings, func(s Task) bool { return root.Pursuit.Member(s.ID).Key != "" })
	}
	const advice = "Do the work yourself, or say in your answer what is left."
	switch err = cmp.Or(errParent, errRoot, err, parent.takesWork()); {
	case err != nil:
		return t, err
	case depth > MaxAgentDepth:
		return t, hint.With(hint.Forbidden.Refusef("agents' subtasks go at most %d levels deep", MaxAgentDepth), advice)
	case parent.WayOf != "":
		return t, hint.With(hint.Forbidden.Refusef("%s is one of several tries at %s, and takes no subtasks", parent.ID, parent.WayOf), advice)
	case len(siblings) >= MaxAgentSubtasks:
		return t, hint.With(hint.Forbidden.Refusef("agents add at most %d subtasks to a task", MaxAgentSubtasks), advice)
	case added >= MaxDelegates:
		return t, hint.With(hint.Forbidden.Refusef("agents add at most %d tasks under %s in all", MaxDelegates, root.ID), advice)
	}
	t.Workspace, t.Study, t.Delegation = parent.Workspace, parent.Study, Delegation{Root: root.ID, Rebased: parent.Delegation.Rebased}
	if parent.Goal != "" {
		if err := t.recruit(tx.Reader, parent); err != nil {
			return t, err
		}
	}
	if t, err = Add(tx, t); err != nil {
		return t, err
	}
	_, err = Change(tx, root.ID, func(root *Task) error {
		root.Delegation.Delegates = append(root.Delegation.Delegates, t.ID)
		return nil
	})
	return t, err
}

// Prod counts an agent's having the task do more. Only a person takes up one that has stopped.
func (t *Task) Prod() error {
	switch err := t.takesWork(); {
	case err != nil:
		return err
	case t.Stop != nil:
		return hint.Forbidden.Refusef("%s is %s (%s), and only a person can have it go on", t.ID, t.State, t.Reason)
	// Half of its moves are left to the task, so that no other can make it fail.
	case t.Delegation.Prods >= MaxProds, t.Delegation.Prods > 0 && 2*t.Moves > cmp.Or(t.Flow.MaxMoves, workflow.DefaultMaxMoves):
		return hint.With(hint.Forbidden.Refusef("agents have set %s going %d times with no person acting", t.ID, t.Delegation.Prods), "Finish your turn, or ask the user.")
	}
	t.Delegation.Prods++
	return nil
}

// MoveForAgent takes the task to a step once all on its agenda is done, unless that
// would spare it something that its workflow asks for.
func (t *Task) MoveForAgent(name string) error {
	here := t.CurrentStep()
	to, ok := t.Flow.Destination(t.Step, name)
	if !ok {
		return t.noSuchStep(name)
	}
	ahead := slices.Index(t.Flow.Names(), to.Name) - slices.Index(t.Flow.Names(), here.Name)
	var why string
	switch {
	case t.SkipsApproval(name), t.Wish != nil && t.Wish.ByPerson:
		why = "that is for a person to say"
	case here.Mode != "" && (to.Mode == "" || config.LooserMode(to.Mode, here.Mode)):
		why = "its agent may do more there"
	case ahead > 1:
		why = "that skips a step"
	case t.Proof == nil && t.turnOf(t.Session) < 0:
		why = "its work has not begun"
	case ahead == 1 && slices.ContainsFunc(here.OnTurnComplete, func(a workflow.Action) bool { return a.Kind != workflow.Move }):
		why = here.Name + " has more to do once its turn is complete"
	}
	if why != "" {
		return hint.Forbidden.Refusef("an agent can't move %s to %s: %s", t.ID, to.Name, why)
	}
	if err := t.Prod(); err != nil {
		return err
	}
	t.drop(func(i Item) bool { return i.Kind == workflow.Move && i.Cause == byAgent })
	t.Agenda = append(t.Agenda, t.item(workflow.Move, to.Name, byAgent))
	return nil
}

// TellSession gives one of the task's sessions a message, and has it run.
func (t *Task) TellSession(tx *store.Tx, sessionID string, m session.UserMessage) error {
	if sessionID == "" || sessionID == t.Session {
		return t.Hear(tx, m)
	}
	_, err := session.Post(tx, sessionID, m)
	return cmp.Or(err, t.Rouse(tx, sessionID))
}

// RetargetFirst has a change of repositories made before a turn that is parked goes on.
func (t *Task) RetargetFirst() {
	if len(t.Agenda) > 1 && t.Agenda[1].Kind == Retarget && t.Head().Kind == Turn && t.InHand != t.Head().ID {
		t.Agenda[0], t.Agenda[1] = t.Agenda[1], t.Agenda[0]
	}
}
