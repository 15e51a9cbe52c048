package tui

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"reeve/internal/agent/session"
	"reeve/internal/guard/rules"
	"reeve/internal/op"
	"reeve/internal/platform/hint"
	"reeve/internal/platform/text"
	"reeve/internal/surface/wording"
)

// maxHandedOver is how many bytes of each part of a conversation a task is told.
const maxHandedOver = 8 << 10

// terms gives a task the conversation's agent, model and checks. It gets the mode too, unless that is for planning.
func (a *app) terms() op.TaskTerms {
	t := a.talk
	terms := op.TaskTerms{Workspace: a.within.Workspace, Dir: a.within.Dir}
	if t.detail.Task == "" {
		terms.Agent, terms.Model, terms.Verify = t.outlook.Agent, t.outlook.Model, t.detail.Options.Verify
		terms.Mode = either(t.outlook.Mode == string(rules.PlanMode), "", t.outlook.Mode)
	}
	return terms
}

// refused returns what to do if a command that was typed at length fails.
func (a *app) refused(typed string) func(error) {
	return func(err error) {
		if a.screen() == nil {
			a.restore(typed)
		}
		if errors.Is(err, hint.Untrusted) {
			a.offerTrust(true, nil)
		} else {
			a.fail(err)
		}
	}
}

// sendToBackground makes a task, and tells it where the conversation stands.
func (a *app) sendToBackground(what string) {
	if t := a.talk; t.detail.Turns == 0 || t.detail.Task != "" {
		a.addTask(what, "")
		return
	}
	a.inTurn(func() func() step {
		return attempt(a, op.RecapSession(), a.talk.session(), func(r op.Recap, err error) {
			if err != nil {
				a.refused("/task " + what)(err)
				return
			}
			var context []string
			for _, part := range [][2]string{{"Earlier", r.Notes}, {"The person last said", r.Request}, {"The agent last said", r.Said}} {
				if part[1] != "" {
					context = append(context, part[0]+":\n"+text.Ends(part[1], maxHandedOver))
				}
			}
			const preface = "This comes from a conversation, of which the end follows for context. Its edits are here only if they were committed.\n\n"
			a.addTask(what, either(len(context) == 0, "", preface)+strings.Join(context, "\n\n"))
		})
	})
}

func (a *app) addTask(what, context string) {
	var in op.AddTaskInput
	in.TaskTerms, in.Title, in.Attachments = a.terms(), session.Title(what), a.composer.attachmentsOf(what)
	in.Description = strings.TrimSpace(either(in.Title == what, "", what) + "\n\n" + context)
	a.inTurn(func() func() step {
		return attempt(a, op.AddTask(), in, func(t op.TaskDetail, err error) {
			if err != nil {
				a.refused("/task " + what)(err)
				return
			}
			a.remark(wording.Plain, fmt.Sprintf("%s goes on in the background, from the last commit and on a branch of its own.%s /open %[1]s",
				t.ID, either(t.Checked(), "", " It has no checks.")))
			a.attendTo(t)
		})
	})
}

func (a *app) setGoal(what string) {
	in := op.GoalInput{Text: what, TaskTerms: a.terms(), Attachments: a.composer.attachmentsOf(what)}
	a.inTurn(func() func() step {
		return attempt(a, op.AddGoal(), in, func(g op.GoalDetail, err error) {
			if err != nil {
				a.refused("/goal " + what)(err)
				return
			}
			budget := cmp.Or(session.Dollars(g.Caps.MaxCost), "its caps")
			a.remark(wording.Plain, fmt.Sprintf("%s is a goal, and may spend up to %s. Any plan comes to your inbox first. /open %[1]s", g.ID, budget))
			a.attendTask(g.ID)
		})
	})
}
