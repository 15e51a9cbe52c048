package land_test

import (
	"errors"
	"path/filepath"
	"strings"
	"testing"

	"reeve/internal/platform/hint"
	"reeve/internal/work/checkout"
	"reeve/internal/work/land"
)

func TestWorkLandsInEveryKindOfRepository(t *testing.T) {
	t.Parallel()
	const upstream = "(git init -q -b trunk ../up; cd ../up;" + firstCommit + "touch x; save second);"
	for name, script := range map[string]string{
		"sha256":          "git init -q -b trunk --object-format=sha256;" + firstCommit,
		"reftable":        "git init -q -b trunk --ref-format=reftable;" + firstCommit,
		"shallow":         upstream + `git clone -q --depth=1 "file://$PWD/../up" .`,
		"linked":          upstream + `git -C ../up checkout -qb other; git -C ../up worktree add -q "$PWD" trunk`,
		"linked, of bare": upstream + `git clone -q --bare ../up ../bare; git -C ../bare worktree add -q "$PWD" trunk`,
		"apart from .git": "git init -q -b trunk --separate-git-dir=../dir;" + firstCommit,
		"packed":          "git init -q -b trunk;" + firstCommit + "git gc -q",
		"sparse":          "git init -q -b trunk;" + firstCommit + "git sparse-checkout set other",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			if name == "reftable" && emptyWorld(t, "").person("git init -q --ref-format=reftable 2>/dev/null || echo no") == "no" {
				t.Skip("this git has no reftable")
			}
			w := emptyWorld(t, script)
			one := w.start("one").does("put 1 one; echo more >>sub/b")
			two := w.start("two", one).does("put 1 two")
			w.person("put 9 mine; save mine; git gc -q")
			one.lands(land.ByRebase)
			w.person("put 1 clash; save clash")
			w.equal(two.absorb(), []string{"a"})
			two.does("seq 9 >a; put 1 two; put 9 mine").lands(land.ByMerge)
			w.equal(w.person("git fsck --no-dangling --no-progress; git status --porcelain; sed -n '1p;9p' a; git show trunk:sub/b"), "two,mine,two,more")
		})
	}
}

func TestShallowCloneMayBeDeepenedUnderATask(t *testing.T) {
	t.Parallel()
	w := emptyWorld(t, "(git init -q -b trunk ../up; cd ../up;"+firstCommit+`touch x; save second); git clone -q --depth=1 "file://$PWD/../up" .`)
	k := w.start("one").does("put 1 one")
	w.person("(cd ../up; put 9 theirs; save third); git pull -q --unshallow")
	k.lands(land.ByMerge)
	w.equal(w.history(), "land one,third,second,first")
}

func TestTaskGoesOnFromABranchAndLeavesItAlone(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "git checkout -qb begun; touch half; save half; git checkout -q trunk; touch later; save later")
	w.origins[0].From = "begun"
	k := w.start("one").does("touch rest")
	w.equal(k.changed(), "half,rest")
	k.lands(land.ByRebase)
	w.equal(w.history()+"; "+w.person("git log --format=%s begun"), "do one,half,later,first; half,first")
}

func TestRepositoryByURLIsFetchedForEachTaskAndPushedOnlyWhenAsked(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "git clone -q --bare . ../up.git; git remote add origin ../up.git")
	o, err := checkout.Locate(t.Context(), w.data, checkout.Origin{Path: "file://" + filepath.Join(w.top, "up.git")})
	w.must(err)
	w.equal([]any{o.Base, filepath.Base(o.Path), strings.HasPrefix(o.Path, w.data)}, []any{"trunk", "up", true})
	w.origins = []checkout.Origin{o}
	remote := func() string { return w.person("git -C ../up.git log --format=%s --no-merges --all | sort") }

	w.person("git commit -q --amend -m rewritten; git push -qf origin trunk")
	first := w.start("one").does("put 1 one").lands(land.ByMerge)
	w.equal(remote(), "rewritten")

	w.person("touch theirs; save theirs; git push -q origin trunk")
	if err := land.Push(t.Context(), first, ""); err == nil {
		t.Error("pushed over a commit of someone else's")
	}
	second := w.start("two").does("test -f theirs; grep -q one a; touch two").lands(land.ByMerge)
	w.must(land.Push(t.Context(), second, ""))
	w.equal(remote(), "do one,do two,rewritten,theirs")
}

func TestRepositoryByURLMayBeEmptyAtFirstAndNameNoDefault(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "git init -q --bare -b unused ../up.git")
	w.origins = []checkout.Origin{{URL: "file://" + filepath.Join(w.top, "up.git")}}
	if _, err := w.planned("early"); !strings.Contains(hint.Of(err), "first commit") {
		t.Errorf("got %v (%s)", err, hint.Of(err))
	}
	w.person("git push -q ../up.git trunk trunk:topic")
	w.equal(w.start("one").does("touch new").lands(land.ByMerge).Moves[0].Target, "trunk")
}

func TestPushObeysThePersonsHookAndSendsNothingParked(t *testing.T) {
	t.Parallel()
	w := newWorld(t, `git clone -q --bare . ../up.git; git remote add up ../up.git; mkdir -p .git/hooks; put 9 mine
		printf '#!/bin/sh\necho not today >&2; exit 1\n' >.git/hooks/pre-push; chmod +x .git/hooks/pre-push`)
	k := w.start("one").does("put 1 one")
	c := k.merge(land.ByMerge)
	refused := func(remote, why string) {
		if err := land.Push(t.Context(), c, remote); err == nil || !strings.Contains(err.Error()+hint.Of(err), why) {
			t.Errorf("got %v, want %q", err, why)
		}
	}
	k.advance(c)
	refused("up", "does not have the work")
	w.person("git checkout -q a")
	k.advance(c)
	refused("", "git remote add origin")
	refused("up", "not today")
	w.person("rm .git/hooks/pre-push")
	w.must(land.Push(t.Context(), c, "up"))
	w.equal(w.person("git -C ../up.git rev-parse trunk"), c.Moves[0].To)
}

func TestPlainFolderGetsOnlyTheChangedFiles(t *testing.T) {
	t.Parallel()
	w := emptyWorld(t, `seq 9 >a; printf 'x\r\n' >dos; touch old x.log; echo '*.log' >.gitignore; echo '* text=auto' >.gitattributes`)
	one, two := w.start("one").does("test ! -e x.log; put 1 one; rm old; echo y >dos; touch new"), w.start("two").does("put 5 two")
	w.person("put 9 mine")
	landed := one.merge(land.ByMerge)
	w.person("touch later")
	w.equal(one.advance(landed), []land.Parked(nil))
	w.equal(w.person("LC_ALL=C ls -A; sed -n '1p;9p' a"), ".gitattributes,.gitignore,a,dos,later,new,x.log,one,mine")

	c := two.merge(land.ByMerge)
	w.person("put 7 unseen")
	if _, err := land.Advance(t.Context(), two.files(), c); !errors.Is(err, land.ErrMoved) {
		t.Errorf("got %v", err)
	}
	w.equal(w.person("sed -n '5p;7p' a"), "5,unseen")
	two.lands(land.ByMerge)
	w.start("three").does("echo theirs >x.log; git add -f x.log").parks("in the way: x.log")
	w.person("test ! -s x.log; rm x.log")

	one.reverts(landed)
	w.equal(w.person("ls; cat a dos"), "a,dos,later,old,x.log,1,2,3,4,two,6,unseen,8,mine,x\r")
}
