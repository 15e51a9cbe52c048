package tui

import (
	"cmp"
	"fmt"
	"slices"

	"reeve/internal/agent/session"
	"reeve/internal/agent/tool"
	"reeve/internal/platform/text"
	"reeve/internal/surface/tui/paint"
)

// At most so many lines are shown of what runs, of its output, of the to-dos and of the queue.
const liveCalls, liveOutput, liveTodos, liveQueued = 4, 5, 6, 4

// liveLines are what is under way. If they don't fit, the answer loses its start.
func (a *app) liveLines(room int) []string {
	t := a.talk
	var above, below []string
	if pending := t.draft.pending(a.Painter); len(pending) > 0 {
		above = slices.Concat(a.out.gap(either(t.draft.stream.Started(), answer, alone)), a.Reflow(last(pending, room)))
	} else if len(t.asks) == 0 {
		if above = a.runningLines(); len(above) > 0 {
			above = slices.Concat(a.out.gap(doings), above)
		}
	}
	if len(t.asks) == 0 {
		below = slices.Concat(a.activityLines(), a.todoLines(t.gauge.Todos))
	}
	if below = append(below, a.queueLines()...); len(below) > 0 {
		below = append([]string{""}, below...)
	}
	below = first(below, room)
	return append(last(above, room-len(below)), below...)
}

func (a *app) runningLines() (lines []string) {
	t := a.talk
	for _, c := range last(t.calls, liveCalls) {
		lines = append(lines, callLine(&a.Painter, a.In(paint.Dim, "○"), c.Tool, c.Summary, ""))
		lines = append(lines, a.outputLines(t.printed[c.CallID])...)
	}
	lines = append(lines, a.outputLines(t.printed[""])...)
	if thought := paint.Split(paint.Clean(t.draft.thinking)); t.draft.said.Len() == 0 && len(thought) > 0 {
		lines = append(lines, last(a.Hang("  ", a.In(paint.Dim.And(paint.Italic), thought[len(thought)-1])), 2)...)
	}
	if a.shell != nil {
		lines = append(lines, a.outputLines(text.Tail(a.shell.output(), 4<<10))...)
	}
	return lines
}

func (a *app) outputLines(output string) (lines []string) {
	for _, line := range last(paint.Split(paint.Clean(output)), liveOutput) {
		lines = append(lines, a.In(paint.Dim, "  │ "+line))
	}
	return lines
}

func (a *app) activityLines() (lines []string) {
	t := a.talk
	if t.cutOff && t.running {
		lines = append(lines, a.spinning("The server can't be reached. Reeve keeps trying", t.since, ""))
	} else if at := t.detail.ResumeAt; !at.IsZero() {
		lines = append(lines, a.In(paint.Warn, "! ")+"Waiting for the provider's quota, until "+at.Local().Format("15:04 on 2 Jan")+a.In(paint.Dim, " · esc stops"))
	} else if t.running {
		lines = append(lines, a.spinning(cmp.Or(t.doing, "Starting"), t.since, "esc interrupts"))
	}
	if a.shell != nil {
		lines = append(lines, a.spinning(a.shell.script, a.shell.since, "esc stops"))
	}
	for _, e := range t.errands {
		lines = append(lines, a.spinning(e.doing, e.since, ""))
	}
	// The first is the one that the lane is at.
	for _, typed := range first(last(a.composer.underWay, len(a.composer.underWay)-1), liveQueued) {
		lines = append(lines, a.In(paint.Dim, "  ↳ next: ")+text.Line(text.Head(typed, 500)))
	}
	return lines
}

func isOpenTodo(t tool.Todo) bool { return t.Status == "pending" || t.Status == "in_progress" }

// todoLines show the to-dos around the first that is open, for as long as one is.
func (a *app) todoLines(todos []tool.Todo) []string {
	open := slices.IndexFunc(todos, isOpenTodo)
	if open < 0 {
		return nil
	}
	from := min(max(open-1, 0), max(len(todos)-liveTodos, 0))
	lines := todoList(&a.Painter, first(todos[from:], liveTodos))
	if hidden := len(todos) - len(lines); hidden > 0 {
		lines = append(lines, a.In(paint.Dim, fmt.Sprintf("    and %d more", hidden)))
	}
	return lines
}

func todoList(p *paint.Painter, todos []tool.Todo) (lines []string) {
	for _, t := range todos {
		mark, style := "○", paint.None
		switch t.Status {
		case "in_progress":
			mark, style = p.In(paint.Accent, "▸"), paint.Bold
		case "completed":
			mark, style = p.In(paint.Good, "✓"), paint.Dim
		case "cancelled":
			mark, style = p.In(paint.Dim, "✗"), paint.Dim.And(paint.Struck)
		}
		lines = append(lines, "  "+mark+" "+p.Line(style, t.Content))
	}
	return lines
}

func (a *app) queueLines() (lines []string) {
	waiting := a.talk.waiting()
	for _, q := range first(waiting, liveQueued) {
		lines = append(lines, a.In(paint.Dim, "  ↳ "+deliveryWords(q.Delivery)+": ")+text.Line(text.Head(q.Text, 500)))
	}
	if len(waiting) > 0 {
		more := either(len(waiting) > liveQueued, fmt.Sprintf("and %d more", len(waiting)-liveQueued), "")
		lines = append(lines, a.In(paint.Dim, "    "+text.Dotted(more, "↑ edits the last", "/queue has them all")))
	}
	return lines
}

func deliveryWords(d session.Delivery) string {
	return cmp.Or(map[session.Delivery]string{session.Steer: "at the next step", session.Interrupt: "now"}[d], "after this turn")
}
