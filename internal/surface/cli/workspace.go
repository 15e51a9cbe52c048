package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"reeve/internal/op"
	"reeve/internal/platform/text"
	"reeve/internal/work/workspace"
)

func (c *cli) workspaceCommands() []*cobra.Command {
	return []*cobra.Command{
		list(c, op.ListWorkspaces(), listing[workspace.Workspace]{
			columns: "ID NAME ADDED PATH",
			cells:   func(w workspace.Workspace) []string { return []string{w.ID, w.Name, when(w.Created), w.Path} },
			empty:   "No workspaces were found. Add one with: reeve workspace add PATH",
		}),
		view(c, op.AddWorkspace(), c.showWorkspace),
		view(c, op.ShowWorkspace(), c.showWorkspace),
		view(c, op.EditWorkspace(), c.showWorkspace),
	}
}

func (c *cli) showWorkspace(w workspace.Workspace) {
	c.out.line(text.Dotted(c.out.paint(bold, text.Line(w.Name)), either(w.Archived, "archived", "")))
	c.out.fields("  ", field{"id", w.ID}, field{"path", text.Line(w.Path)}, field{"added", when(w.Created)}, field{"revision", fmt.Sprint(w.Revision)})
}
