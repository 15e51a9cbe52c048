package cli

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"reeve/internal/agent/extend"
	"reeve/internal/op"
	"reeve/internal/platform/text"
)

// mcpServerCommands are for the servers that agents use.
func (c *cli) mcpServerCommands() []*cobra.Command {
	var added op.AddMCPInput
	add := c.commandFor(op.AddMCP().Spec, &added, func(ctx context.Context, n *op.Node) error { return c.addMCP(ctx, n, added) })
	add.Example = "  reeve mcp add context7\n  reeve mcp add docs https://docs.example.com/mcp\n  reeve mcp add db --env DB_PASSWORD -- npx -y db-server"
	var asked op.MCPPromptInput
	prompt := c.commandFor(op.GetMCPPrompt().Spec, &asked, func(ctx context.Context, n *op.Node) error {
		out, err := op.GetMCPPrompt().Call(ctx, n, asked)
		if err == nil {
			present(c, out, func(p op.MCPPrompt) { c.out.write(text.Clean(p.Text) + "\n") })
		}
		return err
	})
	return []*cobra.Command{
		trailing(add, 1, "[URL | -- COMMAND ARGUMENT...]", func(words []string) { added.Address, added.Args = words[0], words[1:] }),
		trailing(prompt, 2, "[ARGUMENT...]", func(words []string) { asked.Arguments = words }),
		list(c, op.ListMCP(), listing[op.MCPInfo]{
			columns: "NAME STATE TOOLS FROM ADDRESS",
			cells: func(s op.MCPInfo) []string {
				state := text.Dotted(cmp.Or(s.Problem, s.State), either(s.SignedIn, "signed in", ""), either(s.Unconfined, "unconfined", ""))
				return []string{s.Name, state, either(s.State == "ready", fmt.Sprint(s.Tools), "-"), string(s.Scope), op.MCPAddress(s.MCPServer)}
			},
			empty: "There are no MCP servers. Add one with `reeve mcp add`; `reeve mcp catalogue` lists some.",
		}),
		list(c, op.ListMCPCatalogue(), listing[extend.Known]{
			columns: "NAME FOR NEEDS",
			cells:   func(k extend.Known) []string { return []string{k.Name, k.About, cmp.Or(k.Needs, "-")} },
		}),
		command(c, op.TestMCP(), c.testMCP),
		command(c, op.SignInToMCP(), c.signInToMCP),
		view(c, op.SignOutOfMCP(), func(s op.MCPInfo) { c.out.line("Signed out of " + s.Name) }),
		view(c, op.RemoveMCP(), func(s op.MCPInfo) { c.out.line("Removed " + s.Name) }),
	}
}

// trailing lets any words follow a command's own arguments, and hands them to take.
func trailing(cmd *cobra.Command, own int, usage string, take func([]string)) *cobra.Command {
	run := cmd.RunE
	cmd.Use, cmd.Args = cmd.Use+" "+usage, takes(own, 1000)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if len(args) > own {
			take(args[own:])
		}
		return run(cmd, args[:own])
	}
	return cmd
}

func (c *cli) addMCP(ctx context.Context, n *op.Node, in op.AddMCPInput) error {
	s, err := op.AddMCP().Call(ctx, n, in)
	if err == nil {
		present(c, s, func(s op.MCPInfo) {
			c.out.line(text.Line("Added " + s.Name + " to " + s.File))
			c.err.line(text.Line(either(s.Problem == "", "", s.Problem+". ") + "Try it with: reeve mcp test " + s.Name))
		})
	}
	return err
}

func (c *cli) testMCP(ctx context.Context, n *op.Node, in op.MCPName) error {
	probe, err := op.TestMCP().Call(ctx, n, in)
	if err != nil {
		return err
	}
	present(c, probe, func(p op.MCPProbe) {
		if !p.OK {
			c.out.line(c.out.mark(false) + " " + p.Name + " failed")
			return
		}
		c.out.line(c.out.mark(true) + " " + text.Dotted(p.Name, text.Count(len(p.Tools), "tool"), text.Count(len(p.Prompts), "prompt"), either(p.Resources, "resources", "")))
		item := func(name, description string) {
			c.out.line("  " + text.Line(text.Dotted(name, text.Shorten(text.Line(description), 80))))
		}
		for _, t := range p.Tools {
			item(t.Name, t.Description)
		}
		for _, prompt := range p.Prompts {
			item("prompt "+prompt.Name+"("+strings.Join(prompt.Arguments, ", ")+")", prompt.Description)
		}
	})
	if probe.OK {
		return nil
	}
	c.complain(probe.Error, probe.Advice)
	return exitCode(exitFailed)
}

func (c *cli) signInToMCP(ctx context.Context, n *op.Node, in op.MCPSignIn) error {
	in.Show = func(address string) {
		c.err.line("Open this in a browser on this machine:\n" + text.Line(address))
		if c.err.terminal {
			_ = openBrowser(address) // The address is there to be copied.
		}
	}
	s, err := op.SignInToMCP().Call(ctx, n, in)
	if err == nil {
		present(c, s, func(s op.MCPInfo) { c.out.line("Signed in to " + s.Name) })
	}
	return err
}
