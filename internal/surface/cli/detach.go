package cli

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"reeve/internal/op"
	"reeve/internal/platform/hint"
	"reeve/internal/platform/text"
)

// A background process is given takeUpTime to take up its session, and is looked at
// every takeUpPoll.
const takeUpTime, takeUpPoll = 5 * time.Second, 10 * time.Millisecond

func (c *cli) startCommand() *cobra.Command {
	var files []string
	cmd := command(c, op.StartRun(), func(ctx context.Context, n *op.Node, in op.RunInput) (err error) {
		if in.Attachments, err = compose(ctx, n, &in.Prompt, files); err != nil {
			return err
		}
		return c.detach(ctx, n, in)
	})
	attachFlag(cmd, &files)
	return cmd
}

// detach puts a run on disk, and only the id of its session on stdout.
func (c *cli) detach(ctx context.Context, n *op.Node, in op.RunInput) error {
	started, err := op.StartRun().Call(ctx, n, in)
	if err != nil {
		return err
	}
	present(c, started, func(s op.Started) { c.out.line(text.Line(s.Session)) })
	if started.Repeated {
		c.err.line("This work was started before, so nothing is new.")
	}
	defer c.err.line("Watch it with: " + attachCommand(text.Line(started.Session)))
	return c.attend(ctx, n, op.Unattended(started))
}

// attend starts a process for what waits in a session that no server will run, if
// one is named. The process outlives this one and its terminal.
func (c *cli) attend(ctx context.Context, n *op.Node, sessionID string) error {
	if sessionID == "" || n.Remote != nil {
		return nil
	}
	if has, err := n.HasOwnWorker(ctx, sessionID); has || err != nil {
		return err
	}
	id := op.SessionID{ID: sessionID}
	before, err := op.ShowSession().Call(ctx, n, id)
	if err != nil {
		return err
	}
	pid, exited, err := spawn("session", "work", sessionID)
	if err != nil {
		return hint.With(fmt.Errorf("the work is on disk, but no process could be started for it: %w", err),
			"Run `reeve session work %s`, or `reeve serve`.", sessionID)
	}
	if err := awaitTakeUp(ctx, n, before, exited); err != nil {
		return hint.With(fmt.Errorf("the work is on disk, but its process did not take it up: %w", err), "See why with: reeve session work %s", sessionID)
	}
	c.err.linef("No server runs on this home, so a background process (%d) does the work.", pid)
	return nil
}

// awaitTakeUp waits until a session stirs. Before that, the next command would take
// it for idle.
func awaitTakeUp(ctx context.Context, n *op.Node, before op.SessionDetail, exited <-chan error) (err error) {
	for now, late := before, time.After(takeUpTime); err == nil && now.Status == op.Idle && now.Seq == before.Seq; {
		select {
		case err := <-exited:
			return err
		case <-late:
			return nil
		case <-time.After(takeUpPoll):
			now, err = op.ShowSession().Call(ctx, n, op.SessionID{ID: before.ID})
		}
	}
	return err
}

// background returns a command that runs this program in a session of its own, which outlives the terminal.
func background(args ...string) (*exec.Cmd, error) {
	program, err := os.Executable()
	cmd := exec.Command(program, args...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	return cmd, err
}

// spawn starts that with /dev/null for its stdio.
func spawn(args ...string) (pid int, exited <-chan error, err error) {
	cmd, err := background(args...)
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		return 0, nil, err
	}
	// Nobody waits for this goroutine: it only reaps a child that ends before we do.
	result := make(chan error, 1)
	go func() { result <- cmd.Wait() }()
	return cmd.Process.Pid, result, nil
}

func (c *cli) workSessionCommand() *cobra.Command {
	var stay bool
	cmd := command(c, op.WorkSession(), func(ctx context.Context, n *op.Node, in op.WorkSessionInput) error {
		if stay {
			closed := make(chan struct{})
			in.Until = closed
			// Nobody waits for this goroutine, since a read of stdin can't be called off.
			go func() {
				_, _ = io.Copy(io.Discard, os.Stdin)
				close(closed)
			}()
		}
		s, err := op.WorkSession().Call(ctx, n, in)
		if err == nil {
			present(c, s, c.showSession)
		}
		return err
	})
	cmd.Flags().BoolVar(&stay, "stay", false, "take further messages too, until stdin is closed")
	return cmd
}
