package cli

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"reeve/internal/op"
	"reeve/internal/platform/text"
	"reeve/internal/work/upkeep"
)

func (c *cli) upkeepCommands() []*cobra.Command {
	return []*cobra.Command{
		list(c, op.SearchSessions(), listing[op.Match]{row: c.showMatch, empty: "No title or message has all those words."}),
		view(c, op.ForkSession(), func(s op.SessionDetail) {
			c.out.line(s.ID)
			c.err.linef(`Forked with %s. Go on with: %s "…"`, text.Count(s.Turns, "turn"), resumeCommand(s.ID))
		}),
		view(c, op.DeleteSession(), func(d op.Deleted) { c.out.linef("Deleted session %s.", d.ID) }),
		view(c, op.Prune(), c.showPruned),
		c.backupCommand(), c.restoreCommand(), c.bundleCommand(),
	}
}

func (c *cli) showMatch(m op.Match) {
	c.out.linef("%s  %s  %s", m.Session.ID, when(m.Session.Updated), c.out.paint(bold, text.Line(m.Session.Title)))
	c.out.linef("  %s %s", c.out.paint(dim, fmt.Sprintf("%s, event %d:", text.Line(string(m.In)), m.Seq)), text.Line(m.Snippet))
}

func (c *cli) showPruned(p upkeep.Pruned) {
	var parts []string
	add := func(count int, format, noun string) {
		if count > 0 {
			parts = append(parts, fmt.Sprintf(format, text.Count(count, noun)))
		}
	}
	add(p.Sessions, "%s", "session")
	add(p.Blobs, "%s that nothing names", "blob")
	add(p.Emptied, "the content of %s", "blob")
	add(p.Grants, "%s", "expired grant")
	add(p.Keys, "%s", "idempotency key")
	add(p.Records, "%s of firings and letters", "record")
	add(p.Audit, "%s of the audit log", "line")
	switch {
	case len(parts) == 0:
		c.out.line("Nothing is due to be deleted.")
	case p.DryRun:
		c.out.linef("Would delete %s.", strings.Join(parts, ", "))
	default:
		c.out.linef("Deleted %s.", strings.Join(parts, ", "))
	}
}
