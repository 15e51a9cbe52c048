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
	for _, key := range []string{"allowed-tools", "disallowed-tools", "model", "effort", "context", "agent", "hooks", "paths"} {
		if keys[key] != "" {
			e.Ignored = append(e.Ignored, key)
		}
	}
	return keys["name"], nil
}
