package cli

import (
	"context"
	"io"

	"github.com/spf13/cobra"

	"reeve/internal/op"
	"reeve/internal/platform/text"
	"reeve/internal/work/upkeep"
)

// A destination is the file, on this machine, that a document is saved as.
type destination struct {
	File  string `json:"file" arg:"FILE" doc:"the zip file to write"`
	Force bool   `json:"force" doc:"replace the file if it is there"`
}

// saveAs fetches a document only once its file is known to be writable.
func (c *cli) saveAs(to destination, note string, fetch func() (op.Document, error)) error {
	size, err := upkeep.Save(to.File, to.Force, func(w io.Writer) error {
		document, err := fetch()
		if err != nil {
			return err
		}
		return document.Write(w)
	})
	if err == nil {
		present(c, map[string]any{"file": to.File, "bytes": size}, func(map[string]any) {
			c.out.linef("Saved %s (%s).", text.Line(to.File), text.Count(int(size), "byte"))
			c.err.line(note)
		})
	}
	return err
}

func (c *cli) backupCommand() *cobra.Command {
	var to destination
	return c.commandFor(op.Backup().Spec, &to, func(ctx context.Context, n *op.Node) error {
		return c.saveAs(to, "Keep it private. It lacks stored secrets, the server's token, checkouts, mirrors and caches.",
			func() (op.Document, error) { return op.Backup().Call(ctx, n, struct{}{}) })
	})
}

func (c *cli) bundleCommand() *cobra.Command {
	var in struct {
		destination
		op.BundleInput
	}
	return c.rescueCommand(op.Bundle().Spec, &in, func(ctx context.Context, n *op.Node, unopened error) error {
		in.Unopened = unopened
		return c.saveAs(in.destination, "Secrets are masked, but paths and names are not. Look through it before you send it.",
			func() (op.Document, error) { return op.Bundle().Call(ctx, n, in.BundleInput) })
	})
}

func (c *cli) restoreCommand() *cobra.Command {
	var in op.RestoreInput
	return c.rescueCommand(op.Restore().Spec, &in, func(ctx context.Context, n *op.Node, _ error) error {
		done, err := op.Restore().Call(ctx, n, in)
		if err == nil {
			present(c, done, c.showRestored)
		}
		return err
	})
}

func (c *cli) showRestored(done op.Restored) {
	c.out.linef("Restored %s from %s.", text.Count(done.Sessions, "session"), when(done.Created))
	note := func(format string, names []string) {
		if len(names) > 0 {
			c.out.linef(format, some(names, len(names)))
		}
	}
	note("What the home held is in %s.", done.Aside)
	note("Paused, as their work may have gone on since: %s. Go on with: reeve session resume ID", done.Paused)
	note("These ledgers are broken: %s.", done.Broken)
	note("Put your secrets back in place of the placeholders in %s.", done.Masked)
	note("The backup lacks %s, whose secrets could not be told apart.", done.LeftOut)
	c.err.line("Tokens and grants are as they were then. Revoke again any that you have revoked since.")
}
