package cli

import (
	"context"
	"errors"
	"fmt"
	"time"

	"reeve/internal/agent/session"
	"reeve/internal/op"
	"reeve/internal/platform/hint"
	"reeve/internal/platform/store"
	"reeve/internal/work/verify"
)

// cancelTime is how long a server has to end a run after Ctrl-C.
const cancelTime = 15 * time.Second

// runOnServer is op.Run through a server: it starts the run, and follows it to its end.
func (c *cli) runOnServer(ctx context.Context, n *op.Node, in op.RunInput, w *watcher) (op.RunResult, error) {
	// Ctrl-C must reach the run, so the requests outlive it by a while.
	interrupt := ctx
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	defer context.AfterFunc(interrupt, func() { time.AfterFunc(cancelTime, cancel) })()

	if in.Watcher = op.AProgram; w.prompting {
		in.Watcher = op.APerson
	}
	started, err := op.StartRun().Call(ctx, n, in)
	if err != nil {
		return op.RunResult{}, err
	}
	result := op.RunResult{Session: started.Session, Dir: in.Dir}
	if started.Repeated {
		if result.RunEnded, result.Repeated, err = lookBack(ctx, n, &started); err != nil {
			return result, err
		}
	}
	if !result.Repeated {
		if result.RunEnded, err = c.followRun(ctx, interrupt.Done(), n, started, in.Listener, w); err != nil {
			return result, hint.With(fmt.Errorf("lost sight of the run, which may go on: %w", err), "See it with: %s", attachCommand(started.Session))
		}
	}
	// The outcome is known, and stands even if the server has gone since.
	if s, err := op.ShowSession().Call(ctx, n, op.SessionID{ID: started.Session}); err == nil {
		result.Dir, result.WorkDir, result.Asks = s.Dir, s.WorkDir, s.Asks
	}
	return result, nil
}

// lookBack finds how a run that was started before has ended. If it has not, it
// sets where to follow it from.
func lookBack(ctx context.Context, n *op.Node, started *op.Started) (ended verify.RunEnded, over bool, err error) {
	in := op.EventsInput{SessionID: op.SessionID{ID: started.Session}, EventFilter: op.EventFilter{Type: []string{"run"}}}
	fetch := func() (op.Page[store.Event], error) { return op.ListEvents().Call(ctx, n, in) }
	err = eachPage(in.Pages(), fetch, func(events []store.Event) {
		for _, e := range events {
			if run, ok := payload[verify.RunStarted](e); ok && run.Run == started.Run {
				started.After, over = e.Seq-1, false
			} else if run, ok := payload[verify.RunEnded](e); ok && run.Run == started.Run {
				started.After, ended, over = e.Seq, run, !run.Resumable() || !run.ResumeAt.IsZero()
			}
		}
	})
	return ended, over, err
}

// followRun shows a run until it ends. A server that stops only interrupts it.
func (c *cli) followRun(
	ctx context.Context, interrupt <-chan struct{}, n *op.Node, started op.Started, l session.Listener, w *watcher,
) (ended verify.RunEnded, err error) {
	t := startTail(ctx, n, started.Session, started.After, w.prompting)
	defer t.stop()
	asks := &asker{c: c, n: n, session: started.Session}
	for {
		select {
		case err := <-t.broken:
			return ended, err
		case <-interrupt:
			interrupt = nil
			if err := cancelRun(ctx, n, started.Session); err != nil {
				c.complain("the run could not be cancelled: "+err.Error(), "Stop it with: reeve session cancel "+started.Session)
				return ended, err
			}
		case line, typed := <-t.lines:
			if c.err.lineEnded(); !typed {
				t.lines, asks.open, w.prompting = nil, nil, false
				w.notes("The terminal's input is closed, so asks wait for: reeve ask answer")
			} else if asks.asking() {
				asks.onLine(ctx, line)
			}
		case e := <-t.events:
			tell(l, e)
			if ended, ok := payload[verify.RunEnded](e); ok && ended.Outcome != session.Interrupted {
				return ended, nil
			}
			if w.prompting {
				asks.onEvent(ctx, e)
			}
		}
	}
}

// cancelRun keeps trying while the server restarts.
func cancelRun(ctx context.Context, n *op.Node, sessionID string) error {
	for {
		_, err := op.CancelSession().Call(ctx, n, op.SessionID{ID: sessionID})
		if !errors.Is(err, hint.Unavailable) {
			return err
		}
		select {
		case <-ctx.Done():
			return err
		case <-time.After(cancelTime / 60):
		}
	}
}
