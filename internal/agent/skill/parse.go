package skill

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"reeve/internal/platform/config"
	"reeve/internal/platform/text"
)

const maxDescription = 1024

// parse fills the entry from its file, and returns the name that this gives.
func (e *Entry) parse(source string) (name string, err error) {
	keys, body := config.LooseFrontMatter(text.Clean(source))
	if e.Body = body; body == "" {
		return "", errors.New("it has no text")
	}
	first, _, _ := strings.Cut(body, "\n")
	e.Description = text.Shorten(text.Line(cmp.Or(keys["description"], strings.TrimLeft(first, "# "))+" "+keys["when-to-use"]), maxDescription)
	e.Hint = text.Shorten(text.Line(keys["argument-hint"]), maxName)
	e.arguments = config.LooseList(keys["arguments"])
	e.PersonOnly = slices.Contains([]string{"true", "yes", "on", "1"}, strings.ToLower(keys["disable-model-invocation"]))
	e.AgentOnly = slices.Contains([]string{"false", "no", "off", "0"}, strings.ToLower(keys["user-invocable"]))
	e.Allowed, e.Disallowed = toolsIn(keys["allowed-tools"]), toolsIn(keys["disallowed-tools"])
	// Claude Code's own names for models say nothing of a provider.
	if model, err := config.ParseModel(keys["model"]); err == nil && strings.Contains(keys["model"], "/") {
		e.Model = model
	} else if keys["model"] != "" && !strings.EqualFold(keys["model"], "inherit") {
		e.Ignored = append(e.Ignored, "model")
	}
	for _, key := range []string{"effort", "context", "agent", "hooks", "paths"} {
		if keys[key] != "" {
			e.Ignored = append(e.Ignored, key)
		}
	}
	return keys["name"], nil
}

// toolsIn splits a list of tools and rules in any of YAML's forms, or with only spaces between.
func toolsIn(list string) (tools []string) {
	depth, start := 0, 0
	for i, c := range list + "\n" {
		switch {
		case c == '(':
			depth++
		case c == ')':
			depth = max(depth-1, 0)
		case c == '\n', depth == 0 && strings.ContainsRune("[], \t\"'", c):
			if item := list[start:i]; item != "" && item != "-" {
				tools = append(tools, item)
			}
			depth, start = 0, i+1
		}
	}
	return tools
}
