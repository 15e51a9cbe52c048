package cli

import (
	"context"
	"errors"
	"math"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"reeve/internal/agent/session"
	"reeve/internal/op"
	"reeve/internal/platform/hint"
	"reeve/internal/platform/store"
	"reeve/internal/platform/text"
	"reeve/internal/surface/wording"
	"reeve/internal/work/study"
	"reeve/internal/work/verify"
)

// A studyLook is how one kind of study shows in a terminal.
type studyLook[Out any] struct {
	// about follows the summary in its help.
	about, example string
	// follow returns what prints its progress. show prints it, in whole or as at the end of the work.
	follow func(*status) store.Handler
	show   func(out Out, whole bool)
	// last returns how it stands, and the last of its JSON Lines.
	last func(Out) (study.Standing, any)
}

// studyCommands makes those that every kind of study has.
func studyCommands[In any, P watched[In], Out any](c *cli, ops op.StudyOps[In, Out], look studyLook[Out]) []*cobra.Command {
	run := studyCommand[In, P](c, ops.Run, look)
	run.Long, run.Example = run.Short+".\n\n"+look.about, look.example
	return []*cobra.Command{
		run, studyCommand(c, ops.Resume, look), view(c, ops.Start, c.leftStudy), view(c, ops.Queue, c.leftStudy), view(c, ops.Cancel, c.cancelledStudy),
		view(c, ops.Show, func(out Out) { look.show(out, true) }),
	}
}

// watched is an input that holds op.Watched.
type watched[In any] interface {
	*In
	Watch(store.Handler)
}

// studyCommand makes a command that works on a study to its end, and exits by its outcome.
func studyCommand[In any, P watched[In], Out any](c *cli, o op.Op[In, Out], look studyLook[Out]) *cobra.Command {
	return command(c, o, func(ctx context.Context, n *op.Node, in In) error {
		if n.Remote != nil {
			return hint.With(hint.Invalidf("reeve %s works only on the home directly", o.Name),
				"On a server, use `reeve %s start` or `queue`, and then `show`.", strings.Fields(o.Name)[0])
		}
		st := showStatus(c.err)
		if P(&in).Watch(store.Each(c.followStudy(st), look.follow(st))); c.json {
			P(&in).Watch(func(e store.Event) error {
				if study.IsID(e.Stream) {
					c.out.json(e)
				}
				return nil
			})
		}
		out, err := o.Call(ctx, n, in)
		if errors.Is(err, hint.Untrusted) && c.hasPerson() {
			here, _ := os.Getwd() // The input was filled from it.
			if err = c.offerTrust(ctx, n, here, err); err == nil {
				out, err = o.Call(ctx, n, in)
			}
		}
		if st.stop(); err != nil {
			return err
		}
		stands, line := look.last(out)
		if c.json {
			c.out.json(line)
		} else {
			look.show(out, false)
		}
		return exitBy(session.Outcome(stands.Status))
	})
}

// followStudy prints what any study says of itself, and keeps its cost on the status line.
func (c *cli) followStudy(st *status) store.Handler {
	return store.Each(
		store.Try(func(e store.Event, q study.Requested) error {
			c.err.line(text.Dotted(c.err.paint(bold, e.Stream), c.err.paint(dim, "caps in all: "+capWords(q.Caps))))
			return nil
		}),
		store.On(func(m session.ModelCalled) { st.charge(m.Receipt) }),
		store.On(func(s session.ToolStarted) { st.doing(s.Tool + " " + s.Summary) }),
		store.On(func(s verify.SetupStarted) { st.doing("set-up: " + s.Command) }),
		store.On(func(s verify.ExamStarted) { st.doing("running " + s.Purpose) }),
	)
}

// studyEnd says what a study has used, and how to go on with one that is not over.
func (c *cli) studyEnd(s study.Standing) {
	c.out.linef("\n%s", c.out.paint(dim, text.Dotted(s.ID, s.Status, text.TookMS(s.DurationMS), wording.Spending(s.Usage))))
	if s.Reason != "" {
		c.err.line(either(s.Final, "Ended: ", "Stopped early: ") + text.Line(s.Reason) + ".")
	}
	if s.Hint != "" {
		c.err.line(text.Clean(s.Hint))
	}
	if !s.Final && s.Status != study.Running && s.Status != study.Queued {
		c.err.linef("Nothing is lost. Go on with: reeve %s resume %s%s", study.KindOf(s.ID).Command(), s.ID,
			either(s.Status == string(session.Limit), ", and a higher --max-cost, --max-turns or --timeout", ""))
	}
}

func (c *cli) leftStudy(s op.LeftStudy) {
	word := study.KindOf(s.ID).Command()
	if c.out.line(s.ID); s.Unattended {
		c.err.linef("No server runs on this home. Start one with `reeve serve`, or work on it here: reeve %s resume %s", word, s.ID)
	} else {
		c.err.linef("Follow it in the browser, or with: reeve %s show %s", word, s.ID)
	}
}

func (c *cli) cancelledStudy(s op.LeftStudy) {
	c.err.linef("%s %s. To go on: reeve %s resume %[1]s", s.ID, either(s.Status == study.Running, "is stopping", "is stopped"), study.KindOf(s.ID).Command())
}

// documentCommand makes a command that prints an operation's document.
func documentCommand[In any](c *cli, o op.Op[In, op.Document]) *cobra.Command {
	return command(c, o, func(ctx context.Context, n *op.Node, in In) error { return c.document(o.Call(ctx, n, in)) })
}

// whisker draws a mark within an interval, on a scale from 0 to 1.
func whisker(width int, low, value, high float64, mark string) string {
	cells := slices.Repeat([]string{"·"}, width)
	at := func(share float64) int { return int(math.Round(min(max(share, 0), 1) * float64(width-1))) }
	for i := at(low); i <= at(high); i++ {
		cells[i] = "─"
	}
	cells[at(value)] = mark
	return strings.Join(cells, "")
}
