package git

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"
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

// Tip returns the commit that a branch is at, or "" if there is no such branch.
func (s Source) Tip(ctx context.Context, branch string) (string, error) {
	return s.ref(ctx, "refs/heads/"+branch)
}

// Fetched returns the commit that a remote's branch, such as origin/main, was last seen at, or "".
func (s Source) Fetched(ctx context.Context, branch string) (string, error) {
	return s.ref(ctx, "refs/remotes/"+branch)
}

// ref reads a ref as git's files have it, and leaves any other kind to git.
func (s Source) ref(ctx context.Context, ref string) (string, error) {
	if !isRefName(ref) {
		return "", nil
	}
	if id := readRef(s.common, ref); s.hasRefFiles() && (id == "" || isID(id)) {
		return id, nil
	}
	return s.Resolve(ctx, ref)
}

func (s Source) hasRefFiles() bool {
	return cmp.Or(s.settings["extensions.refstorage"], "files") == "files"
}

// readRef returns what a git directory's files hold for a ref, or "".
func readRef(gitDir, ref string) string {
	if loose := readText(filepath.Join(gitDir, ref)); loose != "" {
		return loose
	}
	before, _, found := strings.Cut(readText(filepath.Join(gitDir, "packed-refs"))+"\n", " "+ref+"\n")
	if !found {
		return ""
	}
	return before[strings.LastIndexByte(before, '\n')+1:]
}

// isRefName rules out what git would read as a path or an expression.
func isRefName(ref string) bool {
	return filepath.Clean(ref) == ref && !strings.Contains(ref, "..") && !strings.Contains(ref, "@{") &&
		!strings.HasSuffix(ref, ".lock") && !strings.ContainsAny(ref, " ~^:?*[\\\n\x00")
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

// Receive copies a commit from the store, with as much of its history as the
// source lacks. It likely has the ancestors given, the nearest first, but the
// person may have pruned them. Unlike a fetch, this starts no maintenance.
func (s Source) Receive(ctx context.Context, from Store, commit string, ancestors ...string) error {
	if s.shadowed {
		return nil
	}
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
	if err := from.send(ctx, from.bare(), revs, s.git); err != nil {
		return err
	}
	mirror, err := os.Readlink(from.path("objects"))
	if err != nil {
		return err
	}
	return noteWhole(mirror, commit)
}

func (i Identity) as(role string) []string {
	return []string{"GIT_" + role + "_NAME=" + i.Name, "GIT_" + role + "_EMAIL=" + i.Email}
}
