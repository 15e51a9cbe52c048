package tui

import (
	"maps"
	"slices"
	"strings"
	"syscall"

	tea "charm.land/bubbletea/v2"

	"reeve/internal/op"
	"reeve/internal/platform/text"
	"reeve/internal/surface/tui/paint"
	"reeve/internal/work/board"
)

// quit leaves, after asking what is to become of any work under way.
func (a *app) quit() {
	if a.leaving {
		// Whatever the lane waits for may be a server that does not answer.
		a.quitAtOnce()
		return
	} else if a.leaving = true; a.lane.busy {
		a.flash("Waiting for what you asked for before. Ctrl-D quits at once.")
	}
	a.then(func() {
		t := a.talk
		a.leaving, a.notice = false, nil
		others := slices.DeleteFunc(slices.Sorted(maps.Keys(a.workers)), func(name string) bool { return name == t.id || a.workers[name].idle })
		if !t.running && len(others) == 0 {
			a.leave("")
			return
		}
		var work []string
		if t.running {
			work = append(work, "this conversation")
		}
		for _, name := range others {
			work = append(work, either(board.IsID(name) || strings.Contains(name, " "), name, "session "+name))
		}
		a.choose("Work is under way: "+strings.Join(work, ", "), nil,
			choice{label: "Leave it running", detail: "it goes on without this terminal, within its caps", act: func() { a.leave("The work goes on. ") }},
			choice{label: "Stop it", detail: "nothing is lost, and it can go on later", act: func() { a.stopAndLeave(others) }},
			choice{label: "Stay"},
		)
	})
}

func (a *app) stopAndLeave(others []string) {
	for _, name := range others {
		if w := a.workers[name]; w != nil {
			_ = w.Process.Signal(syscall.SIGTERM) // It may have ended by itself.
		}
	}
	if t := a.talk; t.running && !slices.Contains(others, t.detail.Task) {
		// A message that waits would start the next turn.
		a.takeBack(t.queue...)
		do(a, op.CancelSession(), t.session(), func(op.SessionDetail) { a.leave("The work is stopped. ") })
	} else {
		a.leave("The work is stopped. ")
	}
}

func (a *app) leave(words string) {
	a.quitting, a.layers = true, nil
	if t := a.talk; t.detail.Turns > 0 || t.running {
		a.parting = []string{"", words + "Come back with: reeve --resume " + text.Line(t.id)}
	} else if words != "" {
		a.parting = []string{"", words + "See it with: reeve task list"}
	}
}

// quitAtOnce waits for nothing in the lane.
func (a *app) quitAtOnce() {
	a.leave("")
	a.lane = lane{}
}

// unsent lists what was typed and would be lost with the app, however that ends.
func (a *app) unsent() (lines []string) {
	c := &a.composer
	for _, part := range [][2]string{{"Perhaps not sent:", strings.Join(c.underWay, "\n")}, {"Not sent:", c.Expanded()}} {
		if words := strings.TrimSpace(part[1]); words != "" {
			lines = append(lines, "", a.In(paint.Dim, part[0]), text.Clean(words))
		}
	}
	return lines
}

// leaveWhenDone quits once all that was asked for is on disk, and all that was said is printed.
func (a *app) leaveWhenDone() {
	if a.quitting && !a.lane.busy && !a.printing {
		a.cmds = append(a.cmds, tea.Quit)
	}
}
