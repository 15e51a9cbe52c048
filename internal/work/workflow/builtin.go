package workflow

import (
	"embed"
	"strings"

	"go.yaml.in/yaml/v3"

	"reeve/internal/platform/hint"
)

// Default is the workflow of a task that names none.
const Default = "kanban"

//go:embed builtin
var builtin embed.FS

// Builtin returns the built-in workflow with a name.
func Builtin(name string) (w Workflow, err error) {
	data, err := builtin.ReadFile("builtin/" + strings.ToLower(name) + ".yaml")
	if err != nil {
		return w, hint.Invalidf("there is no workflow %.40q", name)
	}
	return w, yaml.Unmarshal(data, &w)
}

// UnmarshalYAML reads "kind", or "kind: argument".
func (a *Action) UnmarshalYAML(node *yaml.Node) error {
	if node.Kind == yaml.MappingNode && len(node.Content) == 2 {
		a.Kind, a.Arg = Kind(node.Content[0].Value), node.Content[1].Value
		return nil
	}
	return node.Decode(&a.Kind)
}
