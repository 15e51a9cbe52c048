package tui

import (
	"cmp"
	"errors"
	"os"
	"slices"
	"strings"

	"reeve/internal/op"
	"reeve/internal/platform/hint"
	"reeve/internal/platform/text"
	"reeve/internal/surface/tui/paint"
	"reeve/internal/surface/wording"
	"reeve/internal/work/workspace"
)

func (a *app) banner() {
	a.out.add(alone, paint.Fit(a.In(paint.Accent.And(paint.Bold), "Reeve")+"  "+a.Line(paint.Dim, cmp.Or(os.Getenv("REEVE_SERVER"), fromHome(a.within.Dir))), a.Width))
	a.out.lines = append(a.out.lines, a.keys("?", "help", "@", "file", "!", "shell", "shift+tab", "mode", "ctrl+t", "board")...)
}

// begin comes after the first frame, which waits for nothing. What is typed meanwhile waits in the lane.
func (a *app) begin() {
	n, err := a.cli.Open(a.ctx)
	if err != nil {
		a.giveUp(err)
		return
	} else if a.node = n; n.Store != nil {
		n.Store.Listen()
	}
	a.watchAll()
	switch {
	case a.start.Resume != "":
		a.reopen(a.start.Resume)
	case a.start.Continue:
		a.openLatest()
	default:
		a.greet()
	}
}

// giveUp ends the app for a mistake on its command line.
func (a *app) giveUp(err error) { a.fatal, a.quitting = err, true }

func (a *app) reopen(id string) {
	a.open(id, a.giveUp)
	a.then(func() {
		if wish := (op.OutlookInput{Agent: a.start.Agent, Model: a.start.Model, Mode: a.start.Mode}); wish != (op.OutlookInput{}) {
			a.change(wish, a.giveUp, nil)
		}
		a.loadHistory()
	})
}

func (a *app) openLatest() {
	a.inTurn(func() func() step {
		in := a.outlookInput(op.OutlookInput{})
		return func() step {
			var page op.Page[op.Session]
			o, err := op.ShowOutlook().Call(a.ctx, a.node, in)
			if err == nil && o.Workspace != "" {
				page, err = op.ListSessions().Call(a.ctx, a.node, op.SessionsInput{Workspace: o.Workspace, NoTasks: true, Paging: op.Paging{Limit: 20}})
			}
			return func() {
				if i := slices.IndexFunc(page.Items, func(s op.Session) bool { return isConversation(s) && s.Dir == o.Dir }); i >= 0 {
					a.reopen(page.Items[i].ID)
				} else {
					a.giveUp(cmp.Or(err, hint.With(hint.Invalidf("no session has worked in this folder lately"), "Start one with reeve, and find others there with /resume.")))
				}
			}
		}
	})
}

// greet sees to whatever is missing for a new conversation.
func (a *app) greet() {
	a.inTurn(func() func() step {
		return attempt(a, op.ShowOutlook(), a.outlookInput(a.talk.wish), func(o op.Outlook, err error) {
			if err != nil && a.node.Remote != nil && a.within.Dir != "" && hint.IsInvalid(err) {
				a.chooseWorkspace(err)
				return
			} else if err != nil {
				a.giveUp(err)
				return
			}
			a.talk.outlook = o
			if a.within.Dir == "" {
				a.out.remark(wording.Plain, "The work is in "+o.Dir)
			}
			if a.loadHistory(); o.Unchosen && !a.hasTyped() {
				a.setUp()
				return
			} else if o.Problem != "" {
				a.out.remark(wording.Warn, o.Problem+". /setup finds a model.")
			}
			a.offerTrust(false, nil)
		})
	})
}

// hasTyped reports a person who has begun to type, and whose keys no dialog may take.
func (a *app) hasTyped() bool { return !a.lastKey.IsZero() }

func fromHome(dir string) string {
	if rest, ok := strings.CutPrefix(dir+"/", os.Getenv("HOME")+"/"); ok && os.Getenv("HOME") != "" {
		return strings.TrimSuffix("~/"+rest, "/")
	}
	return dir
}

// chooseWorkspace is for a server that lacks the folder that the person is in.
func (a *app) chooseWorkspace(why error) {
	do(a, op.ListWorkspaces(), op.WorkspacesInput{}, func(page op.Page[workspace.Workspace]) {
		if len(page.Items) == 0 {
			a.giveUp(hint.With(errors.Join(why, errors.New("and the server has no workspace")), "Add one with: reeve workspace add PATH"))
			return
		}
		p := a.pick("Which of the server's workspaces?", "None matches.")
		for _, w := range page.Items {
			p.all = append(p.all, choice{label: w.Name, detail: w.Path, act: func() {
				a.within = op.Within{Workspace: w.ID}
				a.greet()
			}})
		}
		p.dismissed = func() { a.giveUp(why) }
		p.filter()
	})
}

// offerTrust shows what a repository's settings would run, if anything. Unless it is
// asked to, it does so only in a new workspace and after a change, and else says a line.
func (a *app) offerTrust(asked bool, next step) {
	goOn := func() {
		if next != nil {
			next()
		}
	}
	call(a, op.InspectFolder(), a.within, func(found op.Inspection) {
		switch {
		case found.Trusted || len(found.Parts()) == 0:
			if asked {
				a.remark(wording.Plain, either(found.Trusted, "This repository's settings are trusted.", "This repository has no settings that need trust."))
			}
			goOn()
		case !asked && next == nil && (a.hasTyped() || a.talk.outlook.Workspace != "" && !found.Changed):
			a.out.remark(wording.Warn, "Part of this repository's settings is ignored ("+strings.Join(found.Parts(), ", ")+"). /trust shows it.")
		default:
			body := []string{"  " + a.Line(paint.Dim, found.Root)}
			for _, term := range found.Terms() {
				body = append(body, "  "+a.In(paint.Dim, paint.Pad(either(term.Under, "  ", "")+oneLine(term.Name), 10))+oneLine(term.Value))
			}
			trust := func() {
				do(a, op.TrustWorkspace(), op.TrustInput{Dir: found.Root, Digest: found.Digest}, func(op.Trust) {
					a.out.remark(wording.Good, "Trusted: "+text.Line(found.Root))
					a.lookAhead()
					goOn()
				})
			}
			title := either(found.Changed, "This repository's settings have changed. Trust them?", "This repository has settings that run commands. Trust them?")
			p := a.choose(title, body, choice{label: "Not now", detail: "they are ignored until /trust", act: goOn}, choice{label: "Trust them", detail: "until they change", act: trust})
			p.dismissed = goOn
			p.beWary()
		}
	})
}
