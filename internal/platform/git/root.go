package git

import (
	"os"
	"path/filepath"
	"strings"

	"reeve/internal/platform/fspath"
)

// Root returns the top folder, with links resolved, of the repository that
// holds dir. It starts no process.
func Root(dir string) (root string, ok bool) {
	dir, err := filepath.Abs(dir)
	if err == nil {
		dir, err = filepath.EvalSymlinks(dir)
	}
	if err != nil {
		return "", false
	}
	for gitDirOf(dir) == "" {
		parent := filepath.Dir(dir)
		if parent == dir {
			return "", false
		}
		dir = parent
	}
	return dir, true
}

// gitDirOf returns the git directory of the work tree at root, or "". In a
// linked worktree or a submodule, .git is a file that names it.
func gitDirOf(root string) string {
	dir := filepath.Join(root, ".git")
	if link, ok := strings.CutPrefix(readText(dir), "gitdir: "); ok {
		dir = resolve(root, link)
	}
	if _, err := os.Lstat(filepath.Join(dir, "HEAD")); err != nil {
		return ""
	}
	return dir
}

func resolve(base, path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(base, path)
}

// Identify returns a path that all worktrees of a repository share, and no other folder.
func Identify(root string) string {
	if dir := gitDirOf(root); dir != "" {
		return fspath.Real(commonDirOf(dir))
	}
	return root
}

// SameRepository reports whether two folders are one, or worktrees of one repository.
func SameRepository(a, b string) bool { return a == b || Identify(a) == Identify(b) }

// commonDirOf returns the git directory that gitDir shares with other worktrees.
func commonDirOf(gitDir string) string {
	return resolve(gitDir, readText(filepath.Join(gitDir, "commondir")))
}

// IsBare reports whether dir is a repository with no work tree.
func IsBare(dir string) bool {
	return exists(filepath.Join(dir, "HEAD")) && exists(filepath.Join(dir, "objects")) && exists(filepath.Join(dir, "refs"))
}

// Branch names the branch that is checked out in the repository that holds dir, or the
// start of the commit if HEAD is detached. It starts no process, and is "" if it can't tell.
func Branch(dir string) string {
	root, ok := Root(dir)
	if !ok {
		return ""
	}
	head := readText(filepath.Join(gitDirOf(root), "HEAD"))
	if name, ok := strings.CutPrefix(head, "ref: refs/heads/"); ok {
		// With reftable, the file holds only this stand-in.
		return strings.TrimPrefix(name, ".invalid")
	}
	return head[:min(len(head), 10)]
}
