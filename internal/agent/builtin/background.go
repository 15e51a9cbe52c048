package builtin

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"reeve/internal/agent/tool"
	"reeve/internal/guard/rules"
	"reeve/internal/platform/model"
	"reeve/internal/platform/store"
	"reeve/internal/platform/text"
)

// The bounds of reminders.
const (
	maxReminders    = 10
	maxReminderText = 1000
	maxReminderWait = 24 * time.Hour
)

// A Background is work that goes on beside the agent, and rings its bell with news.
type Background interface {
	// News returns the events that tell the agent what has happened since the last call. An
	// idle agent gets only what it waits for. If it is to wait, until is when to look again.
	News(idle bool) (news []store.Payload, until time.Time)
	// Running describes what goes on, a line each.
	Running() []string
}

func (t *turn) backgrounds() []Background {
	return append([]Background{jobs{t.tools}, t.talk.reminders}, t.Backgrounds...)
}

// hearNews records what has happened in the background, and notes how long to wait for more.
func (t *turn) hearNews(ctx context.Context) error {
	var all []store.Payload
	t.waitUntil = time.Time{}
	for _, b := range t.backgrounds() {
		news, until := b.News(t.talk.answered)
		if all = append(all, news...); t.waitUntil.IsZero() || !until.IsZero() && until.Before(t.waitUntil) {
			t.waitUntil = until
		}
	}
	return t.note(ctx, all...)
}

// wait keeps the turn open, with no call to the model, until there is news or a message.
func (t *turn) wait(ctx context.Context) error {
	var running []string
	for _, b := range t.backgrounds() {
		running = append(running, b.Running()...)
	}
	if what := strings.Join(running, "; "); what != t.waitedFor {
		t.waitedFor = what
		if err := t.host.Record(ctx, Waiting{what}); err != nil {
			return err
		}
	}
	// A timer stands still while a laptop sleeps, so the clock is read now and then.
	defer time.AfterFunc(min(time.Until(t.waitUntil), time.Minute), t.Bell.Ring).Stop()
	return t.host.Await(ctx, t.Bell)
}

// jobs are the agent's commands.
type jobs struct{ *tool.Set }

func (j jobs) News(idle bool) (news []store.Payload, until time.Time) {
	notices, until := j.JobNews(idle)
	for _, notice := range notices {
		news = append(news, Noted{Kind: JobNote, Text: notice})
	}
	return news, until
}

func (j jobs) Running() []string { return j.RunningJobs() }

// reminders are those that are yet to come, the earliest first.
type reminders []tool.Reminder

func (all reminders) with(r tool.Reminder) reminders {
	return slices.SortedStableFunc(slices.Values(append(all, r)), func(a, b tool.Reminder) int { return a.At.Compare(b.At) })
}

func (all reminders) News(bool) (news []store.Payload, until time.Time) {
	for _, r := range all {
		if r.At.After(time.Now()) {
			return news, r.At
		}
		news = append(news, Noted{Kind: ReminderNote, Text: "You asked to be reminded now: " + r.Text})
	}
	return news, until
}

func (all reminders) Running() (lines []string) {
	for _, r := range all {
		lines = append(lines, fmt.Sprintf("a reminder at %s: %s", r.At.Format(time.RFC3339), text.Line(r.Text)))
	}
	return lines
}

func (d *Driver) remindTool() tool.Extra {
	return tool.Extra{Prepare: d.prepareReminder, Tool: model.Tool{
		Name:        "remind",
		Description: "Set yourself a reminder, to come back to something later. Then go on, or answer: you sleep until it wakes you with `text`. At most a day ahead.",
		Schema:      json.RawMessage(`{"type":"object","required":["seconds","text"],"properties":{"seconds":{"type":"number"},"text":{"type":"string"}}}`),
	}}
}

func (d *Driver) prepareReminder(raw json.RawMessage) (tool.Call, error) {
	var in struct {
		Seconds float64
		Text    string
	}
	switch {
	case json.Unmarshal(raw, &in) != nil || in.Text == "" || len(in.Text) > maxReminderText:
		return tool.Call{}, fmt.Errorf("remind takes {seconds, text}, with up to %d bytes of text", maxReminderText)
	case in.Seconds <= 0 || in.Seconds > maxReminderWait.Seconds():
		return tool.Call{}, fmt.Errorf(`"seconds" must be above 0, and at most %.0f`, maxReminderWait.Seconds())
	case len(d.talk.reminders) >= maxReminders:
		return tool.Call{}, errors.New("too many reminders are set already")
	}
	wait := time.Duration(in.Seconds * float64(time.Second))
	return tool.Call{Action: rules.Action{Kind: rules.Internal}, Summary: in.Text, Run: func(context.Context) tool.Result {
		r := tool.Reminder{At: time.Now().Add(wait).UTC(), Text: in.Text}
		return tool.Result{Text: "It is set for " + r.At.Format(time.RFC3339) + ".", Brief: "in " + text.Took(wait), State: tool.State{Reminder: &r}}
	}}, nil
}
