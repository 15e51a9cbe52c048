package cli

import (
	"context"

	"github.com/spf13/cobra"

	"reeve/internal/op"
	"reeve/internal/platform/hint"
	"reeve/internal/platform/text"
)

func (c *cli) settingsCommands() []*cobra.Command {
	replace := command(c, op.ReplaceSettings(), func(ctx context.Context, n *op.Node, in op.SettingsText) error {
		if err := orStdin(ctx, &in.Text); err != nil {
			return err
		}
		// What was cut off could hold a deny rule.
		if len(in.Text) > op.MaxPrompt {
			return hint.Invalidf("the text is longer than %d MiB", op.MaxPrompt>>20)
		}
		saved, err := op.ReplaceSettings().Call(ctx, n, in)
		if err == nil {
			present(c, saved, c.showSaved)
		}
		return err
	})
	replace.Long = replace.Short + ".\n\nA TEXT of - is read from stdin."
	return []*cobra.Command{
		view(c, op.ShowSettings(), func(v op.SettingsView) {
			c.out.fields("", flatten(v.Settings)...)
			c.err.linef("\nYour own are in %s (revision %d).", text.Line(v.File), v.Revision)
			c.showProblems(v)
		}),
		view(c, op.SetSetting(), c.showSaved),
		view(c, op.UnsetSetting(), c.showSaved),
		replace,
	}
}

func (c *cli) showSaved(v op.SettingsView) {
	c.out.line("Saved " + text.Line(v.File))
	c.showProblems(v)
}

func (c *cli) showProblems(v op.SettingsView) {
	for _, problem := range v.Problems {
		c.err.fields("", field{"!", problem})
	}
}
