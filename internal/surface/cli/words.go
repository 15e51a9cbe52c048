package cli

import (
	"fmt"
	"strings"
	"time"

	"mvdan.cc/sh/v3/syntax"

	"reeve/internal/agent/session"
	"reeve/internal/platform/config"
	"reeve/internal/platform/text"
)

// took words a time to the precision that matters at its size.
func took(d time.Duration) string {
	switch {
	case d < time.Second:
		return fmt.Sprintf("%dms", d.Milliseconds())
	case d < time.Minute:
		return fmt.Sprintf("%.1fs", d.Seconds())
	}
	return d.Round(time.Second).String()
}

func tookMS(ms int64) string { return took(time.Duration(ms) * time.Millisecond) }

func tokens(n int) string {
	switch {
	case n < 1000:
		return fmt.Sprint(n)
	case n < 1000_000:
		return fmt.Sprintf("%.1fk", float64(n)/1e3)
	}
	return fmt.Sprintf("%.1fM", float64(n)/1e6)
}

func spending(u session.Usage) string {
	counts := fmt.Sprintf("%s in, %s out", tokens(u.InputTokens), tokens(u.OutputTokens))
	if u.CachedTokens > 0 {
		counts += fmt.Sprintf(", %s cached", tokens(u.CachedTokens))
	}
	if u.Estimated {
		counts += " (estimated)"
	}
	return dotted(text.Count(u.Calls, "model call"), counts, u.Cost())
}

// dotted joins the parts that are not empty.
func dotted(parts ...string) string {
	var joined string
	for _, part := range parts {
		if part != "" && joined != "" {
			joined += " · "
		}
		joined += part
	}
	return joined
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

func size(bytes int64) string {
	switch {
	case bytes < 1e6:
		return fmt.Sprintf("%.0f KB", float64(bytes)/1e3)
	case bytes < 1e9:
		return fmt.Sprintf("%.1f MB", float64(bytes)/1e6)
	}
	return fmt.Sprintf("%.1f GB", float64(bytes)/1e9)
}
