package cli

import (
	"cmp"
	"context"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"reeve/internal/agent/session"
	"reeve/internal/op"
	"reeve/internal/platform/hint"
	"reeve/internal/platform/store"
	"reeve/internal/platform/text"
	"reeve/internal/surface/wording"
)

func (c *cli) sessionCommands() []*cobra.Command {
	did := func(verb string) func(op.SessionDetail) {
		return func(s op.SessionDetail) { c.out.line(text.Line(text.Dotted(verb+" "+s.ID, s.Title))) }
	}
	return []*cobra.Command{
		list(c, op.ListSessions(), listing[op.Session]{
			columns: "ID STATUS OUTCOME UPDATED COST TITLE",
			cells: func(s op.Session) []string {
				return []string{s.ID, string(s.Status), string(s.Outcome), when(s.Updated), s.Usage.Cost(), s.Title}
			},
			empty: `No sessions yet. Start one with reeve run "…", or try reeve demo.`,
		}),
		view(c, op.CreateSession(), func(s op.SessionDetail) {
			c.out.line(text.Line(s.ID))
			c.err.linef(`Send it work with: reeve message send %s "…"`, text.Line(s.ID))
		}),
		view(c, op.ShowSession(), c.showSession),
		view(c, op.EditSession(), c.showOptions),
		view(c, op.SetRules(), c.showOptions),
		view(c, op.RenameSession(), did("Renamed")),
		view(c, op.ArchiveSession(), did("Archived")),
		view(c, op.TrashSession(), did("Trashed")),
		view(c, op.RestoreSession(), did("Restored")),
		view(c, op.CancelSession(), did("Cancelled")),
		view(c, op.LendFolder(), func(l op.Loan) {
			c.out.linef("Lent %s to %s, until %s", text.Line(l.Path), either(l.Write, "read and write", "read"), when(l.Until))
		}),
		c.startCommand(),
		command(c, op.ResumeSession(), func(ctx context.Context, n *op.Node, in op.SessionID) error {
			sent, err := op.ResumeSession().Call(ctx, n, in)
			return c.sent(ctx, n, sent, err)
		}),
		c.workSessionCommand(),
		c.eventsCommand(),
		list(c, op.ListAllEvents(), listing[store.Event]{row: c.showAnyEvent, empty: "No events were found."}),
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

func (c *cli) eventsCommand() *cobra.Command {
	var follow bool
	cmd := command(c, op.ListEvents(), func(ctx context.Context, n *op.Node, in op.EventsInput) error {
		if !follow {
			look := listing[store.Event]{row: c.showEvent, empty: "No events after that one."}
			return look.print(c, in.Pages(), func() (op.Page[store.Event], error) { return op.ListEvents().Call(ctx, n, in) })
		}
		if in.Limit != 0 {
			return hint.With(hint.Invalidf("--follow takes no --limit"), "Start near the end with --tail N.")
		}
		feed, err := op.FollowEvents().Call(ctx, n, op.FollowInput{SessionID: in.SessionID, EventFilter: in.EventFilter})
		if err != nil {
			return err
		}
		return c.feed(ctx, feed)
	})
	cmd.Flags().BoolVarP(&follow, "follow", "f", false, "go on with each new event, as session follow does")
	return cmd
}

// showOptions shows what a session is and how it is set up.
func (c *cli) showOptions(s op.SessionDetail) {
	c.out.line(c.out.paint(bold, cmp.Or(text.Line(s.Title), "(no title yet)")))
	c.out.fields("  ",
		field{"session", s.ID},
		field{"status", text.Dotted(string(s.Status), string(s.Outcome), either(s.Shelf == session.Active, "", "in the "+string(s.Shelf)))},
		field{"resumes", either(s.ResumeAt.IsZero(), "", when(s.ResumeAt))},
		field{"queued", either(s.Queued == 0, "", text.Dotted(text.Count(s.Queued, "message"), "reeve message list "+s.ID))},
		field{"folder", text.Line(s.Dir)},
		field{"checkout", either(s.WorkDir == s.Dir, "", text.Line(s.WorkDir))},
		field{"agent", s.Agent},
		field{"model", wording.Model(s.Model)},
		field{"mode", s.Mode},
		field{"options", flagsOf(s.Options, "agent", "model", "mode")},
		field{"usage", text.Dotted(text.Count(s.Turns, "turn"), wording.Spending(s.Usage))},
		field{"updated", text.Dotted(when(s.Updated), fmt.Sprint("revision ", s.Revision))},
	)
}

// flagsOf words options as the flags that would set them, one to a line.
func flagsOf(options op.Options, except ...string) string {
	var flags []string
	for _, f := range op.Fields(reflect.TypeOf(options)) {
		flag := "--" + strings.ReplaceAll(f.Name, "_", "-")
		switch value := reflect.ValueOf(options).FieldByIndex(f.Index); {
		case value.IsZero() || slices.Contains(except, f.Name):
		case value.Kind() == reflect.Bool:
			flags = append(flags, flag)
		case value.Kind() == reflect.Slice:
			for _, item := range value.Seq2() {
				flags = append(flags, flag+" "+quote(item.String()))
			}
		default:
			flags = append(flags, flag+" "+quote(fmt.Sprint(reflect.Indirect(value))))
		}
	}
	return strings.Join(flags, "\n")
}

func (c *cli) showSession(s op.SessionDetail) {
	if c.showOptions(s); s.Rewound != nil {
		c.out.line("\n" + text.Line(s.Rewound.Summary()))
	}
	if s.Result != nil {
		c.out.line("")
		c.out.paragraph(s.Result.Answer)
		c.out.verdict(*s.Result)
	}
	for _, a := range s.Asks {
		c.out.line("")
		c.out.question(a)
	}
	switch {
	case s.Status == op.Running:
		c.err.line("\nWatch it with: " + attachCommand(s.ID))
	case s.Outcome == session.Interrupted:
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
		if chain.Pruned > 0 {
			c.out.linef("%s pruned, with only the name left to check", text.Count(chain.Pruned, "blob"))
		}
	})
	if chain.OK {
		return nil
	}
	return hint.With(fmt.Errorf("the ledger of session %s is broken: %w", chain.Session, chain.Break),
		"The events before that one are sound. The database was changed or damaged after they were written.")
}
