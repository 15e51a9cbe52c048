package land_test

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"reeve/internal/guard/secret"
	"reeve/internal/work/checkout"
	"reeve/internal/work/land"
)

// TestMain keeps the machine's git settings and identity out of the tests.
func TestMain(m *testing.M) {
	if job := os.Getenv(jobVariable); job != "" {
		os.Exit(advanceJob(job))
	}
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "GIT_") || name == "XDG_CONFIG_HOME" {
			_ = os.Unsetenv(name)
		}
	}
	_, _ = os.Setenv("HOME", "/nonexistent"), os.Setenv("GIT_CONFIG_NOSYSTEM", "1")
	m.Run()
}

// A world is a person's repository, and Reeve's data folder.
type world struct {
	*testing.T
	top, repo, data string
	origins         []checkout.Origin
}

const firstCommit = `seq 9 >a; mkdir sub; echo two >sub/b; echo '*.log' >.gitignore; save first;`

// newWorld makes a repository with one commit on trunk, and runs a script there.
func newWorld(t *testing.T, script string) *world {
	t.Helper()
	return emptyWorld(t, "git init -q -b trunk;"+firstCommit+script)
}

func emptyWorld(t *testing.T, script string) *world {
	t.Helper()
	top, err := filepath.EvalSymlinks(t.TempDir())
	w := &world{T: t, top: top, repo: filepath.Join(top, "the repo"), data: filepath.Join(top, "data")}
	w.must(errors.Join(err, os.Mkdir(w.repo, 0o700)))
	w.origins = []checkout.Origin{{Path: w.repo}}
	w.person(script)
	return w
}

func (w *world) must(err error) {
	w.Helper()
	if err != nil {
		w.Fatal(err)
	}
}

func (w *world) equal(got, want any) {
	w.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		w.Errorf("(-want +got)\n%s", diff)
	}
}

// sh runs a script, and returns its lines joined by commas. In it, `save
// MESSAGE` commits everything, and `put LINE TEXT` replaces a line of the file a.
func (w *world) sh(dir, script string) string {
	w.Helper()
	cmd := exec.Command("sh", "-ec", `save() { git add -A; git commit -qm "$1"; }; put() { sed "$1s/.*/$2/" a >a.new; mv a.new a; }; `+script)
	cmd.Dir = dir
	cmd.Env = append(os.Environ(), "GIT_AUTHOR_NAME=T", "GIT_AUTHOR_EMAIL=t@example.com", "GIT_COMMITTER_NAME=T", "GIT_COMMITTER_EMAIL=t@example.com")
	out, err := cmd.CombinedOutput()
	if err != nil {
		w.Fatalf("%s: %v\n%s", script, err, out)
	}
	return strings.ReplaceAll(strings.TrimRight(string(out), "\n"), "\n", ",")
}

func (w *world) person(script string) string { w.Helper(); return w.sh(w.repo, script) }

// history returns the subjects on trunk's first parents, once the repository is seen to be sound.
func (w *world) history() string {
	w.Helper()
	return w.person("git fsck --no-dangling --no-progress; git log --first-parent --format=%s trunk")
}

// A task is a prepared checkout, and the tree that it last delivered.
type task struct {
	*world
	plan checkout.Plan
	tree string
}

// files opens the checkout anew each time, as a process that has just started would.
func (k *task) files() *checkout.Checkout { return checkout.Open(k.data, "a session", k.plan) }

func (w *world) planned(id string, after ...*task) (*task, error) {
	var plans []checkout.Plan
	for _, k := range after {
		plans = append(plans, k.plan)
	}
	plan, err := checkout.ForTask(w.Context(), w.data, id, id, w.origins, plans)
	return &task{world: w, plan: plan}, err
}

func (w *world) start(id string, after ...*task) *task {
	w.Helper()
	k, err := w.planned(id, after...)
	w.must(err)
	k.prepare()
	return k
}

func (k *task) prepare() {
	k.Helper()
	_, err := k.files().Prepare(k.Context(), nil, nil)
	k.must(err)
}

func (k *task) agent(script string) string { k.Helper(); return k.sh(k.plan.Root, script) }

func (k *task) snapshot() string {
	k.Helper()
	tree, err := k.files().Snapshot(k.Context())
	k.must(err)
	return tree
}

// does runs a script as the agent, and delivers the result.
func (k *task) does(script string) *task {
	k.Helper()
	k.agent(script)
	k.tree = k.snapshot()
	_, err := k.files().Deliver(k.Context(), k.tree, "do "+k.plan.ID, (*secret.Masker)(nil).Find)
	k.must(err)
	return k
}

// changed lists the paths that the task's work is measured to have changed.
func (k *task) changed() string {
	k.Helper()
	changes, err := k.files().Changes(k.Context(), k.plan.Bases(), k.snapshot())
	k.must(err)
	var paths []string
	for _, c := range changes {
		paths = append(paths, c.Path)
	}
	return strings.Join(paths, ",")
}

func (k *task) absorb() (conflicts []string) {
	k.Helper()
	var err error
	k.plan, conflicts, err = k.files().Absorb(k.Context())
	k.must(err)
	return conflicts
}

func (k *task) merge(s land.Strategy) land.Candidate {
	k.Helper()
	c, err := land.Merge(k.Context(), k.files(), k.tree, s, "land "+k.plan.ID)
	k.must(err)
	return c
}

// conflicts returns the paths that keep the task from landing.
func (k *task) conflicts() []string {
	k.Helper()
	_, err := land.Merge(k.Context(), k.files(), k.tree, land.ByMerge, "")
	conflict, ok := errors.AsType[*checkout.ConflictError](err)
	if !ok {
		k.Fatalf("got %v, want a conflict", err)
	}
	return conflict.Paths
}

func (k *task) advance(c land.Candidate) []land.Parked {
	k.Helper()
	landing, err := land.Advance(k.Context(), k.files(), c)
	k.must(err)
	return landing.Parked
}

// lands puts the task on its targets, and fails the test if it is parked.
func (k *task) lands(s land.Strategy) land.Candidate {
	k.Helper()
	c := k.merge(s)
	k.equal(k.advance(c), []land.Parked(nil))
	return c
}

// parks lands the task, and fails the test unless it is parked once, for a reason.
func (k *task) parks(why string) land.Parked {
	k.Helper()
	parked := k.advance(k.merge(land.ByMerge))
	if len(parked) != 1 || !strings.Contains(parked[0].Why, why) {
		k.Fatalf("got %+v, want it parked as %q", parked, why)
	}
	return parked[0]
}

func (k *task) reverts(landed land.Candidate) {
	k.Helper()
	c, err := land.Revert(k.Context(), k.files(), landed, "revert "+k.plan.ID)
	k.must(err)
	k.equal(k.advance(c), []land.Parked(nil))
}

func eachStrategy(t *testing.T, test func(*testing.T, land.Strategy)) {
	t.Parallel()
	for _, s := range []land.Strategy{land.ByMerge, land.BySquash, land.ByRebase} {
		t.Run(string(s), func(t *testing.T) { t.Parallel(); test(t, s) })
	}
}
