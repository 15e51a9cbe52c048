package cli

import (
	"context"
	"encoding/json"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"reeve/internal/agent/desk"
	"reeve/internal/guard/access"
	"reeve/internal/op"
	"reeve/internal/platform/hint"
	"reeve/internal/surface/mcp"
)

type mcpInput struct {
	Scope    []string `json:"scope" value:"SCOPE" doc:"a scope for the client besides read and run: approve or admin; repeatable"`
	ReadOnly bool     `json:"read_only" doc:"give the client only the read scope"`
}

func (c *cli) mcpCommand() *cobra.Command {
	var in mcpInput
	spec := op.Spec{Name: "mcp", Summary: "Serve Reeve's operations as MCP tools, on stdio; or manage the MCP servers that agents use"}
	cmd := c.commandFor(spec, &in, func(ctx context.Context, n *op.Node) error {
		caller, err := mcpCaller(ctx, n, in)
		if err != nil {
			return err
		}
		dir, err := os.Getwd()
		if err != nil {
			return err
		}
		attend := func(ctx context.Context, session string) error { return c.attend(ctx, n, session) }
		return mcp.ServeStdio(ctx, mcp.New(n, op.All(), mcp.Options{Caller: caller, Dir: dir, Version: op.Version(), Attend: attend}))
	})
	// An agent that Reeve runs gets its own session's tools, and needs no home.
	onHome := cmd.RunE
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if os.Getenv(desk.Variable) == "" {
			return onHome(cmd, args)
		}
		line, err := desk.Dial(cmd.Context(), os.Getenv(desk.Variable))
		if err != nil {
			return err
		}
		return line.Bridge(os.Stdin, os.Stdout)
	}
	cmd.AddCommand(append(c.mcpServerCommands(), c.mcpCallCommand())...)
	return cmd
}

func (c *cli) mcpCallCommand() *cobra.Command {
	return &cobra.Command{
		Use: "call TOOL [JSON]", Short: "Call one of Reeve's tools, as an agent that it runs", Args: takes(1, 2),
		Example: `  reeve mcp call task_add '{"title": "Port the tests"}'`,
		RunE: func(cmd *cobra.Command, args []string) error {
			arguments := json.RawMessage(append(args, "{}")[1])
			if !json.Valid(arguments) {
				return hint.Invalidf("the arguments are not JSON")
			}
			line, err := desk.Dial(cmd.Context(), os.Getenv(desk.Variable))
			if err != nil {
				return err
			}
			said, err := line.Call(cmd.Context(), args[0], arguments)
			if err == nil {
				c.out.line(said)
			}
			return err
		},
	}
}

// mcpCaller has the scopes that were asked for, as far as this command has them itself.
func mcpCaller(ctx context.Context, n *op.Node, in mcpInput) (caller access.Caller, err error) {
	caller = access.Caller{Name: "an MCP client", Within: n.Within()}
	wanted := access.Caller{Name: caller.Name, Scopes: []access.Scope{access.Read}}
	if in.ReadOnly && len(in.Scope) > 0 {
		return caller, hint.Invalidf("give --read-only or --scope, not both")
	}
	if !in.ReadOnly {
		if wanted.Scopes, err = access.ParseScopes(append(in.Scope, string(access.Read), string(access.Run))); err != nil {
			return caller, err
		}
	}
	own, err := op.WhoAmI().Call(ctx, n, struct{}{})
	caller.Scopes = slices.DeleteFunc([]access.Scope{access.Read, access.Run, access.Approve, access.Admin}, func(s access.Scope) bool {
		return wanted.Need(s) != nil || own.Need(s) != nil
	})
	return caller, err
}
