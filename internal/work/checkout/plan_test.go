package checkout_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"reeve/internal/platform/hint"
	"reeve/internal/work/checkout"
)

func TestPlanChangesNothingAndNamesWhatItLeavesOut(t *testing.T) {
	t.Parallel()
	w := newWorld(t, `echo mine >>a; touch sub/b x.log; for i in $(seq 10 39); do touch n$i; done`)
	before := w.contents(w.repo)
	plan, err := checkout.Private(t.Context(), w.data, "s1", filepath.Join(w.repo, "sub"), "Fix the parser")
	w.must(err)
	w.equal(w.contents(w.repo), before)
	w.equal([]any{plan.Dir, plan.Branch, plan.LeftOut[:2], len(plan.LeftOut), plan.LeftOutCount},
		[]any{filepath.Join(w.data, "checkouts/s1/sub"), "reeve/fix-the-parser", []string{"a", "n10"}, 20, 31})
	if _, err := os.Stat(w.data); err == nil {
		t.Error("planning made the data folder")
	}
}

func TestPlanSaysWhatToDoWithoutACommitOrGit(t *testing.T) {
	refuses := func(w world, advice string) {
		_, err := checkout.Private(t.Context(), w.data, "s1", w.repo, "x")
		if !hint.IsInvalid(err) || !strings.Contains(hint.Of(err), advice) {
			t.Errorf("got %v (%s), want the advice %q", err, hint.Of(err), advice)
		}
	}
	refuses(emptyWorld(t, ""), "git init")
	refuses(emptyWorld(t, "git init -q"), "first commit")
	w := newWorld(t, "")
	t.Setenv("PATH", t.TempDir())
	refuses(w, "Install git")
	w.equal(checkout.InPlace(filepath.Join(w.repo, "sub")), checkout.Plan{Source: w.repo, Root: w.repo, Dir: filepath.Join(w.repo, "sub")})
}

func TestBranchNamesAreValidAndFree(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "git branch reeve/Taken; git branch reeve/taken-2/x")
	named := func(title, want string) {
		plan, err := checkout.Private(t.Context(), w.data, "s1", w.repo, title)
		w.must(err)
		w.equal(plan.Branch, want)
		w.person("git branch " + plan.Branch + "; git branch -qD " + plan.Branch)
	}
	named("taken", "reeve/taken-3")
	named("", "reeve/task")
	named("❤️ ../@{ *", "reeve/task")
	named("Don't touch x.lock\nMore.", "reeve/dont-touch-x-lock")
	named("Исправить парсер", "reeve/исправить-парсер")
	named(strings.Repeat("語", 99), "reeve/"+strings.Repeat("語", 16))
	named(strings.Repeat("word ", 99), "reeve/word"+strings.Repeat("-word", 8))
	w.person("git branch -qD reeve/Taken reeve/taken-2/x; git branch reeve")
	named("Fix", "reeve-fix")
}
