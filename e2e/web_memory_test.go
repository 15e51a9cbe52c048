//go:build e2e

package e2e

import (
	"testing"

	"reeve/internal/platform/model/modeltest"
)

func TestWebEditsNotesAndAsksTheKnowledgeBase(t *testing.T) {
	s := newSite(t, "", func(modeltest.Request) modeltest.Reply {
		return modeltest.Reply{Text: `{"statements": [{"text": "Within a month.", "passage": 1, "quote": "take thirty days"}, {"text": "Ask a lawyer."}]}`}
	})
	s.commit("docs/policy.md", "# Policy\n\nRefunds take thirty days. "+markup+"\n")
	s.reeve("memory", "save", "Invoices are in euros")
	s.reeve("knowledge", "add", "docs")
	s.reeve("knowledge", "ask", "How long is a refund?")

	s.visit("/memory")
	s.Click("button", "Add a note")
	s.Fill("#add [name=text]", "Deploys need the VPN "+markup)
	s.Click("#add button.primary", "Save")
	s.See("a", markup)
	s.inspect()
	s.visit("/memory?q=deploy")
	s.Miss("main", "euros")
	s.Click("a", "Deploys need")
	s.Fill("textarea", "Deploys need the bastion")
	s.Click("button.primary", "Save")
	s.See("body", "Saved.")
	s.inspect()
	s.Click("button", "Forget")
	s.See("a", "euros")
	s.visit("/memory/archive")
	s.See("a", "bastion")

	s.visit("/memory/knowledge")
	s.Fill("#ask [name=question]", "How long is a refund?")
	s.Click("#ask button", "Ask")
	s.See("#answer", "policy.md:3")
	s.See("#answer", "not from the knowledge base")
	s.inspect()
	s.visit("/memory/knowledge?q=refund")
	s.See("main", markup)

	s.visit("/memory/options")
	s.inspect()
	s.Click("#option-enabled button", "Turn off")
	s.See("main", "Memory is turned off")
}
