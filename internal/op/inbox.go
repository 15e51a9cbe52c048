package op

import (
	"cmp"
	"context"
	"slices"

	"reeve/internal/agent/session"
	"reeve/internal/guard/access"
	"reeve/internal/platform/hint"
	"reeve/internal/platform/store"
)

// MessagesInput picks a page of a session's inbox.
type MessagesInput struct {
	SessionID
	Paging
}

// ListMessages lists the messages that no turn has taken yet.
func ListMessages() Op[MessagesInput, Page[session.Queued]] {
	return define((*Node).listMessages, Spec{
		Name: "message list", Summary: "List the messages that wait in a session's inbox, in order",
		Route: "GET /v1/sessions/{id}/messages", Scope: access.Read,
	})
}

func (n *Node) listMessages(ctx context.Context, in MessagesInput) (Page[session.Queued], error) {
	s, err := session.Find(n.Store.Read(ctx), in.ID)
	if err != nil {
		return Page[session.Queued]{}, err
	}
	fetch := func(after store.Place, limit int) ([]session.Queued, error) {
		inbox, err := session.Inbox(n.Store.Read(ctx), s.ID)
		inbox = slices.DeleteFunc(inbox, func(q session.Queued) bool { return !q.Source.Prompts() })
		// If the last one shown has been taken, so have all before it.
		inbox = inbox[slices.IndexFunc(inbox, func(q session.Queued) bool { return q.ID == after.ID })+1:]
		return inbox[:min(len(inbox), limit)], err
	}
	return page(in.Paging, fetch, func(q session.Queued) store.Place { return store.Place{ID: q.ID} })
}

// MessageID names a message in a session's inbox.
type MessageID struct {
	SessionID
	Message string `json:"message" arg:"MESSAGE" doc:"the message's id"`
	Edited
}

// amend changes a queued message, unless a turn or another edit has come first.
func (n *Node) amend(ctx context.Context, in MessageID, change func(tx *store.Tx, sessionID string, q *session.Queued) error) (q session.Queued, err error) {
	err = n.write(ctx, func(tx *store.Tx) error {
		s, err := session.Find(tx.Reader, in.ID)
		if err != nil {
			return err
		}
		if q, err = session.FindQueued(tx.Reader, s.ID, in.Message); err != nil {
			return err
		}
		if err := store.CheckRevision("message "+q.ID, in.Revision, q.Revision); err != nil {
			return err
		}
		return change(tx, s.ID, &q)
	})
	return q, err
}

// EditMessageInput changes what it gives.
type EditMessageInput struct {
	MessageID
	Text     string `json:"text,omitempty" value:"TEXT" audit:"-" doc:"its new text"`
	Delivery string `json:"delivery,omitempty" value:"WHEN" doc:"follow_up, steer or interrupt"`
	Position int    `json:"position,omitempty" value:"N" doc:"its new place in the inbox, counted from 1"`
}

// EditMessage changes or moves a queued message.
func EditMessage() Op[EditMessageInput, session.Queued] {
	return define((*Node).editMessage, Spec{
		Name: "message edit", Summary: "Change a message that waits, or move it in the inbox",
		Route: "PATCH /v1/sessions/{id}/messages/{message}", Scope: access.Run,
	})
}

func (n *Node) editMessage(ctx context.Context, in EditMessageInput) (session.Queued, error) {
	text, delivery, err := checkMessage(in.Text, in.Delivery)
	if err != nil || in.Position < 0 {
		return session.Queued{}, cmp.Or(err, hint.Invalidf("the position is counted from 1"))
	}
	return n.amend(ctx, in.MessageID, func(tx *store.Tx, sessionID string, q *session.Queued) error {
		if in.Position > 0 {
			if err := session.Move(tx, sessionID, q.ID, in.Position); err != nil {
				return err
			}
		}
		q.Text, q.Delivery = cmp.Or(text, q.Text), cmp.Or(delivery, q.Delivery)
		return session.Amend(tx, sessionID, q)
	})
}

// WithdrawMessage takes a queued message back, and returns it.
func WithdrawMessage() Op[MessageID, session.Queued] {
	return define((*Node).withdrawMessage, Spec{
		Name: "message withdraw", Summary: "Take back a message that waits",
		Route: "DELETE /v1/sessions/{id}/messages/{message}", Scope: access.Run,
	})
}

func (n *Node) withdrawMessage(ctx context.Context, in MessageID) (session.Queued, error) {
	return n.amend(ctx, in, func(tx *store.Tx, sessionID string, q *session.Queued) error {
		if err := session.Withdraw(tx, sessionID, q.ID); err != nil {
			return err
		}
		stands, errStanding := standingOf(tx.Reader, sessionID)
		_, turn, errTurn := store.Last[session.TurnStarted](tx.Reader, sessionID)
		if err := cmp.Or(errStanding, errTurn); err != nil || stands.queued > 0 {
			return err
		}
		// A run that was begun for this message has nothing left to do.
		if stands.open() && stands.run.Prompted && turn < stands.started {
			return tx.Append(sessionID, session.CancelRequested{By: access.From(ctx).Name})
		}
		return reviewDue(tx, sessionID)
	})
}
