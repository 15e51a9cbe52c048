package cli

import (
	"context"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"reeve/internal/op"
	"reeve/internal/platform/text"
)

func (c *cli) doctorCommand() *cobra.Command {
	doctor, repair := c.examination(op.Doctor()), c.examination(op.Repair())
	mend := doctor.Flags().Bool("repair", false, "mend what can be mended safely")
	look := doctor.RunE
	doctor.RunE = func(cmd *cobra.Command, args []string) error {
		if *mend {
			return repair.RunE(cmd, args)
		}
		return look(cmd, args)
	}
	doctor.AddCommand(repair)
	return doctor
}

func (c *cli) examination(o op.Op[op.DoctorInput, []op.Finding]) *cobra.Command {
	var in op.DoctorInput
	return c.rescueCommand(o.Spec, &in, func(ctx context.Context, n *op.Node, unopened error) error {
		in.Unopened = unopened
		findings, err := o.Call(ctx, n, in)
		if err != nil {
			return err
		}
		present(c, findings, c.showFindings)
		if slices.ContainsFunc(findings, func(f op.Finding) bool { return f.Status == op.Broken }) {
			return exitCode(exitFailed)
		}
		return nil
	})
}

// rescueCommand is commandFor for an operation that is needed most when the
// database won't open. Its run is told why that is.
func (c *cli) rescueCommand(s op.Spec, in any, run func(ctx context.Context, n *op.Node, unopened error) error) *cobra.Command {
	cmd := &cobra.Command{Use: s.Name[strings.LastIndex(s.Name, " ")+1:], Short: s.Summary, Annotations: map[string]string{operationKey: s.Name}}
	bound := bind(cmd, in)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		return bound.fill(args, func() error {
			node, unopened := c.open(cmd.Context())
			if node == nil {
				return unopened
			}
			defer node.Close()
			return run(cmd.Context(), node, unopened)
		})
	}
	return cmd
}

func (c *cli) showFindings(findings []op.Finding) {
	for _, f := range findings {
		mark := c.out.mark(f.Status == op.Sound)
		if f.Status == op.Weak {
			mark = c.out.paint(yellow, "!")
		}
		c.out.linef("%s %-9s  %s", mark, f.Name, text.Line(f.Detail))
		for line := range strings.Lines(f.Fix) {
			c.out.linef("  %-9s  %s", "", text.Line(line))
		}
	}
}
