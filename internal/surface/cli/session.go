package cli

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"reeve/internal/op"
	"reeve/internal/platform/hint"
	"reeve/internal/platform/store"
	"reeve/internal/platform/text"
)

const sessionRow = "%-12s  %-7s  %-12s  %-16s  %12s  %s"

func (c *cli) sessionCommands() []*cobra.Command {
	return []*cobra.Command{
		list(c, op.ListSessions(), listing[op.Session]{
			header: fmt.Sprintf(sessionRow, "ID", "STATUS", "OUTCOME", "UPDATED", "COST", "TITLE"),
			row: func(s op.Session) {
				c.out.linef(sessionRow, s.ID, s.Status, s.Outcome, when(s.Updated), s.Usage.Cost(), text.Line(s.Title))
			},
			empty: `No sessions yet. Start one with reeve run "…", or try reeve demo.`,
		}),
		view(c, op.ShowSession(), c.showSession),
		list(c, op.ListEvents(), listing[store.Event]{row: c.showEvent, empty: "No events after that one."}),
		command(c, op.ExportSession(), func(ctx context.Context, n *op.Node, in op.ExportInput) error {
			if c.json {
				in.Format = "jsonl"
			}
			return c.document(op.ExportSession().Call(ctx, n, in))
		}),
		command(c, op.VerifySession(), c.verifySession),
	}
}

func when(t time.Time) string { return t.Local().Format("2006-01-02 15:04") }

func (c *cli) showSession(s op.SessionDetail) {
	c.out.line(c.out.paint(bold, text.Line(s.Title)))
	field := func(name, value string) {
		if value != "" {
			c.out.linef("  %s %s", c.out.paint(dim, fmt.Sprintf("%-8s", name)), text.Line(value))
		}
	}
	field("session", s.ID)
	field("status", dotted(string(s.Status), string(s.Outcome)))
	field("folder", s.Dir)
	if s.WorkDir != s.Dir {
		field("checkout", s.WorkDir)
	}
	field("model", modelName(s.Model))
	field("mode", s.Mode)
	field("usage", dotted(text.Count(s.Turns, "turn"), spending(s.Usage)))
	field("updated", when(s.Updated))
	if s.Result != nil {
		c.out.line("")
		c.out.paragraph(s.Result.Answer)
		c.out.verdict(*s.Result)
	}
	for _, a := range s.Asks {
		c.out.line("")
		c.out.question(a)
	}
	if s.Result == nil && s.Status == op.Idle {
		c.err.line("\nGo on with: " + resumeCommand(s.ID))
	}
}

func (c *cli) verifySession(ctx context.Context, n *op.Node, in op.SessionID) error {
	chain, err := op.VerifySession().Call(ctx, n, in)
	if err != nil {
		return err
	}
	present(c, chain, func(chain op.Chain) {
		if chain.OK {
			c.out.linef("ok: %s, ending in %s", text.Count(int(chain.Events), "event"), chain.Head)
		}
	})
	if chain.OK {
		return nil
	}
	return hint.With(fmt.Errorf("the ledger of session %s is broken: %w", chain.Session, chain.Break),
		"The events before that one are sound. The database was changed or damaged after they were written.")
}
