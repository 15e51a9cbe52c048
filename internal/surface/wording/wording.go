// Package wording says things the same way on every surface: names, amounts, and what
// Reeve itself remarks in a conversation.
package wording

import (
	"fmt"
	"strings"

	"reeve/internal/agent/session"
	"reeve/internal/platform/text"
)

// Model names a model, and marks one that is no model.
func Model(name string) string {
	if strings.HasPrefix(name, "scripted/") {
		return "scripted model (replays a file)"
	}
	return text.Line(name)
}

// Spending sums up model calls.
func Spending(u session.Usage) string {
	counts := fmt.Sprintf("%s in, %s out", text.Amount(u.InputTokens), text.Amount(u.OutputTokens))
	if u.CachedTokens > 0 {
		counts += fmt.Sprintf(", %s cached", text.Amount(u.CachedTokens))
	}
	if u.Estimated {
		counts += " (estimated)"
	}
	return text.Dotted(text.Count(u.Calls, "model call"), counts, u.Cost())
}

// Heading introduces a message that Reeve, and no person, has put to an agent.
func Heading(source session.Source) string {
	switch source {
	case session.FromCriteria:
		return "Reeve told the agent how its work is judged"
	case session.FromVerifier:
		return "Reeve told the agent what to mend"
	case session.FromHook:
		return "A hook told the agent"
	case session.FromHandOff:
		return "Reeve briefed the agent that takes over"
	}
	return "Reeve told the agent"
}
