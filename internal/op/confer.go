package op

import (
	"cmp"
	"context"
	"errors"

	"reeve/internal/agent/ask"
	"reeve/internal/agent/builtin"
	"reeve/internal/agent/confer"
	"reeve/internal/agent/session"
	"reeve/internal/agent/tool"
	"reeve/internal/guard/rules"
	"reeve/internal/platform/store"
	"reeve/internal/platform/text"
	"reeve/internal/work/verify"
)

const planMode = string(rules.PlanMode)

// addConferring lets the built-in agent ask questions, and in plan mode put a plan. A
// task's agent does both through the board, and a child through its parent.
func (o outfitter) addConferring(ctx context.Context, k *kit) error {
	if o.client == nil || o.task != nil || o.lineage != nil {
		return nil
	}
	asker := func(ctx context.Context, q ask.Question) (ask.Ask, error) {
		q.Summary = text.Shorten(o.runner.Mask(q.Summary), 200)
		return o.gate.Ask(ctx, o.runner, q)
	}
	k.Shelves = append(k.Shelves, tool.Shelve("asking the user", confer.Questions(asker)))
	var note builtin.Noted
	var err error
	if mode := o.workingMode(); o.run.Mode == planMode && mode != "" {
		k.Extra, note = append(k.Extra, confer.Plan(asker, mode, o.approve)), confer.Planning()
	} else if o.run.Mode != planMode {
		note, err = o.afterPlanning(ctx)
	}
	k.Tell = append(k.Tell, func(context.Context, session.Input) (builtin.Noted, error) { return note, nil })
	return err
}

// workingMode is the one in which a plan is carried out, or "" for an agent that only ever plans.
func (l *launch) workingMode() string {
	for _, mode := range []string{cmp.Or(l.pin.Permissions.Mode, l.before.settingsMode), string(rules.SandboxedMode), string(rules.AskMode)} {
		if mode != planMode && l.pin.Permissions.Mode != planMode && l.ws.settings.Restrictions.CheckMode(mode) == nil {
			return mode
		}
	}
	return ""
}

// afterPlanning returns the note that is due if the last turn was in plan mode.
func (l *launch) afterPlanning(ctx context.Context) (note builtin.Noted, err error) {
	r := l.Store.Read(ctx)
	turn, began, err := session.LastKept[session.TurnStarted](r, l.session.ID)
	if err != nil || turn.Mode != planMode {
		return note, err
	}
	approved, seq, err := session.LastKept[confer.Approved](r, l.session.ID)
	if seq < began {
		approved = confer.Approved{}
	}
	return approved.Note(), err
}

// approve changes the session's mode, and ends the turn. The run goes on in that mode,
// under the same caps, and is then held to the workspace's checks.
func (o outfitter) approve(ctx context.Context, a confer.Approved) error {
	err := o.runner.Write(ctx, func(tx *store.Tx) error {
		standing, err := chosen(tx.Reader, o.session.ID, false)
		standing.Mode = a.Mode
		return cmp.Or(err, tx.Append(o.session.ID, a, Configured{standing.Options}))
	})
	return cmp.Or(err, errors.Join(&session.Halt{Outcome: session.Interrupted, Reason: "the plan is approved, and the work goes on in " + a.Mode + " mode"}, verify.ErrRelaunch))
}
