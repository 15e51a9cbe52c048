package tui

import (
	"cmp"
	"context"
	"os"
	"slices"
	"time"

	tea "charm.land/bubbletea/v2"
	"golang.org/x/term"

	"reeve/internal/op"
	"reeve/internal/platform/hint"
	"reeve/internal/platform/text"
	"reeve/internal/surface/tui/paint"
	"reeve/internal/surface/wording"
)

// An app is all the state of the terminal app.
type app struct {
	ctx   context.Context
	node  *op.Node
	cli   CommandLine
	start Start
	paint.Painter
	height int

	// post hands a step to the loop from another goroutine, and cmds are to be begun when this one is over.
	post func(step)
	cmds []tea.Cmd
	lane lane

	// out is what has yet to go to the scrollback.
	out      page
	printing bool
	drawn    tea.View
	// layers lie over the conversation, and the last one has the keyboard.
	layers []layer
	// notice is shown until the next key.
	notice  []string
	lastKey time.Time
	away    bool

	// within is the place of new sessions and tasks.
	within   op.Within
	talk     *talk
	composer composer
	shell    *shell
	watch    watch
	workers  map[string]*worker
	spin     spinner

	// leaving is set while a wish to quit waits in the lane.
	leaving, quitting bool
	parting           []string
	fatal             error
}

func newApp(ctx context.Context, cli CommandLine, start Start, colour bool) *app {
	a := &app{ctx: ctx, cli: cli, start: start, within: op.Within{Dir: start.Dir}, workers: map[string]*worker{}}
	if a.Colour, a.out.Painter = colour, &a.Painter; start.Workspace != "" {
		a.within = op.Within{Workspace: start.Workspace}
	}
	width, height, _ := term.GetSize(int(os.Stdout.Fd()))
	a.Width, a.height = cmp.Or(width, 80), cmp.Or(height, 24)
	a.composer.files = map[string]op.Attachment{}
	a.talk = a.newTalk(op.OutlookInput{Agent: start.Agent, Model: start.Model, Mode: start.Mode})
	return a
}

// Init implements tea.Model. Printing has the first frame drawn at once, and not at the renderer's first tick.
func (a *app) Init() tea.Cmd {
	a.banner()
	return a.settle()
}

// Update implements tea.Model.
func (a *app) Update(msg tea.Msg) (tea.Model, tea.Cmd) {
	switch msg.(type) {
	case step, tea.KeyPressMsg, tea.PasteMsg:
		if a.node == nil && !a.quitting {
			a.begin()
		}
	}
	switch msg := msg.(type) {
	case step:
		msg()
	case tea.WindowSizeMsg:
		a.Width, a.height = cmp.Or(msg.Width, a.Width), cmp.Or(msg.Height, a.height)
	case tea.KeyPressMsg:
		a.notice = nil
		a.onKey(msg)
		a.lastKey = time.Now()
	case tea.PasteMsg:
		a.onPaste(msg.Content)
		a.lastKey = time.Now()
	case tea.FocusMsg, tea.BlurMsg:
		_, a.away = msg.(tea.BlurMsg)
	default:
		return a, nil
	}
	return a, a.settle()
}

// settle sees to what follows from any change, and returns all that is to be begun.
func (a *app) settle() tea.Cmd {
	a.offerAsk()
	a.animate()
	a.print()
	a.leaveWhenDone()
	cmds := a.cmds
	a.cmds = nil
	return tea.Batch(cmds...)
}

func (a *app) onKey(k tea.KeyPressMsg) {
	switch name := k.String(); {
	case a.quitting:
		// Whatever it waits for may be a server that does not answer.
		if name == "ctrl+c" || name == "ctrl+d" {
			a.lane = lane{}
		}
	case name == "ctrl+z":
		a.cmds = append(a.cmds, tea.Suspend)
	case len(a.layers) == 0:
		a.talkKey(k)
	case name == "ctrl+c":
		if p, ok := a.layers[len(a.layers)-1].(*prompt); ok {
			p.leave()
		}
		a.layers = nil
	default:
		a.layers[len(a.layers)-1].key(k)
	}
}

func (a *app) onPaste(words string) {
	if a.quitting {
		return
	} else if len(a.layers) == 0 {
		a.pasteIntoComposer(words)
	} else if l, ok := a.layers[len(a.layers)-1].(interface{ paste(string) }); ok {
		l.paste(words)
	}
}

// A layer takes the keyboard from the composer.
type layer interface {
	key(tea.KeyPressMsg)
	// view has at most so many lines.
	view(height int) frame
}

// A screen is a layer that fills the terminal, and leaves its scrollback alone.
type screen interface {
	layer
	// refresh is called when anything on the board may have changed.
	refresh()
}

func (a *app) push(l layer) { a.layers = append(a.layers, l) }

func (a *app) close(l layer) {
	a.layers = slices.DeleteFunc(a.layers, func(other layer) bool { return other == l })
}

// screen returns the topmost, if there is one.
func (a *app) screen() screen {
	for _, l := range slices.Backward(a.layers) {
		if s, ok := l.(screen); ok {
			return s
		}
	}
	return nil
}

// flash shows a few words until the next key.
func (a *app) flash(words string) { a.notice = a.Hang("  ", a.Line(paint.Warn, words)) }

// remark tells the person something, where they are looking.
func (a *app) remark(tone wording.Tone, words string) {
	if a.screen() != nil {
		a.notice = a.out.remarkLines(tone, words)
	} else {
		a.out.remark(tone, words)
	}
}

// fail says what failed, and under it what to do.
func (a *app) fail(err error) {
	lines := a.out.remarkLines(wording.Bad, err.Error())
	if advice := hint.Of(err); advice != "" {
		lines = append(lines, a.Hang("  ", a.In(paint.Dim, paint.Clean(text.Head(advice, 2000))))...)
	}
	if a.screen() != nil {
		a.notice = lines
	} else {
		a.out.add(alone, lines...)
	}
}

// either returns the first if a condition holds, and else the second.
func either[T any](condition bool, yes, no T) T {
	if condition {
		return yes
	}
	return no
}
