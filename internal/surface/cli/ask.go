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
				c.out.linef("  %s\n", c.out.paint(dim, text.Dotted("session "+a.Session, when(a.Created), answerCommand(a))))
			},
			empty: "Nothing waits for you.",
		}),
		command(c, op.AnswerAsk(), func(ctx context.Context, n *op.Node, in op.AnswerInput) error {
			a, err := op.AnswerAsk().Call(ctx, n, in)
			if err != nil {
				return err
			}
			present(c, a, func(a op.Answered) {
				c.out.linef("%s: %s %s", either(a.Kind == ask.Inquiry && a.Decision == ask.Allow, "answered", string(a.Decision)), text.Line(a.Tool), text.Line(a.Summary))
				if !a.Running && !a.StandsAlone() {
					c.err.line("Go on with: " + either(a.Task == "", resumeCommand(a.Session), "reeve work"))
				}
			})
			return nil
		}),
	}
}

func answerCommand(a ask.Ask) string { return "reeve ask answer " + a.ID + " " + a.Answers() }

func oneLine(words string) string { return strings.ReplaceAll(text.Reveal(words), "\n", `\n`) }

// question shows all that an ask would allow. Nothing is cut, and nothing that
// could disguise it is dropped.
func (s *screen) question(a ask.Ask) {
	subject := oneLine(a.Subject())
	if a.Action.Outside {
		subject = s.paint(red, "outside the sandbox") + ", " + subject
	}
	s.linef("%s %s %s", s.paint(yellow, "?"), s.paint(bold, oneLine(a.Tool)), subject)
	// A tool's arguments are only in the summary.
	for line := range strings.Lines(text.Reveal(either(a.Action.Kind == rules.Mcp && a.Kind == "", a.Summary, a.Action.Command) + a.Plan)) {
		s.line("    " + strings.TrimSuffix(line, "\n"))
	}
	for _, q := range a.Queries {
		for line := range strings.Lines(text.Reveal(q.Text)) {
			s.line("  " + strings.TrimSuffix(line, "\n"))
		}
		for i, option := range q.Options {
			s.linef("    %d. %s", i+1, oneLine(option))
		}
	}
	s.diff(text.Reveal(strings.ReplaceAll(a.Action.Diff, "\r\n", "\n")), 0)
	s.line("  " + s.paint(dim, either(a.Kind == "", "Asked because ", "Why: ")+oneLine(a.Reason)+"."))
	if len(a.Grants) > 0 {
		s.linef("  %s %s", s.paint(dim, "Remembering it would allow:"), oneLine(strings.Join(a.Grants, ", ")))
	}
}

// prompt puts an ask to the person at the terminal.
func (c *cli) prompt(ctx context.Context, a ask.Ask) (ask.Answer, error) {
	if err := dropTypedAhead(ctx); err != nil {
		return ask.Answer{}, err
	}
	c.err.question(a)
	defer c.err.endLine()
	for {
		c.err.choices(a)
		line, err := readLine(ctx)
		if err != nil {
			return ask.Answer{}, err
		}
		c.err.lineEnded()
		if answer, ok := readAnswer(a, line); ok {
			return answer, nil
		}
	}
}

func (s *screen) choices(a ask.Ask) {
	if s.endLine(); a.Kind == ask.Inquiry {
		s.write("  Answer? " + s.paint(dim, "a number or your own words"+either(len(a.Queries) > 1, " for each, with ; between", "")+", or deny: "))
		return
	}
	if a.Kind == ask.Plan {
		s.write("  Carry it out? " + s.paint(dim, "[y]es or [n]o, and after either any changes that you want: "))
		return
	}
	s.write("  Allow? " + s.paint(dim, "[y]es, "+either(len(a.Grants) > 0, "for the [s]ession, [a]lways, ", "")+"[n]o, or n and a reason: "))
}

// readAnswer reads a typed line as the answer to an ask.
func readAnswer(a ask.Ask, line string) (_ ask.Answer, ok bool) {
	if line = strings.TrimSpace(line); a.Kind == ask.Inquiry && !strings.EqualFold(line, string(ask.Deny)) {
		_, unfit := a.Reply(a.Split(line))
		return ask.Answer{Decision: ask.Allow, Text: line, By: "the terminal"}, unfit == nil
	}
	word, reason, _ := strings.Cut(line, " ")
	answer := op.ParseAnswer(strings.TrimRight(word, ",.:"))
	answer.Text, answer.By = strings.TrimSpace(reason), "the terminal"
	// A yes with more after it may well be a condition, which can't be met.
	return answer, answer.Decision == ask.Deny || answer.Decision == ask.Allow && (reason == "" || a.Kind == ask.Plan) && (answer.Remember == "" || len(a.Grants) > 0)
}

// dropTypedAhead discards lines typed before a question, which are no answer to it.
func dropTypedAhead(ctx context.Context) error {
	for readable(0) {
		if _, err := readLine(ctx); err != nil {
			return err
		}
	}
	return nil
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
