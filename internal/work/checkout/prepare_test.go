package checkout_test

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"testing"

	"reeve/internal/work/checkout"
)

func TestCopiedAndSetUpFilesAreNeverTheAgentsWork(t *testing.T) {
	t.Parallel()
	w := newWorld(t, `echo v1 >lock; echo v1 >gen; echo v1 >gone; echo public >sub/conf; save more
		echo SECRET >.env; echo SECRET >sub/conf; echo SECRET >sub/key.log`)
	r := w.start(`echo v2 >lock; echo v2 >gen; rm gone; mkdir deps; echo d >deps/d; git init -q deps/nested; echo n >deps/nested/n`, ".env", "sub")
	w.equal(r.agent("cat .env sub/conf sub/key.log"), "SECRET\nSECRET\nSECRET")
	w.equal(r.changed(r.Base), "")
	w.equal(r.agent("git status --porcelain --no-renames | grep -c '^??' || true"), "0")

	r.agent(`echo v3 >lock; echo more | tee -a sub/b sub/conf .env deps/d >/dev/null; git add -f .env sub/key.log; git commit -qam leak; git rm -q --cached .env; git commit -qm hide`)
	w.equal(r.changed(r.Base), "modified lock, modified sub/b")
	d := r.deliver()
	w.equal(w.person("git log --format=%s trunk.."+d.Branch), "Fix it")
	w.equal(w.person("git cat-file --batch-all-objects --batch | grep -ac SECRET || true"), "0")
}

func TestCopyStaysInsideTheRepository(t *testing.T) {
	t.Parallel()
	w := newWorld(t, `mkdir ../outside; echo x >../outside/f; ln -s ../outside door; save door; rm door; mkdir door; echo y >door/f
		mkdir -p d/e; echo 1 >d/e/.env; echo 2 >d/run; chmod 700 d/run; ln -s run d/in; ln -s ../../outside/f d/out; mkfifo d/pipe
		ln -s ../outside/f link; echo 3 >'[odd]'; echo 4 >sub/x.pem`)
	r := w.plan("s1")
	got := r.prepare("", "d/", "**/*.pem", "[odd]", "nope", "../outside/f", "link", ".git/config", "door/f")
	w.equal(got, checkout.Prepared{Made: true, Copied: 5, Missing: []string{"d/out", "d/pipe", "nope", "../outside/f", "link", ".git/config", "door/f"}})
	w.equal(r.agent(`test -x d/run; test -L d/in; cat d/e/.env d/in '[odd]' sub/x.pem`), "1\n2\n3\n4")
	w.equal(w.person("cat ../outside/f"), "x")
}

func TestSetUpRunsUntilItPassesOnce(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "echo mine >a")
	r, broken := w.plan("s1"), errors.New("set-up failed")
	if _, err := r.Prepare(t.Context(), []string{"a"}, func(context.Context) error { r.agent("touch half"); return broken }); !errors.Is(err, broken) {
		t.Fatalf("got %v", err)
	}
	if _, err := r.Snapshot(t.Context()); err == nil {
		t.Error("a checkout that is not set up gave a snapshot")
	}
	w.equal(r.prepare("echo ran >>count", "a").Made, true)
	r.agent("echo work >new; echo further >>a; touch .git/index.lock ../../snapshots/s1/git/index.lock ../../snapshots/s1/git/scratch.lock")
	w.equal(r.prepare("echo ran >>count", "a").Made, false)
	w.equal(r.agent("git add new; cat count"), "ran")
	w.equal(r.changed(r.Base), "added new")
}

func TestDeletedCheckoutComesBackAtTheLastDelivery(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "echo SECRET >.env")
	r := w.start("touch built", ".env")
	r.agent("echo work >new")
	first := r.deliver()
	w.must(os.RemoveAll(r.Root))
	w.equal(r.prepare("touch built", ".env").Remade, true)
	w.equal(r.agent("cat new .env built; git rev-parse HEAD; echo more >>new"), "work\nSECRET\n"+first.Commit)
	w.equal(r.deliver().Branch, first.Branch)
	w.equal(w.person("git diff --name-only trunk "+first.Branch), "new")
}

func TestCheckoutWithNoRecordIsNotOverwritten(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "")
	r := w.start("")
	r.agent("echo work >new; rm -rf ../../snapshots")
	if _, err := r.Prepare(t.Context(), nil, nil); err == nil {
		t.Error("the agent's files were taken for set-up's")
	}
	w.equal(r.agent("cat new"), "work")
}

func TestEveryKindOfRepositoryWorks(t *testing.T) {
	t.Parallel()
	for name, script := range map[string]string{
		"detached":    "git checkout -q --detach; git tag -am v1 v1",
		"packed":      "git gc -q; git update-index --split-index",
		"linked":      "git worktree add -q ../other",
		"shallow":     `echo 2 >a; save second; git clone -q --depth 1 "file://$PWD" ../other`,
		"borrowing":   "git clone -q --shared . ../other",
		"partial":     `echo 2 >a; save second; git config uploadpack.allowFilter true; git clone -q --filter=blob:none "file://$PWD" ../other`,
		"sparse":      "git sparse-checkout init --cone",
		"sha256":      "rm -rf .git; git init -q --object-format=sha256; save first",
		"autocrlf":    `git config core.autocrlf true; rm a; git checkout -q a`,
		"ignored too": "echo x >kept.log; git add -f kept.log; save kept",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t, script)
			if other := filepath.Join(w.repo, "../other"); w.person("ls .. | grep other || true") != "" {
				w.repo = other
			}
			here := checkout.Open(w.data, "here", checkout.InPlace(w.repo))
			tree, err := here.Snapshot(t.Context())
			w.must(err)
			w.equal(tree, w.person("git rev-parse HEAD^{tree}"))

			r := w.start("")
			w.equal(r.agent("git status --porcelain; git tag; git log --format=%H"), w.person("git tag; git log --format=%H"))
			w.equal(r.deliver(), checkout.Delivery{})
			r.agent("echo own >own; save own; echo new >new")
			w.equal(w.person("git diff --name-only HEAD "+r.deliver().Branch), "new\nown")
		})
	}
}

func TestSubmodulesComeFromThePersonsCopy(t *testing.T) {
	t.Parallel()
	w := newWorld(t, `git init -q ../lib; (cd ../lib; echo lib >l; save lib)
		for name in here away; do git -c protocol.file.allow=always submodule -q add ../lib $name; done
		echo '*.bin filter=lfs' >.gitattributes; echo pointer >x.bin; save more; git submodule -q deinit -f away; rm -rf ../lib`)
	r := w.plan("s1")
	got := r.prepare("")
	w.equal(got, checkout.Prepared{Made: true, Submodules: []string{"away"}, Filters: []string{"lfs"}})
	w.equal(len(got.Notes()), 2)
	w.equal(r.agent("git status --porcelain; cat here/l"), "lib")
	edited := func() []string { paths, err := r.EditedSubmodules(t.Context()); w.must(err); return paths }
	w.equal(edited(), []string(nil))
	r.agent("echo more >>here/l")
	w.equal(edited(), []string{"here"})
	w.equal(r.changed(r.Base), "")
}
