package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"reeve/internal/agent/session"
	"reeve/internal/op"
	"reeve/internal/platform/hint"
	"reeve/internal/platform/store"
	"reeve/internal/platform/text"
	"reeve/internal/surface/wording"
	"reeve/internal/work/verify"
)

const (
	recentEvents = 100
	// A process that dies leaves no event, so the session is also looked at every
	// lookEvery. Work that nothing has run for abandonedAfter is not waited for.
	lookEvery, abandonedAfter = time.Second, 3 * time.Second

	typingHelp = "Type to steer the agent. Ctrl-D detaches, and cancels nothing.\n" +
		"/queue TEXT waits for the turn's end, /interrupt TEXT goes next, /cancel stops."
)

type attachInput struct {
	op.SessionID
	Follow bool `json:"follow" doc:"stay when the session is idle, and watch what comes next"`
	Tail   *int `json:"tail" value:"N" doc:"start this many events back (default 100)"`
}

func (c *cli) attachCommand() *cobra.Command {
	var in attachInput
	spec := op.Spec{Name: "session attach", Summary: "Watch a session live, and talk to it"}
	cmd := c.commandFor(spec, &in, func(ctx context.Context, n *op.Node) error { return c.attach(ctx, n, in) })
	cmd.Long = cmd.Short + ".\n\n" + typingHelp + "\n\nIt ends when the session is idle, with the exit code of reeve run."
	return cmd
}

// An attachment is one person's view of a session that another process runs.
type attachment struct {
	c        *cli
	n        *op.Node
	id       op.SessionID
	w        *watcher
	listener session.Listener
	asks     asker
	typing   bool
	// seen is the seq of the last event shown, and past that of the last before attaching.
	seen, past int64
	// stalled is since when the session has had work that nothing runs.
	stalled time.Time
}

func (c *cli) attach(ctx context.Context, n *op.Node, in attachInput) error {
	back := int64(*cmp.Or(in.Tail, new(recentEvents)))
	if back < 0 {
		return hint.Invalidf("--tail can't be negative")
	}
	s, err := op.ShowSession().Call(ctx, n, in.SessionID)
	if err != nil {
		return err
	}
	a := &attachment{
		c: c, n: n, id: op.SessionID{ID: s.ID}, w: watch(c.out), asks: asker{c: c, n: n, session: s.ID},
		typing: c.hasPerson(), seen: max(s.Seq-back, 0), past: s.Seq,
	}
	defer a.w.stop()
	// The live line would erase what is being typed.
	if a.typing {
		a.w.hush()
	}
	if a.listener, a.w.prompting = a.w, true; c.json {
		a.listener = jsonLines{c.out}
	} else if a.seen > 0 {
		a.w.aside(fmt.Sprintf("… after %s: reeve session export %s", text.Count(int(a.seen), "earlier event"), s.ID))
	}
	return a.follow(ctx, s, in.Follow)
}

func (a *attachment) follow(ctx context.Context, s op.SessionDetail, stay bool) error {
	t := startTail(ctx, a.n, s.ID, a.seen, a.typing)
	defer t.stop()
	for look, tick, live := true, time.Tick(lookEvery), false; ; {
		if !live && a.seen >= a.past {
			live, look = true, true
			a.goLive(s, stay)
		}
		if live && look && !stay {
			if over, err := a.isOver(ctx); over && ctx.Err() == nil {
				return err
			}
		}
		select {
		case err := <-t.broken:
			if ctx.Err() == nil {
				return err
			}
			a.sayDetached()
			return ctx.Err()
		case line, typed := <-t.lines:
			if !typed && ctx.Err() == nil {
				a.sayDetached()
				return nil
			} else if look = false; typed {
				a.onLine(ctx, line)
			}
		case e := <-t.events:
			_, look = payload[verify.RunEnded](e)
			a.onEvent(ctx, e)
		case <-tick:
			look = true
		}
	}
}

// goLive ends the replay, in which asks are not shown, with those that are still open.
func (a *attachment) goLive(s op.SessionDetail, stay bool) {
	a.w.prompting, a.w.waits = a.typing, a.w.waits || a.w.run.Run == 0
	if a.typing && (stay || s.Status != op.Idle) {
		a.c.err.line(a.c.err.paint(dim, typingHelp))
	}
	for _, open := range s.Asks {
		if a.typing {
			a.asks.add(open)
		} else if !a.c.json {
			a.c.out.question(open)
			a.w.aside("Waiting for: " + answerCommand(open))
		}
	}
}

func (a *attachment) sayDetached() {
	a.c.out.endLine()
	a.c.err.line("Detached, and nothing was cancelled. Come back with: " + attachCommand(a.id.ID))
}

func (a *attachment) onEvent(ctx context.Context, e store.Event) {
	a.seen = max(a.seen, e.Seq)
	if tell(a.listener, e); !a.c.json {
		a.converse(e)
	}
	if a.typing && e.Seq > a.past {
		a.asks.onEvent(ctx, e)
	}
}

// converse shows what a run's own watcher leaves out: the person's side, and each ending.
func (a *attachment) converse(e store.Event) {
	out := a.c.out
	if m, ok := payload[session.UserMessage](e); ok && m.Source == session.FromPerson {
		a.flush()
		for line := range strings.Lines(text.Clean(text.Dotted(m.Text, attached(m)))) {
			out.line(out.paint(accent, "> "+strings.TrimSuffix(line, "\n")))
		}
		out.line("")
	}
	if r, ok := payload[verify.RunEnded](e); ok && r.Outcome != session.Interrupted {
		a.flush()
		out.line("")
		out.verdict(r)
		a.w.aside(text.Dotted(text.TookMS(r.DurationMS), wording.Spending(r.Usage), either(r.ResumeAt.IsZero(), "", "the quota resets at "+when(r.ResumeAt))))
		if a.w.doing(""); r.Hint != "" {
			a.w.notes(r.Hint)
		}
		out.line("")
	}
}

// flush prints a message that the watcher has kept for a summary.
func (a *attachment) flush() {
	a.c.out.paragraph(a.w.held)
	a.w.held = ""
}

// isOver reports whether nothing more will happen by itself, and then the exit code.
func (a *attachment) isOver(ctx context.Context) (bool, error) {
	s, err := op.ShowSession().Call(ctx, a.n, a.id)
	if err != nil {
		// The feed waits for a server that restarts, and says when it gives up.
		return !errors.Is(err, hint.Unavailable) && !errors.Is(err, hint.TooMany), err
	}
	parked := s.Outcome == session.NeedsPerson && !a.typing
	if s.Seq > a.seen || s.Status != op.Idle && !parked {
		a.stalled = time.Time{}
		return false, nil
	}
	if s.Queued > 0 && !parked || s.Outcome == session.Interrupted {
		if a.stalled = cmp.Or(a.stalled, time.Now()); time.Since(a.stalled) < abandonedAfter {
			return false, nil
		}
		return true, hint.With(fmt.Errorf("session %s has work that nothing runs", s.ID), "Go on with: reeve session resume %s", s.ID)
	}
	if s.Result == nil {
		a.c.err.linef(`Nothing has run in this session. Send it work with: reeve message send %s "…"`, s.ID)
		return true, nil
	}
	if a.c.json {
		a.c.resultLine(op.RunResult{Session: s.ID, RunEnded: *s.Result, Dir: s.Dir, WorkDir: s.WorkDir, Asks: s.Asks})
	}
	return true, exitBy(s.Result.Outcome)
}

func (a *attachment) onLine(ctx context.Context, line string) {
	a.c.out.lineEnded()
	a.c.err.lineEnded()
	var err error
	switch word, rest, _ := strings.Cut(strings.TrimSpace(line), " "); {
	case word == "/cancel" && rest == "":
		_, err = op.CancelSession().Call(ctx, a.n, a.id)
	case word == "/queue":
		err = a.send(ctx, rest, session.FollowUp)
	case word == "/interrupt":
		err = a.send(ctx, rest, session.Interrupt)
	case word == "/help":
		a.c.err.line(typingHelp)
	case a.asks.asking():
		err = a.answer(ctx, line)
	case word != "":
		err = a.send(ctx, line, session.Steer)
	}
	if err != nil {
		a.c.complain(err.Error(), hint.Of(err))
	}
}

func (a *attachment) send(ctx context.Context, words string, delivery session.Delivery) error {
	sent, err := op.SendMessage().Call(ctx, a.n, op.SendInput{SessionID: a.id, Text: words, Delivery: string(delivery)})
	if err != nil {
		return err
	}
	if sent.Status == op.QueuedUp && delivery != session.Interrupt {
		a.c.err.line("  " + a.c.err.paint(dim, "Queued for "+either(delivery == session.Steer, "the agent's next step.", "the end of the turn.")))
	}
	return a.c.attend(ctx, a.n, op.Unattended(sent))
}

// answer also has the work go on, if it had stopped for the answer.
func (a *attachment) answer(ctx context.Context, line string) error {
	if answered, ok := a.asks.onLine(ctx, line); !ok || answered.Running || a.asks.asking() {
		return nil
	}
	sent, err := op.ResumeSession().Call(ctx, a.n, a.id)
	if err != nil {
		return err
	}
	return a.c.attend(ctx, a.n, op.Unattended(sent))
}
