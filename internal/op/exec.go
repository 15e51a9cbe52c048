package op

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"time"

	"reeve/internal/guard/access"
	"reeve/internal/guard/sandbox"
	"reeve/internal/guard/secret"
	"reeve/internal/platform/hint"
	"reeve/internal/platform/store"
	"reeve/internal/work/board"
	"reeve/internal/work/checkout"
	"reeve/internal/work/console"
	"reeve/internal/work/verify"
)

const (
	// MaxCommand is the length, in bytes, of a person's longest command.
	MaxCommand = 8 << 10
	// ServerIdle is how long a dev server runs with no request, unless it is told otherwise.
	ServerIdle = 30 * time.Minute
)

func execOps() []Operation {
	return []Operation{ExecInTask(), ServeTask(), ListCommands(), CommandOutput(), StopCommand(), PreviewTask()}
}

// ExecInput is a command for a task's checkout.
type ExecInput struct {
	TaskID
	Command string `json:"command" arg:"COMMAND" doc:"a shell command"`
	Timeout string `json:"timeout,omitempty" value:"TIME" doc:"stop it after this long, such as 90s; by default, as long as a check may take"`
	Once
}

// ExecInTask starts a person's command in a task's checkout. No Bash rule judges it, so
// it takes the right to approve one.
func ExecInTask() Op[ExecInput, console.Command] {
	exec := func(n *Node, ctx context.Context, in ExecInput) (console.Command, error) {
		return n.startCommand(ctx, in.ID, in.Once, func(l *launch) (console.Command, int64, error) {
			usual, errUsual := duration("--verify-timeout", l.VerifyTimeout, l.ws.settings.VerifyTimeout)
			limit, err := duration("--timeout", in.Timeout, time.Duration(usual)*time.Millisecond)
			return console.Command{Script: in.Command}, limit, cmp.Or(err, errUsual)
		})
	}
	return define(exec, Spec{
		Name: "task exec", Summary: "Run a command in a task's checkout, in its sandbox",
		Route: "POST /v1/tasks/{id}/commands", Scope: access.Approve, Status: http.StatusAccepted,
	})
}

// ServeInput is a task's dev server.
type ServeInput struct {
	TaskID
	Command string `json:"command,omitempty" arg:"[COMMAND]" doc:"one that listens on $PORT; by default worktree.serve, or else the workspace's last"`
	Idle    string `json:"idle,omitempty" value:"TIME" doc:"stop it after this long with no request (default 30m)"`
	Once
}

// ServeTask starts a task's dev server, beside whatever else works in its checkout.
func ServeTask() Op[ServeInput, console.Command] {
	serve := func(n *Node, ctx context.Context, in ServeInput) (console.Command, error) {
		return n.startCommand(ctx, in.ID, in.Once, func(l *launch) (console.Command, int64, error) {
			usual, errUsual := n.usualServer(ctx, l.ws, l.task.Task)
			limit, err := duration("--idle", in.Idle, ServerIdle)
			// A page offers the usual one masked, and sends it back so.
			if in.Command = strings.TrimSpace(in.Command); in.Command == "" || in.Command == l.keys.masker.Mask(usual) {
				in.Command = usual
			}
			if in.Command == "" {
				err = hint.With(hint.Invalidf("no command is known to serve %s", l.task.ID), "Give one, such as 'npm run dev', or set worktree.serve.")
			}
			return console.Command{Script: in.Command, Server: true}, limit, cmp.Or(errUsual, err)
		})
	}
	return define(serve, Spec{
		Name: "task serve", Summary: "Run a task's dev server in its sandbox, to look at in a browser",
		Route: "POST /v1/tasks/{id}/server", Scope: access.Approve, Status: http.StatusAccepted,
	})
}

func (n *Node) usualServer(ctx context.Context, w site, t board.Task) (string, error) {
	if w.settings.Worktree.Serve != "" {
		return t.AtRoot([]string{w.settings.Worktree.Serve})[0], nil
	}
	return console.LastServer(n.Store.Read(ctx), t.Workspace)
}

// checkoutOwner finds the task whose checkout a task works in. Commands are that one's.
func checkoutOwner(r store.Reader, id string) (board.Task, error) {
	t, err := board.Find(r, id)
	if err != nil || t.Shares == "" {
		return t, err
	}
	return board.Find(r, t.Shares)
}

// startCommand runs what choose returns, whose limit is in milliseconds.
func (n *Node) startCommand(ctx context.Context, id string, once Once, choose func(*launch) (console.Command, int64, error)) (c console.Command, err error) {
	t, err := checkoutOwner(n.Store.Read(ctx), id)
	if err != nil {
		return c, err
	} else if !t.Fixed {
		return c, noFilesYet(t)
	}
	l, err := n.forTask(ctx, t)
	if err = cmp.Or(err, n.notFromWithinTask(ctx, t)); err != nil {
		return c, err
	}
	c, limit, err := choose(l)
	if err = cmp.Or(err, checkScript(c.Script, l.keys.masker)); err != nil {
		return c, err
	}
	var run verify.RunStarted
	if err := l.planCheckout(ctx, &run); err != nil {
		return c, err
	}
	// The gate outlives this call.
	g, err := l.guard(context.WithoutCancel(ctx), &run, checkout.Open(n.Home.Data, t.ID, run.Checkout))
	if err != nil {
		return c, err
	}
	g.Spec.Filter = func(w io.Writer) io.WriteCloser { return console.Cleaned(l.keys.masker.Writer(w)) }
	g.Spec.Env = append(slices.DeleteFunc(g.Spec.Env, func(v string) bool { return strings.HasPrefix(v, "PORT=") }), fmt.Sprint("PORT=", t.Port()))
	c.By = access.From(ctx).Name
	return n.Console.Start(ctx, console.Order{
		Command: c, Task: t, Depot: n.depot(), Limit: time.Duration(limit) * time.Millisecond, Store: n.Store.Masking(l.keys.masker),
		Prepare: func(ctx context.Context) error {
			return l.task.Examine(ctx, t, nil, func(e verify.Examiner) error { return e.Prepare(ctx) })
		},
		Sandbox: func(readOnly bool) *sandbox.Sandbox { return g.Apart(n.Store, t.Session, readOnly) },
		Refusals: func() string {
			note, _ := g.Aftermath() // Nobody is asked, so nothing halts.
			return l.keys.masker.Mask(note)
		},
		Record: func(add func(*store.Tx) (string, error)) (string, error) {
			return n.create(context.WithValue(ctx, copiedKey{}, l.keys.copied), once, t.ID, add)
		},
	})
}

func checkScript(script string, masker *secret.Masker) error {
	switch _, errMasked := masker.Restore(script, ""); {
	case strings.TrimSpace(script) == "", strings.ContainsRune(script, 0):
		return hint.Invalidf("the command is empty, or holds a NUL")
	case len(script) > MaxCommand:
		return hint.TooLarge.Refusef("the command is longer than %d KiB", MaxCommand>>10)
	case errMasked != nil:
		// It comes from the history, and would write the placeholder over the secret.
		return hint.With(hint.Invalidf("the command holds a placeholder where it had a secret, which is not kept"), "Put the secret back, or have the command read it from a file.")
	}
	return nil
}
