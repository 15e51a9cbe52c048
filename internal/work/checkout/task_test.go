package checkout_test

import (
	"os"
	"strings"
	"testing"

	"reeve/internal/platform/hint"
	"reeve/internal/work/checkout"
)

func (w world) task(id, title string) run {
	w.Helper()
	plan, err := checkout.ForTask(w.Context(), w.data, id, title, []checkout.Origin{{Path: w.repo}}, nil)
	w.must(err)
	return run{checkout.Open(w.data, "", plan), plan, w}
}

func (r *run) absorb() {
	r.w.Helper()
	plan, conflicts, err := r.Absorb(r.w.Context())
	r.w.must(err)
	r.w.equal(conflicts, []string(nil))
	r.Plan = plan
}

func TestBaseIsFoundOrThePersonIsToldWhatToDo(t *testing.T) {
	t.Parallel()
	const detach = "git checkout -q --detach;"
	const remote = "git update-ref refs/remotes/origin/dev HEAD;"
	for _, test := range []struct {
		script string
		origin checkout.Origin
		want   string
	}{
		{"git checkout -qb dev", checkout.Origin{}, "on dev"},
		{detach + "git branch -m trunk only; git branch reeve/old", checkout.Origin{}, "on only"},
		{detach + "git branch dev", checkout.Origin{}, "on trunk"},
		{detach + remote + "git branch dev; git symbolic-ref refs/remotes/origin/HEAD refs/remotes/origin/dev", checkout.Origin{}, "on dev"},
		{"git checkout -qb dev; touch x; save x; ! git rebase --exec false trunk", checkout.Origin{}, "on dev"},
		{detach + "git branch main", checkout.Origin{}, "Name one with --base"},
		{"git checkout -q --orphan new", checkout.Origin{}, "Make a first commit"},
		{"", checkout.Origin{Base: "trunc"}, `Did you mean "trunk"`},
		{"", checkout.Origin{Base: "trunk^{commit}"}, "no branch"},
		{"", checkout.Origin{Base: "../../HEAD"}, "no branch"},
		{remote, checkout.Origin{Base: "dev"}, "git branch dev origin/dev"},
		{remote, checkout.Origin{From: "dev"}, "on trunk"},
		{"", checkout.Origin{From: "--all"}, "no branch"},
		{"rm -rf .git", checkout.Origin{Base: "trunk"}, "not a git repository"},
		{"rm -rf .git; git init -q --bare", checkout.Origin{}, "file://"},
		{`rm -rf "$PWD"`, checkout.Origin{}, "not a folder"},
	} {
		w := newWorld(t, test.script)
		test.origin.Path = w.repo
		o, err := checkout.Locate(t.Context(), w.data, test.origin)
		got := "on " + o.Base
		if hint.IsInvalid(err) {
			got = err.Error() + hint.Of(err)
		}
		if !strings.Contains(got, test.want) {
			t.Errorf("after %q, %+v: got %q (%v), want %q", test.script, test.origin, got, err, test.want)
		}
	}
}

func TestTaskIsPlannedWithoutReadingThePersonsFiles(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "echo mine >>a; echo damaged >.git/index")
	before := w.contents(w.repo)
	r := w.task("t1", "Fix")
	r.prepare("")
	w.equal(r.agent("basename \"$PWD\"; cat a"), "the repo\none")
	w.equal(w.contents(w.repo), before)
}

func TestRenamingMovesTheBranchAndKeepsTheAgentsCommits(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "")
	w.task("t0", "Third")
	r := w.task("t1", "First")
	r.prepare("")
	rename := func(title, want string) {
		// The run that is under way keeps the plan that it began with.
		plan, err := checkout.Open(w.data, "", r.Plan).Rename(t.Context(), title)
		w.must(err)
		w.equal([]string{plan.Branch, r.agent("git branch --show-current")}, []string{want, want})
	}
	r.agent("touch x; save own")
	rename("Second", "reeve/second")
	w.equal(r.deliver().Branch, "reeve/second")
	r.agent("touch y; save more")
	rename("Third", "reeve/third-2")
	rename("Third", "reeve/third-2")
	w.equal(w.person("git branch --list 'reeve/*'"), "reeve/third-2")
	w.equal(w.person("git log --format=%s "+r.deliver().Branch), "Fix it\nmore\nFix it\nown\nfirst")
}

func TestAbsorbingKeepsCopiedFilesAndSetupOutOfTheWork(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "echo old | tee lock cache; save second; echo secret >.env")
	r := w.task("t1", "Fix")
	r.prepare("echo new | tee lock cache", ".env")
	r.agent("touch work")
	w.person("echo new >lock; echo sample >.env; save third")
	r.absorb()
	w.equal(r.changed(r.Base), "added work")
	w.equal(r.agent("cat .env lock cache"), "secret\nnew\nnew")
}

func TestAbsorbingMovesSubmodules(t *testing.T) {
	t.Parallel()
	w := newWorld(t, `for m in moved removed; do git init -q $m; (cd $m; echo 1 >f; save one); done; save second 2>/dev/null`)
	r := w.task("t1", "Fix")
	r.prepare("")
	w.person("(cd moved; echo 2 >f; save two); rm -rf removed; save third")
	r.agent("touch work; echo edit >moved/f")
	if _, _, err := r.Absorb(t.Context()); err == nil || r.agent("cat moved/f") != "edit" {
		t.Fatal("replaced a submodule that has edits")
	}
	r.agent("echo 1 >moved/f")
	r.absorb()
	edited, err := r.EditedSubmodules(t.Context())
	w.must(err)
	w.equal([]any{r.changed(r.Base), r.agent("cat moved/f; test ! -e removed"), len(edited)}, []any{"added work", "2", 0})
}

func TestAbsorbingSurvivesDeathAfterAnyCommand(t *testing.T) {
	w := newWorld(t, "seq 9 >a; save second")
	r := w.task("t1", "Fix")
	r.prepare("")
	r.agent("echo work >>a")
	for n, died := 1, true; died; n++ {
		w.person("(echo top; cat a) >b; mv b a; if [ -d sub ]; then rm -r sub; touch sub; else rm sub; mkdir sub; touch sub/b; fi; save more")
		died = w.dyingAfter(n, func() error { _, _, err := r.Absorb(t.Context()); return err })
		r.absorb()
		w.equal(r.agent("git rev-parse HEAD; git status --porcelain; git diff HEAD | grep '^[-+][^-+]'"), w.person("git rev-parse HEAD")+"\nM  a\n+work")
	}
}

func TestGitThatIsTooOldToMergeSaysSo(t *testing.T) {
	w := newWorld(t, "")
	r := w.task("t1", "Fix")
	r.prepare("")
	r.agent("touch work")
	w.person(`touch theirs; save second; mkdir ../bin; cat >../bin/git <<END; chmod +x ../bin/git
#!/bin/sh
case "\$*" in *" merge-tree "*) exit 129;; *" version") echo git version 2.34.1;; *) exec $(command -v git) "\$@";; esac
END`)
	t.Setenv("PATH", w.repo+"/../bin:"+os.Getenv("PATH"))
	if _, _, err := r.Absorb(t.Context()); !strings.Contains(hint.Of(err), "git 2.38") {
		t.Errorf("got %v (%s)", err, hint.Of(err))
	}
}
