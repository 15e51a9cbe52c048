package op

import (
	"cmp"
	"context"
	"time"

	"reeve/internal/agent/session"
	"reeve/internal/guard/access"
	"reeve/internal/platform/hint"
	"reeve/internal/platform/store"
	"reeve/internal/work/board"
	"reeve/internal/work/worker"
)

// ArchiveSession takes a session out of the list, until its next message.
func ArchiveSession() Op[SessionEdit, SessionDetail] {
	return define(shelve(session.Archive), Spec{
		Name: "session archive", Summary: "Put a session out of the way", Route: "POST /v1/sessions/{id}/archive", Scope: access.Run,
	})
}

// TrashSession stops a session, and leaves it to be deleted in time.
func TrashSession() Op[SessionEdit, SessionDetail] {
	return define(shelve(session.Trash), Spec{
		Name: "session trash", Summary: "Stop a session, and put it in the trash", Route: "POST /v1/sessions/{id}/trash", Scope: access.Run,
	})
}

// RestoreSession brings a session back, with the messages that wait in it.
func RestoreSession() Op[SessionEdit, SessionDetail] {
	return define(shelve(session.Active), Spec{
		Name: "session restore", Summary: "Bring a session back from the archive or the trash", Route: "POST /v1/sessions/{id}/restore", Scope: access.Run,
	})
}

//go:noinline
func shelve(shelf session.Shelf) func(*Node, context.Context, SessionEdit) (SessionDetail, error) {
	return func(n *Node, ctx context.Context, in SessionEdit) (SessionDetail, error) {
		by := access.From(ctx).Name
		return n.edit(ctx, in, func(tx *store.Tx, s session.Session) error {
			stands, err := standingOf(tx.Reader, s.ID)
			if err != nil || s.Shelf == shelf {
				return err
			}
			if shelf == session.Trash {
				if err := notNeededByTask(tx.Reader, s); err != nil {
					return err
				}
			}
			switch err := session.Change(tx, s.ID, session.Changed{Shelf: shelf, By: by}); {
			case err != nil:
				return err
			case shelf == session.Trash:
				return cmp.Or(halt(tx, s, stands, by), session.SetDue(tx, s.ID, time.Time{}))
			case s.Shelf == session.Trash && stands.queued > 0 && s.Task == "":
				return worker.Wake(tx, s.ID)
			}
			return nil
		})
	}
}

// notNeededByTask keeps the evidence of a task that may yet land.
func notNeededByTask(r store.Reader, s session.Session) error {
	if s.Task == "" {
		return nil
	}
	if t, err := board.Find(r, s.Task); err != nil || t.Archived {
		return err
	}
	return hint.With(hint.Conflict.Refusef("session %s holds the evidence of task %s", s.ID, s.Task), "First: reeve task archive %s", s.Task)
}

func untrashed(s session.Session) error {
	if s.Shelf != session.Trash {
		return nil
	}
	return hint.With(hint.Conflict.Refusef("session %s is in the trash", s.ID), "Bring it back with: reeve session restore %s", s.ID)
}
