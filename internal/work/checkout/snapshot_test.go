package checkout_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"reeve/internal/platform/git"
	"reeve/internal/platform/hint"
)

func TestSnapshotIsWhatGitWouldCommit(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "echo x >kept.log; git add -f kept.log; save kept; echo private >.git/info/exclude")
	r := w.inPlace()
	for _, step := range []string{
		"echo new >new; touch private other.log; chmod +x a",
		"echo new >>.gitignore",
		"rm kept.log",
		"echo back >kept.log",
		"git add -f other.log",
		"git rm -q --cached kept.log",
		"mv sub real; ln -s real sub",
		"echo again >>real/b",
		"rm a sub; mkdir a; echo in >a/in; echo file >sub",
		`echo 1 >'-rf'; echo 2 >':(top)*'; echo 3 >"$(printf 'tab\tand\nline')"; echo 4 >'é "q"\'; mkfifo pipe`,
		"git add -N ./-rf",
		"save left; git checkout -qb right HEAD~; echo clash >sub/b; git commit -qam right; git merge trunk >/dev/null 2>&1 || true",
	} {
		w.person(step)
		before := w.contents(w.repo)
		got := r.snapshot()
		w.equal(w.contents(w.repo), before)
		if want := w.person(`cp -p .git/index ../index; export GIT_INDEX_FILE="$PWD/../index"; git add -A; git write-tree`); got != want {
			t.Fatalf("after %s: %s", step, r.changed(want))
		}
	}
}

func TestSnapshotFollowsThePersonsGlobalSettings(t *testing.T) {
	home := t.TempDir()
	t.Setenv("HOME", home)
	w := newWorld(t, `mkdir -p ~/.config/git; echo '*.swp' >~/.config/git/ignore; git config --global core.autocrlf input`)
	r := w.start("")
	r.agent(`touch x.swp; printf 'one\r\n' >a`)
	w.equal(r.changed(r.Base), "")
}

func TestSnapshotNeedsNoRepositoryOrCommit(t *testing.T) {
	t.Parallel()
	for _, script := range []string{"", "git init -q"} {
		w := emptyWorld(t, script)
		w.data = filepath.Join(w.repo, "reeve [home]")
		r := w.inPlace()
		empty := r.snapshot()
		w.person(`printf 'a\nb\n' >text; printf '\0' >binary; echo '*.log' >.gitignore; git init -q inner; touch inner/f inner/x.log`)
		changes, err := r.Changes(t.Context(), empty, r.snapshot())
		w.must(err)
		for i := range changes {
			changes[i].Blob = ""
		}
		w.equal(changes, []git.Change{
			{Path: ".gitignore", Status: git.Added, Added: 1},
			{Path: "binary", Status: git.Added, Binary: true},
			{Path: "inner/f", Status: git.Added},
			{Path: "text", Status: git.Added, Added: 2},
		})
	}
}

func TestSnapshotCatchesSameSizeEditsInOneTick(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "")
	r, seen := w.inPlace(), map[string]bool{}
	for i := range 12 {
		w.must(os.WriteFile(filepath.Join(w.repo, "a"), fmt.Appendf(nil, "%03d\n", i), 0o600))
		seen[r.snapshot()] = true
	}
	w.equal(len(seen), 12)
}

func TestUnreadableFileIsAClearError(t *testing.T) {
	t.Parallel()
	if os.Getuid() == 0 {
		t.Skip("root reads every file")
	}
	w := newWorld(t, "echo x >locked; chmod 0 locked")
	if _, err := w.inPlace().Snapshot(t.Context()); err == nil || !strings.Contains(err.Error(), "locked") || hint.Of(err) == "" {
		t.Errorf("got %v", err)
	}
}

func TestSnapshotSurvivesABrokenClone(t *testing.T) {
	t.Parallel()
	for _, damage := range []string{"rm -rf .git", "echo junk >.git/index", "rm .git/index; mkfifo .git/index", `rm -rf .git; ln -s "$REPO/.git" .git`} {
		w := newWorld(t, "echo x >kept.log; git add -f kept.log; save kept")
		r := w.start("")
		r.agent("REPO='" + w.repo + "'; echo new >new;" + damage)
		w.equal(r.changed(r.Base), "added new")
		d := r.deliver()
		w.equal(r.agent("git status --porcelain; git rev-parse HEAD"), d.Commit)
		w.equal(w.person("git symbolic-ref --short HEAD; git status --porcelain"), "trunk")
	}
}
