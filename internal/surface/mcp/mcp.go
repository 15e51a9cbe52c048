// Package mcp offers the operations as the tools of an MCP server. A model drives
// it, so it lists only what its caller's scopes allow, bounds every result, and has
// no tool that is for a secret.
package mcp

import (
	"cmp"
	"context"
	"fmt"
	"reflect"
	"strings"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"reeve/internal/agent/desk"
	"reeve/internal/guard/access"
	"reeve/internal/op"
)

const instructions = "Reeve runs coding agents, and proves their work with checks. " +
	"The board is for work that should end as a branch: task_add with a title and verify commands; after makes it wait on other tasks, and parent makes it a subtask. " +
	"task_list and task_show say how tasks stand, task_conversation what their agents said, and task_message talks to one. " +
	"A task that is waiting needs the person: see ask_list. Only they approve and land, unless you have tools for that. " +
	"If an answer says unattended, no server runs, and the task waits until the person runs `reeve work`: tell them so. " +
	"For work outside the board, session_start returns at once, and session_show gives its result once it is idle. " +
	"A list has more if its next is not empty: pass that as cursor."

// Options say whom a server acts for.
type Options struct {
	// Caller is who makes every call. Only the tools that it has the scope for exist.
	Caller access.Caller
	// Dir is the folder that a call is about, unless it names another.
	Dir     string
	Version string
	// Attend, if set, is told of a session in which a call has left work that no
	// server will take up.
	Attend func(ctx context.Context, session string) error
}

// New returns a server of a node's operations, to be run on any transport.
func New(n *op.Node, operations []op.Operation, options Options) *sdk.Server {
	server := desk.NewServer(options.Version, instructions)
	for _, t := range Tools(n, operations, options) {
		server.AddTool(t.Tool, func(ctx context.Context, request *sdk.CallToolRequest) (*sdk.CallToolResult, error) {
			return t.Run(ctx, request.Params.Arguments), nil
		})
	}
	return server
}

// Tools returns the operations that a caller may use. An agent is shown only the
// arguments that it may give.
func Tools(n *op.Node, operations []op.Operation, options Options) (tools []desk.Tool) {
	for _, o := range operations {
		s := o.Describe()
		in, out := o.Types()
		t := tool{Operation: o, node: n, options: options}
		if a := options.Caller.Agent; a != nil {
			right, ok := op.RightOf(*a, s.Name)
			if !ok || out == reflect.TypeFor[op.Feed]() {
				continue
			}
			t.fields = fieldsWithin(right, *a, op.Fields(in))
		} else if canBeTool(o) && options.Caller.Need(s.Scope) == nil && !op.IsForAgents(s.Name) {
			t.fields = op.Fields(in)
		} else {
			continue
		}
		tools = append(tools, desk.Tool{Run: t.handle, Tool: &sdk.Tool{
			Name: strings.ReplaceAll(s.Name, " ", "_"), Description: s.Summary, InputSchema: objectSchema(t.fields),
			Annotations: &sdk.ToolAnnotations{ReadOnlyHint: !s.Changes()},
		}})
	}
	return tools
}

func fieldsWithin(right op.Right, a access.Agent, all []op.Field) (fields []op.Field) {
	for _, f := range all {
		if right.Targets(f.Name) && a.Task != "" {
			f.Tag = reflect.StructTag(fmt.Sprintf("doc:%q", "a task's id (default: "+a.Task+"); an agent may name "+right.Limit()))
		}
		if right.Takes(f.Name) {
			fields = append(fields, f)
		}
	}
	return fields
}

// ServeStdio serves one client on stdin and stdout, until it closes them or ctx ends.
func ServeStdio(ctx context.Context, server *sdk.Server) error {
	err := server.Run(ctx, &sdk.StdioTransport{MaxLineLength: sdk.DefaultMaxRequestBodyBytes})
	return cmp.Or(ctx.Err(), err)
}

func canBeTool(o op.Operation) bool {
	s := o.Describe()
	in, out := o.Types()
	if s.Route == "" || out == reflect.TypeFor[op.Feed]() || concernsCredentials(s.Name) {
		return false
	}
	for _, f := range op.Fields(in) {
		// What may be in neither a command line nor the audit log is a secret.
		if f.Type.Kind() == reflect.Interface || f.Tag.Get("cli") == "-" && f.Tag.Get("audit") == "-" {
			return false
		}
	}
	return true
}

// concernsCredentials names the operations whose fields do not show that they may
// carry a secret: a token, a link that lets a browser in, the whole of the settings, a copy of the home.
func concernsCredentials(name string) bool {
	switch noun, _, _ := strings.Cut(name, " "); noun {
	case "token", "signin", "signout", "backup", "bundle", "use", "tenant", "member", "user":
		return true
	}
	return name == "settings replace" || name == "task preview"
}
