package tui

import (
	"context"
	"slices"
	"strings"
	"time"

	"reeve/internal/agent/ask"
	"reeve/internal/agent/session"
	"reeve/internal/op"
	"reeve/internal/platform/model"
	"reeve/internal/platform/store"
	"reeve/internal/work/verify"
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
	// changes counts those that the person has made to the outlook, and ends the runs that have ended.
	changes, ends int
	foreseeing    refresher
	// looking is set while a look is due, and stalled if the last found work that nothing runs.
	looking, stalled bool
	// cutOff is set if the last reading did not reach the server.
	cutOff bool
}

func (a *app) newTalk(wish op.OutlookInput) *talk {
	t := &talk{wish: wish, settled: map[string]bool{}, printed: map[string]string{}}
	t.transcript = transcript{page: &a.out, cli: a.cli, echoed: map[string]bool{}}
	t.handle = store.Each(t.handler(), t.progress())
	return t
}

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

// expect is for a run that is about to be asked for. A short one may be over before the answer to that is here.
func (t *talk) expect() (begun step) {
	ends := t.ends
	return func() {
		if t.ends == ends {
			t.begin(time.Now())
		}
	}
}

func (t *talk) end() {
	t.running, t.doing = false, ""
	t.ends++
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
