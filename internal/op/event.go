package op

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"reeve/internal/agent/session"
	"reeve/internal/guard/access"
	"reeve/internal/platform/hint"
	"reeve/internal/platform/store"
	"reeve/internal/work/board"
	"reeve/internal/work/kv"
)

// maxScanned is how many events one page looks through for those that are wanted.
const maxScanned = 10_000

func eventOps() []Operation {
	return []Operation{ListEvents(), FollowEvents(), ListAllEvents(), FollowAllEvents()}
}

// An EventFilter picks events.
type EventFilter struct {
	After int64    `json:"after,omitempty" header:"Last-Event-ID" value:"N" doc:"start after this event: its seq in one session, its position across them"`
	Tail  *int     `json:"tail,omitempty" value:"N" doc:"with no after, start this many events before the end"`
	Type  []string `json:"type,omitempty" value:"TYPE" doc:"only events of this type, or of this family, such as turn; repeatable"`
}

// start returns the cursor to start after.
func (f EventFilter) start(r store.Reader, stream string) (int64, error) {
	switch {
	case f.After < 0 || f.Tail != nil && *f.Tail < 0:
		return 0, hint.Invalidf("after and tail can't be negative")
	case f.After > 0 || f.Tail == nil:
		return f.After, nil
	}
	head, err := r.Head(stream)
	return max(head-int64(*f.Tail), 0), err
}

func (f EventFilter) wants(e store.Event) bool {
	family, _, _ := strings.Cut(e.Type, ".")
	return len(f.Type) == 0 || slices.ContainsFunc(f.Type, func(types string) bool {
		return slices.ContainsFunc(strings.Split(types, ","), func(t string) bool { return t == e.Type || t == family })
	})
}

// Live is part of the input of every feed.
type Live struct {
	Deltas *bool `json:"deltas,omitempty" doc:"send the pieces of an answer as it is written (default true)"`
}

// A source is the events that a list or a feed draws from.
type source struct {
	stream string
	after  int64
	wants  func(store.Event) (bool, error)
}

func (n *Node) ofSession(ctx context.Context, id string, f EventFilter) (src source, err error) {
	s, err := session.Find(n.Store.Read(ctx), id)
	if err != nil {
		return src, err
	}
	return ofStream(n.Store.Read(ctx), s.ID, f)
}

func ofStream(r store.Reader, stream string, f EventFilter) (src source, err error) {
	src = source{stream: stream, wants: func(e store.Event) (bool, error) { return f.wants(e), nil }}
	src.after, err = f.start(r, stream)
	return src, err
}

// placeOf returns the task and the workspace that a stream belongs to.
func placeOf(r store.Reader, stream string) (task, workspace string, err error) {
	if board.IsID(stream) {
		t, err := board.Find(r, stream)
		return t.ID, t.Workspace, err
	}
	if workspace, ok := kv.WorkspaceOf(stream); ok {
		return "", workspace, nil
	}
	s, err := store.Optional(session.Find(r, stream))
	return s.Task, s.Workspace, err
}

// AcrossFilter picks events from all sessions.
type AcrossFilter struct {
	EventFilter
	Workspace string   `json:"workspace,omitempty" value:"ID" doc:"only those of this workspace's sessions, tasks and keys"`
	Session   []string `json:"session,omitempty" value:"ID" doc:"only those of this session; repeatable"`
	Task      string   `json:"task,omitempty" value:"ID" doc:"only those of this task and its sessions"`
}

func (n *Node) ofAll(ctx context.Context, f AcrossFilter) (src source, err error) {
	r := n.Store.Read(ctx)
	if f.Workspace, err = workspaceID(r, f.Workspace); err != nil {
		return src, err
	}
	if f.Task != "" {
		t, err := board.Find(r, f.Task)
		if err != nil {
			return src, err
		}
		f.Task = t.ID
	}
	sessions := map[string]bool{}
	for _, id := range f.Session {
		s, err := session.Find(r, id)
		if err != nil {
			return src, err
		}
		sessions[s.ID] = true
	}
	src.wants = func(e store.Event) (bool, error) {
		if wanted := f.wants(e) && (len(sessions) == 0 || sessions[e.Stream]); !wanted || f.Workspace == "" && f.Task == "" {
			return wanted, nil
		}
		task, workspace, err := placeOf(r, e.Stream)
		return workspace == cmp.Or(f.Workspace, workspace) && task == cmp.Or(f.Task, task), err
	}
	src.after, err = f.start(r, store.AllStreams)
	return src, err
}

// page may be short, or even empty, and still have a next: a filter that few
// events pass must not make one request read them all.
func (src source) page(r store.Reader, p Paging) (Page[store.Event], error) {
	after, limit, err := p.read()
	if err != nil {
		return Page[store.Event]{}, err
	}
	page, scanned, errFull := Page[store.Event]{Items: []store.Event{}}, 0, errors.New("the page is full")
	last, err := r.Replay(src.stream, max(src.after, after.Rank), func(e store.Event) error {
		if scanned++; len(page.Items) == limit || scanned > maxScanned {
			return errFull
		}
		wanted, err := src.wants(e)
		if wanted {
			page.Items = append(page.Items, e)
		}
		return err
	})
	if errors.Is(err, errFull) {
		page.Next, err = cursor(store.Place{Rank: last}), nil
	}
	return page, err
}

func (src source) feed(s *store.Store, live Live) Feed {
	return Feed{src.stream, src.after, func(ctx context.Context, handle store.Handler) error {
		return s.Follow(ctx, src.stream, src.after, live.Deltas == nil || *live.Deltas, func(e store.Event) error {
			if wanted, err := src.wants(e); err != nil || !wanted {
				return err
			}
			return handle(e)
		})
	}}
}

// EventsInput picks a page of one session's events.
type EventsInput struct {
	SessionID
	EventFilter
	Paging
}

// ListEvents lists a session's ledger.
func ListEvents() Op[EventsInput, Page[store.Event]] {
	list := func(n *Node, ctx context.Context, in EventsInput) (Page[store.Event], error) {
		src, err := n.ofSession(ctx, in.ID, in.EventFilter)
		if err != nil {
			return Page[store.Event]{}, err
		}
		return src.page(n.Store.Read(ctx), in.Paging)
	}
	return define(list, Spec{
		Name: "session events", Summary: "List a session's events, in order", Route: "GET /v1/sessions/{id}/events", Scope: access.Read,
	})
}

// FollowInput picks the events of one session to follow.
type FollowInput struct {
	SessionID
	EventFilter
	Live
}

// FollowEvents follows a session's ledger.
func FollowEvents() Op[FollowInput, Feed] {
	follow := func(n *Node, ctx context.Context, in FollowInput) (Feed, error) {
		src, err := n.ofSession(ctx, in.ID, in.EventFilter)
		return src.feed(n.Store, in.Live), err
	}
	return define(follow, Spec{
		Name: "session follow", Summary: "Follow a session's events as they come", Route: "GET /v1/sessions/{id}/events", Scope: access.Read,
	})
}

// AllEventsInput picks a page of the events of all sessions.
type AllEventsInput struct {
	AcrossFilter
	Paging
}

// ListAllEvents lists the events of all sessions, as they were committed.
func ListAllEvents() Op[AllEventsInput, Page[store.Event]] {
	list := func(n *Node, ctx context.Context, in AllEventsInput) (Page[store.Event], error) {
		src, err := n.ofAll(ctx, in.AcrossFilter)
		if err != nil {
			return Page[store.Event]{}, err
		}
		return src.page(n.Store.Read(ctx), in.Paging)
	}
	return define(list, Spec{Name: "event list", Summary: "List the events of all sessions, in order", Route: "GET /v1/events", Scope: access.Read})
}

// FollowAllInput picks the events of all sessions to follow.
type FollowAllInput struct {
	AcrossFilter
	Live
}

// FollowAllEvents follows all sessions.
func FollowAllEvents() Op[FollowAllInput, Feed] {
	follow := func(n *Node, ctx context.Context, in FollowAllInput) (Feed, error) {
		src, err := n.ofAll(ctx, in.AcrossFilter)
		return src.feed(n.Store, in.Live), err
	}
	return define(follow, Spec{Name: "event follow", Summary: "Follow the events of all sessions as they come", Route: "GET /v1/events", Scope: access.Read})
}
