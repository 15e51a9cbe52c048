package cli

import (
	"context"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"

	"reeve/internal/op"
	"reeve/internal/platform/text"
)

func (c *cli) backlogCommands() []*cobra.Command {
	cmd := command(c, op.ImportTasks(), func(ctx context.Context, n *op.Node, in op.ImportTasksInput) error {
		in.Name = fileName(in.Content)
		imported, err := op.ImportTasks().Call(ctx, n, in)
		if err != nil {
			return err
		}
		present(c, imported.Items, c.listImported)
		c.sumUpImport(imported)
		return nil
	})
	cmd.Long = cmd.Short + ".\n\nIt adds all of them or none, and none twice. The flags hold for each task that gives no value of its own."
	cmd.Example = `  reeve task import backlog.md --verify "go test ./..."` + "\n  gh issue list --json number,title,body | reeve task import --dry-run"
	return []*cobra.Command{cmd}
}

// fileName returns the name of the file that a command's input comes from, or "" for stdin.
func fileName(content io.Reader) string {
	if file, ok := content.(*os.File); ok && file != os.Stdin {
		return file.Name()
	}
	return ""
}

func (c *cli) listImported(tasks []op.ImportedTask) {
	width := 0
	for _, t := range tasks {
		width = max(width, len(t.ID))
	}
	for _, t := range tasks {
		note := either(t.New, text.Shorten(t.Reason, maxCell), "on the board already")
		c.out.linef("%-*s  %s  %s", width, t.ID, c.out.state(t.State), text.Line(text.Dotted(t.Title, note)))
	}
}

// sumUpImport shows every command in full, since the file may be a stranger's.
func (c *cli) sumUpImport(imported op.Imported) {
	if len(imported.Commands) > 0 {
		c.err.line(either(imported.DryRun, "They would run:", "They will run:"))
	}
	for _, command := range imported.Commands {
		c.err.linef("  %s %s", c.err.paint(dim, fmt.Sprintf("%-7s", command.Role)), oneLine(command.Command))
	}
	for _, note := range imported.Notes {
		c.err.line(text.Line(note))
	}
	added := 0
	for _, t := range imported.Items {
		if t.New {
			added++
		}
	}
	had := len(imported.Items) - added
	c.err.line(text.Dotted(either(imported.DryRun, "Would add ", "Added ")+text.Count(added, "task"),
		either(had == 0, "", fmt.Sprintf("%d on the board already", had)),
		either(imported.Skipped == 0, "", fmt.Sprintf("%d skipped as ended", imported.Skipped))))
	if added > 0 && imported.Unattended && !imported.DryRun {
		c.err.line("  " + c.err.paint(dim, "Nothing runs until: reeve work"))
	}
}
