//go:build e2e

package e2e

import (
	"testing"

	"reeve/e2e/browser"
)

func TestWebShowsTheOperatorTheQueuesAndLetsAnAdminInviteATeam(t *testing.T) {
	s := newSite(t, "", nil)
	s.Resize(390, 844)
	s.visit("/settings/people")
	s.Click("button", "New tenant")
	s.Fill("[name=name]", "acme")
	s.Click("button", "Make the tenant")
	s.See("#tenant-acme", "weight 1")
	s.reeve("tenant", "edit", "acme", "--repository", s.dir)

	s.visit("/settings/nodes")
	s.See("#node-this", "Ready")
	s.See("#queue-tasks", "0 at work or due")
	// No event of a tenant's reaches the operator's page.
	s.env = append(s.env, "REEVE_TENANT=acme")
	s.reeve("task", "add", "Port the kernel", "--needs", "gpu")
	s.See("#queue-tasks", "1 at work or due")
	s.inspect()

	accept := func(link string) {
		s.Go(link)
		s.Click("button", "Accept and sign in")
		s.See("nav", "Settings")
		s.visit("/settings/people")
	}
	accept(s.reeve("member", "invite", "ada@example.com", "--role", "admin", "--server", s.url))
	s.See("#members li", "you")
	s.Miss("a", "Nodes and queues")
	s.Click("button", "Invite")
	s.Fill("[name=email]", "bob@example.com")
	s.Choose("#invite [name=role]", "viewer")
	s.Click("button", "Make the link")
	s.See("#members li", "bob@example.com")
	const shown = `document.querySelector("#new-invitation code").textContent`
	first := browser.Eval[string](s.Tab, shown)
	s.Click("button", "New link")
	s.Until(shown + " !== " + browser.Quote(first))
	s.inspect()

	accept(browser.Eval[string](s.Tab, shown))
	s.See("main", "which bob@example.com does not have")
	s.Miss("button", "Remove")
}
