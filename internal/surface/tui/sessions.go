package tui

import (
	"slices"
	"strconv"

	"reeve/internal/op"
	"reeve/internal/platform/hint"
	"reeve/internal/platform/text"
	"reeve/internal/surface/tui/paint"
	"reeve/internal/surface/wording"
)

// foundSessions is how many a search offers.
const foundSessions = 50

// newConversation keeps the agent, model and mode, unless they were a task's.
func (a *app) newConversation() {
	was := a.talk
	wish := op.OutlookInput{Agent: was.outlook.Agent, Model: was.outlook.Model, Mode: was.outlook.Mode}
	if was.detail.Task != "" {
		wish = op.OutlookInput{Agent: a.start.Agent, Model: a.start.Model, Mode: a.start.Mode}
	}
	a.leaveTalk(a.newTalk(wish))
	do(a, op.ShowOutlook(), a.outlookInput(wish), func(o op.Outlook) {
		a.talk.outlook = o
		a.heading("New conversation", fromHome(o.Dir))
	})
}

// findSession lists the latest conversations, and searches all that was said in any.
func (a *app) findSession(words string) {
	p, here := a.pick("Which conversation?", "Looking…"), a.talk.outlook.Workspace
	var reading refresher
	p.search = func(string) {
		reading.run(a, 0, func() func() step {
			query := p.query.Expanded()
			return func() step {
				found, err := a.sessionsLike(query, here)
				return func() {
					if p.empty = either(query == "", "There is none here yet. A search looks in every workspace.", "None has these words."); err != nil {
						p.empty = text.Line(err.Error())
					}
					p.set(found)
				}
			}
		})
	}
	p.query.Insert(words)
	p.filter()
}

// isConversation leaves out a subagent's session, and one that was made only to look for a file.
func isConversation(s op.Session) bool {
	return s.Parent == "" && (s.Turns > 0 || s.Queued > 0 || s.Status != op.Idle)
}

// sessionsLike runs beside the loop.
func (a *app) sessionsLike(query, workspace string) (found []choice, err error) {
	add := func(s op.Session, snippet string) {
		if isConversation(s) {
			detail := text.Dotted(either(s.Status == op.Idle, "", string(s.Status)), ago(s.Updated), s.Task, either(snippet == s.Title, "", snippet), text.Count(s.Turns, "turn"))
			found = append(found, choice{label: text.Shorten(s.Title, 48), detail: detail, act: func() { a.open(s.ID, a.fail) }})
		}
	}
	paging := op.Paging{Limit: foundSessions}
	if text.Line(query) == "" {
		page, err := op.ListSessions().Call(a.ctx, a.node, op.SessionsInput{Workspace: workspace, NoTasks: true, Paging: paging})
		for _, s := range page.Items {
			add(s, "")
		}
		return found, err
	}
	page, err := op.SearchSessions().Call(a.ctx, a.node, op.SearchInput{Query: query, Paging: paging})
	for _, match := range page.Items {
		add(match.Session, match.Snippet)
	}
	return found, err
}

// turnIn reads the number of a turn, which is 0 if none is given.
func (a *app) turnIn(argument string) (turn int, ok bool) {
	turn, err := strconv.Atoi(argument)
	if argument != "" && (err != nil || turn < 1) {
		a.fail(hint.With(hint.Invalidf("%.40q is not a turn", argument), "Give its number, counted from 1, or none."))
		return 0, false
	}
	return turn, true
}

func (a *app) fork(argument string) {
	if turn, ok := a.turnIn(argument); ok {
		do(a, op.ForkSession(), op.ForkInput{SessionID: a.talk.session(), Turn: turn}, func(s op.SessionDetail) { a.open(s.ID, a.fail) })
	}
}

func (a *app) rename(title string) {
	do(a, op.RenameSession(), op.RenameInput{SessionEdit: op.SessionEdit{SessionID: a.talk.session()}, Title: title}, func(s op.SessionDetail) {
		a.out.remark(wording.Plain, "Renamed to: "+s.Title)
	})
}

func (a *app) compact(focus string) {
	done := a.errand("Compacting")
	// In the lane, since a message that came meanwhile would find the session held.
	a.inTurn(func() func() step {
		return attempt(a, op.CompactSession(), op.CompactInput{SessionID: a.talk.session(), Focus: focus}, func(c op.Compaction, err error) {
			if done(); err != nil {
				a.fail(err)
			} else if c.Done == nil {
				a.out.remark(wording.Plain, c.Report)
			}
		})
	})
}

func (a *app) askAside(question string) {
	slowly(a, "Side question: "+question, op.AskAside(), op.SideInput{SessionID: a.talk.session(), Question: question}, func(side op.SideAnswer) {
		narrower := a.Painter
		narrower.Width -= 2
		lines := slices.Concat(narrower.Hang("", a.Line(paint.Bold, question)), narrower.Markdown(side.Answer), []string{a.In(paint.Dim, "The agent has not seen this · "+side.Usage.Cost())})
		for i, line := range lines {
			lines[i] = a.In(paint.Accent, "┆ ") + line
		}
		a.out.add(alone, lines...)
	})
}
