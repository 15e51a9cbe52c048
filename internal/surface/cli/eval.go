package cli

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"reeve/internal/op"
	"reeve/internal/platform/store"
	"reeve/internal/platform/text"
	"reeve/internal/work/eval"
	"reeve/internal/work/study"
)

func (c *cli) evalCommands() []*cobra.Command {
	look := studyLook[eval.Evaluation]{
		about: "Each task is a commit's message and its parent, and is scored by that commit's tests, which the\n" +
			"agent can't see. It can be killed at any time, and goes on with `reeve eval resume`.\n\n" +
			"Exit codes: 0 every attempt was scored, 1 failed, 2 bad usage, 5 a cap was reached, 130 cancelled.",
		example: "  reeve eval --verify \"go test ./...\" --agent builtin --agent codex --count 20 --max-cost 10\n" +
			"  reeve eval --tasks swe-bench.jsonl --repos ~/clones --no-score",
		follow: c.followEval, show: c.showEval,
		last: func(e eval.Evaluation) (study.Standing, any) {
			return e.Standing, struct {
				Type string `json:"type"`
				eval.Evaluation
			}{"result", e}
		},
	}
	return append(studyCommands(c, op.Evals(), look),
		list(c, op.ListEvals(), listing[op.EvalBrief]{
			columns: "ID STARTED STATUS TITLE VERIFIED", empty: "There is no evaluation yet. Run one with: reeve eval --verify COMMAND",
			cells: func(e op.EvalBrief) []string {
				var shares []string
				for _, s := range e.Scores {
					shares = append(shares, either(s.Share == nil, "-", fmt.Sprint(s.Verified, "/", s.Tasks)))
				}
				return []string{e.ID, when(e.Started), e.Status, e.Title, strings.Join(shares, ", ")}
			},
		}),
		documentCommand(c, op.EvalPredictions()),
		documentCommand(c, op.EvalTasks()),
		documentCommand(c, op.EvalPatch()),
	)
}

func entrantName(name string) string { return text.Shorten(text.Line(name), 40) }

func (c *cli) followEval(st *status) store.Handler {
	s := c.err
	return store.Each(
		store.On(func(eval.Planned) { st.doing("looking for tasks") }),
		store.On(func(t eval.Sifted) {
			if t.Dropped == "" {
				s.linef("%s  %s  %s", s.paint(accent, "+ task   "), t.ID, text.Line(t.Title))
			} else if t.Session != "" {
				s.line(s.paint(dim, fmt.Sprintf("- dropped  %s  %s", t.ID, text.Line(t.Dropped))))
			}
		}),
		store.On(func(a eval.Attempting) { st.doing(entrantName(a.Entrant) + " tries " + a.Task) }),
		store.On(func(a eval.Scored) {
			mark := either(a.Verified, s.paint(green, "✓ solved "), either(a.Checks == nil && a.Reason == "", "• done   ", s.paint(red, "✗ not    ")))
			s.linef("%s  %s  %s", mark, a.Task, text.Dotted(entrantName(a.Entrant), s.paint(dim, text.Dotted(text.TookMS(a.DurationMS), a.Usage.Cost(), text.Line(a.Reason)))))
		}),
	)
}

// showEval prints the scores, after every attempt and every dropped task if whole is set.
func (c *cli) showEval(e eval.Evaluation, whole bool) {
	s := c.out
	if whole {
		s.line(s.paint(bold, text.Line(e.Title)))
		c.showAttempts(e)
	}
	if len(e.Dropped) > 0 {
		s.linef("\n%s", s.paint(bold, fmt.Sprintf("Dropped: %d of %d", len(e.Dropped), len(e.Dropped)+len(e.Tasks))))
	}
	for _, r := range e.Reasons() {
		s.linef("  %4d  %s", len(r.Tasks), text.Line(r.Why))
		for i, t := range r.Tasks {
			if whole {
				s.line(s.paint(dim, fmt.Sprintf("        %s  %s", t.ID, text.Line(t.Title))))
			}
			if i == 0 && len(e.Tasks) == 0 && t.Detail != "" {
				s.fields("        ", field{t.ID, text.Head(t.Detail, 600)})
			}
		}
	}
	if len(e.Scores) > 0 && e.Scores[0].Tasks > 0 {
		c.showScores(e)
	}
	c.studyEnd(e.Standing)
	if !whole && len(e.Attempts) > 0 {
		c.err.linef("%s: reeve eval %s %s", either(e.Plan.IsScored(), "Each task", "The patches"), either(e.Plan.IsScored(), "show", "predictions"), e.ID)
	}
}

func (c *cli) showAttempts(e eval.Evaluation) {
	if len(e.Tasks) == 0 {
		return
	}
	rows, grid := [][]string{{"TASK"}}, e.Grid()
	for i := range e.Plan.Entrants {
		rows[0] = append(rows[0], fmt.Sprint(i+1))
	}
	for _, t := range e.Tasks {
		row := []string{t.ID}
		for _, by := range e.Plan.Entrants {
			a := grid.At(t.ID, by.Name)
			row = append(row, either(!a.Scored, either(a.Session == "", "·", "…"), either(a.Verified, "✓", either(e.Plan.IsScored(), "✗", "•"))))
		}
		rows = append(rows, append(row, text.Line(t.Title)))
	}
	c.out.line("")
	c.out.grid(rows, func(_, column int, cell string) string {
		if st, ok := map[string]style{"✓": green, "✗": red}[strings.TrimSpace(cell)]; ok && column > 0 {
			return c.out.paint(st, cell)
		}
		return cell
	})
}

func (c *cli) showScores(e eval.Evaluation) {
	both := func(figure, interval string) string { return figure + either(interval == "", "", " ("+interval+")") }
	rows := [][]string{{"", "AGENT", "VERIFIED", "", "COST A TASK", "TIME A TASK"}}
	for i, score := range e.Scores {
		verified := both(score.ShareWords())
		if score.Share != nil {
			verified = fmt.Sprintf("%d/%d %s", score.Verified, score.Tasks, verified)
		}
		rows = append(rows, []string{fmt.Sprint(i + 1), entrantName(score.Entrant), verified, intervalBar(score.Share), both(score.CostWords()), both(score.TimeWords())})
	}
	c.out.line("")
	c.out.grid(rows, func(_, column int, cell string) string { return either(column == 3, c.out.paint(accent, cell), cell) })
	c.out.line(c.out.paint(dim, "In brackets: 95% intervals, over the "+text.Count(e.Scores[0].Tasks, "task")+" that every agent has finished."))
	if e.Plan.Unsealed {
		c.out.line(c.out.paint(yellow, "The agents ran with no sandbox, so they could have read the answers."))
	}
}

// intervalBar draws a share and its interval, on a scale from none to all.
func intervalBar(share *eval.Estimate) string {
	if share == nil || share.Low == nil || share.High == nil {
		return ""
	}
	return whisker(15, *share.Low, share.Value, *share.High, "●")
}
