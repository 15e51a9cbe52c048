package cli

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"reeve/internal/op"
	"reeve/internal/platform/store"
	"reeve/internal/platform/text"
	"reeve/internal/work/optimize"
	"reeve/internal/work/study"
)

// plotWidth is the columns of a plot of trials.
const plotWidth = 25

func (c *cli) optimizeCommands() []*cobra.Command {
	look := studyLook[optimize.Optimisation]{
		about: "It starts from the last commit, and leaves what it keeps as a branch. It can be killed at any\n" +
			"time, and goes on with `reeve optimize resume`.\n\n" +
			"Exit codes: 0 a gain was confirmed, 1 failed, 2 bad usage, 3 no gain, 5 a cap was reached, 130 cancelled.",
		example: "  reeve optimize --metric \"go test -bench Parse\" --pattern '(\\S+) ns/op' --verify \"go test ./...\"\n" +
			"  reeve optimize --workflow feature --task \"Add a --quiet flag\" --metric \"sh score.sh\" --maximize",
		follow: c.followOptimization, show: c.showOptimization,
		last: func(o optimize.Optimisation) (study.Standing, any) {
			return o.Standing, struct {
				Type string `json:"type"`
				optimize.Optimisation
			}{"result", o}
		},
	}
	return append(studyCommands(c, op.Optimizations(), look),
		list(c, op.ListOptimizations(), listing[op.OptimizationBrief]{
			columns: "ID STARTED STATUS TITLE RESULT", empty: "There is no optimisation yet. Run one with: reeve optimize --metric COMMAND",
			cells: func(o op.OptimizationBrief) []string {
				return []string{o.ID, when(o.Started), o.Status, o.Title, cmp.Or(o.Result, "-")}
			},
		}),
		documentCommand(c, op.OptimizationPatch()),
		documentCommand(c, op.OptimizedWorkflow()),
	)
}

func verdictLook(v optimize.Verdict) (mark string, st style) {
	switch v {
	case optimize.Measured:
		return "◆", accent
	case optimize.Kept:
		return "●", green
	case optimize.Failed:
		return "✗", red
	default:
		return "○", dim
	}
}

func (c *cli) followOptimization(st *status) store.Handler {
	s := c.err
	return store.Each(
		store.On(func(p optimize.Planned) {
			s.line(s.paint(dim, text.Dotted(fmt.Sprintf("from commit %.12s", p.Base), either(len(p.Protect) > 0, "protected: "+text.Line(strings.Join(p.Protect, ", ")), ""))))
		}),
		store.On(func(t optimize.Trying) { st.doing(optimize.Decided{N: t.N}.Name()) }),
		store.On(func(d optimize.Decided) {
			mark, look := verdictLook(d.Verdict)
			var value string
			if d.Comparison != nil {
				value = d.Comparison.Words()
			}
			s.line(text.Dotted(s.paint(look, fmt.Sprintf("%s %s: %s", mark, d.Name(), d.VerdictWord())), value, text.Line(d.Why()), s.paint(dim, text.Line(d.Idea))))
		}),
	)
}

// showOptimization prints a row for each round, whose dots make a plot.
func (c *cli) showOptimization(o optimize.Optimisation, _ bool) {
	s := c.out
	s.linef("\n%s", text.Dotted(s.paint(bold, text.Line(o.Title)), o.Plan.Metric.Direction()))
	at, low, high := o.Scale()
	left, right := optimize.Figure(low, 4), o.Amount(high)
	rows := [][]string{{"", "METRIC", left + strings.Repeat(" ", max(plotWidth-len(left)-len([]rune(right)), 1)) + right, "VERDICT", "IN THE AGENT'S WORDS"}}
	for _, r := range o.Rounds {
		row := []string{r.Name(), "-", "", r.VerdictWord(), text.Shorten(text.Line(r.Idea), 60)}
		if v := r.Comparison; v != nil {
			mark, _ := verdictLook(r.Verdict)
			row[1], row[2] = v.Words(), whisker(plotWidth, at(v.Value-v.Spread), at(v.Value), at(v.Value+v.Spread), mark)
		}
		rows = append(rows, row)
	}
	if len(o.Rounds) > 0 && o.Rounds[optimize.Baseline].Comparison != nil {
		s.grid(rows, func(row, column int, cell string) string {
			_, look := verdictLook(o.Rounds[row].Verdict)
			return either(column == 2 || column == 3, s.paint(look, cell), cell)
		})
		s.line(s.paint(dim, "Each is a mean, with its standard deviation."))
	}
	for _, r := range o.Rounds {
		if r.Verdict == optimize.Failed && r.N != optimize.Baseline {
			s.line(s.paint(dim, r.Name()+": "+text.Line(r.Reason)))
		} else if r.Verdict == optimize.Failed {
			s.line(text.Clean(strings.TrimSpace(r.Detail)))
		}
	}
	if o.Best != optimize.Baseline {
		s.linef("\n%s", o.Result())
		if o.Plan.Workflow != "" {
			s.linef("To use the prompts: reeve optimize workflow %s > %s.yaml && reeve workflow import %[2]s.yaml", o.ID, o.Plan.Workflow)
		} else if o.Branch != "" {
			s.linef("Branch: %s", s.paint(bold, o.Branch))
		}
	}
	c.studyEnd(o.Standing)
}
