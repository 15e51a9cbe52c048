package cli

import (
	"strings"

	"github.com/spf13/cobra"

	"reeve/internal/op"
	"reeve/internal/platform/text"
)

func (c *cli) discoveryCommands() []*cobra.Command {
	return []*cobra.Command{
		view(c, op.Discover(), c.showDiscovery),
		view(c, op.InspectFolder(), c.showInspection),
		view(c, op.Use(), func(u op.InUse) {
			c.out.line(c.out.mark(true) + " New tasks get " + text.Line(text.Dotted(u.Agent, u.Model)))
		}),
	}
}

func (c *cli) showDiscovery(d op.Discovery) {
	found := listing[[]string]{columns: "FOUND STATE COMMAND", cells: func(row []string) []string { return row }}
	var rows [][]string
	for _, a := range d.Agents {
		if a.NeedsLogin {
			rows = append(rows, []string{a.Name, "needs a login", "reeve agent login " + a.Name})
		} else {
			rows = append(rows, []string{a.Name, text.Dotted(either(a.HasLogin, "signed in", "installed"), either(a.Keys == nil, "", "gets "+strings.Join(a.Keys, ", "))), "reeve use --agent " + a.Name})
		}
	}
	for _, p := range d.Providers {
		rows = append(rows, []string{p.Name, "key in the " + p.KeyFrom, "reeve use --model " + quote(p.Name)})
	}
	for _, s := range d.Servers {
		for _, id := range s.Models {
			in := op.UseLocal(s, id)
			rows = append(rows, []string{id, "served locally", "reeve use --model " + quote(in.Model) + either(in.BaseURL == "", "", " --base-url "+quote(in.BaseURL))})
		}
	}
	if found.show(c, rows); len(rows) == 0 {
		c.err.line("No agent, key or local model was found. Run `reeve login PROVIDER` or `reeve agent install NAME`, or start Ollama.")
	}
}

func (c *cli) showInspection(i op.Inspection) {
	c.out.line(text.Dotted(text.Line(i.Root), either(i.Repository, "a git repository", "a plain folder")))
	c.out.fields("  ", field{"checks", text.Clean(strings.Join(i.Checks, "\n"))}, field{"likely check", i.Suggested})
	if len(i.Parts()) > 0 {
		c.out.line(either(i.Trusted, "Trusted:", "Ignored until you run `reeve trust`:"))
		c.out.offer(i.Trust)
	}
}
