package tui

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"sync"
	"syscall"
	"time"

	"reeve/internal/op"
	"reeve/internal/platform/text"
	"reeve/internal/surface/tui/paint"
	"reeve/internal/work/console"
)

// Of a person's command, the last keptOutput bytes are kept and the last shownLines shown. The agent is given toldOutput.
const keptOutput, shownLines, toldOutput = 64 << 10, 200, 16 << 10

// A shell is a command of the person's own that is running.
type shell struct {
	script string
	since  time.Time
	stop   func()

	mu      sync.Mutex
	printed []byte
}

func (s *shell) Write(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.printed = append(s.printed, p...); len(s.printed) > 2*keptOutput {
		s.printed = append(s.printed[:0], s.printed[len(s.printed)-keptOutput:]...)
	}
	return len(p), nil
}

func (s *shell) output() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return text.Tail(string(s.printed), keptOutput)
}

func (a *app) shellWords() string {
	where := either(a.talk.detail.Task == "", "Runs here, as you, with no sandbox.", "Runs in the task's checkout and sandbox.")
	return where + either(strings.HasPrefix(a.composer.String(), "!!"), " The agent is not told.", " With !! the agent is not told.")
}

func (a *app) stopShell() {
	if a.shell != nil {
		a.shell.stop()
	}
}

func (a *app) runShell(typed string) {
	script, private := strings.CutPrefix(typed, "!")
	if script = strings.TrimSpace(script); a.shell != nil || script == "" {
		a.restore("!" + typed)
		a.flash(either(script == "", "Type a command after the !.", "Another command is running. Esc stops it."))
		return
	}
	s := &shell{script: script, since: time.Now()}
	wait, err := either(a.talk.detail.Task == "", a.startHere, a.startInTask)(s)
	if err != nil {
		a.fail(err)
		return
	}
	a.shell = s
	a.out.add(alone, a.Hang(a.In(paint.Warn.And(paint.Bold), "! "), a.In(paint.Bold, paint.Clean(script)))...)
	a.out.last = doings
	a.beside(func() step {
		ending, err := wait()
		return func() {
			if a.shell = nil; err != nil {
				a.fail(err)
			} else if a.showShell(s, ending); !private {
				told := fmt.Sprintf("I ran this myself (%s):\n%s", ending, text.Block("", "$ "+script+"\n"+text.Clean(text.Tail(s.output(), toldOutput))))
				a.composer.outputs = last(append(a.composer.outputs, told), 10)
			}
		}
	})
}

func (a *app) showShell(s *shell, ending string) {
	lines := paint.Split(paint.Clean(s.output()))
	if len(lines) > shownLines {
		a.out.add(doings, a.In(paint.Dim, "… only the last "+text.Count(shownLines, "line")))
	}
	a.out.add(doings, last(lines, shownLines)...)
	a.out.add(doings, a.In(either(ending == "exit 0", paint.Dim, paint.Bad), "· "+text.Line(ending)))
	a.lookAhead()
}

// startHere runs a command with no terminal, so that nothing can wait for one or draw on it.
func (a *app) startHere(s *shell) (wait func() (string, error), err error) {
	cmd := exec.Command(cmp.Or(os.Getenv("SHELL"), "sh"), "-c", s.script)
	cmd.Stdout, cmd.Stderr, cmd.WaitDelay, cmd.SysProcAttr = s, s, time.Second, &syscall.SysProcAttr{Setsid: true}
	if a.node.Remote == nil {
		cmd.Dir = cmp.Or(a.within.Dir, a.talk.outlook.Dir)
	}
	// It first gets the chance to tidy up, as git does with its locks.
	signal := syscall.SIGTERM
	s.stop = func() {
		_ = syscall.Kill(-cmd.Process.Pid, signal)
		signal = syscall.SIGKILL
	}
	return func() (string, error) {
		if err := cmd.Wait(); cmd.ProcessState == nil {
			return "", err
		}
		return either(cmd.ProcessState.Exited(), fmt.Sprint("exit ", cmd.ProcessState.ExitCode()), "stopped"), nil
	}, cmd.Start()
}

// startInTask runs it in the task's sandbox, since an agent wrote the files there.
func (a *app) startInTask(s *shell) (wait func() (string, error), err error) {
	task := op.TaskID{ID: a.talk.detail.Task}
	ctx, stop := context.WithCancel(a.ctx)
	s.stop = stop
	return func() (string, error) {
		defer stop()
		started, err := op.ExecInTask().Call(a.ctx, a.node, op.ExecInput{TaskID: task, Command: s.script})
		name := op.CommandName{TaskID: task, Number: fmt.Sprint(started.Number)}
		for out := (op.Output{}); err == nil; {
			out, err = op.CommandOutput().Call(ctx, a.node, op.OutputInput{CommandName: name, After: out.Size, Wait: true})
			if _, _ = s.Write([]byte(out.Text)); errors.Is(ctx.Err(), context.Canceled) {
				_, err = op.StopCommand().Call(a.ctx, a.node, name)
				return "stopped", err
			} else if err == nil && out.ExitCode != nil {
				return fmt.Sprint("exit ", *out.ExitCode), nil
			} else if err == nil && out.State != console.Running {
				return text.Dotted(string(out.State), out.Reason), nil
			}
		}
		return "", err
	}, nil
}
