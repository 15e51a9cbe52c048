package app_test

import (
	"fmt"
	"html"
	"regexp"
	"strings"
	"testing"

	"reeve/internal/op"
	"reeve/internal/platform/model"
	"reeve/internal/platform/model/modeltest"
	"reeve/internal/work/board"
	"reeve/internal/work/workspace"
)

func settingsPages(workspace string) (paths []string) {
	const pages = "workspaces workspaces?archived=1 providers agents agents?archived=1 agents/builtin agents/claude new-agent new-agent?from=claude " +
		"workflows workflows/feature new-workflow skills hooks packs rules rules?argument=ls budgets access audit file"
	for _, page := range append(strings.Fields(pages), "workspaces/"+workspace) {
		paths = append(paths, "/settings/"+page)
	}
	return append(paths, "/usage", "/welcome", "/welcome/agent?workspace="+workspace, "/welcome/task?workspace="+workspace)
}

func TestSettingsPagesHoldNoSecretAndOfferOnlyWhatTheCallerMayDo(t *testing.T) {
	w := newWorld(t, nil)
	secrets := []string{"a-key-in-the-environment", "a-key-in-the-vault", "a-value-of-a-header"}
	w.env = append(w.env, "OPENAI_API_KEY="+secrets[0])
	w.sh("echo " + secrets[1] + " | reeve login google")
	w.settings("headers: {X-Team: " + secrets[2] + "}")
	w.write(".reeve/config.yaml", "verify: [make check]\n")
	s := w.serve()
	id := request[workspace.Workspace](s, "POST /v1/workspaces", object{"path": w.dir}).ID
	reader := "Bearer " + request[op.NewToken](s, "POST /v1/tokens", object{"name": "guest", "scope": []string{"read"}}).Secret
	// Signing out and in take no scope, and a dialog is nothing without a button that opens it.
	harmless := regexp.MustCompile(`(?s)<dialog.*?</dialog>|data-op="\w+ /v1/signin"`)
	for _, path := range settingsPages(id) {
		acpWorld{w}.lacks(path, s.expect(200, "GET "+path, nil).body, secrets...)
		page := s.expect(200, "GET "+path, nil, "Authorization", reader).body
		if path != "/usage" {
			w.contains(path, page, "scope, which token guest does not have")
		}
		_, page, _ = strings.Cut(harmless.ReplaceAllString(page, ""), "<main")
		if offer := regexp.MustCompile(`<button[^>]*data-(op|open)=|<button( class="primary")?>(Save|Set|Add|Test)`).FindString(page); offer != "" {
			t.Errorf("%s offers a reader %s", path, offer)
		}
	}
}

func TestAWorkspaceWithBrokenSettingsHidesNoOther(t *testing.T) {
	w := newWorld(t, nil)
	w.write("../broken/.reeve/config.yaml", "nonsense: {}\n")
	s := w.serve()
	broken := request[workspace.Workspace](s, "POST /v1/workspaces", object{"path": w.path("../broken")}).ID
	good := request[workspace.Workspace](s, "POST /v1/workspaces", object{"path": w.dir}).ID
	w.contains("the list", s.expect(200, "GET /settings/workspaces", nil).body, "be read", good)
	w.contains("its page", s.expect(200, "GET /settings/workspaces/"+broken, nil).body, "nonsense")
	w.contains("the rules", s.expect(200, "GET /settings/rules", nil).body, "nonsense", good)
}

func TestTheRulesPageListsAndForgetsARememberedAnswer(t *testing.T) {
	w := newWorld(t, modeltest.Steps(bash("git tag v1"), say("Done.")))
	w.commit()
	s := w.serve()
	request[object](s, "POST /v1/tasks", object{"dir": w.dir, "title": "Tag it", "mode": "ask"})
	request[object](s, "POST /v1/asks/"+s.reaches("t1", board.Waiting).Asks[0].ID+"/answer", object{"decision": "allow", "remember": "workspace"})
	button := regexp.MustCompile(`aria-label="Forget ([^"]*)"`).FindStringSubmatch(s.expect(200, "GET /settings/rules", nil).body)
	if button == nil {
		t.Fatal("the page has no grant")
	}
	w.sh("reeve policy forget '" + html.UnescapeString(button[1]) + "'")
	w.contains("the page", s.expect(200, "GET /settings/rules", nil).body, "None in this workspace")
}

func TestTheAuditPageIsPagedAndCheckingAWorkflowIsNotInIt(t *testing.T) {
	s := newWorld(t, nil).serve()
	for i := range 51 {
		request[object](s, "POST /v1/tokens", object{"name": fmt.Sprint("token-", i, "-of-51"), "scope": []string{"read"}})
	}
	s.expect(200, "POST /v1/workflows/validate?file=a.yaml", "steps: [{name: Work}]", "Content-Type", "application/octet-stream")
	first := s.expect(200, "GET /settings/audit", nil).body
	acpWorld{s.w}.lacks("the first page", first, "token-0-of-51", "workflow validate")
	older := regexp.MustCompile(`href="([^"]*)" rel="next"`).FindStringSubmatch(first)
	if older == nil {
		t.Fatal("there is no second page")
	}
	s.w.contains("the second page", s.expect(200, "GET "+html.UnescapeString(older[1]), nil).body, "token-0-of-51")
}

func TestTheUsagePageShowsAnUnknownCostAsUnknown(t *testing.T) {
	w := newWorld(t, func(modeltest.Request) modeltest.Reply {
		return modeltest.Reply{Text: "Done.", Usage: model.Usage{InputTokens: 1_499_000, OutputTokens: 1000}}
	})
	w.write(w.home+"/config.yaml", w.read(w.home+"/config.yaml")+"  unpriced: {base_url: "+w.url+"/v1}\n")
	w.commit()
	s := w.serve()
	w.contains("an empty page", s.expect(200, "GET /usage", nil).body, "Nothing was used")
	request[object](s, "POST /v1/tasks", object{"dir": w.dir, "title": "Priced"})
	request[object](s, "POST /v1/tasks", object{"dir": w.dir, "title": "Not priced", "model": "unpriced/fake"})
	s.reaches("t1", board.Done)
	s.reaches("t2", board.Done)
	// The axis ends at $2, so the column is three quarters high.
	w.contains("the page", s.expect(200, "GET /usage?days=7", nil).body,
		": $1.50 + unknown</title>", `height="75.00"`, "usage-unknown", ": 3.0M</title>", "1 call had no known price", "Not priced", "unpriced/fake")
	other := request[workspace.Workspace](s, "POST /v1/workspaces", object{"path": t.TempDir()}).ID
	w.contains("another workspace's", s.expect(200, "GET /usage?workspace="+other, nil).body, "Nothing was used")
	s.expect(400, "GET /usage?days=100000", nil)
	s.expect(400, "GET /usage?days=-1", nil)
}

func TestWelcomeOffersWhatWasFoundAndSkipsTrustWhereThereIsNone(t *testing.T) {
	w := newWorld(t, nil)
	w.write("Cargo.toml", "")
	w.commit()
	w.env = append(w.env, "REEVE_LOCAL_SERVERS="+w.localServer(`{"id": "<b>qwen"}`))
	s := w.serve()
	w.contains("the first step", s.expect(200, "GET /welcome", nil).body, w.dir+", where Reeve was started")
	if to := s.expect(303, "GET /welcome/task", nil).header.Get("Location"); to != "/welcome" {
		t.Errorf("a step with no workspace leads to %s", to)
	}
	id := request[workspace.Workspace](s, "POST /v1/workspaces", object{"path": w.dir}).ID
	second := s.expect(303, "GET /welcome?workspace="+id, nil).header.Get("Location")
	w.contains("the second step", s.expect(200, "GET "+second, nil).body, "Test and use &lt;b&gt;qwen", "compat/fake")
	w.contains("the third step", s.expect(200, "GET /welcome/task?workspace="+id, nil).body, ">cargo test</textarea>")
}

func TestAnAgentIsTestedBeforeItsPageGivesItNewTasks(t *testing.T) {
	s := newWorld(t, nil).serve()
	if got := s.finds("/settings/agents/claude", `id="usual"[^>]* data-op="([^"]+)"`); got != op.Use().Route {
		t.Errorf("its button calls %q", got)
	}
}

func TestASavedWorkflowKeepsItsComments(t *testing.T) {
	w := newWorld(t, nil)
	const written = "# How we ship\nsteps:\n  - {name: Work} # by hand\n"
	w.write("ship.yaml", written)
	w.write("bare.json", `{"steps": [{"name": "Work"}]}`)
	w.sh("reeve workflow import ship.yaml && reeve workflow import bare.json")
	s := w.serve()
	w.contains("the editor", s.expect(200, "GET /settings/workflows/ship", nil).body, "name: ship\n"+written)
	w.contains("a copy", s.expect(200, "GET /settings/new-workflow?from=ship", nil).body, "name: my-ship\n"+written)
	w.contains("a file that can't take a name", w.sh("reeve workflow export bare"), "name: bare\nsteps:")
	w.contains("the same again", w.sh("reeve workflow export ship | reeve workflow import -"), "revision 1")
	w.write("ship.yaml", written+"# And no other way\n")
	w.contains("a new comment", w.sh("reeve workflow import ship.yaml; reeve workflow export ship"), "revision 2", "no other way")
}
