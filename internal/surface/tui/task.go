package tui

import (
	"cmp"
	"slices"

	tea "charm.land/bubbletea/v2"

	"reeve/internal/op"
	"reeve/internal/surface/tui/paint"
	"reeve/internal/work/board"
)

// The tabs of a task's screen.
const evidenceTab, changesTab = "Evidence", "Changes"

// A taskScreen is one task, to review and to act on.
type taskScreen struct {
	*app
	id       op.TaskID
	task     op.TaskDetail
	goal     *op.GoalDetail
	tab      string
	evidence scroll
	changes  changes
	// seen is the tree of the work that the person has been shown. An approval or a landing is for that alone.
	seen    string
	reading refresher
}

func (a *app) showTask(id string) { a.review(id) }

func (a *app) review(id string) *taskScreen {
	s := &taskScreen{app: a, id: op.TaskID{ID: id}, tab: evidenceTab, evidence: scroll{prose: true}}
	a.push(s)
	s.refresh()
	return s
}

func (s *taskScreen) refresh() { s.reading.run(s.app, 0, s.read) }

func (s *taskScreen) read() func() step {
	return func() step {
		var goal *op.GoalDetail
		t, err := op.ShowTask().Call(s.ctx, s.node, s.id)
		if err == nil && t.Goal == t.ID {
			goal = new(op.GoalDetail)
			*goal, err = op.ShowGoal().Call(s.ctx, s.node, s.id)
		}
		return func() {
			if err != nil && s.task.ID == "" {
				s.close(s)
			}
			if err != nil {
				s.fail(err)
			} else {
				s.adopt(t, goal)
			}
		}
	}
}

func (s *taskScreen) adopt(t op.TaskDetail, goal *op.GoalDetail) {
	s.task, s.goal = t, goal
	// The first line is the title, which the screen has.
	var shown string
	if goal != nil {
		shown = s.cli.Goal(*goal)
	} else {
		shown = s.cli.Task(t)
	}
	s.evidence.setLines(paint.Split(shown)[1:])
	// Each reading of work under way takes a snapshot, so there is none for a tab that is not seen.
	if s.seen == "" && (s.tab == changesTab || isAtRest(t)) {
		s.readChanges()
	}
}

// isStale reports work that is not what the person has been shown.
func (s *taskScreen) isStale() bool {
	return s.seen != "" && s.task.Tree != s.seen && s.task.State != board.Running
}

func (s *taskScreen) key(k tea.KeyPressMsg) {
	name, actions := k.String(), s.actions()
	switch i := slices.IndexFunc(actions, func(a action) bool { return a.key == name }); {
	case name == "esc", name == "q":
		if s.close(s); s.screen() != nil {
			s.screen().refresh()
		}
	case name == "tab", name == "shift+tab", name == "d":
		s.tab = either(s.tab == evidenceTab, changesTab, evidenceTab)
		s.readChanges()
	case i >= 0 && s.task.ID != "":
		actions[i].do()
	case s.tab == evidenceTab:
		s.evidence.key(name)
	default:
		s.changes.key(name)
	}
}

func (s *taskScreen) view(height int) frame {
	pairs := []string{"tab", either(s.tab == evidenceTab, "changes", "evidence"), "n p", either(s.tab == changesTab && len(s.changes.diff.Files) > 1, "next and last file", "")}
	for _, a := range s.actions() {
		pairs = append(pairs, a.key, either(s.task.ID == "", "", a.words))
	}
	title := s.tabs(s.tab, evidenceTab, changesTab) + "  " + s.Line(paint.Bold, cmp.Or(s.task.ID, s.id.ID)+" "+s.task.Title)
	return s.framed(height, title, either(s.task.ID == "", "", s.stateMark(s.task.State)), s.keys(append(pairs, "esc", "back")...), func(rows int) (lines []string) {
		if s.isStale() {
			lines = append(lines, s.In(paint.Warn.And(paint.Bold), "! The work has changed since you opened it. R reads it again."))
		}
		if s.tab == evidenceTab {
			return append(lines, s.excerpt(&s.evidence, rows-len(lines))...)
		}
		return append(lines, s.changes.view(s.app, rows-len(lines))...)
	})
}
