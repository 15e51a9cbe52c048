// Package tui is the terminal app: a client of the operations, on the home or through
// a server. It runs no agent itself. A server or a background process does, so neither
// quitting nor a lost connection cuts a command short.
//
// One goroutine owns all state. Whatever takes time runs beside it, and hands back a
// step for that goroutine to take. What is finished goes to the terminal's scrollback,
// and is forgotten; only what may still change is drawn again.
package tui

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"sync"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/colorprofile"
	"github.com/charmbracelet/x/ansi"

	"reeve/internal/guard/access"
	"reeve/internal/op"
	"reeve/internal/platform/hint"
	"reeve/internal/work/verify"
)

// framesPerSecond is the most that are drawn.
const framesPerSecond = 60

// Start is what a person chose on the command line.
type Start struct {
	Resume    string `json:"resume" value:"ID" doc:"open this session"`
	Continue  bool   `json:"continue" doc:"open this folder's latest session"`
	Agent     string `json:"agent" value:"NAME" doc:"talk to this agent: a name, acp:COMMAND or script:COMMAND"`
	Model     string `json:"model" value:"MODEL" doc:"with this model"`
	Mode      string `json:"mode" value:"MODE" doc:"in this mode"`
	Workspace string `json:"workspace" value:"ID" doc:"work in this workspace, and not in the current folder"`
	Dir       string `json:"dir" cli:"dir"`
}

// A CommandLine lends the app what it has already. All the text that it returns is safe on a terminal.
type CommandLine interface {
	// Open returns the node, which the app closes.
	Open(context.Context) (*op.Node, error)
	// Output carries a command out, and returns what it has printed.
	Output(ctx context.Context, n *op.Node, args ...string) (string, error)
	// Background returns a command that outlives the terminal, and has yet to be started.
	Background(args ...string) (*exec.Cmd, error)
	Verdict(verify.RunEnded) string
	Task(op.TaskDetail) string
	Goal(op.GoalDetail) string
}

// Run shows the app on the terminal, until the person quits or ctx ends.
func Run(ctx context.Context, cli CommandLine, start Start, colour bool) error {
	if start.Resume != "" && start.Continue {
		return hint.Invalidf("give --resume or --continue, not both")
	}
	// The first frame would wait for the table of characters' widths, which its first use makes.
	var widths sync.WaitGroup
	defer widths.Wait()
	widths.Go(func() { ansi.StringWidthWc("─") })
	working, stop := context.WithCancel(access.With(ctx, access.Owner("the terminal app")))
	a := newApp(working, cli, start, colour)
	defer func() {
		if stop(); a.node != nil {
			a.node.Close()
		}
	}()
	// Left to itself, Bubble Tea would run tmux to find a profile. The palette's colours need none.
	program := tea.NewProgram(a, tea.WithContext(ctx), tea.WithoutSignalHandler(), tea.WithFPS(framesPerSecond), tea.WithColorProfile(colorprofile.ANSI))
	a.post = func(s step) { program.Send(s) }
	_, err := program.Run()
	a.stopShell()
	for _, line := range append(a.unsent(), a.parting...) {
		fmt.Fprintln(os.Stderr, line)
	}
	if errors.Is(err, tea.ErrProgramPanic) {
		return hint.With(errors.New("the terminal app has crashed"), "Nothing is lost, and work under way goes on. Come back with: reeve --continue")
	} else if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return errors.Join(a.fatal, err)
}
