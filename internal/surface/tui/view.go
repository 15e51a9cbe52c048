package tui

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	tea "charm.land/bubbletea/v2"

	"reeve/internal/platform/text"
	"reeve/internal/surface/tui/paint"
)

// spinEvery is how often the sign of work moves. Nothing is drawn while nothing works.
const spinEvery = 120 * time.Millisecond

// A frame is lines to draw, with the cursor among them if something is being typed.
type frame struct {
	lines  []string
	cursor *tea.Cursor
}

func (f *frame) add(lines ...string) { f.lines = append(f.lines, lines...) }

func (f *frame) join(below frame) {
	if below.cursor != nil {
		f.cursor = tea.NewCursor(below.cursor.X, below.cursor.Y+len(f.lines))
	}
	f.add(below.lines...)
}

// View implements tea.Model.
func (a *app) View() tea.View {
	if a.quitting && !a.lane.busy {
		return tea.NewView("")
	}
	var f frame
	s := a.screen()
	switch {
	case s == nil:
		f = a.talkView()
	case a.printing:
		// Lines that are on their way would be printed on the screen, and lost with it.
		return a.drawn
	default:
		f = a.screenView(s)
	}
	for i, line := range f.lines {
		if len(line) > a.Width {
			f.lines[i] = paint.Fit(line, a.Width)
		}
	}
	v := tea.NewView(strings.Join(f.lines, "\n"))
	v.Cursor, v.AltScreen, v.ReportFocus = f.cursor, s != nil, true
	v.WindowTitle = either(len(a.watch.asks) > 0, "? reeve", either(a.talk.running, "• reeve", "reeve"))
	a.drawn = v
	return v
}

// screenView has any dialog, and the notice, at the foot of a screen.
func (a *app) screenView(s screen) frame {
	var foot frame
	if top := a.layers[len(a.layers)-1]; top != s {
		foot.add(a.rule())
		foot.join(top.view(a.height * 3 / 4))
	}
	foot.add(first(a.notice, 4)...)
	f := s.view(max(a.height-len(foot.lines), 0))
	f.join(foot)
	return f
}

// talkView gives the keyboard's part its room first, and what is under way the rest.
func (a *app) talkView() frame {
	foot := slices.Concat([]string{a.rule()}, first(a.notice, 3), a.statusLines())
	room := max(a.height-len(foot)-2, 1)
	var input frame
	if len(a.layers) > 0 {
		input = a.layers[len(a.layers)-1].view(room)
	} else {
		input = a.inputView(room)
	}
	f := frame{lines: a.liveLines(room - len(input.lines))}
	f.add("")
	f.join(input)
	f.add(foot...)
	return f
}

func (a *app) rule() string { return a.In(paint.Dim, strings.Repeat("─", a.Width)) }

// keys lists what can be pressed, as pairs of a key and what it does.
func (a *app) keys(pairs ...string) []string {
	var parts []string
	for pair := range slices.Chunk(pairs, 2) {
		if pair[1] != "" {
			parts = append(parts, pair[0]+" "+a.In(paint.Dim, pair[1]))
		}
	}
	return a.Flow("  ", a.In(paint.Dim, " · "), parts...)
}

type spinner struct {
	turns   int
	ticking bool
}

func (s spinner) String() string {
	frames := []rune("⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏")
	return string(frames[s.turns%len(frames)])
}

func (a *app) animate() {
	t := a.talk
	if working := a.shell != nil || len(t.errands) > 0 || t.running && len(t.asks) == 0 && t.detail.ResumeAt.IsZero(); a.spin.ticking || !working || a.screen() != nil {
		return
	}
	a.spin.ticking = true
	a.after(spinEvery, func() { a.spin.ticking, a.spin.turns = false, a.spin.turns+1 })
}

// spinning is the line of something that has been at work since a time.
func (a *app) spinning(doing string, since time.Time, after string) string {
	elapsed := a.In(paint.Dim, " · "+text.Dotted(time.Since(cmp.Or(since, time.Now())).Truncate(time.Second).String(), after))
	return a.In(paint.Accent, a.spin.String()) + " " + paint.Fit(text.Line(text.Head(doing, 1000)), max(a.Width-2-paint.Width(elapsed), 10)) + elapsed
}

func first[T any](all []T, n int) []T { return all[:min(len(all), max(n, 0))] }
func last[T any](all []T, n int) []T  { return all[len(all)-min(len(all), max(n, 0)):] }

// ago says briefly how long ago a time is.
func ago(t time.Time) string {
	switch since := time.Since(t); {
	case since < time.Minute:
		return "just now"
	case since < time.Hour:
		return fmt.Sprintf("%dm ago", since/time.Minute)
	case since < 48*time.Hour:
		return fmt.Sprintf("%dh ago", since/time.Hour)
	}
	return t.Local().Format("2 Jan 2006")
}
