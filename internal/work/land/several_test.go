package land_test

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"reeve/internal/work/checkout"
	"reeve/internal/work/land"
)

const makeLib = "(git init -q -b main ../lib; cd ../lib;" + firstCommit + ");"

func twoRepositories(t *testing.T) *world {
	w := newWorld(t, makeLib)
	w.origins = append(w.origins, checkout.Origin{Path: filepath.Join(w.top, "lib")})
	return w
}

func TestTaskWorksInSeveralRepositoriesAsOne(t *testing.T) {
	t.Parallel()
	w := twoRepositories(t)
	w.person("echo secret | tee .env ../lib/.env")
	k, err := w.planned("one")
	w.must(err)
	for _, want := range []bool{true, false} {
		prepared, err := k.files().Prepare(t.Context(), []string{"../lib/.env"}, func(context.Context) error {
			k.agent("echo once >>../lib/built; test ! -e .env")
			return nil
		})
		w.must(err)
		w.equal(prepared, checkout.Prepared{Made: want, Copied: 1})
	}
	k.does("put 1 one; cd ../lib; put 1 lib")
	w.equal(k.changed()+"; "+k.agent("cat ../lib/built ../lib/.env"), "a,../lib/a; once,secret")
	w.equal(len(k.files().Borrowed()), 2)

	paths, err := k.files().Paths(t.Context(), k.tree)
	w.must(err)
	w.equal(strings.Join(paths, " "), ".gitignore a sub/b ../lib/.gitignore ../lib/a ../lib/sub/b")
	patch, err := k.files().Patch(t.Context(), k.plan.Bases(), k.tree, []string{"../lib/a"}, 1<<10)
	if w.must(err); !strings.Contains(patch, "+++ b/../lib/a\n") || strings.Contains(patch, "+one") {
		t.Error(patch)
	}

	w.person("cd ../lib; put 1 mine; git commit -qam mine")
	w.equal(k.conflicts(), []string{"../lib/a"})
	w.equal(k.absorb(), []string{"../lib/a"})
	c := k.does("cd ../lib; seq 9 >a; put 1 both").merge(land.ByMerge)
	clean, err := k.files().CleanCopy(t.Context(), c.Tree, []string{"../lib/.env"})
	w.must(err)
	w.equal(w.sh(clean.Root, "head -1 a; cd ../lib; head -1 a; cat .env; test ! -e built"), "one,both,secret")
	w.must(clean.Remove())
	k.advance(c)
	w.equal(w.person("head -1 a; head -1 ../lib/a"), "one,both")
	k.reverts(c)
	w.equal(w.person("head -1 a; head -1 ../lib/a"), "1,mine")
}

func TestNeitherRepositoryMovesIfOneTargetHas(t *testing.T) {
	t.Parallel()
	for _, dir := range []string{".", "../lib"} {
		w := twoRepositories(t)
		k := w.start("one").does("touch new ../lib/new")
		c := k.merge(land.ByMerge)
		w.person("git -C " + dir + " commit -q --allow-empty -m mine")
		if _, err := land.Advance(t.Context(), k.files(), c); !errors.Is(err, land.ErrMoved) {
			t.Errorf("got %v", err)
		}
		w.person("test ! -e new; test ! -e ../lib/new")
	}
}

func TestLandingAcrossRepositoriesIsFinishedAfterAKill(t *testing.T) {
	t.Parallel()
	w := twoRepositories(t)
	k := w.start("one")
	for n, killed := 1, true; killed; n++ {
		c := k.does(fmt.Sprintf("touch n%d ../lib/n%[1]d", n)).merge(land.BySquash)
		killed = k.killedAt(n, c)
		w.equal(k.advance(c), []land.Parked(nil))
		w.equal(w.person("for r in . ../lib; do git -C $r status --porcelain; git -C $r rev-list --count HEAD; done"), fmt.Sprint(n+1, ",", n+1))
	}
}

func TestRestOfALandingIsParkedIfItsTargetHasMoved(t *testing.T) {
	t.Parallel()
	w := twoRepositories(t)
	k := w.start("one").does("touch new ../lib/new")
	c := k.merge(land.ByMerge)
	k.advance(land.Candidate{Moves: c.Moves[:1]})
	w.person("cd ../lib; touch mine; save mine")
	parked := k.advance(c)
	w.equal(parked, []land.Parked{{
		Repository: w.origins[1].Path, Target: "main", Branch: "reeve/landed/main", Why: "main moved while the work was landing",
	}})
	c, err := land.CatchUp(t.Context(), k.files(), parked[0])
	w.must(err)
	w.equal([]any{c.Proven, len(k.advance(c)), w.person("ls ../lib")}, []any{false, 0, "a,mine,new,sub"})
}

func TestTaskUnderWayGetsAnotherBaseAndAnotherRepository(t *testing.T) {
	t.Parallel()
	w := newWorld(t, makeLib+"git branch stable; touch unreleased; save unreleased")
	k := w.start("one").does("put 1 one")
	k.agent("touch loose")
	origins := []checkout.Origin{{Path: w.repo, Base: "stable"}, {Path: filepath.Join(w.top, "lib")}}
	lost, _, err := k.files().Retarget(t.Context(), origins)
	w.must(err)
	k.plan, _, err = k.files().Retarget(t.Context(), origins)
	w.must(err)
	w.equal(k.plan, lost)
	k.prepare()
	k.does("touch ../lib/new").lands(land.ByMerge)
	w.equal(w.person("git log --format=%s stable; git ls-tree --name-only stable; ls ../lib"), "do one,first,.gitignore,a,loose,sub,a,new,sub")
	w.equal(w.history(), "unreleased,first")
}
