// Package land puts a task's delivered work on its target branch, in two steps:
// Merge makes a candidate in Reeve's own store, and once the caller has checked
// and recorded that, Advance moves the target to exactly it.
//
// The person's commits, local changes and index are never lost or written over.
// Where they are in the way, the landing is parked on a side branch. Every step
// can be killed and called again, and none lands twice.
package land

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"reeve/internal/platform/git"
	"reeve/internal/platform/hint"
	"reeve/internal/platform/text"
	"reeve/internal/work/checkout"
)

// A Strategy says what a landing adds to the target's history.
type Strategy string

// The strategies. The zero value is ByMerge.
const (
	// ByMerge fast-forwards where it can, and else makes a merge commit.
	ByMerge Strategy = "merge"
	// BySquash makes one commit.
	BySquash Strategy = "squash"
	// ByRebase copies the task's commits.
	ByRebase Strategy = "rebase"
)

// Check returns an error unless s is one of the strategies.
func (s Strategy) Check() error {
	if s == "" || s == ByMerge || s == BySquash || s == ByRebase {
		return nil
	}
	return hint.With(hint.Invalidf("%q is not a way to land", string(s)), "Use merge, squash or rebase.")
}

// ErrMoved means that a target has moved since the candidate was made, which
// must be made and checked again.
var ErrMoved = errors.New("the target has moved")

// A Candidate is a landing that has been worked out, and changes nothing until Advance.
type Candidate struct {
	// Tree is the files of all the repositories as they would be, to be checked.
	Tree string `json:"tree"`
	// Moves is empty if there is nothing to land.
	Moves []Move `json:"moves,omitempty"`
	// Proven is set by CatchUp if Tree has been checked before.
	Proven bool `json:"proven,omitempty"`
}

// A Move is a candidate's part in one repository.
type Move struct {
	Repository string `json:"repository"`
	Target     string `json:"target"`
	// From is the commit that the work was put on, and To the result.
	From string `json:"from"`
	To   string `json:"to"`
	// At and Parked are where the target and its side branch were.
	At     string `json:"at"`
	Parked string `json:"parked,omitempty"`
	// Held, if set, is why this can only go to the side branch.
	Held string `json:"held,omitempty"`
	// Work is the part of the task's work that this lands, or that it reverts.
	Work Stretch `json:"work,omitzero"`
	// Folder is set if Repository is a plain folder.
	Folder bool `json:"folder,omitempty"`
}

// A Stretch is the commits from Since to Upto of work that began at Base.
type Stretch struct {
	Base     string `json:"base"`
	Since    string `json:"since"`
	Upto     string `json:"upto"`
	Reverted bool   `json:"reverted,omitempty"`
}

// A maker returns what one repository's target is to move to, which is its tip for no move.
type maker func(n int, part *checkout.Checkout, t checkout.Target) (to string, work Stretch, err error)

// build makes a candidate of each repository's move, and names the conflicts of all.
func build(ctx context.Context, files *checkout.Checkout, next maker) (c Candidate, err error) {
	var trees, conflicts []string
	for n, part := range files.Parts() {
		t, err := part.Target(ctx)
		if err != nil {
			return Candidate{}, err
		}
		to, work, err := next(n, part, t)
		if conflict, ok := errors.AsType[*checkout.ConflictError](err); ok {
			for _, path := range conflict.Paths {
				conflicts = append(conflicts, files.Prefix(n)+path)
			}
			continue
		} else if err != nil {
			return Candidate{}, err
		}
		tree, err := t.Store.TreeOf(ctx, to)
		if err != nil {
			return Candidate{}, err
		}
		if trees = append(trees, tree); to != t.Tip {
			c.Moves = append(c.Moves, moveOf(part.Plan(), t, to, work))
		}
	}
	if len(conflicts) > 0 {
		return Candidate{}, &checkout.ConflictError{Paths: conflicts}
	}
	c.Tree = checkout.Join(trees)
	return c, nil
}

func moveOf(plan checkout.Plan, t checkout.Target, to string, work Stretch) Move {
	m := Move{Repository: plan.Source, Target: t.Name, From: t.Tip, To: to, At: t.At, Parked: t.Parked, Work: work, Folder: plan.Folder}
	if len(t.Apart) > 0 {
		m.Held = fmt.Sprintf("%s has commits of its own, and %v", t.Name, &checkout.ConflictError{Paths: t.Apart})
	}
	return m
}

// apply returns the tip's tree with what changed from one commit to another, or
// "" if that changes nothing.
func apply(ctx context.Context, t checkout.Target, from, to, tip string) (string, error) {
	merged, err := t.Apply(ctx, from, to, tip)
	if err != nil {
		return "", err
	} else if len(merged.Conflicts) > 0 {
		return "", &checkout.ConflictError{Paths: merged.Conflicts}
	}
	if was, err := t.Store.TreeOf(ctx, tip); err != nil || was == merged.Tree {
		return "", err
	}
	return merged.Tree, nil
}

// commit writes a commit by the person.
func commit(t checkout.Target, tree, message string, parents ...string) (string, error) {
	message = cmp.Or(strings.TrimSpace(text.Clean(message)), "Work by Reeve")
	return t.Store.Write(t.Source.NewCommit(tree, message, parents...))
}

// partFor returns the checkout of one of a task's repositories.
func partFor(files *checkout.Checkout, repository string) (*checkout.Checkout, error) {
	for _, part := range files.Parts() {
		if git.SameRepository(part.Plan().Source, repository) {
			return part, nil
		}
	}
	return nil, fmt.Errorf("%s is not one of the task's repositories", repository)
}
