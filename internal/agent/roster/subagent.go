package roster

import (
	"embed"
	"errors"
	"slices"
	"strings"

	"reeve/internal/platform/config"
	"reeve/internal/platform/hint"
	"reeve/internal/platform/store"
)

//go:embed subagents
var subagentPrompts embed.FS

// Subagents returns the agents that only another agent starts. They can only read.
func Subagents() (all []Agent) {
	for _, s := range [][2]string{{"explore", "Finds things out in the project"}, {"plan", "Works out a plan"}, {"review", "Looks for faults in a change"}} {
		instructions, _ := subagentPrompts.ReadFile("subagents/" + s[0] + ".md") // They are embedded.
		all = append(all, defined(config.Definition{Agent: config.Agent{
			Name: s[0], Description: s[1], Driver: config.BuiltinAgent, Instructions: string(instructions), Permissions: config.AgentPermissions{Mode: "plan"},
		}}, Builtin))
	}
	return all
}

// ResolveSubagent is Resolve for a name that an agent gives. A person's own agent hides a
// built-in subagent, and no command can be spelled out.
func ResolveSubagent(r store.Reader, settings config.Settings, name string) (Agent, error) {
	if _, _, spelled := Spelled(name); spelled {
		return Agent{}, hint.Invalidf("a subagent is one of the named agents, and no command")
	}
	a, err := Resolve(r, settings, name)
	if i := slices.IndexFunc(Subagents(), named(strings.ToLower(name))); i >= 0 && errors.Is(err, hint.NotFound) {
		return Subagents()[i], nil
	}
	return a, err
}

// Counsel returns a judge or a strategist: an agent that can only look at files.
func Counsel(role, instructions string) Agent {
	return defined(config.Definition{Agent: config.Agent{
		Name: role, Driver: config.BuiltinAgent, Instructions: instructions, Tools: []string{"read", "grep", "glob"}, Permissions: config.AgentPermissions{Mode: "plan"},
	}}, Builtin)
}
