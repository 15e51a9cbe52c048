//go:build e2e

package e2e

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"reeve/internal/platform/hint"
	"reeve/internal/work/forge"
	"reeve/internal/work/forge/forgetest"
)

type giteaJSON = map[string]any

// startGitea runs a real one, whose repository is pushed from a folder, or has only a README.
func startGitea(t *testing.T, folder string) *forgetest.Gitea {
	return forgetest.StartGitea(t, need(t, "REEVE_E2E_GITEA", "the gitea program"), folder)
}

func TestARealGitea(t *testing.T) {
	t.Parallel()
	gitea := startGitea(t, "")
	forgetest.ConformForge(t, gitea)
	t.Run("SignsItsOwnDeliveries", func(t *testing.T) { giteaDelivers(t, gitea) })
	t.Run("KnowsWhichTeamsMayWrite", func(t *testing.T) { giteaOrganization(t, gitea) })
	t.Run("HasTheLogOfAJob", func(t *testing.T) { giteaJobLog(t, gitea) })
}

func giteaDelivers(t *testing.T, gitea *forgetest.Gitea) {
	checked := make(chan error, 1)
	receiver := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		_, err := forge.CheckDelivery(forge.Gitea, "secret", r.Header, body, time.Now())
		select {
		case checked <- err:
		default:
		}
	}))
	defer receiver.Close()
	gitea.Hook(receiver.URL, "secret")
	gitea.OpenIssue(forgetest.Reader, "Wake up", "")
	select {
	case err := <-checked:
		must(t, err)
	case <-time.After(patience):
		t.Fatal("no delivery came")
	}
}

func giteaOrganization(t *testing.T, gitea *forgetest.Gitea) {
	gitea.Call(forgetest.Owner, "POST /orgs", giteaJSON{"username": "corp"}, nil)
	gitea.Call(forgetest.Owner, "POST /orgs/corp/repos", giteaJSON{"name": "app", "private": true}, nil)
	for user, access := range map[string]string{forgetest.Bot: "write", forgetest.Writer: "write", forgetest.Reader: "read"} {
		var team struct{ ID int }
		gitea.Call(forgetest.Owner, "POST /orgs/corp/teams", giteaJSON{"name": "of-" + user, "permission": access, "includes_all_repositories": true,
			"units": []string{"repo.code", "repo.issues", "repo.pulls"}}, &team)
		gitea.Call(forgetest.Owner, fmt.Sprintf("PUT /teams/%d/members/%s", team.ID, user), nil, nil)
	}
	repo, err := new(forge.Client).Forge(gitea.Service(), "corp/app")
	must(t, err)
	if may, err := repo.MayWrite(t.Context(), forgetest.Writer); may || !strings.Contains(hint.Of(err), "among its owners") {
		t.Errorf("asked from another team, MayWrite gave %t, %v", may, err)
	}
	var teams []struct {
		ID   int
		Name string
	}
	gitea.Call(forgetest.Owner, "GET /repos/corp/app/teams", nil, &teams)
	for _, team := range teams {
		if team.Name == "Owners" {
			gitea.Call(forgetest.Owner, fmt.Sprintf("PUT /teams/%d/members/%s", team.ID, forgetest.Bot), nil, nil)
		}
	}
	for user, want := range map[string]bool{forgetest.Writer: true, forgetest.Owner: true, forgetest.Reader: false, "nobody": false} {
		if may, err := repo.MayWrite(t.Context(), user); may != want || err != nil {
			t.Errorf("MayWrite(%q) gave %t, %v", user, may, err)
		}
	}
}

// giteaJobLog stands in for a runner, which takes a job and reports its log. It runs nothing.
func giteaJobLog(t *testing.T, gitea *forgetest.Gitea) {
	var registration struct{ Token string }
	gitea.Call(forgetest.Owner, "POST /repos/"+gitea.Project()+"/actions/runners/registration-token", nil, &registration)
	var reply struct {
		Runner struct{ UUID, Token string }
		Task   struct{ ID string }
	}
	call := func(method string, body giteaJSON) {
		data, err := json.Marshal(body)
		must(t, err)
		req, err := http.NewRequest(http.MethodPost, gitea.Service().URL+"/api/actions/runner.v1.RunnerService/"+method, bytes.NewReader(data))
		must(t, err)
		req.Header = http.Header{"Content-Type": {"application/json"}, "X-Runner-Uuid": {reply.Runner.UUID}, "X-Runner-Token": {reply.Runner.Token}}
		resp, err := http.DefaultClient.Do(req)
		must(t, err)
		defer func() { _ = resp.Body.Close() }()
		if data, _ = io.ReadAll(resp.Body); resp.StatusCode != http.StatusOK || json.Unmarshal(data, &reply) != nil {
			t.Fatalf("%s: %d %s", method, resp.StatusCode, data)
		}
	}
	call("Register", giteaJSON{"name": "stand-in", "token": registration.Token, "labels": []string{"here"}})
	commit := gitea.Push("ci", map[string]string{".gitea/workflows/ci.yaml": "on: push\njobs:\n" +
		"  build: {runs-on: elsewhere, steps: [run: make]}\n  test: {runs-on: here, steps: [run: make test]}\n"})
	forgetest.Await(t, "a job", func() bool {
		call("FetchTask", giteaJSON{})
		return reply.Task.ID != ""
	})
	call("UpdateLog", giteaJSON{"taskId": reply.Task.ID, "noMore": true, "rows": []giteaJSON{{"time": time.Now(), "content": "FAIL: TestTotal"}}})
	call("UpdateTask", giteaJSON{"state": giteaJSON{"id": reply.Task.ID, "result": "RESULT_FAILURE", "stoppedAt": time.Now()}})

	forgetest.Await(t, "both jobs' statuses", func() bool { return len(gitea.Checks(commit)) == 2 })
	logsFor := func(user string) map[forge.Result]string {
		service, logs := gitea.Service(), map[forge.Result]string{}
		service.Token = gitea.Token(user)
		repo, err := new(forge.Client).Forge(service, gitea.Project())
		must(t, err)
		for _, check := range gitea.Checks(commit) {
			logs[check.Result], err = repo.Log(t.Context(), check, 1000)
			must(t, err)
		}
		return logs
	}
	if log := logsFor(forgetest.Bot)[forge.Failed]; log != "" {
		t.Errorf("one who is not the owner can now find the log: %q", log)
	}
	logs := logsFor(forgetest.Owner)
	if len(logs) != 2 || logs[forge.Pending] != "" || !strings.HasSuffix(logs[forge.Failed], " FAIL: TestTotal\n") {
		t.Errorf("the logs are %q", logs)
	}
}
