package land_test

import (
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"

	"reeve/internal/platform/hint"
	"reeve/internal/work/checkout"
	"reeve/internal/work/land"
)

// everything shows all that a person has in a worktree.
const everything = "git rev-parse HEAD; git status --porcelain --ignored; git diff; git diff --cached; cat new.log new 2>/dev/null || true"

func TestCheckedOutTargetMovesAndLocalChangesStay(t *testing.T) {
	t.Parallel()
	w := newWorld(t, `touch gone; save second; rm gone; echo staged >sub/b; git add sub; echo loose >>sub/b; touch mine x.log
		git config merge.autoStash true; git config merge.ff false; git config branch.trunk.mergeOptions '--squash --no-commit'`)
	const local = "git status --porcelain --ignored; git diff; git diff --cached; git stash list"
	before := w.person(local)
	c := w.start("one").does("put 1 one").lands(land.ByMerge)
	w.equal(w.person(local), before)
	w.equal(w.person("git rev-parse HEAD; head -1 a; git reflog -1 --format=%gs"), c.Moves[0].To+",one,reeve: land: Fast-forward")
}

func TestTargetMovesWhereverItIsCheckedOutIfAnywhere(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "")
	one, two := w.start("one").does("put 1 one"), w.start("two").does("put 9 two")
	before := w.person("git checkout -qb other;" + everything)
	one.lands(land.ByMerge)
	w.person("git worktree add -q ../linked trunk; touch -t 200101010000 ../linked/a")
	two.lands(land.ByMerge)
	w.equal(w.person(everything), before)
	w.equal(w.person("cd ../linked; git status --porcelain; sed -n '1p;9p' a"), "one,two")
}

func TestLandingIsParkedRatherThanDisturbThePerson(t *testing.T) {
	t.Parallel()
	const clash = "git checkout -qb other; echo x >sub/b; save x; git checkout -q trunk; echo y >sub/b; save y;"
	for name, test := range map[string]struct{ script, why, clear string }{
		"edited":    {"put 9 mine", "in the way: a", "git checkout -q a"},
		"staged":    {"put 9 mine; git add a", "in the way: a", "git reset -q --hard"},
		"deleted":   {"rm a", "in the way: a", "git checkout -q a"},
		"assumed":   {"git update-index --assume-unchanged a; put 9 mine", "in the way: a", "git update-index --no-assume-unchanged a; git checkout -q a"},
		"untracked": {"echo mine >new", "in the way: new", "rm new"},
		"ignored":   {"echo mine >new.log", "in the way: new.log", "rm new.log"},
		"a folder":  {"mkdir new; touch new/x.log", "in the way: new", "rm -r new"},
		"merging":   {clash + "! git merge other", "a merge is under way", "git merge --abort"},
		"rebasing":  {clash + "! git rebase other", "a rebase is under way", "git rebase --abort"},
		"bisecting": {clash + "git commit -q --allow-empty -m z; git bisect start trunk trunk~2", "a bisection is under way", "git bisect reset"},
		"unmerged":  {"echo x >sub/b; git stash; echo y >sub/b; save y; ! git stash pop", "unmerged files", "git reset -q --hard"},
		"locked":    {"touch .git/index.lock", "another git holds", "rm .git/index.lock"},
		"twice":     {"git worktree add -f ../linked trunk", "checked out in both", "git worktree remove ../linked"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t, "")
			k := w.start("one").does("put 1 one; echo x | tee new new.log; git add -f new.log")
			w.person(test.script)
			before := w.person("git rev-parse trunk;" + everything)
			parked := k.parks(test.why)
			w.equal(w.person("git rev-parse trunk;"+everything), before)
			w.equal(w.person("git show "+parked.Branch+":new"), "x")

			w.person(test.clear)
			c, err := land.CatchUp(t.Context(), k.files(), parked)
			w.must(err)
			w.equal([]any{c.Proven, len(k.advance(c))}, []any{true, 0})
			w.equal(w.person("git status --porcelain; git branch --list 'reeve/landed/*'; head -1 a"), "one")
		})
	}
}

func TestLandingsGoOnWhileParkedAndKeepThePersonsCommits(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "put 9 mine")
	parked := w.start("one").does("put 1 one").parks("in the way")
	w.person("touch theirs; git add theirs; git commit -qm meanwhile")
	two := w.start("two").does("test -f theirs; grep -q one a; touch two")
	c := two.merge(land.BySquash)
	w.equal(two.advance(c), []land.Parked{parked})
	w.equal(two.advance(c), []land.Parked{parked})

	w.person("save mine")
	c, err := land.CatchUp(t.Context(), two.files(), parked)
	w.must(err)
	w.equal(c.Proven, false)
	w.start("three").does("touch three").lands(land.ByMerge)
	w.equal(w.person("git status --porcelain; git branch --list 'reeve/landed/*'; ls; sed -n '1p;9p' a"), "a,sub,theirs,three,two,one,mine")
	w.equal(w.person("git log --format=%s | grep -c '^mine\\|^meanwhile\\|^do one\\|^land two'"), "4")
}

func TestParkedWorkThatConflictsWithThePersonsWaitsForThem(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "git branch reeve; put 1 mine")
	one := w.start("one").does("put 1 one")
	parked := one.parks("in the way")
	w.equal(parked.Branch, "reeve-landed/trunk")
	w.person("save mine")
	w.start("two").does("touch two").parks("conflict in a")
	_, err := land.CatchUp(t.Context(), one.files(), parked)
	if _, ok := errors.AsType[*checkout.ConflictError](err); !ok || !strings.Contains(hint.Of(err), "git merge "+parked.Branch) {
		t.Fatalf("got %v (%s)", err, hint.Of(err))
	}
	w.equal(w.history(), "mine,first")

	w.person("git merge -q -X ours -m settled " + parked.Branch)
	c, err := land.CatchUp(t.Context(), one.files(), parked)
	w.must(err)
	one.advance(c)
	w.equal(w.person("git branch --list '*landed*'")+w.history(), "settled,mine,first")
}

func TestCandidateIsRefusedOnceItsTargetHasMoved(t *testing.T) {
	t.Parallel()
	for _, script := range []string{"git commit -q --allow-empty -m x", "git reset -q --hard HEAD^", "git branch reeve/landed/trunk reeve/two"} {
		w := newWorld(t, "touch x; save second")
		k := w.start("one").does("put 1 one")
		w.start("two").does("touch two")
		c := k.merge(land.ByMerge)
		before := w.person(script + "; git show-ref")
		if _, err := land.Advance(t.Context(), k.files(), c); !errors.Is(err, land.ErrMoved) {
			t.Errorf("after %s: got %v", script, err)
		}
		w.equal(w.person("git show-ref"), before)
	}
}

func TestEightTasksWithOneTitleLandAtOnce(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "")
	tasks, errs := make([]*task, 8), make([]error, 8)
	together := func(do func(i int) error) {
		var wg sync.WaitGroup
		for i := range tasks {
			wg.Go(func() { errs[i] = do(i) })
		}
		wg.Wait()
		w.must(errors.Join(errs...))
	}
	together(func(i int) error {
		plan, err := checkout.ForTask(t.Context(), w.data, fmt.Sprint(i), "Landed", w.origins, nil)
		tasks[i] = &task{world: w, plan: plan}
		return err
	})
	for i, k := range tasks {
		k.prepare()
		k.does(fmt.Sprint("touch n", i))
		w.equal(w.person("git log -1 --format=%s "+k.plan.Branch), fmt.Sprint("do ", i))
	}
	together(func(i int) error {
		for {
			c, err := land.Merge(t.Context(), tasks[i].files(), tasks[i].tree, land.BySquash, "x")
			if err == nil {
				_, err = land.Advance(t.Context(), tasks[i].files(), c)
			}
			if !errors.Is(err, land.ErrMoved) {
				return err
			}
		}
	})
	w.equal(w.person("git status --porcelain; echo n*")+"; "+w.history(), "n0 n1 n2 n3 n4 n5 n6 n7; x,x,x,x,x,x,x,x,first")
}

func TestFastForwardThatFailsHalfWayIsTakenBack(t *testing.T) {
	t.Parallel()
	w := newWorld(t, `echo 'z filter=t' >.git/info/attributes; git config filter.t.required true; git config filter.t.smudge false; git config filter.t.clean cat`)
	before := w.person(everything)
	w.start("one").does("put 1 one; rm -r sub; mkdir n; echo x | tee n/ew z").parks("smudge filter t failed")
	w.equal(w.person(everything)+w.person("ls"), before+"a,sub")
}
