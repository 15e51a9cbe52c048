package tui

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	tea "charm.land/bubbletea/v2"

	"reeve/internal/agent/ask"
	"reeve/internal/op"
	"reeve/internal/platform/hint"
	"reeve/internal/platform/store"
	"reeve/internal/platform/text"
	"reeve/internal/surface/tui/paint"
	"reeve/internal/surface/wording"
	"reeve/internal/work/board"
)

const (
	// watchRest parts two readings of the board.
	watchRest = 200 * time.Millisecond
	// After longWait at work, a run's end rings the bell.
	longWait = 20 * time.Second
	// A feed that has given up is begun again after followAgain.
	followAgain = 5 * time.Second
)

// A watch is what the app knows of all sessions and tasks.
type watch struct {
	asks   []ask.Ask
	states map[board.State]int
	// ours has the last state of each task that was set going from here.
	ours    map[string]board.State
	after   int64
	read    bool
	reading refresher
}

func follow[In any](ctx context.Context, n *op.Node, o op.Op[In, op.Feed], in In, handle store.Handler) error {
	feed, err := o.Call(ctx, n, in)
	if err != nil {
		return err
	}
	return feed.Follow(ctx, handle)
}

// keepFollowing brings a feed's events to the loop until ctx ends. It calls from for each new start.
func (a *app) keepFollowing(ctx context.Context, from func() func(store.Handler) error, onEvent func(store.Event)) {
	read := from()
	a.beside(func() step {
		err := read(func(e store.Event) error {
			a.post(func() {
				if ctx.Err() == nil {
					onEvent(e)
				}
			})
			return ctx.Err()
		})
		return func() {
			if ctx.Err() != nil {
				return
			} else if !errors.Is(err, hint.Unavailable) {
				a.fail(fmt.Errorf("what happens is no longer shown: %w", err))
				return
			}
			a.flash("The server can't be reached. Reeve keeps trying.")
			a.after(followAgain, func() {
				a.notice = nil
				a.keepFollowing(ctx, from, onEvent)
			})
		}
	})
}

func (a *app) watchAll() {
	a.watch.ours = map[string]board.State{}
	a.keepFollowing(a.ctx, func() func(store.Handler) error {
		var in op.FollowAllInput
		in.After, in.Tail, in.Deltas, in.Type = a.watch.after, new(0), new(false), []string{"task", "ask", "run", "review", "check", "tool.started"}
		return func(handle store.Handler) error {
			feed, err := op.FollowAllEvents().Call(a.ctx, a.node, in)
			if err != nil {
				return err
			}
			// Read only now, so that nothing falls between the reading and the feed.
			a.post(a.readAll)
			return feed.Follow(a.ctx, handle)
		}
	}, a.onAnyEvent)
}

func (a *app) onAnyEvent(e store.Event) {
	a.watch.after = e.Position
	if c, ok := payload[board.Changed](e); ok {
		if was, ours := a.watch.ours[e.Stream]; ours && c.State != was && c.State.Ended() && !c.Due {
			a.watch.ours[e.Stream] = c.State
			a.out.remark(either(c.State.Succeeded(), wording.Good, wording.Bad), text.Dotted(e.Stream+" "+string(c.State), c.Title, c.Reason, "/open "+e.Stream))
			if a.away {
				a.alert(e.Stream + " " + string(c.State) + ": " + c.Title)
			}
		} else if ours && !c.State.Ended() {
			a.watch.ours[e.Stream] = c.State
		}
	}
	if strings.HasPrefix(e.Type, "ask.") || strings.HasPrefix(e.Type, "task.") || a.screen() != nil {
		a.readAll()
	}
}

// readAll reads what waits for the person, and has the screen read its own.
func (a *app) readAll() {
	a.watch.reading.run(a, watchRest, func() func() step {
		if s := a.screen(); s != nil {
			s.refresh()
		}
		return func() step {
			asks, errAsks := op.ListAsks().Call(a.ctx, a.node, op.AsksInput{})
			counts, err := op.CountTasks().Call(a.ctx, a.node, op.TaskFilter{})
			return func() {
				if cmp.Or(errAsks, err) == nil {
					a.watch.states = byState(counts)
					a.noteAsks(asks.Items)
				}
			}
		}
	})
}

func byState(counts op.TaskCounts) map[board.State]int {
	states := map[board.State]int{}
	for _, group := range counts.Groups {
		states[group.State] += group.Tasks
	}
	return states
}

func hasAsk(asks []ask.Ask, id string) bool {
	return slices.ContainsFunc(asks, func(a ask.Ask) bool { return a.ID == id })
}

// noteAsks rings for those that are new, and closes the dialog of one that was answered elsewhere.
func (a *app) noteAsks(open []ask.Ask) {
	if i := slices.IndexFunc(open, func(q ask.Ask) bool { return !hasAsk(a.watch.asks, q.ID) }); i >= 0 && a.watch.read {
		a.alert("Reeve needs you: " + text.Dotted(open[i].Tool, open[i].Summary))
	}
	for _, l := range slices.Clone(a.layers) {
		if p, ok := l.(*askPanel); ok && hasAsk(a.watch.asks, p.ID) && !hasAsk(open, p.ID) {
			a.close(p)
			a.flash("That was answered elsewhere.")
		}
	}
	a.watch.asks, a.watch.read = open, true
}

// alert rings the bell, and has the terminal show a desktop notice if it is not being looked at.
func (a *app) alert(words string) {
	notice := tea.Notification{Title: "Reeve", Body: text.Shorten(text.Line(words), 120), OnlyWhenUnfocused: true}
	a.cmds = append(a.cmds, tea.Raw("\a"), tea.SendNotification(notice))
}

// elsewhere is the status line's word on other sessions and tasks.
func (a *app) elsewhere() string {
	others := 0
	for _, q := range a.watch.asks {
		others += either(q.Session == a.talk.id, 0, 1)
	}
	switch running, ready := a.watch.states[board.Running], a.watch.states[board.Verified]; {
	case others > 0:
		return a.In(paint.Warn.And(paint.Bold), fmt.Sprint(others, either(others == 1, " needs", " need"), " you: /inbox"))
	case running > 0:
		return a.In(paint.Accent, text.Count(running, "task")+" running: ctrl+t")
	case ready > 0:
		return a.In(paint.Good, fmt.Sprint(ready, " to land: ctrl+t"))
	}
	return ""
}
