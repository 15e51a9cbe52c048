package cli

import (
	"context"
	"strconv"

	"github.com/spf13/cobra"

	"reeve/internal/op"
	"reeve/internal/platform/store"
	"reeve/internal/platform/text"
	"reeve/internal/work/kv"
)

func (c *cli) valueCommands() []*cobra.Command {
	keys := command(c, op.ListValues(), func(ctx context.Context, n *op.Node, in op.ValuesInput) error {
		look := listing[kv.Entry]{
			columns: "KEY REVISION BYTES WRITTEN BY" + either(in.Values, " VALUE", ""), empty: "There are no such keys. Add one with: reeve kv set KEY JSON",
			cells: func(e kv.Entry) []string {
				return []string{e.Key, strconv.FormatInt(e.Revision, 10), strconv.Itoa(e.Size), when(e.Updated), e.By, text.Shorten(string(e.Value), maxCell)}
			},
		}
		return look.print(c, &in.Paging, func() (op.Page[kv.Entry], error) { return op.ListValues().Call(ctx, n, in) })
	})
	return []*cobra.Command{
		keys, c.setValueCommand(),
		view(c, op.GetValue(), func(e kv.Entry) { c.out.json(e.Value) }),
		view(c, op.DeleteValue(), func(gone kv.Change) { c.out.linef("%s is deleted, at revision %d", gone.Key, gone.Revision) }),
		list(c, op.ListValueChanges(), listing[store.Event]{row: c.showEvent, empty: "Nothing has changed."}),
	}
}

func (c *cli) setValueCommand() *cobra.Command {
	cmd := command(c, op.SetValue(), func(ctx context.Context, n *op.Node, in op.SetValueInput) (err error) {
		given := string(in.Value)
		if err := orStdin(ctx, &given); err != nil {
			return err
		}
		// What is not JSON could not be put in a request to a server.
		if in.Value, err = kv.Parse([]byte(given)); err != nil {
			return err
		}
		e, err := op.SetValue().Call(ctx, n, in)
		if err != nil {
			return err
		}
		if e.Masked {
			c.err.line("A secret in the value was replaced by a placeholder.")
		}
		present(c, e, func(e kv.Entry) { c.out.linef("%s is at revision %d", e.Key, e.Revision) })
		return nil
	})
	cmd.Long = cmd.Short + ".\n\nA JSON of - is read from stdin. Put -- before a negative number."
	return cmd
}
