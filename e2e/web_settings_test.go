//go:build e2e

package e2e

import (
	"net/http/httptest"
	"strings"
	"testing"

	"reeve/e2e/browser"
	"reeve/internal/platform/model/modeltest"
)

const rightKey = "the-right-key-0123456789"

// keyedModel serves a model that takes only rightKey, and returns its URL.
func keyedModel(t *testing.T, answer func(modeltest.Request) modeltest.Reply) string {
	server := httptest.NewServer(&modeltest.Server{Key: rightKey, Answer: answer})
	t.Cleanup(server.Close)
	return server.URL
}

// holds waits until a control's value has some words.
func (s *site) holds(selector, words string) {
	s.t.Helper()
	s.Until(`document.querySelector(` + browser.Quote(selector) + `)?.value.includes(` + browser.Quote(words) + `)`)
}

// keepsNothingOf fails if a secret is in the page or in the browser's storage.
func (s *site) keepsNothingOf(secret string) {
	s.t.Helper()
	kept := browser.Eval[string](s.Tab, `document.documentElement.outerHTML + JSON.stringify([location.href, localStorage, [...document.querySelectorAll("input")].map((e) => e.value)])`)
	if strings.Contains(kept, secret) {
		s.t.Errorf("the browser still has %s", secret)
	}
}

func TestWebEditorsKeepTextAndNeverSaveOverANewerVersion(t *testing.T) {
	s := newSite(t, "attempts: 2\n", nil)
	s.expect("status of 40[09]")
	flow := func(step string) string {
		return "name: ship\ndescription: " + browser.Quote(markup) + "\nsteps:\n  - name: " + step + "\n    on_enter: [{run: " + browser.Quote(markup) + "}]\n"
	}
	s.visit("/settings/workflows/kanban")
	s.Click("a", "Copy to edit")
	s.See("#preview", "In Progress")
	s.Fill("[name=content]", flow("Build")+"    wpi: 2\n")
	s.Click("#verdict button", "Line 6")
	s.Until(`((e) => e.value.slice(e.selectionStart, e.selectionEnd) === "    wpi: 2")(document.activeElement)`)
	s.inspect()
	s.Fill("[name=content]", flow("Build"))
	s.See("#preview", markup)
	s.Click("button", "Save the workflow")
	s.See("main", "revision 1")

	s.Fill("[name=content]", flow("Mine"))
	s.commit("ship.yaml", flow("Theirs"))
	s.reeve("workflow", "import", "ship.yaml")
	s.Click("button.primary", "Save")
	s.See(".problem", "at revision 2, not 1")
	// Neither a second try nor a reload lets it through.
	s.See(".notice", "A newer version was saved")
	s.Reload()
	s.holds("[name=content]", "Mine")
	s.Click("button.primary", "Save")
	s.See(".problem", "at revision 2, not 1")
	s.inspect()
	s.Click("button", "Keep mine")
	s.Click("button.primary", "Save")
	s.See("main", "revision 3")
	s.Miss("small", "Not saved yet")
	s.Click("button", "Delete")
	s.Click("#confirm button", "Delete")
	s.See("h1", "Workflows")
	s.Miss("a", "ship")

	s.visit("/settings/agents")
	s.Click("a", "New agent")
	s.Fill("[name=name]", "fixer")
	s.Fill("[name=instructions]", markup)
	s.Fill("[name=deny]", "Edit(a)\nEdit(b)")
	s.Fill("[name=max_cost]", "2.5")
	s.Click("button", "Save the agent")
	s.See("main", "revision 1")
	s.Fill("[name=max_cost]", "")
	s.Fill("[name=description]", markup)
	s.Click("button", "Save a new version")
	s.Click("summary", "Revision 2")
	s.See("#revision-2 dd", "Edit(a)\nEdit(b)")
	s.Miss("#revision-2 dt", "Cap on dollars")
	s.inspect()
	s.Click("button", "Archive")
	s.Click("button", "Restore")
	s.See("main", "revision 4")

	s.visit("/settings/file")
	s.Fill("[name=text]", "atempts: 5")
	s.Click("button.primary", "Save")
	s.See(".problem", `Did you mean "attempts"?`)
	s.inspect()
	s.Click("button", "Discard my changes")
	s.holds("[name=text]", "attempts: 2")
	s.Fill("[name=text]", "attempts: 5")
	s.Click("button.primary", "Save")
	s.See("#toasts", "Saved")
	if shown := s.reeve("settings", "show", "--json"); !strings.Contains(shown, `"attempts":5`) {
		t.Errorf("the settings are %s", shown)
	}
}

func TestWebSettingsChangeWhatTheyShow(t *testing.T) {
	model := keyedModel(t, modeltest.Steps(modeltest.Reply{Text: "OK"}))
	s := newSite(t, "", nil)
	s.commit(".reeve/config.yaml", "permissions: {allow: [\"Net(example.com)\"]}\n")
	s.Resize(390, 800)

	s.visit("/settings")
	s.Click("button", "Add a workspace")
	s.Fill("[name=path]", s.dir)
	s.Fill("#add [name=name]", markup)
	s.Click("#add button.primary", "Add")
	s.Click("button", "Trust these")
	s.See("button", "Take the trust back")
	s.inspect()

	s.visit("/settings/providers")
	s.Click("button", "Add a provider")
	s.Fill("[name=name]", "mine")
	s.Fill("[name=base_url]", model+"/v1")
	s.Fill("[name=api_key_env]", "MY_KEY")
	s.Click("#add button.primary", "Add")
	for _, try := range [][2]string{{"a-wrong-key", "mine/fake failed"}, {rightKey, "mine/fake answered"}} {
		s.Click("#provider-mine [data-open]", "key")
		s.Fill("#provider-mine [name=key]", try[0])
		s.Click("button", "Store")
		s.Fill("#provider-mine [name=model]", "fake")
		s.Click("button", "Test mine")
		s.See("#provider-mine .notice", try[1])
	}
	s.keepsNothingOf(rightKey)
	s.inspect()

	s.visit("/settings/mcp")
	s.Click("button", "Add a server")
	s.Fill("#add [name=name]", "docs")
	s.Fill("[name=address]", "sh -c 'echo not today >&2'")
	s.Fill("[name=env]", "DOCS_TOKEN=a-docs-token")
	s.Click("#add button.primary", "Add")
	s.Click("button", "Test docs")
	s.See("#mcp-docs .notice", "not today")
	s.keepsNothingOf("a-docs-token")
	s.inspect()

	s.visit("/settings/rules")
	s.Fill("[name=argument]", "echo "+browser.Quote(markup)+"; git push")
	s.Click("button", "Check")
	s.See("#ruling", "mode")
	s.Fill("[name=rule]", "Bash(git push:*)")
	s.Click("button", "Add the rule")
	s.See("#ruling", "deny")
	s.Click("label", "plan")
	s.Click("button", "Set the mode")
	s.See("#toasts", "The mode is set")
	s.inspect()
	s.Click("button", "Remove Bash(git push:*)")
	s.Click("#confirm button", "Remove")
	s.See("#ruling", "plan mode")

	s.visit("/settings/budgets")
	s.Fill("#budget-day input", "12.5")
	s.Click("#budget-day button", "Save")
	s.See("#standing", "$0.00 of $12.50")
	s.inspect()

	s.visit("/settings/access")
	s.Click("button", "New token")
	s.Fill("[name=name]", "ci")
	s.Click("button", "Make the token")
	s.See("#new-token code", "reeve_")
	token := browser.Eval[string](s.Tab, `document.querySelector("#new-token code").textContent`)
	s.Click("button", "Make a link")
	s.See("#new-link code", "/signin?code=")
	s.inspect()
	s.Reload()
	s.keepsNothingOf(token)
	s.Click("button", "Revoke ci")
	s.Click("#confirm button", "Revoke")
	s.See("#tokens", "only the server's own")

	s.visit("/settings/audit")
	s.See("li", "token revoke")
	s.See("li", markup)
	s.keepsNothingOf(rightKey)
	s.inspect()
}
