package git

import (
	"context"
	"errors"
	"strings"
)

// ErrBranchTaken means that a branch is not where it was expected, is checked
// out, or can't be locked.
var ErrBranchTaken = errors.New("the branch is taken")

// Branches returns the names of the person's branches.
func (s Source) Branches(ctx context.Context) ([]string, error) {
	names, err := s.refsUnder(ctx, "refs/heads")
	for i, name := range names {
		names[i] = strings.TrimPrefix(name, "refs/heads/")
	}
	return names, err
}

// Contains reports whether the branch exists and has commit in its history.
func (s Source) Contains(ctx context.Context, branch, commit string) (bool, error) {
	err := s.git.run(ctx, "merge-base", "--is-ancestor", commit, "refs/heads/"+branch)
	if refused(err) {
		return false, nil
	}
	return err == nil, err
}

// MoveBranch moves a branch from one commit to another by compare-and-swap. If
// from is "", the branch must be new. If to is "", it is deleted.
func (s Source) MoveBranch(ctx context.Context, branch, from, to string) error {
	if users, err := s.usersOf(ctx, branch); err != nil {
		return err
	} else if len(users) > 0 {
		return ErrBranchTaken
	}
	err := s.committing().run(ctx, swap(branch, from, to, "reeve: deliver")...)
	if refused(err) && !strings.Contains(err.Error(), "Permission denied") {
		return errors.Join(ErrBranchTaken, err)
	}
	return err
}

// swap returns the arguments that move a branch by compare-and-swap.
func swap(branch, from, to, why string) []string {
	if to == "" {
		return []string{"update-ref", "--no-deref", "-d", "refs/heads/" + branch, from}
	}
	return []string{"update-ref", "--no-deref", "-m", why, "refs/heads/" + branch, to, from}
}

// committing runs git with an identity for the reflog.
func (s Source) committing() runner {
	_, committer := s.Identities()
	return s.git.with(committer.as("COMMITTER")...)
}

func (i Identity) as(role string) []string {
	return []string{"GIT_" + role + "_NAME=" + i.Name, "GIT_" + role + "_EMAIL=" + i.Email}
}
