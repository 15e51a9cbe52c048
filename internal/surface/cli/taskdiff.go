package cli

import (
	"bytes"
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"reeve/internal/op"
	"reeve/internal/platform/hint"
	"reeve/internal/platform/text"
	"reeve/internal/work/review"
)

func (c *cli) diffCommands() []*cobra.Command {
	diff := command(c, op.TaskDiff(), func(ctx context.Context, n *op.Node, in op.DiffInput) error {
		switch {
		case c.json || in.Stat:
		case in.Limit != 0:
			return hint.Invalidf("--limit needs --stat or --json")
		default:
			return c.patch(ctx, n, op.PatchInput{DiffScope: in.DiffScope})
		}
		var all op.Diff
		var files []review.File
		err := eachPage(&in.Paging, func() (_ op.Page[review.File], err error) {
			all, err = op.TaskDiff().Call(ctx, n, in)
			return op.Page[review.File]{Items: all.Files, Next: all.Next}, err
		}, func(page []review.File) { files = append(files, page...) })
		if all.Files = files; err == nil {
			present(c, all, c.showStat)
		}
		return err
	})
	diff.Long = diff.Short + ".\n\nIn a pipe or a file, the output is a patch that `git apply` takes."
	diff.Example = "  reeve task diff t1 --stat\n  reeve task diff t1 --since-review\n  reeve task diff t1 --turn 2 --file parse.go"
	return []*cobra.Command{
		diff, command(c, op.TaskPatch(), c.patch),
		list(c, op.ListTurns(), listing[review.Turn]{columns: "TURN STARTED AGENT SESSION", empty: "No agent has worked on it yet.", cells: func(t review.Turn) []string {
			return []string{fmt.Sprint(t.Number), when(t.Started), t.Agent, t.Session}
		}}),
	}
}

func (c *cli) patch(ctx context.Context, n *op.Node, in op.PatchInput) error {
	in.ToRead = in.ToRead || c.out.terminal
	d, err := op.TaskPatch().Call(ctx, n, in)
	if err != nil {
		return err
	}
	p := &patchPrinter{cli: c}
	if err := d.Write(p); err != nil {
		return err
	}
	if p.lines == 0 {
		c.err.line("Nothing has changed.")
	}
	return nil
}

// A patchPrinter prints a patch by whole lines. On a terminal it colours them, and spells
// out what would else be hidden from a person who is about to approve it.
type patchPrinter struct {
	*cli
	held   []byte
	lines  int
	inHunk bool
}

func (p *patchPrinter) Write(data []byte) (int, error) {
	p.held = append(p.held, data...)
	if bytes.IndexByte(data, '\n') < 0 {
		return len(data), nil
	}
	end := bytes.LastIndexByte(p.held, '\n') + 1
	var b strings.Builder
	for line := range strings.Lines(string(p.held[:end])) {
		if p.lines++; p.out.terminal {
			line = p.out.paint(p.styleOf(line), visible(strings.TrimSuffix(line, "\n"))) + "\n"
		} else if remark, ok := strings.CutPrefix(line, "# "); ok {
			p.err.line(text.Line(remark))
		}
		b.WriteString(line)
	}
	p.out.write(b.String())
	p.held = p.held[end:]
	return len(data), p.out.failure
}

func (p *patchPrinter) styleOf(line string) style {
	p.inHunk = line[0] == '@' || p.inHunk && line[0] != 'd'
	switch {
	case line[0] == '#':
		return yellow
	case line[0] == '@':
		return accent
	case !p.inHunk:
		return bold
	case line[0] == ' ':
		return "0"
	}
	return diffStyle(line)
}

// visible makes a line of a file safe to show, and hides nothing but the CR of its end.
func visible(line string) string { return text.Reveal(strings.TrimSuffix(line, "\r")) }

func (c *cli) showStat(d op.Diff) {
	s := c.out
	for _, f := range d.Files {
		counts := s.paint(green, fmt.Sprintf("%6s", fmt.Sprint("+", f.Added))) + s.paint(red, fmt.Sprintf("%7s", fmt.Sprint("-", f.Deleted)))
		s.linef("%-8s %s  %s", f.Status, either(f.Binary, fmt.Sprintf("%13s", "binary"), counts), strings.ReplaceAll(text.Reveal(f.Path), "\n", `\n`))
	}
	s.line(text.Dotted(fmt.Sprintf("%s changed, +%d -%d", text.Count(d.ChangedFiles, "file"), d.Added, d.Deleted), either(d.Live, "a turn is under way", "")))
}
