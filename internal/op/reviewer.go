package op

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"strings"

	"reeve/internal/agent/session"
	"reeve/internal/guard/access"
	"reeve/internal/platform/hint"
	"reeve/internal/platform/store"
	"reeve/internal/work/board"
	"reeve/internal/work/review"
)

func reviewerOps() []Operation {
	return []Operation{ReviewTask(), RequestWalkthrough(), WriteWalkthrough(), ShowWalkthrough()}
}

// TaskReview is how a task's review stands.
type TaskReview struct {
	Open review.Count `json:"open"`
	// Latest is a person's last word on the work.
	Latest *board.Review `json:"latest,omitempty"`
	// Reviewer is how the last reviewing agent ended.
	Reviewer       *board.ReviewerEnded `json:"reviewer,omitempty"`
	HasWalkthrough bool                 `json:"has_walkthrough,omitempty"`
}

func reviewOf(r store.Reader, t board.Task) (TaskReview, error) {
	open, errOpen := review.CountOpen(r, t.ID)
	_, walkthrough, errWalkthrough := store.Last[review.Walkthrough](r, t.ID)
	ended, seq, err := store.Last[board.ReviewerEnded](r, t.ID)
	d := TaskReview{Open: open, Latest: t.Review, HasWalkthrough: walkthrough > 0}
	if seq > 0 {
		d.Reviewer = &ended
	}
	return d, cmp.Or(errOpen, errWalkthrough, err)
}

// ReviewerInput says who is to read a task's change, and with what in mind.
type ReviewerInput struct {
	TaskText
	Agent string `json:"agent,omitempty" value:"AGENT" doc:"a named agent, acp:COMMAND or script:COMMAND; by default the task's"`
	Once
}

// A Reviewing is a reviewer that has been set going.
type Reviewing struct {
	Session string     `json:"session"`
	Task    TaskDetail `json:"task"`
}

// ReviewTask has an agent look for findings, in a fresh session that can change nothing.
func ReviewTask() Op[ReviewerInput, Reviewing] {
	return reading(review.ToFind, Spec{Name: "task review", Summary: "Have a fresh agent review a task's change", Route: "POST /v1/tasks/{id}/review"})
}

// RequestWalkthrough has such an agent write a walkthrough.
func RequestWalkthrough() Op[ReviewerInput, Reviewing] {
	return reading(review.ToGuide, Spec{Name: "walkthrough request", Summary: "Have an agent explain a task's change step by step", Route: "POST /v1/tasks/{id}/walkthrough"})
}

// reading defines an operation that starts a reviewer on a job.
func reading(job string, s Spec) Op[ReviewerInput, Reviewing] {
	s.Scope, s.Status = access.Run, http.StatusAccepted
	return define(func(n *Node, ctx context.Context, in ReviewerInput) (out Reviewing, err error) {
		m := session.UserMessage{Source: session.FromPerson, By: access.From(ctx).Name}
		in.Agent = strings.TrimSpace(in.Agent)
		unfit := n.withChange(ctx, in.ID, func(t board.Task, c *review.Change) (err error) {
			if err := cmp.Or(in.check(MaxAnswerText), n.checkReviewer(ctx, t, in.Agent)); err != nil {
				return err
			}
			m.Text, err = c.Brief(ctx, job, in.Text)
			return err
		})
		out.Session, err = n.create(ctx, in.Once, "", func(tx *store.Tx) (id string, err error) {
			if unfit != nil {
				return "", unfit
			}
			err = alter(tx, in.ID, func(t *board.Task) (err error) {
				id, err = t.StartReviewer(tx, in.Agent, m)
				return err
			})
			return id, err
		})
		if err == nil {
			out.Task, err = n.showTask(ctx, in.TaskID)
		}
		return out, err
	}, s)
}

func (n *Node) checkReviewer(ctx context.Context, t board.Task, agent string) error {
	w, err := n.site(ctx, t.Dir)
	if err != nil || agent == "" {
		return err
	}
	keys, errKeys := n.secrets(ctx, w.settings)
	if _, err = n.resolveAgent(ctx, w, agent); err != nil || errKeys != nil {
		return cmp.Or(err, errKeys)
	}
	return keys.refuseIn(Options{Agent: agent})
}

// holdReviewer keeps a reviewer, or a step's agent, from having done, through the board, what it can't do itself.
func (n *Node) holdReviewer(ctx context.Context, a access.Agent, s Spec) error {
	if a.Task == "" || !s.Changes() || slices.Contains([]string{"review finding", "walkthrough write", "ask person"}, s.Name) {
		return nil
	}
	t, err := board.Find(n.Store.Read(ctx), a.Task)
	if err == nil && s.Name == StartTask().Name && standsIn(t, a) {
		return hint.Forbidden.Refusef("the subtasks that are added in this step or session wait for a person to start them")
	}
	if err == nil && t.IsReviewer(a.Session) {
		return hint.With(hint.Forbidden.Refusef("a reviewer only reads, and may not use `reeve %s`", s.Name), "Report it as a finding.")
	}
	return err
}

// WalkthroughInput is a whole walkthrough.
type WalkthroughInput struct {
	TaskID
	Steps []review.Step `json:"steps" required:"true" audit:"-" doc:"in the order that they are to be read"`
}

// WriteWalkthrough replaces a task's walkthrough, if each step fits its diff.
func WriteWalkthrough() Op[WalkthroughInput, review.Walkthrough] {
	write := func(n *Node, ctx context.Context, in WalkthroughInput) (w review.Walkthrough, err error) {
		err = n.withChange(ctx, in.ID, func(t board.Task, c *review.Change) (err error) {
			if w, err = c.Check(ctx, in.Steps, access.From(ctx).Name); err != nil {
				return err
			}
			return n.write(ctx, func(tx *store.Tx) error { return tx.Append(t.ID, w) })
		})
		return w, err
	}
	return define(write, Spec{Name: "walkthrough write", Summary: "Explain a task's change step by step", Route: "PUT /v1/tasks/{id}/walkthrough", Scope: access.Run})
}

// ShowWalkthrough gives a task's walkthrough, with each step's lines of the diff.
func ShowWalkthrough() Op[TaskID, review.Tour] {
	show := func(n *Node, ctx context.Context, in TaskID) (tour review.Tour, err error) {
		err = n.withChange(ctx, in.ID, func(_ board.Task, c *review.Change) (err error) {
			tour, err = c.Tour(ctx)
			return err
		})
		return tour, err
	}
	return define(show, Spec{Name: "walkthrough show", Summary: "Read a task's change step by step", Route: "GET /v1/tasks/{id}/walkthrough", Scope: access.Read})
}
