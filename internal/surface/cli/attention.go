package cli

import (
	"cmp"
	"fmt"

	"github.com/spf13/cobra"

	"reeve/internal/op"
	"reeve/internal/platform/text"
	"reeve/internal/work/attention"
)

const attentionRow = "%-3s  %-12s  %-10s  %-16s  %-12s  %s"

func (c *cli) attentionCommand() *cobra.Command {
	return group("attention", "See what needs a look: asks, failures, finished work and budgets",
		list(c, op.ListAttention(), listing[attention.Item]{
			header: fmt.Sprintf(attentionRow, "", "ID", "WHAT", "TIME", "OF", "TITLE"),
			row:    c.showItem,
			empty:  "Nothing needs your attention.",
		}),
		view(c, op.CountAttention(), c.showUnread),
		view(c, op.MarkRead(), c.showUnread),
		view(c, op.MarkUnread(), c.showUnread),
	)
}

func (c *cli) showItem(i attention.Item) {
	state, summary := "new", text.Line(i.Summary)
	if i.Read {
		state = ""
	}
	if i.Ask != "" {
		summary = text.Dotted(summary, "reeve ask answer "+i.Ask+" allow|deny")
	}
	c.out.linef(attentionRow, state, i.ID, cmp.Or(string(i.State), string(i.Outcome), string(i.Kind)), when(i.Time), cmp.Or(i.Task, i.Session), text.Line(i.Title))
	c.out.line("     " + c.out.paint(dim, summary))
}

func (c *cli) showUnread(n attention.Counts) {
	if n.Total == 0 {
		c.out.line("Nothing is unread.")
		return
	}
	c.out.linef("%d unread: %s, %s, %d finished, %s", n.Total,
		text.Count(n.Ask, "ask"), text.Count(n.Failure, "failure"), n.Finished, text.Count(n.Budget, "budget warning"))
}
