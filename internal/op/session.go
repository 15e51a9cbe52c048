package op

import (
	"context"
	"errors"

	"reeve/internal/agent/ask"
	"reeve/internal/agent/session"
	"reeve/internal/guard/access"
	"reeve/internal/platform/store"
	"reeve/internal/work/verify"
)

func sessionOps() []Operation {
	return []Operation{ListSessions(), ShowSession(), VerifySession(), ExportSession()}
}

// Status says what a session is doing.
type Status string

// The statuses.
const (
	Idle    Status = "idle"
	Running Status = "running"
	Waiting Status = "waiting" // for a person
)

// A Session is a session as people and programs see it.
type Session struct {
	session.Session
	Status Status `json:"status"`
	// Outcome and Branch are those of the latest run, once it is over.
	Outcome session.Outcome `json:"outcome,omitempty"`
	Branch  string          `json:"branch,omitempty"`
}

// A SessionDetail is a Session with its evidence, and what it waits for.
type SessionDetail struct {
	Session
	// WorkDir is where the agent works: Dir, or a private checkout.
	WorkDir string           `json:"work_dir"`
	Queued  int              `json:"queued"`
	Asks    []ask.Ask        `json:"asks"`
	Result  *verify.RunEnded `json:"result,omitempty"`
}

// SessionID names one session.
type SessionID struct {
	ID string `json:"id" arg:"ID" doc:"the session's id, or the start of it"`
}

// ListSessions lists sessions.
func ListSessions() Op[Paging, Page[Session]] {
	return define((*Node).listSessions, Spec{
		Name: "session list", Summary: "List sessions, the latest first",
		Route: "GET /v1/sessions", Scope: access.Read,
	})
}

func (n *Node) listSessions(ctx context.Context, in Paging) (Page[Session], error) {
	fetch := func(after store.Place, limit int) ([]Session, error) {
		found, err := session.List(n.Store.Read(ctx), after, limit)
		sessions := make([]Session, len(found))
		for i := 0; i < len(found) && err == nil; i++ {
			var detail SessionDetail
			detail, err = n.describe(ctx, found[i])
			sessions[i] = detail.Session
		}
		return sessions, err
	}
	return page(in, fetch, func(s Session) store.Place { return placeAt(s.Updated, s.ID) })
}

// ShowSession describes a session.
func ShowSession() Op[SessionID, SessionDetail] {
	return define((*Node).showSession, Spec{
		Name: "session show", Summary: "Show a session's state, cost and evidence",
		Route: "GET /v1/sessions/{id}", Scope: access.Read,
	})
}

func (n *Node) showSession(ctx context.Context, in SessionID) (SessionDetail, error) {
	s, err := session.Find(n.Store.Read(ctx), in.ID)
	if err != nil {
		return SessionDetail{}, err
	}
	return n.describe(ctx, s)
}

func (n *Node) describe(ctx context.Context, s session.Session) (SessionDetail, error) {
	r := n.Store.Read(ctx)
	// The lease is probed first, so that a run which ends meanwhile is not taken
	// for one that died.
	held, errHeld := n.Store.Held(ctx, s.ID)
	run, started, errStarted := store.Last[verify.RunStarted](r, s.ID)
	result, ended, errEnded := store.Last[verify.RunEnded](r, s.ID)
	asks, errAsks := ask.ListOpen(r, s.ID, store.Place{}, MaxPage)
	queued, errQueued := session.Queued(r, s.ID)

	d := SessionDetail{Session: Session{Session: s, Status: Idle}, WorkDir: run.Checkout.Dir, Queued: queued, Asks: asks}
	switch {
	case len(asks) > 0:
		d.Status = Waiting
	case held:
		d.Status = Running
	}
	switch {
	case ended > started:
		d.Outcome, d.Branch, d.Result = result.Outcome, result.Branch, &result
	case !held:
		d.Outcome = session.Interrupted
	}
	return d, errors.Join(errHeld, errStarted, errEnded, errAsks, errQueued)
}

// A Chain is the result of checking a ledger.
type Chain struct {
	Session string `json:"session"`
	OK      bool   `json:"ok"`
	// Events counts the sound events, and Head is the hash of the last of them.
	Events int64        `json:"events"`
	Head   string       `json:"head"`
	Break  *store.Break `json:"break,omitempty"`
}

// VerifySession checks a session's hash chain.
func VerifySession() Op[SessionID, Chain] {
	return define((*Node).verifySession, Spec{
		Name: "session verify", Summary: "Check that a session's ledger is as it was written",
		Route: "GET /v1/sessions/{id}/chain", Scope: access.Read,
	})
}

func (n *Node) verifySession(ctx context.Context, in SessionID) (Chain, error) {
	r := n.Store.Read(ctx)
	s, err := session.Find(r, in.ID)
	if err != nil {
		return Chain{}, err
	}
	chain := Chain{Session: s.ID}
	chain.Events, chain.Head, err = r.Verify(s.ID)
	if errors.As(err, &chain.Break) {
		return chain, nil
	}
	chain.OK = err == nil
	return chain, err
}
