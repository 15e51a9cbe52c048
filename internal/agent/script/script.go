// Package script drives any program as an agent: a headless coding agent, or a
// codemod. It gets the prompt on stdin, what it prints is its answer, and it fails
// by exiting non-zero. It remembers nothing, so each later turn is briefed anew.
package script

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"

	"reeve/internal/agent/cell"
	"reeve/internal/agent/external"
	"reeve/internal/agent/session"
	"reeve/internal/agent/tool"
	"reeve/internal/guard/rules"
	"reeve/internal/guard/sandbox"
	"reeve/internal/platform/hint"
	"reeve/internal/platform/model"
	"reeve/internal/platform/store"
	"reeve/internal/platform/text"
)

const (
	// MaxAnswer is how many bytes of a script's stdout are kept: half from each end.
	MaxAnswer = 1 << 20
	// exitQuota is EX_TEMPFAIL, by which a script says that its quota is spent.
	exitQuota   = 75
	exitMissing = 127
)

// A Driver runs a script once for each turn.
type Driver struct {
	cell.Spec
}

// Turn implements session.Driver. The script is itself the turn's one effect, so the
// rules judge it like any command.
func (d *Driver) Turn(ctx context.Context, in session.Input, host session.Host) (answer string, err error) {
	prompt, err := in.Prompt(ctx, false)
	if err != nil {
		return "", err
	}
	if d.Agent.Instructions != "" {
		prompt = d.Agent.Instructions + "\n\n" + prompt
	}
	callID, reminder, err := recall(ctx, host)
	if err != nil {
		return "", err
	}
	prompt += reminder
	governed := external.Governed{Stance: external.DecidesAlone}
	// What a script spends can't be seen, so its turn is one call at an unknown price.
	receipt := model.Receipt{Model: "script", Attempt: 1}
	var failure error
	ran := false
	err = host.Do(ctx, session.Effect{CallID: callID, Tool: "script", Call: tool.Call{
		Action:  rules.Action{Kind: rules.Bash, Command: d.Agent.Command, Path: in.Dir},
		Summary: text.Shorten(text.Line(d.Agent.Command), 200),
		Run: func(ctx context.Context) tool.Result {
			ran = true
			if _, failure = host.Attempting(ctx, model.Quote{Estimate: receipt}); failure != nil {
				return tool.Result{Text: failure.Error(), Brief: "not run", IsError: true}
			}
			var exit sandbox.Exit
			if answer, exit, governed.Undone, failure = d.run(ctx, in, host, prompt); failure == nil {
				failure = explain(exit)
			}
			receipt.DurationMS = exit.Duration.Milliseconds()
			said := model.Message{Role: model.Assistant, Parts: []model.Part{{Kind: model.TextPart, Text: answer}}}
			failure = errors.Join(failure, host.Answered(ctx, model.Response{Message: said, Stop: model.StopEnd, Receipt: receipt}))
			return result(exit, failure)
		},
	}})
	if len(governed.Undone) > 0 {
		err = errors.Join(err, host.Record(context.WithoutCancel(ctx), governed))
	}
	switch {
	case err != nil:
		return "", err
	case !ran:
		return "", refusal(ctx, host)
	case failure != nil:
		return "", failure
	}
	return answer, nil
}

// recall returns the call's id, and what the script is to hear of its last run. The id
// is the same for as long as the script has not run, so that the answer to an ask about
// it is found by the turn that goes on after that.
func recall(ctx context.Context, host session.Host) (callID, reminder string, err error) {
	finished := 0
	_, err = host.Replay(ctx, 0, store.Each(
		store.On(func(session.ToolFinished) { finished++ }),
		store.On(func(session.ToolStarted) { reminder = "" }),
		store.On(func(g external.Governed) { reminder = g.Reminder() }),
	))
	return fmt.Sprint("script_", finished+1), reminder, err
}

func refusal(ctx context.Context, host session.Host) error {
	var why string
	_, err := host.Replay(ctx, 0, store.On(func(t session.ToolFinished) { why, _, _ = strings.Cut(t.Output, ". ") }))
	return errors.Join(err, hint.With(fmt.Errorf("the script was not run. %s", why),
		"A script can't ask for each thing that it does, so it is judged whole. If it only needed a yes, run it in sandboxed mode, or allow it with a rule."))
}

func (d *Driver) run(ctx context.Context, in session.Input, host session.Host, prompt string) (_ string, _ sandbox.Exit, undone []string, _ error) {
	c, err := cell.Start(ctx, d.Spec, in.Dir, in.Enclosure())
	if err != nil {
		return "", sandbox.Exit{Code: -1}, nil, err
	}
	answer := &ends{stream: func(piece string) { host.Streamed(model.Delta{Kind: model.TextPart, Text: piece}) }}
	var pipes sync.WaitGroup
	pipes.Go(func() {
		defer c.CloseInput()
		_, _ = c.Write(ctx, []byte(prompt)) // A script need not read its prompt.
	})
	pipes.Go(func() {
		// Masked before it is cut, which could leave half a secret.
		masked := in.Masker.Writer(answer)
		_, _ = io.Copy(masked, c.Stdout)
		_ = masked.Close()
	})
	select {
	case <-c.Done():
	case <-ctx.Done():
	}
	// What it has left running holds its stdout, and could change the files under a check.
	ended := c.End()
	pipes.Wait()
	exit, err := c.Wait()
	return answer.String(), exit, c.Undone(in.Root), errors.Join(cmp.Or(context.Cause(ctx), c.Unguarded(), err), ended, c.Close())
}

func explain(exit sandbox.Exit) error {
	if exit.Code == 0 {
		return nil
	}
	err := fmt.Errorf("the script ended with exit status %d", exit.Code)
	if said := cell.LastWords(exit.Output); said != "" {
		err = fmt.Errorf("%w:\n%s", err, said)
	}
	switch exit.Code {
	case exitQuota:
		return hint.TooMany.Mark(err)
	case exitMissing:
		return hint.With(err, "Check that the program is installed, and on the PATH. With --worktree, a file of the repository must be committed.")
	}
	return err
}

func result(exit sandbox.Exit, failure error) tool.Result {
	r := tool.Result{Text: cell.LastWords(exit.Output), Brief: fmt.Sprint("exit ", exit.Code), IsError: failure != nil}
	if full := exit.Output.Bytes(); len(full) > len(r.Text)+1 {
		r.Full = full
	}
	return r
}

// ends keeps both ends of an answer in constant memory, and streams the first.
type ends struct {
	stream     func(string)
	head, tail []byte
	size       int
}

func (e *ends) Write(p []byte) (int, error) {
	n := min(len(p), MaxAnswer/2-len(e.head))
	if e.head = append(e.head, p[:n]...); n > 0 {
		e.stream(string(p[:n]))
	}
	if e.tail = append(e.tail, p[n:]...); len(e.tail) > MaxAnswer {
		e.tail = append(e.tail[:0], e.tail[len(e.tail)-MaxAnswer/2:]...)
	}
	e.size += len(p)
	return len(p), nil
}

func (e *ends) String() string {
	tail, gap := e.tail[max(len(e.tail)-MaxAnswer/2, 0):], ""
	if lost := e.size - len(e.head) - len(tail); lost > 0 {
		gap = fmt.Sprintf("\n[… %d bytes left out …]\n", lost)
	}
	return strings.TrimSpace(text.Clean(string(e.head) + gap + string(tail)))
}
