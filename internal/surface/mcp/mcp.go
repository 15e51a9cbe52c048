// Package mcp offers the operations as the tools of an MCP server. A model drives
// it, so it lists only what its caller's scopes allow, bounds every result, and has
// no tool that takes or gives a secret.
package mcp

import (
	"cmp"
	"context"
	"reflect"
	"strings"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"reeve/internal/guard/access"
	"reeve/internal/op"
)

const instructions = "Reeve runs coding agents, and proves their work with checks. " +
	"session_start starts a piece of work and returns at once; session_show gives its status, and its result once it is idle; " +
	"message_send talks to it. A list has more if its next is not empty: pass that as cursor."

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
	server := sdk.NewServer(&sdk.Implementation{Name: "reeve", Version: options.Version}, &sdk.ServerOptions{
		Instructions: instructions, Capabilities: &sdk.ServerCapabilities{Tools: &sdk.ToolCapabilities{}},
	})
	for _, o := range operations {
		s := o.Describe()
		if !canBeTool(o) || options.Caller.Need(s.Scope) != nil {
			continue
		}
		in, _ := o.Types()
		t := tool{Operation: o, node: n, options: options, fields: op.Fields(in)}
		server.AddTool(&sdk.Tool{
			Name: strings.ReplaceAll(s.Name, " ", "_"), Description: s.Summary, InputSchema: objectSchema(t.fields),
			Annotations: &sdk.ToolAnnotations{ReadOnlyHint: !s.Changes()},
		}, t.handle)
	}
	return server
}

// ServeStdio serves one client on stdin and stdout, until it closes them or ctx ends.
func ServeStdio(ctx context.Context, server *sdk.Server) error {
	err := server.Run(ctx, &sdk.StdioTransport{})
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
// carry a secret: a token, a sign-in link, a header in the settings, a copy of the home.
func concernsCredentials(name string) bool {
	switch noun, _, _ := strings.Cut(name, " "); noun {
	case "token", "signin", "signout", "backup", "bundle":
		return true
	}
	return name == "settings set" || name == "settings replace"
}
