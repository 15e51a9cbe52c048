package cli

import (
	"context"
	"os"
	"os/exec"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"reeve/internal/op"
	"reeve/internal/platform/hint"
	"reeve/internal/surface/tui"
	"reeve/internal/work/verify"
)

// openApp has the root command open the terminal app. With no terminal it prints its help, as any group does.
func (c *cli) openApp(root *cobra.Command) {
	var start tui.Start
	bound, asGroup := bind(root, &start), root.RunE
	root.Args = cobra.ArbitraryArgs
	root.RunE = func(cmd *cobra.Command, args []string) error {
		switch usable := c.out.lively && term.IsTerminal(int(os.Stdin.Fd())) && !c.json; {
		case len(args) > 0, !usable && start == tui.Start{}:
			return asGroup(cmd, args)
		case !usable:
			return hint.With(hint.Invalidf("the terminal app needs a terminal"), "Without one, use: reeve run PROMPT")
		}
		return bound.fill(nil, func() error { return tui.Run(cmd.Context(), lent{c}, start, c.out.colour) })
	}
}

// lent is the command line as the terminal app borrows it, so that both show a thing in the same way.
type lent struct{ *cli }

func (l lent) Open(ctx context.Context) (*op.Node, error) { return l.open(ctx) }

// capture returns what show has printed as results, and with advice what it has printed beside them.
func (l lent) capture(advice bool, args []string, show func(*cli)) string {
	var kept, dropped strings.Builder
	into := func(b *strings.Builder) *screen { return &screen{file: b, terminal: true, colour: l.out.colour} }
	c := &cli{args: args, out: into(&kept), err: into(&dropped)}
	if advice {
		c.err = c.out
	}
	show(c)
	return kept.String()
}

func (l lent) Output(ctx context.Context, n *op.Node, args ...string) (_ string, err error) {
	output := l.capture(true, args, func(c *cli) {
		c.borrowed = n
		root := c.root()
		root.SetArgs(args)
		err = root.ExecuteContext(ctx)
	})
	return output, err
}

func (lent) Background(args ...string) (*exec.Cmd, error) { return background(args...) }

func (l lent) Verdict(r verify.RunEnded) string {
	return l.capture(false, nil, func(c *cli) { c.out.verdict(r) })
}

func (l lent) Task(t op.TaskDetail) string {
	return l.capture(false, nil, func(c *cli) { c.showTask(t) })
}

func (l lent) Goal(g op.GoalDetail) string {
	return l.capture(false, nil, func(c *cli) { c.showGoal(g) })
}
