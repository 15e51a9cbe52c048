package board

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"reeve/internal/agent/ask"
	"reeve/internal/agent/session"
	"reeve/internal/platform/hint"
	"reeve/internal/platform/store"
	"reeve/internal/platform/text"
	"reeve/internal/work/audit"
	"reeve/internal/work/verify"
	"reeve/internal/work/workflow"
)

// A Proof is what a run that went well has shown of a tree.
type Proof struct {
	Ref
	Tree string `json:"tree"`
	// Full is set if all the task's checks passed, and Checks lists those that passed at once.
	Full   bool         `json:"full,omitempty"`
	Checks []string     `json:"checks,omitempty"`
	Flags  []audit.Flag `json:"flags,omitempty"`
	// Answer is the start of what the agent said of its work.
	Answer string `json:"answer,omitempty"`
	// Output is the answer as a value, if that was to fit a schema.
	Output json.RawMessage `json:"output,omitempty"`
}

// maxAnswer is how many bytes of an answer a task keeps, for the tasks after it.
const maxAnswer = 2000

// Flags returns what the audit or a reviewer found and no person has let pass.
func (t *Task) Flags() []audit.Flag {
	if t.Proof == nil {
		return nil
	}
	return slices.DeleteFunc(slices.Concat(t.Proof.Flags, t.Blockers), func(f audit.Flag) bool { return slices.Contains(t.Accepted, f.Key()) })
}

// Evidence names the result of the run that proved the task, or else of its latest.
func (t *Task) Evidence() Ref {
	if t.Proof != nil && t.Stop == nil {
		return t.Proof.Ref
	}
	return t.Result
}

// Read returns the result that a Ref names, or nil if there is none, or its session
// has been deleted.
func (ref Ref) Read(r store.Reader) (*verify.RunEnded, error) {
	if ref.Seq == 0 {
		return nil, nil
	}
	events, err := r.Events(ref.Session, ref.Seq-1, 1)
	if err != nil || len(events) == 0 {
		return nil, err
	}
	ended := new(verify.RunEnded)
	return ended, json.Unmarshal(events[0].Data, ended)
}

// NewSession makes another session in the task's checkout. With no agent, the step's works in it.
func (t *Task) NewSession(tx *store.Tx, agent string) (string, error) {
	id := store.NewID()
	return id, session.Create(tx, id, session.Created{Workspace: t.Workspace, Task: t.ID, Dir: t.Dir, Title: session.Title(t.Title), Agent: agent, Study: t.Study})
}

// EnsureSession gives the task a session, if it has none.
func (t *Task) EnsureSession(tx *store.Tx) error {
	if t.Session != "" {
		if s, err := store.Optional(session.Find(tx.Reader, t.Session)); err != nil || s.ID != "" {
			return err
		}
	}
	id, err := t.NewSession(tx, "")
	t.Session, t.Briefed = id, false
	return err
}

func (t *Task) turn(sessionID string) Item {
	item := t.item(Turn, "", "")
	item.Session, item.Reading = sessionID, t.IsReviewer(sessionID)
	return item
}

func (t *Task) startAgent(tx *store.Tx, item Item) error {
	// The message that brought the task to this step is what the agent has to go by.
	if i := t.turnOf(t.Session); i >= 0 {
		t.Agenda[0] = t.Agenda[i]
		t.Agenda = slices.Delete(t.Agenda, i, i+1)
		return nil
	}
	if t.Planning() && t.Pursuit.Preset != nil {
		return t.proposePreset(tx)
	}
	if t.undecided() {
		t.replace(t.item(Spawn, "", ""), t.item(awaitWays, "", ""))
		return nil
	}
	if !t.mayGoRound() {
		return nil
	}
	if err := cmp.Or(t.EnsureSession(tx), t.brief(tx, cmp.Or(item.Arg, t.CurrentStep().Prompt))); err != nil {
		return err
	}
	t.replace(t.turn(t.Session))
	return session.SetDue(tx, t.Session, tx.Now)
}

func (t *Task) startJudging(tx *store.Tx, item Item) error {
	if err := t.EnsureSession(tx); err != nil {
		return err
	}
	turn := t.turn(t.Session)
	// A message that comes meanwhile must not take the turn away.
	if turn.Judging, turn.Alone = true, item.Alone; item.Cause == afterStop {
		turn.Cause = afterStop
	}
	t.replace(turn)
	return resume(tx, t.Session)
}

func resume(tx *store.Tx, sessionID string) error {
	return cmp.Or(tx.Append(sessionID, session.ResumeRequested{By: "reeve"}), session.SetDue(tx, sessionID, tx.Now))
}

// Rouse has the task run one of its sessions, which has been given input or an answer.
func (t *Task) Rouse(tx *store.Tx, sessionID string) error {
	if err := t.takesWork(); err != nil {
		return err
	}
	if t.IsReviewer(sessionID) {
		return t.rouseReviewer(tx, sessionID)
	}
	if t.Pursuit != nil && t.CurrentStep().Does(workflow.RunPlan) {
		return hint.With(hint.Conflict.Refusef("the goal %s has no agent of its own while its tasks run", t.ID),
			"Message one of them, or change the goal: reeve goal amend %s TEXT", t.ID)
	}
	if t.Planning() && sessionID != t.Session {
		return hint.With(hint.Conflict.Refusef("the goal %s has only its planner, until a plan goes ahead", t.ID), "Change it with: reeve goal amend %s TEXT", t.ID)
	}
	if t.undecided() {
		return hint.With(hint.Conflict.Refusef("%s has no agent of its own until one of its ways is kept", t.ID), "Message one of them. See: reeve task compare %s", t.ID)
	}
	// A signal was for the work that stopped, and not for what is asked after it.
	if t.Stop != nil && sessionID == t.Session {
		t.Signal = nil
	}
	t.Stop, t.Held = nil, false
	if i := t.turnOf(sessionID); i >= 0 {
		queued, err := session.CountInbox(tx.Reader, sessionID, "")
		t.Agenda[i].Judging = t.Agenda[i].Judging && queued == 0
		return cmp.Or(err, session.SetDue(tx, sessionID, tx.Now))
	}
	// What was to follow the last turn follows this one, and a person's word to land
	// was for the work that they saw.
	t.drop(func(i Item) bool { return i.Cause == byTurn || i.Cause == byLanding })
	if t.Wish != nil {
		t.Wish.ByPerson = false
	}
	var before []Item
	if sessionID == t.Session {
		t.Signal, before = nil, t.items(t.CurrentStep().OnTurnStart, "")
	}
	t.soon(append(before, t.turn(sessionID))...)
	return session.SetDue(tx, sessionID, tx.Now)
}

// Tell sends the task's agent a message, after the task itself if that is news to it.
func (t *Task) Tell(tx *store.Tx, m session.UserMessage) (id string, err error) {
	if err := cmp.Or(t.takesWork(), t.EnsureSession(tx)); err != nil {
		return "", err
	}
	if !t.Briefed {
		if err := t.brief(tx, ""); err != nil {
			return "", err
		}
	}
	if id, err = session.Post(tx, t.Session, m); err != nil {
		return "", err
	}
	return id, t.Rouse(tx, t.Session)
}

// awaitTurn waits for as long as the session has more to do, and then takes its result.
func (t *Task) awaitTurn(tx *store.Tx, item Item) (*rest, error) {
	s, err := store.Optional(session.Find(tx.Reader, item.Session))
	switch {
	case err != nil:
		return nil, err
	case s.ID == "":
		t.replace()
		return nil, nil
	case s.Due.After(tx.Now):
		return &rest{state: Waiting, reason: "waits for a quota, until " + s.Due.Local().Format(time.DateTime), due: s.Due}, nil
	case !s.Due.IsZero():
		return t.awaitWorker(item, s.Due), nil
	}
	ended, err := t.NoteResult(tx.Reader, s.ID)
	if err != nil {
		return nil, err
	}
	if item.Reading && ended.Outcome != session.NeedsPerson {
		return nil, t.endReviewer(tx, item, ended)
	}
	switch ended.Outcome {
	case session.NeedsPerson:
		return t.awaitAnswer(tx, item)
	case session.Verified, session.Completed:
		t.complete(item, ended)
	default:
		if !t.failsLast(item, ended) {
			t.giveUp(ended)
		}
	}
	return nil, nil
}

// NoteResult takes note of a session's latest run, and of the branch that has its work.
func (t *Task) NoteResult(r store.Reader, sessionID string) (verify.RunEnded, error) {
	ended, seq, err := store.Last[verify.RunEnded](r, sessionID)
	if !t.IsReviewer(sessionID) {
		t.Result, t.Branch = Ref{sessionID, seq}, cmp.Or(ended.Branch, t.Branch)
	}
	return ended, err
}

// awaitAnswer parks a task whose agent has asked something.
func (t *Task) awaitAnswer(tx *store.Tx, item Item) (*rest, error) {
	asks, err := ask.ListOpen(tx.Reader, item.Session, store.Place{}, 1)
	if err != nil || len(asks) == 0 {
		return nil, cmp.Or(err, session.SetDue(tx, item.Session, tx.Now))
	}
	a := asks[0]
	return &rest{
		state: Waiting, reason: text.Shorten(text.Line(fmt.Sprintf("asks: %s %s", a.Tool, a.Summary)), 200),
		hint: fmt.Sprintf("Answer with: reeve ask answer %s %s", a.ID, a.Answers()),
	}, nil
}

func (t *Task) complete(item Item, ended verify.RunEnded) {
	t.replace()
	t.prove(ended)
	step := t.CurrentStep()
	if step.Wants() == workflow.Red && !item.Judging {
		t.RedTree = ended.Tree
	}
	if (!item.Judging || item.Cause == afterStop) && item.Session == t.Session && (!step.Signal || t.Signal != nil) {
		t.Agenda = append(t.Agenda, t.items(step.OnTurnComplete, byTurn)...)
	}
}

// prove notes what a run has shown. One that changed nothing takes nothing away.
func (t *Task) prove(ended verify.RunEnded) {
	proof := &Proof{Ref: t.Result, Tree: ended.Tree, Flags: ended.Flags, Output: ended.Output, Answer: text.Shorten(strings.TrimSpace(ended.Answer), maxAnswer)}
	if t.Accepted = Union(t.Accepted, ended.LetPass); t.Contest != nil && !t.Briefed {
		proof.Answer, proof.Output = t.Contest.Answer, t.Contest.Output
	}
	var passed []string
	for _, c := range ended.Checks {
		if c.Passed && !c.Stale {
			if passed = append(passed, c.Command); !c.Flaky {
				proof.Checks = append(proof.Checks, c.Command)
			}
		}
	}
	for _, j := range ended.Judgements {
		if j.Passed && !j.Stale {
			passed = append(passed, j.Criterion)
		}
	}
	proof.Full = ended.Outcome == session.Verified && !slices.ContainsFunc(slices.Concat(t.Verify, t.Criteria), func(c string) bool { return !slices.Contains(passed, c) })
	if old := t.Proof; old == nil || old.Tree != proof.Tree || proof.Full || !old.Full {
		if t.Proof = proof; old != nil {
			if proof.Answer = cmp.Or(proof.Answer, old.Answer); proof.Output == nil {
				proof.Output = old.Output
			}
		}
	}
}

func (t *Task) giveUp(ended verify.RunEnded) {
	if t.Proof != nil && ended.Tree != "" && (t.Proof.Tree != ended.Tree || ended.Outcome == session.Unverified) {
		t.Proof = nil
	}
	if len(t.Agenda) > 1 && t.Agenda[1].Cause == byPerson && t.Agenda[1].Kind == workflow.Move {
		t.replace()
		return
	}
	t.Stop = &Stop{State: Failed, Outcome: ended.Outcome, Reason: ended.Reason}
	switch ended.Outcome {
	case session.Unverified:
		t.Stop.State = Unverified
	case session.Aborted:
		t.Stop.State = Waiting
	}
	t.Stop.Hint = strings.TrimSpace(fmt.Sprintf("%s\nGo on with `reeve task retry %s`, or `reeve task message %[2]s TEXT`.", ended.Hint, t.ID))
	if t.Pursuit != nil && ended.Outcome == session.Limit {
		t.Stop.Hint = t.adviceAtCap()
	} else if t.Pursuit != nil {
		t.Stop.Hint = strings.TrimSpace(fmt.Sprintf("%s\nGo on with `reeve goal resume %s`, or first change it with `reeve goal amend %[2]s`.", ended.Hint, t.ID))
	}
}

// Reprove has the checks run on the files as they are, before anything builds on them.
func (t *Task) Reprove() { t.reprove(t.item(workflow.Verify, "", "")) }

func (t *Task) reprove(check Item) {
	if !slices.ContainsFunc(t.Agenda, func(i Item) bool {
		return i.Kind == workflow.Verify || i.Kind == Turn && !i.Reading && i.ID != t.InHand
	}) {
		t.soon(check)
	}
}

// reproveAfter is Reprove if another task's run has changed what this one proved.
func (t *Task) reproveAfter(r store.Reader, run Ref) error {
	ended, err := run.Read(r)
	if ended != nil && t.Proof != nil && t.Landing == nil && ended.Tree != t.Proof.Tree {
		t.Reprove()
	}
	return err
}
