package git

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// ErrBranchTaken means that a branch is not where it was expected, is checked
// out, or can't be locked.
var ErrBranchTaken = errors.New("the branch is taken")

// Branches returns the names of the person's branches.
func (s Source) Branches(ctx context.Context) ([]string, error) {
	out, err := s.git.output(ctx, "for-each-ref", "--format=%(refname:strip=2)", "refs/heads")
	return strings.FieldsFunc(out, func(r rune) bool { return r == '\n' }), err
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
// from is "", the branch must be new.
func (s Source) MoveBranch(ctx context.Context, branch, from, to string) error {
	ref := "refs/heads/" + branch
	if busy, err := s.inUse(ctx, ref); err != nil {
		return err
	} else if busy {
		return ErrBranchTaken
	}
	_, committer, err := s.Identities(ctx)
	if err != nil {
		return err
	}
	err = s.git.with(committer.as("COMMITTER")...).run(ctx, "update-ref", "--no-deref", "-m", "reeve: deliver", ref, to, from)
	if refused(err) && !strings.Contains(err.Error(), "Permission denied") {
		return errors.Join(ErrBranchTaken, err)
	}
	return err
}

// inUse reports whether any worktree has the ref checked out, or has left it
// for a rebase or a bisection that will come back to it.
func (s Source) inUse(ctx context.Context, ref string) (bool, error) {
	out, err := s.git.output(ctx, "worktree", "list", "--porcelain")
	if err != nil || slices.Contains(strings.Split(out, "\n"), "branch "+ref) {
		return err == nil, err
	}
	gitDirs := []string{s.common}
	linked, _ := os.ReadDir(filepath.Join(s.common, "worktrees"))
	for _, worktree := range linked {
		gitDirs = append(gitDirs, filepath.Join(s.common, "worktrees", worktree.Name()))
	}
	for _, dir := range gitDirs {
		for _, file := range []string{"rebase-merge/head-name", "rebase-apply/head-name", "BISECT_START"} {
			if name := readText(filepath.Join(dir, file)); name == ref || "refs/heads/"+name == ref {
				return true, nil
			}
		}
	}
	return false, nil
}

// Receive copies a commit from the store, with as much of its history as the
// source lacks. It likely has the ancestors given, the nearest first, but the
// person may have pruned them. Unlike a fetch, this starts no maintenance.
func (s Source) Receive(ctx context.Context, from Store, commit string, ancestors ...string) error {
	revs := commit + "\n"
	for _, ancestor := range ancestors {
		err := s.git.run(ctx, "rev-list", "--quiet", "--objects", ancestor, "--not", "--branches", "--tags", "--remotes")
		if err == nil {
			revs += "^" + ancestor + "\n"
			break
		} else if !refused(err) {
			return err
		}
	}
	return from.send(ctx, from.bare(), revs, s.git)
}

func (i Identity) as(role string) []string {
	return []string{"GIT_" + role + "_NAME=" + i.Name, "GIT_" + role + "_EMAIL=" + i.Email}
}
