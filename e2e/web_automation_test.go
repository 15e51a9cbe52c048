//go:build e2e

package e2e

import (
	"fmt"
	"net/http"
	"os"
	"strings"
	"testing"

	"reeve/e2e/browser"
	"reeve/internal/platform/model/modeltest"
	"reeve/internal/work/forge"
	"reeve/internal/work/forge/forgetest"
)

func TestWebMakesDraftsAndTriesAutomations(t *testing.T) {
	s := newSite(t, "", func(modeltest.Request) modeltest.Reply {
		return modeltest.Reply{Text: "name: triage\non: {forge: issue, look: '0 9 * * mon-fri'}\ndo: {task: {workflow: triage-issue, verify: no-such-tool}}"}
	})
	s.expect("status of 400")
	s.reeve("task", "add", "A first task", "--no-start")
	s.visit("/automations")
	s.See("main", "Nothing runs by itself yet")
	s.inspect()

	s.Click("a", "New automation")
	s.Fill("[name=name]", "greet")
	s.Fill("[name=cron]", "0 99 * * *")
	s.See("#times .bad", "99")
	s.Choose("#action", "script")
	s.Fill("[name=script]", "echo '<b class=injected>'")
	s.Click("button", "Save and turn on")
	s.See(".problem", "99")
	s.Fill("[name=cron]", "30 3 29 2 *")
	s.See("#times", "29 Feb")
	s.Click("summary", "Caps and policy")
	s.Fill("[name=daily_runs]", "7")
	s.inspect()
	s.Click("button", "Save and turn on")
	s.See("#facts", "0 of 7 firings")

	s.Click("#trial summary", "")
	s.Fill("[name=data]", `{"note": "<b class=injected>"}`)
	s.Click("button", "Dry run")
	s.See("#rehearsals", "It would run echo")
	s.See("#rehearsals", `"note"`)
	s.See("#history", "has not fired yet")
	s.reeve("automation", "run", "greet")
	s.See("#history .output", "<b class=injected>")
	s.inspect()
	s.Click("button", "Pause")
	s.See(".meta", "paused")

	s.Click("a", "Edit")
	mistaken := "name: greet\non: {every: soon}\ndo: {script: exit 3}\n"
	s.Fill("[name=yaml]", mistaken)
	s.Click("button.primary", "Save")
	s.See("#verdict", "Line 2")
	s.inspect()
	s.Reload()
	s.Until(`document.querySelector("[name=yaml]").value === ` + browser.Quote(mistaken))
	s.Fill("[name=yaml]", strings.Replace(mistaken, "soon", "6h", 1))
	s.Click("button.primary", "Save")
	s.See("#facts", "every 6h")
	s.Click("button", "Run now")
	s.Click("#history button", "Retry")
	s.See("#facts", "it has had 2")

	s.visit("/automations")
	s.Click("button", "Describe it in words")
	s.Fill("#describe [name=text]", "Every weekday at 9, triage new issues")
	s.inspect()
	s.Click("button", "Write the draft")
	s.See("#needs", "no-such-tool")
	s.inspect()
	s.visit("/automations")
	s.See("#pressing", "triage")
	s.inspect()
	s.visit("/")
	s.See("#asks", "verify: no-such-tool")
	s.See("#failures", "exit status 3")
	s.inspect()
	s.Click("#failures [aria-label='Mark read']", "")
	s.Miss("#failures", "")
	s.Click("#asks h3 a", "triage")
	s.Click("button", "Turn it on")
	// The page may hear of the removal, and be read again, before it has been left.
	s.expect("status of 404.*/automations/")
	s.Click("button", "Remove")
	s.Click("#confirm button", "Remove")
	s.See("#others", "greet")
	s.Miss("main", "triage")
}

func TestWebFollowsAnIssueToItsPullRequestAndFilesAFailure(t *testing.T) {
	s := newSite(t, "", func(modeltest.Request) modeltest.Reply {
		return modeltest.Reply{Text: `{"title": "The pool runs dry", "body": "<b class=injected>Look at it."}`}
	})
	hub := forgetest.Start(t, forge.GitHub, s.dir)
	s.git("remote", "add", "origin", hub.CloneURL())
	s.exits(0, "sh", "-c", `printf %s "$1" | "$0" secret set HUB_LOGIN`, os.Getenv(binaryVariable), hub.Service().Token)
	s.reeve("settings", "set", "forges.hub", fmt.Sprintf("{kind: github, base_url: %q, token_env: HUB_LOGIN, poll: 1s}", hub.Service().URL))
	s.reeve("automation", "add", "errors", "--webhook", "ERROR_HOOK", "--triage")
	s.reeve("task", "add", "A first task", "--no-start")
	issue := hub.OpenIssue(forgetest.Writer, "Dates "+markup, markup)
	hub.Fail(1, forgetest.OpeningPull, http.StatusUnprocessableEntity)

	s.visit("/board/new")
	s.Fill("[name=title]", issue.URL)
	s.Fill("[name=verify]", "test -s notes")
	s.Fill("[name=agent]", "script:echo more >>notes")
	s.inspect()
	s.Click("button", "Add and start")
	s.See("#ties a", "#"+issue.Key)
	s.visit("/outbox")
	s.See("#pressing", "failed")
	s.inspect()
	s.Click("#pressing button", "Retry")
	s.Miss("#pressing", "")

	s.visit("/board?view=list")
	s.Click("#task-t2 [data-select]", "")
	s.See("#bulk button", "Retry")
	s.Miss("#bulk button", "Land")

	s.visit("/tasks/t2/timeline")
	s.See("#ties", "waits for review")
	s.See("a", "See the pull request")
	s.Miss("button", "Land")
	s.inspect()
	s.Click("[popovertarget=task-menu]", "")
	s.Click("button", "Pull request options")
	s.Click("[name=merge]", "")
	s.inspect()
	s.Click("#offer-t2 button.primary", "Save")
	s.See("#ties", "merges once green and approved")
	hub.Merge(forgetest.Writer, hub.Pulls()[0].Key)
	s.See(".timeline", "Landed at its forge")

	s.visit("/automations/errors")
	s.Fill("[name=data]", `{"error": "no connection <b class=injected>"}`)
	s.Click("button", "Run for real")
	s.See("#history", "no connection")
	s.See("#facts", s.url+"/webhooks/automations/errors")
	s.inspect()
	s.visit("/failures")
	s.See("#pressing", "Look at it.")
	s.inspect()
	s.Click("button", "File it")
	s.See("#others", "filed")
}
