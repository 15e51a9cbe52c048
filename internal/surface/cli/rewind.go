package cli

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"reeve/internal/op"
	"reeve/internal/platform/text"
	"reeve/internal/work/rewind"
)

func (c *cli) rewindCommands() []*cobra.Command {
	return []*cobra.Command{
		list(c, op.ListSessionTurns(), listing[rewind.Turn]{
			columns: "TURN STARTED STATE PROMPT",
			cells: func(t rewind.Turn) []string {
				return []string{fmt.Sprint(t.Turn), when(t.Started), either(t.Rewound, "rewound", "kept"), t.Prompt}
			},
			empty: "The session has had no turn.",
		}),
		view(c, op.PreviewRewind(), c.showRewind),
		view(c, op.RewindSession(), c.showRewind),
		view(c, op.RevertHunk(), c.showRewind),
		list(c, op.ListHunks(), listing[rewind.Hunk]{row: c.showHunk, empty: "No changes were found."}),
		view(c, op.AcceptHunk(), func(a rewind.Accepted) { c.out.linef("Accepted %s.", strings.Join(a.Hunks, ", ")) }),
	}
}

func (c *cli) showHunk(k rewind.Hunk) {
	c.out.line(text.Dotted(c.out.paint(bold, k.ID), text.Line(k.Path), k.String(), k.Note, either(k.Accepted, "accepted", "")))
	c.out.diff(text.Reveal(k.Diff), 0)
}

func (c *cli) showRewind(r op.Rewind) {
	if r.Conversation {
		c.out.linef("The conversation %s back to before %s.", either(r.DryRun, "would go", "went"), either(r.Turn > 0, fmt.Sprint("turn ", r.Turn), "the last rewind"))
	}
	c.out.linef("%s %s%s", either(r.DryRun, "Would change", "Changed"), text.Count(r.ChangedFiles, "path"), either(r.ChangedFiles > 0, ":", "."))
	for _, change := range r.Changes {
		if c.out.linef("  %-8s  %s", change.Status, text.Dotted(text.Line(change.Path), change.Note, either(change.Unknown, "author unknown", ""))); r.DryRun {
			c.out.diff(text.Reveal(change.Diff), 0)
		}
	}
	if more := r.ChangedFiles - len(r.Changes); more > 0 {
		c.out.linef("  and %d more", more)
	}
	var conflicts []string
	for _, conflict := range r.Conflicts {
		conflicts = append(conflicts, conflict.Path+": "+conflict.Why)
	}
	c.showPaths("In the way, unless named with --keep:", conflicts)
	c.showPaths("Changed while the agent was at work, by it or by you; add --confirm to take them back, or --keep-unknown:", r.Unconfirmed)
	c.showPaths("Kept, as nobody can tell who changed them; --unknown takes them back too:", r.Unknown)
	c.showPaths("Not covered, as they are ignored, too large or unreadable:", r.LeftOut)
	if r.Branch != "" {
		c.out.linef("%s has the files as they now are, unverified.", text.Line(r.Branch))
	}
	if !r.DryRun && (r.Conversation || r.ChangedFiles > 0) {
		c.err.linef("Take this back with: reeve session rewind %s --undo", text.Line(r.Session))
	}
}

func (c *cli) showPaths(heading string, paths []string) {
	if len(paths) > 0 {
		c.out.line(heading)
	}
	for _, path := range paths {
		c.out.line("  " + text.Line(path))
	}
}
