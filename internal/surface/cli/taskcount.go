package cli

import (
	"fmt"

	"reeve/internal/op"
	"reeve/internal/platform/text"
)

// showTaskCounts prints a line for each step, with the workspaces taken together.
func (c *cli) showTaskCounts(counts op.TaskCounts) {
	var steps []field
	tasks := 0
	for i, g := range counts.Groups {
		name := text.Line(g.Workflow + " / " + g.Step)
		if len(steps) == 0 || steps[len(steps)-1].name != name {
			steps = append(steps, field{name, ""})
		}
		tasks += g.Tasks
		if next := counts.Groups[i+1:]; len(next) == 0 || next[0].Workflow != g.Workflow || next[0].Step != g.Step || next[0].State != g.State {
			last := &steps[len(steps)-1]
			last.value, tasks = text.Dotted(last.value, fmt.Sprint(tasks, " ", g.State)), 0
		}
	}
	c.out.fields("", steps...)
	c.out.line(text.Count(counts.Total, "task"))
}
