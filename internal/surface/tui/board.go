package tui

import (
	"cmp"
	"fmt"
	"strings"

	tea "charm.land/bubbletea/v2"

	"reeve/internal/op"
	"reeve/internal/platform/text"
	"reeve/internal/surface/tui/paint"
	"reeve/internal/work/board"
)

// tasksOfState is how many the board lists of each state, until more are asked for.
const tasksOfState = 30

// A group is the tasks that need the same from a person.
type group struct {
	heading string
	states  []board.State
}

func groups() []group {
	return []group{
		{"Needs you", []board.State{board.Waiting}},
		{"Ready to land", []board.State{board.Verified, board.Done}},
		{"Failed", []board.State{board.Unverified, board.Failed}},
		{"Running", []board.State{board.Running}},
		{"To do", []board.State{board.Open, board.Blocked}},
		{"Over", []board.State{board.Landed, board.Cancelled}},
	}
}

// A boardScreen lists all tasks, with what needs the person first.
type boardScreen struct {
	*app
	table
	search  string
	limit   int
	tasks   map[string]op.Task
	total   int
	reading refresher
}

func (a *app) showBoard() {
	b := &boardScreen{app: a, limit: tasksOfState}
	a.layers = []layer{b}
	b.refresh()
}

func (b *boardScreen) refresh() { b.reading.run(b.app, 0, b.read) }

func (b *boardScreen) read() func() step {
	filter, limit := op.TaskFilter{Search: b.search}, b.limit
	return func() step {
		counts, err := op.CountTasks().Call(b.ctx, b.node, filter)
		states, tasks := byState(counts), map[board.State][]op.Task{}
		for state := range states {
			filter.State = string(state)
			page, errList := op.ListTasks().Call(b.ctx, b.node, op.TasksInput{TaskFilter: filter, Order: op.BoardOrder, Paging: op.Paging{Limit: limit}})
			tasks[state], err = page.Items, cmp.Or(err, errList)
		}
		return func() {
			if err != nil {
				b.fail(err)
			} else {
				b.total = counts.Total
				b.arrange(states, tasks)
			}
		}
	}
}

func (b *boardScreen) arrange(counts map[board.State]int, byState map[board.State][]op.Task) {
	var rows []tableRow
	b.tasks = map[string]op.Task{}
	for _, g := range groups() {
		var listed []tableRow
		total := 0
		for _, state := range g.states {
			total += counts[state]
			for _, t := range byState[state] {
				// The states are read one by one, so a task that moves may be in two.
				if _, twice := b.tasks[t.ID]; !twice {
					b.tasks[t.ID], listed = t, append(listed, tableRow{t.ID, func(picked bool) string { return b.taskLine(t, picked) }})
				}
			}
		}
		if len(listed) == 0 {
			continue
		}
		rows = append(append(rows, fixedRow(b.In(paint.Bold, g.heading)+" "+b.In(paint.Dim, fmt.Sprint(max(total, len(listed)))))), listed...)
		if total > len(listed) {
			rows = append(rows, fixedRow(b.In(paint.Dim, fmt.Sprintf("  and %d more: %s", total-len(listed), either(b.limit < op.MaxPage, "m lists more, and / searches", "/ searches")))))
		}
		rows = append(rows, fixedRow(""))
	}
	b.setRows(rows)
}

// stateMark shows a state by word and shape, as well as by colour.
func (a *app) stateMark(state board.State) string {
	shape, style := stateShape(state)
	return a.Line(style, shape+" "+string(state))
}

func stateShape(state board.State) (shape string, style paint.Style) {
	shape, style = "·", paint.Dim
	switch state {
	case board.Verified, board.Landed:
		shape, style = "✓", paint.Good
	case board.Done, board.Running:
		shape, style = "•", paint.Accent
	case board.Failed, board.Unverified:
		shape, style = "✗", paint.Bad
	case board.Waiting, board.Blocked:
		shape, style = "!", paint.Warn
	}
	return shape, style
}

// taskLine drops its columns from the right as the terminal narrows.
func (b *boardScreen) taskLine(t op.Task, picked bool) string {
	line := b.pointer(picked) + paint.Pad(b.Line(either(picked, paint.Accent.And(paint.Bold), paint.Dim), t.ID), max(6, len(t.ID)+1))
	if shape, style := stateShape(t.State); b.Width < 50 {
		line += b.In(style, shape) + " "
	} else {
		line += paint.Pad(b.stateMark(t.State), 13)
	}
	var figures string
	if d := t.Glance.Diff; b.Width >= 70 {
		size := either(d.Files == 0, "", b.In(paint.Good, fmt.Sprint("+", d.Added))+" "+b.In(paint.Bad, fmt.Sprint("-", d.Deleted)))
		figures = " " + paint.Pad(size, 11) + b.In(paint.Dim, paint.Pad(either(t.Usage.Calls == 0 || t.Usage.CostUSD == nil, "", strings.TrimPrefix(t.Usage.Cost(), "about ")), 8))
	}
	if b.Width >= 120 {
		figures += b.In(paint.Dim, paint.Pad(text.Line(cmp.Or(t.Glance.Agent, t.Agent)), 14)+" "+paint.Pad(text.Line(t.Step), 12)+paint.Pad(ago(t.Updated), 12))
	}
	news := cmp.Or(t.Reason, t.Glance.Activity, either(t.State == board.Done, "on the agent's word: it has no checks", ""))
	words := b.Line(either(picked, paint.Bold, paint.None), t.Title) + "  " + b.Line(paint.Dim, text.Head(news, 400))
	return strings.TrimRight(line+paint.Pad(words, b.Width-paint.Width(line+figures))+figures, " ")
}

func (b *boardScreen) key(k tea.KeyPressMsg) {
	t, ok := b.tasks[b.picked]
	switch name := k.String(); {
	case name == "esc" && b.search != "":
		b.search = ""
		b.refresh()
	case name == "esc", name == "q", name == "ctrl+t":
		b.close(b)
	case name == "tab", name == "i":
		b.showInbox()
	case name == "/":
		b.askFor("Search the tasks", "Words of a title, a description or a label", func(words string) {
			b.search = words
			b.refresh()
		})
	case name == "m":
		b.limit = op.MaxPage
		b.refresh()
	case name == "n":
		b.askFor("A new task", "What to do", func(what string) { b.addTask(what, "") })
	case name == "w":
		b.workBoard()
	case b.move(name), !ok:
	case name == "enter":
		b.showTask(t.ID)
	case name == "d":
		b.review(t.ID).tab = changesTab
	case name == "o":
		b.openConversation(t)
	}
}

func (b *boardScreen) view(height int) frame {
	some := func(words string) string { return either(b.picked == "", "", words) }
	keys := b.keys("enter", some("review"), "d", some("diff"), "o", some("conversation"), "n", "new", "w", "work", "/", "search", "tab", "inbox", "esc", "back")
	return b.framed(height, b.tabs("Board", "Board", b.inboxTab()), b.Line(paint.Dim, text.Dotted(either(b.search == "", "", "“"+b.search+"”"), text.Count(b.total, "task"))), keys, func(rows int) []string {
		if len(b.rows) == 0 && b.tasks != nil {
			return b.Hang("  ", b.In(paint.Dim, either(b.search == "", "The board is empty. Press n to add a task, or import many with `reeve task import FILE`.", "No task has all these words.")))
		}
		return b.lines(rows)
	})
}

// tabs shows which of some names is open, by its brackets too.
func (a *app) tabs(open string, names ...string) string {
	for i, name := range names {
		names[i] = either(name == open, a.In(paint.Accent.And(paint.Bold), "["+name+"]"), a.In(paint.Dim, " "+name+" "))
	}
	return strings.Join(names, " ")
}

func (a *app) openConversation(t op.Task) {
	if t.Session == "" {
		a.flash(t.ID + " has not begun, so it has no conversation yet.")
	} else {
		a.open(t.Session, a.fail)
	}
}
