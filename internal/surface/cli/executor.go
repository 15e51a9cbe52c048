package cli

import (
	"context"

	"github.com/spf13/cobra"

	"reeve/internal/op"
	"reeve/internal/platform/text"
)

func (c *cli) executorCommands() []*cobra.Command {
	return []*cobra.Command{
		list(c, op.ListExecutors(), listing[op.ExecutorInfo]{
			columns: "NAME KIND TARGET",
			cells: func(x op.ExecutorInfo) []string {
				return []string{x.Name + either(x.Default, " (default)", ""), x.Kind, x.Target}
			},
			empty: "Commands run on this machine. To add a container or a host, define it under executors: in your settings.",
		}),
		command(c, op.TestExecutor(), c.testExecutor),
	}
}

func (c *cli) testExecutor(ctx context.Context, n *op.Node, in op.TestExecutorInput) error {
	test, err := op.TestExecutor().Call(ctx, n, in)
	if err != nil {
		return err
	}
	present(c, test, func(t op.ExecutorTest) {
		verdict := c.out.mark(t.OK) + " " + text.Line(t.Name) + either(t.OK, " ran a command", " failed")
		if t.OK {
			verdict = text.Dotted(verdict, text.Line(t.System), "sandbox: "+text.Line(t.Sandbox), text.TookMS(t.DurationMS))
		}
		c.out.line(verdict)
		for _, note := range t.Notes {
			c.out.line("  " + text.Line(note))
		}
	})
	if test.OK {
		return nil
	}
	c.complain(test.Error, test.Advice)
	return exitCode(exitFailed)
}

func (s *screen) sweepings(all []op.Sweeping, dryRun bool) {
	for _, one := range all {
		for _, name := range one.Removed {
			s.linef("At %s, %s: %s", text.Line(one.Executor), either(dryRun, "would go", "removed"), text.Line(name))
		}
		if one.Error != "" {
			s.line("Not cleaned: " + text.Line(one.Error))
		}
	}
}
