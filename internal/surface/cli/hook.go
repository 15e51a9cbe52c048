package cli

import (
	"cmp"

	"github.com/spf13/cobra"

	"reeve/internal/op"
	"reeve/internal/platform/text"
)

func (c *cli) hookCommand() *cobra.Command {
	return list(c, op.ListHooks(), listing[op.ListedHook]{
		columns: "EVENT MATCHES FROM STATE RUNS",
		cells: func(h op.ListedHook) []string {
			state := text.Dotted(either(h.Guards, "guards", "runs"), either(h.Outside, "outside the sandbox", ""))
			return []string{h.Event, cmp.Or(text.Dotted(h.Matcher, h.If), "*"), cmp.Or(h.Pack, h.File), cmp.Or(h.Skipped, h.Warning, state), oneLine(h.Does())}
		},
		empty: "No hooks. Add them under hooks: in the settings, or in .claude/settings.json.",
	})
}
