package tui

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"reeve/internal/agent/ask"
	"reeve/internal/agent/session"
	"reeve/internal/op"
	"reeve/internal/platform/hint"
	"reeve/internal/platform/model"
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

// A talk is the conversation on the screen. It has no session until one is needed.
type talk struct {
	transcript
	id string
	// wish is what the session is to be made with, and outlook what the next message gets.
	wish    op.OutlookInput
	outlook op.Outlook
	detail  op.SessionDetail
	gauge   op.Gauge
	queue   []session.Queued

	asks []ask.Ask
	// settled keeps a reading that is out of date from bringing an ask back.
	settled map[string]bool
	panel   *askPanel

	running bool
	doing   string
	since   time.Time
	// printed is the end of each running call's output, by its id.
	printed map[string]string
	errands []*errand

	seen     int64
	handle   store.Handler
	unfollow context.CancelFunc
	reading  refresher
	// looking is set while a look is due, and stalled if the last found work that nothing runs.
	looking, stalled bool
}

// An errand is something slow that the person has asked for beside the agent's work.
type errand struct {
	doing string
	since time.Time
}

func (a *app) newTalk(wish op.OutlookInput) *talk {
	t := &talk{wish: wish, settled: map[string]bool{}, printed: map[string]string{}}
	t.transcript = transcript{page: &a.out, cli: a.cli, echoed: map[string]bool{}}
	t.handle = store.Each(t.handler(), t.progress())
	return t
}

func (t *talk) busy() bool { return t.running }

func (t *talk) session() op.SessionID { return op.SessionID{ID: t.id} }

// waiting lists the queued messages that are not on the screen as sent.
func (t *talk) waiting() []session.Queued {
	return slices.DeleteFunc(slices.Clone(t.queue), func(q session.Queued) bool { return t.echoed[q.RequestID] })
}

func (t *talk) begin(since time.Time) {
	if !t.running {
		t.running, t.since, t.doing, t.stalled = true, since, "", false
	}
}

func (t *talk) end() {
	t.running, t.doing = false, ""
	clear(t.printed)
}

// progress keeps what is said to be under way in step with the events.
func (t *talk) progress() store.Handler {
	doing := func(words string) {
		t.doing = words
		delete(t.printed, "")
	}
	return store.Each(
		store.Try(func(e store.Event, _ verify.RunStarted) error {
			t.begin(e.Time)
			return nil
		}),
		store.On(func(verify.RunEnded) { t.end() }),
		store.On(func(s verify.SetupStarted) { doing("Setting up: " + s.Command) }),
		store.On(func(s verify.CommandStarted) { doing("Running " + s.Command) }),
		store.On(func(c verify.ChecksStarted) { doing("Checking: " + strings.Join(c.Checks, "; ")) }),
		store.On(func(c verify.ExamStarted) { doing("Checking: " + strings.Join(c.Checks, "; ")) }),
		store.On(func(verify.CheckFinished) { delete(t.printed, "") }),
		store.On(func(c verify.Consulted) { doing("A " + c.Role + " is reading the work") }),
		store.On(func(session.TurnStarted) { doing("Working") }),
		store.On(func(r session.ModelRequested) {
			doing(either(r.Purpose == "", "Waiting for the model", "Waiting for the model: "+r.Purpose))
		}),
		store.On(func(d session.Delta) { doing(either(d.Kind == model.ThinkingPart, "Thinking", "Writing")) }),
		store.On(func(c session.ToolStarted) { doing("Running " + c.Tool) }),
		store.On(func(p session.Printing) { t.printed[p.CallID] = p.Text }),
		store.On(func(r session.ToolFinished) {
			if delete(t.printed, r.CallID); len(t.calls) == 0 {
				doing("Working")
			}
		}),
		store.On(func(m session.UserMessage) { t.unqueue(m.ID) }),
		store.On(func(m session.MessageWithdrawn) { t.unqueue(m.Message) }),
		store.On(func(c session.TodosChanged) { t.gauge.Todos = c.Todos }),
	)
}

func (t *talk) unqueue(id string) {
	t.queue = slices.DeleteFunc(t.queue, func(q session.Queued) bool { return q.ID == id })
}

// leaveTalk lets go of the conversation, whose work goes on.
func (a *app) leaveTalk(next *talk) {
	t := a.talk
	if t.unfollow != nil {
		t.unfollow()
	}
	if a.release(t.id); t.busy() && t.detail.Task == "" && t.id != next.id {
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
	a.leaveTalk(t)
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
	wasBusy, since := t.busy(), t.since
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
	if t.seen = e.Seq; wasBusy && !t.busy() || e.Type == (op.Configured{}).EventType() {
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
				// The feed says so if the server has gone.
				if a.talk == t && cmp.Or(errShow, errGauge, errQueue) == nil {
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
	if t.looking || !t.busy() || a.talk != t {
		return
	}
	unattended := (t.detail.Status == op.Idle || t.detail.Outcome == session.Interrupted) && t.detail.Seq <= t.seen && !a.lane.busy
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

// lookAhead reads what the next message would get.
func (a *app) lookAhead() {
	t := a.talk
	a.beside(attempt(a, op.ShowOutlook(), a.outlookInput(t.wish), func(o op.Outlook, err error) {
		if err == nil && !a.lane.busy {
			t.outlook = o
		} else if err == nil {
			// A change of the person's is under way, and this may be from before it.
			a.then(a.lookAhead)
		} else if !errors.Is(err, hint.Unavailable) && a.talk == t {
			a.fail(err)
		}
	}))
}

func (a *app) outlookInput(wish op.OutlookInput) op.OutlookInput {
	if a.talk.id != "" {
		return op.OutlookInput{Session: a.talk.id}
	}
	wish.Within = a.within
	return wish
}

// errand shows that something slow is under way, until done is called.
func (a *app) errand(doing string) (done func()) {
	t, e := a.talk, &errand{doing, time.Now()}
	t.errands = append(t.errands, e)
	return func() { t.errands = slices.DeleteFunc(t.errands, func(other *errand) bool { return other == e }) }
}

// slowly is call, with a sign of life.
func slowly[In, Out any](a *app, doing string, o op.Op[In, Out], in In, then func(Out)) {
	done := a.errand(doing)
	a.beside(attempt(a, o, in, func(out Out, err error) {
		done()
		orFail(a, then)(out, err)
	}))
}
