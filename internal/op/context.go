package op

import (
	"cmp"
	"context"
	"errors"
	"strings"

	"reeve/internal/agent/builtin"
	"reeve/internal/agent/session"
	"reeve/internal/guard/access"
	"reeve/internal/platform/config"
	"reeve/internal/platform/hint"
	"reeve/internal/platform/store"
	"reeve/internal/work/checkout"
)

// maxFocus is the length, in bytes, of the longest focus for a summary.
const maxFocus = 2000

func contextOps() []Operation {
	return []Operation{ShowContext(), CompactSession(), RecapSession(), AskAside(), ListChildren()}
}

// A ContextView says what fills an agent's context.
type ContextView struct {
	ContextUse
	builtin.Breakdown
}

// ShowContext breaks the context of Reeve's own agent down. Another maker's tells only its size.
func ShowContext() Op[SessionID, ContextView] {
	return define((*Node).showContext, Spec{
		Name: "session context", Summary: "Show what fills a session's context", Route: "GET /v1/sessions/{id}/context", Scope: access.Read,
	})
}

func (n *Node) showContext(ctx context.Context, in SessionID) (out ContextView, err error) {
	r := n.Store.Read(ctx)
	s, err := session.Find(r, in.ID)
	if err != nil {
		return out, err
	}
	gauge, errGauge := n.gaugeSession(ctx, SessionID{s.ID})
	pin, _, err := store.Last[Pinned](r, s.ID)
	out = ContextView{gauge.Context, builtin.Breakdown{Parts: []builtin.Share{}, Largest: []builtin.Share{}}}
	if err = cmp.Or(errGauge, err); err != nil || pin.Driver != config.BuiltinAgent || s.Turns == 0 {
		return out, err
	}
	view, err := viewOf(r, s.ID)
	out.Breakdown = view.Breakdown()
	return out, err
}

func viewOf(r store.Reader, id string) (*builtin.View, error) {
	view := new(builtin.View)
	_, err := session.ReplayKept(r, id, 0, view.Follow())
	return view, err
}

// CompactInput says what a summary is to dwell on.
type CompactInput struct {
	SessionID
	Focus string `json:"focus,omitempty" arg:"[FOCUS]" doc:"what the summary is to dwell on"`
}

// A Compaction is what came of a wish for one.
type Compaction struct {
	Report string             `json:"report"`
	Done   *builtin.Compacted `json:"done,omitempty" doc:"absent if it is left to the agent's next step"`
}

// CompactSession summarises the older steps now, or if the session is running or a task's, before its next step.
func CompactSession() Op[CompactInput, Compaction] {
	return define((*Node).compactSession, Spec{
		Name: "session compact", Summary: "Summarise the older steps of a session, to make room", Route: "POST /v1/sessions/{id}/compact", Scope: access.Run,
	})
}

func (n *Node) compactSession(ctx context.Context, in CompactInput) (out Compaction, err error) {
	l, err := n.survey(ctx, in.ID)
	switch {
	case err != nil:
		return out, err
	case len(in.Focus) > maxFocus:
		return out, hint.Invalidf("the focus is longer than %d bytes", maxFocus)
	case l.pin.Driver != config.BuiltinAgent:
		return out, hint.With(hint.Invalidf("%s keeps its context itself", l.pin.Name), "If it has a command for this, send that as a message.")
	case l.session.Turns == 0:
		return Compaction{Report: builtin.Compacted{}.Report()}, nil
	}
	wish := builtin.CompactionWished{Focus: strings.TrimSpace(in.Focus), By: access.From(ctx).Name}
	if err := n.write(ctx, func(tx *store.Tx) error { return tx.Append(l.session.ID, wish) }); err != nil {
		return out, err
	}
	out.Report = "The conversation will be compacted before the agent's next step."
	if unassigned(l.session) != nil {
		return out, nil
	}
	if err = l.compact(ctx); errors.Is(err, hint.Conflict) {
		return out, nil
	}
	done, _, errDone := store.Last[builtin.Compacted](n.Store.Read(ctx), l.session.ID)
	return Compaction{done.Report(), &done}, cmp.Or(err, errDone)
}

// compact has the agent do so between turns, under the bounds of a run.
func (l *launch) compact(ctx context.Context) (err error) {
	// Planning lays the agent over the settings, which must not have it yet.
	if err := l.look(ctx); err != nil {
		return err
	}
	runner, err := session.Take(ctx, l.Store, l.session.ID, l.keys.masker, nil)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, runner.Release(ctx)) }()
	run, hired, err := l.plan(ctx)
	if err != nil {
		return err
	}
	agent, extras, err := l.agent(ctx, runner, &run, hired, checkout.Open(l.Home.Data, l.session.ID, run.Checkout))
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, extras.close()) }()
	return runner.Between(ctx, agent, extras.driver.(*builtin.Driver).Compact)
}
