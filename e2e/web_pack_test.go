//go:build e2e

package e2e

import (
	"path/filepath"
	"testing"

	"reeve/e2e/browser"
)

func TestWebShowsAPackBeforeItIsInstalledAndAgainWhenItChanges(t *testing.T) {
	s := newSite(t, "", nil)
	hook := func(command string) {
		s.commit("kit/hooks/hooks.json", `{"hooks": {"PreToolUse": [{"matcher": "Bash", "hooks": [{"type": "command", "command": `+browser.Quote(command)+`}]}]}}`)
	}
	hook("no-such-linter # " + markup)
	s.commit("kit/skills/review/SKILL.md", "---\ndescription: Review a change\n---\n"+markup)
	s.commit("index.yaml", "name: team\npacks:\n  - {name: kit, description: Our review kit, path: kit}\n")

	s.visit("/settings/packs")
	s.Fill("section [name=source]", "file://"+filepath.ToSlash(s.dir))
	s.Click("button", "Add an index")
	s.See("main", "1 pack")
	s.visit("/settings/packs?query=review")
	s.Click("[data-pack]", "Look")
	s.See("#offer", "it is not on the PATH")
	s.inspect()
	s.Click("#offer button.primary", "Install")
	s.See("button", "Update")
	hook("true")
	s.Click("button", "Update")
	s.See("#offer", "Changed: its hooks")
	s.Click("#offer button.primary", "Install")
	s.Miss("main", "no-such-linter")

	s.visit("/settings/skills")
	s.Click("button", "Save a prompt")
	s.Fill("#add [name=name]", "tone")
	s.Fill("#add [name=text]", markup)
	s.Click("#add button.primary", "Save")
	s.See("a", "@tone")
	for _, path := range []string{"skills", "skills/kit:review", "skills/@tone", "hooks", "packs?query=review", "packs/kit"} {
		s.visit("/settings/" + path)
		s.inspect()
	}
}
