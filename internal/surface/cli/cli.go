// Package cli is the command line: a thin view of the operations. Results go to
// stdout, progress and errors to stderr, and nothing prompts, colours or
// animates without a terminal.
package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"reeve/internal/op"
	"reeve/internal/platform/hint"
	"reeve/internal/platform/text"
)

// The exit codes.
const (
	exitOK          = 0
	exitFailed      = 1
	exitUsage       = 2
	exitUnverified  = 3
	exitNeedsPerson = 4
	exitLimit       = 5
	exitAborted     = 130
)

// exitCode is an error that has been reported already.
type exitCode int

func (c exitCode) Error() string { return fmt.Sprint("exit ", int(c)) }

// A cli is one invocation.
type cli struct {
	args  []string
	open  func(context.Context) (*op.Node, error)
	serve Serve
	// borrowed, if set, is a node that is open already, and stays so.
	borrowed *op.Node
	out, err *screen
	dir      string
	json     bool
}

// Run carries out a command line on the node that open returns, which is called
// only if the command needs it. If only its store fails, open returns the node
// beside the error. Run returns the exit code.
func Run(ctx context.Context, args []string, open func(context.Context) (*op.Node, error), serve Serve) int {
	c := &cli{args: args, open: open, serve: serve, out: newScreen(os.Stdout), err: newScreen(os.Stderr)}
	root := c.root()
	root.SetArgs(args)
	c.prepareCompletion(root)
	err := root.ExecuteContext(ctx)
	if err == nil && c.out.failure != nil {
		err = fmt.Errorf("the result could not be written: %w", c.out.failure)
	}
	if code, reported := errors.AsType[exitCode](err); err == nil || reported {
		return int(code)
	}
	if ctx.Err() != nil {
		return exitAborted
	}
	c.complain(err.Error(), hint.Of(err))
	if hint.IsInvalid(err) {
		return exitUsage
	}
	return exitFailed
}

func (c *cli) root() *cobra.Command {
	root := c.tree()
	root.Long = root.Short + ".\n\nWith no command, it opens the terminal app."
	root.Example = "  reeve demo\n  " + runExample
	root.Version = op.Version()
	root.SilenceErrors, root.SilenceUsage = true, true
	root.PersistentFlags().StringVarP(&c.dir, "dir", "C", "", "run as if started in `DIR`")
	root.PersistentFlags().BoolVar(&c.json, "json", false, "print JSON")
	root.PersistentPreRunE = func(*cobra.Command, []string) error {
		if c.dir == "" {
			return nil
		}
		return hint.With(hint.Invalid(os.Chdir(c.dir)), "Give -C a folder that exists.")
	}
	root.SetFlagErrorFunc(explainFlag)
	c.openApp(root)
	return root
}

// group makes a command that only holds others.
func group(name, summary string, commands ...*cobra.Command) *cobra.Command {
	cmd := &cobra.Command{Use: name, Short: summary, Args: cobra.ArbitraryArgs}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if len(args) == 0 {
			return cmd.Help()
		}
		var names []string
		for _, sub := range cmd.Commands() {
			names = append(names, sub.Name())
		}
		return suggest(cmd, hint.Invalidf("unknown command %.60q", args[0]), text.Nearest(args[0], names))
	}
	cmd.AddCommand(commands...)
	return cmd
}

func explainFlag(cmd *cobra.Command, err error) error {
	var names []string
	cmd.Flags().VisitAll(func(f *pflag.Flag) { names = append(names, "--"+f.Name) })
	var nearest string
	if unknown, ok := errors.AsType[*pflag.NotExistError](err); ok {
		nearest = text.Nearest("--"+unknown.GetSpecifiedName(), names)
	}
	return suggest(cmd, hint.Invalid(err), nearest)
}

func suggest(cmd *cobra.Command, err error, nearest string) error {
	if nearest != "" {
		return hint.With(err, "Did you mean %q?", nearest)
	}
	return hint.With(err, "See: %s --help", cmd.CommandPath())
}

// withNode opens the node for as long as use runs.
func (c *cli) withNode(ctx context.Context, use func(*op.Node) error) error {
	if c.borrowed != nil {
		return use(c.borrowed)
	}
	node, err := c.open(ctx)
	if err != nil {
		return err
	}
	defer node.Close()
	return use(node)
}

// complain says what failed, and under it what to do.
func (c *cli) complain(problem, advice string) {
	c.err.line("reeve: " + text.Clean(problem))
	for line := range strings.Lines(text.Clean(advice)) {
		c.err.line("  " + strings.TrimSuffix(line, "\n"))
	}
}
