package cli

import (
	"cmp"
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"reeve/internal/agent/session"
	"reeve/internal/op"
	"reeve/internal/platform/model/connect"
	"reeve/internal/platform/text"
	"reeve/internal/surface/wording"
)

func (c *cli) providerCommands() []*cobra.Command {
	return []*cobra.Command{
		list(c, op.ListProviders(), listing[connect.ProviderInfo]{
			columns: "NAME API KEY URL STATE",
			cells: func(p connect.ProviderInfo) []string {
				key := either(p.KeyVariable == "", "-", p.KeyVariable+either(p.KeySet, " (set)", " (not set)"))
				return []string{p.Name, p.API, key, cmp.Or(p.BaseURL, "-"), cmp.Or(p.Problem, "set up")}
			},
			empty: "No providers were found.",
		}),
		view(c, op.AddProvider(), func(v op.SettingsView) { c.out.line("Added it to " + text.Line(v.File)) }),
		command(c, op.TestProvider(), c.testProvider),
		list(c, op.ListModels(), listing[connect.ModelInfo]{
			columns: "MODEL WINDOW IN/MTOK OUT/MTOK SOURCE",
			cells:   modelCells,
			empty:   "No models are known. Name yours in the settings: reeve settings set model PROVIDER/MODEL",
		}),
	}
}

func modelCells(m connect.ModelInfo) []string {
	input, output := "unknown", "unknown"
	if m.Price != nil {
		input, output = fmt.Sprintf("$%g", m.Price.Input), fmt.Sprintf("$%g", m.Price.Output)
	}
	return []string{m.Name, either(m.Window > 0, text.Amount(m.Window), "unknown"), input, output, m.Source}
}

func (c *cli) testProvider(ctx context.Context, n *op.Node, in op.TestProviderInput) error {
	probe, err := op.TestProvider().Call(ctx, n, in)
	if err != nil {
		return err
	}
	present(c, probe, func(p connect.Probe) {
		verdict := c.out.mark(p.OK) + " " + text.Line(cmp.Or(p.Model, in.Name)) + either(p.OK, " answered", " failed")
		if p.OK && p.Receipt != nil {
			verdict = text.Dotted(verdict, wording.Spending(session.NoUsage().Plus(*p.Receipt)))
		}
		c.out.line(verdict)
	})
	if probe.OK {
		return nil
	}
	c.complain(probe.Error, probe.Advice)
	return exitCode(exitFailed)
}
