package cli

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"reeve/internal/agent/session"
	"reeve/internal/op"
	"reeve/internal/platform/text"
	"reeve/internal/work/automation"
)

func (c *cli) addAutomationCommand() *cobra.Command {
	var file string
	add := command(c, op.AddAutomation(), func(ctx context.Context, n *op.Node, in op.AddAutomationInput) error {
		// A definition with no name takes its file's, of which the operation knows nothing.
		if in.Name == "" && in.YAML != file {
			d, err := automation.Parse(file, in.YAML)
			if err != nil {
				return err
			}
			in.Name = d.Name
		}
		added, err := op.AddAutomation().Call(ctx, n, in)
		if err == nil {
			present(c, added, c.showAutomation)
		}
		return err
	})
	add.PreRun = func(*cobra.Command, []string) { file = add.Flag("file").Value.(worded).Value.String() }
	add.Example = `  reeve automation add nightly --cron "0 3 * * *" --task "Update the dependencies" --verify "go test ./..."
  reeve automation add fixes --forge issue --label reeve
  reeve automation add --file disk.yaml`
	return add
}

func (c *cli) automationCommands() []*cobra.Command {
	return []*cobra.Command{
		c.addAutomationCommand(),
		view(c, op.DraftAutomation(), c.showAutomation),
		view(c, op.ShowAutomation(), c.showAutomation),
		view(c, op.PauseAutomation(), c.showSwitched),
		view(c, op.ResumeAutomation(), c.showSwitched),
		view(c, op.RemoveAutomation(), func(a op.AutomationDetail) {
			c.out.linef("Removed %s, which was:\n", a.Name)
			c.out.fields("", field{"", a.Text})
		}),
		list(c, op.ListAutomations(), listing[op.Automation]{
			columns: "NAME STATE TRIGGER NEXT LAST ACTION", empty: "There are no automations. Add one with: reeve automation add --help",
			cells: func(a op.Automation) []string {
				var next, last string
				if a.Active() && a.On.HasTimes() && !a.Next.IsZero() {
					next = when(a.Next)
				}
				if a.Last != nil {
					last = string(a.Last.State)
				}
				return []string{a.Name, a.State, either(a.Problem == "", a.Trigger, ""), next, last, cmp.Or(a.Problem, a.Action)}
			},
		}),
		list(c, op.ListFirings(), listing[automation.Firing]{
			columns: "ID TIME STATE MADE COST OCCASION", empty: "It has not fired yet.",
			cells: func(f automation.Firing) []string {
				return []string{f.ID, when(f.Created), string(f.State), cmp.Or(f.Task, f.Session), either(f.Cost == 0, "", fmt.Sprintf("$%.2f", f.Cost)), text.Dotted(f.Summary, text.Shorten(f.Reason, 200))}
			},
		}),
		command(c, op.NextTimes(), func(ctx context.Context, n *op.Node, in op.NextInput) error {
			times, err := op.NextTimes().Call(ctx, n, in)
			if err == nil {
				present(c, times.Items, func(all []time.Time) {
					for _, at := range all {
						c.out.linef("%s  %s", at.Format(time.RFC3339), c.out.paint(dim, at.Format("Mon")))
					}
				})
			}
			return err
		}),
		command(c, op.RunAutomation(), func(ctx context.Context, n *op.Node, in op.RunAutomationInput) error {
			ran, err := op.RunAutomation().Call(ctx, n, in)
			return c.seeFired(ctx, n, ran, err)
		}),
		command(c, op.RetryFiring(), func(ctx context.Context, n *op.Node, in op.FiringID) error {
			ran, err := op.RetryFiring().Call(ctx, n, in)
			return c.seeFired(ctx, n, ran, err)
		}),
	}
}

// seeFired shows what a person has fired. With no server, it first runs the firings' sessions.
func (c *cli) seeFired(ctx context.Context, n *op.Node, ran op.Ran, err error) error {
	for i := 0; i < len(ran.Firings) && err == nil; i++ {
		if f := &ran.Firings[i]; ran.Unattended && f.Session != "" && f.State == automation.Running {
			if _, err = op.WorkSession().Call(ctx, n, op.WorkSessionInput{SessionID: op.SessionID{ID: f.Session}}); err == nil {
				*f, err = automation.FindFiring(n.Store.Read(ctx), f.ID)
			}
		}
	}
	if err != nil {
		return err
	}
	present(c, ran, c.showRan)
	for _, f := range ran.Firings {
		if f.State == automation.Failed {
			return exitBy(session.Failed)
		}
	}
	return nil
}

func (c *cli) showRan(ran op.Ran) {
	for _, r := range ran.Rehearsals {
		c.out.line(text.Dotted(c.out.paint(bold, text.Line(r.Summary)), either(r.Skipped == "", "would "+text.Line(r.Action), "would be skipped, as "+text.Line(r.Skipped))))
		c.out.fields("", field{"", strings.TrimSpace(r.Text)})
	}
	for _, f := range ran.Firings {
		c.out.line(text.Dotted(c.out.paint(bold, string(f.State)), cmp.Or(f.Task, f.Session), text.Line(f.Summary), c.out.paint(dim, "firing "+f.ID)))
		if c.out.fields("", field{"", f.Reason}); f.Task != "" && ran.Unattended {
			c.err.line("  Work on it with: reeve work")
		}
	}
	if len(ran.Firings)+len(ran.Rehearsals) == 0 {
		c.out.line("There is nothing new to fire for.")
	}
}

func (c *cli) showSwitched(a op.AutomationDetail) {
	c.out.line(text.Dotted(c.out.paint(bold, a.Name), a.State, text.Line(a.Paused)))
	c.adviseOn(a)
}

func (c *cli) showAutomation(a op.AutomationDetail) {
	s := c.out
	s.line(text.Dotted(s.paint(bold, a.Name), a.State, text.Line(a.Description)))
	var times, needs []string
	for _, at := range a.Times {
		times = append(times, at.Format("Mon 2006-01-02 15:04:05 -07:00"))
	}
	for _, need := range a.Needs {
		needs = append(needs, either(need.Missing == "", "✓ ", "✗ ")+text.Dotted("the "+need.Kind+" "+need.Name, need.Missing))
	}
	s.fields("  ", field{"problem", a.Problem}, field{"paused", a.Paused}, field{"trouble", a.Trouble})
	if a.Problem == "" {
		s.fields("  ",
			field{"trigger", a.Trigger}, field{"deliver to", a.Webhook}, field{"action", a.Action}, field{"in", a.Dir}, field{"next", strings.Join(times, "\n")},
			field{"overlap", a.InForce.Overlap}, field{"missed", a.InForce.Missed}, field{"caps", a.Caps()},
			field{"today", either(a.Today.Runs == 0, "", fmt.Sprintf("%s, $%.2f", text.Count(a.Today.Runs, "firing"), a.Today.Cost))},
			field{"expires", either(a.Expires.IsZero(), "", when(a.Expires))}, field{"needs", strings.Join(needs, "\n")},
			field{"from", text.Dotted(string(a.Source), a.File, either(a.By == "", "", "by "+a.By))})
	}
	if a.Ask != "" {
		s.line("")
		s.fields("", field{"", text.Reveal(a.Text)})
	}
	c.adviseOn(a)
}

func (c *cli) adviseOn(a op.AutomationDetail) {
	switch {
	case a.Ask != "":
		c.err.linef("It does nothing yet. Turn it on with `reeve automation resume %s`, or drop it with `reeve automation remove %[1]s`.", a.Name)
	case a.Active() && a.Unattended && a.On != automation.Trigger{}:
		c.err.line("It fires only while a server runs: reeve serve")
	}
}
