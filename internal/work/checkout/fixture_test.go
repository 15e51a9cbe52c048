package checkout_test

import (
	"context"
	"crypto/sha256"
	"fmt"
	"io/fs"
	"iter"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"reeve/internal/guard/secret"
	"reeve/internal/work/checkout"
)

// TestMain keeps the machine's git settings and identity out of the tests.
func TestMain(m *testing.M) {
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
	repo, data string
}

// A run is a prepared checkout.
type run struct {
	*checkout.Checkout
	checkout.Plan
	w world
}

// newWorld makes a repository with one commit, and runs a script there.
func newWorld(t *testing.T, script string) world {
	return emptyWorld(t, `git init -q -b trunk; mkdir sub; echo one >a; echo two >sub/b; echo '*.log' >.gitignore; save first;`+script)
}

func emptyWorld(t *testing.T, script string) world {
	t.Helper()
	top, err := filepath.EvalSymlinks(t.TempDir())
	w := world{t, filepath.Join(top, "the repo"), filepath.Join(top, `da:ta "x"`)}
	w.must(err)
	w.must(os.Mkdir(w.repo, 0o700))
	w.sh(w.repo, script)
	return w
}

func (w world) must(err error) {
	w.Helper()
	if err != nil {
		w.Fatal(err)
	}
}

func (w world) equal(got, want any) {
	w.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		w.Errorf("(-want +got)\n%s", diff)
	}
}

// sh runs a script, in which `save MESSAGE` commits everything.
func (w world) sh(dir, script string) string {
	w.Helper()
	cmd := exec.Command("sh", "-ec", `save() { git add -A; git commit -qm "$1"; }; `+script)
	cmd.Dir = dir
	cmd.Env = append(os.Environ(), "GIT_AUTHOR_NAME=T", "GIT_AUTHOR_EMAIL=t@example.com", "GIT_COMMITTER_NAME=T", "GIT_COMMITTER_EMAIL=t@example.com")
	out, err := cmd.CombinedOutput()
	if err != nil {
		w.Fatalf("%s: %v\n%s", script, err, out)
	}
	return strings.TrimSpace(string(out))
}

func (w world) person(script string) string { w.Helper(); return w.sh(w.repo, script) }

func (w world) plan(id string) run {
	w.Helper()
	plan, err := checkout.Private(w.Context(), w.data, id, w.repo, "Fix the parser")
	w.must(err)
	return run{checkout.Open(w.data, id, plan), plan, w}
}

// start prepares a private checkout.
func (w world) start(setup string, patterns ...string) run {
	w.Helper()
	r := w.plan("s1")
	r.prepare(setup, patterns...)
	return r
}

func (w world) inPlace() run {
	plan := checkout.InPlace(w.repo)
	return run{checkout.Open(w.data, "s1", plan), plan, w}
}

// contents returns the hash of each file under dir, but for those under skip.
func (w world) contents(dir string, skip ...string) map[string]string {
	w.Helper()
	files := map[string]string{}
	w.must(fs.WalkDir(os.DirFS(dir), ".", func(path string, entry fs.DirEntry, err error) error {
		for _, prefix := range skip {
			if strings.HasPrefix(path, prefix) {
				return nil
			}
		}
		if err == nil && entry.Type().IsRegular() {
			data, err := os.ReadFile(filepath.Join(dir, path))
			files[path] = fmt.Sprintf("%x", sha256.Sum256(data))
			return err
		}
		return err
	}))
	return files
}

func (r run) agent(script string) string { r.w.Helper(); return r.w.sh(r.Root, script) }

func (r run) prepare(setup string, patterns ...string) checkout.Prepared {
	r.w.Helper()
	prepared, err := r.Prepare(r.w.Context(), patterns, func(context.Context) error { r.agent(setup); return nil })
	r.w.must(err)
	return prepared
}

func (r run) snapshot() string {
	r.w.Helper()
	tree, err := r.Snapshot(r.w.Context())
	r.w.must(err)
	return tree
}

// changed describes what differs from a tree, as "added a, deleted b".
func (r run) changed(since string) string {
	r.w.Helper()
	changes, err := r.Changes(r.w.Context(), since, r.snapshot())
	r.w.must(err)
	var all []string
	for _, c := range changes {
		all = append(all, string(c.Status)+" "+c.Path)
	}
	return strings.Join(all, ", ")
}

func (r run) deliver() checkout.Delivery {
	r.w.Helper()
	tree := r.snapshot()
	d, err := r.Deliver(r.w.Context(), tree, "Fix it", noSecrets)
	r.w.must(err)
	if d.Branch != "" {
		r.w.equal(r.w.person("git rev-parse "+d.Commit+"^{tree}; git fsck --no-dangling --no-progress 2>/dev/null"), tree)
	}
	return d
}

func noSecrets(string) iter.Seq[secret.Span] { return func(func(secret.Span) bool) {} }
