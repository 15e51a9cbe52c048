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
	"reeve/internal/work/worker"
)

// halt has whichever process runs a session stop, and closes its asks.
func halt(tx *store.Tx, sessionID string, stands standing, by string) error {
	if stands.open() {
		if err := tx.Append(sessionID, session.CancelRequested{By: by}); err != nil {
			return err
		}
	}
	return ask.WithdrawAll(tx, sessionID)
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
		if err := halt(tx, s.ID, stands, access.From(ctx).Name); err != nil || stands.open() || s.Due.IsZero() {
			return err
		}
		return tx.Append(s.ID, unstarted(session.Aborted, "cancelled by "+access.From(ctx).Name))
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
		if _, said, err := store.Last[session.MessageQueued](tx.Reader, s.ID); err != nil || said == 0 {
			return cmp.Or(err, hint.With(hint.Conflict.Refusef("session %s has nothing to go on with", s.ID), "Send it a message."))
		}
		sent = Sent{Session: s.ID, Status: StartedNow}
		return worker.Wake(tx, s.ID)
	})
	if err == nil {
		sent.Attended, err = n.attended(ctx)
	}
	return sent, err
}
