package land_test

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"reeve/internal/work/checkout"
	"reeve/internal/work/land"
)

func TestStrategiesGiveTheSameFilesAndTheirOwnHistory(t *testing.T) {
	eachStrategy(t, func(t *testing.T, s land.Strategy) {
		w := newWorld(t, "git config user.name Pat; git config user.email pat@example.com")
		one, two := w.start("one").does("put 1 one"), w.start("two").does("touch own; save own; put 9 two")
		one.lands(s)
		c := two.lands(s)
		w.equal(w.person("git status --porcelain; git rev-parse HEAD^{tree}; ls; sed -n '1p;9p' a"), c.Tree+",a,own,sub,one,two")
		w.equal(w.history()+"; "+w.person("git log -2 --format=%an/%cn --first-parent"), map[land.Strategy]string{
			land.ByMerge:  "land two,do one,first; Pat/Pat,Pat/Pat",
			land.BySquash: "land two,land one,first; Pat/Pat,Pat/Pat",
			land.ByRebase: "do two,own,do one,first; Pat/Pat,T/Pat",
		}[s])
	})
}

func TestNothingLandsTwice(t *testing.T) {
	eachStrategy(t, func(t *testing.T, s land.Strategy) {
		w := newWorld(t, "")
		one, idle := w.start("one").does("put 1 one"), w.start("idle").does("")
		c := one.lands(s)
		w.person("put 1 mine; save mine")
		was := w.history()
		one.advance(c)
		w.equal(len(one.merge(s).Moves)+len(idle.merge(s).Moves), 0)
		w.equal(w.history(), was)
	})
}

func TestDependentTasksLandHoweverTheirDependenciesDid(t *testing.T) {
	eachStrategy(t, func(t *testing.T, s land.Strategy) {
		w := newWorld(t, "")
		one, side := w.start("one").does("put 1 one"), w.start("side").does("touch side")
		w.person("put 9 mine; save mine")
		two := w.start("two", one, side).does("test -f side; grep -q mine a; put 1 two")
		w.equal(two.changed(), "a")
		one.lands(s)
		side.lands(s)
		three := w.start("three", two).does("grep -q two a; put 1 three")
		two.lands(land.ByMerge)
		three.lands(s)
		w.equal(w.person("git status --porcelain; ls; sed -n '1p;9p' a; git log --format=%s | grep -c 'do one' || true"),
			"a,side,sub,three,mine,"+map[bool]string{true: "0", false: "1"}[s == land.BySquash])
		w.equal(w.start("four", one, two, three).plan.Base, w.person("git rev-parse trunk"))
	})
}

func TestDependenciesThatConflictAreNamed(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "")
	_, err := w.planned("both", w.start("one").does("put 1 one"), w.start("two").does("put 1 two"))
	conflict, _ := errors.AsType[*checkout.ConflictError](err)
	w.equal(conflict, &checkout.ConflictError{Paths: []string{"a"}})
}

func TestConflictGoesBackToTheCheckoutAndThenLands(t *testing.T) {
	eachStrategy(t, func(t *testing.T, s land.Strategy) {
		w := newWorld(t, "")
		k := w.start("one").does("put 1 one")
		w.person("put 1 mine; git rm -qr sub; echo file >sub; touch theirs; save mine")
		w.equal(k.conflicts(), []string{"a"})
		k.agent("touch loose")
		stale := *k
		w.equal(k.absorb(), []string{"a"})
		// A caller that died before it stored the new plan gets the same answers again.
		w.equal(stale.conflicts(), []string{"a"})
		w.equal(stale.absorb(), []string{"a"})
		w.equal(stale.plan, k.plan)
		w.equal(k.plan.Base, w.person("git rev-parse trunk"))
		w.equal(k.changed()+"; "+k.agent("git status --porcelain; cat sub"), "a,loose; M  a,A  loose,file")

		unresolved := func() []string {
			paths, err := k.files().Unresolved(t.Context(), k.snapshot())
			w.must(err)
			return paths
		}
		w.equal(unresolved(), []string{"a"})
		k.does("seq 9 >a; put 1 both")
		w.equal(len(unresolved()), 0)
		w.equal(w.person("git log -2 --first-parent --format=%s reeve/one; git log -1 --format=%s reeve/one^2"), "do one,do one,mine")
		k.lands(s)
		w.equal(w.person("git fsck --no-dangling --no-progress; git status --porcelain; ls; head -1 a"), "a,loose,sub,theirs,both")
	})
}

func TestMergeIntoADeletedCheckoutIsThereWhenItIsMadeAgain(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "")
	k := w.start("one").does("put 1 one; touch new")
	w.person("put 1 mine; touch theirs; save mine")
	for range 2 {
		w.must(os.RemoveAll(k.plan.Root))
		w.equal(k.absorb(), []string{"a"})
		k.prepare()
		w.equal(k.changed()+"; "+k.agent("ls; grep -c '^[<>]' a"), "a,new; a,new,sub,theirs,2")
	}
}

func TestCommitsThatThePersonDroppedStayDropped(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "touch secret; save oops")
	k := w.start("one").does("put 1 one")
	w.person("git reset -q --hard HEAD^")
	k.lands(land.ByMerge)
	w.equal(w.person("git log --format=%s; ls"), "do one,first,a,sub")
}

func TestLandedWorkCanGoOnBeRevertedAndLandAgain(t *testing.T) {
	eachStrategy(t, func(t *testing.T, s land.Strategy) {
		w := newWorld(t, "")
		k := w.start("one").does("put 1 one")
		w.person("put 9 mine; save mine")
		k.lands(s)
		second := k.does("put 1 again").lands(s)
		k.reverts(second)
		w.equal(w.person("sed -n '1p;9p' a"), "one,mine")
		third := k.lands(s)
		w.equal(w.person("head -1 a"), "again")

		w.must(os.RemoveAll(w.data))
		k.reverts(third)
		was := w.history()
		k.reverts(third)
		w.equal(w.person("git status --porcelain; head -1 a")+w.history(), "one"+was)
	})
}

func TestOnlyTheTreeThatWasProvedLands(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "")
	k := w.start("one").does("put 1 one")
	proved := k.tree
	w.person("git checkout -q reeve/one; touch unproved; save unproved; git checkout -q trunk")
	w.equal(k.merge(land.ByMerge).Tree, proved)
	if _, err := land.Merge(t.Context(), k.does("put 1 later").files(), proved, land.ByMerge, ""); err == nil {
		t.Error("merged work that is not the tree given")
	}
}

func TestNoHookOrMergeDriverRuns(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "echo '* merge=t' | tee .gitattributes >.git/info/attributes; save rules")
	k := w.start("one").does("put 1 one")
	w.person(`put 9 mine; save mine; printf '#!/bin/sh\ntouch "%s/../sprung"\n' "$PWD" >.git/trap; chmod +x .git/trap; mkdir -p .git/hooks
		for hook in post-merge post-checkout post-index-change reference-transaction pre-merge-commit; do cp .git/trap .git/hooks/$hook; done
		git config merge.t.driver "'$PWD/.git/trap'"; git config core.fsmonitor "'$PWD/.git/trap'"`)
	k.lands(land.ByMerge)
	if _, err := os.Stat(filepath.Join(w.top, "sprung")); err == nil {
		t.Error("a program of the repository's ran")
	}
	w.equal(w.person("sed -n '1p;9p' a; git commit -q --allow-empty -m x 2>/dev/null; ls .."), "one,mine,data,sprung,the repo")
}
