package config

import (
	"cmp"
	"fmt"
	"strings"

	"reeve/internal/platform/hint"
)

// agentParser returns the parser for an agent's key, or for its items.
func (l Layer) agentParser(key string) parser {
	switch key {
	case "model":
		return parseModelID // Its form depends on the driver.
	case "profile":
		return ParseAgentName
	case "fallback_agents":
		return parseFallback
	case "env", "hosts", "command":
		return profileParser(key)
	default:
		return l.parser(key)
	}
}

func parseFallback(s string) (string, error) {
	if driver, command, ok := strings.Cut(s, ":"); ok && strings.TrimSpace(command) != "" {
		if _, err := oneOf("driver", ACPDriver, ScriptDriver)(strings.TrimSpace(driver)); err == nil {
			return s, nil
		}
	}
	return ParseAgentName(s)
}

// suited settles an agent's driver, and refuses the keys that it would ignore.
func (l Layer) suited(a Agent) (_ Agent, err error) {
	if a.Profile != "" {
		a.Driver = cmp.Or(a.Driver, ACPDriver)
	}
	a.Driver = cmp.Or(a.Driver, BuiltinAgent)
	ignored := map[string]string{
		BuiltinAgent: "command profile agent_mode env hosts ports",
		ACPDriver:    "tools fallback_models",
		ScriptDriver: "tools fallback_models agent_mode",
	}
	for key := range strings.FieldsSeq(ignored[a.Driver]) {
		if line, set := l.lines[address("").child(key)]; set {
			return a, l.mistake(line, hint.With(fmt.Errorf("the %s driver has no use for %s", a.Driver, key),
				"Remove it, or give another driver. To start from another maker's agent, write profile: claude."))
		}
	}
	switch {
	case a.Driver == ACPDriver && a.Command == "" && a.Profile == "":
		return a, l.mistake(l.Line("driver"), refuse("an acp agent needs a command or a profile", "Add one, as in profile: claude."))
	case a.Driver == ScriptDriver && a.Command == "":
		return a, l.mistake(l.Line("driver"), refuse("a script agent needs a command", "Add one, as in command: ./codemod.sh"))
	case a.Driver == BuiltinAgent && a.Model != "":
		if a.Model, err = l.parser("model")(a.Model); err != nil {
			return a, l.mistake(l.Line("model"), fmt.Errorf("model: %w", err))
		}
	}
	return a, nil
}
