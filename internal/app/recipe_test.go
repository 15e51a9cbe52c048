package app_test

import (
	"os"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"

	"reeve/internal/op"
	"reeve/internal/platform/model/modeltest"
	"reeve/internal/work/automation"
	"reeve/internal/work/board"
	"reeve/internal/work/forge"
	"reeve/internal/work/forge/forgetest"
)

// These tests run the shell blocks of the first pages that a newcomer reads. The model and GitHub are fakes.

// hasWork fails unless a branch has the work of so many tasks.
func (w *world) hasWork(branch string, want int) {
	w.Helper()
	if files := w.sh("git ls-tree --name-only " + branch); strings.Count(files, ".work") != want {
		w.Errorf("%s should have the work of %d tasks, and has:\n%s", branch, want, files)
	}
}

// withGitHub gives a project an origin, and its owner a model.
func withGitHub(w *world) forgetest.Forge {
	hub := forgetest.Start(w.T, forge.GitHub, w.dir)
	w.sh("git remote add origin " + hub.CloneURL())
	w.env = append(w.env, "HUB_LOGIN="+hub.Service().Token, "ANTHROPIC_API_KEY=a-key-for-the-fake-model")
	w.write(w.home+"/config.yaml", "forges: {hub: {kind: github, token_env: HUB_LOGIN, base_url: '"+hub.Service().URL+"'}}\n")
	return hub
}

// accepts follows the invitation that some output has, and returns a personal token.
func (s *server) accepts(printed string) string {
	code := regexp.MustCompile(`/invitation(\?\S+)`).FindStringSubmatch(printed)[1]
	cookie, _, _ := strings.Cut(s.expect(303, "GET /signin"+code, nil, "Authorization", "").header.Get("Set-Cookie"), ";")
	return s.personal([]string{"Authorization", "", "Cookie", cookie, "Sec-Fetch-Site", "same-origin"})
}

func TestRecipeOfTheREADME(t *testing.T) {
	w := projectFor(confinedWorld(t, diligent))
	w.write("backlog.md", "- [ ] Show the weekday\n")
	// This binary is what Go would build.
	r := w.reads("README.md", "go run .", "reeve")
	r.types("✓ landed     Describe the functions")
	r.server.expect(200, "GET /board", nil)
	r.server.stop()

	r.types("✓ verified")
	w.hasWork("reeve/fix-the-date-parser", 1)
	w.hasWork("main", 1)
	w.contains("the board", r.server.expect(200, "GET /board", nil).body, "Show the weekday")
}

func TestRecipeForGettingStarted(t *testing.T) {
	w := projectFor(confinedWorld(t, diligent))
	r := w.reads("docs/getting-started.md")
	r.types("anthropic/")
	r.types("✓ verified")
	w.hasWork("main", 0)
	r.types("+done")
	w.hasWork("main", 1)
	r.types()
	w.hasWork("main", 3)
	r.types()
	w.contains("the budgets", r.server.expect(200, "GET /v1/budgets", nil).body, `"day"`)
}

func TestRecipeForAnOvernightBacklog(t *testing.T) {
	w := projectFor(confinedWorld(t, diligent))
	w.env = append(w.env, "ANTHROPIC_API_KEY=a-key-for-the-fake-model")
	r := w.reads("examples/overnight-backlog/README.md")
	r.types()
	r.types()
	w.hasWork("main", 3)
	r.types("landed", "make test", "Show the weekday")
}

func TestRecipeForIssueToPullRequest(t *testing.T) {
	w := projectFor(confinedWorld(t, diligent))
	hub := withGitHub(w)
	issue := hub.OpenIssue(forgetest.Reader, "Dates are off by one", "")
	hub.Label(forgetest.Writer, issue.Ref, "reeve")
	r := w.reads("examples/issue-to-pull-request/README.md")
	r.types()
	r.server.pull("t1", "waits for review", 0)
	w.contains("the pull request", hub.Pulls()[0].Body, "Closes #"+issue.Key, "`make test`: **passed**")
	r.types("Dates are off by one", "waits for review")
}

func TestRecipeForNightlyDependencies(t *testing.T) {
	var upToDate atomic.Bool
	w := projectFor(confinedWorld(t, func(r modeltest.Request) modeltest.Reply {
		if upToDate.Load() {
			return say("All are up to date.")
		}
		return diligent(r)
	}))
	w.sh("touch earlier.work && git add -A && git commit -qm 'Pass the check'")
	hub := withGitHub(w)
	r := w.reads("examples/nightly-dependencies/README.md")
	r.types("03:00")
	if pulls := hub.Pulls(); len(pulls) != 1 || !strings.Contains(pulls[0].Title, "Update the dependencies") {
		t.Fatalf("the pull requests are %+v", pulls)
	}

	r.types()
	upToDate.Store(true)
	r.server.firings("dependencies", automation.Succeeded)
	w.sh("reeve automation run dependencies")
	r.server.firings("dependencies", automation.Succeeded, automation.Succeeded)
	if r.server.until("all is sent", r.server.allSent); len(hub.Pulls()) != 1 {
		t.Errorf("a quiet night has left %+v", hub.Pulls())
	}
}

func TestRecipeForALocalModel(t *testing.T) {
	w := projectFor(confinedWorld(t, diligent))
	r := w.reads("examples/local-model/README.md", "http://127.0.0.1:8080", w.url)
	for i, api := range []modeltest.API{modeltest.Compat, modeltest.Ollama} {
		if r.types("✓ verified", "$0.00"); w.lastAsked().API != api {
			t.Errorf("block %d spoke %s", i+1, w.lastAsked().API)
		}
	}
	w.hasWork("reeve/fix-the-date-parser", 1)
	w.hasWork("reeve/show-the-weekday", 1)
}

func TestRecipeForATeamServer(t *testing.T) {
	w := projectFor(confinedWorld(t, diligent))
	w.must(os.RemoveAll(w.home))
	r := w.reads("examples/team-server/README.md", "/srv/repos/app", w.dir, "~/reeve-server", w.home)
	invitation := r.types("https://reeve.example.com/invitation")
	token := r.server.accepts(invitation)

	r.own = append(r.own, "https://reeve.example.com", r.server.url(), "REEVE_TOKEN=…", "REEVE_TOKEN="+token)
	r.newTerminal("REEVE_HOME=" + t.TempDir())
	r.types("ada@example.com", "/invitation", "Fix the date parser")
	r.server.as(token).reaches("t1", board.Landed)
	w.hasWork("main", 1)
	if tasks := request[op.Page[op.Task]](r.server, "GET /v1/tasks", nil).Items; len(tasks) != 0 {
		t.Errorf("the operator's own board has %+v", tasks)
	}
}
