package board

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"reeve/internal/agent/ask"
	"reeve/internal/agent/session"
	"reeve/internal/platform/hint"
	"reeve/internal/platform/store"
	"reeve/internal/work/checkout"
	"reeve/internal/work/workflow"
)

// What follows is what people and agents can do to a task, inside Change.

// takesWork refuses more work for a task that is past it.
func (t *Task) takesWork() error {
	switch {
	case t.Reverted != nil, t.Landing != nil, t.State == Landed:
		return hint.With(hint.Conflict.Refusef("%s has landed", t.ID), "Add a task for what is left: reeve task add TITLE --after %s", t.ID)
	case t.Intent != nil:
		return hint.With(hint.Conflict.Refusef("%s is landing", t.ID), "Let that finish: reeve task land %s", t.ID)
	case t.Part != nil && t.Part.Dropped:
		return hint.With(hint.Conflict.Refusef("a new plan has taken the place of %s", t.ID), "Say what is missing with: reeve goal amend %s TEXT", t.Goal)
	case t.Archived:
		return hint.With(hint.Conflict.Refusef("%s is archived", t.ID), "Bring it back with: reeve task restore %s", t.ID)
	case t.Stop != nil && t.Stop.State == Cancelled:
		return hint.With(hint.Conflict.Refusef("%s is cancelled", t.ID), "Bring it back with: reeve task retry %s", t.ID)
	}
	return nil
}

// Start lets a task go that was made without starting.
func (t *Task) Start() error {
	t.Held = false
	return t.takesWork()
}

// Hear takes a message from outside. For a task that has yet to start it is a comment,
// and so part of its brief.
func (t *Task) Hear(tx *store.Tx, m session.UserMessage) error {
	if err := t.takesWork(); err != nil {
		return err
	}
	if !t.Fixed && !t.Briefed {
		return cmp.Or(tx.Append(t.ID, Comment{m.Text, m.By, m.Source == session.FromAgent}), t.Attach(tx, m.Attachments))
	}
	_, err := t.Tell(tx, m)
	return err
}

// Reject turns down the work that a task offers. With words, its agent goes back to it.
func (t *Task) Reject(tx *store.Tx, words, by string) (err error) {
	switch {
	case t.Ask != "" && (t.Landing == nil || words == ""):
		_, err = ask.Settle(tx, t.Ask, ask.Answer{Decision: ask.Deny, Text: words, By: by})
	case words == "":
		err = hint.With(hint.Conflict.Refusef("%s is %s, and waits for no approval", t.ID, t.State), "Say what to change, or drop it: reeve task cancel %s", t.ID)
	default:
		err = cmp.Or(t.noteReview(tx, false, by), t.Hear(tx, session.UserMessage{Source: session.FromPerson, By: by, Text: words}))
	}
	return err
}

// Recheck has the files judged as they are, such as after a person has changed them.
func (t *Task) Recheck() error {
	if err := t.takesWork(); err != nil {
		return err
	}
	if !t.Fixed {
		return hint.With(hint.Conflict.Refusef("%s has no files yet", t.ID), "Start it with: reeve work --task %s", t.ID)
	}
	switch head := t.Head(); {
	case t.leads(), t.Planning():
		// Its files are checked once the work is in them.
		return nil
	case t.Stop != nil && head.Kind == Turn:
		// If they pass, the turn that stopped counts as complete.
		t.replace(t.recheck(afterStop))
	case head.Kind == replan && !t.CurrentStep().Does(workflow.RunPlan):
		t.Agenda = []Item{t.item(enter, t.Step, byPerson)}
	default:
		t.reprove(t.recheck(""))
	}
	t.Stop = nil
	return nil
}

// Cancel stops the task. Its checkout, its branch and its agenda stay, for Retry.
func (t *Task) Cancel(tx *store.Tx, by string) error {
	if t.State == Cancelled {
		return nil
	}
	if t.Intent != nil && t.Stop != nil {
		// The intent stays, so that a retry finds out what became of it.
		t.Stop = &Stop{State: Cancelled, Outcome: session.Aborted, Reason: "cancelled by " + by + " after its landing failed, so its target may or may not have it"}
		return nil
	}
	if err := t.takesWork(); err != nil {
		return err
	}
	t.Stop, t.Wish = &Stop{State: Cancelled, Outcome: session.Aborted, Reason: "cancelled by " + by}, t.wishOfGoal()
	t.drop(func(i Item) bool { return i.Kind == workflow.Land && i.Cause == byTurn })
	return t.stopTurns(tx, by)
}

func (t *Task) stopTurns(tx *store.Tx, by string) error {
	for _, item := range t.Agenda {
		if item.Kind != Turn {
			continue
		}
		if err := cmp.Or(tx.Append(item.Session, session.CancelRequested{By: by}), ask.WithdrawAll(tx, item.Session)); err != nil {
			return err
		}
	}
	return nil
}

// Retry has a task that stopped go on from where it was, with fresh attempts and caps.
func (t *Task) Retry(tx *store.Tx) error {
	stop := t.Stop
	if t.Stop = nil; t.Intent == nil {
		if err := t.takesWork(); err != nil {
			return err
		}
	}
	if stop == nil {
		return hint.With(hint.Conflict.Refusef("%s is %s, and has not stopped", t.ID, t.State), "%s", t.Hint)
	}
	if t.Moves, t.Rounds, t.Resuming = 0, 0, t.Pursuit != nil || t.Head().Kind == awaitWays; t.Head().Kind == replan {
		t.Pursuit.Replans = 0
	}
	if err := t.handBack(tx); err != nil {
		return err
	}
	for _, item := range t.Agenda {
		if item.Kind == Turn {
			if err := resume(tx, item.Session); err != nil {
				return err
			}
		}
	}
	return nil
}

// handBack tells the agent why the turn that the task stopped at was not accepted, if that is so.
func (t *Task) handBack(tx *store.Tx) error {
	head := t.Head()
	ended, err := t.Result.Read(tx.Reader)
	if head.Kind != Turn || !t.Briefed || ended == nil || ended.Outcome != session.Unverified {
		return err
	}
	t.Agenda[0].Judging = false
	report := "The work was not accepted: " + ended.Reason + ". Try again.\n" + complaints(ended)
	_, err = session.Post(tx, head.Session, session.UserMessage{Source: session.FromVerifier, Text: report})
	return err
}

// MoveTo takes the task to a step, once the turn under way has ended, or else now.
func (t *Task) MoveTo(tx *store.Tx, name, by string, now bool) error {
	step, ok := t.Flow.Destination(t.Step, name)
	if !ok {
		return t.noSuchStep(name)
	}
	if t.Landing != nil {
		t.Step = step.Name
		return nil
	}
	if err := cmp.Or(t.takesWork(), t.RefuseWhileLeading()); err != nil {
		return err
	}
	if t.Held = false; !t.Started {
		t.Step, t.Agenda = step.Name, []Item{t.item(enter, step.Name, byPerson)}
		return nil
	}
	if now || t.Stop != nil {
		if err := t.stopTurns(tx, by); err != nil {
			return err
		}
		t.Proof = t.provedBefore()
		t.Stop, t.Agenda = nil, nil
	}
	t.drop(func(i Item) bool { return i.Kind == workflow.Move && i.Cause == byPerson })
	t.soon(t.item(workflow.Move, step.Name, byPerson))
	return nil
}

func (t *Task) noSuchStep(name string) error {
	return hint.With(hint.Invalidf("%s can't move from %s to %.40q", t.ID, t.Step, name), "The steps of %s are: %s.", t.Workflow, strings.Join(t.Flow.Names(), ", "))
}

// SkipsApproval reports whether a move would take the task past a person's say, or to a
// step that lands it.
func (t *Task) SkipsApproval(name string) bool {
	to, _ := t.Flow.Destination(t.Step, name)
	names := t.Flow.Names()
	here, there := slices.Index(names, t.Step), slices.Index(names, to.Name)
	has := func(kind workflow.Kind, actions ...[]workflow.Action) bool {
		return slices.ContainsFunc(slices.Concat(actions...), func(a workflow.Action) bool { return a.Kind == kind })
	}
	return t.Ask != "" || t.Pursuit != nil || has(workflow.Land, to.OnEnter) || slices.ContainsFunc(t.Flow.Steps[here:max(here, there)], func(s workflow.Step) bool {
		return has(workflow.Approval, s.OnEnter, s.OnTurnComplete)
	})
}

// provedBefore returns the task's proof, unless a turn may have changed the files since.
func (t *Task) provedBefore() *Proof {
	if slices.ContainsFunc(t.Agenda, func(i Item) bool { return i.Kind == Turn && !i.Reading }) {
		return nil
	}
	return t.Proof
}

// FinishStep records the word that the step is finished, and reports whether it was the
// first. The step's checks still decide.
func (t *Task) FinishStep(tx *store.Tx, s Signal) (first bool, err error) {
	if err := t.takesWork(); err != nil || t.Signal != nil {
		return false, err
	}
	step := t.CurrentStep()
	t.Signal = &Signal{t.Step, tx.Mask(s.Summary), tx.Mask(s.HandOff)}
	// A turn that is under way goes on from here when it ends.
	if step.Signal && t.Proof != nil && t.turnOf(t.Session) < 0 {
		t.Agenda = append(t.Agenda, t.items(step.OnTurnComplete, byTurn)...)
	}
	return true, tx.Append(t.ID, t.Signal)
}

// Archive takes a task off the board, or puts it back.
func (t *Task) Archive(archived bool) error {
	if archived && (t.State == Running || t.Lane != "" || t.Pursuit != nil && t.Stop == nil && t.leads()) {
		return hint.With(hint.Conflict.Refusef("%s is at work", t.ID), "Wait for it, or first: reeve task cancel %s", t.ID)
	}
	t.Archived, t.ArchiveAt = archived, time.Time{}
	return nil
}

// Attach adds files, which an agent gets when it is told of the task.
func (t *Task) Attach(tx *store.Tx, attachments []session.Attachment) error {
	if len(attachments) == 0 {
		return nil
	}
	t.Attachments = append(t.Attachments, attachments...)
	if err := t.EnsureSession(tx); err != nil {
		return err
	}
	return tx.Append(t.Session, Attached{attachments})
}

// SetChecks replaces the task's checks and criteria. What was proved by the old ones is proved again.
func (t *Task) SetChecks(checks, criteria []string) error {
	if err := t.takesWork(); err != nil || slices.Equal(t.Verify, checks) && slices.Equal(t.Criteria, criteria) {
		return err
	}
	if t.Verify, t.Criteria = checks, criteria; t.Proof != nil || t.State == Running {
		t.Agenda = slices.Insert(t.Agenda, min(len(t.Agenda), t.turnOf(t.Session)+1), t.item(workflow.Verify, "", ""))
	}
	if t.Proof != nil {
		t.Proof.Full = false
	}
	return nil
}

// Retitle gives the task a title. While its agent is at work, the branch gets a name to match.
func (t *Task) Retitle(title string) {
	if title != t.Title && t.Fixed && t.Pursuit == nil && t.Shares == "" && t.turnOf(t.Session) >= 0 {
		t.soon(t.item(Rename, "", ""))
	}
	t.Title = title
}

// SetRepositories changes the task's bases, or gives it more repositories.
func (t *Task) SetRepositories(origins []checkout.Origin) error {
	if t.Shares != "" {
		return hint.With(hint.Conflict.Refusef("%s shares the checkout of %s", t.ID, t.Shares), "Change that task's repositories.")
	}
	if err := t.takesWork(); err != nil || slices.Equal(t.Repositories, origins) {
		return err
	}
	if err := t.refuseForGoal("where it lands"); err != nil {
		return err
	}
	if t.Repositories = origins; t.Fixed {
		t.soon(t.item(Retarget, "", ""))
	}
	return nil
}
