package cli

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"reeve/internal/op"
	"reeve/internal/platform/text"
	"reeve/internal/work/console"
)

// readyEvery is how often a dev server that is starting is asked about.
const readyEvery = 100 * time.Millisecond

func (c *cli) execCommands() []*cobra.Command {
	exec := command(c, op.ExecInTask(), func(ctx context.Context, n *op.Node, in op.ExecInput) error {
		started, err := op.ExecInTask().Call(ctx, n, in)
		return c.stayWith(ctx, n, started, err)
	})
	exec.Long = exec.Short + ".\n\nIt exits as the command does, and Ctrl-C stops that. Files that it changes are checked again.\nWhile an agent has the checkout, the command can only read it."
	exec.Example = "  reeve task exec t1 'go test ./parse -run Weekday'"
	serve := command(c, op.ServeTask(), func(ctx context.Context, n *op.Node, in op.ServeInput) error {
		started, err := op.ServeTask().Call(ctx, n, in)
		return c.stayWith(ctx, n, started, err)
	})
	serve.Long = serve.Short + ".\n\nIt prints a link once the server takes connections. Ctrl-C stops it."
	serve.Example = "  reeve task serve t1 'npm run dev'"
	return []*cobra.Command{
		exec, serve, view(c, op.ListCommands(), c.showCommands),
		view(c, op.StopCommand(), func(ended console.Command) { c.err.line(text.Line(ended.Status())) }),
		view(c, op.PreviewTask(), func(l op.Link) { c.out.line(l.URL) }),
		command(c, op.CommandOutput(), func(ctx context.Context, n *op.Node, in op.OutputInput) error {
			_, err := c.printOutput(ctx, n, in, false)
			return err
		}),
	}
}

func (c *cli) showCommands(all op.Commands) {
	look := listing[console.Command]{columns: "NUMBER STARTED STATE COMMAND", cells: func(run console.Command) []string {
		return []string{fmt.Sprint(run.Number), when(run.Started), run.Status(), run.Script}
	}}
	if look.show(c, all.Items); len(all.Items) == 0 {
		c.err.line("Nobody has run a command there. Run one with: reeve task exec ID COMMAND")
	}
}

// stayWith follows a command that has just started to its end, and exits as it does.
func (c *cli) stayWith(ctx context.Context, n *op.Node, run console.Command, err error) error {
	if err != nil {
		return err
	}
	if run.ReadOnly {
		c.err.line(c.err.paint(dim, "The checkout is in use, so the command can only read it."))
	}
	name := op.CommandName{TaskID: op.TaskID{ID: run.Task}, Number: fmt.Sprint(run.Number)}
	run, err = c.printOutput(ctx, n, op.OutputInput{CommandName: name, Wait: true}, run.Server)
	if err != nil {
		_, _ = op.StopCommand().Call(context.WithoutCancel(ctx), n, name) // The first error says more.
		return err
	}
	if c.out.endLine(); run.Reason != "" {
		c.complain("the command "+either(run.State == console.Stopped, "has ended: ", "could not run: ")+run.Reason, "")
	}
	if run.Changed {
		c.err.linef("It changed the files of %s, which are checked again before they land.", run.Task)
		if t, err := op.ShowTask().Call(ctx, n, name.TaskID); err == nil {
			c.advise(t)
		}
	}
	if run.State == console.Passed {
		return nil
	}
	return exitCode(*cmp.Or(run.ExitCode, new(int(exitFailed))))
}

// printOutput prints as much as is asked for, and with link a dev server's link once it is ready.
func (c *cli) printOutput(ctx context.Context, n *op.Node, in op.OutputInput, link bool) (console.Command, error) {
	for follows := in.Wait; ; {
		in.Wait = follows && !link
		out, err := op.CommandOutput().Call(ctx, n, in)
		if err != nil {
			return out.Command, err
		}
		last := !follows || out.State != console.Running
		if in.After = out.Size; out.Text != "" || last {
			present(c, out, c.showOutput)
		}
		switch {
		case last:
			return out.Command, nil
		case link && out.Ready:
			l, err := op.PreviewTask().Call(ctx, n, in.TaskID)
			if link = false; err != nil {
				return out.Command, err
			}
			present(c, l, func(l op.Link) {
				c.out.endLine()
				c.out.line("Open, in one browser and within 5 minutes: " + c.out.paint(accent, l.URL))
			})
		case link:
			time.Sleep(readyEvery)
		}
	}
}

func (c *cli) showOutput(out op.Output) {
	if out.Skipped > 0 {
		c.out.endLine()
		c.err.linef("[… %d bytes left out …]", out.Skipped)
	}
	c.out.write(text.Clean(out.Text))
}
