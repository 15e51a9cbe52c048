package cli

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"reeve/internal/agent/builtin"
	"reeve/internal/op"
	"reeve/internal/platform/text"
)

func (c *cli) contextCommands() []*cobra.Command {
	return []*cobra.Command{
		view(c, op.ShowContext(), c.showContext),
		view(c, op.CompactSession(), func(k op.Compaction) { c.out.line(text.Line(k.Report)) }),
		view(c, op.RecapSession(), c.showRecap),
		view(c, op.AskAside(), func(a op.SideAnswer) { c.out.line(text.Clean(a.Answer)) }),
		list(c, op.ListChildren(), listing[op.Session]{
			columns: "ID AGENT STATE TITLE",
			cells: func(s op.Session) []string {
				return []string{s.ID, s.Agent, either(s.Status == op.Idle, string(s.Outcome), string(s.Status)), s.Title}
			},
			empty: "It has had no subagent and no side question.",
		}),
	}
}

func (c *cli) showContext(v op.ContextView) {
	c.out.line(contextWords(v.ContextUse))
	show := func(heading string, shares []builtin.Share) {
		if len(shares) > 0 {
			c.out.line("\n" + c.out.paint(bold, heading))
		}
		for _, s := range shares {
			c.out.linef("  %6s  %s%s", text.Amount(s.Tokens), text.Line(s.What), either(s.Pinned, c.out.paint(dim, " (always kept)"), ""))
		}
	}
	show("Tokens by kind, estimated", v.Parts)
	show("The largest messages", v.Largest)
}

func (c *cli) showRecap(r op.Recap) {
	part := func(heading, body string) {
		if body != "" {
			c.out.line("\n" + c.out.paint(bold, heading))
			for line := range strings.Lines(text.Clean(body)) {
				c.out.line("  " + strings.TrimSuffix(line, "\n"))
			}
		}
	}
	c.out.line(c.out.paint(bold, text.Line(r.Session.Title)))
	c.out.line(text.Line(r.Headline()))
	var todos, checks, asks strings.Builder
	for _, t := range r.Todos {
		fmt.Fprintf(&todos, "%-11s  %s\n", t.Status, t.Content)
	}
	for _, a := range r.Session.Asks {
		fmt.Fprintf(&asks, "%s %s: %s\n", a.Tool, a.Summary, answerCommand(a))
	}
	for _, check := range r.Checks() {
		fmt.Fprintf(&checks, "%s: %s%s\n", text.Line(check.Command), check.Status(), either(check.Stale, ", stale", ""))
	}
	part("Waits for you", asks.String())
	part("You said, "+when(r.Since), r.Request)
	part("Checks", checks.String())
	part("Files changed", strings.Join(r.Files, "\n"))
	part("To-dos", todos.String())
	part("A model's notes on the earlier steps", r.Notes)
	part("The agent last said", r.Said)
}
