package cli

import (
	"context"
	"errors"
	"io"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/sys/unix"

	"reeve/internal/agent/ask"
	"reeve/internal/guard/rules"
	"reeve/internal/op"
	"reeve/internal/platform/text"
)

func (c *cli) askCommands() []*cobra.Command {
	return []*cobra.Command{
		list(c, op.ListAsks(), listing[ask.Ask]{
			row: func(a ask.Ask) {
				c.out.question(a)
				c.out.linef("  %s\n", c.out.paint(dim, dotted("session "+a.Session, when(a.Created), answerCommand(a))))
			},
			empty: "Nothing waits for you.",
		}),
		command(c, op.AnswerAsk(), func(ctx context.Context, n *op.Node, in op.AnswerInput) error {
			in.By = "reeve ask answer"
			a, err := op.AnswerAsk().Call(ctx, n, in)
			if err != nil {
				return err
			}
			present(c, a, func(a op.Answered) {
				c.out.linef("%s: %s %s", a.Decision, text.Line(a.Tool), text.Line(a.Summary))
				if !a.Running {
					c.err.line("Go on with: " + resumeCommand(a.Session))
				}
			})
			return nil
		}),
	}
}

func answerCommand(a ask.Ask) string { return "reeve ask answer " + a.ID + " allow|deny" }

// question shows all that an ask would allow. Nothing is cut, and nothing that
// could disguise it is dropped.
func (s *screen) question(a ask.Ask) {
	oneLine := func(words string) string { return strings.ReplaceAll(text.Reveal(words), "\n", `\n`) }
	subject := oneLine(a.Action.Path)
	switch a.Action.Kind {
	case rules.Bash:
		subject = "in " + subject
	case rules.Input:
		subject = oneLine(a.Summary)
	default:
	}
	s.linef("%s %s %s", s.paint(yellow, "?"), s.paint(bold, oneLine(a.Tool)), subject)
	for line := range strings.Lines(text.Reveal(a.Action.Command)) {
		s.line("    " + strings.TrimSuffix(line, "\n"))
	}
	s.diff(text.Reveal(strings.ReplaceAll(a.Action.Diff, "\r\n", "\n")), 0)
	s.line("  " + s.paint(dim, "Asked because "+a.Reason+"."))
}

// prompt puts an ask to the person at the terminal.
func (c *cli) prompt(ctx context.Context, a ask.Ask) (ask.Answer, error) {
	// A line typed before the question was shown is no answer to it.
	for readable(0) {
		if _, err := readLine(ctx); err != nil {
			return ask.Answer{}, err
		}
	}
	c.err.question(a)
	defer c.err.endLine()
	for {
		c.err.write("  Allow? " + c.err.paint(dim, "[y]es, [n]o, or n and a reason: "))
		line, err := readLine(ctx)
		if err != nil {
			return ask.Answer{}, err
		}
		c.err.lineEnded()
		word, reason, _ := strings.Cut(strings.TrimSpace(line), " ")
		// A yes with more after it may well be a condition, which can't be met.
		if decision := op.ParseDecision(strings.TrimRight(word, ",.:")); decision == ask.Deny || decision == ask.Allow && reason == "" {
			return ask.Answer{Decision: decision, Text: strings.TrimSpace(reason), By: "the terminal"}, nil
		}
	}
}

// readLine reads a line from the terminal. It waits in short spells, since a
// read can't be called off.
func readLine(ctx context.Context) (string, error) {
	for !readable(50 * time.Millisecond) {
		if err := ctx.Err(); err != nil {
			return "", err
		}
	}
	line := make([]byte, op.MaxAnswerText)
	n, err := os.Stdin.Read(line)
	if errors.Is(err, io.EOF) {
		err = errors.New("the person closed the terminal's input without answering")
	}
	return string(line[:n]), err
}

func readable(wait time.Duration) bool {
	var stdin unix.FdSet
	stdin.Set(0)
	timeout := unix.NsecToTimeval(wait.Nanoseconds())
	n, _ := unix.Select(1, &stdin, nil, nil, &timeout)
	return n > 0
}
