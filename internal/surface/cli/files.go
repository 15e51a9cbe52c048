package cli

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"reeve/internal/op"
	"reeve/internal/platform/text"
	"reeve/internal/work/checkout"
)

func (c *cli) fileCommands() []*cobra.Command {
	return []*cobra.Command{
		view(c, op.TaskFiles(), c.showFile), view(c, op.FindTaskFiles(), c.showMatches), view(c, op.FindSessionFiles(), c.showMatches),
		command(c, op.TaskImage(), func(ctx context.Context, n *op.Node, in op.FileInput) error {
			return c.document(op.TaskImage().Call(ctx, n, in))
		}),
	}
}

func (c *cli) showFile(v op.FileView) {
	switch {
	case v.Kind == checkout.Folder:
		for _, e := range v.Entries {
			size := either(e.Kind == checkout.File, fmt.Sprint(e.Size), string(e.Kind))
			c.out.linef("%s  %s%s", c.out.paint(dim, fmt.Sprintf("%9s", size)), revealedName(e.Name), either(e.Kind == checkout.Folder, "/", ""))
		}
	case v.Kind == checkout.Link:
		c.err.line("It is a link to " + revealedName(v.Text))
	case v.Image != "" && v.Binary:
		c.err.linef("It is an image. Get it with: reeve task image %s PATH > FILE", v.Task)
	case v.Binary, v.Kind == checkout.Special:
		c.err.line("It is not text.")
	case c.out.terminal:
		for line := range strings.Lines(v.Text) {
			c.out.line(visible(strings.TrimSuffix(line, "\n")))
		}
	default:
		c.out.write(v.Text)
	}
	if v.Hidden > 0 {
		c.err.linef("Not shown, as copied in or covered by a Read rule: %s.", text.Count(v.Hidden, "name"))
	}
	if v.Cut {
		c.err.line("That is only the start of it.")
	}
}

func (c *cli) showMatches(found op.FileMatches) {
	for _, m := range found.Items {
		c.out.line(revealedName(m.Path))
	}
	if found.More {
		c.err.line("There may be more. Type more of the name, or raise --limit.")
	} else if len(found.Items) == 0 {
		c.err.line("No file matches. What git ignores is skipped.")
	}
}

func revealedName(name string) string { return strings.ReplaceAll(text.Reveal(name), "\n", `\n`) }
