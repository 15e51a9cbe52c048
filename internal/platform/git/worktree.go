package git

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// A worktree is one of the places where a repository is checked out.
type worktree struct {
	Root   string `json:"root"` // "" if the repository does not say where it is
	GitDir string `json:"git_dir"`
}

// worktrees lists the repository's own, and the linked ones.
func (s Source) worktrees() []worktree {
	var all []worktree
	switch elsewhere := s.settings["core.worktree"]; {
	case s.shadowed || sameFile(gitDirOf(s.root), s.common):
		all = append(all, worktree{s.root, s.common})
	case elsewhere != "":
		all = append(all, worktree{resolve(s.common, elsewhere), s.common})
	case s.settings["core.bare"] == "true":
	case filepath.Base(s.common) == ".git":
		all = append(all, worktree{filepath.Dir(s.common), s.common})
	default:
		all = append(all, worktree{"", s.common})
	}
	linked, _ := os.ReadDir(filepath.Join(s.common, "worktrees"))
	for _, entry := range linked {
		dir := filepath.Join(s.common, "worktrees", entry.Name())
		if link := readText(filepath.Join(dir, "gitdir")); link != "" {
			all = append(all, worktree{filepath.Dir(resolve(dir, link)), dir})
		}
	}
	return all
}

func sameFile(a, b string) bool {
	first, errFirst := os.Stat(a)
	second, errSecond := os.Stat(b)
	return errFirst == nil && errSecond == nil && os.SameFile(first, second)
}

// branchOf returns the branch that a git directory has checked out, or "".
func (s Source) branchOf(ctx context.Context, gitDir string) (string, error) {
	ref := strings.TrimPrefix(readText(filepath.Join(gitDir, "HEAD")), "ref: ")
	if !s.hasRefFiles() {
		var err error
		if ref, err = s.git.with("GIT_DIR="+gitDir).output(ctx, "symbolic-ref", "--quiet", "HEAD"); err != nil && !saidNo(err) {
			return "", err
		}
	}
	if branch, ok := strings.CutPrefix(ref, "refs/heads/"); ok {
		return branch, nil
	}
	return "", nil
}

// usersOf returns the worktrees that have a branch checked out, or have left it
// for a rebase or a bisection that will come back to it.
func (s Source) usersOf(ctx context.Context, branch string) ([]worktree, error) {
	var users []worktree
	for _, w := range s.worktrees() {
		current, err := s.branchOf(ctx, w.GitDir)
		if err != nil {
			return nil, err
		}
		alsoRebased := strings.Split(readText(filepath.Join(w.GitDir, "rebase-merge/update-refs")), "\n")
		if current == branch || w.left() == branch || slices.Contains(alsoRebased, "refs/heads/"+branch) {
			users = append(users, w)
		}
	}
	return users, nil
}

// left returns the branch that a rebase or a bisection will come back to, or "".
func (w worktree) left() string {
	read := func(name string) string { return readText(filepath.Join(w.GitDir, name)) }
	return strings.TrimPrefix(cmp.Or(read("rebase-merge/head-name"), read("rebase-apply/head-name"), read("BISECT_START")), "refs/heads/")
}

// underWay names what the person is in the middle of, or returns "".
func (w worktree) underWay() string {
	for _, sign := range [][2]string{
		{"rebase-merge", "a rebase"}, {"rebase-apply", "a rebase"}, {"MERGE_HEAD", "a merge"}, {"BISECT_START", "a bisection"},
		{"CHERRY_PICK_HEAD", "a cherry-pick"}, {"REVERT_HEAD", "a revert"}, {"sequencer", "a cherry-pick"},
	} {
		if exists(filepath.Join(w.GitDir, sign[0])) {
			return sign[1]
		}
	}
	return ""
}

// DefaultBranch returns the branch that is checked out. With a detached HEAD it
// is the one being rebased or bisected, origin's default, or the only
// sensible one, and "" if there is none.
func (s Source) DefaultBranch(ctx context.Context) (string, error) {
	here := worktree{s.root, cmp.Or(gitDirOf(s.root), s.common)}
	if current, err := s.branchOf(ctx, here.GitDir); err != nil || current != "" {
		return current, err
	}
	branches, err := s.Branches(ctx)
	if err != nil {
		return "", err
	}
	remote, err := s.remoteDefault(ctx)
	if err != nil {
		return "", err
	}
	for _, name := range []string{here.left(), remote} {
		if slices.Contains(branches, name) {
			return name, nil
		}
	}
	return sensible(branches), nil
}

// sensible returns the only branch that is not Reeve's, or the only one with a usual name, or "".
func sensible(branches []string) string {
	branches = slices.DeleteFunc(branches, func(name string) bool { return strings.HasPrefix(name, "reeve/") })
	if len(branches) > 1 {
		branches = slices.DeleteFunc(branches, func(name string) bool { return name != "main" && name != "master" && name != "trunk" })
	}
	if len(branches) != 1 {
		return ""
	}
	return branches[0]
}
