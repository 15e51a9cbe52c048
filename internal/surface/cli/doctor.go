package cli

import (
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"reeve/internal/op"
	"reeve/internal/platform/text"
)

// doctorCommand opens the node itself, since a database that won't open is one
// of the things to report.
func (c *cli) doctorCommand() *cobra.Command {
	doctor := op.Doctor()
	return &cobra.Command{
		Use: doctor.Name, Short: doctor.Summary, Args: takes(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			node, unopened := c.open(cmd.Context())
			if node == nil {
				return unopened
			}
			defer node.Close()
			dir, err := os.Getwd()
			if err != nil {
				return err
			}
			findings, err := doctor.Call(cmd.Context(), node, op.DoctorInput{Dir: dir, Unopened: unopened})
			if err != nil {
				return err
			}
			present(c, findings, c.showFindings)
			if slices.ContainsFunc(findings, func(f op.Finding) bool { return f.Status == op.Broken }) {
				return exitCode(exitFailed)
			}
			return nil
		},
	}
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
