package tui

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"time"

	"reeve/internal/agent/ask"
	"reeve/internal/agent/session"
	"reeve/internal/op"
	"reeve/internal/platform/hint"
	"reeve/internal/platform/store"
	"reeve/internal/platform/text"
	"reeve/internal/surface/tui/paint"
	"reeve/internal/surface/wording"
	"reeve/internal/work/verify"
)

const (
	// recentEvents is how many are shown of a session that is opened, however long it is.
	recentEvents = 80
	// A process that dies leaves no event, so a session at work is also looked at every lookEvery.
	lookEvery = 2 * time.Second
	// readRest parts two readings of how a session stands.
	readRest = 30 * time.Millisecond
)

// leaveTalk lets go of the conversation, whose work goes on.
func (a *app) leaveTalk(next *talk) {
	t := a.talk
	if t.unfollow != nil {
		t.unfollow()
	}
	if a.release(t.id); t.running && t.detail.Task == "" && t.id != next.id {
		a.out.remark(wording.Plain, "That conversation goes on in the background. /resume returns to it.")
	}
	a.talk, a.composer.commands = next, nil
}

// open shows the end of a session, and follows it from there.
func (a *app) open(id string, failed func(error)) {
	a.inTurn(func() func() step {
		return func() step {
			s, err := op.ShowSession().Call(a.ctx, a.node, op.SessionID{ID: id})
			var events []store.Event
			if err == nil {
				events, err = a.eventsOf(s.ID, max(s.Seq-recentEvents, 0), s.Seq)
			}
			if err != nil {
				return func() { failed(err) }
			}
			return func() { a.show(s, events) }
		}
	})
}

// eventsOf reads those after one seq, up to another.
func (a *app) eventsOf(id string, after, until int64) (events []store.Event, err error) {
	for after < until {
		in := op.EventsInput{SessionID: op.SessionID{ID: id}, EventFilter: op.EventFilter{After: after}, Paging: op.Paging{Limit: int(min(until-after, op.MaxPage))}}
		page, err := op.ListEvents().Call(a.ctx, a.node, in)
		if err != nil || len(page.Items) == 0 {
			return events, err
		}
		events, after = append(events, page.Items...), page.Items[len(page.Items)-1].Seq
	}
	return events, nil
}

func (a *app) show(s op.SessionDetail, events []store.Event) {
	t := a.newTalk(op.OutlookInput{})
	t.id, t.outlook, a.layers = s.ID, a.talk.outlook, nil
	if a.leaveTalk(t); s.Task == "" || a.node.Remote != nil && a.talk.outlook.Dir == "" {
		a.within = op.Within{Dir: s.Dir}
	}
	a.heading(text.Dotted(s.Task, cmp.Or(s.Title, "Untitled")), text.Dotted(s.ID, text.Count(s.Turns, "turn"), ago(s.Updated)))
	if s.Seq > recentEvents {
		a.out.remark(wording.Plain, "Ctrl-O has what came before this.")
	}
	if err := replay(events, t.handle); err != nil {
		a.fail(err)
	}
	switch {
	case s.Status != op.Idle && s.Outcome != session.NeedsPerson:
		t.begin(time.Now())
	case s.Outcome == session.Interrupted || s.Queued > 0 && s.Status == op.Idle:
		a.sayStalled()
	default:
		t.end()
	}
	a.adopt(s)
	a.lookAhead()
}

func (a *app) heading(title, detail string) {
	title = paint.Fit(text.Line(title), max(a.Width-4, 1))
	a.out.add(alone, a.In(paint.Dim, "── ")+a.In(paint.Bold, title), paint.Fit("   "+a.Line(paint.Dim, detail), a.Width))
}

// withSession makes the conversation's session if it has none, and goes on in the lane.
func (a *app) withSession(next step, failed func(error)) {
	a.inTurn(func() func() step {
		t := a.talk
		if t.id != "" {
			next()
			return nil
		}
		in := op.CreateSessionInput{Workspace: a.within.Workspace, Dir: a.within.Dir, Options: op.Options{Agent: cmp.Or(t.wish.Agent, t.outlook.Agent), Model: t.wish.Model}}
		in.Mode = t.wish.Mode
		return attempt(a, op.CreateSession(), in, func(s op.SessionDetail, err error) {
			if err != nil {
				failed(err)
				return
			}
			t.id, t.outlook.Workspace = s.ID, s.Workspace
			a.adopt(s)
			next()
		})
	})
}

// adopt follows the conversation's session from where it stands.
func (a *app) adopt(s op.SessionDetail) {
	t := a.talk
	t.detail, t.seen = s, s.Seq
	a.setAsks(s.Asks)
	var ctx context.Context
	ctx, t.unfollow = context.WithCancel(a.ctx)
	a.keepFollowing(ctx, func() func(store.Handler) error {
		in := op.FollowInput{SessionID: t.session(), EventFilter: op.EventFilter{After: t.seen}}
		return func(handle store.Handler) error { return follow(ctx, a.node, op.FollowEvents(), in, handle) }
	}, a.onEvent)
	a.readTalk()
}

func (a *app) onEvent(e store.Event) {
	t := a.talk
	wasBusy, since := t.running, t.since
	if err := t.handle(e); err != nil {
		a.fail(err)
	}
	if e.Seq == 0 {
		return
	}
	if s, ok := payload[ask.Settled](e); ok {
		t.settled[s.Ask] = true
		a.setAsks(t.asks)
	}
	if family, _, _ := strings.Cut(e.Type, "."); family != "tool" && e.Type != (session.ModelRequested{}).EventType() {
		a.readTalk()
	}
	if t.seen = e.Seq; wasBusy && !t.running || e.Type == (op.Configured{}).EventType() {
		a.lookAhead()
	}
	if r, ok := payload[verify.RunEnded](e); ok && r.Outcome != session.Aborted && r.Outcome != session.Interrupted && len(t.queue) == 0 {
		if a.away || time.Since(since) > longWait && time.Since(a.lastKey) > longWait {
			a.alert("The agent's work has ended: " + string(r.Outcome))
		}
		if !a.away && len(a.layers) == 0 && t.detail.Task == "" {
			a.markSeen(t.id)
		}
	}
}

// readTalk reads what the events only announce: the asks, the queue, the cost and the context.
func (a *app) readTalk() {
	t := a.talk
	t.reading.run(a, readRest, func() func() step {
		id := t.session()
		return func() step {
			s, errShow := op.ShowSession().Call(a.ctx, a.node, id)
			gauge, errGauge := op.GaugeSession().Call(a.ctx, a.node, id)
			queue, errQueue := op.ListMessages().Call(a.ctx, a.node, op.MessagesInput{SessionID: id})
			return func() {
				if t.cutOff = errors.Is(errShow, hint.Unavailable); a.talk == t && cmp.Or(errShow, errGauge, errQueue) == nil {
					t.detail, t.gauge = s, gauge
					if s.Seq >= t.seen {
						t.queue = queue.Items
					}
					a.setAsks(s.Asks)
				}
				a.lookAgain(t)
			}
		}
	})
}

// lookAgain finds work whose process has died.
func (a *app) lookAgain(t *talk) {
	if t.looking || !t.running || a.talk != t {
		return
	}
	unattended := (t.detail.Status == op.Idle || t.detail.Outcome == session.Interrupted) && t.detail.Seq <= t.seen && !a.lane.busy && !t.cutOff
	if a.workers[cmp.Or(t.detail.Task, t.id)] != nil {
		// Its end is heard of.
		return
	} else if unattended && t.stalled {
		a.sayStalled()
		return
	}
	t.looking, t.stalled = true, unattended
	a.after(lookEvery, func() {
		if t.looking = false; a.talk == t {
			a.readTalk()
		}
	})
}

func (a *app) sayStalled() {
	a.talk.abandon()
	a.talk.end()
	a.out.remark(wording.Warn, "This work has stopped short, and nothing runs it. /continue goes on with it.")
}
