//go:build e2e

package e2e

import (
	"encoding/json"
	"strings"
	"testing"

	"reeve/internal/platform/model/modeltest"
)

func TestWebApprovesAnEditedPlanAndLooksBesideTheConversation(t *testing.T) {
	calling := func(tool, field, value string) modeltest.Reply {
		arguments, _ := json.Marshal(map[string]string{field: value})
		return modeltest.Reply{Calls: []modeltest.Call{{Name: tool, Arguments: string(arguments)}}}
	}
	s := newSite(t, "", func(r modeltest.Request) modeltest.Reply {
		switch first := r.Messages[0].Text(); {
		case strings.HasPrefix(r.System, "You write the notes"):
			return modeltest.Reply{Text: "Learnt " + markup}
		case strings.Contains(first, "side question"), strings.Contains(first, "You are a subagent"):
			return modeltest.Reply{Text: "Aside " + markup}
		case strings.Contains(r.LastText(), "Make a plan"):
			return calling("plan", "plan", "# The plan\n\n1. Count\n2. "+markup)
		case strings.Contains(r.LastText(), "Count to 3000"):
			return calling("bash", "command", "seq 3000")
		case strings.Contains(r.LastText(), "2999"):
			return calling("subagent", "prompt", "Check "+markup)
		}
		return modeltest.Reply{Text: "All done."}
	})
	s.startSession("", "Hello")
	s.See(".chat-answer, .chat-agent", "All done.")
	s.say("/plan ")
	s.See("#toasts", "The mode is plan")
	s.say("Make a plan")
	s.See(".ask", "The plan")
	s.Click(".ask summary", "Edit the plan")
	s.Fill(".ask textarea", "Count to 3000")
	s.inspect()
	s.Click(".ask button", "Approve")
	s.See(".chat-note", "The subagent builtin begins")
	s.Miss("#chat-stop", "")

	s.say("/btw What did it count?")
	s.See("#side-answer", "Aside "+markup)
	s.inspect()
	s.Click("#side-answer [data-close]", "")
	s.say("/compact the numbers")
	s.See("#toasts", "Compacted the conversation")
	s.say("/context ")
	s.See(".chat-shares", "summary of earlier steps")
	s.See(".chat-overview", "Learnt")
	s.Resize(390, 800)
	s.inspect()
	s.Click(".chat-overview a", "Check")
	s.See(".notice", "takes no messages")
}
