package checkout_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"reeve/internal/work/checkout"
)

const branch = "reeve/fix-the-parser"

// traps plants a program wherever git might run one. Each leaves the file $SPRUNG.
const traps = `printf '#!/bin/sh\necho "$0" >>"%s"\ncat\n' "$SPRUNG" >.git/trap; chmod +x .git/trap; mkdir -p .git/hooks
	for hook in pre-commit post-commit post-checkout post-index-change reference-transaction pre-auto-gc; do cp .git/trap .git/hooks/$hook; done
	for key in core.fsmonitor filter.t.clean filter.t.smudge diff.t.textconv diff.external; do git config $key "'$PWD/.git/trap'"; done
`

func TestDeliveryAddsABranchAndNothingElse(t *testing.T) {
	t.Parallel()
	w := newWorld(t, `git config user.name Pat; git config user.email pat@example.com; echo staged >a; git add a; echo loose >>a; touch mine`)
	added := []string{".git/objects/", ".git/refs/heads/reeve/", ".git/logs/refs/heads/reeve/"}
	before := w.contents(w.repo, added...)
	r := w.start("")
	r.agent("echo own >own; save own; git tag v9; git pack-refs --all; echo rest >rest")
	first := r.deliver()
	w.equal(r.deliver(), first)
	w.equal(r.agent("git status --porcelain; git rev-parse HEAD; git branch --show-current"), first.Commit+"\n"+branch)
	r.agent("rm own rest")
	w.equal(r.deliver().Branch, branch)
	w.equal(w.person("git log --format='%s by %an' "+branch), "Fix it by Pat\nFix it by Pat\nown by T\nfirst by T")
	w.equal(w.contents(w.repo, added...), before)
}

func TestRewrittenHistoryBecomesOneCommitByReeve(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "")
	r := w.start("")
	r.agent("echo x >a; git commit -qa --amend -m rewritten")
	w.equal(w.person("git log --format='%s by %an' "+r.deliver().Branch), "Fix it by Reeve\nfirst by T")
}

func TestNothingPlantedEverRuns(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "")
	sprung := filepath.Join(t.TempDir(), "sprung")
	plant := "SPRUNG='" + sprung + "';" + traps
	r := w.start("")
	r.agent(`git init -q inner; (cd inner; echo '* filter=t' >.gitattributes; save inner); git add inner 2>/dev/null; save own
		(cd inner;` + plant + `touch .gitattributes);` + plant + `echo '* filter=t diff=t' >.gitattributes; echo new >a`)
	w.person(plant)
	tree := r.snapshot()
	r.agent("echo check >a")
	_, _, errPut := r.PutBack(t.Context(), r.snapshot(), tree, func(string) bool { return true })
	clean, errCopy := r.CleanCopy(t.Context(), tree, nil)
	w.must(errPut)
	w.must(errCopy)
	w.must(clean.Remove())
	w.equal(r.changed(r.Base), "added .gitattributes, modified a, added inner")
	_, err := r.Deliver(t.Context(), tree, "x", noSecrets)
	w.must(err)
	r.prepare("")
	w.person("echo '* filter=t' >.gitattributes")
	_, err = checkout.Open(w.data, "here", checkout.InPlace(w.repo)).Snapshot(t.Context())
	w.must(err)
	if ran, err := os.ReadFile(sprung); err == nil {
		t.Fatalf("ran %s", ran)
	}
	r.agent(`git add -A </dev/null >/dev/null 2>&1 || true; test -s '` + sprung + `'`)
}

func TestInheritedGitVariablesAreDropped(t *testing.T) {
	w, other := newWorld(t, ""), newWorld(t, "")
	before := w.contents(other.repo)
	t.Setenv("GIT_DIR", filepath.Join(other.repo, ".git"))
	t.Setenv("GIT_INDEX_FILE", filepath.Join(other.repo, ".git/index"))
	r := w.start("echo ok")
	r.agent("echo new >new")
	_, err := r.Deliver(t.Context(), r.snapshot(), "x", noSecrets)
	w.must(err)
	w.equal(w.contents(other.repo), before)
	w.person("test -f .git/refs/heads/" + branch)
}

func TestBranchInThePersonsHandsIsLeftAlone(t *testing.T) {
	t.Parallel()
	for name, script := range map[string]string{
		"moved":       "git branch -f $B trunk",
		"checked out": "git checkout -q $B",
		"in worktree": "git worktree add -q ../other $B",
		"rebasing":    "git checkout -q $B; git rebase -q --exec false trunk >/dev/null 2>&1 || true",
		"locked":      "touch .git/refs/heads/$B.lock",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t, "")
			r := w.start("")
			r.agent("echo 1 >new")
			r.deliver()
			was := w.person("B=" + branch + ";" + script + "; git rev-parse $B")
			r.agent("echo 2 >new")
			w.equal(r.deliver().Branch, branch+"-2")
			r.agent("echo 3 >new")
			w.equal(r.deliver().Branch, branch+"-2")
			w.equal(w.person("git status --porcelain; git rev-parse "+branch), was)
		})
	}
}

func TestEightRunsWithOneTitleGetEightBranches(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "")
	var wg sync.WaitGroup
	errs := make([]error, 8)
	for i := range errs {
		r := w.plan(fmt.Sprint("s", i))
		wg.Go(func() { _, errs[i] = wholeJob(t.Context(), r) })
	}
	wg.Wait()
	w.must(errors.Join(errs...))
	w.equal(len(strings.Fields(w.person("git branch --list 'reeve/*'"))), 8)
}

func wholeJob(ctx context.Context, r run) (checkout.Delivery, error) {
	if _, err := r.Prepare(ctx, []string{".env"}, nil); err != nil {
		return checkout.Delivery{}, err
	}
	if err := os.WriteFile(filepath.Join(r.Root, "new"), []byte("work"), 0o600); err != nil {
		return checkout.Delivery{}, err
	}
	tree, err := r.Snapshot(ctx)
	if err != nil {
		return checkout.Delivery{}, err
	}
	return r.Deliver(ctx, tree, "Fix it", noSecrets)
}

func TestPersonsPruningDoesNotHurt(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "git checkout -qb doomed; echo only >only; save doomed")
	r := w.start("")
	w.person("git checkout -q trunk; git branch -qD doomed; git reflog expire --expire=now --all; git gc -q --prune=now; ! git cat-file -e " + r.Base)
	r.agent("git fsck --no-progress; echo new >new")
	w.equal(w.person("git show "+r.deliver().Branch+":only"), "only")
}

// dyingAfter runs step with a git that is killed as its nth command ends, and
// starts no more, which leaves on disk all that a process's death does. It
// reports whether step got that far.
func (w world) dyingAfter(n int, step func() error) bool {
	program, err := exec.LookPath("git")
	w.must(err)
	bin, path := w.TempDir(), os.Getenv("PATH")
	w.must(os.WriteFile(filepath.Join(bin, "n"), fmt.Appendln(nil, n), 0o600))
	w.must(os.WriteFile(filepath.Join(bin, "git"), fmt.Appendf(nil, `#!/bin/sh
read n <%[1]q; echo $((n-1)) >%[1]q
[ $n -gt 1 ] && exec %[2]q "$@"
[ $n -eq 1 ] && %[2]q "$@"
kill -9 $$
`, filepath.Join(bin, "n"), program), 0o700))
	w.Setenv("PATH", bin+":"+path)
	defer w.Setenv("PATH", path)
	err = step()
	if left, _ := os.ReadFile(filepath.Join(bin, "n")); string(left) != "0\n" && left[0] != '-' {
		w.must(err)
	}
	return err != nil
}

func TestPreparingSurvivesDeathAfterAnyCommand(t *testing.T) {
	w := newWorld(t, "echo SECRET >.env")
	plan := w.plan("s1")
	for n, died := 1, true; died; n++ {
		w.must(os.RemoveAll(w.data))
		died = w.dyingAfter(n, func() error { _, err := plan.Prepare(t.Context(), []string{".env"}, nil); return err })
		plan.prepare("", ".env")
		w.equal(plan.agent("git status --porcelain; cat .env"), "SECRET")
		w.equal(plan.changed(plan.Base), "")
	}
}

func TestDeliveryHappensOnceDespiteDeathAfterAnyCommand(t *testing.T) {
	w := newWorld(t, "")
	r := w.start("")
	for n, died := 1, true; died; n++ {
		r.agent("echo more >>a")
		tree := r.snapshot()
		died = w.dyingAfter(n, func() error { _, err := r.Deliver(t.Context(), tree, "Fix it", noSecrets); return err })
		d, err := r.Deliver(t.Context(), tree, "Fix it", noSecrets)
		w.must(err)
		w.equal(r.agent("git status --porcelain; git rev-parse HEAD"), d.Commit)
		w.equal(w.person("git branch --list 'reeve/*'; git rev-list --count trunk.."+branch), fmt.Sprint(branch, "\n", n))
	}
}
