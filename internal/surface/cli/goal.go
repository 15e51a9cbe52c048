package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"reeve/internal/agent/ask"
	"reeve/internal/agent/session"
	"reeve/internal/op"
	"reeve/internal/platform/hint"
	"reeve/internal/platform/text"
)

func (c *cli) goalCommands() []*cobra.Command {
	return []*cobra.Command{
		c.goalCommand(), c.editGoalCommand(),
		pursued(c, op.ApproveGoal()), pursued(c, op.RejectGoal()), pursued(c, op.ResumeGoal()),
		view(c, op.ShowGoal(), c.showGoal), view(c, op.AmendGoal(), c.showGoal),
		view(c, op.PauseGoal(), c.showGoalStanding), view(c, op.CancelGoal(), c.showGoalStanding),
		view(c, op.SaveGoal(), func(saved op.SavedWorkflows) {
			w, use := saved.Items[0], ""
			for _, name := range w.Params.Names() {
				use += " --param " + name + "=VALUE"
			}
			c.out.linef("Saved as the workflow %s. Use it with: reeve goal TEXT --workflow %[1]s%s", w.Name, use)
		}),
		list(c, op.ListGoals(), listing[op.Goal]{columns: "ID STATE INTAKE TASKS COST GOAL", empty: "There are no goals. Set one with: reeve goal TEXT", cells: func(g op.Goal) []string {
			return []string{
				g.ID, either(g.Paused, "paused", string(g.State)), string(g.Intake), either(len(g.Tasks) == 0, "", fmt.Sprint(len(g.Tasks))),
				either(g.Usage.Calls == 0, "", g.Usage.Cost()), text.Dotted(text.Shorten(g.Title, maxCell), text.Shorten(text.Line(g.Reason), maxCell)),
			}
		}}),
	}
}

func (c *cli) goalCommand() *cobra.Command {
	var files, agents []string
	var how pursuit
	cmd := command(c, op.AddGoal(), func(ctx context.Context, n *op.Node, in op.GoalInput) (err error) {
		if len(agents) > 1 {
			return hint.With(hint.Invalidf("a goal takes one --agent"), "Give each role its own with --role ROLE=AGENT. To try one task with each and keep the best, use `reeve run` or `reeve task add`.")
		}
		// A slip of the finger must not be taken for a goal, and paid for.
		if word := strings.TrimSpace(in.Text); word != "-" && !strings.ContainsAny(word, " \n") && len(word) < 12 && in.Workflow+in.Plan == "" {
			return hint.With(hint.Invalidf("%q is neither a command nor a sentence", word), "See the commands with: reeve goal --help")
		}
		if in.Attachments, err = compose(ctx, n, &in.Text, files); err != nil {
			return err
		}
		g, err := op.AddGoal().Call(ctx, n, in)
		if errors.Is(err, hint.Untrusted) && c.hasPerson() {
			if err = c.offerTrust(ctx, n, in.Dir, err); err == nil {
				g, err = op.AddGoal().Call(ctx, n, in)
			}
		}
		if err != nil {
			return err
		}
		if how.detach = how.detach || in.NoStart; !c.json && !how.detach {
			c.err.linef("%s  %s", c.err.paint(bold, g.ID), text.Dotted(text.Line(g.Title), c.err.paint(dim, "caps in all: "+capWords(g.Caps))))
		}
		return c.pursue(ctx, n, g, how)
	})
	attachFlag(cmd, &files)
	how.flags(cmd)
	cmd.Long = cmd.Short + ".\n\nA planner proposes what the goal is held to, and how it is split. You approve that once.\nThe caps are for all of its work together. " +
		"It can be killed at any time, and goes on\nwith `reeve goal resume ID`.\n\n" +
		"Exit codes: 0 verified or answered, 1 failed, 2 bad usage, 3 unverified,\n4 needs a person, 5 a cap was reached, 130 cancelled."
	cmd.Example = `  reeve goal "Move the service from gorilla/mux to net/http" --max-cost 20`
	if flag := cmd.Flags().Lookup("agent"); flag != nil {
		flag.Value = repeated{flag.Value, &agents}
	}
	return cmd
}

// A pursuit is how a command sees a goal through.
type pursuit struct {
	detach   bool
	parallel *int
}

func (p *pursuit) flags(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&p.detach, "no-wait", false, "leave the work to a server, or to a later reeve work")
	addFlag(cmd, "parallel", "how many tasks to work on at once (default 4)", &p.parallel)
}

// pursued makes a command that sets a goal going, and sees it through.
func pursued[In any](c *cli, o op.Op[In, op.GoalDetail]) *cobra.Command {
	var how pursuit
	cmd := command(c, o, func(ctx context.Context, n *op.Node, in In) error {
		g, err := o.Call(ctx, n, in)
		if err != nil {
			return err
		}
		return c.pursue(ctx, n, g, how)
	})
	how.flags(cmd)
	return cmd
}

// pursue works a goal until it ends, and puts what it asks to a person who is present.
func (c *cli) pursue(ctx context.Context, n *op.Node, g op.GoalDetail, how pursuit) (err error) {
	if how.detach {
		present(c, g, c.showGoalStanding)
		return nil
	}
	id, stopped := op.TaskID{ID: g.ID}, op.WorkResult{}
	for {
		if g.Due {
			stopped, err = c.workOff(ctx, n, op.WorkInput{Task: g.ID, Parallel: how.parallel}, c.json, func() (bool, error) {
				now, err := op.ShowGoal().Call(ctx, n, id)
				return now.Due, err
			})
		}
		if err != nil && ctx.Err() == nil {
			return err
		}
		if g, err = op.ShowGoal().Call(context.WithoutCancel(ctx), n, id); err != nil {
			return err
		}
		if g.Due || len(g.Asks) == 0 || c.json || !c.hasPerson() || ctx.Err() != nil {
			break
		}
		if g, err = c.putAsk(ctx, n, g); err != nil {
			return err
		}
	}
	if g.Due {
		if g.Outcome = cmp.Or(stopped.Outcome, session.Failed); ctx.Err() != nil {
			g.Outcome = session.Aborted
		}
		g.Reason, g.Hint = cmp.Or(stopped.Reason, "interrupted"), "Nothing is lost. Go on with: reeve goal resume "+g.ID
	}
	if c.json {
		c.out.json(struct {
			Type string `json:"type"`
			op.GoalDetail
		}{"result", g})
	} else {
		c.out.line("")
		c.showGoal(g)
	}
	return exitBy(g.Outcome)
}

// putAsk has the person at the terminal answer a goal's first ask.
func (c *cli) putAsk(ctx context.Context, n *op.Node, g op.GoalDetail) (op.GoalDetail, error) {
	if g.Proposal != nil {
		return c.putPlan(ctx, n, g)
	}
	answer, err := c.prompt(ctx, g.Asks[0])
	if err != nil {
		return g, err
	}
	in := op.AnswerInput{ID: g.Asks[0].ID, Decision: string(answer.Decision), Remember: string(answer.Remember), Text: answer.Text}
	if _, err := op.AnswerAsk().Call(ctx, n, in); err != nil {
		c.complain(err.Error(), hint.Of(err))
	}
	return op.ShowGoal().Call(ctx, n, op.TaskID{ID: g.ID})
}

func (c *cli) putPlan(ctx context.Context, n *op.Node, g op.GoalDetail) (op.GoalDetail, error) {
	if err := dropTypedAhead(ctx); err != nil {
		return g, err
	}
	c.err.line("")
	c.err.proposal(g)
	id := op.TaskID{ID: g.ID}
	for {
		c.err.write("\nGo ahead? " + c.err.paint(dim, "[y]es, [n]o, [e]dit, or say what to change: "))
		line, err := readLine(ctx)
		if c.err.lineEnded(); err != nil {
			return g, hint.With(err, "The plan still waits: reeve goal approve %s", g.ID)
		}
		line = strings.TrimSpace(line)
		switch decision := op.ParseAnswer(line).Decision; {
		case line == "":
		case strings.EqualFold(line, "e"), strings.EqualFold(line, "edit"):
			edited, err := c.editPlan(ctx, n, g)
			if err == nil {
				return edited, nil
			}
			c.complain(err.Error(), hint.Of(err))
		case decision == ask.Allow:
			return op.ApproveGoal().Call(ctx, n, op.SeenPlan{TaskID: id, Revision: g.Proposal.Revision})
		default:
			return op.RejectGoal().Call(ctx, n, op.TaskText{TaskID: id, Text: either(decision == ask.Deny, "", line)})
		}
	}
}
