package optimize

import (
	"cmp"
	"fmt"
	"strings"

	"reeve/internal/platform/text"
	"reeve/internal/work/workflow"
)

// maxRecalled is how many earlier trials an agent is told of.
const maxRecalled = 30

// brief is a trial's prompt. It rests only on earlier rounds, so it is the same when the trial is resumed.
func (o Optimisation) brief(n int) string {
	var b strings.Builder
	say := func(format string, args ...any) { fmt.Fprintf(&b, format+"\n", args...) }
	p := o.Plan
	say("%s\n", cmp.Or(p.Goal, "Improve the metric below."))
	measure := "the number that this command prints"
	if p.Metric.Clock {
		measure = "the time that this command takes"
	}
	say("This is trial %d of at most %d. The metric is %s, and %s:\n\n$ %s\n", n, p.Trials, measure, p.Metric.Direction(), p.Metric.Command)
	best := o.Rounds[o.Best].Comparison
	say("For the files as they are it is %s, with a standard deviation of %s.\n", o.Amount(best.Value), Figure(best.Spread, 2))
	if p.Workflow == "" {
		say("Make one change that should improve it, and keep what the code does. Leave the tests, and what takes the measurement, as they are.")
	} else {
		say("%s is a workflow: steps, whose prompts are sent to a coding agent. In a prompt, %s stands for the task. "+
			"Reword the prompts in one way that should improve the metric. Change nothing else, in that file or in any other.", workflowFile, workflow.Placeholder)
	}
	if len(p.Tasks) > 0 {
		say("\nThe metric is taken after an agent has followed the prompts, on the files that it leaves, with its last answer in %s. "+
			"It does so for each of these sample tasks. The prompts must serve other tasks as well.\n", answerFile)
		for _, task := range p.Tasks {
			say("- %s", text.Shorten(text.Line(task), 500))
		}
	}
	say("\nReeve measures your change itself, and keeps it only if the checks pass and the gain is more than the noise. " +
		"Nobody can answer questions. Begin your answer with one line that says what you changed.")
	if n > 1 {
		say("\nEarlier trials, each in its own agent's words. Only those that were kept are in the files. Don't repeat the others.\n")
	}
	for _, r := range o.Rounds[max(1, n-maxRecalled):n] {
		say("- %s, %s (%s): %q", r.Name(), r.Verdict, text.Line(r.Why()), r.Idea)
	}
	return b.String()
}
