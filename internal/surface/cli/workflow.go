package cli

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"reeve/internal/op"
	"reeve/internal/platform/text"
	"reeve/internal/work/workflow"
)

func (c *cli) workflowCommands() []*cobra.Command {
	return []*cobra.Command{
		list(c, op.ListWorkflows(), listing[workflow.Definition]{columns: "NAME SOURCE STEPS", cells: func(d workflow.Definition) []string {
			return []string{d.Name, string(d.Source), cmp.Or(d.Problem, stepsOf(d.Workflow))}
		}}),
		view(c, op.ShowWorkflow(), c.showWorkflow),
		view(c, op.DeleteWorkflow(), func(d workflow.Definition) {
			c.out.line("Deleted " + d.Name)
			c.err.linef("  To bring it back: reeve workflow export %s --revision %d | reeve workflow import", d.Name, d.Revision)
		}),
		command(c, op.ValidateWorkflow(), func(ctx context.Context, n *op.Node, in op.WorkflowFileInput) error {
			in.File = fileName(in.Content)
			f, err := op.ValidateWorkflow().Call(ctx, n, in)
			if err != nil {
				return err
			}
			present(c, f, func(f workflow.File) {
				for _, w := range f.Workflows {
					c.out.linef("%s %s is valid: %s", c.out.mark(true), w.Name, stepsOf(w))
				}
				c.warnOf(f.Warnings)
			})
			return nil
		}),
		command(c, op.ImportWorkflow(), func(ctx context.Context, n *op.Node, in op.ImportWorkflowInput) error {
			in.File = fileName(in.Content)
			saved, err := op.ImportWorkflow().Call(ctx, n, in)
			if err != nil {
				return err
			}
			present(c, saved.Items, func(all []workflow.Definition) {
				for _, d := range all {
					c.out.linef("Saved %s, revision %d: %s", d.Name, d.Revision, stepsOf(d.Workflow))
				}
			})
			c.warnOf(saved.Warnings)
			return nil
		}),
	}
}

func stepsOf(w workflow.Workflow) string { return text.Line(strings.Join(w.Names(), " → ")) }

func (c *cli) warnOf(warnings []string) {
	for _, warning := range warnings {
		c.err.linef("%s %s", c.err.paint(yellow, "!"), text.Line(warning))
	}
}

func (c *cli) showWorkflow(d workflow.Definition) {
	s := c.out
	unlessZero := func(value any, zero bool) string { return either(zero, "", fmt.Sprint(value)) }
	s.line(text.Dotted(s.paint(bold, d.Name), text.Line(d.Description)))
	s.fields("  ", field{"source", text.Dotted(string(d.Source), text.Line(d.File))}, field{"revision", unlessZero(d.Revision, d.Revision == 0)},
		field{"agent", d.Agent}, field{"max moves", fmt.Sprint(cmp.Or(d.MaxMoves, workflow.DefaultMaxMoves))})
	for _, step := range d.Steps {
		s.linef("\n%s", text.Dotted(s.paint(bold, step.Name), either(step.Name == d.First().Name, "new tasks start here", "")))
		fields := []field{
			{"pulls from", step.PullFrom}, {"holds", unlessZero(step.WIP, step.WIP == 0)}, {"agent", step.Agent}, {"mode", step.Mode},
			{"proof", string(step.Proof)}, {"checks", strings.Join(step.Verify, "\n")}, {"waits for", either(step.Signal, "the agent's signal", "")},
			{"archives after", unlessZero(step.AutoArchive, step.AutoArchive == 0)}, {"prompt", step.Prompt},
		}
		for _, t := range step.Triggers() {
			var actions []string
			for _, a := range t.Actions {
				actions = append(actions, strings.TrimSuffix(string(a.Kind)+": "+a.Arg, ": "))
			}
			fields = append(fields, field{t.Name, strings.Join(actions, "\n")})
		}
		s.fields("  ", fields...)
	}
	c.warnOf(d.Warnings)
}
