package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"

	"github.com/spf13/cobra"

	"reeve/internal/op"
	"reeve/internal/platform/hint"
)

func (c *cli) editGoalCommand() *cobra.Command {
	var printPlan bool
	cmd := command(c, op.EditGoal(), func(ctx context.Context, n *op.Node, in op.EditGoalInput) error {
		g, err := op.ShowGoal().Call(ctx, n, in.TaskID)
		switch {
		case err != nil:
		case in.Plan != "":
			g, err = op.EditGoal().Call(ctx, n, in)
		case g.Proposal == nil:
			err = hint.With(hint.Invalidf("%s has no plan that waits for approval", g.ID), "To change a goal under way: reeve goal amend %s", g.ID)
		case printPlan:
			c.out.paragraph(g.Proposal.Plan.YAML())
			return nil
		case !c.hasPerson():
			err = hint.With(hint.Invalidf("there is no terminal to edit at"), "Write the plan out with --print, and give it back with --plan FILE.")
		default:
			g, err = c.editPlan(ctx, n, g)
		}
		if err == nil {
			present(c, g, c.showGoal)
		}
		return err
	})
	cmd.Flags().BoolVar(&printPlan, "print", false, "write the plan as YAML, and change nothing")
	cmd.Long = cmd.Short + ".\n\nWithout --plan it opens $VISUAL or $EDITOR."
	return cmd
}

// editPlan opens the plan that waits in the person's editor. An edit that is refused stays in its file.
func (c *cli) editPlan(ctx context.Context, n *op.Node, g op.GoalDetail) (op.GoalDetail, error) {
	file, err := os.CreateTemp("", "reeve-plan-*.yaml")
	if err != nil {
		return g, err
	}
	_, err = file.WriteString(g.Proposal.Plan.YAML())
	// The variable may hold arguments, as it may for git.
	editor := exec.CommandContext(ctx, "sh", "-c", cmp.Or(os.Getenv("VISUAL"), os.Getenv("EDITOR"), "vi")+` "$1"`, "sh", file.Name())
	editor.Stdin, editor.Stdout, editor.Stderr = os.Stdin, os.Stderr, os.Stderr
	if err := errors.Join(err, file.Close()); err != nil {
		return g, err
	}
	in := op.EditGoalInput{SeenPlan: op.SeenPlan{TaskID: op.TaskID{ID: g.ID}, Revision: g.Proposal.Revision}}
	if err = editor.Run(); err != nil {
		err = fmt.Errorf("the editor failed: %w", err)
	} else if in.Plan, err = orFile(file.Name()); err == nil {
		g, err = op.EditGoal().Call(ctx, n, in)
	}
	if err != nil {
		return g, hint.With(err, "%s\nYour edit is in %s. Mend it, and: reeve goal edit %s --plan %[2]s", hint.Of(err), file.Name(), in.ID)
	}
	return g, os.Remove(file.Name())
}
