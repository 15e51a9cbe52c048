package op

import (
	"cmp"
	"context"
	"reflect"
	"strings"

	"reeve/internal/agent/session"
	"reeve/internal/guard/access"
	"reeve/internal/platform/config"
	"reeve/internal/platform/hint"
	"reeve/internal/platform/store"
)

func editOps() []Operation {
	return []Operation{EditSession(), RenameSession(), ArchiveSession(), TrashSession(), RestoreSession(), CancelSession(), ResumeSession()}
}

// configure checks options for a session's runs to come. A key for their
// model need not be there until there is a message for it.
func (l *launch) configure(ctx context.Context, o Options) error {
	if err := cmp.Or(o.check(), l.look(ctx)); err != nil {
		return err
	}
	o.anchor(l.session.Dir)
	l.in.Options = o
	if err := l.choose(ctx, false); err != nil {
		return err
	}
	return cmp.Or(l.checkWidening(ctx), l.checkRules(), l.keys.refuseIn(l.Options, l.pin.Command), l.checkModel(ctx))
}

func (l *launch) checkModel(ctx context.Context) error {
	if l.pin.Driver != config.BuiltinAgent || l.model() == "" || l.in.Model == "" && l.in.Thinking == "" && len(l.in.Fallbacks) == 0 {
		return nil
	}
	if _, err := l.connect(ctx); l.keyless(l.model(), err) == nil {
		return err
	}
	return nil
}

func (l *launch) checkRules() error {
	_, errMode := l.ws.mode(l.RuleOptions)
	_, errRules := l.ws.rules(l.RuleOptions)
	return cmp.Or(errMode, errRules)
}

// recordOptions stores what configure settled, along with another change.
func (l *launch) recordOptions(tx *store.Tx, c session.Changed) error {
	c.Model, c.Mode = l.model(), cmp.Or(strings.ToLower(l.Mode), l.ws.settings.Permissions.Mode)
	if err := session.Change(tx, l.session.ID, c); err != nil {
		return err
	}
	return tx.Append(l.session.ID, Configured{l.Options})
}

// SessionEdit names the session that an edit is for.
type SessionEdit struct {
	SessionID
	Edited
}

// edit makes a change to a session, unless it has changed since the caller read it.
func (n *Node) edit(ctx context.Context, in SessionEdit, change func(*store.Tx, session.Session) error) (SessionDetail, error) {
	err := n.write(ctx, func(tx *store.Tx) error {
		s, err := session.Find(tx.Reader, in.ID)
		if err != nil {
			return err
		}
		if err := store.CheckRevision("session "+s.ID, in.Revision, s.Revision); err != nil {
			return err
		}
		if err := change(tx, s); err != nil || s.Task == "" {
			return err
		}
		return alter(tx, s.Task, nil)
	})
	if err != nil {
		return SessionDetail{}, err
	}
	return n.showSession(ctx, in.SessionID)
}

// reconfigure is edit for a session's options. They are settled outside the
// transaction, so an edit that comes in between makes this one stale.
func (n *Node) reconfigure(ctx context.Context, in SessionEdit, title string, settle func(*launch) error) (d SessionDetail, err error) {
	l := &launch{Node: n}
	if l.session, err = session.Find(n.Store.Read(ctx), in.ID); err != nil {
		return d, err
	}
	if err := cmp.Or(notFromWithin(ctx, l.session.ID), settle(l)); err != nil {
		return d, err
	}
	in.Revision = cmp.Or(in.Revision, l.session.Revision)
	return n.edit(ctx, in, func(tx *store.Tx, _ session.Session) error {
		if err := l.recordSession(tx); err != nil {
			return err
		}
		return l.recordOptions(tx, session.Changed{Title: title, By: access.From(ctx).Name})
	})
}

// EditSessionInput changes what it gives, from the session's next run on.
type EditSessionInput struct {
	SessionEdit
	Title    string   `json:"title,omitempty" value:"TEXT" doc:"a new title"`
	Agent    string   `json:"agent,omitempty" value:"NAME" doc:"another agent"`
	Model    string   `json:"model,omitempty" value:"MODEL" doc:"another model, as PROVIDER/MODEL"`
	Thinking string   `json:"thinking,omitempty" value:"EFFORT" doc:"how hard the model thinks"`
	Mode     string   `json:"mode,omitempty" value:"MODE" doc:"another mode; a looser one takes the approve scope too"`
	Verify   []string `json:"verify,omitempty" value:"COMMAND" doc:"the checks, in place of those that it has; repeatable"`
	CapOptions
}

// EditSession changes a session's title or options.
func EditSession() Op[EditSessionInput, SessionDetail] {
	return define((*Node).editSession, Spec{
		Name: "session edit", Summary: "Change a session's title, agent, model, mode, checks or caps",
		Route: "PATCH /v1/sessions/{id}", Scope: access.Run,
	})
}

func (n *Node) editSession(ctx context.Context, in EditSessionInput) (d SessionDetail, err error) {
	o := Options{Agent: in.Agent, Model: in.Model, Thinking: in.Thinking, Verify: in.Verify, CapOptions: in.CapOptions}
	o.Mode = in.Mode
	if in.Title, err = oneLine("title", in.Title); err != nil {
		return d, err
	}
	if in.Verify != nil && len(in.Verify) == 0 {
		return d, hint.With(hint.Invalidf("a session's checks can be replaced, but not removed"), "Fork it, or start another.")
	}
	if reflect.ValueOf(o).IsZero() {
		return n.renameSession(ctx, RenameInput{in.SessionEdit, in.Title})
	}
	return n.reconfigure(ctx, in.SessionEdit, in.Title, func(l *launch) error {
		return cmp.Or(hint.With(unassigned(l.session), "Change the task: reeve task edit %s", l.session.Task), l.configure(ctx, o))
	})
}

// RenameInput gives a session a title.
type RenameInput struct {
	SessionEdit
	Title string `json:"title" arg:"TITLE" doc:"the new title"`
}

// RenameSession gives a session a title.
func RenameSession() Op[RenameInput, SessionDetail] {
	return define((*Node).renameSession, Spec{
		Name: "session rename", Summary: "Give a session a title", Route: "PUT /v1/sessions/{id}/title", Scope: access.Run,
	})
}

func (n *Node) renameSession(ctx context.Context, in RenameInput) (SessionDetail, error) {
	title, err := oneLine("title", in.Title)
	if err != nil || title == "" {
		return SessionDetail{}, cmp.Or(err, hint.Invalidf("there is no title, nor anything else to change"))
	}
	return n.edit(ctx, in.SessionEdit, func(tx *store.Tx, s session.Session) error {
		return session.Change(tx, s.ID, session.Changed{Title: title, By: access.From(ctx).Name})
	})
}
