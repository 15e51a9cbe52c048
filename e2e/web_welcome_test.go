//go:build e2e

package e2e

import (
	"strings"
	"testing"

	"reeve/e2e/browser"
	"reeve/internal/platform/model/modeltest"
)

func TestWebFirstRunLeadsFromAnEmptyHomeToARunningTask(t *testing.T) {
	release := make(chan struct{})
	model := keyedModel(t, func(r modeltest.Request) modeltest.Reply {
		if len(r.Tools) > 0 {
			select {
			case <-release:
			case <-t.Context().Done():
			}
		}
		return modeltest.Reply{Text: "OK"}
	})
	s := newSite(t, "", nil)
	s.expect("status of 400")
	s.commit("Makefile", "test:\n\ttrue\n")
	s.commit(".reeve/config.yaml", "worktree: {setup: "+browser.Quote("true # "+markup)+"}\n")
	s.Go("about:blank")
	s.kill()
	s.env = append(s.env, "ANTHROPIC_BASE_URL="+model)
	s.service = s.start(strings.TrimPrefix(s.url, "http://"))

	s.visit("/")
	s.See("h1", "Which repository")
	s.inspect()
	s.Click("button", "Use this one")
	s.See("dd", markup)
	s.inspect()
	s.Click("button", "Trust and continue")

	s.See("h1", "Who should do the work?")
	s.Reload()
	s.Fill("[name=key]", "a-wrong-key")
	s.Click("#key button", "Test and use")
	s.See(".problem", "failed its test")
	s.inspect()
	s.Fill("[name=key]", rightKey)
	s.Click("#key button", "Test and use")

	s.See("form", "by anthropic/")
	s.keepsNothingOf(rightKey)
	s.holds("[name=verify]", "make test")
	s.Fill("[name=title]", markup)
	s.Fill("[name=verify]", "true")
	s.Reload()
	s.holds("[name=title]", markup)
	s.Resize(390, 800)
	s.inspect()
	s.Click("button", "Start the task")
	s.Until(`location.pathname === "/tasks/t1"`)
	s.See("h1", markup)
	s.See("main .mark", "running")

	// The usage page is live: the task shows once its run has ended.
	s.visit("/usage")
	close(release)
	s.See(".usage-ranking", markup)
	s.See("#records", "0% (0 of 1)")
	s.Click("summary", "as a table")
	s.inspect()
	s.Click("a", "7 days")
	s.Until(`location.search === "?days=7"`)
}
