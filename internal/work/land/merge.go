package land

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"reeve/internal/platform/hint"
	"reeve/internal/work/checkout"
)

// maxReplayed bounds the commits that a rebase copies. More are squashed.
const maxReplayed = 200

// Merge puts the delivered commit whose tree is tree onto each target's tip.
// The message is for a merge or a squashed commit. Work whose history may hold a secret
// is squashed, whatever s is. It returns a *checkout.ConflictError if the two can't be merged.
func Merge(ctx context.Context, files *checkout.Checkout, tree string, s Strategy, message string) (Candidate, error) {
	trees, err := files.Split(tree)
	if err := errors.Join(s.Check(), err); err != nil {
		return Candidate{}, err
	}
	return build(ctx, files, func(n int, part *checkout.Checkout, t checkout.Target) (string, Stretch, error) {
		w, err := delivered(ctx, part, t, trees[n])
		if err != nil {
			return "", Stretch{}, err
		}
		span, err := t.Span(ctx, w, t.Tip)
		if err != nil {
			return "", Stretch{}, err
		}
		way := s
		if squash, err := part.MustSquash(ctx, w); err != nil {
			return "", Stretch{}, err
		} else if squash {
			way = BySquash
		}
		to, err := merger{t, w.Commit, span, message}.by(ctx, way)
		return to, Stretch{Base: w.Base, Since: span.Since, Upto: w.Commit}, err
	})
}

// delivered returns a repository's work, once it is sure that this has the tree that was proved.
func delivered(ctx context.Context, part *checkout.Checkout, t checkout.Target, tree string) (checkout.Work, error) {
	w, err := part.Work(ctx)
	if err != nil {
		return w, err
	}
	if err := t.Store.Refresh(ctx, t.Source, w.Commit); err != nil {
		return w, err
	}
	has, err := t.Store.TreeOf(ctx, w.Commit)
	if err == nil && has != tree && w.Commit != tree {
		err = hint.With(fmt.Errorf("the work last delivered to %s is not the tree %.12s that is to land", part.Plan().Source, tree),
			"Run the task again, so that its latest work is checked.")
	}
	return w, err
}

// A merger lands one repository's work.
type merger struct {
	checkout.Target
	work string
	checkout.Span
	message string
}

// by returns the commit that has the work. Every strategy gives it the same files.
func (m merger) by(ctx context.Context, s Strategy) (string, error) {
	tree, err := apply(ctx, m.Target, m.Since, m.work, m.Tip)
	merging := (s == ByMerge || s == "") && m.Joins
	switch {
	case err != nil || tree == "":
		return m.Tip, err
	case merging && m.Since == m.Tip:
		return m.work, nil
	case merging:
		return commit(m.Target, tree, m.message, m.Tip, m.work)
	case s != BySquash:
		if to, err := m.replay(ctx, tree); err != nil || to != "" {
			return to, err
		}
	}
	return commit(m.Target, tree, m.message, m.Tip)
}

// replay copies the work's commits onto the tip, with their authors and
// messages. It returns "" unless they apply one by one, and come to tree.
func (m merger) replay(ctx context.Context, tree string) (string, error) {
	ids, err := m.Store.Between(ctx, m.Since, m.work, maxReplayed+1)
	if err != nil || len(ids) > maxReplayed {
		return "", err
	}
	tip, previous, last := m.Tip, m.Since, ""
	for _, id := range slices.Backward(ids) {
		original, err := m.Store.Read(ctx, id)
		if err != nil || !slices.Equal(original.Parents, []string{previous}) {
			return "", err
		}
		next := tree
		if len(ids) > 1 {
			next, err = apply(ctx, m.Target, previous, id, tip)
		}
		if _, conflict := errors.AsType[*checkout.ConflictError](err); conflict {
			return "", nil
		} else if err != nil {
			return "", err
		}
		if tip == previous {
			tip, last = id, original.Tree
		} else if next != "" || id == m.work {
			// The last commit stays even if it is empty, for its message says what was proved.
			last = cmp.Or(next, last)
			copied := m.Source.NewCommit(cmp.Or(last, tree), original.Message, tip)
			copied.Author = original.Author
			if tip, err = m.Store.Write(copied); err != nil {
				return "", err
			}
		}
		previous = id
	}
	if last != tree {
		return "", nil
	}
	return tip, nil
}

// Revert makes a candidate that takes back what another landed, in one commit
// on each target's tip. It needs nothing of the checkout but its plan.
func Revert(ctx context.Context, files *checkout.Checkout, landed Candidate, message string) (Candidate, error) {
	return build(ctx, files, func(_ int, part *checkout.Checkout, t checkout.Target) (string, Stretch, error) {
		i := slices.IndexFunc(landed.Moves, func(m Move) bool { return m.Repository == part.Plan().Source })
		if i < 0 {
			return t.Tip, Stretch{}, nil
		}
		m := landed.Moves[i]
		if has, err := t.Store.Holds(ctx, t.Tip, m.To); err != nil {
			return "", Stretch{}, err
		} else if !has {
			return "", Stretch{}, hint.With(fmt.Errorf("%s in %s does not have the commit %.12s that landed", t.Name, m.Repository, m.To),
				"If its history was rewritten, revert the change with git.")
		}
		tree, err := apply(ctx, t, m.To, m.From, t.Tip)
		if err != nil || tree == "" {
			return t.Tip, Stretch{}, err
		}
		m.Work.Reverted = !m.Work.Reverted
		to, err := commit(t, tree, message, t.Tip)
		return to, m.Work, err
	})
}

// CatchUp makes a candidate that brings a target up to the branch that landings
// were parked on. It is Proven if that takes no merge. It has no Moves if the
// side branch is gone, and is a *checkout.ConflictError if the two conflict.
func CatchUp(ctx context.Context, files *checkout.Checkout, p Parked) (Candidate, error) {
	part, err := partFor(files, p.Repository)
	if err != nil {
		return Candidate{}, err
	}
	var parked checkout.Target
	c, err := build(ctx, files, func(_ int, other *checkout.Checkout, t checkout.Target) (string, Stretch, error) {
		if other == part {
			if parked = t; len(t.Apart) > 0 {
				return "", Stretch{}, &checkout.ConflictError{Paths: t.Apart}
			}
		}
		return t.Tip, Stretch{}, nil
	})
	switch {
	case err != nil && (len(parked.Apart) == 0 || part.Plan().Folder):
		return Candidate{}, err
	case err != nil:
		return Candidate{}, hint.With(err, "Merge it yourself in %s: git merge %s", p.Repository, p.Branch)
	case parked.Name != p.Target:
		return Candidate{}, fmt.Errorf("the task lands on %s, and not on %s", parked.Name, p.Target)
	}
	c.Proven = parked.Tip == parked.Parked || parked.Tip == parked.At
	if parked.Parked != "" {
		m := moveOf(part.Plan(), parked, parked.Tip, Stretch{})
		m.From = parked.At
		c.Moves = []Move{m}
	}
	return c, nil
}
