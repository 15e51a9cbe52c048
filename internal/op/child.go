package op

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"reeve/internal/agent/gate"
	"reeve/internal/agent/roster"
	"reeve/internal/agent/session"
	"reeve/internal/guard/access"
	"reeve/internal/platform/config"
	"reeve/internal/platform/fspath"
	"reeve/internal/platform/hint"
	"reeve/internal/platform/store"
	"reeve/internal/work/checkout"
	"reeve/internal/work/verify"
)

// A lineage is what a child session, a subagent or a side question, has from its parent.
type lineage struct {
	parent *launch
	files  *checkout.Checkout
	// gate is set if the parent is running, and so pays and is asked.
	gate *gate.Parent
	// caps are the parent's.
	caps session.Caps
	// counsel is set if the child is a judge or a strategist.
	counsel *verify.Consultation
}

// bound holds a subagent to its parent's caps where the parent's meter can't: when a price is
// unknown, and when another maker's agent counts its own steps.
func (lin *lineage) bound(run *verify.RunStarted, h hire) error {
	if lin == nil || lin.gate == nil {
		return nil
	}
	if h.client == nil && lin.caps.MaxCalls > 0 {
		left := max(lin.caps.MaxCalls-lin.gate.Gate.Budget.Usage().Calls, 1)
		run.Caps.MaxCalls = min(cmp.Or(run.Caps.MaxCalls, left), left)
	}
	return cmp.Or(meterable(h.unpriced, lin.caps), lin.parent.priced(h.unpriced, lin.caps))
}

// sharedFiles plans work on the parent's files, which are the parent's to deliver.
func (lin *lineage) sharedFiles() checkout.Plan {
	var shared func(checkout.Plan) checkout.Plan
	shared = func(p checkout.Plan) checkout.Plan {
		plan := checkout.Plan{Source: p.Source, Root: p.Root, Dir: p.Dir}
		for _, other := range p.Also {
			plan.Also = append(plan.Also, shared(other))
		}
		return plan
	}
	if plan := lin.files.Plan(); fspath.IsDir(plan.Dir) {
		return shared(plan)
	}
	return checkout.InPlace(lin.parent.session.Dir)
}

// bind holds a child's gate to its parent's.
func (lin *lineage) bind(g *gate.Gate, run *verify.RunStarted, child string) {
	if !run.Checkout.Private {
		g.Borrowed = lin.files.Borrowed
	}
	if lin.gate == nil {
		return
	}
	above := lin.gate.Gate
	g.Parent, g.Policy.Shared = lin.gate, above.Policy.Shared
	g.Budget.Payer = &session.Meter{Runner: lin.gate.Runner, Budget: above.Budget, Purpose: "subagent " + child}
	if lin.isCounsel() {
		g.Budget.Payer.Purpose = lin.counsel.Role + " " + child
	}
}

// childOptions returns those of a child with an agent: the parent's rules, the stricter
// of their modes, and unless it has one of its own the parent's model.
func (l *launch) childOptions(a roster.Agent, mode, model string) Options {
	o := Options{RuleOptions: l.RuleOptions, Executor: cmp.Or(l.Executor, l.ws.settings.Executor)}
	if o.Mode = strings.ToLower(cmp.Or(a.Permissions.Mode, mode)); config.LooserMode(o.Mode, mode) {
		o.Mode = mode
	}
	if a.Name == l.pin.Name || a.Driver == config.BuiltinAgent && l.pin.Driver == config.BuiltinAgent && a.Model == "" {
		o.Model, o.BaseURL, o.Fallbacks, o.Thinking = model, l.BaseURL, l.Fallbacks, cmp.Or(a.Thinking, l.Thinking)
	}
	return o
}

// bear makes a child session.
func (l *launch) bear(tx *store.Tx, id, title string, a roster.Agent, o Options) error {
	parent, err := session.Find(tx.Reader, l.session.ID)
	if err != nil {
		return err
	}
	// A child is never handed on, and no rule of its own allows anything.
	a.FallbackAgents, a.Rules = nil, slices.DeleteFunc(slices.Clone(a.Rules), func(r config.Rule) bool { return r.Decision == "allow" })
	created := session.Created{Workspace: parent.Workspace, Dir: parent.Dir, Title: session.Title(tx.Mask(title)), Agent: a.Name, Parent: parent.ID}
	return cmp.Or(session.Create(tx, id, created), tx.Append(id, Configured{o}, Pinned{a}))
}

// runChild takes a child session through what its inbox holds, or through the run that was cut short.
func (lin *lineage) runChild(ctx context.Context, id string) (ended verify.RunEnded, err error) {
	parent := lin.parent
	l := &launch{Node: parent.Node, lineage: lin, ws: parent.ws, keys: parent.keys}
	if l.session, err = session.Find(l.Store.Read(ctx), id); err != nil {
		return ended, err
	}
	had, err := chosen(l.Store.Read(ctx), id, true)
	if err != nil {
		return ended, err
	}
	// The parent's mode may have become stricter since the child was made.
	if lin.gate != nil && config.LooserMode(had.Mode, string(lin.gate.Gate.Policy.Mode)) {
		l.in.Mode = string(lin.gate.Gate.Policy.Mode)
	}
	// The parent's operation has its entry in the audit log already.
	ctx = context.WithValue(ctx, callKey{}, &call{audited: true})
	runner, err := session.Take(ctx, l.Store, id, l.keys.masker, nil)
	if err != nil {
		return ended, err
	}
	defer func() { err = errors.Join(err, runner.Release(ctx)) }()
	if err := l.readInbox(runner.Read(ctx)); err != nil {
		return ended, err
	}
	if !l.prompted && l.progress.Ended != nil && !l.progress.Resumable() {
		return *l.progress.Ended, nil
	}
	return l.startTraced(ctx, runner)
}

// parentless refuses to run a child session by itself, as it would be out of its parent's bounds.
func parentless(s session.Session) error {
	if s.Parent == "" {
		return nil
	}
	return hint.With(hint.Conflict.Refusef("session %s runs only for session %s", s.ID, s.Parent), "Talk to that one, or go on in a copy: reeve session fork %s", s.ID)
}

// ChildrenInput names the session whose children are wanted.
type ChildrenInput struct {
	SessionID
	Paging
}

// ListChildren lists a session's subagents and side questions.
func ListChildren() Op[ChildrenInput, Page[Session]] {
	return define((*Node).listChildren, Spec{
		Name: "session children", Summary: "List a session's subagents and side questions", Route: "GET /v1/sessions/{id}/children", Scope: access.Read,
	})
}

func (n *Node) listChildren(ctx context.Context, in ChildrenInput) (Page[Session], error) {
	parent, err := session.Find(n.Store.Read(ctx), in.ID)
	if err != nil {
		return Page[Session]{}, err
	}
	fetch := func(after store.Place, limit int) ([]Session, error) {
		found, err := session.Children(n.Store.Read(ctx), parent.ID, after, limit)
		if err != nil {
			return nil, err
		}
		return n.describeAll(ctx, found)
	}
	return page(in.Paging, fetch, func(s Session) store.Place { return placeAt(s.Created, s.ID) })
}
