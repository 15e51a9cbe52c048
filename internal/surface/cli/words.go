package cli

import (
	"fmt"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"reeve/internal/agent/session"
	"reeve/internal/platform/config"
	"reeve/internal/platform/text"
)

func spending(u session.Usage) string {
	counts := fmt.Sprintf("%s in, %s out", text.Amount(u.InputTokens), text.Amount(u.OutputTokens))
	if u.CachedTokens > 0 {
		counts += fmt.Sprintf(", %s cached", text.Amount(u.CachedTokens))
	}
	if u.Estimated {
		counts += " (estimated)"
	}
	return text.Dotted(text.Count(u.Calls, "model call"), counts, u.Cost())
}

// short abbreviates a git id.
func short(id string) string { return text.Head(id, 10) }

// quote makes a word safe to paste into a shell.
func quote(word string) string {
	quoted, err := syntax.Quote(word, syntax.LangBash)
	if err != nil {
		return text.Line(word)
	}
	return quoted
}

// some lists names, and says how many more there are of the total.
func some(names []string, total int) string {
	const most = 8
	listed := text.Line(strings.Join(names[:min(len(names), most)], ", "))
	if rest := total - min(len(names), most); rest > 0 {
		listed += fmt.Sprintf(" and %d more", rest)
	}
	return listed
}

// modelName marks a model that is no model.
func modelName(name string) string {
	if strings.HasPrefix(name, "scripted/") {
		return "scripted model (replays a file)"
	}
	return text.Line(name)
}

// agentName leaves the usual agent unsaid.
func agentName(name string) string {
	if name == config.BuiltinAgent {
		return ""
	}
	return text.Shorten(text.Line(name), 60)
}
