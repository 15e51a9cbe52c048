package tui

import (
	"strings"

	tea "charm.land/bubbletea/v2"

	"reeve/internal/platform/text"
	"reeve/internal/surface/tui/paint"
	"reeve/internal/surface/wording"
)

// maxUnprinted is how many lines wait while a screen hides the conversation. The earlier ones are then dropped.
const maxUnprinted = 10_000

// A kind says what lines are. An empty line parts those of two kinds.
type kind int

const (
	alone  kind = iota // parted from all else
	doings             // calls, checks and remarks
	answer             // the rest of the answer under way
)

// A page gathers finished lines.
type page struct {
	*paint.Painter
	lines   []string
	last    kind
	started bool
}

func (p *page) add(k kind, lines ...string) {
	if len(lines) > 0 {
		p.lines, p.last, p.started = append(append(p.lines, p.gap(k)...), lines...), k, true
	}
}

// gap returns what goes before more lines of a kind.
func (p *page) gap(k kind) []string {
	if p.started && (k == alone || k != p.last) {
		return []string{""}
	}
	return nil
}

func (p *page) remark(tone wording.Tone, words string) { p.add(doings, p.remarkLines(tone, words)...) }

func (p *page) remarkLines(tone wording.Tone, words string) []string {
	words = paint.Clean(text.Head(strings.TrimSpace(words), 4000))
	switch tone {
	case wording.Good:
		return p.Hang(p.In(paint.Good, "✓ "), words)
	case wording.Warn:
		return p.Hang(p.In(paint.Warn, "! "), words)
	case wording.Bad:
		return p.Hang(p.In(paint.Bad, "✗ "), words)
	}
	return p.Hang(p.In(paint.Dim, "· "), p.In(paint.Dim, words))
}

// painted adds what the command line has printed.
func (p *page) painted(output string) {
	p.add(alone, p.Rewrap(paint.Split(strings.TrimLeft(output, "\n")))...)
}

// print sends the finished lines to the scrollback. Two prints at once could change places.
func (a *app) print() {
	if over := len(a.out.lines) - maxUnprinted; over > 0 && a.screen() != nil {
		a.out.lines = append(a.out.remarkLines(wording.Plain, "Some lines are left out here. Ctrl-O has them all."), a.out.lines[over+maxUnprinted/2:]...)
	}
	if a.printing || len(a.out.lines) == 0 || a.screen() != nil {
		return
	}
	// Bubble Tea prints nothing for one empty line.
	output := either(len(a.out.lines) == 1 && a.out.lines[0] == "", " ", strings.Join(a.out.lines, "\n"))
	a.out.lines, a.printing = nil, true
	a.cmds = append(a.cmds, tea.Sequence(tea.Println(output), func() tea.Msg { return step(func() { a.printing = false }) }))
}
