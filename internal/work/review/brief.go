package review

import (
	"context"
	_ "embed"
	"fmt"
	"strings"

	"reeve/internal/platform/hint"
	"reeve/internal/platform/text"
)

// What a reviewer can be asked to do.
var (
	//go:embed reviewer.md
	ToFind string
	//go:embed guide.md
	ToGuide string
)

// Brief returns all that a fresh session is told: what to do, what the person adds to
// that, the task, and where its change is.
func (c *Change) Brief(ctx context.Context, job, wishes string) (string, error) {
	const mostFiles = 100
	changes, err := c.Changes(ctx, c.Span, "")
	if err == nil && len(changes) == 0 && !c.Live {
		err = hint.Conflict.Refusef("%s has changed nothing", c.task.ID)
	}
	var b strings.Builder
	from, _, _ := strings.Cut(c.From, "+")
	fmt.Fprintf(&b, "%s\n\n## The task\n\n%s\n\n## The change\n\nIt is in your files. Read it with Reeve's task_diff tool, or with: git diff %s\n\n",
		strings.TrimSpace(job+"\n"+wishes), strings.TrimSpace(c.task.Title+"\n\n"+c.task.Description), from)
	for _, f := range changes[:min(len(changes), mostFiles)] {
		fmt.Fprintf(&b, "- %s: %s, +%d -%d\n", text.Line(f.Path), f.Status, f.Added, f.Deleted)
	}
	if len(changes) > mostFiles {
		fmt.Fprintf(&b, "- and %d more\n", len(changes)-mostFiles)
	}
	return b.String(), err
}
