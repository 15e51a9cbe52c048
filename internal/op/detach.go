package op

import (
	"cmp"
	"context"
	"errors"
	"net/http"

	"reeve/internal/agent/session"
	"reeve/internal/guard/access"
	"reeve/internal/platform/hint"
	"reeve/internal/platform/store"
	"reeve/internal/work/worker"
)

// A Started is a run that has been left to the workers.
type Started struct {
	Session string `json:"session"`
	Run     int    `json:"run"`
	// After is the seq after which the run's events come.
	After int64 `json:"after"`
	// Repeated is set if the work was started before, so that nothing is new.
	Repeated bool `json:"repeated,omitempty"`
	Attended
}

// Attended is part of the answer to whatever leaves work to the workers.
type Attended struct {
	// Unattended is set if no server runs on the home. The work then waits for one,
	// or for WorkSession.
	Unattended bool `json:"unattended,omitempty"`
}

func (n *Node) attended(ctx context.Context) (Attended, error) {
	has, err := n.hasWorkers(ctx)
	return Attended{!has}, err
}

// StartRun is Run for a caller who does not wait: the run is on disk when it returns.
func StartRun() Op[RunInput, Started] {
	return define((*Node).startRun, Spec{
		Name: "session start", Summary: "Start a piece of work, and leave it to the server",
		Route: "POST /v1/runs", Scope: access.Run, Status: http.StatusAccepted,
	})
}

func (n *Node) startRun(ctx context.Context, in RunInput) (started Started, err error) {
	if err := in.check(); err != nil {
		return started, err
	}
	if started, err = n.startOnce(ctx, in); errors.Is(err, errRequestTaken) {
		started, err = n.startOnce(ctx, in)
	}
	if err == nil {
		started.Attended, err = n.attended(ctx)
	}
	return started, err
}

func (n *Node) startOnce(ctx context.Context, in RunInput) (Started, error) {
	l, repeatOf, ended, err := n.launch(ctx, in)
	if err != nil {
		return Started{}, err
	}
	id := l.session.ID
	held, err := n.Store.Held(ctx, id)
	busy := held || !l.session.Due.IsZero()
	if err != nil || ended != nil || repeatOf > 0 && busy {
		return Started{Session: id, Run: repeatOf, Repeated: true}, err
	}
	if err := l.progress.CatchUp(n.Store.Read(ctx), id); err != nil {
		return Started{}, err
	}
	if !l.prompted && l.over(repeatOf) {
		return Started{Session: id, Run: l.progress.Started.Run, Repeated: true}, nil
	}
	run, _, err := l.plan(ctx)
	if err != nil {
		return Started{}, err
	}
	if err := l.checkRules(); err != nil {
		return Started{}, err
	}
	run.Served = true
	started := Started{Session: id, Run: run.Run}
	err = n.write(ctx, func(tx *store.Tx) (err error) {
		if started.After, err = l.admit(tx.Reader); err != nil {
			return err
		}
		if s, _ := session.Find(tx.Reader, id); busy || !s.Due.IsZero() {
			return hint.With(hint.Conflict.Refusef("session %s is at work", id), "Wait for it, or queue a message: reeve message send %s TEXT", id)
		}
		if !l.prompted {
			err = tx.Append(id, session.ResumeRequested{By: access.From(ctx).Name})
		}
		if err := cmp.Or(err, l.record(ctx, tx, run)); err != nil {
			return err
		}
		return worker.Wake(tx, id)
	})
	return started, err
}
