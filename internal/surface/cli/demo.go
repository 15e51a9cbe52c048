package cli

import (
	"context"
	"errors"
	"os"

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
			d, err := demo.Make(cmd.Context())
			if err != nil {
				return err
			}
			// The person's board and settings are for their own projects.
			if err := errors.Join(os.Setenv("REEVE_HOME", d.Home), os.Unsetenv("REEVE_SERVER"), os.Unsetenv("REEVE_DATABASE_URL")); err != nil {
				return err
			}
			return c.withNode(cmd.Context(), func(n *op.Node) error {
				n.Settings = func(string, func(config.Offer) bool) (config.Settings, error) { return config.Merge(), nil }
				return c.demo(cmd.Context(), n, d)
			})
		},
	}
}

func (c *cli) demo(ctx context.Context, n *op.Node, d demo.Demo) error {
	c.err.line("The model in this demo is scripted: it replays files, and shows no skill of its own.")
	c.err.line("The tools, git and the checks are real. Its first fix for t1 is wrong, and it says \"done\".")
	c.err.line("t2 and t3 each pass alone, and fail together.\n")
	c.err.linef("$ cd %s", text.Line(d.Repository))
	for _, t := range d.Backlog {
		if _, err := op.AddTask().Call(ctx, n, op.AddTaskInput{TaskDraft: t}); err != nil {
			return err
		}
		c.err.linef("$ reeve task add %q --verify …%s", t.Title, either(t.After == nil, "", " --after "+some(t.After, 1)))
	}
	c.err.line("$ reeve work --parallel 3 --land\n")
	if err := c.work(ctx, n, op.WorkInput{Dir: d.Repository, Parallel: new(3), Land: true, NoPreflight: true}); err != nil {
		return err
	}
	c.err.linef("\n%s git -C %s log --graph --oneline", c.err.paint(bold, "Next:"), quote(d.Repository))
	c.err.linef("      REEVE_HOME=%s reeve task show t1", quote(d.Home))
	return nil
}
