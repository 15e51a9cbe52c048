package land

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"reeve/internal/platform/git"
	"reeve/internal/platform/hint"
	"reeve/internal/work/checkout"
)

// A Landing is what Advance did.
type Landing struct {
	Parked []Parked `json:"parked,omitempty"`
}

// Parked is a move that went to a side branch, since its target could not take it.
type Parked struct {
	Repository string `json:"repository"`
	Target     string `json:"target"`
	Branch     string `json:"branch"`
	Why        string `json:"why"`
}

// Advance moves each target to the candidate, or parks the move. It first looks
// up what has been done, so it is safe to call again. It returns ErrMoved if a
// target has moved since the candidate was made.
//
// Once one repository has its move, the others follow: one whose target has
// moved by then is parked.
func Advance(ctx context.Context, files *checkout.Checkout, c Candidate) (Landing, error) {
	var steps []*step
	defer func() {
		for _, s := range steps {
			s.mover.Close()
		}
	}()
	// Turns are taken in one order, so that two landings can't each wait for the other.
	for _, m := range slices.SortedFunc(slices.Values(c.Moves), func(a, b Move) int {
		return cmp.Compare(git.Identify(a.Repository), git.Identify(b.Repository))
	}) {
		s, err := begin(ctx, files, m)
		if err != nil {
			return Landing{}, err
		}
		steps = append(steps, s)
	}
	begun := slices.ContainsFunc(steps, func(s *step) bool { return s.landed || s.parked })
	if !begun && slices.ContainsFunc(steps, (*step).isStale) {
		return Landing{}, ErrMoved
	}
	var landing Landing
	for _, s := range steps {
		why, err := s.take(ctx, begun)
		if err != nil && begun && len(steps) > 1 {
			return landing, fmt.Errorf("the work has landed in another repository, but not yet in %s: %w", s.Repository, err)
		} else if err != nil {
			return landing, err
		}
		if begun = true; why != "" {
			landing.Parked = append(landing.Parked, Parked{s.Repository, s.Target, s.now.Side, why})
		}
	}
	return landing, nil
}

// A step is a move, with the turn to make it and how its target stands.
type step struct {
	Move
	part           *checkout.Checkout
	mover          *git.Mover
	now            checkout.Target
	landed, parked bool // the target has To; the side branch has
}

func begin(ctx context.Context, files *checkout.Checkout, m Move) (s *step, err error) {
	s = &step{Move: m}
	if s.part, err = partFor(files, m.Repository); err != nil {
		return nil, err
	}
	if s.mover, err = s.part.Mover(ctx); err != nil {
		return nil, err
	}
	if err := s.lookUp(ctx); err != nil {
		s.mover.Close()
		return nil, err
	}
	return s, nil
}

func (s *step) lookUp(ctx context.Context) (err error) {
	if s.now, err = s.part.Branch(ctx, s.Target); err != nil {
		return err
	}
	if s.landed, err = s.now.Store.Holds(ctx, s.now.At, s.To); err == nil {
		s.parked, err = s.now.Store.Holds(ctx, s.now.Parked, s.To)
	}
	return err
}

func (s *step) isStale() bool { return s.now.At != s.At || s.now.Parked != s.Parked }

// take makes the move, and returns why it is parked, or "" if the target has it.
func (s *step) take(ctx context.Context, mustGoOn bool) (why string, err error) {
	if !s.landed {
		if why, err = s.tryTarget(ctx); errors.Is(err, ErrMoved) && (mustGoOn || s.parked) {
			why, err = s.Target+" moved while the work was landing", nil
		}
	}
	switch {
	case err != nil:
		return "", err
	case why == "":
		return "", s.dropSide(ctx)
	case s.parked:
		return why, nil
	case s.now.Parked != s.Parked && s.now.Parked != "":
		return "", ErrMoved
	}
	err = s.mover.Move(ctx, s.now.Side, s.now.Parked, s.To)
	if errors.Is(err, git.ErrBranchMoved) {
		return "", ErrMoved
	} else if err != nil {
		return "", hint.With(fmt.Errorf("%s, and %s can't take the work either: %w", why, s.now.Side, err), "Clear one of the two, and land again.")
	}
	return why, nil
}

// tryTarget moves the target itself, or returns why it can't be.
func (s *step) tryTarget(ctx context.Context) (why string, err error) {
	if err := s.now.Source.Receive(ctx, s.now.Store, s.To, s.At, s.Target, s.now.Side, s.part.Plan().Branch); err != nil {
		return "", err
	}
	if w := s.Work; w != (Stretch{}) && !s.parked {
		note := checkout.Landing{To: s.To, Base: w.Base, Upto: w.Upto}
		if w.Reverted {
			note.Upto, note.Reverted = w.Since, true
		}
		if err := s.part.NoteLanding(note); err != nil {
			return "", err
		}
	}
	switch {
	case s.now.At != s.At:
		return "", ErrMoved
	case s.Held != "":
		return s.Held, nil
	}
	err = s.mover.Move(ctx, s.Target, s.At, s.To)
	if blocked, ok := errors.AsType[*git.BlockedError](err); ok {
		return blocked.Why, s.noteFolder(ctx)
	} else if errors.Is(err, git.ErrBranchMoved) {
		return "", ErrMoved
	}
	if err == nil {
		s.now.At = s.To
	}
	return "", err
}

// noteFolder returns ErrMoved if the repository is a plain folder, and has
// changed. Nobody commits there, so its changes are merged rather than waited for.
func (s *step) noteFolder(ctx context.Context) error {
	if !s.Folder {
		return nil
	}
	if err := s.mover.NoteFolder(ctx); err != nil {
		return err
	}
	at, err := s.now.Source.Tip(ctx, s.Target)
	if err == nil && at != s.At {
		return ErrMoved
	}
	return err
}

// dropSide deletes the side branch, if the target has all of it.
func (s *step) dropSide(ctx context.Context) error {
	if s.now.Parked == "" {
		return nil
	}
	if has, err := s.now.Store.Holds(ctx, s.now.At, s.now.Parked); err != nil || !has {
		return err
	}
	// The work has landed. A side branch that can't go today goes with the next landing.
	_ = s.mover.Delete(ctx, s.now.Side, s.now.Parked)
	return nil
}

// Push sends what a candidate landed to each target's branch on a remote, by
// default origin. It never forces, and sends nothing if any move is still parked.
func Push(ctx context.Context, c Candidate, remote string) error {
	moves := slices.DeleteFunc(slices.Clone(c.Moves), func(m Move) bool { return m.Folder })
	sources := make([]git.Source, len(moves))
	for i, m := range moves {
		var err error
		if sources[i], err = git.OpenSource(ctx, m.Repository); err != nil {
			return err
		}
		if has, err := sources[i].Contains(ctx, m.Target, m.To); err != nil {
			return err
		} else if !has {
			return hint.With(fmt.Errorf("%s in %s does not have the work, so nothing was pushed", m.Target, m.Repository), "Land it there first.")
		}
	}
	for i, m := range moves {
		if err := sources[i].Push(ctx, cmp.Or(remote, "origin"), m.To, m.Target); hint.IsInvalid(err) {
			return err
		} else if err != nil {
			return hint.With(fmt.Errorf("push %s: %w", m.Target, err), "The work has landed in %s. Pull there if the remote is ahead, and push with git.", m.Repository)
		}
	}
	return nil
}
