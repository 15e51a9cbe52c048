package op

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"reeve/internal/agent/tool"
	"reeve/internal/guard/access"
	"reeve/internal/guard/rules"
	"reeve/internal/platform/text"
	"reeve/internal/work/console"
)

const previewSchema = `{"type": "object", "properties": {"command": {"type": "string"}}}`

// previewTool starts the task's dev server as a person would, but through the gate. The link is
// to the task's page: one that opened the app by itself would be a key in the agent's hands.
func (o outfitter) previewTool(ctx context.Context, tools *tool.Set) tool.Extra {
	const description = "Run this task's app for a person to preview, and get a link to give them. `command` starts a server on $PORT; " +
		"leave it out to use the project's own. You can't reach that server yourself."
	return tool.Define("preview", description, previewSchema, func(args tool.Arguments) (tool.Call, error) {
		usual, err := o.usualServer(ctx, o.ws, o.task.Task)
		script := cmp.Or(strings.TrimSpace(args.Optional("command", "cmd")), usual)
		if script == "" {
			return tool.Call{}, cmp.Or(err, errors.New("the project names no command for its dev server, so give one"))
		}
		call := tool.Call{Action: rules.Action{Kind: rules.Bash, Path: o.run.Checkout.Dir, Command: script}, Summary: script}
		call.Run = tools.Fallible(func(ctx context.Context) (tool.Result, error) { return o.preview(ctx, script) })
		return call, cmp.Or(err, checkScript(script, o.keys.masker))
	})
}

func (o outfitter) preview(ctx context.Context, script string) (tool.Result, error) {
	t, err := checkoutOwner(o.Store.Read(ctx), o.task.ID)
	if err != nil {
		return tool.Result{}, err
	}
	policy, err := o.gate.Current(o.runner.Read(ctx), o.runner.ID)
	if err != nil || policy.Mode == rules.PlanMode {
		return tool.Result{}, cmp.Or(err, errors.New("a dev server may write files, so none is started in plan mode"))
	}
	if o.URL == "" {
		return tool.Result{Brief: "no server", Text: fmt.Sprintf("Nothing was started, since it would end with this process. Tell the person that this prints a link: reeve task serve %s '%s'",
			t.ID, strings.ReplaceAll(script, "'", `'\''`))}, nil
	}
	c, err := o.serveForAgent(ctx, t.ID, script)
	if err != nil {
		return tool.Result{}, err
	}
	link := fmt.Sprintf("%s/tasks/%s/run", strings.TrimSuffix(o.URL, "/"), t.ID)
	switch {
	case c.State != console.Running:
		return tool.Result{}, fmt.Errorf("the server has ended: %s. Run the command with bash to see why", c.Status())
	case !c.Ready:
		return tool.Result{Brief: "starting", Text: "It runs, but takes no connections on $PORT yet. Its output is at " + link}, nil
	}
	return tool.Result{Brief: link, Text: fmt.Sprintf("`%s` is serving, until it has gone %s unused. Give the person this link, where a button opens it: %s",
		c.Script, text.Took(ServerIdle), link)}, nil
}

// serveForAgent returns the dev server once it is ready or has ended. One that runs already stays, as a person may be using it.
func (o outfitter) serveForAgent(ctx context.Context, task, script string) (c console.Command, err error) {
	all, err := console.List(ctx, o.Store, task)
	if i := slices.IndexFunc(all, func(c console.Command) bool { return c.Server && c.State == console.Running }); i >= 0 {
		c = all[i]
	} else if err == nil {
		// The gate has approved the command, and the audit log names the agent.
		caller := access.Caller{Name: "agent " + o.pin.Name, Scopes: []access.Scope{access.Approve}}
		c, err = ServeTask().Call(access.With(ctx, caller), o.Node, ServeInput{TaskID: TaskID{ID: task}, Command: script})
	}
	if err != nil {
		return c, err
	}
	return console.Await(ctx, o.Store, task, c.Number, func(c console.Command) bool { return c.Ready })
}
