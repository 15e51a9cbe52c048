package cli

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"reeve/internal/agent/session"
	"reeve/internal/op"
	"reeve/internal/platform/text"
	"reeve/internal/work/board"
	"reeve/internal/work/review"
)

func (c *cli) reviewCommands() []*cobra.Command {
	comment := command(c, op.CommentOnLine(), func(ctx context.Context, n *op.Node, in op.CommentOnLineInput) error {
		if err := orStdin(ctx, &in.Text); err != nil {
			return err
		}
		note, err := op.CommentOnLine().Call(ctx, n, in)
		if err == nil {
			present(c, note, c.showNote)
			c.err.line(c.err.paint(dim, "Send your drafts together with: reeve review send "+note.Task))
		}
		return err
	})
	comment.Example = `  reeve review comment t1 parse.go:42 "This fails in a leap year"`
	commands := []*cobra.Command{
		comment, view(c, op.ReportFinding(), c.showNote), list(c, op.ListNotes(), c.noteListing()), view(c, op.ShowWalkthrough(), c.showTour),
		view(c, op.SendNotes(), func(s op.SentNotes) {
			c.err.linef("Sent %s.", text.Count(len(s.Notes), "note"))
			c.showStanding(s.Task)
		}),
		c.reviewerCommand(op.ReviewTask(), func(ctx context.Context, n *op.Node, id op.TaskID) error {
			in, look := op.NotesInput{TaskID: id}, c.noteListing()
			return look.print(c, &in.Paging, func() (op.Page[review.Note], error) { return op.ListNotes().Call(ctx, n, in) })
		}),
		c.reviewerCommand(op.RequestWalkthrough(), func(ctx context.Context, n *op.Node, id op.TaskID) error {
			tour, err := op.ShowWalkthrough().Call(ctx, n, id)
			if err == nil {
				present(c, tour, c.showTour)
			}
			return err
		}),
	}
	for _, o := range []op.Op[op.NoteInput, review.Note]{op.EditNote(), op.DeleteNote(), op.AnswerNote(), op.ResolveNote(), op.DismissNote(), op.ReopenNote()} {
		commands = append(commands, view(c, o, c.showNote))
	}
	return commands
}

// reviewerCommand makes a command that starts a reviewer, sees it through, and shows what it has left.
func (c *cli) reviewerCommand(o op.Op[op.ReviewerInput, op.Reviewing], show func(context.Context, *op.Node, op.TaskID) error) *cobra.Command {
	return command(c, o, func(ctx context.Context, n *op.Node, in op.ReviewerInput) error {
		started, err := o.Call(ctx, n, in)
		t := started.Task
		if err == nil && t.Due {
			t, err = c.seeThrough(ctx, n, t)
		}
		if err != nil {
			return err
		}
		ended := cmp.Or(t.Review.Reviewer, &board.ReviewerEnded{})
		switch {
		case ended.Session != started.Session:
			c.err.line(text.Dotted("The reviewer has not finished", text.Line(t.Reason)))
			c.advise(t)
			return exitCode(exitNeedsPerson)
		case ended.Outcome != session.Completed:
			c.err.line("The reviewer stopped: " + text.Line(ended.Reason))
			return exitBy(ended.Outcome)
		}
		c.err.paragraph(ended.Answer)
		c.err.line("")
		return show(ctx, n, in.TaskID)
	})
}

func (c *cli) noteListing() listing[review.Note] {
	return listing[review.Note]{empty: "There are no such comments or findings.", row: func(n review.Note) {
		c.showNote(n)
		c.out.line("")
	}}
}

func (c *cli) showNote(n review.Note) {
	s := c.out
	severity := string(n.Severity)
	if n.Severity == review.Blocker {
		severity = s.paint(red, severity)
	}
	s.linef("%s  %s  %s", s.paint(bold, fmt.Sprint(n.Number)), s.paint(accent, text.Line(n.String())),
		text.Dotted(severity, string(n.State)+either(n.Claimed, " by the agent", ""), either(n.Outdated, s.paint(yellow, "outdated"), "")))
	if n.Line > 0 {
		s.line("   " + s.paint(dim, "│ "+visible(n.Origin.Quote)))
	}
	said := []field{{n.By, n.Text}}
	for _, r := range n.Replies {
		said = append(said, field{r.By, r.Text})
	}
	s.fields("   ", said...)
}

func (c *cli) showTour(t review.Tour) {
	s := c.out
	if t.Stale {
		s.linef("%s\n", s.paint(yellow, "! Stale: the files have changed since this was written. For a new one: reeve walkthrough request "+t.Task))
	}
	for i, stop := range t.Stops {
		place := review.Place{File: stop.File, Line: stop.Line}.String() + either(stop.EndLine > stop.Line, fmt.Sprint("-", stop.EndLine), "")
		s.linef("%s  %s", s.paint(bold, fmt.Sprintf("%d/%d  %s", i+1, len(t.Stops), text.Line(stop.Title))), s.paint(accent, text.Line(place)))
		s.paragraph(stop.Explanation)
		for _, h := range stop.Hunks {
			s.line("")
			s.numbered(h.Lines)
		}
		s.line(either(stop.Truncated, s.paint(dim, "  … and more")+"\n", ""))
	}
}

func (s *screen) numbered(lines []review.Line) {
	number := func(n int) string { return fmt.Sprintf("%5s", either(n == 0, "", fmt.Sprint(n))) }
	for _, l := range lines {
		words := l.Kind.Sign() + visible(l.Text) + either(l.Cut, "…", "")
		s.linef("%s %s", s.paint(dim, number(l.Old)+number(l.New)), either(l.Kind == review.Context, words, s.paint(diffStyle(words), words)))
	}
}

// reviewStanding says how a task's review stands, in a line for each thing that is known.
func reviewStanding(t op.TaskDetail) string {
	var lines []string
	if r := t.Review.Latest; r != nil {
		lines = append(lines, text.Dotted(either(r.Approved, "approved by ", "changes asked for by ")+text.Line(r.By), when(r.Time), "tree "+short(r.Tree),
			either(t.Result != nil && t.Result.Tree != r.Tree, "changed since", "")))
	}
	some := func(n int, noun, more string) string { return either(n == 0, "", text.Count(n, noun)+more) }
	if open := t.Review.Open; open != (review.Count{}) {
		lines = append(lines, text.Dotted(some(open.Drafts, "draft", ""), some(open.Findings, "open finding", ""), some(open.Sent, "note", " with the agent"), "reeve review list "+t.ID))
	}
	if t.Review.HasWalkthrough {
		lines = append(lines, "reeve walkthrough show "+t.ID)
	}
	return strings.Join(lines, "\n")
}
