package cli

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"reeve/internal/op"
	"reeve/internal/platform/text"
	"reeve/internal/work/outbox"
	"reeve/internal/work/tie"
)

// outsideCommands are about other services: the outbox, forges and failures.
func (c *cli) outsideCommands() []*cobra.Command {
	return []*cobra.Command{
		list(c, op.ListLetters(), listing[outbox.Letter]{
			columns: "ID TIME STATE TASK WHAT RESULT", empty: "Reeve has sent nothing to other services.",
			cells: func(l outbox.Letter) []string {
				return []string{l.ID, when(l.Updated), letterState(l), l.Task, l.Summary, text.Shorten(cmp.Or(l.Error, l.Receipt.URL), 200)}
			},
		}),
		view(c, op.ShowLetter(), c.showLetter),
		view(c, op.RetryLetter(), func(l outbox.Letter) {
			c.out.line("To be sent: " + text.Line(l.Summary))
			c.err.line("  A server sends it, and so does `reeve work`.")
		}),
		view(c, op.DropLetter(), func(l outbox.Letter) { c.out.line("Dropped: " + text.Line(l.Summary)) }),
		list(c, op.ListForges(), listing[op.Forge]{columns: "NAME KIND ADDRESS STANDING", cells: func(f op.Forge) []string {
			return []string{f.Name, f.Kind, f.URL, text.Dotted(either(f.Repository == "", "", "has "+f.Repository), cmp.Or(f.Problem, either(f.Account == "", "has a token", "signed in as "+f.Account)))}
		}}),
		view(c, op.OfferTask(), func(t op.TaskDetail) {
			if c.out.line(text.Dotted(t.ID, "pull request", pullStanding(t.PullRequest))); t.Unattended {
				c.err.line("  A server sends it on its way, and so does: reeve work")
			}
		}),
		list(c, op.ListFailures(), listing[op.Failure]{
			columns: "ID COUNT LAST STATE ERROR", empty: "No error has been counted. Watch for some with: reeve automation add NAME --log FILE --triage",
			cells: func(f op.Failure) []string {
				return []string{f.ID, fmt.Sprint(f.Count), when(f.Last), either(f.Issue == "", string(f.State), "filed"), text.Dotted(f.Title, f.Issue)}
			},
		}),
		view(c, op.ShowFailure(), c.showFailure),
	}
}

func letterState(l outbox.Letter) string {
	return either(l.State == outbox.Unknown, "delivery unknown", string(l.State))
}

func (c *cli) showLetter(l outbox.Letter) {
	c.out.line(text.Dotted(c.out.paint(bold, text.Line(l.Summary)), letterState(l)))
	c.out.fields("  ", field{"task", l.Task}, field{"recorded", when(l.Created)}, field{"attempts", fmt.Sprint(l.Attempts)}, field{"next", either(l.Due.IsZero(), "", when(l.Due))},
		field{"error", l.Error}, field{"made", cmp.Or(l.Receipt.URL, l.Receipt.ID)}, field{"content", string(l.Content)})
	if l.State == outbox.Failed || l.State == outbox.Unknown {
		c.err.linef("Send it again with `reeve outbox retry %s`, or give it up with `reeve outbox drop %[1]s`.", l.ID)
	}
}

func (c *cli) showFailure(f op.Failure) {
	c.out.line(text.Dotted(c.out.paint(bold, text.Line(f.Title)), string(f.State)))
	var draft string
	if f.Draft != nil {
		draft = f.Draft.Title + "\n\n" + f.Draft.Body
	}
	c.out.fields("  ", field{"seen", fmt.Sprintf("%s, from %s to %s", text.Count(f.Count, "time"), when(f.First), when(f.Last))}, field{"fingerprint", f.Fingerprint},
		field{"triage", f.Task}, field{"issue", f.Issue}, field{"error", either(draft == "", f.Text, "")}, field{"draft", draft})
	if f.Ask != "" {
		c.err.linef("File it, or not: reeve ask answer %s allow|deny", f.Ask)
	}
}

func pullStanding(p *tie.Pull) string {
	if p == nil {
		return ""
	}
	return strings.TrimSpace(text.Line(text.Dotted(p.URL, string(p.State), either(p.Rounds == 0, "", text.Count(p.Rounds, "round")), p.Note)))
}
