package tui

import (
	"slices"
	"strings"

	"reeve/internal/op"
	"reeve/internal/surface/wording"
	"reeve/internal/work/verify"
)

// verify runs the checks on the files as they are. A command becomes the session's check.
func (a *app) verify(check string) {
	t := a.talk
	switch {
	case t.detail.Task != "" && check == "":
		do(a, op.VerifyTask(), op.TaskID{ID: t.detail.Task}, a.attendTo)
	case check != "":
		a.withSession(func() {
			do(a, op.EditSession(), op.EditSessionInput{SessionEdit: op.SessionEdit{SessionID: t.session()}, Verify: []string{check}}, func(s op.SessionDetail) {
				t.detail = s
				a.runChecks(s.Options.Verify)
			})
		}, a.refused("/verify "+check))
	case len(t.detail.Options.Verify) > 0:
		a.runChecks(t.detail.Options.Verify)
	default:
		do(a, op.InspectFolder(), a.within, func(found op.Inspection) {
			if len(found.Checks) > 0 {
				a.runChecks(found.Checks)
			} else {
				a.askFor("Which command must pass?", "such as: make test", a.verify).Insert(found.Suggested)
			}
		})
	}
}

// runChecks starts a run with no prompt, in which a failure goes back to the agent as in any other.
func (a *app) runChecks(checks []string) {
	t := a.talk
	if t.detail.Turns == 0 || t.running {
		a.out.remark(wording.Plain, "From the next message on, work is done only if this passes: "+strings.Join(checks, "; "))
		return
	}
	// The question is whether the files pass, whenever they were changed.
	in := op.RunInput{Session: t.id, Options: op.Options{AllowEmpty: true}}
	if last := t.detail.Result; last == nil || !slices.EqualFunc(last.Checks, checks, func(r verify.Result, check string) bool { return r.Command == check }) {
		in.Verify = checks
	}
	begun := t.expect()
	do(a, op.StartRun(), in, func(started op.Started) {
		if !started.Repeated {
			begun()
			a.attend(started)
		} else if t.detail.Result != nil {
			a.out.remark(wording.Plain, "Nothing was run, since the last result stands:")
			a.out.painted(a.cli.Verdict(*t.detail.Result))
		}
	})
}
