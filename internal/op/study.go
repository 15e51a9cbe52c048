package op

import (
	"cmp"
	"context"
	"net/http"
	"time"

	"reeve/internal/agent/session"
	"reeve/internal/guard/access"
	"reeve/internal/platform/config"
	"reeve/internal/platform/hint"
	"reeve/internal/platform/store"
	"reeve/internal/work/study"
	"reeve/internal/work/worker"
)

// StudyOptions are what an evaluation and an optimisation both take.
type StudyOptions struct {
	Dir       string `json:"dir,omitempty" cli:"dir" doc:"the folder to work from"`
	Workspace string `json:"workspace,omitempty" cli:"-" doc:"a workspace to work from, in place of dir"`

	BaseURL       string `json:"base_url,omitempty" value:"URL" doc:"where the model is served"`
	Thinking      string `json:"thinking,omitempty" value:"EFFORT" doc:"how hard the model thinks: off, minimal, low, medium, high or max"`
	Setup         string `json:"setup,omitempty" value:"COMMAND" doc:"a command that makes a checkout ready, such as npm ci"`
	VerifyTimeout string `json:"verify_timeout,omitempty" value:"TIME" doc:"how long each command may take (default 10m)"`
	RuleOptions

	StudyCaps
	RunMaxTurns *int     `json:"run_max_turns,omitempty" value:"N" doc:"cap on the model calls of each run (default 500)"`
	RunMaxCost  *float64 `json:"run_max_cost,omitempty" value:"USD" doc:"cap on the cost of each run (default 20)"`
	RunTimeout  string   `json:"run_timeout,omitempty" value:"TIME" doc:"cap on the time of each run (default 2h)"`
	Once
}

// StudyCaps are for all of a study, however often it is resumed.
type StudyCaps struct {
	MaxTurns *int     `json:"max_turns,omitempty" value:"N" doc:"cap on model calls, in all"`
	MaxCost  *float64 `json:"max_cost,omitempty" value:"USD" doc:"cap on cost in all, in US dollars (default 50)"`
	Timeout  string   `json:"timeout,omitempty" value:"TIME" doc:"cap on time in all (default 12h)"`
}

// over lays the caps that are given over others.
func (c StudyCaps) over(had config.Caps) (session.Caps, error) {
	o := Options{CapOptions: CapOptions(c)}
	if err := o.check(); err != nil {
		return session.Caps{}, err
	}
	return o.resolve(had)
}

// inRange refuses a flag's number, if it is given and out of bounds.
func inRange(flag string, n *int, least, most int) error {
	if n != nil && (*n < least || *n > most) {
		return hint.Invalidf("--%s must be from %d to %d", flag, least, most)
	}
	return nil
}

// Watched is part of the input of the operations that work on a study to its end.
type Watched struct {
	// Listener, if set, gets the events of the study and of its sessions.
	Listener store.Handler `json:"-"`
}

// Watch sets the listener.
func (w *Watched) Watch(listener store.Handler) { w.Listener = listener }

func (w Watched) listener() store.Handler {
	if w.Listener == nil {
		return store.Each()
	}
	return w.Listener
}

// StudyOps are the operations that every kind of study has.
type StudyOps[In, Out any] struct {
	// Run makes one and works on it to its end, and Resume works on one that has stopped.
	Run    Op[In, Out]
	Resume Op[ResumeStudyInput, Out]
	// Start and Queue are those two for a caller who does not wait.
	Start  Op[In, LeftStudy]
	Queue  Op[ResumeStudyInput, LeftStudy]
	Cancel Op[StudyID, LeftStudy]
	Show   Op[StudyID, Out]
}

func (o StudyOps[In, Out]) and(more ...Operation) []Operation {
	return append([]Operation{o.Run, o.Resume, o.Start, o.Queue, o.Cancel, o.Show}, more...)
}

// A studyKind is what tells one kind's operations from another's.
type studyKind[In, Out any] struct {
	study.Kind
	// name is as in "an evaluation", and piece is what it makes many of.
	path, name, piece string
	// does and shows are the summaries of Run and Show.
	does, shows string
	found       func(n *Node, ctx context.Context, in In, served bool) (id string, err error)
	show        func(*Node, context.Context, StudyID) (Out, error)
}

// studyInput is that of a new study.
type studyInput interface {
	listener() store.Handler
	given() StudyCaps
}

func (c StudyCaps) given() StudyCaps { return c }

func studyOps[In studyInput, Out any](k studyKind[In, Out]) StudyOps[In, Out] {
	work := func(n *Node, ctx context.Context, in studyInput, found func() (string, error)) (out Out, err error) {
		id, err := n.carryOut(ctx, in, found)
		if err != nil {
			return out, err
		}
		return k.show(n, context.WithoutCancel(ctx), StudyID{id})
	}
	return StudyOps[In, Out]{
		Run: define(func(n *Node, ctx context.Context, in In) (Out, error) {
			return work(n, ctx, in, func() (string, error) { return k.found(n, ctx, in, false) })
		}, Spec{Name: k.Command(), Summary: k.does, Scope: access.Run}),
		Resume: define(func(n *Node, ctx context.Context, in ResumeStudyInput) (Out, error) {
			return work(n, ctx, in, func() (string, error) { return k.Find(n.Store.Read(ctx), in.ID) })
		}, Spec{Name: k.Command() + " resume", Summary: "Go on with " + k.name + "; no finished " + k.piece + " is made again", Scope: access.Run}),
		Start: define(func(n *Node, ctx context.Context, in In) (LeftStudy, error) {
			id, err := k.found(n, ctx, in, true)
			if err != nil {
				return LeftStudy{}, err
			}
			return n.leftStudy(ctx, id)
		}, Spec{Name: k.Command() + " start", Summary: "Start " + k.name + ", and leave it to the server", Route: "POST " + k.path, Scope: access.Run, Status: http.StatusAccepted}),
		Queue:  queueStudy(k.Kind, k.path),
		Cancel: cancelStudy(k.Kind, k.path),
		Show:   define(k.show, Spec{Name: k.Command() + " show", Summary: k.shows, Route: "GET " + k.path + "/{id}", Scope: access.Read}),
	}
}

// carryOut has found make a study or name one, and works on it under the caps that are given. One that is over is left alone.
func (n *Node) carryOut(ctx context.Context, in studyInput, found func() (string, error)) (string, error) {
	head, err := n.Store.Read(ctx).Head(store.AllStreams)
	if err != nil {
		return "", err
	}
	id, err := found()
	if err != nil {
		return "", err
	}
	s, err := n.takeStudy(ctx, id)
	if err != nil {
		return "", err
	}
	defer s.lease.Release(ctx)
	if s.Final {
		return id, nil
	}
	if s.Status != study.Queued || s.Served {
		again, err := request(s.Standing, in.given(), false)
		if err == nil {
			s.Caps, err = again.Caps, s.Record(ctx, again)
		}
		if err != nil {
			return "", err
		}
	}
	pool := n.newPool()
	pool.Offer, pool.Run, pool.StoppedAs = s.offer, s.run, session.Interrupted
	if err := s.start(ctx, n, pool, in.listener(), head); err != nil {
		return "", err
	}
	_ = pool.WorkOff(ctx, s.over) // Its only error is the end of ctx.
	return id, s.finish(ctx, session.Aborted)
}

func request(s study.Standing, given StudyCaps, served bool) (study.Requested, error) {
	caps, err := given.over(config.Caps{MaxTurns: s.Caps.MaxCalls, MaxCost: s.Caps.MaxCost, Timeout: time.Duration(s.Caps.TimeoutMS) * time.Millisecond})
	return study.Requested{Caps: caps, Served: served}, err
}

// settle completes a standing that has been read with what the stream can't tell.
func (n *Node) settle(ctx context.Context, s *study.Standing) error {
	held, err := n.Store.Held(ctx, s.ID)
	if !held && (s.Status == study.Running || s.Status == study.Queued && !s.Served) {
		s.Status, s.Reason = string(session.Interrupted), "the process that worked on it has gone"
	}
	tab, errTab := study.Tab(n.Store.Read(ctx), s.Enlisted)
	s.Usage = tab.Usage
	return cmp.Or(err, errTab)
}

// StudyID names an evaluation or an optimisation.
type StudyID struct {
	ID string `json:"id" arg:"ID" doc:"its id, or the start of it"`
}

// ResumeStudyInput names a study, and the caps that are to change.
type ResumeStudyInput struct {
	StudyID
	StudyCaps
	Watched
}

// A LeftStudy is one that has been left to the server.
type LeftStudy struct {
	study.Standing
	Attended
}

func (n *Node) leftStudy(ctx context.Context, id string) (left LeftStudy, err error) {
	if left.Standing, err = study.Read(n.Store.Read(ctx), id, store.Each()); err != nil {
		return left, err
	}
	left.Attended, err = n.attended(ctx)
	err = cmp.Or(err, n.settle(ctx, &left.Standing))
	return left, err
}

// steerStudy defines an operation that changes a study. It tells change whether any process is at work on it.
func steerStudy[In any](kind study.Kind, s Spec, id func(In) string, change func(context.Context, *store.Tx, In, study.Standing, bool) error) Op[In, LeftStudy] {
	return define(func(n *Node, ctx context.Context, in In) (LeftStudy, error) {
		id, err := kind.Find(n.Store.Read(ctx), id(in))
		if err != nil {
			return LeftStudy{}, err
		}
		held, err := n.Store.Held(ctx, id)
		if err != nil {
			return LeftStudy{}, err
		}
		err = n.write(ctx, func(tx *store.Tx) error {
			stands, err := study.Read(tx.Reader, id, store.Each())
			if err != nil || stands.Final {
				return cmp.Or(err, hint.Conflict.Refusef("%s is over", id))
			}
			return change(ctx, tx, in, stands, held)
		})
		if err != nil {
			return LeftStudy{}, err
		}
		return n.leftStudy(ctx, id)
	}, s)
}

func queueStudy(kind study.Kind, path string) Op[ResumeStudyInput, LeftStudy] {
	s := Spec{
		Name: kind.Command() + " queue", Summary: "Leave one that has stopped to the server, to go on with",
		Route: "POST " + path + "/{id}/queue", Scope: access.Run, Status: http.StatusAccepted,
	}
	return steerStudy(kind, s, func(in ResumeStudyInput) string { return in.ID },
		func(_ context.Context, tx *store.Tx, in ResumeStudyInput, s study.Standing, held bool) error {
			if held {
				return hint.With(hint.Conflict.Refusef("%s is at work", s.ID), "To change its caps, cancel it first.")
			}
			again, err := request(s, in.StudyCaps, true)
			if err != nil {
				return err
			}
			return cmp.Or(tx.Append(s.ID, again), worker.Stir(tx))
		})
}

func cancelStudy(kind study.Kind, path string) Op[StudyID, LeftStudy] {
	s := Spec{Name: kind.Command() + " cancel", Summary: "Stop one; it keeps what it has, and can go on later", Route: "POST " + path + "/{id}/cancel", Scope: access.Run}
	return steerStudy(kind, s, func(in StudyID) string { return in.ID },
		func(ctx context.Context, tx *store.Tx, _ StudyID, s study.Standing, held bool) error {
			events := []store.Payload{study.CancelRequested{By: access.From(ctx).Name}}
			if !held {
				events = append(events, study.Ended{Outcome: session.Aborted, Reason: "cancelled by " + access.From(ctx).Name})
			}
			return tx.Append(s.ID, events...)
		})
}

// listStudies pages through the studies of a kind, newest first.
func listStudies[T any](r store.Reader, kind study.Kind, in Paging, read func(id string) (T, error)) (Page[T], error) {
	places, err := page(in, func(after store.Place, limit int) ([]store.Place, error) { return kind.List(r, after, limit) }, func(p store.Place) store.Place { return p })
	listed := Page[T]{Next: places.Next}
	for _, p := range places.Items {
		one, errRead := read(p.ID)
		listed.Items, err = append(listed.Items, one), cmp.Or(err, errRead)
	}
	return listed, err
}
