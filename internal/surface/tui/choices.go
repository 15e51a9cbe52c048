package tui

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"reeve/internal/agent/session"
	"reeve/internal/guard/rules"
	"reeve/internal/op"
	"reeve/internal/platform/config"
	"reeve/internal/platform/hint"
	"reeve/internal/platform/text"
	"reeve/internal/surface/wording"
)

// lookAhead reads what the next message would get.
func (a *app) lookAhead() {
	t := a.talk
	t.foreseeing.run(a, 0, func() func() step {
		changes := t.changes
		return attempt(a, op.ShowOutlook(), a.outlookInput(t.wish), func(o op.Outlook, err error) {
			switch {
			case a.talk != t, errors.Is(err, hint.Unavailable):
			case err != nil:
				a.fail(err)
			case a.lane.busy, changes != t.changes:
				// This may be from before a change of the person's.
				a.then(a.lookAhead)
			default:
				t.outlook = o
			}
		})
	})
}

func (a *app) outlookInput(wish op.OutlookInput) op.OutlookInput {
	if a.talk.id != "" {
		return op.OutlookInput{Session: a.talk.id}
	}
	wish.Within = a.within
	return wish
}

// change sets the agent, the model or the mode that the next message gets.
func (a *app) change(to op.OutlookInput, failed func(error), next step) {
	a.inTurn(func() func() step {
		t := a.talk
		wish := op.OutlookInput{Agent: cmp.Or(to.Agent, t.wish.Agent, t.outlook.Agent), Model: cmp.Or(to.Model, either(to.Agent == "", t.wish.Model, "")), Mode: cmp.Or(to.Mode, t.wish.Mode)}
		ask := a.outlookInput(wish)
		edit := op.EditSessionInput{SessionEdit: op.SessionEdit{SessionID: t.session()}, Agent: to.Agent, Model: to.Model, Mode: to.Mode}
		return func() step {
			var o op.Outlook
			var err error
			if edit.ID != "" {
				_, err = op.EditSession().Call(a.ctx, a.node, edit)
			}
			if err == nil {
				o, err = op.ShowOutlook().Call(a.ctx, a.node, ask)
			}
			return func() {
				if err != nil {
					failed(err)
					return
				}
				t.changes++
				if t.wish, t.outlook, a.composer.commands = wish, o, nil; o.Problem != "" && to.Mode == "" {
					a.out.remark(wording.Warn, o.Problem)
				}
				if t.running {
					a.flash("That holds once this turn is over. Esc ends it now.")
				}
				if next != nil {
					next()
				}
			}
		}
	})
}

// cycleMode never passes through full, which takes the sandbox away.
func (a *app) cycleMode() {
	a.then(func() {
		o := a.talk.outlook
		modes := slices.DeleteFunc(slices.Clone(o.Modes), func(mode string) bool { return mode == string(rules.FullMode) })
		if len(modes) > 0 {
			a.change(op.OutlookInput{Mode: modes[(slices.Index(modes, o.Mode)+1)%len(modes)]}, a.fail, nil)
		}
	})
}

// changing returns a choice that makes a change.
func (a *app) changing(label, detail, current string, to op.OutlookInput) choice {
	return choice{label: label, detail: text.Dotted(either(label == current, "now", ""), detail), act: func() { a.change(to, a.fail, nil) }}
}

func (a *app) chooseMode(name string) {
	if name != "" {
		a.change(op.OutlookInput{Mode: name}, a.fail, nil)
		return
	}
	p, o := a.choose("What may the agent do unasked?", nil), a.talk.outlook
	for _, mode := range o.Modes {
		p.choices = append(p.choices, a.changing(mode, map[string]string{
			"plan": "read, and put a plan to you", "ask": "read; it asks before each edit and command", "edits": "edit; it asks before each command",
			"sandboxed": "edit, and run commands in the sandbox", "auto": "as sandboxed, and a model answers the safe asks", "full": "anything, with no sandbox",
		}[mode], o.Mode, op.OutlookInput{Mode: mode}))
	}
	p.at = max(slices.Index(o.Modes, o.Mode), 0)
}

func (a *app) chooseAgent(name string) {
	if name != "" {
		a.change(op.OutlookInput{Agent: name}, a.fail, nil)
		return
	}
	p := a.pick("Which agent?", "Looking…")
	call(a, op.ListAgents(), op.AgentsInput{Within: a.within}, func(page op.Page[op.ListedAgent]) {
		var missing []choice
		for _, agent := range page.Items {
			if agent.Installed != nil && !*agent.Installed {
				missing = append(missing, choice{label: agent.Name, detail: "not installed", act: func() {
					a.out.remark(wording.Warn, "Install it with: reeve agent install "+agent.Name)
				}})
			} else {
				p.all = append(p.all, a.changing(agent.Name, agent.Description, a.talk.outlook.Agent, op.OutlookInput{Agent: agent.Name}))
			}
		}
		p.all, p.empty = append(p.all, missing...), "None matches."
		p.filter()
	})
}

func (a *app) chooseModel(name string) {
	if name != "" {
		a.change(op.OutlookInput{Model: name}, a.fail, nil)
		return
	}
	o := a.talk.outlook
	p := a.pick("Which model?", "None is known. Type the name of one.")
	p.other = func(typed string) choice { return a.changing(typed, "as typed", "", op.OutlookInput{Model: typed}) }
	offer := func(models []string) {
		for _, model := range models {
			p.all = append(p.all, a.changing(model, "", o.Model, op.OutlookInput{Model: model}))
		}
		p.filter()
	}
	if offer(o.Models); o.Agent != config.BuiltinAgent {
		call(a, op.ListAgents(), op.AgentsInput{Within: a.within}, func(page op.Page[op.ListedAgent]) {
			if i := slices.IndexFunc(page.Items, func(agent op.ListedAgent) bool { return strings.EqualFold(agent.Name, o.Agent) }); i >= 0 {
				offer(page.Items[i].Models)
			}
		})
	}
}

func (a *app) plan(what string) {
	failed := func(err error) {
		a.restore(what)
		a.fail(err)
	}
	a.change(op.OutlookInput{Mode: string(rules.PlanMode)}, failed, func() {
		if what != "" {
			a.send(what, session.FollowUp)
		}
	})
}
