package op

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"strings"

	"reeve/internal/agent/session"
	"reeve/internal/guard/access"
	"reeve/internal/platform/hint"
	"reeve/internal/platform/store"
	"reeve/internal/platform/trace"
)

func messageOps() []Operation {
	return []Operation{SendMessage(), ListMessages(), EditMessage(), WithdrawMessage()}
}

// SendInput is a message for a session.
type SendInput struct {
	SessionID
	Text        string       `json:"text" arg:"[TEXT]" audit:"-" doc:"what to say; it may be left out if a file is attached"`
	Delivery    string       `json:"delivery,omitempty" value:"WHEN" doc:"follow_up waits for the turn's end (the default), steer reaches the agent at its next step, and interrupt cancels the turn and goes next"`
	Attachments []Attachment `json:"attachments,omitempty" cli:"-" doc:"files that go with it"`
	Once
}

// Receipt says what became of a message.
type Receipt string

// The receipts.
const (
	StartedNow Receipt = "started"
	QueuedUp   Receipt = "queued"
	SentOn     Receipt = "sent"
	Duplicate  Receipt = "duplicate"
)

// Sent is the answer to a message, which is on disk by then.
type Sent struct {
	Status  Receipt `json:"status" doc:"started, queued or duplicate"`
	Session string  `json:"session"`
	ID      string  `json:"id,omitempty" doc:"the message's id"`
	Task    string  `json:"task,omitempty" doc:"the task that runs the session, if any"`
	Attended
}

// SendMessage puts a message in a session's inbox, and has the workers run it.
func SendMessage() Op[SendInput, Sent] {
	return define((*Node).sendMessage, Spec{
		Name: "message send", Summary: "Send a message to a session",
		Route: "POST /v1/sessions/{id}/messages", Scope: access.Run, Status: http.StatusAccepted,
	})
}

func (n *Node) sendMessage(ctx context.Context, in SendInput) (sent Sent, err error) {
	m := session.UserMessage{RequestID: in.RequestID}
	if m.Text, m.Delivery, err = checkMessage(in.Text, in.Delivery); err != nil {
		return sent, err
	}
	if m.Text == "" && len(in.Attachments) == 0 {
		return sent, hint.Invalidf("the message is empty")
	}
	s, err := session.Find(n.Store.Read(ctx), in.ID)
	if err != nil {
		return sent, err
	}
	if m.Attachments, err = n.attach(ctx, in.Attachments); err != nil {
		return sent, err
	}
	held, unfit := n.canRun(ctx, s, m.Text)
	settings, _ := n.userSettings()
	sent = Sent{Session: s.ID, Status: Duplicate}
	sent.ID, err = n.create(ctx, in.Once, s.ID, func(tx *store.Tx) (id string, err error) {
		s, errSession := session.Find(tx.Reader, s.ID)
		if err := cmp.Or(errSession, untrashed(s), parentless(s), unfit, roomFor(tx.Reader, s.ID, settings.Server.MaxQueued)); err != nil {
			return "", err
		}
		if id, err = say(ctx, tx, s.ID, m); err != nil {
			return "", err
		}
		sent.Status, err = rouse(tx, s, held)
		return id, err
	})
	if sent.Task = s.Task; err == nil {
		sent.Attended, err = n.attended(ctx)
	}
	return sent, err
}

func checkMessage(text, delivery string) (string, session.Delivery, error) {
	d := session.Delivery(strings.ReplaceAll(strings.ToLower(delivery), "-", "_"))
	switch {
	case len(text) > MaxPrompt:
		return "", d, hint.With(hint.TooLarge.Refusef("the message is longer than %d MiB", MaxPrompt>>20), "Attach the text as a file.")
	case !slices.Contains([]session.Delivery{"", session.FollowUp, session.Steer, session.Interrupt}, d):
		return "", d, hint.Invalidf("the delivery must be follow_up, steer or interrupt, not %.40q", delivery)
	}
	return strings.TrimSpace(text), d, nil
}

// canRun says at once what would keep an idle session from running, such as having
// no model, and whether a command is running it.
func (n *Node) canRun(ctx context.Context, s session.Session, prompt string) (held bool, err error) {
	if !s.Due.IsZero() || s.Task != "" {
		return false, nil
	}
	l := &launch{Node: n, session: s, prompt: prompt, prompted: true}
	stands, err := standingOf(n.Store.Read(ctx), s.ID)
	if err == nil && stands.open() {
		held, err = n.Store.Held(ctx, s.ID)
	}
	if err != nil || held {
		return held, err
	}
	if err := l.look(ctx); err != nil {
		return false, err
	}
	l.progress.Started = stands.run
	if stands.ended > stands.started {
		l.progress.Ended = &stands.result
	}
	if _, _, err := l.plan(ctx); err != nil {
		return false, err
	}
	return false, l.checkRules()
}

func roomFor(r store.Reader, sessionID string, limit int) error {
	queued, err := session.CountInbox(r, sessionID, "")
	if err != nil || limit == 0 || queued < limit {
		return err
	}
	return hint.With(hint.TooMany.Refusef("the inbox of session %s is full: %d messages wait", sessionID, queued),
		"Wait until a turn takes them, withdraw some, or raise server.max_queued.")
}

// say posts a person's message. A session gets its title from the first, and comes
// out of the archive for any.
func say(ctx context.Context, tx *store.Tx, sessionID string, m session.UserMessage) (string, error) {
	s, err := session.Find(tx.Reader, sessionID)
	var c session.Changed
	if s.Title == "" {
		if c.Title = session.Title(tx.Mask(m.Text)); c.Title == "" && len(m.Attachments) > 0 {
			c.Title = m.Attachments[0].Name
		}
	}
	if s.Shelf == session.Archive {
		c.Shelf = session.Active
	}
	if err == nil && c != (session.Changed{}) {
		err = session.Change(tx, s.ID, c)
	}
	if err != nil {
		return "", err
	}
	m.Source, m.By, m.Traceparent = session.FromPerson, access.From(ctx).Name, trace.From(ctx).String()
	return session.Post(tx, s.ID, m)
}

// rouse sees to it that a session which has new input runs.
func rouse(tx *store.Tx, s session.Session, held bool) (Receipt, error) {
	switch {
	case s.Task == "" && !s.Due.IsZero() && !s.Due.After(tx.Now):
		return QueuedUp, nil
	case held, s.Task != "" && !s.Due.IsZero():
		return QueuedUp, wake(tx, s)
	}
	return StartedNow, wake(tx, s)
}
