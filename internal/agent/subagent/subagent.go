// Package subagent lets an agent have work done in child sessions. None outlives its
// parent's turn, and one that was cut short goes on when the parent's run does.
package subagent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"reeve/internal/agent/builtin"
	"reeve/internal/agent/session"
	"reeve/internal/agent/tool"
	"reeve/internal/platform/store"
	"reeve/internal/platform/text"
)

// MaxAtOnce is how many subagents one agent may have at work.
const MaxAtOnce = 8

// maxAnswer is how many bytes of a subagent's answer its parent reads.
const maxAnswer = 24 << 10

// Note is the kind of note that brings an answer from the background.
const Note builtin.NoteKind = "subagent"

// Started says that a child session has been given work.
type Started struct {
	// Run is the parent's.
	Run     int    `json:"run"`
	Session string `json:"session"`
	Agent   string `json:"agent"`
	Title   string `json:"title"`
}

// Ended says that the parent has been told what came of it.
type Ended struct {
	Session string          `json:"session"`
	Outcome session.Outcome `json:"outcome"`
}

func (Started) EventType() string { return "subagent.started" }
func (Ended) EventType() string   { return "subagent.ended" }

func (s Started) String() string { return fmt.Sprintf("%s %s", s.Agent, s.Session) }

// A Request is what the agent wants done.
type Request struct {
	Agent, Prompt, Session string
	Background, Worktree   bool
}

// A Report is how a child's run ended.
type Report struct {
	Outcome session.Outcome
	// Answer is the child's own words, and Remark Reeve's.
	Answer, Remark string
	// Paused is set if it can go on later, as when it waits for a person.
	Paused bool
}

// A Team is the subagents of one run.
type Team struct {
	// Hire puts the prompt in a child session's inbox, making the session if need be.
	Hire func(context.Context, Request) (Started, error)
	// Work takes a child's run to its end.
	Work func(context.Context, Started) Report
	// Agents describes those that can be hired, a line each.
	Agents func() string
	Run    int
	// Resumed is set if the run has had turns in an earlier process.
	Resumed bool
	Bell    tool.Bell

	working sync.WaitGroup
	mu      sync.Mutex
	// launch and record are those of the turn under way.
	launch  func(*member)
	record  func(context.Context, ...store.Payload) error
	members []*member
}

// A member is a child whose parent has yet to be told of its end.
type member struct {
	Started
	done   chan struct{}
	report Report // set before done is closed
}

func (m *member) isOver() bool {
	select {
	case <-m.done:
		return true
	default:
		return false
	}
}

// words tells the parent of the child's end.
func (m *member) words() string {
	heading := text.Dotted(fmt.Sprintf("The subagent %s has ended: %s", m, m.report.Outcome), m.report.Remark)
	if m.report.Answer == "" {
		return heading
	}
	return session.Relayed(heading, text.Ends(m.report.Answer, maxAnswer))
}

// Around returns a driver whose turns can have subagents.
func (t *Team) Around(driver session.Driver) session.Driver { return leader{t, driver} }

type leader struct {
	*Team
	driver session.Driver
}

func (l leader) Turn(ctx context.Context, in session.Input, host session.Host) (answer string, err error) {
	working, stop := context.WithCancelCause(ctx)
	l.members, l.record = nil, host.Record
	l.launch = func(m *member) {
		l.members = append(l.members, m)
		l.working.Go(func() {
			defer l.Bell.Ring()
			defer close(m.done)
			m.report = l.Work(working, m.Started)
		})
	}
	if err = l.resume(ctx, host); err == nil {
		answer, err = l.driver.Turn(ctx, in, host)
	}
	stop(&session.Halt{Outcome: session.Interrupted, Reason: "the turn of its parent has ended"})
	l.working.Wait()
	for _, m := range l.members {
		if err == nil && m.report.Paused {
			err = m.halt()
		}
	}
	return answer, err
}

func (m *member) halt() error {
	return &session.Halt{Outcome: m.report.Outcome, Reason: fmt.Sprintf("%s, for the subagent %s", m.report.Remark, m)}
}

// resume has the run's children that were cut short go on, in the background.
func (t *Team) resume(ctx context.Context, host session.Host) error {
	if !t.Resumed {
		return nil
	}
	var open []Started
	_, err := host.Replay(ctx, 0, store.Each(
		store.On(func(s Started) { open = append(open, s) }),
		store.On(func(e Ended) { open = slices.DeleteFunc(open, func(s Started) bool { return s.Session == e.Session }) }),
	))
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, s := range open {
		if s.Run == t.Run && err == nil {
			t.launch(&member{Started: s, done: make(chan struct{})})
		}
	}
	return err
}

// start hires a child, and sets it to work.
func (t *Team) start(ctx context.Context, r Request) (*member, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if slices.ContainsFunc(t.members, func(m *member) bool { return m.Session == r.Session }) {
		return nil, errors.New("that subagent is still at work, and you will be told when it ends")
	}
	if len(t.members) >= MaxAtOnce {
		return nil, fmt.Errorf("%d subagents are at work already; wait for one to end", MaxAtOnce)
	}
	started, err := t.Hire(ctx, r)
	if started.Run = t.Run; err == nil {
		err = t.record(ctx, started)
	}
	if err != nil {
		return nil, err
	}
	m := &member{Started: started, done: make(chan struct{})}
	t.launch(m)
	return m, nil
}

// await returns the result of a call that waits for its child.
func (t *Team) await(ctx context.Context, m *member) tool.Result {
	select {
	case <-m.done:
	case <-ctx.Done():
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if ctx.Err() != nil || m.report.Paused {
		r := tool.Result{Text: fmt.Sprintf("The subagent %s is paused. If the work goes on, so does it, and its answer will wake you.", m), Brief: "paused"}
		if ctx.Err() == nil {
			r.Halt = m.halt()
		}
		return r
	}
	t.members = slices.DeleteFunc(t.members, func(other *member) bool { return other == m })
	return tool.Result{
		Text: m.words(), Brief: string(m.report.Outcome), IsError: m.report.Outcome != session.Completed,
		Halt: t.record(ctx, Ended{m.Session, m.report.Outcome}),
	}
}

// News implements builtin.Background.
func (t *Team) News(bool) (news []store.Payload, until time.Time) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.members = slices.DeleteFunc(t.members, func(m *member) bool {
		if !m.isOver() {
			until = cmp.Or(until, time.Now().Add(time.Hour))
			return false
		}
		if !m.report.Paused {
			news = append(news, Ended{m.Session, m.report.Outcome}, builtin.Noted{Kind: Note, Text: m.words()})
		}
		return !m.report.Paused
	})
	return news, until
}

// Running implements builtin.Background.
func (t *Team) Running() (lines []string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, m := range t.members {
		lines = append(lines, fmt.Sprintf("the subagent %s: %s", m, m.Title))
	}
	return lines
}
