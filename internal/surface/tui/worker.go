package tui

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"

	"reeve/internal/op"
	"reeve/internal/platform/hint"
	"reeve/internal/platform/text"
	"reeve/internal/work/board"
)

// lastWords is how many bytes are read of what a worker has printed.
const lastWords = 4 << 10

// A worker is a background process that does what a server would, where none runs on the home.
type worker struct {
	*exec.Cmd
	// stay keeps a session's worker there for more messages, until it is closed.
	stay io.Closer
	// idle is set for one that was let go with nothing to do.
	idle bool
	// again is what to do at its end, for work that it may have missed as it left.
	again step
}

// attend sees to it that what an operation has left in a session is run.
func (a *app) attend(out any) {
	if sent, ok := out.(op.Sent); ok && sent.Task != "" {
		a.attendTask(sent.Task)
	} else if id := op.Unattended(out); id != "" {
		a.employ(id, "session", "work", id, "--stay")
		if id != a.talk.id {
			a.release(id)
		}
	}
}

// attendTask does the same for a task, or for the goal that it serves.
func (a *app) attendTask(id string) {
	do(a, op.ShowTask(), op.TaskID{ID: id}, a.attendTo)
}

func (a *app) attendTo(t op.TaskDetail) {
	if _, ours := a.watch.ours[t.ID]; !ours {
		a.watch.ours[t.ID] = t.State
	}
	if t.Unattended && (t.Due || t.Within() != "") {
		id := either(t.Within() != "", t.Within(), t.ID)
		a.employ(id, "work", "--task", id)
	}
}

// employ starts a worker, unless there is one of that name.
func (a *app) employ(name string, args ...string) {
	if w := a.workers[name]; a.node.Remote != nil {
		return
	} else if w != nil {
		if w.stay == nil {
			w.idle, w.again = false, func() { a.employ(name, args...) }
		}
		return
	}
	w, log, err := a.startWorker(args)
	if err != nil {
		a.fail(hint.With(fmt.Errorf("the work is on disk, but no process could be started for it: %w", err), "Run `reeve serve`, or /continue."))
		return
	}
	a.workers[name] = w
	a.beside(func() step {
		err := complaint(w.Wait(), log)
		return func() {
			if delete(a.workers, name); err != nil && !a.quitting {
				a.fail(err)
			}
			if t := a.talk; w.again != nil && !a.quitting {
				w.again()
			} else if t.id == name || t.detail.Task == name {
				t.stalled = true
				a.readTalk()
			}
		}
	})
}

// startWorker gives it a file for its stderr: a pipe would kill it once the app has gone.
func (a *app) startWorker(args []string) (w *worker, log *os.File, err error) {
	w = &worker{}
	if w.Cmd, err = a.cli.Background(args...); err != nil {
		return nil, nil, err
	}
	if log, err = os.CreateTemp("", "reeve-worker-"); err != nil {
		return nil, nil, err
	}
	if w.Stderr, err = log, os.Remove(log.Name()); err == nil && args[0] == "session" {
		w.stay, err = w.StdinPipe()
	}
	if err == nil {
		err = w.Start()
	}
	if err != nil {
		return nil, nil, errors.Join(err, log.Close())
	}
	return w, log, nil
}

// complaint says why a worker has failed, if it has. An exit code alone tells only how the work came out.
func complaint(ended error, log *os.File) error {
	defer func() { _ = log.Close() }()
	size, _ := log.Seek(0, io.SeekEnd)
	end, _ := io.ReadAll(io.NewSectionReader(log, max(size-lastWords, 0), lastWords))
	exit, _ := errors.AsType[*exec.ExitError](ended)
	switch _, words, complained := strings.Cut("\n"+string(end), "\nreeve: "); {
	case exit == nil:
		return ended
	case complained:
		problem, advice, _ := strings.Cut(words, "\n")
		return hint.With(errors.New(problem), "%s", text.Line(advice))
	case !exit.Exited(), exit.ExitCode() == 2:
		return fmt.Errorf("the process that did the work has died: %w", ended)
	}
	return nil
}

// release lets a session's worker go once it has nothing more to do.
func (a *app) release(name string) {
	if w := a.workers[name]; w != nil && w.stay != nil {
		_ = w.stay.Close()
		w.stay, w.idle = nil, name == a.talk.id && !a.talk.running
	}
}

// workBoard offers to work through the tasks that are ready, where no server does.
func (a *app) workBoard() {
	work := func(flags ...string) step {
		return func() {
			a.employ("the board", append([]string{"work"}, flags...)...)
			a.flash("The tasks that are ready are being worked on, within the board's caps.")
		}
	}
	if a.node.Remote != nil {
		a.flash("The server works the board by itself.")
		return
	}
	a.choose(fmt.Sprintf("Work on the tasks that are ready? %d are open.", a.watch.states[board.Open]), nil,
		choice{label: "Those of this repository", act: work()},
		choice{label: "Those, and land what is proved", act: work("--land")},
		choice{label: "Those of every workspace", act: work("--all")},
	)
}
