package cli

import (
	"fmt"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"reeve/internal/platform/config"
	"reeve/internal/platform/text"
)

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

// agentName leaves the usual agent unsaid.
func agentName(name string) string {
	if name == config.BuiltinAgent {
		return ""
	}
	return text.Shorten(text.Line(name), 60)
}
