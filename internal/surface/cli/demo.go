package cli

import (
	"github.com/spf13/cobra"

	"reeve/internal/op"
	"reeve/internal/platform/config"
	"reeve/internal/platform/text"
	"reeve/internal/surface/demo"
)

func (c *cli) demoCommand() *cobra.Command {
	return &cobra.Command{
		Use: "demo", Short: "Run the main job on a sample repository, with no key and no network", Args: takes(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			return c.withNode(cmd.Context(), func(n *op.Node) error {
				in, err := demo.Make(cmd.Context())
				if err != nil {
					return err
				}
				// The person's settings are for their own projects.
				n.Settings = func(string, func(config.Offer) bool) (config.Settings, error) { return config.Merge(), nil }
				c.err.line("The model in this demo is scripted: it replays a file, and shows no skill of its own.")
				c.err.line("The tools, git and the checks are real. Its first fix is wrong, and it says \"done\".\n")
				c.err.linef("$ cd %s", text.Line(in.Dir))
				c.err.linef("$ reeve run %q --verify %q --worktree\n", in.Prompt, in.Verify[0])
				return c.run(cmd.Context(), n, in)
			})
		},
	}
}
