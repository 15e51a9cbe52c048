package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"runtime/debug"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"reeve/internal/agent/session"
	"reeve/internal/op"
	"reeve/internal/platform/hint"
	"reeve/internal/platform/store"
	"reeve/internal/platform/text"
	"reeve/internal/surface/wording"
	"reeve/internal/work/board"
)

func (c *cli) workCommand() *cobra.Command {
	cmd := command(c, op.WorkBoard(), func(ctx context.Context, n *op.Node, in op.WorkInput) error {
		// A slip in the settings at bedtime must not fail the tasks that are still to come.
		n.KeepSettings(func(err error) { c.complain(err.Error(), "The work goes on with the last good settings.") })
		// Little stays live, and collecting that at every few megabytes is a twentieth of a small task.
		if os.Getenv("GOGC") == "" {
			debug.SetGCPercent(300)
		}
		return c.work(ctx, n, in)
	})
	cmd.Long = cmd.Short + ".\n\nThe caps given here are for all of the work together. It can be killed at any time, and\ngoes on when it is run again.\n\n" +
		"Exit codes: 0 all is proved, 1 a task failed, 2 bad usage, 3 a task is unverified,\n4 a task needs a person, 5 a cap was reached, 130 cancelled."
	cmd.Example = "  reeve task import backlog.md && reeve work --parallel 4 --land"
	return cmd
}

func (c *cli) work(ctx context.Context, n *op.Node, in op.WorkInput) error {
	table := showTable(c.err, true)
	if in.Follower = table; c.json {
		in.Follower = boardLines{c.out}
	}
	result, err := op.WorkBoard().Call(ctx, n, in)
	if errors.Is(err, hint.Untrusted) && c.hasPerson() {
		if err = c.offerTrust(ctx, n, in.Dir, err); err == nil {
			result, err = op.WorkBoard().Call(ctx, n, in)
		}
	}
	if table.stop(); err != nil {
		return err
	}
	if c.json {
		c.out.json(struct {
			Type string `json:"type"`
			op.WorkResult
		}{"result", result})
	} else {
		c.summariseWork(result)
	}
	return exitBy(result.Outcome)
}

// boardLines prints the work as JSON Lines.
type boardLines struct{ out *screen }

func (b boardLines) note(kind string, data any) {
	b.out.json(map[string]any{"type": kind, "data": data})
}
func (b boardLines) Began(night op.Night)          { b.note("work.began", night) }
func (b boardLines) Checked(check op.Precheck)     { b.note("work.checked", check) }
func (b boardLines) Event(_ string, e store.Event) { b.out.json(e) }

// summariseWork ends the night, with what needs the person last, where they look first.
func (c *cli) summariseWork(r op.WorkResult) {
	defer func() {
		for _, l := range r.Unsent {
			c.err.linef("Not sent: %s. See: reeve outbox show %s", text.Line(l.Summary), l.ID)
		}
	}()
	if len(r.Tasks) == 0 {
		c.err.line("There is nothing to work on here. Add to the board with `reeve task add TITLE`, or `reeve task import FILE`.")
		if r.Elsewhere > 0 {
			c.err.linef("Ready in other workspaces: %s. To work on all: reeve work --all", text.Count(r.Elsewhere, "task"))
		}
		return
	}
	var counts []string
	for _, group := range []struct {
		heading string
		states  []board.State
	}{
		{"Landed", []board.State{board.Landed}},
		{"Verified", []board.State{board.Verified}},
		{"Done, on the agent's word", []board.State{board.Done}},
		{"Cancelled", []board.State{board.Cancelled}},
		{"Left to do", []board.State{board.Open, board.Running, board.Blocked}},
		{"Failed", []board.State{board.Failed, board.Unverified}},
		{"Waiting for you", []board.State{board.Waiting}},
	} {
		tasks := slices.DeleteFunc(slices.Clone(r.Tasks), func(t op.Task) bool { return !slices.Contains(group.states, t.State) })
		if len(tasks) > 0 {
			c.out.linef("\n%s", c.out.paint(bold, group.heading))
			word, _, _ := strings.Cut(group.heading, ",")
			counts = append(counts, fmt.Sprint(len(tasks), " ", strings.ToLower(word)))
		}
		for _, t := range tasks {
			c.summariseTask(t)
		}
	}
	c.out.linef("\n%s", text.Dotted(strings.Join(counts, ", "), text.TookMS(r.DurationMS), wording.Spending(r.Usage)))
	if r.Reason != "" {
		c.err.linef("Stopped early: %s.\n%s", text.Line(r.Reason), either(r.Outcome == session.Limit || r.Outcome == session.Aborted,
			"Nothing is lost. Go on with: reeve work", "Mend the cause, retry those tasks, and go on with: reeve work"))
	}
}

func (c *cli) summariseTask(t op.Task) {
	s, where := c.out, text.Line(t.Branch)
	if t.Commit != "" {
		where = short(t.Commit)
	}
	s.linef("  %-5s %s %s", t.ID, s.state(t.State), text.Dotted(text.Line(t.Title), s.paint(dim, text.Dotted(where, either(t.Usage.Calls == 0, "", t.Usage.Cost())))))
	advice := t.Hint
	if t.State == board.Done && t.Branch != "" && t.Shares == "" && advice == "" {
		advice = "It has no checks, so it lands only by: reeve task land " + t.ID
	}
	for _, words := range []string{t.Reason, advice} {
		for line := range strings.Lines(strings.TrimSpace(text.Clean(words))) {
			s.line("        " + s.paint(dim, strings.TrimSuffix(line, "\n")))
		}
	}
}
