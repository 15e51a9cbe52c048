package cli

import (
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"reeve/internal/platform/config"
	"reeve/internal/platform/hint"
	"reeve/internal/work/automation"
	"reeve/internal/work/workflow"
)

func (c *cli) schemaCommand() *cobra.Command {
	schemas := map[string]func() *config.Schema{
		"settings": config.SettingsSchema, "agent": config.AgentSchema, "workflow": workflow.Schema, "automation": automation.Schema,
	}
	kinds := slices.Sorted(maps.Keys(schemas))
	return &cobra.Command{
		Use: "schema " + strings.Join(kinds, "|"), Short: "Print the JSON Schema of a kind of file, for an editor to complete it",
		Example: "  reeve schema settings > ~/.config/reeve/settings.schema.json", Args: takes(1, 1), ValidArgs: kinds,
		RunE: func(_ *cobra.Command, args []string) error {
			schema := schemas[strings.ToLower(args[0])]
			if schema == nil {
				return hint.With(hint.Invalidf("there is no schema %.60q", args[0]), "Use one of %s.", strings.Join(kinds, ", "))
			}
			c.out.json(schema())
			return nil
		},
	}
}
