package cli

import (
	"bytes"
	"context"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"reeve/internal/op"
	"reeve/internal/platform/text"
)

// operationKey is the annotation that holds the name of a command's operation.
const operationKey = "operation"

// commandFor makes the command for an operation. The fields of the struct that in
// points to become its arguments and flags, and run finds them filled in.
func (c *cli) commandFor(s op.Spec, in any, run func(context.Context, *op.Node) error) *cobra.Command {
	verb := s.Name[strings.LastIndex(s.Name, " ")+1:]
	cmd := &cobra.Command{Use: verb, Short: s.Summary, Annotations: map[string]string{operationKey: s.Name}}
	var bound *input
	// Only a command that is named can run or show its flags, so no other pays for them.
	if slices.Contains(c.args, verb) {
		cmd.Flags().SortFlags = false
		bound = bind(cmd, in)
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		return bound.fill(args, func() error {
			return c.withNode(cmd.Context(), func(n *op.Node) error { return run(cmd.Context(), n) })
		})
	}
	return cmd
}

// command makes a command that hands an operation's input to run.
//
//go:noinline
func command[In, Out any](c *cli, o op.Op[In, Out], run func(context.Context, *op.Node, In) error) *cobra.Command {
	var in In
	return c.commandFor(o.Spec, &in, func(ctx context.Context, n *op.Node) error { return run(ctx, n, in) })
}

// view makes a command that prints an operation's output: as JSON, or by show.
//
//go:noinline
func view[In, Out any](c *cli, o op.Op[In, Out], show func(Out)) *cobra.Command {
	var in In
	return c.commandFor(o.Spec, &in, func(ctx context.Context, n *op.Node) error {
		out, err := o.Call(ctx, n, in)
		if err == nil {
			present(c, out, show)
		}
		return err
	})
}

func present[Out any](c *cli, out Out, show func(Out)) {
	if c.json {
		c.out.json(out)
	} else {
		show(out)
	}
}

// document prints a document as it is, except to a terminal, which gets it cleaned.
func (c *cli) document(d op.Document, err error) error {
	if err != nil {
		return err
	}
	if !c.out.terminal {
		return d.Write(c.out.file)
	}
	cleaned := &cleaner{screen: c.out}
	err = d.Write(cleaned)
	cleaned.flush(len(cleaned.held))
	c.out.endLine()
	return err
}

// A cleaner passes text to a terminal by whole lines, so that it splits no character
// or escape, or else by pieces of maxHeld bytes.
type cleaner struct {
	screen *screen
	held   []byte
}

const maxHeld = 1 << 20

func (w *cleaner) Write(p []byte) (int, error) {
	w.held = append(w.held, p...)
	if w.flush(bytes.LastIndexByte(w.held, '\n') + 1); len(w.held) > maxHeld {
		w.flush(len(w.held))
	}
	return len(p), nil
}

func (w *cleaner) flush(n int) {
	w.screen.write(text.Clean(string(w.held[:n])))
	w.held = w.held[n:]
}
