package op

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"strings"
	"time"

	"reeve/internal/agent/ask"
	"reeve/internal/agent/session"
	"reeve/internal/guard/access"
	"reeve/internal/platform/hint"
	"reeve/internal/platform/store"
	"reeve/internal/work/upkeep"
	"reeve/internal/work/verify"
	"reeve/internal/work/workspace"
)

func sessionOps() []Operation {
	return []Operation{CreateSession(), ListSessions(), ShowSession(), VerifySession(), ExportSession()}
}

// Status says what a session is doing.
type Status string

// The statuses.
const (
	Idle    Status = "idle"
	Running Status = "running" // or about to
	Waiting Status = "waiting" // for a person, or for a quota
)

// A Session is a session as people and programs see it.
type Session struct {
	session.Session
	Status Status `json:"status"`
	// Queued counts the messages in its inbox.
	Queued int `json:"queued"`
	// Outcome and Branch are those of the latest run, once it is over.
	Outcome session.Outcome `json:"outcome,omitempty"`
	Branch  string          `json:"branch,omitempty"`
	// ResumeAt is set while it waits for a provider's quota.
	ResumeAt time.Time `json:"resume_at,omitzero"`
}

// A SessionDetail is a Session with its options, its evidence, and what it waits for.
type SessionDetail struct {
	Session
	// WorkDir is where the agent works: Dir, or a private checkout.
	WorkDir      string           `json:"work_dir"`
	AgentVersion string           `json:"agent_version"`
	Options      Options          `json:"options"`
	Asks         []ask.Ask        `json:"asks"`
	Result       *verify.RunEnded `json:"result,omitempty"`
	// Rewound is the latest rewind, if no run has ended since.
	Rewound *session.Rewound `json:"rewound,omitempty"`
	// Seq is that of its latest event.
	Seq int64 `json:"seq"`
}

// SessionID names one session.
type SessionID struct {
	ID string `json:"id" arg:"ID" doc:"the session's id, or the start of it"`
}

// CreateSessionInput says where a session works, and how.
type CreateSessionInput struct {
	Workspace string `json:"workspace,omitempty" value:"ID" doc:"the workspace to work in"`
	Dir       string `json:"dir,omitempty" cli:"dir" doc:"a folder to work in, if no workspace is named"`
	Title     string `json:"title,omitempty" value:"TEXT" doc:"its title (default: the start of its first message)"`
	Options
	Once
}

// CreateSession makes a session, which waits for its first message.
func CreateSession() Op[CreateSessionInput, SessionDetail] {
	return define((*Node).createSession, Spec{
		Name: "session create", Summary: "Make a session to send messages to",
		Route: "POST /v1/sessions", Scope: access.Run, Status: http.StatusCreated,
	})
}

func (n *Node) createSession(ctx context.Context, in CreateSessionInput) (d SessionDetail, err error) {
	l := &launch{Node: n, session: session.Session{ID: store.NewID()}}
	if l.session.Title, err = oneLine("title", in.Title); err != nil {
		return d, err
	}
	switch {
	case in.Workspace != "":
		var w workspace.Workspace
		w, err = workspace.Find(n.Store.Read(ctx), in.Workspace)
		l.session.Workspace, l.session.Dir = w.ID, w.Path
	case in.Dir != "":
		l.session.Dir, err = folder("", in.Dir)
	default:
		err = hint.With(hint.Invalid(errNoWorkspace), "Add one with POST /v1/workspaces, and give its id as workspace.")
	}
	if err != nil {
		return d, err
	}
	unfit := l.configure(ctx, in.Options)
	id, err := n.create(ctx, in.Once, "", func(tx *store.Tx) (string, error) {
		// A repeat gets its answer even if the request would no longer do.
		if unfit != nil {
			return "", unfit
		}
		if err := l.recordSession(tx); err != nil {
			return "", err
		}
		return l.session.ID, l.recordOptions(tx, session.Changed{})
	})
	if err != nil {
		return d, err
	}
	return n.showSession(ctx, SessionID{id})
}

// SessionsInput picks sessions.
type SessionsInput struct {
	Workspace string `json:"workspace,omitempty" value:"ID" doc:"only those of this workspace"`
	Shelf     string `json:"shelf,omitempty" value:"SHELF" doc:"active (the default), archive or trash"`
	NoTasks   bool   `json:"no_tasks,omitempty" doc:"leave out those that work for a task"`
	Paging
}

// ListSessions lists the sessions that have had a message.
func ListSessions() Op[SessionsInput, Page[Session]] {
	return define((*Node).listSessions, Spec{
		Name: "session list", Summary: "List sessions, the latest first", Route: "GET /v1/sessions", Scope: access.Read,
	})
}

func (n *Node) listSessions(ctx context.Context, in SessionsInput) (_ Page[Session], err error) {
	shelf := cmp.Or(session.Shelf(strings.ToLower(in.Shelf)), session.Active)
	if shelf != session.Active && shelf != session.Archive && shelf != session.Trash {
		return Page[Session]{}, hint.Invalidf("the shelf must be active, archive or trash, not %.40q", in.Shelf)
	}
	if in.Workspace, err = workspaceID(n.Store.Read(ctx), in.Workspace); err != nil {
		return Page[Session]{}, err
	}
	fetch := func(after store.Place, limit int) ([]Session, error) {
		found, err := session.List(n.Store.Read(ctx), session.Filter{Shelf: shelf, Workspace: in.Workspace, NoTasks: in.NoTasks}, after, limit)
		if err != nil {
			return nil, err
		}
		return n.describeAll(ctx, found)
	}
	return page(in.Paging, fetch, func(s Session) store.Place { return placeAt(s.Updated, s.ID) })
}

func (n *Node) describeAll(ctx context.Context, found []session.Session) (sessions []Session, err error) {
	sessions = make([]Session, len(found))
	for i := 0; i < len(found) && err == nil; i++ {
		sessions[i], _, err = n.describe(ctx, found[i])
	}
	return sessions, err
}

// ShowSession describes a session.
func ShowSession() Op[SessionID, SessionDetail] {
	return define((*Node).showSession, Spec{
		Name: "session show", Summary: "Show a session's state, cost and evidence", Route: "GET /v1/sessions/{id}", Scope: access.Read,
	})
}

func (n *Node) showSession(ctx context.Context, in SessionID) (d SessionDetail, err error) {
	r := n.Store.Read(ctx)
	s, err := session.Find(r, in.ID)
	if err != nil {
		return d, err
	}
	var stands standing
	if d.Session, stands, err = n.describe(ctx, s); err != nil {
		return d, err
	}
	if d.Rewound = stands.rewound; stands.ended > stands.started {
		d.Result = &stands.result
	}
	options, errOptions := chosen(r, s.ID, stands.open())
	pin, _, errPin := store.Last[Pinned](r, s.ID)
	d.WorkDir, d.Asks, d.Options, d.AgentVersion = stands.run.Checkout.Dir, stands.asks, options.Options, pin.Version
	d.Seq, err = r.Head(s.ID)
	return d, errors.Join(errOptions, errPin, err)
}

func (n *Node) describe(ctx context.Context, s session.Session) (d Session, stands standing, err error) {
	// Who attends to it is probed first, so that a run which ends meanwhile is not
	// taken for one that died.
	var attended bool
	if !s.Due.IsZero() {
		attended, err = n.hasWorkers(ctx)
	}
	if !attended && err == nil {
		attended, err = n.Store.Held(ctx, s.ID)
	}
	if err != nil {
		return d, stands, err
	}
	stands, err = standingOf(n.Store.Read(ctx), s.ID)
	d = Session{Session: s, Status: Idle, Queued: stands.queued}
	switch {
	case len(stands.asks) > 0:
		d.Status = Waiting
	case s.Due.After(time.Now()):
		d.Status, d.ResumeAt = Waiting, s.Due
	case attended && (stands.open() || !s.Due.IsZero()):
		d.Status = Running
	}
	switch {
	case stands.open() && !attended:
		d.Outcome = session.Interrupted
	case !stands.open() && d.Status != Running:
		d.Outcome, d.Branch = stands.result.Outcome, stands.result.Branch
	}
	return d, stands, err
}

// A Chain is the result of checking a ledger.
type Chain struct {
	Session string `json:"session"`
	OK      bool   `json:"ok"`
	// Events counts the sound events, and Head is the hash of the last of them.
	Events int64  `json:"events"`
	Head   string `json:"head"`
	// Pruned counts the blobs that it names whose content retention has dropped.
	Pruned int          `json:"pruned,omitempty"`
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
	if chain.Pruned, err = upkeep.PrunedBlobs(r, s.ID); err != nil {
		return chain, err
	}
	chain.Events, chain.Head, err = r.Verify(s.ID)
	if errors.As(err, &chain.Break) {
		return chain, nil
	}
	chain.OK = err == nil
	return chain, err
}
