package cli

import (
	"cmp"
	"context"
	"errors"
	"os"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"reeve/internal/agent/ask"
	"reeve/internal/agent/session"
	"reeve/internal/op"
	"reeve/internal/platform/hint"
	"reeve/internal/platform/model"
	"reeve/internal/platform/store"
	"reeve/internal/work/verify"
)

const runExample = `reeve run "Fix the date parser" --verify "go test ./..." --worktree`

func (c *cli) runCommand() *cobra.Command {
	var files []string
	var detach bool
	var ways op.Ways
	cmd := command(c, op.Run(), func(ctx context.Context, n *op.Node, in op.RunInput) (err error) {
		if in.Attachments, err = compose(ctx, n, &in.Prompt, files); err != nil {
			return err
		}
		if ways.Asked() {
			return c.runWays(ctx, n, in, ways, detach)
		}
		if detach {
			return c.detach(ctx, n, in)
		}
		return c.run(ctx, n, in)
	})
	attachFlag(cmd, &files)
	repeatAgent(cmd, &ways.Agents)
	cmd.Flags().IntVar(&ways.BestOf, "best-of", 0, "try it `N` ways at once, under one set of caps, and leave the best as a branch")
	cmd.Flags().BoolVar(&ways.First, "first", false, "keep the first way that is proved, and cancel the rest")
	cmd.Flags().BoolVar(&detach, "detach", false, "print the session's id, and leave the work to go on in the background")
	cmd.Long = cmd.Short + ".\n\nA PROMPT of - is read from stdin. With --session or --continue it may be left out.\n\n" +
		"Exit codes: 0 verified or completed, 1 failed, 2 bad usage, 3 unverified,\n4 needs a person, 5 a cap was reached, 130 cancelled."
	cmd.Example = "  " + runExample + "\n  reeve run --continue"
	return cmd
}

func (c *cli) run(ctx context.Context, n *op.Node, in op.RunInput) error {
	delayFirstCollection()
	w := watch(c.err)
	if in.Listener = w; c.json {
		in.Listener = jsonLines{c.out}
	}
	if w.prompting = in.OnAsk == "" && c.hasPerson(); w.prompting {
		in.Prompter = func(ctx context.Context, a ask.Ask) (ask.Answer, error) {
			defer w.hush()()
			return c.prompt(ctx, a)
		}
	}
	carryOut := func() (op.RunResult, error) {
		if n.Remote != nil {
			return c.runOnServer(ctx, n, in, w)
		}
		return op.Run().Call(ctx, n, in)
	}
	result, err := carryOut()
	if errors.Is(err, hint.Untrusted) && w.prompting {
		if err = c.offerTrust(ctx, n, cmp.Or(result.Dir, in.Dir), err); err == nil {
			result, err = carryOut()
		}
	}
	w.stop()
	if hint.IsInvalid(err) {
		return err
	}
	if err != nil {
		result.RunEnded = verify.RunEnded{Hint: hint.Of(err), Usage: result.Usage, Branch: result.Branch, Checks: []verify.Result{}}
		result.Outcome, result.Reason = session.Ending(ctx, err)
	}

	if c.json {
		c.resultLine(result)
	}
	if result.Outcome == session.Failed {
		c.complain(result.Reason, result.Hint)
	}
	if !c.json && err == nil {
		c.summarise(result, w)
	}
	if result.BadUsage {
		return exitCode(exitUsage)
	}
	return exitBy(result.Outcome)
}

func (c *cli) resultLine(result op.RunResult) {
	c.out.json(struct {
		Type string `json:"type"`
		op.RunResult
	}{"result", result})
}

// hasPerson reports whether there is a terminal to ask at and to read from.
func (c *cli) hasPerson() bool { return c.err.terminal && term.IsTerminal(int(os.Stdin.Fd())) }

func exitBy(outcome session.Outcome) error {
	if code := exitCodeOf(outcome); code != exitOK {
		return exitCode(code)
	}
	return nil
}

func exitCodeOf(outcome session.Outcome) int {
	switch outcome {
	case session.Verified, session.Completed:
		return exitOK
	case session.Unverified:
		return exitUnverified
	case session.NeedsPerson:
		return exitNeedsPerson
	case session.Limit:
		return exitLimit
	case session.Aborted:
		return exitAborted
	default:
		return exitFailed
	}
}

// jsonLines prints each event as a line of JSON.
type jsonLines struct{ out *screen }

func (j jsonLines) Event(e store.Event) { j.out.json(e) }
func (jsonLines) Delta(model.Delta)     {}

func resumeCommand(sessionID string) string { return "reeve run --session " + sessionID }
func attachCommand(sessionID string) string { return "reeve session attach " + sessionID }

// delayFirstCollection lets a short run end before any garbage is collected. A long one then goes on as usual.
func delayFirstCollection() {
	if os.Getenv("GOGC") == "" {
		runtime.AddCleanup(new(*byte), func(usual int) { debug.SetGCPercent(usual) }, debug.SetGCPercent(400))
	}
}
