//go:build e2e

package e2e

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io/fs"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"reeve/internal/platform/model/modeltest"
)

const (
	module    = "github.com/dustin/go-humanize@v1.1.0"
	moduleSum = "h1:dbKTrvD0klcbBV/h4AWJdMuZogJACoMlvWIWZ5b2xWg="

	// With the one in place of the other, Ordinal(211) is "211st", and 212 and
	// 213 are as wrong.
	rightCode = "if x%100 != "
	wrongCode = "if x != "
)

// The model is scripted. The module, git, the tools, the checks and HTTP are real.
func TestABugInARealModuleEndsAsAProvenBranch(t *testing.T) {
	origin, releasedTree := brokenRepository(t)
	for _, api := range modeltest.APIs() {
		t.Run(string(api), func(t *testing.T) {
			t.Parallel()
			server := httptest.NewServer(modeltest.New(scriptedFixer))
			defer server.Close()
			u := newUser(t, fmt.Sprintf("providers: {%s: {api_key_env: TEST_KEY, retries: 0}}", api))
			u.env = append(u.env, "TEST_KEY=scripted")
			u.git("clone", origin, ".")
			leaveWorkInProgress(u)
			before := ownState(u)

			r := u.run(0, "Fix the ordinals", "--verify", "go test ./...", "--worktree", "--mode", "full",
				"--model", string(api)+"/scripted", "--base-url", api.BaseURL(server.URL))

			if diff := cmp.Diff(before, ownState(u)); diff != "" {
				t.Errorf("the person's repository changed:\n%s", diff)
			}
			checkSecondAttemptIsVerified(t, r)
			fresh := u.in(t.TempDir())
			fresh.git("clone", "--no-local", "--branch", r.Branch, u.dir, ".")
			if tree := fresh.git("rev-parse", "HEAD^{tree}"); tree != r.Checks[0].Tree || tree != releasedTree {
				t.Errorf("the branch has tree %s, the evidence %s, and the module as released %s", tree, r.Checks[0].Tree, releasedTree)
			}
			fresh.exits(0, "go", "test", "-count=1", "./...")
		})
	}
}

func checkSecondAttemptIsVerified(t *testing.T, r report) {
	t.Helper()
	if r.Outcome != "verified" || r.Attempts != 2 || r.Branch != "reeve/fix-the-ordinals" || len(r.Checks) != 1 {
		t.Fatalf("%s after %d attempts, on branch %q, with checks %+v", r.Outcome, r.Attempts, r.Branch, r.Checks)
	}
	if c := r.Checks[0]; c.Before.Passed || !c.Passed || c.Label != "fixed" {
		t.Errorf("check %+v, want one that is fixed", c)
	}
	var passed []bool
	trees := map[string]bool{}
	rounds := eventsOf[check](t, r, "check.finished")
	for _, c := range rounds {
		passed, trees[c.Tree] = append(passed, c.Passed), true
	}
	if !slices.Equal(passed, []bool{false, false, true}) || len(trees) != 3 {
		t.Errorf("rounds %+v, want a failing baseline, a failing fix and a passing fix, each on its own tree", rounds)
	}
}

// scriptedFixer mends one of the three wrong lines and claims to be done. It
// mends the others when that is turned down. Each step goes ahead only on what
// the one before really returned, and the file's name comes from the search.
func scriptedFixer(r modeltest.Request) modeltest.Reply {
	path := foundPath(r)
	steps := []struct {
		sees  string
		reply modeltest.Reply
	}{
		{`(?s)Fix the ordinals.*FAIL: TestOrdinals.*211st`, call("grep", fields{"pattern": `^func Ordinal\(`})},
		{`\.go:\d+:\s*func Ordinal\(`, call("read", fields{"path": path})},
		{wrongCode + `11`, call("edit", fields{"path": path, "old_string": wrongCode + "11", "new_string": rightCode + "11"})},
		{path, modeltest.Reply{Text: "Fixed, and all the tests pass."}},
		{`(?s)not done.*212nd.*213rd`, call("edit", fields{"path": path, "old_string": wrongCode, "new_string": rightCode, "replace_all": true})},
		{path, call("bash", fields{"command": "go test ./..."})},
		{`ok\s+github.com/dustin/go-humanize\s`, modeltest.Reply{Text: "The teens of every hundred end in th."}},
	}
	step := steps[min(r.Step(), len(steps)-1)]
	if !regexp.MustCompile(step.sees).MatchString(r.LastText()) {
		return modeltest.Reply{Status: 400, Error: fmt.Sprintf("step %d of the script expects %s in %q", r.Step(), step.sees, r.LastText())}
	}
	return step.reply
}

// foundPath is the file that the conversation's first tool result names.
func foundPath(r modeltest.Request) string {
	for _, m := range r.Messages {
		for _, p := range m.Parts {
			if p.Result != nil {
				path, _, _ := strings.Cut(p.Result.Text, ":")
				return path
			}
		}
	}
	return ""
}

type fields map[string]any

func call(tool string, arguments fields) modeltest.Reply {
	data, _ := json.Marshal(arguments)
	return modeltest.Reply{Calls: []modeltest.Call{{Name: tool, Arguments: string(data)}}}
}

// brokenRepository commits the module as it was released, and then the bug.
func brokenRepository(t *testing.T) (dir, releasedTree string) {
	u := newUser(t, "")
	must(t, os.CopyFS(u.dir, os.DirFS(download(t))))
	u.git("init", "--initial-branch", "trunk")
	u.git("config", "user.name", "Tester")
	u.git("config", "user.email", "tester@example.com")
	u.git("add", ".")
	u.git("commit", "-m", "Import "+module)

	path := filepath.Join(u.dir, "ordinals.go")
	code, err := os.ReadFile(path)
	must(t, err)
	must(t, os.WriteFile(path, []byte(strings.ReplaceAll(string(code), rightCode, wrongCode)), 0o644))
	u.git("commit", "-am", "Simplify the ordinals")
	return u.dir, u.git("rev-parse", "HEAD~^{tree}")
}

func download(t *testing.T) string {
	cmd := exec.CommandContext(t.Context(), "go", "mod", "download", "-json", module)
	// Outside Reeve's own module, whose go.sum must stay as it is.
	cmd.Dir = t.TempDir()
	out, err := cmd.Output()
	var got struct{ Dir, Sum string }
	if err != nil || json.Unmarshal(out, &got) != nil || got.Sum != moduleSum {
		t.Fatalf("%s: %v, want the sum %s\n%s", cmd, err, moduleSum, out)
	}
	return got.Dir
}

// leaveWorkInProgress makes a staged change, an unstaged one in the file that
// is to be fixed, and an untracked file. None compiles, so a check fails if it
// sees any of them.
func leaveWorkInProgress(u user) {
	for _, name := range []string{"comma.go", "ordinals.go", "draft.go"} {
		must(u.t, os.WriteFile(filepath.Join(u.dir, name), []byte("package humanize\n\nfunc halfWritten(\n"), 0o644))
	}
	u.git("add", "comma.go")
}

// ownState fingerprints the person's files and HEAD, and all that is in their
// .git, index included, but for the objects and refs that a new branch adds.
func ownState(u user) map[string]string {
	state, files := map[string]string{"HEAD": u.git("rev-parse", "HEAD")}, os.DirFS(u.dir)
	must(u.t, fs.WalkDir(files, ".", func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case path == ".git/objects" || strings.HasSuffix(path, "refs/heads/reeve"):
			return fs.SkipDir
		case entry.IsDir():
			return nil
		}
		data, err := fs.ReadFile(files, path)
		state[path] = fmt.Sprintf("%x", sha256.Sum256(data))
		return err
	}))
	return state
}
