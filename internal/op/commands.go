package op

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strconv"
	"time"

	"reeve/internal/guard/access"
	"reeve/internal/guard/preview"
	"reeve/internal/platform/hint"
	"reeve/internal/platform/store"
	"reeve/internal/work/board"
	"reeve/internal/work/console"
)

// Commands are those that people have run in a task's checkout.
type Commands struct {
	Items []console.Command `json:"items" doc:"the latest first"`
	Serve string            `json:"serve,omitempty" doc:"what task serve runs if it is given no command"`
}

// ListCommands lists the latest commands and dev servers of a task.
func ListCommands() Op[TaskID, Commands] {
	list := func(n *Node, ctx context.Context, in TaskID) (all Commands, err error) {
		t, err := checkoutOwner(n.Store.Read(ctx), in.ID)
		if err != nil {
			return all, err
		}
		// Broken settings must not hide what has run.
		w, _ := n.site(ctx, t.Dir)
		keys, errKeys := n.secrets(ctx, w.settings)
		usual, errUsual := n.usualServer(ctx, w, t)
		all.Serve = keys.masker.Mask(usual)
		all.Items, err = console.List(ctx, n.Store, t.ID)
		return all, cmp.Or(err, errUsual, errKeys)
	}
	return define(list, Spec{
		Name: "task commands", Summary: "List the commands that people have run in a task's checkout", Route: "GET /v1/tasks/{id}/commands", Scope: access.Read,
	})
}

// CommandName names one of a task's commands.
type CommandName struct {
	TaskID
	Number string `json:"number" arg:"NUMBER" doc:"the command's, as task commands lists it"`
}

func (in CommandName) resolve(r store.Reader) (task string, number int64, err error) {
	if number, err = strconv.ParseInt(in.Number, 10, 64); err != nil {
		return "", 0, hint.With(hint.Invalidf("%.40q is not the number of a command", in.Number), "List them with: reeve task commands ID")
	}
	t, err := checkoutOwner(r, in.ID)
	return t.ID, number, err
}

// OutputInput picks a part of a command's output.
type OutputInput struct {
	CommandName
	After int64 `json:"after,omitempty" value:"N" doc:"start after this many bytes: the size in the answer before"`
	Wait  bool  `json:"wait,omitempty" flag:"follow" doc:"wait for more while it runs; a request does so for up to 15 s"`
}

// An Output is a command, and what it has printed.
type Output struct {
	console.Command
	Text    string `json:"text" doc:"masked, and with no escapes"`
	Skipped int64  `json:"skipped,omitempty" doc:"how many bytes before the text are not kept"`
}

// CommandOutput reads a command's output, also while it runs.
func CommandOutput() Op[OutputInput, Output] {
	read := func(n *Node, ctx context.Context, in OutputInput) (out Output, err error) {
		task, number, err := in.resolve(n.Store.Read(ctx))
		if err == nil && in.After < 0 {
			err = hint.Invalidf("after can't be negative")
		}
		if err != nil {
			return out, err
		}
		if out.Command, err = console.Await(ctx, n.Store, task, number, func(c console.Command) bool { return !in.Wait || c.Size > in.After }); err != nil {
			return out, err
		}
		out.Text, err = out.Output(n.Store.Read(ctx), in.After)
		out.Skipped = max(out.Size-in.After-int64(len(out.Text)), 0)
		return out, err
	}
	return define(read, Spec{
		Name: "task output", Summary: "Print the output of a command that was run in a task's checkout", Route: "GET /v1/tasks/{id}/commands/{number}", Scope: access.Read,
	})
}

// StopCommand ends a command or a dev server with all its processes, and waits for that.
func StopCommand() Op[CommandName, console.Command] {
	stop := func(n *Node, ctx context.Context, in CommandName) (c console.Command, err error) {
		task, number, err := in.resolve(n.Store.Read(ctx))
		if err == nil {
			err = n.write(ctx, func(tx *store.Tx) error { return console.AskToStop(tx, task, number, access.From(ctx).Name) })
		}
		if err != nil {
			return c, err
		}
		return console.Await(ctx, n.Store, task, number, nil)
	}
	return define(stop, Spec{
		Name: "task stop", Summary: "Stop a command or a dev server in a task's checkout", Route: "POST /v1/tasks/{id}/commands/{number}/stop", Scope: access.Run,
	})
}

// Vacate implements dispatch.Hands.
func (h hands) Vacate(ctx context.Context, t board.Task) error {
	return console.StopAll(ctx, h.node.Store, cmp.Or(t.Shares, t.ID), "a merge into the checkout")
}

// PreviewTask returns a link that lets one browser reach a task's dev server.
func PreviewTask() Op[TaskID, Link] {
	return define((*Node).previewTask, Spec{
		Name: "task preview", Summary: "Make a link that opens a task's dev server in one browser", Route: "POST /v1/tasks/{id}/preview", Scope: access.Approve,
	})
}

func (n *Node) previewTask(ctx context.Context, in TaskID) (link Link, err error) {
	t, err := checkoutOwner(n.Store.Read(ctx), in.ID)
	if err != nil {
		return link, err
	}
	all, err := console.List(ctx, n.Store, t.ID)
	i := slices.IndexFunc(all, func(c console.Command) bool { return c.Server && c.State == console.Running })
	if err != nil || i < 0 {
		return link, cmp.Or(err, hint.With(hint.Conflict.Refusef("%s has no dev server running", t.ID), "Start one with: reeve task serve %s COMMAND", t.ID))
	}
	link.Expires = time.Now().Add(access.LinkLife).UTC()
	link.URL, err = n.Console.Previews.Link(t.ID, access.From(ctx).Server, n.usableSettings().Server.PreviewDomain)
	if errors.Is(err, preview.ErrNoSite) {
		err = hint.With(hint.Conflict.Refusef("the dev server of %s has yet to start, or is another process's", t.ID),
			"Open it from where it was started: the task's page, or the link that `reeve task serve` printed.")
	}
	return link, err
}
