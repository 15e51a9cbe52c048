package board

import (
	"cmp"
	"slices"
	"time"

	"reeve/internal/agent/ask"
	"reeve/internal/agent/session"
	"reeve/internal/platform/hint"
	"reeve/internal/platform/store"
	"reeve/internal/platform/text"
	"reeve/internal/work/audit"
	"reeve/internal/work/checkout"
	"reeve/internal/work/verify"
	"reeve/internal/work/workflow"
)

// Reviews is what a task keeps of those who have looked at its work.
type Reviews struct {
	// Review is a person's latest.
	Review *Review `json:"review,omitempty"`
	// Reviewers are the sessions that only read the work.
	Reviewers []string `json:"reviewers,omitempty"`
	// Blockers are their open findings that count as flags, and Objections how often those have changed.
	Blockers   []audit.Flag `json:"blockers,omitempty"`
	Objections int          `json:"objections,omitempty"`
}

// A Review is a person's word on a version of the work. It is an event of the task's stream too.
type Review struct {
	// Approved is false if they asked for changes, or turned it down.
	Approved bool      `json:"approved"`
	By       string    `json:"by"`
	Time     time.Time `json:"time"`
	checkout.Version
}

// ReviewerEnded is the event that says how a reviewer's run went, and what it said last.
type ReviewerEnded struct {
	Session string          `json:"session"`
	Outcome session.Outcome `json:"outcome"`
	Reason  string          `json:"reason,omitempty"`
	Answer  string          `json:"answer,omitempty"`
}

func (Review) EventType() string        { return "task.reviewed" }
func (ReviewerEnded) EventType() string { return "task.reviewer_ended" }

// InCheckout returns a task, and those that work in its checkout.
func InCheckout(r store.Reader, owner string) ([]Task, error) {
	t, err := Find(r, owner)
	if err != nil {
		return nil, err
	}
	sharers, err := t.sharers(r)
	return append(sharers, t), err
}

// Offered returns the work that the task's evidence is of. It is zero if there is none.
func (t *Task) Offered(r store.Reader) (checkout.Version, error) {
	plan, errPlan := t.Plan(r)
	ended, errEnded := t.Evidence().Read(r)
	run, seq, err := store.Last[verify.RunStarted](r, t.Evidence().Session)
	if seq > 0 {
		plan = run.Checkout
	}
	// The proof outlives the session.
	tree := cmp.Or(cmp.Or(ended, &verify.RunEnded{}).Tree, cmp.Or(t.Proof, &Proof{}).Tree)
	if err = cmp.Or(err, errPlan, errEnded); err != nil || tree == "" {
		return checkout.Version{}, err
	}
	return checkout.Version{Base: plan.Bases(), Tree: tree}, nil
}

// noteReview records a person's word on the work that the task offers, if it has any.
func (t *Task) noteReview(tx *store.Tx, approved bool, by string) error {
	offered, err := t.Offered(tx.Reader)
	if err != nil || offered.Tree == "" {
		return err
	}
	t.Review = &Review{approved, by, tx.Now, offered}
	return tx.Append(t.ID, t.Review)
}

// isApproved reports whether a person's latest word is a yes to the work that is proved.
func (t *Task) isApproved() bool {
	return t.Review != nil && t.Review.Approved && t.Proof != nil && t.Review.Tree == t.Proof.Tree
}

// Approve says yes to what the task waits for. If it waits for nothing, and has
// succeeded, the yes is only recorded.
func (t *Task) Approve(tx *store.Tx, by string) error {
	switch {
	case t.Ask != "":
		_, err := ask.Settle(tx, t.Ask, ask.Answer{Decision: ask.Allow, By: by})
		return err
	case t.State == Verified, t.State == Done:
		return t.noteReview(tx, true, by)
	}
	return hint.With(hint.Conflict.Refusef("%s is %s, and waits for no approval", t.ID, t.State), "%s", t.Hint)
}

// SetBlockers replaces the findings that keep the task from landing by itself.
func (t *Task) SetBlockers(blockers []audit.Flag) {
	if slices.Equal(t.Blockers, blockers) {
		return
	}
	// One that is closed and opened again is to be let pass again.
	t.Accepted = slices.DeleteFunc(t.Accepted, func(key string) bool {
		has := func(f audit.Flag) bool { return f.Key() == key }
		return slices.ContainsFunc(t.Blockers, has) && !slices.ContainsFunc(blockers, has)
	})
	t.Blockers, t.Objections = blockers, t.Objections+1
	// An approval that only flags called for comes back if any are left.
	stepAsks := slices.Contains(t.CurrentStep().OnTurnComplete, workflow.Action{Kind: workflow.Approval})
	t.drop(func(i Item) bool {
		return i.Kind == workflow.Approval && i.Arg == "" && (i.Cause == byLanding || i.Cause == byTurn && !stepAsks)
	})
}

// IsReviewer reports whether a session only reads the task's work. Its runs are in plan
// mode, and whatever comes of them leaves the task's proof, branch and step as they are.
func (r Reviews) IsReviewer(sessionID string) bool { return slices.Contains(r.Reviewers, sessionID) }

// StartReviewer has an agent read the work in a fresh session, once any turn under way has ended.
func (t *Task) StartReviewer(tx *store.Tx, agent string, m session.UserMessage) (id string, err error) {
	switch err := t.takesWork(); {
	case err != nil:
		return "", err
	case !t.Fixed:
		return "", hint.With(hint.Conflict.Refusef("%s has no files yet", t.ID), "Start it with: reeve work --task %s", t.ID)
	case t.Stop != nil:
		return "", hint.With(hint.Conflict.Refusef("%s is %s, and starts no agent", t.ID, t.State), "%s", cmp.Or(t.Hint, "Go on with: reeve task retry "+t.ID))
	}
	if id, err = t.NewSession(tx, agent); err != nil {
		return "", err
	}
	t.Reviewers = append(t.Reviewers, id)
	if _, err := session.Post(tx, id, m); err != nil {
		return "", err
	}
	return id, t.rouseReviewer(tx, id)
}

func (t *Task) rouseReviewer(tx *store.Tx, sessionID string) error {
	if t.turnOf(sessionID) < 0 {
		t.soon(t.turn(sessionID))
	}
	return session.SetDue(tx, sessionID, tx.Now)
}

func (t *Task) endReviewer(tx *store.Tx, item Item, ended verify.RunEnded) error {
	t.replace()
	return tx.Append(t.ID, ReviewerEnded{item.Session, ended.Outcome, ended.Reason, text.Shorten(ended.Answer, maxAnswer)})
}
