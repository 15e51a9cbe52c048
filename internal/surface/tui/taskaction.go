package tui

import (
	"cmp"
	"fmt"

	"reeve/internal/agent/session"
	"reeve/internal/op"
	"reeve/internal/platform/text"
	"reeve/internal/surface/tui/paint"
	"reeve/internal/surface/wording"
	"reeve/internal/work/board"
	"reeve/internal/work/review"
)

// An action is something that can be done to the task as it stands.
type action struct {
	key, words string
	do         step
}

func (s *taskScreen) actions() (all []action) {
	t := s.task
	add := func(when bool, key, words string, do step) {
		if when {
			all = append(all, action{key, words, do})
		}
	}
	planned := s.goal != nil && s.goal.Proposal != nil
	reviewed := len(t.Asks) > 0 && isReview(t.Asks[0])
	// What has not been shown can't be accepted.
	shown := !planned && !s.isStale() && (s.seen != "" || t.Tree == "")
	finished := t.State == board.Verified || t.State == board.Done
	add(s.isStale(), "R", "read the new work", func() {
		s.seen = ""
		s.refresh()
	})
	add(len(t.Asks) > 0 && !reviewed, "a", "answer", func() { s.showAsk(t.Asks[0]) })
	add(planned, "a", "approve the plan", s.approvePlan)
	add(shown && (reviewed || finished), "a", "approve", s.approve)
	add(shown && (reviewed || finished) && t.Shares == "" && !t.Serves(), "l", "land", s.land)
	add(s.tab == changesTab && s.changes.picked != "", "c", "comment on the line", s.commentOnLine)
	add(s.tab == evidenceTab, "c", "comment", s.comment)
	add(planned || reviewed || finished || t.Review.Open.Drafts > 0 && t.State != board.Landed, "r", "ask for changes", s.askForChanges)
	add(t.Session != "", "o", "conversation", func() { s.openConversation(t.Task) })
	add(t.State == board.Open && (t.Held || t.Unattended), "s", "start", func() {
		if t.Held {
			do(s.app, op.StartTask(), s.id, s.acted(""))
		} else {
			s.attendTo(t)
		}
	})
	add(t.State.GaveUp(), "s", "retry", func() { do(s.app, op.RetryTask(), s.id, s.acted("")) })
	add(!t.State.Ended(), "x", "cancel", func() {
		s.confirm("Cancel "+t.ID+"? Its work is kept.", nil, "Cancel it", func() { do(s.app, op.CancelTask(), s.id, s.acted("")) })
	})
	return all
}

// acted returns what follows an action: the task is worked on if it is due, and read again.
func (s *taskScreen) acted(words string) func(op.TaskDetail) {
	return func(t op.TaskDetail) {
		if words != "" {
			s.remark(wording.Good, words)
		}
		s.attendTo(t)
		s.refresh()
	}
}

func (a *app) confirm(question string, body []string, yes string, act step) {
	a.choose(question, body, choice{label: yes, act: act}, choice{label: "Not now"})
}

// grounds says in a few lines what a yes would accept.
func (s *taskScreen) grounds() []string {
	t := s.task
	proof := either(t.Result != nil && t.Result.Outcome == session.Verified, s.In(paint.Good, "✓ its checks have passed"), s.In(paint.Warn, "! nothing has proved it"))
	lines := []string{"  " + text.Dotted(proof, s.changes.size(s.app), s.In(paint.Dim, "tree "+text.Head(text.Line(s.seen), 10)))}
	for _, flag := range t.Flags {
		lines = append(lines, s.Hang("  "+s.In(paint.Warn, "! "), text.Line("flagged: "+flag.String()))...)
	}
	return lines
}

func (s *taskScreen) approve() {
	seen := op.SeenTask{TaskID: s.id, Tree: s.seen}
	s.confirm("Approve "+s.task.ID+"?", s.grounds(), "Approve it", func() { do(s.app, op.ApproveTask(), seen, s.acted("Approved.")) })
}

func (s *taskScreen) approvePlan() {
	seen := op.SeenPlan{TaskID: s.id, Revision: s.goal.Proposal.Revision}
	s.confirm("Go ahead with this plan?", nil, "Go ahead", func() {
		do(s.app, op.ApproveGoal(), seen, func(g op.GoalDetail) { s.attendTask(g.ID) })
	})
}

func (s *taskScreen) land() {
	way := func(label, strategy string) choice {
		in := op.LandTaskInput{SeenTask: op.SeenTask{TaskID: s.id, Tree: s.seen}, LandOptions: op.LandOptions{Strategy: strategy}}
		return choice{label: label, act: func() { do(s.app, op.LandTask(), in, s.acted("")) }}
	}
	title := fmt.Sprintf("Land %s on %s?", s.task.ID, cmp.Or(s.task.Repositories[0].Base, "its target")) + either(s.task.Checked(), " The checks run again on the result.", "")
	s.choose(title, s.grounds(), way("Land it", ""), way("Squash, and land it", "squash"), way("Rebase, and land it", "rebase"), choice{label: "Not now"})
}

func (s *taskScreen) comment() {
	s.askFor("A comment on "+s.task.ID, "What to note", func(words string) {
		do(s.app, op.CommentOnTask(), op.CommentInput{TaskText: op.TaskText{TaskID: s.id, Text: words}}, s.acted("The comment is added."))
	})
}

// askForChanges sends the comments on lines too, and needs no words of its own if there are any.
func (s *taskScreen) askForChanges() {
	drafts := s.task.Review.Open.Drafts
	p := s.askFor("What is to change?"+either(drafts == 0, "", " Your "+text.Count(drafts, "comment")+" on lines will be sent too."), "The agent reads this", func(words string) {
		said := op.TaskText{TaskID: s.id, Text: words}
		if s.goal != nil && s.goal.Proposal != nil {
			do(s.app, op.RejectGoal(), said, func(g op.GoalDetail) { s.attendTask(g.ID) })
		} else {
			do(s.app, op.SendNotes(), op.SendNotesInput{TaskText: said}, func(sent op.SentNotes) {
				s.seen = ""
				s.acted("It has gone back to the agent.")(sent.Task)
			})
		}
	})
	if drafts > 0 {
		p.Insert("See my comments.")
	}
}

func (s *taskScreen) commentOnLine() {
	at := s.changes.places[s.changes.picked]
	in := op.CommentOnLineInput{LineInput: op.LineInput{TaskID: s.id, File: at.File, Line: at.Line, Side: string(at.Side)}, From: s.changes.diff.From, To: s.changes.diff.To}
	s.askFor("A comment on "+at.File+either(at.Line == 0, "", fmt.Sprint(":", at.Line)), "It is a draft until you ask for changes", func(words string) {
		in.Text = words
		do(s.app, op.CommentOnLine(), in, func(review.Note) {
			s.readChanges()
			s.refresh()
		})
	})
}
