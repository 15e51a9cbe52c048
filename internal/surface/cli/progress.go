package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"reeve/internal/op"
	"reeve/internal/platform/text"
)

func (c *cli) progressCommands() []*cobra.Command {
	return []*cobra.Command{
		view(c, op.GaugeSession(), func(g op.Gauge) {
			c.out.line(text.Dotted(contextWords(g.Context), either(g.Sandbox == "", "", "sandbox: "+g.Sandbox)))
			for _, t := range g.Todos {
				c.out.linef("  %-11s  %s", text.Line(t.Status), text.Line(t.Content))
			}
		}),
		view(c, op.ReadDraft(), func(d op.Drafted) {
			if d.Draft == nil {
				c.err.line("No answer is being written here. Only the server that runs the session has one: set REEVE_SERVER.")
			} else {
				c.out.line(text.Clean(d.Draft.Text))
			}
		}),
		list(c, op.ListSlashCommands(), listing[op.SlashCommand]{
			columns: "COMMAND SOURCE DESCRIPTION",
			cells:   func(s op.SlashCommand) []string { return []string{"/" + s.Name, s.Source, s.Description} },
		}),
	}
}

func contextWords(use op.ContextUse) string {
	if use.Used == 0 {
		return "context use unknown"
	}
	return fmt.Sprintf("context: %s%s tokens of %s", either(use.Estimated, "about ", ""), text.Amount(use.Used),
		either(use.Window == 0, "an unknown window", text.Amount(use.Window)))
}
