package session

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"reeve/internal/platform/hint"
	"reeve/internal/platform/store"
)

// An Intake sees each of a person's messages before any agent does, outside any transaction.
// It returns what the agent is to be given. A *Refusal drops the message, and any other
// error ends the turn with the message still to come.
type Intake func(ctx context.Context, m UserMessage) (words string, err error)

// A Refusal says why a message must not reach the agent.
type Refusal struct{ Reason string }

func (r *Refusal) Error() string { return r.Reason }

// Words returns the message as the agent is given it.
func (m UserMessage) Words() string { return cmp.Or(m.Expanded, m.Text) }

// content is the same for messages that say and attach the same.
func (m UserMessage) content() string { return strings.Join(append(m.Blobs(), m.Text), "\x00") }

// errUnseen means that a message came, or changed, while the intake was at work.
var errUnseen = errors.New("the intake has not seen a message")

// An intaker delivers only what its intake has seen.
type intaker struct {
	*Runner
	intake Intake
	// seen holds what became of each text, and refusal why the last was dropped.
	seen    map[string]string
	refusal error
}

// take runs a transaction that may call deliver, once the intake has seen all that waits.
func (t *intaker) take(ctx context.Context, only Delivery, change func(*store.Tx) error) error {
	for {
		if err := t.review(ctx, only); err != nil {
			return err
		}
		if err := t.Write(ctx, change); !errors.Is(err, errUnseen) {
			return err
		}
	}
}

func (t *intaker) concerns(m UserMessage) bool { return t.intake != nil && m.Source == FromPerson }

func (t *intaker) review(ctx context.Context, only Delivery) error {
	if t.intake == nil {
		return nil
	}
	inbox, err := Inbox(t.Read(ctx), t.ID)
	for i := 0; i < len(inbox) && err == nil; i++ {
		if q := inbox[i]; only == "" || q.Delivery == only {
			err = t.see(ctx, q.UserMessage)
		}
		if _, refused := errors.AsType[*Refusal](err); refused {
			t.refusal, err = err, t.Write(ctx, func(tx *store.Tx) error { return Withdraw(tx, t.ID, inbox[i].ID) })
		}
	}
	return err
}

func (t *intaker) see(ctx context.Context, m UserMessage) error {
	if _, ok := t.seen[m.content()]; ok || !t.concerns(m) {
		return nil
	}
	words, err := t.intake(ctx, m)
	if err != nil {
		return err
	}
	if t.seen == nil {
		t.seen = map[string]string{}
	}
	if t.seen[m.content()] = t.Mask(words); words == m.Text {
		t.seen[m.content()] = ""
	}
	return nil
}

// deliver is Deliver, with each message as the intake made it.
func (t *intaker) deliver(tx *store.Tx, only Delivery) ([]UserMessage, error) {
	inbox, err := Inbox(tx.Reader, t.ID)
	inbox = slices.DeleteFunc(inbox, func(q Queued) bool { return only != "" && q.Delivery != only })
	for i, q := range inbox {
		if words, ok := t.seen[q.content()]; ok && t.concerns(q.UserMessage) {
			inbox[i].Expanded = words
		} else if t.concerns(q.UserMessage) {
			return nil, errUnseen
		}
	}
	if err != nil {
		return nil, err
	}
	return deliver(tx, t.ID, inbox)
}

// seeUnanswered has the intake see the messages that entered the ledger without it, as
// their run never came to a turn. One that is refused can no longer be dropped.
func (t *intaker) seeUnanswered(ctx context.Context) error {
	if t.intake == nil {
		return nil
	}
	messages, err := unanswered(t.Read(ctx), t.ID)
	for i := 0; i < len(messages) && err == nil; i++ {
		err = t.see(ctx, messages[i])
	}
	if _, refused := errors.AsType[*Refusal](err); refused {
		return hint.With(err, "That message is part of this session already, so start a new one.")
	}
	return err
}

// repeat says again those of them that the intake has changed.
func (t *intaker) repeat(tx *store.Tx, messages []UserMessage) (err error) {
	for i := 0; i < len(messages) && err == nil; i++ {
		if m := &messages[i]; t.concerns(*m) && t.seen[m.content()] != "" {
			m.Expanded = t.seen[m.content()]
			err = tx.Append(t.ID, UserMessage{ID: store.NewID(), Source: FromCommand, Text: "An earlier message stands for this:\n\n" + m.Expanded})
		}
	}
	return err
}
