package cli

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"reeve/internal/op"
	"reeve/internal/platform/store"
	"reeve/internal/platform/text"
	"reeve/internal/surface/wording"
	"reeve/internal/work/board"
	"reeve/internal/work/service"
	"reeve/internal/work/verify"
)

func (c *cli) taskCommands() []*cobra.Command {
	return []*cobra.Command{
		c.addTaskCommand(), c.editTaskCommand(), c.messageTaskCommand(), c.searchTasksCommand(), c.openTaskCommand(),
		list(c, op.ListTasks(), c.taskListing("The board is empty. Add to it with `reeve task add TITLE`, or `reeve task import FILE`.")),
		list(c, op.ListTaskEvents(), listing[store.Event]{row: c.showEvent, empty: "There are no such events."}),
		view(c, op.ShowTask(), c.showTask), view(c, op.CountTasks(), c.showTaskCounts),
		view(c, op.StartTask(), c.showStanding), view(c, op.CancelTask(), c.showStanding), view(c, op.RetryTask(), c.showStanding),
		view(c, op.ArchiveTask(), c.showStanding), view(c, op.RestoreTask(), c.showStanding), view(c, op.MoveTask(), c.showStanding),
		view(c, op.ApproveTask(), c.showStanding), view(c, op.RejectTask(), c.showStanding), view(c, op.CommentOnTask(), c.showStanding),
		view(c, op.FinishStep(), func(f op.Finished) {
			c.err.line(either(f.Accepted, "The step is said to be finished. Its checks still decide.", "That had been said of this step before."))
			c.showStanding(f.Task)
		}),
		seenThrough(c, op.VerifyTask(), func(t op.TaskDetail) bool { return t.State.Succeeded() }),
		view(c, op.CompareWays(), c.showComparison),
		seenThrough(c, op.KeepWay(), func(t op.TaskDetail) bool { return t.State.Succeeded() }),
		seenThrough(c, op.LandTask(), func(t op.TaskDetail) bool { return t.State == board.Landed && t.Ask == "" && !t.Unpushed }),
		seenThrough(c, op.RevertTask(), func(t op.TaskDetail) bool { return t.Reverted != nil }),
		command(c, op.TaskProof(), func(ctx context.Context, n *op.Node, in op.ProofInput) error {
			if c.json {
				in.Format = "json"
			}
			return c.document(op.TaskProof().Call(ctx, n, in))
		}),
	}
}

func (c *cli) addTaskCommand() *cobra.Command {
	var files, agents []string
	cmd := command(c, op.AddTask(), func(ctx context.Context, n *op.Node, in op.AddTaskInput) (err error) {
		if len(agents) > 1 {
			in.Agents = agents
		}
		if in.Attachments, err = compose(ctx, n, &in.Description, files); err != nil {
			return err
		}
		if err := orStdin(ctx, &in.Title); err != nil {
			return err
		}
		t, err := op.AddTask().Call(ctx, n, in)
		if err == nil {
			present(c, t, c.showStanding)
		}
		return err
	})
	attachFlag(cmd, &files)
	repeatAgent(cmd, &agents)
	cmd.Long = cmd.Short + ".\n\nA TITLE or --description of - is read from stdin. A task always has a checkout of its own."
	cmd.Example = `  reeve task add "Fix the date parser" --verify "go test ./..."` + "\n" + `  reeve task add "Show the weekday" --after t1`
	return cmd
}

func (c *cli) editTaskCommand() *cobra.Command {
	var files []string
	cmd := command(c, op.EditTask(), func(ctx context.Context, n *op.Node, in op.EditTaskInput) (err error) {
		if in.Attachments, err = compose(ctx, n, cmp.Or(in.Description, new("")), files); err != nil {
			return err
		}
		t, err := op.EditTask().Call(ctx, n, in)
		if err == nil {
			present(c, t, c.showStanding)
		}
		return err
	})
	attachFlag(cmd, &files)
	return cmd
}

func (c *cli) messageTaskCommand() *cobra.Command {
	var files []string
	cmd := command(c, op.MessageTask(), func(ctx context.Context, n *op.Node, in op.MessageTaskInput) (err error) {
		if in.Attachments, err = compose(ctx, n, &in.Text, files); err != nil {
			return err
		}
		told, err := op.MessageTask().Call(ctx, n, in)
		if err == nil {
			present(c, told, func(told op.Told) { c.showStanding(told.Task) })
		}
		return err
	})
	attachFlag(cmd, &files)
	return cmd
}

func (c *cli) searchTasksCommand() *cobra.Command {
	var in op.TasksInput
	cmd := &cobra.Command{
		Use: "search WORD...", Short: "List the tasks that hold all these words", Args: takes(1, op.MaxName),
		Annotations: map[string]string{operationKey: "task search"},
		RunE: func(cmd *cobra.Command, words []string) error {
			in.Search = strings.Join(words, " ")
			look := c.taskListing("No task holds all these words.")
			return c.withNode(cmd.Context(), func(n *op.Node) error {
				return look.print(c, &in.Paging, func() (op.Page[op.Task], error) { return op.ListTasks().Call(cmd.Context(), n, in) })
			})
		},
	}
	cmd.Flags().BoolVar(&in.Archived, "archived", false, "search the archived ones instead")
	return cmd
}

func (*cli) taskListing(empty string) listing[op.Task] {
	return listing[op.Task]{columns: "ID STATE STEP PRIORITY COST TITLE", empty: empty, cells: func(t op.Task) []string {
		title := text.Shorten(t.Title, maxCell)
		if len(t.Labels) > 0 {
			title += " [" + strings.Join(t.Labels, ", ") + "]"
		}
		return []string{
			t.ID, string(t.State), t.Step, either(t.Priority == board.Normal, "", string(t.Priority)),
			either(t.Usage.Calls == 0, "", t.Usage.Cost()), text.Dotted(title, text.Shorten(text.Line(cmp.Or(t.Reason, t.Glance.Activity)), maxCell)),
		}
	}}
}

// seenThrough makes a command that waits for what it asks of a task, and does that
// itself where it can. It fails unless the task is then as wanted.
func seenThrough[In any](c *cli, o op.Op[In, op.TaskDetail], wanted func(op.TaskDetail) bool) *cobra.Command {
	return command(c, o, func(ctx context.Context, n *op.Node, in In) error {
		t, err := o.Call(ctx, n, in)
		if err == nil && t.Due {
			t, err = c.seeThrough(ctx, n, t)
		}
		if err != nil {
			return err
		}
		if present(c, t, c.showTask); wanted(t) {
			return nil
		}
		switch {
		case t.Unpushed:
			return exitCode(exitFailed)
		case t.State == board.Failed:
			return exitBy(t.Outcome)
		case t.State == board.Unverified, t.State == board.Landed && t.Ask == "":
			return exitCode(exitUnverified)
		}
		return exitCode(exitNeedsPerson)
	})
}

func (c *cli) seeThrough(ctx context.Context, n *op.Node, t op.TaskDetail) (op.TaskDetail, error) {
	id := op.TaskID{ID: t.ID}
	_, err := c.workOff(ctx, n, op.WorkInput{Task: t.ID}, false, func() (bool, error) {
		now, err := op.ShowTask().Call(ctx, n, id)
		return now.Due, err
	})
	if err = cmp.Or(ctx.Err(), err); err != nil {
		return t, err
	}
	return op.ShowTask().Call(ctx, n, id)
}

// state shows a state by word and shape, as well as by colour.
func (s *screen) state(state board.State) string {
	shape, colour := "·", dim
	switch state {
	case board.Verified, board.Landed:
		shape, colour = "✓", green
	case board.Done, board.Running:
		shape, colour = "•", accent
	case board.Failed, board.Unverified:
		shape, colour = "✗", red
	case board.Waiting, board.Blocked:
		shape, colour = "!", yellow
	}
	return s.paint(colour, fmt.Sprintf("%s %-10s", shape, state))
}

// showStanding says in a line how a task stands, and what the person may do next.
func (c *cli) showStanding(t op.TaskDetail) {
	c.out.linef("%s  %s  %s", c.out.paint(bold, t.ID), strings.TrimSpace(c.out.state(t.State)), text.Line(text.Dotted(t.Title, t.Step, t.Reason)))
	c.advise(t)
}

func (c *cli) advise(t op.TaskDetail) {
	advice := t.Hint
	switch {
	case t.Due && t.Unattended && t.State != board.Running:
		advice = "Nothing runs until: reeve work"
	case t.Archived, advice == "" && t.Serves():
	case advice == "" && t.State.Succeeded() && t.State != board.Landed && t.Shares == "" && !t.Due && t.Reason == "":
		advice = fmt.Sprintf("See it with `reeve task diff %s`, and land it with `reeve task land %[1]s`.", t.ID)
	}
	for line := range strings.Lines(strings.TrimSpace(text.Clean(advice))) {
		c.err.line("  " + c.err.paint(dim, strings.TrimSuffix(line, "\n")))
	}
}

func (c *cli) showTask(t op.TaskDetail) {
	s := c.out
	s.linef("%s  %s", s.paint(bold, t.ID), s.paint(bold, text.Line(t.Title)))
	s.line(text.Dotted(strings.TrimSpace(s.state(t.State)), text.Line(cmp.Or(t.Reason, t.Glance.Activity)), either(t.Archived, "archived", "")))
	var steps, repositories, files []string
	for _, step := range t.Steps {
		steps = append(steps, either(step == t.Step, "["+step+"]", step))
	}
	for _, o := range t.Repositories {
		repositories = append(repositories, text.Line(text.Dotted(cmp.Or(o.URL, o.Path), either(o.Base == "", "", "lands on "+either(o.Tracks(), o.Upstream, o.Base)), either(o.From == "", "", "from "+o.From))))
	}
	for _, a := range t.Attachments {
		files = append(files, a.Name)
	}
	joined := func(words []string) string { return text.Line(strings.Join(words, ", ")) }
	s.fields("  ",
		field{t.Workflow, text.Line(strings.Join(steps, " → "))}, field{"in", strings.Join(repositories, "\n")}, field{"agent", text.Line(cmp.Or(t.Agent, t.Glance.Agent))},
		field{"priority", either(t.Priority == board.Normal, "", string(t.Priority))}, field{"labels", joined(t.Labels)},
		field{"needs", joined(t.Options.Needs)}, field{"executor", text.Line(t.Options.Executor)},
		field{"checks", either(t.Result != nil && len(t.Result.Checks) > 0, "", strings.Join(t.Verify, "\n"))},
		field{"criteria", either(t.Result != nil && len(t.Result.Judgements) > 0, "", strings.Join(t.Criteria, "\n"))},
		field{either(t.Goal == t.ID, "plan", "works for"), either(t.Goal == t.ID, "see: reeve goal show "+t.ID, text.Dotted(t.Goal, t.Role))},
		field{"ways", either(t.Ways == 0 && t.WayOf == "", "", "see: reeve task compare "+cmp.Or(t.WayOf, t.ID))},
		field{"after", joined(t.After)}, field{"before", joined(t.Dependents)}, field{"parent", t.Parent}, field{"subtasks", joined(t.Subtasks)},
		field{"external id", t.ExternalID}, field{"attached", joined(files)}, field{"sessions", joined(t.Sessions)}, field{"checkout", text.Line(t.WorkDir)},
		field{"source", cmp.Or(t.Source, &service.Link{}).URL}, field{"pull request", pullStanding(t.PullRequest)}, field{"trouble", t.Trouble},
		field{"review", reviewStanding(t)},
		field{"spent", either(t.Usage.Calls == 0, "", wording.Spending(t.Usage))}, field{"added", text.Dotted(when(t.Created), "by "+text.Line(t.By))})
	if t.Description != "" {
		s.line("")
		s.paragraph(t.Description)
	}
	for _, comment := range t.Comments {
		s.line("")
		s.fields("", field{text.Line(comment.By), comment.Text})
	}
	if t.Result != nil {
		s.line("")
		s.verdict(*t.Result)
		s.excerpts(t.Result.Checks)
	}
	s.landing("landed", t.Landing)
	s.landing("reverted", t.Reverted)
	s.saved(t.Saved)
	for _, a := range t.Asks {
		s.line("")
		s.question(a)
	}
	c.advise(t)
}

func (s *screen) excerpts(checks []verify.Result) {
	for _, check := range checks {
		if check.Excerpt != "" {
			s.linef("\n  %s", s.paint(dim, "$ "+text.Line(check.Command)))
			s.fields("", field{"", strings.TrimRight(check.Excerpt, "\n")})
		}
	}
}

func (s *screen) landing(word string, l *board.Landing) {
	if l == nil {
		return
	}
	s.linef("\n%s", text.Dotted(s.paint(green, "✓ "+word), when(l.Time), either(len(l.Moves) == 0, cmp.Or(text.Line(l.Elsewhere), "there was nothing to merge"), "")))
	for _, m := range l.Moves {
		s.linef("  %s  %s → %s", s.paint(bold, text.Line(l.BranchOf(m))), short(m.From), short(m.To))
	}
	for _, e := range l.Checks {
		s.linef("  %s %s  %s", s.mark(e.Passed), text.Line(e.Command), s.paint(dim, text.Dotted(e.Status(), "tree "+short(e.Tree))))
	}
}
