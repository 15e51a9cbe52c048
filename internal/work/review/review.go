// Package review lets people and agents read a task's change, and say what they think of it.
//
// Reading takes no lease and never disturbs a run. A note belongs to a line of the tree that
// it was made on, and is only ever shown on that same line, wherever it has moved: else it is
// marked outdated. Nothing that is read from a tree leaves this package unmasked.
package review

import (
	"cmp"
	"context"

	"reeve/internal/guard/secret"
	"reeve/internal/platform/hint"
	"reeve/internal/platform/store"
	"reeve/internal/work/board"
	"reeve/internal/work/checkout"
)

// A Change is one task's work, open for reading.
type Change struct {
	// Span is all of it, from its base to its latest files.
	Span
	task   board.Task
	reader store.Reader
	view   *checkout.View
	masker *secret.Masker
	// latest is the checkout's, which other tasks may share.
	latest checkout.Version
}

// A Span is two trees to compare. With several repositories each is an id for every one, joined by +.
type Span struct {
	From string `json:"from"`
	To   string `json:"to"`
	// Live is set if To is the files of a turn that has not ended.
	Live bool `json:"live,omitempty"`
	// Whole has its hunks hold the unchanged lines too.
	Whole bool `json:"-"`
	// base is the commit that To was built on.
	base string
}

// Open returns a task's change as it is at this moment. The caller closes it.
func Open(ctx context.Context, r store.Reader, dataDir string, t board.Task, masker *secret.Masker) (*Change, error) {
	plan, err := t.Plan(r)
	if err != nil {
		return nil, err
	}
	if !t.Fixed {
		return nil, hint.With(hint.Conflict.Refusef("%s has no files yet", t.ID), "Start it with: reeve work --task %s", t.ID)
	}
	c := &Change{task: t, reader: r, masker: masker}
	if c.view, err = checkout.OpenView(ctx, dataDir, plan); err != nil {
		return nil, err
	}
	if err := c.measure(ctx, plan); err != nil {
		return nil, cmp.Or(err, c.Close())
	}
	return c, nil
}

// Close frees what Open took.
func (c *Change) Close() error { return c.view.Close() }

// measure finds the span. At rest it ends in what was delivered, since that is what would land.
func (c *Change) measure(ctx context.Context, plan checkout.Plan) (err error) {
	t := c.task
	live := t.Head().Kind == board.Turn
	if c.latest, err = c.view.Latest(ctx, live); err != nil {
		return err
	}
	if c.latest.Tree == "" {
		// The checkout is yet to be made, or has been cleaned away.
		if c.latest, err = t.Offered(c.reader); err != nil {
			return err
		}
		c.latest = cmp.Or(c.latest, plan.First())
	}
	c.Span = Span{From: c.latest.Base, To: c.latest.Tree, base: c.latest.Base}
	if t.Shares != "" {
		c.Span, err = c.ownPart(ctx)
	}
	c.Live = live && t.Stop == nil && t.State == board.Running
	return err
}

// SinceReview returns what has changed since a person last approved the work or asked
// for changes, less what was merged from the target. With no review, that is all of it.
func (c *Change) SinceReview(ctx context.Context) (s Span, err error) {
	if s = c.Span; c.task.Review != nil {
		s.From, err = c.view.Apply(ctx, c.task.Review.Tree, c.task.Review.Base, c.base)
	}
	return s, err
}

// Between returns the span between the trees of a diff that was given out earlier. The
// task's own stands in for one that is "".
func (c *Change) Between(ctx context.Context, from, to string) (Span, error) {
	s := Span{From: cmp.Or(from, c.From), To: cmp.Or(to, c.To)}
	if from == "" && to == "" {
		return s, nil
	}
	if _, err := c.view.Changes(ctx, s.From, s.To); err != nil {
		return s, hint.With(hint.Invalidf("those are no trees of %s: %w", c.task.ID, err), "Give the from and to of: reeve task diff %s --json", c.task.ID)
	}
	return s, nil
}
