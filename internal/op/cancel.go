package op

import (
	"cmp"
	"context"
	"net/http"

	"reeve/internal/agent/ask"
	"reeve/internal/agent/session"
	"reeve/internal/guard/access"
	"reeve/internal/platform/hint"
	"reeve/internal/platform/store"
)

// halt has whichever process runs a session stop, or else ends the work that waits to
// be run. It closes the session's asks.
func halt(tx *store.Tx, s session.Session, stands standing, by string) (err error) {
	switch {
	case stands.open():
		err = tx.Append(s.ID, session.CancelRequested{By: by})
	case !s.Due.IsZero(), stands.result.Outcome == session.NeedsPerson:
		err = tx.Append(s.ID, unstarted(session.Aborted, "cancelled by "+by))
	}
	return cmp.Or(err, ask.WithdrawAll(tx, s.ID))
}

// CancelSession stops a session's turn. Messages that waited for its end go next.
func CancelSession() Op[SessionID, SessionDetail] {
	return define((*Node).cancelSession, Spec{
		Name: "session cancel", Summary: "Stop what a session is doing", Route: "POST /v1/sessions/{id}/cancel", Scope: access.Run,
	})
}

func (n *Node) cancelSession(ctx context.Context, in SessionID) (SessionDetail, error) {
	return n.edit(ctx, SessionEdit{SessionID: in}, func(tx *store.Tx, s session.Session) error {
		stands, errStanding := standingOf(tx.Reader, s.ID)
		_, turn, errTurn := store.Last[session.TurnStarted](tx.Reader, s.ID)
		if err := cmp.Or(errStanding, errTurn, untrashed(s)); err != nil {
			return err
		}
		// With no turn under way, it is the waiting messages whose turn is cancelled.
		if !stands.open() || turn < stands.started {
			if _, err := session.Deliver(tx, s.ID, ""); err != nil {
				return err
			}
		}
		return halt(tx, s, stands, access.From(ctx).Name)
	})
}

// ResumeSession has the workers go on with work that stopped short.
func ResumeSession() Op[SessionID, Sent] {
	return define((*Node).resumeSession, Spec{
		Name: "session resume", Summary: "Go on with work that was cancelled or has failed",
		Route: "POST /v1/sessions/{id}/resume", Scope: access.Run, Status: http.StatusAccepted,
	})
}

func (n *Node) resumeSession(ctx context.Context, in SessionID) (sent Sent, err error) {
	err = n.write(ctx, func(tx *store.Tx) error {
		s, err := session.Find(tx.Reader, in.ID)
		if err := cmp.Or(err, untrashed(s)); err != nil {
			return err
		}
		_, heard, errHeard := store.Last[session.UserMessage](tx.Reader, s.ID)
		if queued, err := session.CountInbox(tx.Reader, s.ID, ""); err != nil || heard == 0 && queued == 0 {
			return cmp.Or(err, errHeard, hint.With(hint.Conflict.Refusef("session %s has nothing to go on with", s.ID), "Send it a message."))
		}
		sent = Sent{Session: s.ID, Task: s.Task, Status: StartedNow}
		return cmp.Or(tx.Append(s.ID, session.ResumeRequested{By: access.From(ctx).Name}), wake(tx, s))
	})
	if err == nil {
		sent.Attended, err = n.attended(ctx)
	}
	return sent, err
}
