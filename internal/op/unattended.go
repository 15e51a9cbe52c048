package op

import (
	"context"

	"reeve/internal/work/board"
)

// Unattended returns the session in which an operation, by its output, has left
// work that no server will take up. Otherwise it returns "".
func Unattended(out any) (session string) {
	switch out := out.(type) {
	case Started:
		if out.Unattended {
			return out.Session
		}
	case Sent:
		if out.Unattended && out.Task == "" {
			return out.Session
		}
	}
	return ""
}

// AwaitsWork reports whether an operation's output is a task that is due, with nothing to run it.
func AwaitsWork(out any) bool {
	if told, ok := out.(Told); ok {
		out = told.Task
	}
	t, ok := out.(TaskDetail)
	return ok && t.Due && t.Unattended && t.State != board.Running
}

// HasOwnWorker reports whether a worker is in the middle of a run in a session on
// this home, and so will take whatever waits in it next.
func (n *Node) HasOwnWorker(ctx context.Context, sessionID string) (bool, error) {
	stands, err := standingOf(n.Store.Read(ctx), sessionID)
	if err != nil || !stands.open() || !stands.run.Served {
		return false, err
	}
	return n.Store.Held(ctx, sessionID)
}
