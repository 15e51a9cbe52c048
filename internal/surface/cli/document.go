package cli

import (
	"context"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"reeve/internal/op"
	"reeve/internal/platform/text"
	"reeve/internal/work/board"
)

func (c *cli) documentCommands() []*cobra.Command {
	papers := listing[board.Paper]{
		columns: "NAME REVISION BYTES WRITTEN BY", empty: "There are no documents. Add one with: reeve document write ID NAME TEXT",
		cells: func(p board.Paper) []string {
			return []string{p.Name, strconv.FormatInt(p.Revision, 10), strconv.Itoa(p.Size), when(p.Created), p.By}
		},
	}
	write := command(c, op.WriteDocument(), func(ctx context.Context, n *op.Node, in op.WriteDocumentInput) error {
		if err := orStdin(ctx, &in.Content); err != nil {
			return err
		}
		p, err := op.WriteDocument().Call(ctx, n, in)
		if err == nil {
			present(c, p, func(p board.Paper) { c.out.linef("%s %s is at revision %d", p.Task, p.Name, p.Revision) })
		}
		return err
	})
	write.Long = write.Short + ".\n\nA TEXT of - is read from stdin."
	return []*cobra.Command{
		write, list(c, op.ListDocuments(), papers), list(c, op.ListRevisions(), papers),
		view(c, op.ShowDocument(), func(p board.Paper) { c.out.line(strings.TrimSuffix(text.Clean(p.Content), "\n")) }),
	}
}
