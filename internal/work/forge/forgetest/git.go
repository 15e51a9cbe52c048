package forgetest

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// A repository is a forge's bare one.
type repository struct {
	t testing.TB
	// scratch is a folder for clones of it, and branch is the default one.
	dir, scratch, branch string
}

// gitEnviron keeps the machine's settings out.
func gitEnviron() []string {
	return []string{"PATH=" + os.Getenv("PATH"), "GIT_CONFIG_GLOBAL=" + os.DevNull, "GIT_CONFIG_NOSYSTEM=1", "GIT_TERMINAL_PROMPT=0",
		"GIT_AUTHOR_NAME=" + Writer, "GIT_AUTHOR_EMAIL=" + Writer + "@example.com", "GIT_COMMITTER_NAME=Forge", "GIT_COMMITTER_EMAIL=forge@example.com"}
}

func git(dir string, args ...string) (string, error) {
	var said strings.Builder
	cmd := exec.Command("git", args...)
	cmd.Dir, cmd.Env, cmd.Stderr = dir, gitEnviron(), &said
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("git %s: %w: %s", strings.Join(args, " "), err, said.String())
	}
	return strings.TrimSpace(string(out)), nil
}

// in does not stop the test at a failure, since it may run in a handler.
func (r repository) in(dir string, args ...string) string {
	r.t.Helper()
	out, err := git(dir, args...)
	if err != nil {
		r.t.Error(err)
	}
	return out
}

func (r repository) git(args ...string) string {
	r.t.Helper()
	return r.in(r.scratch, append([]string{"--git-dir", r.dir}, args...)...)
}

// tip returns the commit that a branch is at, or "".
func (r repository) tip(branch string) string {
	commit, _ := git(r.scratch, "--git-dir", r.dir, "show-ref", "--verify", "--hash", "refs/heads/"+branch)
	return commit
}

func (r repository) folder() string {
	dir, err := os.MkdirTemp(r.scratch, "")
	if err != nil {
		r.t.Error(err)
		return r.scratch
	}
	return dir
}

// origin returns the folder that it is first pushed from, and takes its default branch from that.
func (r *repository) origin(folder string) string {
	if folder == "" {
		folder = r.folder()
		r.in(folder, "init", "--quiet", "--initial-branch=main")
		r.commit(folder, map[string]string{"README.md": "# App\n"})
	}
	r.branch = r.in(folder, "symbolic-ref", "--short", "HEAD")
	return folder
}

// clone returns a new work tree at a commit, which borrows its objects.
func (r repository) clone(commit string) string {
	dir := r.folder()
	r.in(dir, "init", "--quiet")
	if err := os.WriteFile(filepath.Join(dir, ".git/objects/info/alternates"), []byte(filepath.Join(r.dir, "objects")), 0o644); err != nil {
		r.t.Error(err)
	}
	r.in(dir, "checkout", "--quiet", "--detach", commit)
	return dir
}

func (r repository) commit(dir string, files map[string]string) {
	for name, content := range files {
		path := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			r.t.Error(err)
		}
		if err := os.WriteFile(path, []byte(content), 0o644); err != nil {
			r.t.Error(err)
		}
	}
	r.in(dir, "add", "--all")
	r.in(dir, "commit", "--quiet", "--allow-empty", "--message", "Change some files")
}

// push commits files after a branch, or else after the default one, and pushes that to a ref of a remote.
func (r repository) push(after string, files map[string]string, remote, ref string) string {
	from := r.tip(after)
	if from == "" {
		from = r.tip(r.branch)
	}
	dir := r.clone(from)
	r.commit(dir, files)
	r.in(dir, "push", "--quiet", remote, "HEAD:"+ref)
	return r.in(dir, "rev-parse", "HEAD")
}

// merge brings a commit into a branch, by the method merge, squash or rebase.
func (r repository) merge(branch, commit, method, message string) error {
	base := r.tip(branch)
	dir := r.clone(base)
	steps := map[string][][]string{
		"merge":  {{"merge", "--no-ff", "--message", message, commit}},
		"squash": {{"merge", "--squash", commit}, {"commit", "--allow-empty", "--message", message}},
		"rebase": {{"rebase", "--force-rebase", base, commit}},
	}[method]
	if steps == nil {
		return fmt.Errorf("%q is no merge method", method)
	}
	for _, step := range append(steps, []string{"push", r.dir, "HEAD:refs/heads/" + branch}) {
		if _, err := git(dir, step...); err != nil {
			return err
		}
	}
	return nil
}
