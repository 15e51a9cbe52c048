package git

import (
	"os"
	"path/filepath"
	"strings"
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
